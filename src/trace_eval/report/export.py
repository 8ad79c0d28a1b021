"""Writes an analysis to files that other tools read."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from trace_eval.analysis.otlp_export import write_otlp
from trace_eval.analysis.result import Analysis
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.whole_files import writing_whole
from trace_eval.report.data_formats import SCHEMA_VERSION, write_csv

_ORDERS = {
    "runs": "ORDER BY started_at, run_id",
    "steps": "ORDER BY run_id, step",
    "findings": "ORDER BY run_id, step, rule",
    "problems": "",
    "scores": "ORDER BY run_id, scored_at, name",
    "reviews": "ORDER BY run_id",
    "sessions": "ORDER BY started_at, session_id",
    "usage": "ORDER BY run_id, agent, model",
    "texts": "ORDER BY hash",
    "spans": "ORDER BY started_at, trace_id, span_id",
}
_FORMATS = {".csv": "csv", ".parquet": "parquet", ".jsonl": "otlp", ".json": "otlp", ".ndjson": "otlp"}
_ROWS_AT_A_TIME = 10_000

Plan = tuple[str, dict[str, Path | None]]
"""This holds the format, and the path that each table goes to. None means standard output."""


def plan_export(stated_format: str | None, output: Path | None, tables: Sequence[str]) -> Plan:
    tables = [name.strip().lower() for given in tables for name in given.split(",")]
    if unknown := [name for name in tables if name not in _ORDERS]:
        raise TraceEvalError(f"there is no table {unknown[0]!r}; choose from {', '.join(_ORDERS)}")
    implied = _FORMATS.get(output.suffix.lower()) if output and not output.is_dir() else None
    chosen = stated_format or implied or ("parquet" if output else "otlp")
    if output and output.suffix.lower() in (".gz", ".zst"):
        raise TraceEvalError(f"export does not compress files; leave out -o, and add `| gzip > {output.stem}.gz`")
    if implied and implied != chosen:
        raise TraceEvalError(f"the extension of {output} does not match the format {chosen}")
    if chosen == "otlp":
        if tables:
            raise TraceEvalError("OTLP holds spans, not tables; --table goes with --format csv or parquet")
        return chosen, {"spans": output / "spans.otlp.jsonl" if output and output.is_dir() else output}
    if output and not implied:
        if output.suffix[1:].isalpha() and not output.is_dir():
            raise TraceEvalError(f"{output} is neither a folder nor a name that ends in {', '.join(_FORMATS)}")
        return chosen, {name: output / f"{name}.{chosen}" for name in tables or _ORDERS}
    if chosen == "parquet" and not output:
        raise TraceEvalError("Parquet needs -o with a folder, or with a file that ends in .parquet")
    if len(set(tables)) > 1:
        raise TraceEvalError("one file holds one table; give -o a folder for several")
    named = output.stem if output and output.stem in _ORDERS else "runs"
    return chosen, {tables[0] if tables else named: output}


def export(analysis: Analysis, plan: Plan) -> dict[str, int]:
    """Returns how many rows of each kind were written."""
    chosen, places = plan
    sources = {piece.path for segment in analysis.inputs.segments for piece in segment.pieces if piece.records}
    for place in places.values():
        if place and str(place.resolve()) in sources:
            raise TraceEvalError(f"{place} is one of the inputs; export to another path")
    if "spans" in places:
        analysis.load_spans()
    counts: dict[str, int] = {}
    for table, place in places.items():
        with _writing(place) as file:
            if chosen == "otlp":
                return write_otlp(analysis, file)
            write = _write_csv if chosen == "csv" else _write_parquet
            counts[table] = write(analysis, f"FROM {table} {_ORDERS[table]}", file)
    return counts


@contextmanager
def _writing(place: Path | None) -> Iterator[BinaryIO]:
    """Opens the destination for writing. A regular file appears complete or not at all."""
    if place is None:
        yield sys.stdout.buffer
    elif place.exists() and not place.is_file():
        with place.open("wb") as file:
            yield file
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        with writing_whole(place) as file:
            yield file


def _write_csv(analysis: Analysis, query: str, file: BinaryIO) -> int:
    cursor = analysis.connection.execute(query)
    count = 0

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal count
        while some := cursor.fetchmany(_ROWS_AT_A_TIME):
            count += len(some)
            yield from some

    text = io.TextIOWrapper(file, encoding="utf-8", errors="replace", newline="")
    write_csv([column[0] for column in cursor.description], rows(), text)
    text.detach()
    return count


def _write_parquet(analysis: Analysis, query: str, file: BinaryIO) -> int:
    import pyarrow.parquet as pq

    batches = analysis.connection.sql(query).to_arrow_reader(_ROWS_AT_A_TIME)
    schema = batches.schema.with_metadata({"trace_eval.schema_version": str(SCHEMA_VERSION)})
    count = 0
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)
            count += batch.num_rows
    return count
