"""Exports an analysis's spans, message logs and scores as OTLP/JSON lines, which read back to the same tables."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, BinaryIO

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.row_views import view_rows
from trace_eval.base.json_text import parsed
from trace_eval.base.json_types import Row
from trace_eval.spans.builders import score_event
from trace_eval.spans.otlp import log_lines, span_lines
from trace_eval.spans.records import STATUS_NAMES, Event, Link, RawLog, RawSpan

_ROWS_AT_ONCE = 100


def write_otlp(analysis: Analysis, file: BinaryIO) -> dict[str, int]:
    """Write the spans, logs and scores to `file`, and return how many of each were written."""
    analysis.load_spans()
    view_rows(analysis.connection, "_score_rows", analysis.inputs.scored_folders, "scores")
    counts = dict.fromkeys(("spans", "logs", "scores"), 0)

    def rows(name: str) -> Iterator[Row]:
        cursor = analysis.connection.execute(query_text(f"export/{name}"))
        columns = [column[0] for column in cursor.description]
        while some := cursor.fetchmany(_ROWS_AT_ONCE):
            counts[name] += len(some)
            yield from (dict(zip(columns, values, strict=True)) for values in some)

    file.writelines(span_lines(map(_span, rows("spans"))))
    file.writelines(log_lines(map(_log, rows("logs"))))
    file.writelines(log_lines(map(_score, rows("scores"))))
    return counts


def _span(row: Row) -> RawSpan:
    decoded: Row = {
        "attributes": parsed(row["attributes"]),
        "resource": _resource(row["resource"]),
        "status": STATUS_NAMES.index(row["status"]),
        "events": [Event(**event) for event in parsed(row["events"])],
        "links": [Link(**link) for link in parsed(row["links"])],
    }
    return RawSpan(**row | decoded)


@lru_cache(maxsize=1)
def _resource(text: str) -> Any:
    """Parse a resource. Caching one is enough, because the rows are sorted by resource."""
    return parsed(text)


def _log(row: Row) -> RawLog:
    return RawLog(**row | {key: parsed(row[key]) for key in ("body", "attributes")})


def _score(row: Row) -> RawLog:
    is_verdict = row["passed"] is not None and row["value"] == row["passed"]
    value = row["passed"] if is_verdict else row["value"]
    about = {key: row[key] for key in ("label", "comment", "source", "details", "transcript")}
    event = score_event(row["name"], value, row["time_ns"] or 0, run_id=row["target"], **about)
    return RawLog(None, None, event.name, event.time_ns, None, event.attributes)
