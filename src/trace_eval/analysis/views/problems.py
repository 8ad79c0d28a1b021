"""Builds the results of `problems`: it lists problems, shows one over time, and mutes or resolves them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from trace_eval.analysis.database import query_text
from trace_eval.analysis.problem_state import Decision, load_decisions, save_decision
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rule_errors import errors_as_data
from trace_eval.analysis.unread import unread_account
from trace_eval.base.errors import TraceEvalError

_SHOWN_RUNS = 10
_HITS = """
SELECT run_id, any_value(agent) AS agent, any_value(version) AS version, any_value(started_at) AS started_at,
    max(severity) AS severity, arg_min_null(step, (-severity, step)) AS step
FROM findings JOIN runs USING (run_id) WHERE problem_id = $id GROUP BY run_id
"""
_SHARES = f"""
SELECT {{key}} AS name, count(hits.run_id) AS runs, count(*) AS all_runs
FROM runs LEFT JOIN (SELECT run_id FROM ({_HITS})) hits USING (run_id)
WHERE name IS NOT NULL AND ({{among}}) GROUP BY name ORDER BY {{order}}
"""


def list_problems(analysis: Analysis, *, everything: bool) -> dict[str, Any]:
    problems = analysis.records("FROM problems")
    shown = [problem for problem in problems if everything or problem["status"] in ("open", "returned")]
    (counts,) = analysis.records("SELECT count(*) AS runs, round(sum(weight)) AS estimated_runs FROM runs")
    gaps = {
        "rule_errors": errors_as_data(analysis.rule_errors),
        "unread": unread_account(analysis.records(query_text("reports/unread"))),
    }
    return {**counts, "problems": shown, "hidden": len(problems) - len(shown), **gaps}


def find_problem(analysis: Analysis, prefix: str) -> dict[str, Any]:
    problems = {problem["problem_id"]: problem for problem in analysis.records("FROM problems")}
    return problems[_only_match(prefix, list(problems), "in these runs; `trace-eval problems list --all` has the ids")]


def describe_problem(analysis: Analysis, prefix: str) -> dict[str, Any]:
    problem = find_problem(analysis, prefix)
    named = {"id": problem["problem_id"]}
    among = f"agent IN (SELECT agent FROM ({_HITS}))"
    if problem["source"] == "llm" and problem["rule"] == "review":
        # Only a run that was read can show the problem, and those read for their risk show it too often.
        among += " AND run_id IN (SELECT run_id FROM reviews WHERE chosen = 'random')"

    def shares(key: str, order: str) -> list[dict[str, Any]]:
        return analysis.records(_SHARES.format(key=key, among=among, order=order), named)

    return {
        "problem": problem,
        "days": shares("strftime(started_at, '%Y-%m-%d')", "name"),
        "agents": shares("agent", "runs DESC, name"),
        "versions": shares("version", "min(started_at), name"),
        "runs": analysis.records(f"{_HITS} ORDER BY started_at DESC, run_id LIMIT {_SHOWN_RUNS}", named),
        "contrasts": analysis.records(
            f"FROM contrasts SEMI JOIN ({_HITS}) USING (run_id) ORDER BY compared_with, run_id LIMIT 3", named
        ),
    }


def decide(analysis: Analysis, prefix: str, status: Literal["muted", "resolved"], note: str | None) -> dict[str, Any]:
    problem = find_problem(analysis, prefix)
    # A model may yet find its problem in any run that is there today, and that is no return.
    seen = (
        "runs" if problem["source"] == "llm" else "runs SEMI JOIN (FROM findings WHERE problem_id = $id) USING (run_id)"
    )
    query = f"SELECT max(started_at), list(run_id) FILTER (started_at IS NULL) FROM {seen} WHERE $id IS NOT NULL"
    ((last_seen, untimed),) = analysis.query(query, {"id": problem["problem_id"]}).values
    decision = Decision(
        status=status,
        title=problem["title"],
        decided_at=datetime.now(UTC).replace(tzinfo=None, microsecond=0),
        last_seen=last_seen,
        note=note,
        known_runs=sorted(untimed or ()) if status == "resolved" else [],
    )
    save_decision(problem["problem_id"], decision)
    return problem


def reopen(prefix: str) -> str:
    problem_id = _only_match(prefix, list(load_decisions()), "among those that are muted or resolved")
    save_decision(problem_id, None)
    return problem_id


def _only_match(prefix: str, ids: Sequence[str], where: str) -> str:
    matches = sorted(problem_id for problem_id in ids if prefix and problem_id.startswith(prefix.lower()))
    if not matches:
        raise TraceEvalError(f"no problem {prefix!r} {where}")
    if len(matches) > 1:
        raise TraceEvalError(f"{prefix!r} is the start of {len(matches)} problems' ids: {', '.join(matches[:5])}")
    return matches[0]
