"""Builds the tables of one batch. Independent stages run in parallel."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from trace_eval.analysis.arrays import Column, numbers
from trace_eval.analysis.assembly.slices import slices
from trace_eval.analysis.assembly.tables import Texts, assemble
from trace_eval.analysis.database import Connection, alongside, query_text, save_tables
from trace_eval.analysis.finding import apply_rules
from trace_eval.analysis.grounding.rule_function import define_unsupported_values
from trace_eval.analysis.languages import define_languages
from trace_eval.analysis.prices import Prices
from trace_eval.analysis.rule_errors import RuleError, save_errors
from trace_eval.analysis.rules import Query
from trace_eval.cache.workers import cores

_GROUP_ROWS = 1 << 15


def build_run_tables(
    connection: Connection, segments: Sequence[Path], prices: Prices, rules: Sequence[Query], folder: Path
) -> None:
    """Write the batch's tables to `folder`. The connection must hold the batch's links as `_members` and `_runs`."""
    _give_memory_back()
    tables = _assemble(connection, segments, prices)
    _give_memory_back()
    for name, rows in tables.items():
        connection.from_arrow(rows).create_view(name)

    def save_assembled(_: Connection) -> None:
        for name in ("steps", "errors", "texts", "traces"):
            _save(tables[name], folder / f"{name}.parquet")

    with alongside(connection, save_assembled):
        connection.execute(query_text("model/run/usage") + query_text("model/run/runs") + query_text("findings/_table"))
    _give_memory_back()
    errors: list[RuleError] = []
    define_unsupported_values(connection)
    define_languages(connection)
    with alongside(connection, lambda side: save_tables(side, folder, "runs", "usage")):
        apply_rules(connection, rules, errors)
    if errors:
        connection.execute(query_text("findings/_bare_features"))
        save_errors(errors, folder)
    with alongside(connection, lambda side: save_tables(side, folder, "features")):
        save_tables(connection, folder, "findings", "actions", "unread")


def _assemble(connection: Connection, segments: Sequence[Path], prices: Prices) -> dict[str, Column]:
    listed = connection.sql(query_text("model/run/members")).to_arrow_table()
    members = {name: numbers(listed[name]) for name in listed.column_names}
    del listed
    run_ids = connection.sql("SELECT run_id FROM _batch_runs ORDER BY position").to_arrow_table()["run_id"]
    texts = Texts(segments)
    with ThreadPoolExecutor(cores()) as pool:
        given = slices(members, run_ids.combine_chunks(), segments)
        parts = list(pool.map(lambda some: assemble(some, texts, prices), given))
    return {name: pa.concat_tables([part[name] for part in parts]) for name in parts[0]} | {"texts": texts.table}


def _give_memory_back() -> None:
    """Release the memory that the last stage freed. The next stage allocates other sizes, and could not reuse it."""
    pa.default_memory_pool().release_unused()


def _save(table: Column, path: Path) -> None:
    pq.write_table(
        table, path, _GROUP_ROWS, compression="lz4", use_dictionary=False, write_statistics=False, store_schema=False
    )
