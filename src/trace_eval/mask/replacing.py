"""Puts markers in place of secrets, and keeps the shape of the JSON or the value around them."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, starmap
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any

from trace_eval.base.json_text import parsed_or_printed
from trace_eval.mask.assignments import is_field_name
from trace_eval.mask.cards import is_card
from trace_eval.mask.colours import COLOUR_CODE
from trace_eval.mask.commands import find_in_list
from trace_eval.mask.headings import HEADINGS_KEY, LISTS, headings_above, headings_beside, is_table
from trace_eval.mask.known import learn
from trace_eval.mask.kubernetes import SECTIONS, is_secret_value
from trace_eval.mask.markers import Key, marker, process_key
from trace_eval.mask.names import NAMING_KEYS, joins_spans, names_an_id, secret_in, secret_name
from trace_eval.mask.patterns import Fields, Hit, Text, joined, matcher, replaced
from trace_eval.mask.private_keys import is_key_line, leaves_key_open
from trace_eval.mask.search import find_secrets, may_hold_secret
from trace_eval.mask.tables import ROWS_HINT
from trace_eval.mask.tokens import find_tokens

_NAMING_KEY = re.compile(rf"(?i)(?:{NAMING_KEYS})$")
_VALUE_KEY = re.compile(r"(?i)[a-z_]{0,16}values?|text|default")
_OF_A_FORM = re.compile(r"(?i)[ _-]?(?:field|input|(?:text ?)?box)")
_JSON_LEAF = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?Infinity|[-0-9][-+.0-9eE]*+|true|false|null|NaN')
_NUMBER = re.compile(r"[0-9][0-9 -]{11,22}[0-9]")
_LAST_LINE_OF_KEY = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{2,}=+\s*$")
_SHORTEST_TEXT = 7
_MOST_ESCAPES = 24
_decode = json.JSONDecoder(object_pairs_hook=Fields).decode


def mask_text(text: str, key: Key = process_key) -> str:
    """Mask the secrets in any text. JSON stays valid, and masking twice changes nothing more.

    With the default key, a secret keeps its marker only within this process.
    """
    return _Masker(key).suspect(text) if len(text) >= _SHORTEST_TEXT and may_hold_secret(text) else text


def mask_value(name: str, value: object, key: Key = process_key) -> object:
    """Mask an attribute value of any shape. The whole of a string goes when its name announces a secret."""
    if type(value) is str and not (secret_name(name) or may_hold_secret(value)):  # as nearly all are
        return value
    return _Masker(key).value(name, value)


def mask_id(text: str, key: Key = process_key) -> str:
    """An id by which runs are joined and found stays, unless the application has used a credential as one."""
    hits = list(find_tokens(Text(text))) if len(text) >= _SHORTEST_TEXT and may_hold_secret(text) else []
    return replaced(text, hits, lambda label, secret: marker(label, secret, key))


def mask_pieces(pieces: Sequence[str], key: Key = process_key, *, only_spread: bool = False) -> list[str]:
    """Mask the pieces of a stream, in which a secret may be a whole piece or be spread over several.

    With `only_spread`, the pieces may also be values by themselves, so only a secret that spans two is masked.
    """
    whole, masked = "".join(pieces), list(pieces)
    ends = list(accumulate(map(len, pieces)))
    hits = _secrets_in(whole, 0)
    if only_spread:
        hits = [hit for hit in hits if hit[2] != "card" and hit[1] > ends[bisect_right(ends, hit[0])]]
    else:
        hits += [hit for piece, end in zip(pieces, ends, strict=True) for hit in _secrets_in(piece, end - len(piece))]
    for start, end, label in reversed(joined(hits)):
        first = bisect_right(ends, start)
        for index in range(first, bisect_right(ends, end - 1) + 1):
            offset = ends[index] - len(pieces[index])
            instead = _hide(label, whole[start:end], key) if index == first else ""
            masked[index] = masked[index][: max(0, start - offset)] + instead + masked[index][end - offset :]
    return masked


def _secrets_in(text: str, offset: int) -> list[Hit]:
    hits = find_secrets(text) if len(text) >= _SHORTEST_TEXT and may_hold_secret(text) else []
    return [(start + offset, end + offset, label) for start, end, label in hits]


class _Masker:
    """One walk over a value, in the order in which it is written."""

    __slots__ = ("_depth", "_in_private_key", "_key")

    def __init__(self, key: Key) -> None:
        self._key, self._depth, self._in_private_key = key, 0, False

    def value(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            return self._string(name, value)
        if type(value) is Fields:
            return Fields(self._fields(name, value))
        if isinstance(value, list | tuple):
            return self._items(name, value)
        if type(value) is int:
            return value if value < 100 or (masked := self._string(name, str(value))) == str(value) else masked
        return dict(self._fields(name, value.items())) if isinstance(value, Mapping) else value

    def suspect(self, text: str) -> str:
        """Mask a text that the hint has matched."""
        if self._depth < _MOST_ESCAPES and text.lstrip()[:1] in '{["':
            try:
                return self._json(text)
            except (ValueError, RecursionError):
                pass
        if text.startswith("{'") and matcher(ROWS_HINT)(text.encode(errors="replace")):
            text = self._printed_rows(text)
        # A marker can expose a neighbour that the secret's own characters hid, so look again after a change.
        for _ in range(4):
            if not (hits := find_secrets(text)):
                break
            text = self._replaced(text, hits)
        return text

    def _printed_rows(self, text: str) -> str:
        """Masks the secret columns of a dict as Python prints it, which is how many agents pass on a tool's result."""
        data = parsed_or_printed(text)
        if not isinstance(data, dict) or not (headings := headings_beside(data.items())):
            return text
        for rows in (value for key, value in data.items() if is_table(value) and not HEADINGS_KEY.fullmatch(str(key))):
            for row, masked in zip(rows, self._rows(headings, rows), strict=True):
                if masked is not row:
                    text = text.replace(repr(row), repr(type(row)(masked)))
        return text

    def _json(self, text: str) -> str:
        """Only the strings and numbers that change are written again, which keeps the layout and the escaping."""
        data = _decode(text)
        self._depth += 1
        try:
            masked = self.value("", data)
        finally:
            self._depth -= 1
        if masked == data:
            return text
        leaves = zip(_leaves(data), _leaves(masked), strict=True)

        def written(match: re.Match[str]) -> str:
            old, new = next(leaves)
            if old is new or old == new:
                return match[0]
            return encode_basestring_ascii(new) if match[0].isascii() else encode_basestring(new)

        return _JSON_LEAF.sub(written, text)

    def _fields(self, outer: str, fields: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        beside = headings = None
        for key, value in fields:
            name = str(key)
            if _VALUE_KEY.fullmatch(name):  # the name of a pair's value is beside it, or above it
                beside = beside or _name_of_pair(fields) or (outer if secret_name(outer) else " ")
                name = name if beside == " " else beside
            if name in SECTIONS and isinstance(value, dict | Fields) and dict(fields).get("kind") == "Secret":
                value = self._of_a_secret(name, value)
            if is_table(value) and not HEADINGS_KEY.fullmatch(name):
                headings = headings_beside(fields) if headings is None else headings
                value = self._rows(headings, value)
            yield self._text(key) if isinstance(key, str) and len(key) > 15 else key, self.value(name, value)

    def _of_a_secret(self, section: str, values: dict[Any, Any] | Fields) -> dict[Any, Any] | Fields:
        """Masks a section of a Kubernetes Secret."""

        def masked(key: Any, value: Any) -> tuple[Any, Any]:
            is_secret = isinstance(value, str) and is_secret_value(section, str(key), value)
            return key, _hide("secret", value, self._key) if is_secret else value

        return Fields(starmap(masked, values)) if isinstance(values, Fields) else dict(starmap(masked, values.items()))

    def _items(self, name: str, items: Sequence[Any]) -> list[Any]:
        masked = list(items)
        if is_table(items):
            headings = headings_above(items) if len(items) > 1 else []
            masked = [items[0], *self._rows(headings, items[1:])] if headings else list(map(self._pair, items))
        if len(items) > 1 and isinstance(items[0], str):
            words = [item if isinstance(item, str) else "" for item in items]
            for index, hit in dict(find_in_list(words)).items():
                masked[index] = self._replaced(words[index], [hit])
        return [self.value(name, item) for item in masked]

    def _pair(self, row: Any) -> Any:
        """Masks the value in a list of pairs, as in `[["user", "ann"], ["password", "fish"]]`."""
        is_pair = type(row) in LISTS and len(row) == 2 and isinstance(row[0], str) and isinstance(row[1], str)
        name = secret_name(row[0]) if is_pair and " " not in row[0] else None
        hit = secret_in(row[1], name) if name and name.label != "secret" and not is_field_name(row[1]) else None
        return [row[0], self._replaced(row[1], [hit])] if hit and not row[1].isupper() else row

    def _rows(self, headings: list[str], rows: Sequence[Any]) -> Sequence[Any]:
        """Masks the cells of a table that their heading announces."""
        if not headings:
            return rows
        return [
            [self.value(name, cell) if secret_name(name) else cell for name, cell in zip(headings, row, strict=True)]
            if type(row) in LISTS and len(row) == len(headings)
            else row
            for row in rows
        ]

    def _string(self, name: str, text: str) -> str:
        if joins_spans(name):
            return mask_id(text, self._key)
        is_line = self._in_private_key and len(text) < 300 and "\n" not in text.strip()
        if is_line and (is_key_line(text) or _LAST_LINE_OF_KEY.search(text)):
            return marker("private_key", text, self._key)
        if hit := secret_in(text, secret_name(name)):
            return self._replaced(text, [hit])
        if 12 < len(text) < 25 and _NUMBER.fullmatch(text):  # its name tells an order's number from a card's
            is_masked = not names_an_id(name) and is_card(text, f" {name[-24:]} ")
            return marker("card", text, self._key) if is_masked else text
        masked = self._text(text)
        self._in_private_key = leaves_key_open(text, self._in_private_key)
        return masked

    def _text(self, text: str) -> str:
        return self.suspect(text) if len(text) >= _SHORTEST_TEXT and may_hold_secret(text) else text

    def _replaced(self, text: str, hits: list[Hit]) -> str:
        return mask_hits(text, hits, self._key)


def mask_hits(text: str, hits: list[Hit], key: Key) -> str:
    return replaced(text, hits, lambda label, secret: _hide(label, secret, key))


def _hide(label: str, written: str, key: Key) -> str:
    secret = COLOUR_CODE.sub("", written)
    learn(secret, label)
    return marker(label, secret, key)


def _name_of_pair(fields: Iterable[tuple[Any, Any]]) -> str | None:
    names = (name for key, name in fields if isinstance(name, str) and len(name) < 96 and _NAMING_KEY.search(str(key)))
    return next(filter(secret_name, (_OF_A_FORM.sub("", name) for name in names)), None)


def _leaves(data: Any) -> Iterator[Any]:
    if isinstance(data, list | tuple):
        for item in data:
            yield from _leaves(item)
    else:
        yield data
