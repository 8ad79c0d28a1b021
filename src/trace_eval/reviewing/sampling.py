"""Decides which runs are read next, and works out the chance that each had of being read.

Each run has a lot, a number from 0 to 1 that follows from its id. Runs are read from two lists: by lot, and by risk.
Wherever reading stops, the start of the first list is a random sample. So its weights follow from which runs were asked
about, even if a budget ran out, the user interrupted, or the replies came from another project's requests.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, cycle
from typing import NamedTuple

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.reviewing.records import RunKey

_RANDOM_FOR_EACH_RISKY = 3
_GAP_PENALTY = 3


class Candidate(NamedTuple):
    run_id: str
    transcript: int | None
    lot: float
    read_by: str | None
    has_grown: bool
    """Steps have arrived since it was read."""
    chosen: str | None
    chance: float | None

    @property
    def key(self) -> RunKey:
        return RunKey(self.run_id, self.transcript)


class Draw(NamedTuple):
    run: RunKey
    chosen: str
    chance: float


def candidates(analysis: Analysis) -> list[Candidate]:
    """Return the runs that a model can read, the riskiest first."""
    return [Candidate(*row) for row in analysis.query(query_text("review/candidates")).values]


def reading_order(by_risk: Sequence[Candidate], again_unless: str | None = None) -> list[Candidate]:
    """Return the runs to read, in order. With `again_unless`, those that another model read are among them."""
    wanted = [run for run in by_risk if not run.read_by or (again_unless and run.read_by != again_unless)]
    order = {run.run_id: run for run in by_risk if run.has_grown}
    by_lot = iter(sorted(wanted, key=lambda run: run.lot))
    for source in cycle([*[by_lot] * _RANDOM_FOR_EACH_RISKY, iter(wanted)]):
        if not (run := next((one for one in source if one.run_id not in order), None)):
            break
        order[run.run_id] = run
    return list(order.values())


def draws(by_risk: Sequence[Candidate], just_read: Collection[str]) -> Iterator[Draw]:
    """Yield each draw that is new or has changed, now that the model was asked about `just_read` too."""
    read = {run.run_id for run in by_risk if run.read_by or run.run_id in just_read}
    new = {run.run_id for run in by_risk if run.run_id in read and run.chance is None}
    if not new:
        return
    certain = next((rank for rank, run in enumerate(by_risk) if run.run_id not in read), len(by_risk))
    is_census = certain == len(by_risk)
    undrawn = [run for run in by_risk[certain:] if run.chance is None]
    by_lot = sorted(undrawn, key=lambda run: run.lot)
    drawn = _leading(by_lot, new)
    chance = by_lot[drawn].lot if drawn < len(by_lot) else 1.0
    # What was read beyond the drawn lots was read for its risk. This finds those that follow a missing reply.
    beyond = [run for run in undrawn if run.lot >= chance]
    if risky := _leading(beyond, new):
        certain = by_risk.index(beyond[risky - 1]) + 1
    for rank, run in enumerate(by_risk):
        if run.run_id not in read:
            continue
        is_random = run.chosen == "random" or (run.run_id in new and run.lot < chance)
        if is_census:
            draw = Draw(run.key, run.chosen or "random", 1.0)
        elif is_random and rank >= certain:
            draw = Draw(run.key, "random", max(run.chance or 0, chance if drawn else 0))
        else:
            draw = Draw(run.key, "risk", 1.0)
        if (draw.chosen, draw.chance) != (run.chosen, run.chance):
            yield draw


def _leading(runs: Sequence[Candidate], read: Collection[str]) -> int:
    """Count the leading runs that reading reached. It may have left gaps among them, where a reply was missing."""
    totals = list(accumulate((1 if run.run_id in read else -_GAP_PENALTY for run in runs), initial=0))
    return totals.index(max(totals))
