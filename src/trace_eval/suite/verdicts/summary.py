"""Turns attempts into a verdict for each scenario, and into totals over all of them."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from trace_eval.base.wilson import wilson
from trace_eval.gate.checks.outcomes import share_verdict
from trace_eval.suite.attempts.trial import Trial
from trace_eval.suite.plan import Job
from trace_eval.suite.results.records import Attempt, ScenarioResult, SuiteSpending, SuiteTotals
from trace_eval.suite.verdicts.grading import never_arrived


def scenario_results(planned: Sequence[Job], trials: Sequence[Trial]) -> list[ScenarioResult]:
    attempts: defaultdict[object, list[Attempt]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: (trial.job.repeat, trial.job.retry)):
        attempts[trial.job.key].append(trial.attempt)
    return [_scenario_result(job, attempts[job.key]) for job in planned if job.repeat == 1]


def _scenario_result(job: Job, attempts: list[Attempt]) -> ScenarioResult:
    scenario = job.scenario
    # A retry with no verdict does not undo the failure before it.
    by_weight = sorted(attempts, key=lambda attempt: attempt.verdict != "inconclusive")
    final = list({attempt.repeat: attempt for attempt in by_weight}.values())
    counts = Counter(attempt.verdict for attempt in final)
    passed, decided = counts["passed"], counts["passed"] + counts["failed"]
    verdict: str = share_verdict(passed, counts["failed"], scenario.repeat, scenario.pass_rate)
    reason = next((attempt.reason for attempt in final if attempt.verdict == verdict), "it was not run")
    if not any(attempt.crash or attempt.differs or attempt.no_verdict for attempt in final):
        for tallies in zip(*(attempt.faults for attempt in final), strict=True):
            if not any(tally.fired for tally in tallies):
                verdict, reason = "inconclusive", never_arrived(tallies[0], final[0])
    return ScenarioResult(
        name=scenario.name,
        suite=job.suite.name,
        suite_path=str(job.suite.path),
        variant=job.variant.name or None,
        source=f"{scenario.path}:{scenario.line}",
        description=scenario.description,
        tags=list(scenario.tags),
        case=dict(scenario.case) if scenario.case else None,
        mode=job.mode,
        verdict=verdict,
        reason=reason,
        skipped=not attempts,
        flaky={"passed", "failed"} <= {attempt.verdict for attempt in attempts},
        repeats=scenario.repeat,
        passed=passed,
        failed=counts["failed"],
        pass_rate=passed / decided if decided else None,
        interval=wilson(passed, decided),
        pass_hat_k=[math.comb(passed, k) / math.comb(decided, k) for k in range(1, decided + 1)],
        **spending(attempts),
        duration_s=_median(attempt.duration_s for attempt in final),
        attempts=attempts,
    )


def spending(attempts: Sequence[Attempt]) -> SuiteSpending:
    costs = [attempt.cost_usd for attempt in attempts if attempt.cost_usd is not None]
    return SuiteSpending(cost_usd=sum(costs) if costs else None, unpriced_calls=sum(a.unpriced_calls for a in attempts))


def totals(results: Sequence[ScenarioResult]) -> SuiteTotals:
    """Sums up the scenarios' results. The rates are averaged over the scenarios."""
    verdicts = Counter(result.verdict for result in results)
    decided = [result for result in results if result.pass_rate is not None]
    rate = statistics.fmean(result.pass_rate or 0 for result in decided) if decided else None
    attempts = [attempt for result in results for attempt in result.attempts]
    return SuiteTotals(
        scenarios=len(results),
        passed=verdicts["passed"],
        failed=verdicts["failed"],
        inconclusive=verdicts["inconclusive"],
        skipped=sum(result.skipped for result in results),
        flaky=sum(result.flaky for result in results),
        attempts=len(attempts),
        pass_rate=rate,
        # Repeats of one scenario are alike, so they do not count as further evidence about the suite.
        interval=wilson((rate or 0) * len(decided), len(decided)),
        pass_hat_k=[statistics.fmean(each) for each in zip(*(r.pass_hat_k for r in decided), strict=False)],
        **spending(attempts),
        median_duration_s=_median(attempt.duration_s for attempt in attempts),
        median_tokens=_median(attempt.tokens for attempt in attempts),
    )


def matrix(results: Sequence[ScenarioResult]) -> list[SuiteTotals]:
    names = dict.fromkeys(result.variant for result in results if result.variant)
    return [SuiteTotals(variant=name, **totals([r for r in results if r.variant == name])) for name in names]


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
