"""What the searches for each family of secrets share."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from trace_eval.mask.markers import MARKER

Hit = tuple[int, int, str]  # start, end, label
PASSWORD = "pass(?:word|wd|phrase|code|wort)|kennwort|contraseña|senha|пароль|密码|パスワード"
WORD = "[A-Za-z0-9_-]"
ALNUM = "[A-Za-z0-9]"
QUOTE = r"""\\*["'`]"""
GAP = r"(?:[ \t\r\n]|\\+[nrt])"
# In escaped text a value may follow the letter or digit that ends an escape.
AFTER_ESCAPE = r"(?<=\\[nrtbf])|(?<=\\u[0-9a-fA-F]{4})|(?<=\\x[0-9a-f]{2})"
_SAME_LENGTH = {"\\n": "\r\n", "\\r": "\r\r", "\\t": " \t", "\\x00": "\r\r\r\n", "\0": "\n", "\xa0": " ", "İ": "I"}
_SAME_LENGTH |= {"│": "|", "┆": "|"}  # Data frames and terminals draw tables with these.


class Text:
    """A text in three forms of the same length, so that a place in one is the same place in the others."""

    __slots__ = ("lower", "plain", "raw")

    def __init__(self, raw: str) -> None:
        self.raw = plain = raw
        for written, meant in _SAME_LENGTH.items():
            if written[0] in plain:
                plain = plain.replace(written, meant)
        if "[masked:" in plain:
            plain = MARKER.sub(lambda marker: "•" * len(marker[0]), plain)
        self.plain = plain
        """With markers blanked, and real line ends for escaped ones, as in a `repr` or in JSON that was cut off."""
        self.lower = plain.lower()


class Fields(tuple[tuple[str, Any], ...]):
    """A JSON object as it was written, since a key may be there twice."""

    __slots__ = ()


class Family(NamedTuple):
    """One way in which secrets are written."""

    hint: str
    """Matches each text that is worth searching, at any depth of escaping. Rust's engine runs it."""
    find: Callable[[Text], Iterable[Hit]]
    sign: str = ""
    """Shorter than a long hint, and matches all that the hint does. Every text is searched for the signs first."""


@lru_cache(maxsize=256)
def matcher(hint: str) -> Callable[[str | bytes], bool]:
    # Rust's engine reads each byte once, however many alternatives there are. Polars has it too, but loads slowly.
    from pydantic_core import SchemaValidator, core_schema

    return SchemaValidator(core_schema.str_schema(pattern=hint)).isinstance_python


def joined(hits: list[Hit]) -> list[Hit]:
    """In order, and with those that overlap made one."""
    kept: list[Hit] = []
    for start, end, label in sorted(hits, key=lambda hit: (hit[0], -hit[1])):
        if kept and start < kept[-1][1]:
            kept[-1] = kept[-1][0], max(end, kept[-1][1]), kept[-1][2]
        else:
            kept.append((start, end, label))
    return kept


def find_without(parts: list[str], find: Callable[[str], Iterable[Hit]]) -> list[Hit]:
    """Searches a text with every second part left out. The places that it returns are those in the whole text."""
    seen = parts[::2]
    ends = list(accumulate(map(len, seen)))
    shifts = [0, *accumulate(map(len, parts[1::2]))]

    def place(at: int) -> int:
        return at + shifts[bisect_right(ends, at)]

    return [(place(start), place(end - 1) + 1, label) for start, end, label in find("".join(seen))]


def replaced(text: str, hits: list[Hit], stand_in: Callable[[str, str], str]) -> str:
    """`stand_in` is given each hit's label and text. The hits are in order, and apart."""
    parts, done = [], 0
    for start, end, label in hits:
        parts += [text[done:start], stand_in(label, text[start:end])]
        done = end
    return "".join(parts) + text[done:]
