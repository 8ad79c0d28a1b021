"""Builds the result of `show`, which lists the steps of one run, or of each run in a session."""

from typing import Any

from trace_eval.analysis.loaded_run import load_runs
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rule_errors import affecting, errors_as_data
from trace_eval.base.errors import TraceEvalError

_NAMES = """
SELECT run_id AS name, 'run' AS kind, run_id AS id, 0 AS rank FROM runs
UNION ALL SELECT trace_id, 'run', run_id, 1 FROM traces
UNION ALL SELECT DISTINCT session_id, 'session', session_id, 2 FROM runs
"""
_CANDIDATES_SHOWN = 5


class UnknownIdError(TraceEvalError):
    """No run or session has the id."""


def resolve(analysis: Analysis, given: str) -> tuple[str, str]:
    """Resolve the id of a run, trace or session, or a prefix of one, to ("run", id) or ("session", id)."""
    matches = analysis.records(
        f"""
        SELECT kind, id FROM ({_NAMES})
        WHERE $given <> '' AND starts_with(lower(name), lower($given))
        QUALIFY rank() OVER (ORDER BY CASE WHEN name = $given THEN rank ELSE 3 END) = 1
        """,
        {"given": given.strip().removeprefix("0x")},
    )
    found = sorted({(match["kind"], match["id"]) for match in matches})
    if not found:
        raise UnknownIdError(f"no run or session has an id that starts with {given!r}")
    if len(found) > 1:
        some = ", ".join(name for _, name in found[:_CANDIDATES_SHOWN])
        raise TraceEvalError(f"{given!r} is the start of {len(found):,} ids, such as {some}; give more of it")
    return found[0]


def resolve_run(analysis: Analysis, given: str) -> str:
    kind, name = resolve(analysis, given)
    if kind != "run":
        raise TraceEvalError(f"{given!r} is a session; give one of its runs")
    return name


def timeline(analysis: Analysis, given: str) -> dict[str, Any]:
    kind, name = resolve(analysis, given)
    if kind == "run":
        return _details(analysis, [name])[0]
    (session,) = analysis.records("FROM sessions WHERE session_id = ?", [name])
    return {"session": session, "runs": _details(analysis, runs_of_session(analysis, name))}


def runs_of_session(analysis: Analysis, session_id: str) -> list[str]:
    runs = analysis.query("SELECT run_id FROM runs WHERE session_id = ? ORDER BY started_at, run_id", [session_id])
    return [run_id for (run_id,) in runs.values]


def _details(analysis: Analysis, run_ids: list[str]) -> list[dict[str, Any]]:
    return [
        {
            "run": loaded.run,
            "steps": loaded.steps,
            "findings": sorted(loaded.findings, key=lambda finding: (finding.step is None, finding.step)),
            "rule_errors": errors_as_data(affecting(analysis.rule_errors, [run_id])),
            "scores": loaded.scores,
            "review": loaded.review,
        }
        for run_id, loaded in load_runs(analysis, run_ids).items()
    ]
