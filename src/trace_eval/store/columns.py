"""Writes rows as Parquet, and masks secrets in their texts on the way."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct
from msgspec.structs import astuple

from trace_eval.conventions.rows import column_types
from trace_eval.mask import SecretsByTrace
from trace_eval.store.masking import TEXT, masked_tables

_GROUP_BYTES = 16 << 20
_TYPES = {str: TEXT, int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_REPETITIVE = [
    "name",
    "kind",
    "scope",
    "model",
    "provider",
    "service",
    "instance",
    "version",
    "environment",
    "resource",
    "agent",
    "finish_reason",
    "service_tier",
    "ending",
]


@cache
def schema_of(row_type: type[Struct]) -> Any:
    return pa.schema((name, _TYPES[kind]) for name, kind in column_types(row_type).items())


def to_table(rows: Sequence[Struct], row_type: type[Struct], secrets: SecretsByTrace) -> Any:
    return masked_tables([_unmasked(rows, schema_of(row_type))], secrets)[0]


def _unmasked(rows: Sequence[Struct], schema: Any) -> Any:
    if not rows:
        return schema.empty_table()
    columns = zip(*map(astuple, rows), strict=True)
    nothing = (None,) * len(rows)
    arrays = [
        pa.nulls(len(rows), kind) if values == nothing else pa.array(values, kind)
        for values, kind in zip(columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


class TablesWriter:
    """Writes a Parquet file for each table, a group of rows at a time, and none for a table with no rows."""

    def __init__(self, folder: Path, secrets: SecretsByTrace) -> None:
        self.bytes = 0
        """This is the in-memory size of the rows that have been flushed so far."""
        self._folder, self._secrets = folder, secrets
        self._pending: dict[str, list[Any]] = {}
        self._pending_bytes = 0
        self._writers: dict[str, Any] = {}

    def write(self, tables: Mapping[str, Sequence[Struct]]) -> None:
        """Adds rows to tables, which are masked together.

        It is fastest with about a thousand rows at a time, which fit in the processor's cache.
        """
        for name, rows in tables.items():
            if rows:
                table = _unmasked(rows, schema_of(type(rows[0])))
                self._pending.setdefault(name, []).append(table)
                self._pending_bytes += table.get_total_buffer_size()
        if self._pending_bytes >= _GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        for writer in self._writers.values():
            writer.close()

    def _flush(self) -> None:
        pending, self._pending = self._pending, {}
        self.bytes, self._pending_bytes = self.bytes + self._pending_bytes, 0
        tables = masked_tables(list(map(pa.concat_tables, pending.values())), self._secrets)
        for name, table in zip(pending, tables, strict=True):
            if name not in self._writers:
                self._writers[name] = pq.ParquetWriter(
                    self._folder / f"{name}.parquet",
                    table.schema,
                    compression="lz4",
                    use_dictionary=[column for column in _REPETITIVE if column in table.column_names],
                    write_statistics=["row"] if "row" in table.column_names else False,
                    store_schema=False,
                )
            self._writers[name].write_table(table)
