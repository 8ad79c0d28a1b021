"""Indexes the numbers in one text that the agent was given. Each index is built when it is first needed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from trace_eval.analysis.grounding.names import without_names
from trace_eval.analysis.grounding.wording import spelt_counts
from trace_eval.base.json_text import parsed
from trace_eval.base.numbers import Number, plain_forms, read_numbers
from trace_eval.base.words import any_of

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt])|(?=\"))")
_FIELD = re.compile(r"([^\W\d][\w ]*)[\"']?\s?[:=]\s?[\"'\[]?\Z")
_QUOTED = re.compile(r"[\"']([^\"'\n]{2,60})[\"']")
_WORD = re.compile(r"\w+")
_QUANTITY = re.compile(any_of("quantity_keys"), re.IGNORECASE)
_LONGEST_RECORD = 40
_LONGEST_NAME = 4
"""This length is in words."""


class Figure(NamedTuple):
    """Holds a number from a source that arithmetic may use."""

    value: float
    field: str
    record: int
    """This is the offset of the object or line that holds the number."""


class SourceText:
    def __init__(self, text: str) -> None:
        self._given = text
        self.text = plain_forms(_ESCAPE.sub(_unescaped, text) if "\\" in text else text)

    @cached_property
    def for_money(self) -> "SourceText":
        """This text without the numbers that cannot be an amount of money."""
        if (text := without_names(self.text)) == self.text:
            return self
        narrowed = SourceText(self._given)
        narrowed.text = text
        return narrowed

    @cached_property
    def lower(self) -> str:
        return self.text.lower()

    @cached_property
    def _numbers(self) -> list[Number]:
        return list(read_numbers(self.text))

    @cached_property
    def values(self) -> set[float]:
        """Every value that the numbers in the text may mean."""
        values: set[float] = set()
        for number in self._numbers:
            # A number in JSON has a decimal point.
            is_json = self.text.endswith(('":', '": '), 0, number.start)
            values.update(number.values(False if is_json else None))
            if "," in number.text and not number.is_money:
                # A row of CSV looks the same as grouped digits.
                values.update(part.value for part in number.parts)
        return values

    @cached_property
    def digit_runs(self) -> set[str]:
        """The digits of ids and versions, and of numbers too long for a float."""
        edges = [0, *(edge for number in self._numbers for edge in (number.start, number.end)), len(self.text)]
        rest = " ".join(self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        runs = re.findall(r"\d+", rest)
        long_runs = re.findall(r"\d{16,}", self.text)
        return {*runs, *(run.lstrip("0") for run in runs), *re.findall(r"\d+\.\d+", rest), *long_runs}

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+(?:[-:.]\w+)*", self.lower))

    @cached_property
    def counts(self) -> set[int]:
        """The numbers that the text spells out in words, and the lengths of its JSON lists."""
        return spelt_counts(self.text) | set(_lengths(parsed(self._given)) if "[" in self.text else ())

    @cached_property
    def figures(self) -> list[Figure]:
        figures, field, record, last_end = [], "", 0, 0
        for number in self._numbers:
            gap = self.text[last_end : number.start]
            if (cut := gap.rfind(self._record_end)) >= 0:
                record = last_end + cut + 1
            # The items of a list share the field that is named before the first.
            if gap.strip(", \n\"'"):
                field = _field_of(gap[-40:])
            last_end = number.end
            if not number.is_joined:
                for one in number.parts if number.may_be_list and not number.is_money else (number,):
                    figures.append(Figure(one.value, field, record))
        return figures

    @cached_property
    def _record_end(self) -> str:
        return "}" if "}" in self.text else "\n"

    @cached_property
    def columns(self) -> dict[str, list[float]]:
        """The values of each field, and for records that have a quantity, each value times that quantity."""
        columns = defaultdict(list)
        quantities = {one.record: one.value for one in self.figures if _is_quantity(one.field)}
        for value, field, record in self.figures:
            columns[field].append(value)
            if record in quantities and not _is_quantity(field):
                columns[f"{field} times quantity"].append(value * quantities[record])
        return columns

    @cached_property
    def by_name(self) -> dict[str, list[float]]:
        """The numbers of each record, keyed by the names in it. A name that more than two records share is left out."""
        records = defaultdict(list)
        for figure in self.figures:
            records[figure.record].append(figure)
        named: defaultdict[str, list[list[float]]] = defaultdict(list)
        for start, figures in records.items():
            fields = Counter(figure.field for figure in figures)
            for value, field, _ in figures:
                if fields[field] == 1:
                    named[_name_key(field)].append([abs(value)])
            if len(figures) <= _LONGEST_RECORD:
                text = self.text[start : start + 1000].partition(self._record_end)[0]
                labels = _QUOTED.findall(text) or re.split(r"[:|,=(]| - | costs? | is ", text)
                for name in set(map(_name_key, set(labels) - fields.keys())):
                    named[name].append([abs(figure.value) for figure in figures])
        return {
            name: [value for values in found for value in values]
            for name, found in named.items()
            if len(found) <= 2 and len(name) > 1 and not name.isdigit()
        }


@lru_cache(maxsize=64)
def shared_text(text: str) -> SourceText:
    """Return a cached `SourceText`, for the prompts and tool definitions that recur from run to run."""
    return SourceText(text)


def _name_key(text: str) -> str:
    return " ".join(_WORD.findall(text.lower())[:_LONGEST_NAME])


def names_in(text: str) -> set[str]:
    """Return each phrase of the text that could be the name of a record."""
    words = _WORD.findall(text.lower())
    names = {" ".join(words[at : at + size]) for at in range(len(words)) for size in range(1, _LONGEST_NAME + 1)}
    return names | {name.removesuffix("s") for name in names}


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else "\n" if match[2] else ""


@lru_cache(maxsize=1024)
def _field_of(before: str) -> str:
    return found[1] if (found := _FIELD.search(before)) else ""


@lru_cache(maxsize=1024)
def _is_quantity(field: str) -> bool:
    return bool(_QUANTITY.search(field)) and "discount" not in field and "account" not in field


def _lengths(data: Any) -> Iterator[int]:
    waiting = [data]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            yield len(item)
            waiting += item
        elif isinstance(item, dict):
            waiting += item.values()
