"""Makes a store's Parquet files from Arrow tables, and loads them again."""

import time
from collections.abc import Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec import Struct

from trace_eval.base.errors import TraceEvalError
from trace_eval.mask import SecretsByTrace
from trace_eval.store.columns import to_table
from trace_eval.store.durable import Store
from trace_eval.store.layout import COLUMNS, INCOMING, ROW_WEIGHT, Signal, StoredFile, new_id
from trace_eval.store.raw_spans import RawRow
from trace_eval.store.stored_rows import StoredLog

Table: TypeAlias = Any

_SECOND = 10**9
_GROUP_ROWS = 8192
_REPETITIVE = [
    *("name", "status", "resource", "scope", "dropped_attributes"),
    *("otlp_kind", "flags", "scope_version", "received_ns"),
]


class DamagedFileError(TraceEvalError):
    pass


def append(store: Store, signal: Signal, rows: Sequence[Struct], secrets: SecretsByTrace) -> StoredFile:
    """Mask the rows and add them to the write-ahead log. They are durable when this returns."""
    masked = to_table(rows, RawRow if signal == "spans" else StoredLog, secrets)
    table = masked.append_column("received_ns", pa.repeat(time.time_ns(), len(rows))).select(COLUMNS[signal])
    file = describe(signal, INCOMING, table)
    store.folder.write(file.path, encode(table))
    return file


def starts_ns(signal: Signal, table: Table) -> Any:
    """Returns when each row began. A row with no time gets the time of its arrival."""
    stated = table["start_ns" if signal == "spans" else "time_ns"]
    return pc.if_else(pc.greater(stated, 0), stated, table["received_ns"])


def describe(signal: Signal, partition: str, table: Table) -> StoredFile:
    starts = pc.min_max(starts_ns(signal, table)).as_py()
    last_ns = max(starts["max"], pc.max(table["end_ns"]).as_py() if signal == "spans" else 0)
    weight = table.nbytes + ROW_WEIGHT * len(table)
    return StoredFile(signal, partition, new_id(), starts["min"] // _SECOND, last_ns // _SECOND + 1, len(table), weight)


def encode(table: Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=_GROUP_ROWS,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in table.column_names if name in _REPETITIVE],
        write_statistics=[name for name in table.column_names if name.endswith("_ns")],
        write_page_checksum=True,
        store_schema=False,
    )
    return bytes(sink.getvalue())


def load(store: Store, file: StoredFile, content: bytes, columns: Sequence[str] | None = None) -> Table:
    """Loads a file and verifies its checksums, so that damage is never copied into a file that looks intact."""
    try:
        source = pq.ParquetFile(
            pa.BufferReader(content), page_checksum_verification=True, binary_type=pa.large_binary()
        )
        return source.read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise DamagedFileError(f"{store.location}/{file.path} is damaged: {error}") from None
