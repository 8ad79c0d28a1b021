"""Makes a finding of a mistake that only a diagnosis saw, so that it reaches problems, SQL and cases."""

import msgspec

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding
from trace_eval.analysis.taxonomy import FROM_SCORES
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.diagnosis.results import Diagnosis
from trace_eval.reviewing.records import Details, Issue

RULE = "diagnosis"


def new_finding(loaded: LoadedRun, diagnosis: Diagnosis) -> Finding | None:
    """Returns a finding if a model has diagnosed another mistake than those known in the run, and a worse one."""
    known = [row for row in loaded.findings if row.severity > 1 and row.category not in FROM_SCORES]
    is_known = any(
        row.severity >= diagnosis.severity or (row.step, row.category) == (diagnosis.step, diagnosis.category)
        for row in known
    )
    if is_known or diagnosis.source != "llm" or diagnosis.severity < 2:
        return None
    from trace_eval.reviewing.causes import on_its_own

    cause = (diagnosis.cause or diagnosis.root_cause.partition(". ")[0]).rstrip(".")
    named = on_its_own(Issue(cause=cause, category=diagnosis.category, severity=diagnosis.severity))
    return Finding(
        run_id=loaded.run_id,
        step=diagnosis.step,
        span_id=diagnosis.span_id,
        rule=RULE,
        category=diagnosis.category,
        severity=diagnosis.severity,
        evidence=diagnosis.evidence,
        problem_id=str(named.problem_id),
        title=str(named.title),
        fix=next((fix.after.removeprefix(fix.before).strip() for fix in diagnosis.fixes), None),
        detail=diagnosis.root_cause,
        source="llm",
    )


def save_finding(log: VerdictLog, loaded: LoadedRun, finding: Finding) -> None:
    """Stores it in the form of a review's issue. It is no review, so it plays no part in the failure rate."""
    said = {"cause": finding.title, "explanation": finding.detail}
    issue = msgspec.convert(msgspec.structs.asdict(finding) | said, Issue)
    details = msgspec.to_builtins(Details(issues=[issue]))
    log.add(loaded.run_id, RULE, None, source="review", details=details, transcript=loaded.run.transcript)
