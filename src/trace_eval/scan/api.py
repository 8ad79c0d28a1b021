"""Builds the result of `scan`, which lists the risks in system prompts and tool definitions."""

from collections.abc import Sequence
from typing import Any

from trace_eval.base.errors import NoVerdictError
from trace_eval.diagnosis.setup_risks import CHECKS, Risk, scan_by_rules
from trace_eval.llm import Client, Failure
from trace_eval.llm.usage_report import model_report
from trace_eval.scan.inputs import ScanInput

_POINTS = {"high": 3.0, "medium": 1.5, "low": 0.5}


def scan_subjects(subjects: Sequence[ScanInput], client: Client | None = None) -> dict[str, Any]:
    if not subjects:
        raise NoVerdictError("nothing to scan: no run holds a system prompt or tool definitions")
    reviews: list[list[Risk] | Failure] = [[] for _ in subjects]
    if client:
        from trace_eval.scan.by_model import scan_by_model

        reviews = scan_by_model(client, [subject.setup for subject in subjects])
    findings: list[dict[str, Any]] = []
    scanned: list[dict[str, Any]] = []
    for (name, setup), review in zip(subjects, reviews, strict=True):
        risks = _merged(scan_by_rules(setup), [] if isinstance(review, Failure) else review)
        findings += [{"subject": len(scanned), **risk} for risk in risks]
        about = {"name": name, "has_prompt": bool(setup.prompt), "tools": len(setup.tools), "score": _score(risks)}
        scanned.append(about | {"note": review.reason if isinstance(review, Failure) else None})
    return {
        "overall_score": max(subject["score"] for subject in scanned),
        "findings": findings,
        "subjects": scanned,
        "model": model_report(client, [review for review in reviews if isinstance(review, Failure)]),
    }


def risk_gate(result: dict[str, Any], level: str, *, input_skipped: bool = False) -> dict[str, str]:
    """Returns the verdict for risks of this level or above. A scan that could not be finished does not pass."""
    if found := sum(_POINTS[risk["severity"]] >= _POINTS[level] for risk in result["findings"]):
        return {"verdict": "failed", "reason": f"risks of severity {level} or above: {found:,}"}
    if input_skipped or any(subject["note"] for subject in result["subjects"]):
        cause = "some input was left out" if input_skipped else "the model's review is missing"
        return {"verdict": "inconclusive", "reason": cause}
    return {"verdict": "passed", "reason": f"no risk of severity {level} or above"}


def _merged(by_rules: list[Risk], by_model: list[Risk]) -> list[Risk]:
    """Merges the rules' risks with the model's. If both found the same risk, the more severe entry is kept."""
    risks = list(by_rules)
    for risk in by_model:
        same = [one for one in risks if (one["check"], one["excerpt"]) == (risk["check"], risk["excerpt"])]
        if all(_POINTS[one["severity"]] < _POINTS[risk["severity"]] for one in same):
            risks = [one for one in risks if one not in same] + [risk]
    return sorted(risks, key=lambda risk: (-_POINTS[risk["severity"]], list(CHECKS).index(risk["check"])))


def _score(risks: Sequence[Risk]) -> int:
    """Returns a risk score from 1 to 10. Each check counts once, by its worst finding."""
    worst = [max((_POINTS[risk["severity"]] for risk in risks if risk["check"] == name), default=0) for name in CHECKS]
    return min(10, 1 + int(sum(worst) + 0.5))
