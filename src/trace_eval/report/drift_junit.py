"""Converts the result of `drift` to JUnit XML, which fails exactly when the command's exit code is not 0."""

from trace_eval.gate.drift.results import Difference, DriftResult
from trace_eval.report import drift_wording as words
from trace_eval.report.junit import JUnitCase, JUnitSuite

_OUTCOMES = {"improved": "changed", "not_measured": "skipped"}


def drift_suite(result: DriftResult) -> JUnitSuite:
    verdict = result.verdict

    def outcome(status: str) -> str:
        status = _OUTCOMES.get(status, status)
        if status == "changed" and result.fails_on_change:
            return "failed"
        # Over time, a measure may have worsened and then recovered.
        return "changed" if status in ("regressed", "inconclusive") and verdict == "changed" else status

    details = [words.sentence(one) for one in result.changes] + [one.summary for one in result.causes]
    overall = "failed" if result.failed and verdict != "regressed" else verdict
    cases = [JUnitCase("verdict", overall, result.reason, "\n".join(details[:200]))]
    for one in result.measures:
        name = one.measure + (f" {one.subject}" if one.subject else "") + (f" ({one.agent})" if one.agent else "")
        cases.append(JUnitCase(name, outcome(one.status), words.sentence(one), one.reason or ""))
    differences: dict[tuple[str, str], list[str]] = {}
    for change in result.changes:
        if isinstance(change, Difference):
            differences.setdefault((change.agent, change.task), []).append(change.summary)
    for task in result.tasks:
        found = differences.get((task.agent, task.task), [])
        message = found[0] if found else task.reason or ""
        cases.append(JUnitCase(f"{task.agent}: {task.task}", task.status, message, "\n".join(found)))
    return JUnitSuite("drift", cases, result.settings)
