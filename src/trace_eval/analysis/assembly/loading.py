"""Loads the rows of one slice from the segments' files."""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trace_eval.analysis.arrays import (
    Array,
    Column,
    column_of,
    find,
    flags,
    follow,
    is_set,
    numbers,
    sort_by,
    starts_group,
    take,
)
from trace_eval.analysis.assembly.slices import Slice
from trace_eval.analysis.row_views import table_files
from trace_eval.base.words import any_of
from trace_eval.conventions.rows import ROW_TYPES
from trace_eval.conventions.tool_failures import ARTICLE
from trace_eval.store.columns import schema_of

_FOR_LINKING_ALONE = {"parent_span_id", "scope", "attribute_count", "earlier_turn", "instance"}

_REPORTS_STATES = rf"(?:^|[\W_])(?:{any_of('reporting_name_words')}|{any_of('declining_name_words')})(?:[\W_]|$)"


class Kind(IntEnum):
    """Lists the kinds of span and step. Steps that start at the same instant are sorted in this order."""

    USER = 0
    TOOL = 1
    RETRIEVAL = 2
    EMBEDDING = 3
    HANDOFF = 4
    LLM = 5
    AGENT = 6
    CHAIN = 7
    MEDIA = 8
    """The call produces or reads speech or an image. It is billed, but is not a step."""
    OTHER = 9
    """The span is an HTTP request, a database query or other work of the application."""


class End(IntEnum):
    """Encodes an `Ending` as a number. If the records of one call disagree, the highest number wins."""

    UNKNOWN = 0
    OK = 1
    PAUSED = 2
    CANCELLED = 3
    FILTERED = 4
    FAILED = 5


class ColumnArrays:
    """Holds the rows of one table in `ROW_TYPES`, for access by column name and index."""

    def __init__(self, name: str, folders: Sequence[Path], wanted: Array | None = None) -> None:
        """`wanted` holds the numbers of the span rows to keep, in order."""
        schema = schema_of(ROW_TYPES[name])
        names = [column for column in schema.names if column not in _FOR_LINKING_ALONE]
        chunks: list[Column] = []
        for path in table_files(folders, name):
            with pq.ParquetFile(path, binary_type=pa.large_binary()) as file:
                chunks += (
                    file.read(names, use_threads=False).to_batches()
                    if wanted is None
                    else _wanted_rows(file, names, wanted)
                )
        table = pa.Table.from_batches(chunks, pa.schema(map(schema.field, names)))
        self._columns = dict(zip(names, table.columns, strict=True))

    def __getitem__(self, name: str) -> Column:
        if isinstance(column := self._columns[name], pa.ChunkedArray):
            column = self._columns[name] = column.combine_chunks()
        return column

    def take(self, name: str, indices: Array) -> Column:
        column = self._columns[name]
        return pa.nulls(len(indices), column.type) if column.null_count == len(column) else take(self[name], indices)

    def has(self, name: str, indices: Array) -> Array:
        return follow(is_set(self._columns[name]), indices, False)

    def flags(self, name: str, indices: Array) -> Array:
        return follow(flags(self._columns[name]), indices, False)

    def numbers(self, name: str, indices: Array, otherwise: int = 0) -> Array:
        return follow(numbers(self._columns[name], otherwise), indices, otherwise)


def ends_of(table: ColumnArrays, indices: Array, ambiguous: str, tools: Column) -> Array:
    """Return the endings that these rows state.

    An ambiguous ending counts as OK if the tool's name says that it looks things up or declines them.
    """
    stated = pc.index_in(table["ending"], value_set=pa.array([end.name.lower() for end in End]))
    ends = follow(numbers(stated), indices, End.UNKNOWN).astype(np.int8)
    if len(doubtful := np.flatnonzero(table.flags(ambiguous, indices))):
        # Whether such a text is a page that was found depends on what was asked, which `endings` knows.
        doubtful = doubtful[~flags(pc.match_substring_regex(table.take("error", indices[doubtful]), ARTICLE))]
        words = pc.replace_substring_regex(take(tools, doubtful), r"([a-z])([A-Z])", r"\1_\2")
        ends[doubtful[flags(pc.match_substring_regex(words, _REPORTS_STATES, ignore_case=True))]] = End.OK
    return ends


def _wanted_rows(file: pq.ParquetFile, names: Collection[str], wanted: Array) -> Iterator[Column]:
    for group in range(file.num_row_groups):
        extent = file.metadata.row_group(group).column(0).statistics
        if wanted.searchsorted(extent.min) < wanted.searchsorted(extent.max, "right"):
            rows = file.read_row_group(group, names, use_threads=False)
            own = numbers(rows["row"])
            is_wanted = wanted.take(wanted.searchsorted(own), mode="clip") == own
            yield from (rows if is_wanted.all() else rows.filter(column_of(is_wanted))).to_batches()


class Spans:
    """Holds the slice's spans, sorted by run and then by time, as arrays with one item per span."""

    def __init__(self, given: Slice) -> None:
        members, run_ids, folders = given
        wanted = np.sort(np.append(members["row"], members["content_row"][members["content_row"] != members["row"]]))
        self.run_ids, self.runs = run_ids, len(run_ids)
        self.table, self.parts = ColumnArrays("spans", folders, wanted), ColumnArrays("parts", folders, wanted)
        self.row_numbers = numbers(self.table["row"])
        indices = self.row_numbers.searchsorted(members["row"])
        order = self._order(members["run"], indices)
        ordered = {name: values[order] for name, values in members.items()}

        self.run, self.emitter, self.call = ordered["run"], ordered["emitter"], ordered["call"]
        """Spans that record the same call share `call`."""
        self.row = indices[order]
        self.content_row = self.row_numbers.searchsorted(ordered["content_row"])
        """`row` and `content_row` index `table`. They differ where the messages came as logs, in a separate row."""
        self.start_ns, self.end_ns = self.numbers("start_ns"), self.numbers("end_ns")
        self.ending = ends_of(self.table, self.row, "ambiguous", self.table.take("name", self.row))
        self.failed = self.ending == End.FAILED
        self.trace = ordered["trace"]
        kinds = pc.index_in(self.table["kind"], value_set=pa.array([kind.name.lower() for kind in Kind]))
        self.kind = numbers(kinds, Kind.OTHER)[self.row].astype(np.int8)
        self.names_parent = ordered["names_parent"].view(bool)
        self.parent = find(ordered["id"], ordered["parent"])

    def _order(self, runs: Array, indices: Array) -> Array:
        starts, ends = self.table.numbers("start_ns", indices), self.table.numbers("end_ns", indices)
        order = sort_by(runs, starts)
        follows_equal = ~(starts_group(runs[order]) | starts_group(starts[order]))
        # Sorting by text is slow, and few spans need it.
        if len(tied := np.flatnonzero(follows_equal | np.roll(follows_equal, -1))):
            spans = order[tied]
            ids = numbers(pc.rank(self.table.take("span_id", indices[spans])))
            order[tied] = spans[sort_by(runs[spans], starts[spans], ends[spans], ids)]
        return order

    def __len__(self) -> int:
        return len(self.run)

    def take(self, name: str, spans: Array) -> Column:
        return self.table.take(name, follow(self.row, spans))

    def has(self, name: str) -> Array:
        return self.table.has(name, self.row)

    def flags(self, name: str) -> Array:
        return self.table.flags(name, self.row)

    def numbers(self, name: str, otherwise: int = 0) -> Array:
        return self.table.numbers(name, self.row, otherwise)

    def is_kind(self, *kinds: Kind) -> Array:
        return np.array([kind in kinds for kind in Kind])[self.kind]
