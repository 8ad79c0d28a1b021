"""Finds the claims of a reply that arithmetic on its sources does not give."""

import re
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from trace_eval.analysis.grounding import expressions, wording
from trace_eval.analysis.grounding.arithmetic import Arithmetic, shown_results
from trace_eval.analysis.grounding.chance import Fit, fit_of
from trace_eval.analysis.grounding.claims import Claim
from trace_eval.analysis.grounding.copies import has_other_sign, meant
from trace_eval.analysis.grounding.source_text import names_in
from trace_eval.analysis.grounding.sources import Sources, slack_of
from trace_eval.base.numbers import Number, NumberReading, plain_forms

_AT_ONCE = 50
_MOST_SHOWN = 60
_MOST_OPERANDS = 16
_SMALL_COUNT = 12
_BARE_ID = re.compile(r"\d{5,}")


class Unsupported(NamedTuple):
    claim: Claim
    may_follow: bool
    """The reply says that the value was calculated, and some arithmetic gives it, but that may be chance."""


def not_derived(
    reply: str, claims: Sequence[Claim], doubted: Sequence[Claim], sources: Sources, *, strict: bool
) -> Iterator[Unsupported]:
    """Yield the doubted claims that cannot be derived from the sources and the reply's other claims.

    A gate sets `strict`, and accepts only a match that is unlikely to be chance. A rule does not, and reports only the
    claims that nothing matches.
    """
    starts = {claim.start for claim in doubted}
    sound = [claim.number for claim in claims if claim.number and claim.start not in starts]
    working = _Working(plain_forms(reply), sound, sources, strict)
    # A caller that has seen enough can stop between the parts of a long reply.
    for first in range(0, len(doubted), _AT_ONCE):
        left, fits = list(doubted[first : first + _AT_ONCE]), dict[int, Fit]()
        # A total may come before its parts, so the loop repeats while it accepts new numbers to build on.
        while left:
            with np.errstate(all="ignore"):
                fits = {claim.start: working.settle(claim.number) if claim.number else Fit.NONE for claim in left}
            if Fit.GOOD not in fits.values():
                break
            left = [claim for claim in left if fits[claim.start] != Fit.GOOD]
        yield from (Unsupported(claim, fits[claim.start] == Fit.BY_CHANCE) for claim in left)


class _Working:
    """Tracks the numbers in a reply that are known to be supported, and tests what follows from them."""

    def __init__(self, reply: str, sound: list[Number], sources: Sources, strict: bool) -> None:
        self._reply, self._sound, self._sources, self._strict = reply, sound, sources, strict
        self._arithmetic_on = cache(partial(Arithmetic, reply))

    def settle(self, number: Number) -> Fit:
        at = bisect_left(self._sound, number.start, key=lambda one: one.start)
        before, after = self._sound[max(at - _MOST_SHOWN, 0) : at][::-1], self._sound[at : at + _MOST_SHOWN]
        fit = self._fit(number, before, after)
        if fit == Fit.GOOD:
            insort(self._sound, number, key=lambda one: one.start)
        return fit

    def _fit(self, number: Number, before: list[Number], after: list[Number]) -> Fit:
        readings = meant(self._reply, number)
        if _is_among(readings, list(self._written(number, before, after))):
            return Fit.GOOD
        if not number.is_money and _BARE_ID.fullmatch(number.text):
            return Fit.NONE
        repeated = [one.value for one in (*before, *after) if one.is_money == number.is_money]
        if number.value in repeated or _is_among(readings, list(shown_results(before, after, number))):
            return Fit.GOOD
        sources = self._sources.for_number(number)
        if has_other_sign(number, sources):
            return Fit.NONE if self._strict else Fit.GOOD
        sentence = wording.sentence_at(self._reply, number.start, number.end)
        is_worked_out = bool(wording.WORKED_OUT.search(sentence))
        if not number.value:
            # Any number minus itself is zero.
            return Fit.GOOD if is_worked_out else Fit.NONE
        # A small count usually counts things for which the sources hold no number, so any fit is accepted.
        weigh = self._strict and (number.is_money or number.value not in range(_SMALL_COUNT + 1))
        is_price = number.is_money and number.text[-1].isdigit() and readings == number.readings
        arithmetic = self._arithmetic_on(sources)
        fit = max(
            fit_of(one, arithmetic.results(before, after, number), is_price=is_price, weigh=weigh) for one in readings
        )
        if fit != Fit.BY_CHANCE:
            return fit
        # Any two amounts may be meant only if the sentence does not name the things that it adds up.
        if wording.COMBINED.search(sentence) and len(sources.named(names_in(sentence))) < 2:
            pairs = [arithmetic.pair_sums]
            return max(fit, *(fit_of(one, pairs, is_price=is_price, weigh=False) for one in readings))
        return fit if is_worked_out else Fit.NONE

    def _written(self, number: Number, before: list[Number], after: list[Number]) -> Iterator[float]:
        """Yield the results of the expressions that are written before and after the number on its line."""
        text = self._reply
        line_start = text.rfind("\n", max(number.start - 500, 0), number.start) + 1 or max(number.start - 500, 0)
        line_end = number.end + len(text[number.end : number.end + 500].partition("\n")[0])
        if len(left := [one for one in before[:_MOST_OPERANDS] if one.start >= line_start]) > 1:
            yield from expressions.results(text, left[::-1], line_start, number.start)
        if len(right := [one for one in after[:_MOST_OPERANDS] if one.end <= line_end]) > 1:
            yield from expressions.results(text, right, number.end, line_end)


def _is_among(readings: Sequence[NumberReading], results: Sequence[float]) -> bool:
    for reading in readings:
        amount, slack = abs(reading.value), slack_of(reading)
        if any(abs(result - amount) <= slack for result in results):
            return True
    return False
