"""Finds the current runs that a baseline already holds. Comparing them with themselves would hide real changes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trace_eval.gate.baseline.snapshot import Array, Runs, Snapshot, factorize, id_fingerprint, rounded
from trace_eval.gate.random_order import sample_rank

# Times are kept to a microsecond.
_ROUNDING_S = 2e-6
# A few runs were still arriving when the baseline was saved, and so are missing from its sample.
_NEARLY_ALL = 0.98


@dataclass(frozen=True)
class Overlap:
    held: Array
    """This says for each current run whether the baseline holds it."""
    unsure: int = 0
    """This counts the other runs that the baseline may hold, where its sample is not enough to tell."""

    @property
    def count(self) -> int:
        return int(self.held.sum())

    def notes(self) -> Iterator[str]:
        if self.count:
            yield f"Left out, as the baseline already holds them: {self.count:,} of the {len(self.held):,} runs given."

    def gaps(self) -> Iterator[str]:
        """Yields the reasons why the overlap keeps the comparison from passing."""
        if self.count and self.held.all():
            yield "the baseline already holds every run that was given, so there is nothing new to compare"
        if self.unsure:
            yield (
                f"{self.unsure:,} runs may be the baseline's own, since it keeps only a sample of its runs; "
                "leave its runs out with --since or --where"
            )


def find_overlap(baseline: Snapshot, current: Snapshot) -> Overlap:
    """Finds the current runs that the baseline holds.

    A run with a start time must have started in the baseline's period, because a seeded program repeats its ids.
    """
    runs = current.runs
    held = np.zeros(len(runs), bool)
    first, last = baseline.totals.first_run, baseline.totals.last_run
    start, end = (first.timestamp(), last.timestamp()) if first and last else (np.inf, -np.inf)
    in_time = np.flatnonzero((runs.started >= start - _ROUNDING_S) & (runs.started <= end + _ROUNDING_S))
    # The runs are sorted in the order in which a baseline samples them.
    in_time = in_time[
        np.argsort(np.array([sample_rank(run_id) for run_id in runs.run_id[in_time]], np.uint64), kind="stable")
    ]
    if len(in_time):
        held[in_time] = _recognised(baseline, runs.take(in_time))
    unsure = _extend_sample(held, in_time, runs) if len(baseline.runs) < baseline.totals.runs else 0

    # A transcript has no time, and its id may be a hash of its text, which a deterministic agent repeats. So
    # transcripts count as held only if all of the baseline's runs appear again, as in a file that is appended to.
    has_ids = baseline.name is None or bool(baseline.id_fingerprints)
    untimed = np.flatnonzero(np.isnan(runs.started) & has_ids)
    if len(untimed) and (known := _recognised(baseline, runs.take(untimed))).sum() >= len(baseline.runs):
        held[untimed] = known
    return Overlap(held, unsure)


def _recognised(baseline: Snapshot, runs: Runs) -> Array:
    """Returns whether the baseline has each run. A file without id fingerprints is matched by the runs' figures."""
    if baseline.name is None:
        ids = set(baseline.runs.run_id.tolist())
        return np.array([run_id in ids for run_id in runs.run_id], bool)
    if baseline.id_fingerprints:
        return np.array([id_fingerprint(run_id) in baseline.id_fingerprints for run_id in runs.run_id], bool)
    left = Counter(_figures(baseline.runs))
    known = np.zeros(len(runs), bool)
    for row, figures in enumerate(_figures(runs)):
        known[row] = left[figures] > 0
        left[figures] -= 1
    return known


def _figures(runs: Runs) -> Iterator[tuple[object, ...]]:
    """Returns the values of each run that are final once it has ended. Scores, prices and rules can change later."""
    amounts = (map(rounded, column.tolist()) for column in (runs.tokens, runs.latency_s))
    return zip(runs.agent, runs.task, runs.arguments, runs.crashed.tolist(), *amounts, strict=True)


def _extend_sample(held: Array, in_time: Array, runs: Runs) -> int:
    """Marks the runs that the baseline covered but did not keep, and returns how many remain in doubt.

    A baseline keeps each agent's first runs by rank. If it has nearly all of the first runs here, it must have been
    sampled from all of them.
    """
    unsure = 0
    agents = factorize(runs.agent[in_time])[1]
    for agent in np.unique(agents[held[in_time]]):
        rows = in_time[agents == agent]
        sampled = np.flatnonzero(held[rows])[-1] + 1
        if held[rows[:sampled]].mean() >= _NEARLY_ALL:
            held[rows[sampled:]] = True
        else:
            unsure += len(rows) - int(sampled)
    return unsure
