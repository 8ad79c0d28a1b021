"""Tells where an amount that no tried arithmetic gives may be right all the same, so that a rule must not accuse."""

import re

from trace_eval.analysis.grounding.sources import Sources
from trace_eval.base.numbers import Number
from trace_eval.base.words import any_of

_NUMBER_WORDS = re.compile(any_of("number_words"))
_MINOR_UNITS = re.compile(any_of("minor_units"))
_LONGEST_COLUMN = 12
"""With more values, some choice of them adds up to almost any amount."""


def spells_a_number(said: str) -> bool:
    return bool(_NUMBER_WORDS.search(said.lower()))


def is_in_cents(amount: Number, sources: Sources) -> bool:
    """Return whether the setup speaks of cents, and a source holds the amount in whole units."""
    in_units = amount.readings[0]._replace(value=amount.value / 100, unit=0.01)
    return any(_MINOR_UNITS.search(text.lower) for text in sources.setup) and sources.has_value(in_units)


def may_be_calculated(amount: Number, sources: Sources) -> bool:
    """Return whether an amount with cents may come from a formula, or is the sum of some values of one field.

    A question with a number of its own, such as a loan's term or a day of leaving, can ask for any formula.
    """
    if amount.value % 1 == 0:
        return False
    sources = sources.for_number(amount._replace(is_money=True))
    if re.search(r"(?<![\w#-])\d[^.!?\n]*[?？]", sources.question[-2000:]):
        return True
    return any(_has_sum(column, amount.value) for column in sources.columns if len(column) <= _LONGEST_COLUMN)


def _has_sum(values: list[float], total: float) -> bool:
    sums = {0.0}
    for value in values:
        sums |= {round(one + abs(value), 2) for one in sums}
    return round(abs(total), 2) in sums
