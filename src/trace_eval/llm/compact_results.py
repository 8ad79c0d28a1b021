"""Writes a run's JSON tool results in fewer tokens, with no value lost."""

import json
import re
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any, TypeGuard

from trace_eval.base.json_text import parsed_or_printed
from trace_eval.base.json_types import Json
from trace_eval.mask.personal import IDENTIFIERS, find_personal

NOTATION = (
    "JSON results are shortened without loss. A list of records is a table: [(id|price) a|5; b|7], after any fields"
    ' that all rows share. "as step 4, but {...}" is the result of step 4 with only these fields changed.'
)
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|^(?:null|true|false)$|[|;,{}\[\]"\n\r]')
_REMEMBERED = 50
_SHORTEST_REPEAT = 40
_SHARED_PART = 0.6
_WIDEST = 1.5
_LONG_HEADING = re.compile(r"(?<=[\[ ])\((?=[^()]*\|)[^()]{100,}\)(?= )")


class CompactResults:
    """Remembers the results that it has written, so that a later one can refer to them."""

    def __init__(self) -> None:
        self._records: deque[tuple[int, dict[str, str]]] = deque(maxlen=_REMEMBERED)
        self._first_steps: dict[tuple[str, str], int] = {}

    def text(self, result: str, step: int | None = None) -> str:
        """Without `step`, the result refers to no other, and no other refers to it."""
        value = parsed_or_printed(result)
        if not isinstance(value, dict | list):
            return result
        with suppress(RecursionError):
            short = _value(value)
            # A phone number may be known only by its key, from which a table would part it.
            if not _personal(result) <= _personal(short):
                return result
            if step is None:
                return short
            return self._with_references(value, step) if isinstance(value, dict) else self._under_heading(short, step)
        return result

    def _under_heading(self, table: str, step: int) -> str:
        heading = _LONG_HEADING.search(table)
        first = self._first_steps.setdefault(("", heading[0]), step) if heading else step
        return table.replace(heading[0], f"(columns as step {first})", 1) if heading and first != step else table

    def _with_references(self, record: Json, step: int) -> str:
        fields = {str(key): _value(value) for key, value in record.items()}

        def shared(earlier: tuple[int, dict[str, str]]) -> int:
            return sum(len(key) + len(text) for key, text in fields.items() if earlier[1].get(key) == text)

        base = max(reversed(self._records), key=shared, default=None)
        self._records.append((step, fields))
        if base and shared(base) >= max(_SHORTEST_REPEAT, _SHARED_PART * shared((step, fields))):
            changed = {key: text for key, text in fields.items() if base[1].get(key) != text}
            changed |= {key: "(gone)" for key in base[1] if key not in fields}
            return f"as step {base[0]}" + (f", but {_record(changed)}" if changed else "")
        shown = {}
        for key, text in fields.items():
            first = self._first_steps.setdefault((key, text), step)
            shown[key] = f"(as step {first})" if first != step and len(text) >= _SHORTEST_REPEAT else text
        return _record(shown)


def _personal(text: str) -> set[str]:
    return {text[start:end] for start, end, _ in find_personal(text, IDENTIFIERS)}


def _value(value: Any) -> str:
    if isinstance(value, dict):
        # Records that are filed under their own ids lose nothing as a list.
        if _are_records(rows := list(value.values())) and all(key in row.values() for key, row in value.items()):
            return _table([rows])
        return _record({str(key): _value(item) for key, item in value.items()})
    if isinstance(value, list):
        if _are_records(value):
            return _table([value])
        if value[1:] and all(map(_are_records, value)):
            return _table(value)
        return f"[{','.join(map(_value, value))}]"
    if isinstance(value, str) and not _NEEDS_QUOTES.search(value):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _record(fields: dict[str, str]) -> str:
    return "{" + ",".join(f"{_value(key)}:{text}" for key, text in fields.items()) + "}"


def _are_records(items: object) -> TypeGuard[list[Json]]:
    return isinstance(items, list) and len(items) > 1 and all(isinstance(item, dict) and item for item in items)


def _table(groups: list[list[Json]]) -> str:
    """Write lists of records under one heading. If there are several lists, each keeps its brackets."""
    records = [record for group in groups for record in group]
    # Inner records that are alike in all rows become columns of their own, such as `price.net`.
    inner = {
        key for key, value in records[0].items() if value and all(_is_like(one.get(key), value) for one in records)
    }
    cells = [[_cells(record, inner) for record in group] for group in groups]
    rows = [row for group in cells for row in group]
    shared = {key: text for key, text in rows[0].items() if all(row.get(key) == text for row in rows)}
    columns = list(dict.fromkeys(key for row in rows for key in row if key not in shared))
    # Records that have little in common would give a table of mostly empty cells.
    if not columns or len(columns) > _WIDEST * max(map(len, rows)):
        heading, lists = "", [",".join(map(_record, group)) for group in cells]
    else:
        heading = (f"all:{_record(shared)} " if shared else "") + f"({'|'.join(map(_value, columns))}) "
        lists = ["; ".join("|".join(row.get(key, "") for key in columns) for row in group) for group in cells]
    return f"[{heading}{lists[0] if len(lists) == 1 else ' '.join(f'[{text}]' for text in lists)}]"


def _is_like(value: object, first: object) -> bool:
    return isinstance(value, dict) and isinstance(first, dict) and value.keys() == first.keys()


def _cells(record: Json, inner: Collection[str]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in record.items():
        if key in inner:
            cells |= {f"{key}.{name}": _value(item) for name, item in value.items()}
        else:
            cells[str(key)] = _value(value)
    return cells
