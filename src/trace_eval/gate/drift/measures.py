"""Computes, for each run, the measures that can block a merge: failures, cost, tokens and latency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import methodcaller

import numpy as np

from trace_eval.gate.baseline.answers import has_answer
from trace_eval.gate.drift.contrast import Contrast, Pair

# Durations below this are mostly noise from the machine.
_SHORTEST_S = 0.05
AMOUNTS = {
    "cost": ("cost_usd", 2.0, "no run has a known cost"),
    "tokens": ("tokens", 3.5, "no run has token counts"),
    "latency": ("latency_s", 2.0, "no run has times"),
}
JUDGED = "judged_failure_rate"
_FAILURE_PRIORITY = 4.0
_REFINING_PRIORITY = 0.3


@dataclass(frozen=True)
class Measure:
    name: str
    scale: str
    """This is `rate`, `log` for the typical run, or `mean`. Only a mean detects a few runs that grow very large."""
    values: Pair
    priority: float
    """This is the measure's part of the error budget, relative to the other measures."""
    if_absent: str = ""
    doubt: str | None = None
    """This says why finding no change in this measure would prove nothing."""
    unmatched_values: Pair | None = None
    """This holds the values of all runs, if `values` has only those that were matched by their time of day."""
    parts_known: Sequence[Pair] = ()
    """If the measure joins several checks, this says for each check which runs have a result."""
    refines: str | None = None
    """This names the measure that it looks at more closely. It is then shown only if it finds more than that one."""
    subject: str | None = None
    asked: Pair | None = None
    """For a judged check, this marks the runs of the judge's sample."""

    @property
    def is_latency(self) -> bool:
        return self.name.removeprefix("mean_") == "latency"

    @property
    def is_rate(self) -> bool:
        return self.scale == "rate"

    @property
    def known(self) -> Pair:
        return ~np.isnan(self.values[0]), ~np.isnan(self.values[1])

    @property
    def recorded(self) -> Pair:
        """Says whether each run has the measure, even if the run was not matched by its time of day."""
        old, new = self.unmatched_values or self.values
        return ~np.isnan(old), ~np.isnan(new)

    @property
    def is_comparable(self) -> bool:
        return all(known.any() for known in self.known)


def gated_measures(contrast: Contrast) -> list[Measure]:
    return [*_failures(contrast), *_judged(contrast), *_amounts(contrast)]


def scores_only_failures(contrast: Contrast) -> bool:
    """Returns whether every stated outcome is a failure, as with a thumbs-down button."""
    pooled = np.concatenate(contrast.column("failed"))
    return bool((pooled == 1).any() and not (pooled == 0).any())


def _failures(contrast: Contrast) -> Iterator[Measure]:
    stated = contrast.column("failed")
    if scores_only_failures(contrast):
        stated = np.nan_to_num(stated[0]), np.nan_to_num(stated[1])
    outcomes = Measure("failure_rate", "rate", stated, _FAILURE_PRIORITY, "no run has a stated outcome")
    yield outcomes

    # If nearly all runs have a stated outcome, only findings of severity 4 or more count as errors.
    is_settled = all(known.size and known.mean() >= 0.9 for known in contrast.both(lambda runs: ~np.isnan(runs.failed)))
    severity = 4 if is_settled else 3
    counted = {} if contrast.content_change > 0 else contrast.problems

    def has_finding(least: int) -> Pair:
        return contrast.derived("problems", lambda hits: any(hits[key] >= least for key in hits if key in counted))

    serious = has_finding(severity)
    is_muted = contrast.derived("problems", lambda hits: any(key in contrast.muted for key in hits))
    silent = _unanswered(contrast)
    crashed = [
        np.maximum(own, silent[side]) * (1 - is_muted[side]) for side, own in enumerate(contrast.column("crashed"))
    ]
    doubts = {1: "the baseline was recorded without content", -1: "the current runs were recorded without content"}
    yield Measure(
        "error_rate",
        "rate",
        (np.maximum(serious[0], crashed[0]), np.maximum(serious[1], crashed[1])),
        _FAILURE_PRIORITY / (2 if is_settled else 1),
        doubt=doubts.get(contrast.content_change),
    )
    # A run can get worse and still be one error, as when the agent starts to hide an outage that it used to admit.
    severe = has_finding(severity + 1)
    if severe[1].any() and (serious[0] > severe[0]).any():
        yield Measure("severe_error_rate", "rate", severe, _REFINING_PRIORITY, refines="error_rate")

    old, new = ({key for passes in side.values for key in passes} for side in contrast.decoded["checks"])
    if old or new or contrast.after.check_names:
        shared = old & new

        def any_failed(passes: dict[str, bool]) -> float | None:
            results = [passed for key, passed in passes.items() if key in shared]
            return not all(results) if results else None

        unmatched = (new | contrast.after.check_names.keys()) ^ old
        doubt = "some checks have no results on one side; give the same --checks to `baseline save` and `drift`"
        values = contrast.derived("checks", any_failed)
        known = [contrast.derived("checks", methodcaller("__contains__", key)) for key in sorted(shared)]
        yield Measure(
            "check_failure_rate",
            "rate",
            values,
            _FAILURE_PRIORITY,
            doubt=doubt if unmatched else None,
            parts_known=known,
        )


def _judged(contrast: Contrast) -> Iterator[Measure]:
    """Yields a measure for each judged check. Joined with other checks, a run would fail more often if it was read."""
    old, new = contrast.before.totals.judged_checks, contrast.after.totals.judged_checks
    for key, check in (old | new).items():
        was, now = old.get(key), new.get(key)
        values = contrast.derived("rulings", methodcaller("get", key))
        doubt = None
        if not (was and now):
            doubt = "it has no results on one side; give the same --checks to `baseline save` and `drift`"
        elif was.asked != now.asked:
            doubt = "it was edited after the baseline was saved; save the baseline again"
        elif was.model != now.model:
            doubt = f"the sides were judged by different models, whose rates may differ: {was.model}, then {now.model}"
        asked = contrast.derived("rulings", methodcaller("__contains__", key))
        if not doubt and (contrast.before.unpaid or contrast.after.unpaid) and not all(map(np.any, asked)):
            doubt = "the budget paid for no run of one side; raise --max-usd"
        failed = (values[0] * np.nan, values[1] * np.nan) if doubt else (1 - values[0], 1 - values[1])
        if not (doubt or all((~np.isnan(side)).any() for side in failed)) and any(map(np.any, asked)):
            doubt = "the judge gave no verdict on any run of one side; `trace-eval check` shows why"
        priority = _FAILURE_PRIORITY / len(old | new)
        yield Measure(JUDGED, "rate", failed, priority, "it applies to no run", doubt, subject=check.name, asked=asked)


def _unanswered(contrast: Contrast) -> Pair:
    """Marks the runs that gave no answer, for agents that nearly always answer on at least one side.

    The rules excuse an agent that hardly ever answers, because they cannot see the other side.
    """
    silent = contrast.both(lambda runs: runs.has_content & runs.whole & ~has_answer(runs))
    counted = np.zeros(len(silent[0])), np.zeros(len(silent[1]))
    for one in () if contrast.content_change else contrast.strata:
        old, new = silent[0][one.before.rows], silent[1][one.after.rows]
        if min(old.mean(), new.mean()) <= 0.1:
            counted[0][one.before.rows], counted[1][one.after.rows] = old, new
    return counted


def _amounts(contrast: Contrast) -> Iterator[Measure]:
    for name, (column, priority, if_absent) in AMOUNTS.items():
        old, new = contrast.column(column)
        if name == "latency":
            old, new = np.maximum(old, _SHORTEST_S), np.maximum(new, _SHORTEST_S)
        pooled = np.concatenate([old, new])
        least = pooled[pooled > 0].min() / 2 if (pooled > 0).any() else 1e-300
        logs = np.log(np.maximum(old, least)), np.log(np.maximum(new, least))
        doubt = None
        if name == "cost" and np.isnan(pooled).all() and _models_differ(contrast):
            doubt = "the model changed, and no price is known; add prices to prices.yaml"
        yield Measure(name, "log", logs, priority, if_absent, doubt)
        yield Measure(f"mean_{name}", "mean", (old, new), _REFINING_PRIORITY, refines=name)


def _models_differ(contrast: Contrast) -> bool:
    old, new = (
        {one.value for one in side.totals.setups if one.kind == "model" and one.share >= 0.2}
        for side in (contrast.before, contrast.after)
    )
    return bool(old and new and old != new)
