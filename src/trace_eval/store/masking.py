"""Masks the texts of tables. A secret that one row shows is also masked where others of its trace repeat it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from trace_eval.base.project import mask_key
from trace_eval.mask import TOOL_NAMES, KnownSecrets, SecretsByTrace, mask_id, mask_text, mask_tool_call
from trace_eval.mask.search import may_hold_secret
from trace_eval.spans.records import RawSpan

TEXT = pa.large_string()
_WORTH_ARROW_BYTES = 64 << 10
# These columns are not masked. Rows are joined on the ids, and the others hold only words that trace-eval chose.
_NEVER_SECRET = {"trace_id", "span_id", "parent_span_id", "target", "call_id", "response_id", "kind", "status"}
_NEVER_SECRET |= {"ending", "purpose", "call_type"}
_IDS = {"session_id", "user_id", "instance"}
"""The application chooses these ids, so one of them may be a credential."""


def mask_call(span: RawSpan, secrets: SecretsByTrace) -> None:
    """Masks what a tool's name or parameters give away, while the span's attributes are still together."""
    if not span.attributes.keys().isdisjoint(TOOL_NAMES):
        known = secrets.of(span.trace_id)
        masked = known.learning(partial(mask_tool_call, span.attributes, mask_key))
        span.attributes = span.attributes if masked is span.attributes else dict(masked)
        secrets.keep(span.trace_id, known)


def masked_tables(tables: Sequence[Any], secrets: SecretsByTrace) -> list[Any]:
    """`secrets` holds what earlier tables have shown, and is given what these show."""
    masked, shown = {}, {}
    for text in filter(may_hold_secret, _distinct(tables, of_ids=False)):
        known = KnownSecrets()
        if (clean := known.learning(partial(mask_text, text, mask_key))) != text:
            masked[text], shown[text] = clean, known
    ids = {text: clean for text in _distinct(tables, of_ids=True) if (clean := mask_id(text, mask_key)) != text}
    result = [_replaced(_replaced(table, masked, of_ids=False), ids, of_ids=True) for table in tables]
    shown = {text: known for text, known in shown.items() if known.secrets}
    if not shown and not secrets:
        return result
    owners = _owners(tables)
    by_owner = _learned(tables, owners, shown, secrets)
    return [_without_repeats(table, own, by_owner) for table, own in zip(result, owners, strict=True)]


def _owners(tables: Sequence[Any]) -> list[list[Hashable]]:
    """Returns the trace of each row of each table. A prompt belongs to many traces, so it has its digest instead."""
    traces: dict[int, str] = {}
    for table in tables:
        if {"row", "trace_id"} <= set(table.column_names):
            traces.update(zip(table["row"].to_pylist(), table["trace_id"].to_pylist(), strict=True))

    def of(table: Any) -> list[Any]:
        name = next(name for name in ("trace_id", "target", "row", "digest") if name in table.column_names)
        values: list[Any] = table[name].to_pylist()
        return list(map(traces.get, values)) if name == "row" else values

    return list(map(of, tables))


def _learned(
    tables: Sequence[Any], owners: Sequence[list[Hashable]], shown: dict[str, KnownSecrets], secrets: SecretsByTrace
) -> dict[Hashable, KnownSecrets]:
    by_owner = {owner: secrets[owner] for own in owners for owner in secrets.keys() & own}
    for table, own in zip(tables, owners, strict=True):
        for row, text in _cells_among(table, shown):
            if own[row]:
                by_owner.setdefault(own[row], KnownSecrets()).update(shown[text])
    for table, own in zip(tables, owners, strict=True):
        if "prompt" in table.column_names:
            for trace, prompt in dict.fromkeys(zip(own, table["prompt"].to_pylist(), strict=True)):
                if of_prompt := by_owner.get(prompt) or secrets.get(prompt):
                    by_owner.setdefault(trace, KnownSecrets()).update(of_prompt)
    for owner, known in by_owner.items():
        secrets.keep(owner, known)
    return by_owner


def _cells_among(table: Any, texts: Iterable[str]) -> Iterator[tuple[int, str]]:
    import pyarrow.compute as pc

    listed = list(texts)
    wanted = pa.array(listed, TEXT)
    for column in _texts(table, of_ids=False).values() if listed else ():
        places = pc.index_in(column, value_set=wanted)
        if places.null_count < len(places):
            yield from ((row, listed[place]) for row, place in enumerate(places.to_pylist()) if place is not None)


def _without_repeats(table: Any, owners: list[Hashable], by_owner: dict[Hashable, KnownSecrets]) -> Any:
    rows = [row for row, owner in enumerate(owners) if owner in by_owner]
    for name, column in _texts(table, of_ids=False).items() if rows else ():
        changed = {
            row: by_owner[owners[row]].learning(partial(mask_text, text, mask_key))
            for row, text in zip(rows, column.take(rows).to_pylist(), strict=True)
            if text and by_owner[owners[row]].may_be_in(text)
        }
        if changed:
            texts = [changed.get(row, text) for row, text in enumerate(column.to_pylist())]
            table = table.set_column(table.column_names.index(name), name, pa.array(texts, TEXT))
    return table


def _texts(table: Any, of_ids: bool) -> dict[str, Any]:
    return {
        name: column
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.type == TEXT
        and name not in _NEVER_SECRET
        and (name in _IDS) == of_ids
        and column.null_count < len(table)
    }


def _distinct(tables: Sequence[Any], of_ids: bool) -> Iterable[str]:
    """Returns the distinct texts, since most occur twice.

    Arrow's kernel is slow to load, so only large input uses it.
    """
    columns = [column for table in tables for column in _texts(table, of_ids).values()]
    if sum(column.get_total_buffer_size() for column in columns) < _WORTH_ARROW_BYTES:
        return {text for column in columns for text in column.to_pylist() if text}
    texts = pa.chunked_array([chunk for column in columns for chunk in column.chunks]).unique()
    return filter(None, texts.to_pylist())


def _replaced(table: Any, masked: dict[str, str], of_ids: bool) -> Any:
    if not masked:
        return table
    import pyarrow.compute as pc

    secret, clean = pa.array(masked, TEXT), pa.array(masked.values(), TEXT)
    for name, column in _texts(table, of_ids).items():
        places = pc.index_in(column, value_set=secret)
        if places.null_count < len(places):
            table = table.set_column(table.column_names.index(name), name, pc.coalesce(clean.take(places), column))
    return table
