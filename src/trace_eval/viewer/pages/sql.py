"""Serves the SQL query page, and its rows as CSV."""

import io

from starlette.responses import PlainTextResponse, Response

from trace_eval.analysis import Analysis
from trace_eval.analysis.sandbox import QueryLimits, query_safely
from trace_eval.base.errors import TraceEvalError
from trace_eval.report.data_formats import write_csv
from trace_eval.report.rows import rows_document
from trace_eval.viewer.visit import NotReadyError, Page, Visit

_SHOWN = QueryLimits(rows=200, result_mib=8)
_EXPORTED = QueryLimits()
_TABLES = ("runs", "steps", "findings", "problems", "scores", "reviews", "sessions", "usage", "errors")
_EXAMPLES = {
    "Cost by agent": "SELECT agent, count(*) AS runs, sum(cost_usd) AS usd\nFROM runs GROUP BY ALL ORDER BY usd DESC",
    "Tool errors": "SELECT name, error, count(*) AS calls\nFROM steps WHERE failed GROUP BY ALL ORDER BY calls DESC",
    "Riskiest runs": "SELECT run_id, risk, steps, input\nFROM runs ORDER BY risk DESC LIMIT 20",
}


def query_page(visit: Visit) -> Page:
    query, analysis = visit.text("q"), visit.revision.analysis
    context = {"q": query, "examples": _EXAMPLES, "columns": visit.result(_columns), "limits": _EXPORTED}
    context |= {"table": None, "error": None}
    if query.strip():
        try:
            rows, cut = query_safely(analysis, query, _SHOWN)
        except TraceEvalError as error:
            return Page("sql.html", context | {"error": str(error)})
        context |= {"table": rows_document(*rows, narrow=False).blocks[0], "cut": cut}
    return Page("sql.html", context)


def csv_download(visit: Visit) -> Response:
    try:
        analysis = visit.revision.analysis
    except NotReadyError:
        # This returns an error status, or a script would save the waiting page as its CSV.
        if visit.site.runs.is_reading and not visit.site.runs.is_empty:
            return PlainTextResponse("The runs are still being read.\n", 503, {"retry-after": "1"})
        return PlainTextResponse("There are no runs yet.\n", 404)
    rows, cut = query_safely(analysis, visit.text("q"), _EXPORTED)
    if cut:
        raise TraceEvalError(
            f"the result has more than {_EXPORTED.rows:,} rows or {_EXPORTED.result_mib} MiB; "
            "narrow it, or export it with `trace-eval sql --format csv`"
        )
    written = io.StringIO()
    write_csv(*rows, written)
    # Excel reads a file as UTF-8 only if it has a byte-order mark.
    headers = {"content-disposition": 'attachment; filename="query.csv"'}
    return Response(written.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _columns(analysis: Analysis) -> dict[str, list[str]]:
    return {table: analysis.connection.table(table).columns for table in _TABLES}
