"""Finds the values of a Kubernetes Secret, which are secret whatever their keys are called."""

import re
from collections.abc import Iterator

from trace_eval.mask.lookalikes import is_mixed, is_placeholder
from trace_eval.mask.patterns import QUOTE, Family, Hit, Text

SECTIONS = ("data", "stringData")
_LINE = re.compile(r"""(?m)^(?P<indent> *+)(?P<item>- )?(?P<key>[\w.-]++):?[ ]*+\\*+["']?(?P<value>[^\r\n"'\\]*+)""")
_INLINE = re.compile(rf"{QUOTE}(data|stringData){QUOTE}: ?\{{([^{{}}]*+)\}}")
_PAIR = re.compile(rf"""([\w.-]++){QUOTE}: ?{QUOTE}([^"'\\]*+)""")
_KIND = re.compile(rf"{QUOTE}kind{QUOTE}: ?{QUOTE}(\w+)")
_OPEN_KEY = re.compile(r"(?i)(?:.*[_.-])?(?:user(?:name)?|host|port|namespace)")


def is_secret_value(section: str, key: str, value: str) -> bool:
    """Base64 hides what a value of `data` is. One of `stringData` can be judged by its looks."""
    if _OPEN_KEY.fullmatch(key) or is_placeholder(value):
        return False
    return bool(re.fullmatch(r"[\w+/-]{6,}=*", value)) if section == "data" else is_mixed(value)


def find_in_manifests(text: Text) -> Iterator[Hit]:
    for lines in _objects(text.plain):
        section, depth = "", _depth(lines[0])
        if not any(_depth(line) == depth and (line["key"], line["value"]) == ("kind", "Secret") for line in lines):
            continue
        for line in lines:
            value = line["value"].partition(" #")[0].rstrip()
            if _depth(line) == depth:
                section = line["key"]
            elif section in SECTIONS and is_secret_value(section, line["key"], value):
                yield line.start("value"), line.start("value") + len(value), "secret"
    kinds = list(_KIND.finditer(text.plain))
    for inline in _INLINE.finditer(text.plain) if kinds else ():
        nearest = min(kinds, key=lambda kind: min(abs(kind.start() - at) for at in inline.span()))
        for pair in _PAIR.finditer(text.plain, *inline.span(2)) if nearest[1] == "Secret" else ():
            if is_secret_value(inline[1], pair[1], pair[2]):
                yield *pair.span(2), "secret"


def _objects(plain: str) -> Iterator[list[re.Match[str]]]:
    """Yields the lines of each YAML document, and of each item where the document is a list of objects."""
    lines: list[re.Match[str]] = []
    for line in _LINE.finditer(plain):
        starts_one = line["key"] == "---" or (line["item"] and line["key"] in ("apiVersion", "kind"))
        if lines and (starts_one or _depth(line) < _depth(lines[0])):
            yield lines
            lines = []
        lines += [] if line["key"] == "---" else [line]
    yield from [lines] if lines else []


def _depth(line: re.Match[str]) -> int:
    return line.start("key") - line.start()


MANIFESTS = Family(r"""kind[\\"']*: *[\\"']*Secret(?:[^A-Za-z]|$)""", find_in_manifests, "Secret")
