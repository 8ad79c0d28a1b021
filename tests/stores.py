"""Puts spans into a store without a server, and looks at what a store holds."""

import json
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from spans import Run

from trace_eval.receiver.commit import commit
from trace_eval.receiver.exports import Export
from trace_eval.store.durable import create_store

TABLES = ("runs", "steps", "usage", "errors", "traces", "findings", "problems", "scores", "sessions", "spans")


def request(*sources):
    """Runs, lists of spans and single spans as the body of one OTLP/JSON request."""
    listed = [source.spans() if isinstance(source, Run) else source for source in sources]
    singles = [one for source in listed for one in (source if isinstance(source, list) else [source])]
    return json.dumps({"resourceSpans": [group for one in singles for group in one["resourceSpans"]]}).encode()


def put(location, *sources):
    """Adds one file to the store's write-ahead log, and returns the store."""
    store = create_store(str(location))
    (receipt,) = commit(store, [Export("spans", request(*sources), is_json=True)], 64 << 20)
    assert receipt.accepted and not receipt.rejected
    return store


def in_files(location, columns="name", where="true", signal="spans"):
    """What plain DuckDB finds."""
    query = f"SELECT {columns} FROM read_parquet(?) WHERE {where} ORDER BY ALL"
    with duckdb.connect() as connection:
        rows = connection.execute(query, [f"{location}/{signal}/*/*.parquet"]).fetchall()
    return [row[0] if len(row) == 1 else row for row in rows]


def tables_of(analysis):
    return {table: sorted(map(repr, analysis.query(f"FROM {table}").values)) for table in TABLES}


def holding(word, folder):
    def text_of(path):
        is_table = path.suffix in (".parquet", ".whole")
        return repr(pq.read_table(path).to_pylist()) if is_table else path.read_text(errors="replace")

    return [path for path in Path(folder).rglob("*") if path.is_file() and word in text_of(path)]
