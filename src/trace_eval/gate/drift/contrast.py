"""Holds two snapshots side by side, and computes the per-run values that comparisons need."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import msgspec
import numpy as np

from trace_eval.gate.baseline.snapshot import Array, Runs, Snapshot, factorize
from trace_eval.gate.drift.intervals import Estimate, combine
from trace_eval.gate.drift.strata import Side, Stratum, stratify

Pair: TypeAlias = tuple[Array, Array]
"""This holds an array with a value for each baseline run, and an array with a value for each current run."""
Figure: TypeAlias = Callable[[Any], float | None]

EXAMPLES = 3
_CONTENT_GAP = 0.2


class Decoded:
    """Decodes a JSON column. Runs share few distinct values, so each value is decoded and examined only once."""

    def __init__(self, column: Array) -> None:
        distinct, self.codes = factorize(column)
        self.values: list[Any] = [msgspec.json.decode(text) for text in distinct]

        self._seen: dict[int, tuple[list[Any], Array, Array]] = {}

    def map(self, figure: Figure) -> Array:
        return np.asarray(np.array([figure(value) for value in self.values], float)[self.codes])

    def within(self, side: Side) -> tuple[list[Any], Array, Array]:
        """Returns the distinct values in an agent's runs, each run's index into them, and the count of each value."""
        if id(side) not in self._seen:
            codes, indexes, counts = np.unique(self.codes[side.rows], return_inverse=True, return_counts=True)
            self._seen[id(side)] = [self.values[code] for code in codes.tolist()], indexes, counts
        return self._seen[id(side)]


@dataclass(frozen=True)
class Contrast:
    before: Snapshot
    after: Snapshot
    muted: Collection[str] = ()
    before_name: str = "the baseline"
    """Messages call the earlier side by this name."""

    @cached_property
    def strata(self) -> list[Stratum]:
        return stratify(self.before.runs, self.after.runs)

    def both(self, values: Callable[[Runs], Array]) -> Pair:
        return values(self.before.runs), values(self.after.runs)

    def column(self, name: str) -> Pair:
        return self.both(lambda runs: getattr(runs, name).astype(float))

    @cached_property
    def decoded(self) -> dict[str, tuple[Decoded, Decoded]]:
        return {
            name: (Decoded(getattr(self.before.runs, name)), Decoded(getattr(self.after.runs, name)))
            for name in ("calls", "problems", "scores", "checks", "rulings", "unread")
        }

    def derived(self, name: str, figure: Figure) -> Pair:
        old, new = self.decoded[name]
        return old.map(figure), new.map(figure)

    def derived_within(self, stratum: Stratum, name: str, figure: Figure) -> Pair:
        """Works like `derived`, but only for the runs of one agent."""
        sides = (decoded.within(side) for decoded, side in zip(self.decoded[name], stratum.sides, strict=True))
        old, new = (np.array([figure(value) for value in values], float)[indexes] for values, indexes, _ in sides)
        return old, new

    @cached_property
    def problems(self) -> dict[str, str]:
        """Maps ids to titles, for the problems that are not muted and whose rule was applied to both sides."""
        rules = set(self.before.totals.rules) & set(self.after.totals.rules)
        # Findings that a failed rule missed in the baseline would look like a worsening.
        rules.difference_update(*(error.rules for error in self.before.rule_errors))
        return {
            problem_id: problem.title or f"{problem.rule} ({problem_id})"
            for problem_id, problem in (self.before.totals.problems | self.after.totals.problems).items()
            if problem.rule in rules and problem_id not in self.muted
        }

    @cached_property
    def content_change(self) -> int:
        """This is 1 if far more of the current runs have content, -1 if far fewer do, and otherwise 0.

        It matters because the rules find more in runs that have content.
        """
        estimate = self.overall(self.column("has_content"), True)
        return int(np.sign(estimate.change)) if estimate and abs(estimate.change) > _CONTENT_GAP else 0

    def by_agent(self, values: Pair, is_rate: bool) -> list[tuple[Stratum, Estimate]]:
        return [(one, estimate) for one in self.strata if (estimate := one.estimate(*one.select(values), is_rate))]

    def overall(self, values: Pair, is_rate: bool) -> Estimate | None:
        return combine([estimate for _, estimate in self.by_agent(values, is_rate)])

    def examples(self, values: Sequence[tuple[Stratum, Pair]], direction: float = 1) -> list[str]:
        """Returns the ids of the current runs furthest above, or below, the baseline's mean for their task or agent."""
        found: list[tuple[float, str]] = []
        for one, (before, after) in values:
            old = one.before.cells(before)
            usual = np.where(old.runs > 0, old.mean, np.average(old.mean, weights=old.weight + 1e-12))
            excess = np.nan_to_num((after - usual[one.after.task]) * np.sign(direction))
            top = np.argsort(-excess, kind="stable")[:EXAMPLES]
            found += [(-excess[at], self.after.runs.run_id[one.after.rows[at]]) for at in top if excess[at] > 0]
        return [run_id for _, run_id in sorted(found)[:EXAMPLES] if run_id]
