"""Finds the claims of a reply that its sources do not hold, in any spelling or rounding."""

import re
from collections.abc import Sequence

from trace_eval.analysis.grounding import wording
from trace_eval.analysis.grounding.claims import Claim
from trace_eval.analysis.grounding.names import without_names
from trace_eval.analysis.grounding.sources import Sources
from trace_eval.base.numbers import CURRENCY_AFTER, CURRENCY_BEFORE, SCALE_WORDS, Number, NumberReading, in_full

_LONGEST_LIST = 1000
_MOST_SEARCHES = 50
_WORD = re.compile(r"(?<![A-Za-z_-])[A-Za-z_-]*+\d(?:[.,:_-]?[A-Za-z\d])*+")
_SIGNED = re.compile(r"[-(](?<!\w-)[$A-Z]{0,3} ?[\d.]|\.(?<!\d\.)\d")
_CENTS = re.compile(r"\d{1,3}(?:,?\d{3})*\.\d\d")
_SCALED = re.compile(rf"\d (?:{SCALE_WORDS})")
_WHOLE_PRICE = re.compile(rf"(?:{CURRENCY_BEFORE}) ?(\d++)(?!\.\d)|(?<![\d.])(\d++) ?(?:{CURRENCY_AFTER})")
_NUMBER_GOES_ON = re.compile(r"[.,']?\d|[eE][-+\d]")


def is_all_copied(reply: str, source: str) -> bool:
    """Test quickly, without parsing numbers, whether every value in the reply is copied from the source.

    Most replies pass. False only means that the full check is needed.
    """
    words = _WORD.findall(reply)
    if len(words) > _MOST_SEARCHES or not reply.isascii() or _SIGNED.search(reply) or _SCALED.search(reply):
        return False
    if prices := ["".join(digits) for digits in _WHOLE_PRICE.findall(reply)]:
        amounts = without_names(source)
        if not all(_stands_alone(price, amounts) for price in prices):
            return False
    return all(_stands_alone(word, source) or _is_copied_price(word, source) for word in words)


def _is_copied_price(word: str, source: str) -> bool:
    """Return whether the source has the price as JSON would write it, such as 1250.5 for 1,250.50."""
    plain = word.replace(",", "")
    spellings = (plain.removesuffix("0"), plain) if _CENTS.fullmatch(word) else ()
    return any(_stands_alone(spelling, source) for spelling in spellings)


def _stands_alone(word: str, source: str) -> bool:
    start = source.find(word)
    while start >= 0:
        end = start + len(word)
        before = source[max(start - 2, 0) : start]
        if (before[-1:] in ' ":\n' or before == " $") and not _NUMBER_GOES_ON.match(source, end):
            return True
        start = source.find(word, end)
    return False


def at_stated_scale(claim: Claim, sources: Sources) -> Claim:
    """Return the claim so that `$5 million` matches a bare 5 only if a source speaks of millions.

    A letter with no currency is left alone, since 12B may be a seat.
    """
    number = claim.number
    if not (number and number.scale) or sources.has_scale(number.scale):
        return claim
    return claim._replace(number=in_full(number)) if number.is_money or len(number.scale) > 1 else claim


def not_in_sources(reply: str, claims: Sequence[Claim], sources: Sources) -> list[Claim]:
    """Return the claims that the sources do not hold, either verbatim or written in another way."""
    return [claim for claim in claims if not _is_given(reply, claim, sources)]


def _is_given(reply: str, claim: Claim, sources: Sources) -> bool:
    number = claim.number
    if number is None:
        return sources.has_code(claim.text)
    if number.text.isdigit() and len(number.text) > 15:
        # A float would lose its last digits.
        return sources.has_digits(number.text)
    readings, sources = meant(reply, number), sources.for_number(number)
    if any(map(sources.has_value, readings)):
        return True
    if number.is_percent and any(sources.has_value(NumberReading(one.value / 100, one.unit / 100)) for one in readings):
        return True
    if not number.is_money and sources.has_digits(number.text):
        return True
    if 0 <= number.value <= (0 if number.is_money else _LONGEST_LIST) and sources.has_count(number.value):
        return True
    if number.may_be_list and all(sources.has_value(part.readings[0]) for part in number.parts):
        return True
    return has_other_sign(number, sources) and _may_drop_sign(reply, number)


def meant(reply: str, number: Number) -> Sequence[NumberReading]:
    """Return the number's possible readings, with a wider tolerance if the reply gives it as an estimate.

    "About 1,200" counts as rounded at its last digit that is not zero, but by at most 5%.
    """
    if not number.text.endswith("0") or not wording.follows(wording.ESTIMATE, reply, number.start):
        return number.readings
    zeros = len(re.sub(r"\D", "", number.text)) - len(re.sub(r"\D", "", number.text).rstrip("0"))
    return [
        one._replace(unit=max(one.unit, min(one.unit * 10.0 ** min(zeros, 15), abs(one.value) / 10)))
        for one in number.readings
    ]


def has_other_sign(number: Number, sources: Sources) -> bool:
    return any(sources.has_value(reading._replace(value=-reading.value)) for reading in number.readings)


def _may_drop_sign(reply: str, number: Number) -> bool:
    """Return whether the wording excuses a different sign, as when "a refund of $20" reports -20."""
    in_parentheses = reply.endswith("(", 0, number.start) and reply.startswith(")", number.end)
    is_bullet = reply.startswith("-", number.start) and (not number.start or reply[number.start - 1] == "\n")
    return (
        in_parentheses
        or is_bullet
        or bool(wording.DIRECTION.search(wording.sentence_at(reply, number.start, number.end)))
    )
