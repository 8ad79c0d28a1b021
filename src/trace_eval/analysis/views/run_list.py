"""Searches, filters, sorts and pages the runs. What the user typed reaches the SQL only as parameters."""

from dataclasses import dataclass
from typing import Any

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rows import Run
from trace_eval.analysis.selection import parse_moment
from trace_eval.base.errors import TraceEvalError

PAGE_SIZE = 50
FACETS = ("agent", "model", "version")
SORTS = {
    "started": "started_at",
    "risk": "coalesce(p_failed, risk)",
    "severity": "severity",
    "steps": "steps",
    "tokens": "input_tokens + output_tokens",
    "cost": "cost_usd",
    "duration": "duration_s",
}
STATES = {
    "failing": "failing",
    "flagged": "severity >= 2",
    "clean": "NOT failing AND coalesce(severity, 1) < 2",
    "passed": "outcome = 'passed'",
    "failed": "outcome = 'failed'",
    "incomplete": "NOT complete OR NOT finished",
    "unpriced": "unpriced_calls > 0",
    "no-content": "NOT has_content",
}
_EQUAL = {"agent": "agent", "model": "model", "version": "version", "session": "session_id", "task": "task"}
_MOST_CHOICES = 100
_NEAR_TURNS = 3
_SIBLINGS = 3


@dataclass(frozen=True)
class RunQuery:
    """Says which runs to list.

    An empty filter is ignored. `sort` is a key of SORTS, with a leading minus for the largest first.
    """

    q: str = ""
    state: str = ""
    agent: str = ""
    model: str = ""
    version: str = ""
    session: str = ""
    task: str = ""
    problem: str = ""
    tool: str = ""
    since: str = ""
    until: str = ""
    sort: str = "-started"
    page: str = "1"


def list_runs(analysis: Analysis, query: RunQuery, page_size: int = PAGE_SIZE) -> dict[str, Any]:
    """Return one page of runs, each with the finding that it is listed for, and the counts of runs and pages."""
    key = query.sort.removeprefix("-")
    if key not in SORTS:
        raise TraceEvalError(f"cannot sort by {query.sort!r}; expected one of {', '.join(SORTS)}")
    if not (query.page.isdecimal() and len(query.page) < 10):
        raise TraceEvalError(f"{query.page!r} is not the number of a page")
    conditions, values = _conditions(query)
    analysis.connection.execute(query_text("viewer/standings"))
    analysis.connection.execute(
        f"CREATE OR REPLACE TEMP TABLE _matches AS SELECT run_id, {SORTS[key]} AS key"
        f" FROM runs JOIN _standings USING (run_id) WHERE {' AND '.join(conditions) or 'true'}",
        values,
    )
    total = analysis.query("SELECT count(*) FROM _matches").values[0][0]
    pages = max(-(-total // page_size), 1)
    page = min(max(int(query.page), 1), pages)
    order = f"key {'DESC' if query.sort.startswith('-') else 'ASC'} NULLS LAST, run_id"
    runs = analysis.records(
        f"WITH page AS (FROM _matches ORDER BY {order} LIMIT {page_size} OFFSET {(page - 1) * page_size})"
        f" FROM page JOIN runs USING (run_id) JOIN _standings USING (run_id) ORDER BY {order}"
    )
    if query.problem:
        hits = _hits(analysis, query.problem, [run["run_id"] for run in runs])
        runs = [run | hits[run["run_id"]] for run in runs]
    return {"runs": runs, "total": total, "page": page, "pages": pages}


def usual_sort(analysis: Analysis) -> str:
    """Return the order of a list for which none was chosen: the likeliest failures first, once those are learned."""
    return "-risk" if analysis.query("FROM runs WHERE p_failed IS NOT NULL LIMIT 1").values else RunQuery.sort


def facets(analysis: Analysis) -> dict[str, list[str]]:
    """Return the commonest values of each column that runs can be filtered by."""
    query = "SELECT {0} FROM runs WHERE {0} <> '' GROUP BY ALL ORDER BY count(*) DESC, 1 LIMIT {1}"
    return {
        column: sorted(value for (value,) in analysis.query(query.format(column, _MOST_CHOICES)).values)
        for column in FACETS
    }


def relatives(analysis: Analysis, run: Run) -> dict[str, Any]:
    """Return the nearby `turns` of the run's session, and its `siblings`, which are other runs of its task.

    Siblings that differ from this run in whether they fail come first.
    """
    turns = analysis.records(
        "WITH turns AS (SELECT run_id, input, row_number() OVER (ORDER BY started_at, run_id) AS turn,"
        " count(*) OVER () AS turns FROM runs WHERE session_id = ?) FROM turns LEFT JOIN _standings USING (run_id)"
        f" WHERE turns > 1 AND abs(turn - (SELECT turn FROM turns WHERE run_id = ?)) <= {_NEAR_TURNS} ORDER BY turn",
        [run.session_id, run.run_id],
    )
    siblings = analysis.records(
        "SELECT run_id, failing, outcome FROM runs JOIN _standings USING (run_id)"
        " WHERE task = $task AND agent = $agent AND run_id <> $id"
        " ORDER BY failing IS NOT DISTINCT FROM (SELECT failing FROM _standings WHERE run_id = $id), started_at DESC,"
        f" run_id LIMIT {_SIBLINGS}",
        {"task": run.task, "agent": run.agent, "id": run.run_id},
    )
    return {"turns": turns, "siblings": siblings}


def prepare_search(analysis: Analysis) -> None:
    analysis.connection.execute(query_text("viewer/contents"))


def _conditions(query: RunQuery) -> tuple[list[str], list[Any]]:
    given: list[tuple[str, Any]] = [(f"{column} = ?", getattr(query, name)) for name, column in _EQUAL.items()]
    given += [
        ("started_at >= ?", parse_moment(query.since or None)),
        ("started_at < ?", parse_moment(query.until or None)),
        ("run_id IN (SELECT run_id FROM findings WHERE problem_id = ?)", query.problem),
        ("run_id IN (SELECT run_id FROM steps WHERE kind = 'tool' AND name = ?)", query.tool),
        ("run_id IN (SELECT run_id FROM _contents WHERE contains(text, lower(?)))", query.q.strip()),
    ]
    conditions = [condition for condition, value in given if value]
    if query.state:
        if query.state not in STATES:
            raise TraceEvalError(f"unknown state {query.state!r}; expected one of {', '.join(STATES)}")
        conditions.append(f"({STATES[query.state]})")
    return conditions, [value for _, value in given if value]


def _hits(analysis: Analysis, problem_id: str, run_ids: list[str]) -> dict[str, dict[str, Any]]:
    rows = analysis.records(
        "SELECT run_id, severity, title AS finding, step AS finding_step, evidence FROM findings"
        " WHERE problem_id = ? AND list_contains(?::VARCHAR[], run_id)"
        " QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY severity DESC, step) = 1",
        [problem_id, run_ids],
    )
    return {row["run_id"]: row for row in rows}
