"""Defines the result of an analysis, which holds its tables and runs SQL over them."""

import copy
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from trace_eval.analysis.database import (
    Connection,
    QueryRows,
    connect,
    fetch,
    parquet,
    query_text,
    set_variables,
    view_files,
)
from trace_eval.analysis.inputs import Inputs
from trace_eval.analysis.link.linking import Links
from trace_eval.analysis.population import JUDGED_TABLES, STORED_TABLES, define_run_filter, untimed_runs
from trace_eval.analysis.problem_state import decisions_table
from trace_eval.analysis.row_views import view_rows, view_whole_spans
from trace_eval.analysis.rule_errors import affecting, load_errors
from trace_eval.analysis.selection import Selection
from trace_eval.base.errors import TraceEvalError
from trace_eval.cache.entries import key_of
from trace_eval.cache.file_cache import Progress
from trace_eval.cache.holds import Hold
from trace_eval.cache.seals import SEAL, is_sound

if TYPE_CHECKING:
    import polars as pl

NEEDS_SPANS = re.compile(r"\b(?:spans|tables|information_schema|duckdb_(?:views|columns))\b", re.IGNORECASE)


class Analysis:
    """Gives the tables of docs/tables.md as Polars frames. Each table is loaded on first use."""

    def __init__(
        self,
        inputs: Inputs,
        links_entry: Path,
        links: Links,
        batches: Sequence[Path],
        judged: Path,
        selection: Selection,
        progress: Progress,
        hold: Hold,
    ) -> None:
        self.hold = hold
        """This keeps the analysis's cache entries from being pruned."""
        self._entries = [*inputs.folders, links_entry, *batches, judged]
        self.inputs = inputs
        self.links = links
        self.batches = batches
        self.selection = selection
        self.files = {f"_stored_{table}": [batch / f"{table}.parquet" for batch in batches] for table in STORED_TABLES}
        """This maps each private view behind the tables to its Parquet files."""
        self.files |= {f"_judged_{table}": [judged / f"{table}.parquet"] for table in JUDGED_TABLES}
        self.links_entry = links_entry
        self.judged = judged
        self._decisions = decisions_table()
        self.report_entry = None if selection.where else judged / key_of(self._decisions)
        """The report's figures may be cached here. It is None with `where`, which can vary, as with `now()`."""
        self.progress = progress
        self._connection: Connection | None = None
        self._connecting = threading.Lock()
        self._has_spans = threading.Event()
        self._loading_spans = threading.Lock()
        self.untimed = untimed_runs(judged)
        """These runs have no time, so `since` or `until` left them out. No gate passes while there are any."""
        # Connecting now reports a mistake in `where` at once. After new input, a spare connection is already open.
        if selection.where or inputs.bytes_read:
            self._open()
        self.rule_errors = load_errors([judged])
        """These name the rules that failed on some runs. If there are any, the lack of a finding proves nothing."""
        if self.rule_errors and selection.where:
            self.rule_errors = affecting(self.rule_errors, {run for (run,) in self.query("FROM _selected").values})

    @property
    def is_intact(self) -> bool:
        """Whether all the cache entries behind the tables are still there and undamaged."""
        inner = (seal.parent for entry in self._entries for seal in entry.glob(f"*/{SEAL}"))
        return not self.hold.is_revoked and all(map(is_sound, [*self._entries, *inner]))

    @property
    def connection(self) -> Connection:
        """The DuckDB connection that holds the tables as views. A report that is cached never opens it."""
        with self._connecting:
            return self._connection or self._open()

    def _open(self) -> Connection:
        connection = connect()
        # The connection keeps the hold alive, because a caller may keep the connection and drop the analysis.
        weakref.finalize(connection, id, self.hold)
        connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true")
        for view, paths in self.files.items():
            view_files(connection, view, paths)
        set_variables(connection, filtered=self.selection.filters)
        connection.execute("CREATE TABLE _selected AS SELECT run_id FROM _judged_verdicts;" + self._decisions)
        define_run_filter(connection, "_is_selected", "_selected")
        connection.execute(query_text("model/tables"))
        self._connection = connection
        if where := self.selection.where:
            with self.explained("--where", where):
                query = single_statement(f"SELECT run_id FROM runs WHERE (\n{where}\n)")
                self.untimed = self.untimed and _not_ruled_out(connection, self.untimed, where)
                connection.execute(
                    f"CREATE TABLE _kept AS {query}; DELETE FROM _selected WHERE run_id NOT IN (FROM _kept)"
                )
            define_run_filter(connection, "_is_selected", "_selected")
        return connection

    @contextmanager
    def session(self) -> Iterator["Analysis"]:
        """Yield a copy of the analysis for another thread. Temporary tables and views made on it are private to it."""
        twin = copy.copy(self)
        with self.connection.cursor() as twin._connection:
            set_variables(twin.connection, filtered=self.selection.filters)
            yield twin

    def sql(self, query: str, parameters: Any = None) -> "pl.DataFrame":
        """Run SQL over the tables and return a Polars frame.

        Args:
            query: The query, in DuckDB's SQL.
            parameters: A list of values for `?` placeholders, or a dict of values for `$name` placeholders.
        """
        with self.explained("the query", query):
            frame: pl.DataFrame = self.connection.sql(query, params=parameters).pl()
            return frame

    def records(self, query: str, parameters: Any = None) -> list[dict[str, Any]]:
        """Run SQL over the tables and return a dict for each row, without loading Polars.

        Args:
            query: The query, in DuckDB's SQL.
            parameters: A list of values for `?` placeholders, or a dict of values for `$name` placeholders.
        """
        return self.query(query, parameters).records()

    def query(self, query: str, parameters: Any = None) -> QueryRows:
        with self.explained("the query", query):
            return fetch(self.connection, query, parameters)

    @contextmanager
    def explained(self, what: str, query: str) -> Iterator[None]:
        """Make the tables that a user's SQL names ready, and report its mistakes as bad input."""
        if NEEDS_SPANS.search(query):
            self.load_spans()
        try:
            yield
        except duckdb.Error as error:
            if self.hold.is_revoked:
                raise TraceEvalError("runs or the cache were deleted after this analysis ran; analyse again") from None
            raise TraceEvalError(f"{what} failed: {error}") from None

    def load_spans(self) -> None:
        """Make the `spans` table, which reads the input's attributes the first time."""
        with self._loading_spans, self.connection.cursor() as cursor:
            if self._has_spans.is_set():
                return
            view_whole_spans(cursor, "_raw_rows", self.inputs.segments, self.progress)
            view_rows(cursor, "_log_rows", self.inputs.folders, "logs")
            members, runs = (parquet([self.links_entry / f"{name}.parquet"]) for name in ("members", "runs"))
            cursor.execute(
                f"CREATE VIEW _memberships AS SELECT row, run_id, kind FROM {members} LEFT JOIN {runs} USING (run);"
                + query_text("model/spans")
            )
            self._has_spans.set()

    @cached_property
    def runs(self) -> "pl.DataFrame":
        return self.sql("FROM runs ORDER BY started_at, run_id")

    @cached_property
    def steps(self) -> "pl.DataFrame":
        return self.sql("FROM steps ORDER BY run_id, step")

    @cached_property
    def findings(self) -> "pl.DataFrame":
        return self.sql("FROM findings ORDER BY run_id, step, rule")

    @cached_property
    def problems(self) -> "pl.DataFrame":
        return self.sql("FROM problems")

    @cached_property
    def scores(self) -> "pl.DataFrame":
        return self.sql("FROM scores ORDER BY run_id, scored_at, name")

    @cached_property
    def reviews(self) -> "pl.DataFrame":
        return self.sql("FROM reviews ORDER BY run_id")

    @cached_property
    def sessions(self) -> "pl.DataFrame":
        return self.sql("FROM sessions ORDER BY started_at, session_id")

    @cached_property
    def spans(self) -> "pl.DataFrame":
        return self.sql("FROM spans ORDER BY started_at, trace_id, span_id")

    def __repr__(self) -> str:
        (counts,) = self.records("SELECT count(*) AS runs, (SELECT count(*) FROM problems) AS problems FROM runs")
        return f"<Analysis of {counts['runs']:,} runs with {counts['problems']:,} problems>"


def single_statement(query: str) -> str:
    """Refuse SQL in which a user's expression has ended the statement and begun another."""
    if len(duckdb.extract_statements(query)) != 1:
        raise TraceEvalError("expected one SQL expression, not several statements")
    return query


def _not_ruled_out(connection: Connection, untimed: list[str], where: str) -> list[str]:
    """Return the untimed runs that `where` may select. They were not judged, so their outcome and risk are unknown."""
    connection.execute("CREATE OR REPLACE MACRO _is_selected(id) AS true")
    runs = "(FROM _stored_runs LEFT JOIN _judged_verdicts USING (run_id) WHERE started_at IS NULL) runs"
    kept = connection.execute(f"SELECT run_id FROM {runs} WHERE (\n{where}\n) IS NOT FALSE").fetchall()
    define_run_filter(connection, "_is_selected", "_selected")
    return sorted({run for (run,) in kept}.intersection(untimed))
