"""Decides whether each gated measure is worse, better, shown to be no worse, or not known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trace_eval.gate.drift.contrast import EXAMPLES, Contrast, Pair
from trace_eval.gate.drift.coverage import coverage_loss
from trace_eval.gate.drift.intervals import Estimate, bounds, combine
from trace_eval.gate.drift.measures import Measure
from trace_eval.gate.drift.results import Change, Status, Unit
from trace_eval.gate.drift.settings import IMPROVEMENT_SHARE, LEAST_RUNS, WORSENING_SHARE, Settings
from trace_eval.gate.drift.strata import Stratum
from trace_eval.gate.drift.unpaired import at_current_mix, left_out_runs

# This share of a measure's budget tests each agent alone, so that large agents do not hide a small one's regression.
_AGENTS_SHARE = 0.25
# Smaller changes are not reported, however certain they are.
_LEAST_RELATIVE_CHANGE = 0.01
# A rise past the margin that only withholds a pass, as in runs that were left out, needs less proof by this factor.
_WITHHOLDING_LENIENCY = 8
# If an interval this much wider would still clear the margin, the real one clears it four times out of five.
POWER_ALLOWANCE = 1.35
_GROWTH_STEPS = [1.25**step for step in range(1, 42)]


@dataclass(frozen=True)
class Test:
    measure: Measure
    margin: float
    alpha: float
    improvement_alpha: float

    def change(self, estimate: Estimate, difference: float) -> float:
        """Converts a difference on the measure's scale to a fraction of all runs, or of the baseline's figure."""
        if self.measure.scale == "log":
            return math.expm1(min(difference, 50))
        return difference if self.measure.is_rate else difference / max(estimate.before, 1e-12)

    def interval(self, estimate: Estimate, alpha: float | None = None) -> tuple[float, float]:
        low, high = bounds(estimate, alpha or self.alpha, self.measure.is_rate)
        return max(self.change(estimate, low), -1), self.change(estimate, high)

    def status(self, estimate: Estimate) -> Status:
        change, (low, high) = self.change(estimate, estimate.change), self.interval(estimate)
        least = 0 if self.measure.is_rate else _LEAST_RELATIVE_CHANGE
        if low > 0 and change > least:
            return "regressed" if self.measure.is_rate or high >= self.margin - 1e-9 else "changed"
        if self.measure.refines:
            return "inconclusive" if change >= self.margin else "unchanged"
        if change < -least and self.interval(estimate, self.improvement_alpha)[1] < 0:
            return "improved"
        return "unchanged" if high < self.margin else "inconclusive"

    def is_likely_past_margin(self, estimate: Estimate) -> bool:
        is_likely = self.interval(estimate, min(self.alpha * _WITHHOLDING_LENIENCY, 0.25))[0] > 0
        return is_likely and self.change(estimate, estimate.change) >= self.margin

    def growth_needed(self, estimate: Estimate) -> float:
        """Returns the factor by which both sides must grow for a verdict, if the observed change is the true one."""
        change = max(self.change(estimate, estimate.change), 0)
        for factor in _GROWTH_STEPS:
            low, high = self.interval(estimate.grown(factor / POWER_ALLOWANCE**2))
            if low > 0 or high - self.change(estimate, estimate.change) + change < self.margin:
                return factor
        return _GROWTH_STEPS[-1]

    def result(self, estimate: Estimate) -> Change:
        shown = math.exp if self.measure.scale == "log" else float
        before, after = (
            value if (value := shown(side)) > 1e-200 else 0.0 for side in (estimate.before, estimate.after)
        )
        return Change(
            measure=self.measure.name,
            subject=self.measure.subject,
            status=self.status(estimate),
            unit="rate" if self.measure.is_rate else "relative",
            before=before,
            after=after,
            change=self.change(estimate, estimate.change),
            interval=list(self.interval(estimate)),
            confidence=1 - 2 * self.alpha,
            margin=self.margin,
        )


def budgeted(measure: Measure, measures: Sequence[Measure], settings: Settings, part: float = 1) -> Test:
    tested = [one for one in measures if one.is_comparable]
    share = part * settings.alpha * measure.priority / (sum(one.priority for one in tested) or measure.priority)
    margin = settings.failure_margin if measure.is_rate else settings.margin
    return Test(measure, margin, share * WORSENING_SHARE, share * IMPROVEMENT_SHARE)


def judge_measures(contrast: Contrast, measures: Sequence[Measure], settings: Settings) -> list[Change]:
    """Returns a row for each measure. One that refines another, or one agent of several, gets a row only if it
    adds information.
    """
    rows: list[Change] = []
    for measure in measures:
        for one in _judge(contrast, measure, measures, settings):
            is_said = any(
                said.measure == measure.refines
                and (said.status == "regressed" or (said.unpaired and one.unpaired))
                and said.agent in (None, one.agent)
                for said in rows
            )
            adds = one.status in ("regressed", "inconclusive") and one.interval and not is_said
            if not measure.refines or adds:
                rows.append(one)
    return rows


def _judge(contrast: Contrast, measure: Measure, measures: Sequence[Measure], settings: Settings) -> Iterator[Change]:
    by_agent = contrast.by_agent(measure.values, measure.is_rate) if measure.is_comparable else []
    overall = combine([estimate for _, estimate in by_agent])
    if overall is None or min(int(known.sum()) for known in measure.known) < LEAST_RUNS:
        yield _unmeasured(contrast, measure)
        return
    test = budgeted(measure, measures, settings, 1 - _AGENTS_SHARE if len(by_agent) > 1 else 1)
    result = test.result(overall)
    result.coverage = float(measure.recorded[1].mean())
    strata = [one for one, _ in by_agent]
    if measure.asked:
        result.effective_runs = [round(overall.draws_before, 1), round(overall.draws_after, 1)]
    if result.status == "inconclusive" and measure.asked and not all(side.all() for side in measure.asked):
        judged = 2 / sum(1 / side.sum() for side in measure.asked)
        result.reason = f"a verdict needs about {round_up(judged * test.growth_needed(overall)):,} judged runs a side"
    elif result.status == "inconclusive":
        size = 2 / (1 / len(contrast.before.runs) + 1 / len(contrast.after.runs))
        result.runs_needed = round_up(size * test.growth_needed(overall))
        result.reason = "a worsening that matters is neither shown nor ruled out"
    if result.status == "regressed":
        result.examples = contrast.examples([(one, one.select(measure.values)) for one in strata])
    elif unpaired := _worse_where_unpaired(contrast, test):
        whose = "tasks" if unpaired.agent is not None else "agents"
        result.unpaired, result.examples = unpaired, unpaired.examples
        _withhold(result, f"it is worse in {whose} that {contrast.before_name} lacks, which may be a shift in traffic")
    elif measure.scale != "mean" and (reason := _blind_spot(contrast, test, strata, result.status)):
        _withhold(result, reason)
    yield result

    test = budgeted(measure, measures, settings, _AGENTS_SHARE / len(by_agent))
    for one, estimate in by_agent if len(by_agent) > 1 else ():
        if min(len(one.before.rows), len(one.after.rows)) >= LEAST_RUNS and test.status(estimate) == "regressed":
            alone = test.result(estimate)
            alone.agent, alone.examples = one.agent, contrast.examples([(one, one.select(measure.values))])
            yield alone


def _withhold(result: Change, reason: str) -> None:
    """Leaves a measure without a verdict, for a reason that more runs would not remove."""
    result.status, result.reason, result.runs_needed = "inconclusive", reason, None


def _unmeasured(contrast: Contrast, measure: Measure) -> Change:
    in_baseline, in_current = (known.any() for known in measure.recorded)
    status: Status = "inconclusive"
    if measure.doubt:
        reason = measure.doubt
    elif not (len(contrast.before.runs) and len(contrast.after.runs)):
        reason = "one side has no runs"
    elif not (in_baseline or in_current):
        status, reason = "not_measured", measure.if_absent
    elif not (in_baseline and in_current):
        reason = f"in {'the current runs' if in_baseline else contrast.before_name}, {measure.if_absent}"
    elif not contrast.strata:
        reason = "no agent ran on both sides"
    elif min(int(known.sum()) for known in measure.known) >= LEAST_RUNS:
        reason = "too few distinct tasks"
    else:
        reason = "too few runs share a time of day" if measure.unmatched_values else "too few runs have it"
    unit: Unit = "rate" if measure.is_rate else "relative"
    return Change(measure=measure.name, subject=measure.subject, status=status, unit=unit, reason=reason)


def _worse_where_unpaired(contrast: Contrast, test: Test) -> Change | None:
    """Returns the worsening in the largest group of runs that got worse and that the overall estimate leaves out."""
    values = test.measure.values
    groups = sorted(left_out_runs(contrast, values, test.measure.is_rate), key=lambda group: -len(group.rows))
    for agent, rows, estimate in groups:
        shared = replace(test, alpha=test.alpha / len(groups))
        found = shared.result(estimate)
        if found.status == "regressed" or shared.is_likely_past_margin(estimate):
            worst = rows[np.argsort(-values[1][rows], kind="stable")[:EXAMPLES]]
            found.status, found.agent = "regressed", agent
            found.examples = [run_id for run_id in contrast.after.runs.run_id[worst] if run_id]
            return found
    return None


def _blind_spot(contrast: Contrast, test: Test, strata: Sequence[Stratum], status: Status) -> str | None:
    """Returns the reason why runs that were not measured, or that weigh little, could hide a worsening."""
    measure = test.measure
    if measure.doubt:
        return measure.doubt
    if 2 * sum(one.after.size for one in strata) < len(contrast.after.runs):
        return "most current runs are of agents that it cannot be compared for"
    if status != "inconclusive" and (means := at_current_mix(contrast, measure.values)):
        rise = means[1] - means[0]
        if rise >= (test.margin if measure.is_rate else math.log1p(test.margin)):
            return f"it rose past the margin through tasks or agents that are rare or absent in {contrast.before_name}"
    if measure.asked:
        # The judge's sample may be any share of the runs, so only a loss within it counts.
        old, new = (np.where(asked, known, np.nan) for asked, known in zip(measure.asked, measure.known, strict=True))
        return (loss := _lost_coverage(contrast, (old, new))) and f"it {loss}"
    wanted = [("it", measure.recorded), *(("one of the checks", known) for known in measure.parts_known)]
    return next((f"{what} {loss}" for what, known in wanted if (loss := _lost_coverage(contrast, known))), None)


def _lost_coverage(contrast: Contrast, known: Pair) -> str | None:
    shares = coverage_loss(contrast, known)
    return shares and f"is known for {shares[1]:.0%} of the current runs, against {shares[0]:.0%} before"


def round_up(runs: float) -> int:
    """Rounds up to two significant digits, because the number is an estimate."""
    unit = 10 ** max(int(np.log10(runs)) - 1, 0)
    return int(math.ceil(runs / unit) * unit)
