"""Runs phase 3, which computes what needs all runs at once, such as outliers and risk, and adds users' scores."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from trace_eval.analysis.batches import TABLES
from trace_eval.analysis.database import (
    Connection,
    alongside,
    connect,
    has_rows,
    in_bounded_memory,
    query_text,
    save_tables,
    set_variables,
    view_files,
)
from trace_eval.analysis.finding import apply_rules
from trace_eval.analysis.learning.learner import learn
from trace_eval.analysis.row_views import table_files, view_rows
from trace_eval.analysis.rule_errors import RuleError, affecting, load_errors, save_errors
from trace_eval.analysis.rules import Query
from trace_eval.analysis.selection import Selection
from trace_eval.cache.entries import building, cache_section, is_cached, key_of
from trace_eval.cache.eviction import prune

QUIET_PERIOD = timedelta(minutes=10)
JUDGED_TABLES = ("verdicts", "findings", "scores", "reviews", "contrasts", "tool_effects")
STORED_TABLES = ("runs", "steps", "usage", "errors", "texts", "traces", "unread")
"""These are the tables of each batch that users see."""
_UNSETTLED = "unsettled"
_UNTIMED = "untimed.json"
_READ_AS = {"features": "_profiles", "actions": "_stored_actions", "unread": "unread"}


def define_run_filter(connection: Connection, macro: str, table: str) -> None:
    """Define `macro(run_id)` to test whether `table` has the run. If it has every run, the macro needs no join."""
    counts = f"SELECT (SELECT count(*) FROM {table}) = (SELECT count(*) FROM _stored_runs)"
    test = "true" if connection.execute(counts).fetchall() == [(True,)] else f"id IN (SELECT run_id FROM {table})"
    connection.execute(f"CREATE OR REPLACE MACRO {macro}(id) AS {test}")


@in_bounded_memory
def judge(batches: Sequence[Path], segments: Sequence[Path], selection: Selection, rules: Sequence[Query]) -> Path:
    scored = [path.parent for path in table_files(segments, "scores")]
    key = key_of(
        batches, sorted(scored), selection.since, selection.until, selection.origins, selection.sample_rate, rules
    )
    entry = cache_section("judged") / key
    if (entry / _UNSETTLED).exists():
        # Runs that were unfinished last time may have been quiet for long enough to count as finished now.
        entry = cache_section("judged") / key_of(key, time.time() // 60)
    if is_cached(entry):
        return entry
    with building(entry) as folder, connect() as connection:
        for table in TABLES:
            view_files(connection, f"_stored_{table}", [batch / f"{table}.parquet" for batch in batches])
        set_variables(
            connection,
            since=selection.since,
            until=selection.until,
            origins=selection.origins,
            sample_rate=selection.sample_rate,
            quiet_since=datetime.now(UTC).replace(tzinfo=None) - QUIET_PERIOD,
        )
        connection.execute(query_text("model/population/period"))
        if untimed := connection.execute("FROM _untimed ORDER BY run_id").fetchall():
            (folder / _UNTIMED).write_text(json.dumps([run for (run,) in untimed]))
        if scored:
            view_rows(connection, "_score_rows", scored, "scores")
            connection.execute(query_text("model/population/scores"))
        define_run_filter(connection, "_in_period", "_profiles")
        connection.execute(query_text("model/population/tables"))
        errors = _errors_of_batches(connection, batches)
        apply_rules(connection, [rule for rule in rules if rule.scope != "remainder"], errors)
        with alongside(connection, lambda side: save_tables(side, folder, "scores", "contrasts", "tool_effects")):
            connection.execute(query_text("model/population/risk"))
        with alongside(connection, lambda side: save_tables(side, folder, "signs")):
            if has_rows(connection, "verdicts WHERE outcome = 'failed'"):
                apply_rules(connection, [rule for rule in rules if rule.scope == "remainder"], errors)
            if scored and has_rows(connection, "_evaluations WHERE source = 'review'"):
                connection.execute(query_text("model/population/reviews"))
            if has_rows(connection, "_differences"):
                connection.execute(query_text("model/population/explanations"))
            save_tables(connection, folder, "findings", "reviews")
        if scored:
            learn(connection, batches, folder)
        save_tables(connection, folder, "verdicts")
        save_errors(errors, folder)
        if has_rows(connection, "verdicts WHERE NOT finished"):
            (folder / _UNSETTLED).touch()
    prune()
    return entry


def untimed_runs(judged: Path) -> list[str]:
    """Return the ids of the runs that the period left out because they have no time."""
    return list(json.loads((judged / _UNTIMED).read_text())) if (judged / _UNTIMED).exists() else []


def _errors_of_batches(connection: Connection, batches: Sequence[Path]) -> list[RuleError]:
    """Load the batches' errors that affect runs in the period, and rename their tables as this phase names them."""
    if errors := load_errors(batches):
        errors = affecting(errors, {run for (run,) in connection.execute("SELECT run_id FROM _profiles").fetchall()})
    for error in errors:
        error.tables = {_READ_AS[table] for table in error.tables if table in _READ_AS}
    return errors
