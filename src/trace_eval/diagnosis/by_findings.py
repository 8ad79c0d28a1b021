"""Diagnoses a run from what is already known of it, and credits that to the rules or to the review."""

from collections.abc import Sequence

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding
from trace_eval.diagnosis.advice import GENERAL
from trace_eval.diagnosis.by_rules import diagnose_by_rules, prose
from trace_eval.diagnosis.results import Diagnosis, Fix


def diagnose_by_finding(loaded: LoadedRun, finding: Finding | None, failed_checks: Sequence[str] = ()) -> Diagnosis:
    if finding is None or finding.source == "rules":
        return diagnose_by_rules(loaded, finding, failed_checks)
    step = loaded.steps[finding.step] if finding.step is not None and 0 <= finding.step < len(loaded.steps) else None
    noted = f"A person labelled the run as failed: “{finding.evidence}”" if finding.rule == "note" else None
    advice = Fix(target="advice", tool=None, before="", after=finding.fix or "", confidence=0.5)
    return Diagnosis(
        run_id=loaded.run_id,
        problem_id=finding.problem_id,
        step=step.step if step else None,
        span_id=step.span_id if step else None,
        category=finding.category,
        severity=finding.severity,
        confidence=GENERAL.confidence,
        root_cause=prose([finding.title, noted, finding.detail]),
        evidence=finding.evidence if step else None,
        fixes=[advice] if finding.fix else [],
        source="review",
        note=None,
    )
