"""Holds everything that the agent had been given when it replied, and looks up values in it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from trace_eval.analysis.grounding.claims import PHONE
from trace_eval.analysis.grounding.names import without_names
from trace_eval.analysis.grounding.source_text import SourceText
from trace_eval.base.numbers import Number, NumberReading, scale_mentions

_CLOCK = re.compile(r"(?i)(\d\d?):(\d\d)(?::\d\d)?(?:[ap]m)?")
_DOTTED_DATE = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4})")
_LONG_TEXT = 20_000


class Sources:
    def __init__(self, texts: Sequence[SourceText], setup: Sequence[SourceText] = (), question: str = "") -> None:
        """`texts` are messages and results, and `setup` is prompts and tool definitions."""
        self.texts, self.setup, self.question = texts, setup, question
        # Most values are copied from the latest result.
        self._all = [*reversed(texts), *setup]

    def for_number(self, number: Number) -> "Sources":
        """Return the sources that can support this number. An id or a date is no source for a price."""
        return self._for_money if number.is_money else self

    @cached_property
    def _for_money(self) -> "Sources":
        texts, setup = ([source.for_money for source in group] for group in (self.texts, self.setup))
        return Sources(texts, setup, without_names(self.question))

    def has_scale(self, scale: str) -> bool:
        return any(scale_mentions(scale).search(source.lower) for source in self._all)

    def has_code(self, code: str) -> bool:
        if code.startswith("ending "):
            ending = re.compile(rf"{re.escape(code.split()[2])}(?!\d)")
            return any(ending.search(source.text) for source in self._all)
        if clock := _CLOCK.fullmatch(code):
            times = [f"{hour}:{clock[2]}" for hour in (int(clock[1]), (int(clock[1]) + 12) % 24)]
            return any(time in source.text for source in self._all for time in times)
        if PHONE.fullmatch(code):
            # A phone number may be grouped in any way, and a country's code may stand in place of its leading zero.
            digits = re.compile(r"[ ().-]{0,2}".join(re.sub(r"\D", "", code).lstrip("0")) + r"(?!\d)")
            return any(digits.search(source.text) for source in self._all)
        spellings = [code.lower()]
        if date := _DOTTED_DATE.fullmatch(code):
            spellings.append(f"{date[3]}-{date[2]:0>2}-{date[1]:0>2}")
        return any(_stands_in(spelling, source) for source in self._all for spelling in spellings)

    def has_digits(self, digits: str) -> bool:
        return any(digits in source.digit_runs for source in self._all)

    def has_count(self, count: float) -> bool:
        return any(count in source.counts for source in self._all)

    def has_value(self, reading: NumberReading) -> bool:
        """Return whether a source holds the value, or a value that rounds to it."""
        if any(reading.value in source.values for source in self._all):
            return True
        slack = slack_of(reading)
        at = bisect_left(self._values, reading.value - slack)
        return at < len(self._values) and self._values[at] <= reading.value + slack

    @cached_property
    def _values(self) -> list[float]:
        return sorted(set().union(*(source.values for source in self._all)))

    @cached_property
    def given(self) -> list[float]:
        """The absolute values of the numbers in messages and results, latest text first."""
        return _sizes(figure.value for source in reversed(self.texts) for figure in source.figures)

    @cached_property
    def fixed(self) -> list[float]:
        """The absolute values of the numbers in the setup, such as fees and rates."""
        return _sizes(figure.value for source in self.setup for figure in source.figures)

    @cached_property
    def columns(self) -> list[list[float]]:
        """The values of each field: in each text, and in all texts together."""
        columns, joined = [], defaultdict(list)
        for source in self.texts:
            for field, values in source.columns.items():
                columns.append(values)
                joined[field].append(values)
        columns += [[value for values in found for value in values] for found in joined.values() if len(found) > 1]
        return [values for values in columns if len(values) > 1]

    def named(self, names: set[str]) -> list[float]:
        """Return the numbers of the records that have one of these names."""
        return _sizes(
            value
            for source in reversed(self.texts)
            for name in sorted(names & source.by_name.keys())
            for value in source.by_name[name]
        )


def slack_of(reading: NumberReading) -> float:
    """Return the tolerance for a match: half a unit of the last digit, plus a little for floating-point error."""
    return reading.unit * 0.500001 + abs(reading.value) * 1e-15


def _sizes(values: Iterable[float]) -> list[float]:
    return list(dict.fromkeys(abs(value) for value in values if value))


def _stands_in(code: str, source: SourceText) -> bool:
    """Return whether the source holds the code verbatim, and not as part of a longer number."""
    text = source.lower
    if len(text) > _LONG_TEXT and code in source.words:
        return True
    start = text.find(code)
    while start >= 0:
        end = start + len(code)
        before, after = text[max(start - 2, 0) : start], text[end : end + 2]
        is_tail = code[0].isdigit() and before.removesuffix(".")[-1:].isdigit()
        if not is_tail and not after.removeprefix(".")[:1].isdigit():
            return True
        start = text.find(code, end)
    return False
