"""Implements `cases coverage`, which tells which problems have a case and which came back."""

from collections import Counter
from datetime import UTC, datetime

from trace_eval.analysis import Analysis
from trace_eval.analysis.views.overview import overview, severity_gate
from trace_eval.base.json_types import Json
from trace_eval.diagnosis.mistake_check import checks_for
from trace_eval.suite.cases.case import Case, list_cases
from trace_eval.suite.cases.case_text import as_list

STATES = ("returned", "uncovered", "candidate", "covered")
_PROBLEMS = """
SELECT problem_id, title, severity, runs, status, last_seen FROM problems
WHERE (severity > 1 AND status <> 'muted') OR problem_id IN (SELECT unnest(?::VARCHAR[]))
"""
_RUNS_SINCE = """
SELECT problem_id, count(DISTINCT run_id)
FROM (SELECT unnest($problems::VARCHAR[]) AS problem_id, unnest($times::TIMESTAMP[]) AS approved_at)
JOIN findings USING (problem_id) JOIN runs USING (run_id)
WHERE origin = 'live' AND started_at >= approved_at + INTERVAL 1 SECOND GROUP BY problem_id
"""
_UNREVIEWED_SINCE = """
SELECT count(*) > 0 AND count(p_failed) = 0
FROM (SELECT run_id, origin, started_at FROM runs) LEFT JOIN reviews USING (run_id)
WHERE origin = 'live' AND started_at >= ?::TIMESTAMP + INTERVAL 1 SECOND
"""


def coverage(analysis: Analysis, fail_on: str | None = None) -> Json:
    """Tell which problems have a case, and which came back.

    In the result, each of `problems` has a `state`, its `cases` and `runs_since_approval`. `quiet` lists the approved
    cases whose problems none of these runs has. `unreviewed` lists those whose problem only a review can find, where
    none has read a run since the approval.

    Args:
        analysis: The runs to look at.
        fail_on: "returned" or "uncovered" adds a `gate` that fails on such problems.
    """
    cases = [case for case in list_cases() if case.status != "rejected"]
    by_problem: dict[str, list[Case]] = {}
    for case in cases:
        for problem_id in case.problems:
            by_problem.setdefault(problem_id, []).append(case)
    approved = {name: max(times) for name, own in by_problem.items() if (times := list(filter(None, map(_time, own))))}
    since = dict(analysis.query(_RUNS_SINCE, {"problems": list(approved), "times": list(approved.values())}).values)
    problems = analysis.records(_PROBLEMS, [list(by_problem)])
    for problem in problems:
        own = by_problem.get(problem["problem_id"], [])
        problem["cases"] = [{"id": case.id, "status": case.status} for case in own]
        problem["runs_since_approval"] = since.get(problem["problem_id"], 0)
        problem["state"] = _state(problem, own)
    problems.sort(key=lambda problem: STATES.index(problem["state"]))
    seen, states = {problem["problem_id"] for problem in problems}, Counter(problem["state"] for problem in problems)
    with_case = sum(any(case["status"] == "approved" for case in problem["cases"]) for problem in problems)
    (counts,) = analysis.records("SELECT count(*) AS runs FROM runs")
    unreviewed = [case.id for case in cases if _awaits_review(analysis, case)]
    return {
        "gate": fail_on and _gate(analysis, problems, fail_on, unreviewed),
        "summary": counts
        | {"problems": len(problems), "with_approved_case": with_case}
        | {s: states[s] for s in STATES},
        "problems": problems,
        "quiet": [
            case.id
            for case in cases
            if case.status == "approved" and case.problems and not seen & {*case.problems} and case.id not in unreviewed
        ],
        "unreviewed": unreviewed,
    }


def _awaits_review(analysis: Analysis, case: Case) -> bool:
    checks = as_list(case.scenario.get("checks"))
    is_reviewed = any(checks_for(check, problem_id) for check in checks for problem_id in case.problems)
    return bool(is_reviewed and case.approval and analysis.query(_UNREVIEWED_SINCE, [_time(case)]).values[0][0])


def _gate(analysis: Analysis, problems: list[Json], fail_on: str, unreviewed: list[str]) -> Json:
    if returned := sum(problem["state"] == "returned" for problem in problems):
        return {"verdict": "failed", "reason": f"problems that came back: {returned:,}"}
    if fail_on == "uncovered" and (bare := sum(problem["state"] != "covered" for problem in problems)):
        return {"verdict": "failed", "reason": f"problems with no approved case: {bare:,}"}
    if unreviewed:
        return {"verdict": "inconclusive", "reason": f"no run has been reviewed since {unreviewed[0]} was approved"}
    # This tells whether the runs could have shown a problem at all.
    gate = severity_gate(overview(analysis) | {"problems": []}, 2)
    passed = "no problem came back" + ", and each has an approved case" * (fail_on == "uncovered")
    return gate | {"reason": passed} if gate["verdict"] == "passed" else gate


def _state(problem: Json, cases: list[Case]) -> str:
    # A resolved problem has not returned if its runs came after the approval but before it was resolved.
    if problem["status"] == "returned" or (problem["status"] == "open" and problem["runs_since_approval"]):
        return "returned"
    return "covered" if any(case.status == "approved" for case in cases) else "candidate" if cases else "uncovered"


def _time(case: Case) -> datetime | None:
    if not case.approval:
        return None
    at = datetime.fromisoformat(case.approval["at"])
    return at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at
