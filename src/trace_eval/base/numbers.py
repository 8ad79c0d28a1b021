"""Reads the numbers in text, for rules, checks and the files that people write.

A number has more than one reading if its spelling is ambiguous. For example, `1.249` is 1.249 or 1249.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from trace_eval.base.words import any_of, entries

_SIGNS = "$¢£¥฿₡₦₩₪₫€₱₴₸₹₺₼₽₿"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|AED|ILS"
_CODES += "|usd|eur|gbp|chf|inr"
CURRENCY_BEFORE = rf"(?:US|CA|AU|NZ|HK|MX|[ACRS])?\$|[{_SIGNS}]|{_CODES}|Rs\.?|Fr\."
CURRENCY_AFTER = rf"[{_SIGNS}円元원]|{_CODES}|{any_of('currency_names')}|kr|zł|Kč|руб"
"""Both patterns are also valid in DuckDB."""
CELL_ERROR = re.compile(r"#(?:[^\W\d_][\w/ ]*[!?]|N/[ADB]|NV|#+)|Err:\d{3}")
"""This matches what a spreadsheet shows for a failed formula, such as `#DIV/0!`."""
_POWERS = {
    "thousands": 3,
    "ten_thousands": 4,
    "hundred_thousands": 5,
    "millions": 6,
    "ten_millions": 7,
    "hundred_millions": 8,
    "billions": 9,
    "trillions": 12,
}
_SCALES = {"k": 3, "K": 3, "M": 6, "B": 9} | {word: power for name, power in _POWERS.items() for word in entries(name)}
SCALE_WORDS = "|".join(name for name in _SCALES if name not in "kKMB")
_LETTER = r"[^\W\d\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"
"""This matches a letter of the scripts that put a space between a word and a number."""
_THIN = "\u202f"
_FORMS = {
    **dict.fromkeys("−‐‑﹣", "-"),
    **dict.fromkeys("\u00a0\u2007\u2009", _THIN),
    **{"’": "'", "٫": ".", "٬": "'", "٪": "%", "￥": "¥", "￡": "£", "￦": "₩"},
}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_UNTYPESET = str.maketrans(_RAISED, "0123456789-+", "{}")
"""This table turns superscripts into plain digits, and removes LaTeX's braces."""
_TO_PLAIN = re.compile(rf"[{''.join(_FORMS)}\uff01-\uff5e]|[^\D0-9]")
_NUMBER = re.compile(
    rf"""(?=[\d.])
    (?P<digits>
        (?<![A-Za-z:/])(?<![A-Za-z]-)[1-9]\d{{0,2}}(?:[ {_THIN}]\d{{3}}){{1,4}}(?![\d:/])(?:[.,]\d+)?(?![.,]?\d)
        | (?:\d++|(?<![\w.)])\.\d++)(?:[.,]\d++|'\d{{3}}(?!\d)|\{{[.,]\}}\d++|\\,\d{{3}}(?!\d))*+
    )
    (?:(?:[eE]|[ ]?(?:[×x*·]|\\times|\\cdot)[ ]?10(?:\^|(?=[{_RAISED}])))
        (?P<exponent>[-+]?\d{{1,3}}|\{{[-+]?\d{{1,3}}\}}|[⁻⁺]?[{_RAISED[:10]}]{{1,3}})(?![A-Za-z\d]))?
    (?:[ {_THIN}]?(?P<scale>(?<=\d)[kKMB]|{SCALE_WORDS})(?![A-Za-z\d]))?
    (?:(?:,-|\.(?<=[a-z]\.))?[ {_THIN}]?(?P<unit>%|percent|{CURRENCY_AFTER})(?![A-Za-z]|(?<!%)\d))?
    """,
    re.VERBOSE,
)
# A hyphen is a sign unless it joins two things, as in a range, a date or an id.
_MINUS = rf"(?<![\d)%{_SIGNS}-])(?<!{_LETTER})(?:-|(?<![\d%{_SIGNS}][ {_THIN}])–)"
_BEFORE = re.compile(
    rf"""(?:
        (?P<minus>{_MINUS})?\\?(?<![A-Za-z\d])(?P<currency>{CURRENCY_BEFORE})[ {_THIN}]?(?P<inner>[-(])?
        | (?P<sign>{_MINUS})
        | (?P<word>{_LETTER}(?<!\dx)-?)
        | (?P<joined>\d[:/])
    )\Z""",
    re.VERBOSE,
)
_LOOK_BACK = 10
_MINUS_WORD = re.compile(rf"\b{any_of('minus_words')} \Z", re.IGNORECASE)
_OPERAND = re.compile(r"\d(?:[^.:=\n]|[.:]\d)*\Z")
# Ledgers put the sign after an amount. Before another number it would make a range.
_MINUS_AFTER = re.compile(r"(?<=\d[.,]\d\d)-(?![\w-]| *\W?\d)")
_INFIXES = frozenset("€億亿万")
_EUROS_AND_CENTS = re.compile(r"(\d{1,9})(€)(\d\d)(?!\d)")
_MYRIADS = re.compile(r"(?:(\d{1,4})[億亿])?(?:(\d{1,4})万)?(\d,\d{3}|\d{1,4}(?![\d千]|[.,]\d))?(?<=[\d万])([円元원])?")
_JOINED_AFTER = re.compile(r"[:/]\d|-\d+-\d|[A-Za-z_]+\d")
_JOINED_BEFORE = re.compile(r"\d-\d+-\Z|\d{4}-\Z")
_CELL_START = re.compile(r"(?:\A|[\n\t|:=\"])[ *]*\(\Z")
_CELL_END = re.compile(r"\)[ *.]*(?:\Z|[\n\t|\",;])")
# The first pattern reads a decimal point, and the second a decimal comma.
_STYLES = (
    re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:(?:,\d\d\d)+|(?:,\d\d)+,\d\d\d|(?:[ '{_THIN}]\d\d\d)+))(?:\.(\d+))?"),
    re.compile(rf"(\d+|[1-9]\d{{0,2}}(?:(?:\.\d\d\d)+|(?:[ '{_THIN}]\d\d\d)+))(?:,(\d+))?"),
)
_NOT_DIGIT = re.compile(r"\D")
_PART = re.compile(r"[^,]+")
_PLAIN = re.compile(r"\d{1,15}(?:\.\d\d?)?")


class NumberReading(NamedTuple):
    value: float
    unit: float
    """This is the place value of the last digit, which says how far the number may have been rounded."""
    decimal_comma: bool | None = None
    """This says which decimal mark the reading assumes. It is None if the spelling is not ambiguous."""


class Number(NamedTuple):
    text: str
    """This is the number as it is written, without its currency."""
    start: int
    end: int
    """`start` and `end` are its offsets in the text, including its sign and currency."""
    readings: tuple[NumberReading, ...]
    """The likeliest reading comes first."""
    is_money: bool = False
    is_percent: bool = False
    is_joined: bool = False
    """The number is part of a date, a time or a code."""
    may_be_list: bool = False
    """Its spaces or commas may separate several numbers, as in `[100,200]`."""
    scale: str | None = None
    """This is the word or letter that multiplies it, as in `1.2 million`."""

    @property
    def value(self) -> float:
        return self.readings[0].value

    @property
    def parts(self) -> list["Number"]:
        """The separate numbers that the text holds if it is read as a list."""
        parts = self.text.split(" " if " " in self.text else ",")
        return [number for part in parts for number in read_numbers(part)] if len(parts) > 1 else []

    def values(self, decimal_comma: bool | None = None) -> list[float]:
        """Return every value that the number may mean. Pass `decimal_comma` if the decimal mark is known."""
        if len(self.readings) == 1 and not self.may_be_list:
            return [self.readings[0].value]
        ruled_out = () if decimal_comma is None else (not decimal_comma,)
        values = [reading.value for reading in self.readings if reading.decimal_comma not in ruled_out]
        return [*values, *(part.value for part in self.parts)] if self.may_be_list else values


def in_full(number: Number) -> Number:
    """Return a scaled number without the readings that are its bare digits."""
    return number._replace(readings=number.readings[: (len(number.readings) + 1) // 2])


@cache
def scale_mentions(scale: str) -> re.Pattern[str]:
    """Return a pattern for the ways in which a heading or a key gives this scale, as in `($M)` or `revenue_mn`."""
    names = [name.lower() for name, power in _SCALES.items() if power == _SCALES[scale]]
    words, initials = (name for name in names if len(name) > 1 or not name.isascii()), {name[0] for name in names}
    short = rf"(?<![^\W\d_])(?<!')(?:usd)?[{''.join(sorted(initials))}](?:[mn]|ln|io|usd)?(?![^\W_])"
    return re.compile("|".join([*words, short, rf"(?<!\d)0{{{_SCALES[scale]}}}s\b"]))


def plain_forms(text: str) -> str:
    """Normalise the digits, signs and separators in the text. Every character keeps its position."""
    return text if text.isascii() else _TO_PLAIN.sub(lambda match: _plain_form(match[0]), text)


def _plain_form(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return _FORMS.get(character) or unicodedata.normalize("NFKC", character)


def read_numbers(text: str) -> Iterator[Number]:
    """Yield the numbers in a text, in order. Digits inside a word, an id or a version do not count."""
    text = plain_forms(text)
    read_to = 0
    for match in _NUMBER.finditer(text):
        digits, exponent, scale, unit = match.groups()
        start, end = match.span()
        if start < read_to:
            continue
        if exponent or "{" in digits or "\\" in digits:
            digits = digits.replace("\\,", "'").translate(_UNTYPESET)
            exponent = exponent and exponent.translate(_UNTYPESET)
        if text[end : end + 1] in _INFIXES and (whole := _with_infix(text, start)):
            (digits, read_to, unit), scale = whole, None
            end = read_to
        before = text[max(start - _LOOK_BACK, 0) : start]
        prefix = _BEFORE.search(before) if before[-2:] not in (": ", ", ", '":') else None
        minus, currency, inner, sign, word, joined = prefix.groups() if prefix else (None,) * 6
        is_percent = unit in ("%", "percent")
        is_money = bool(currency or (unit and not is_percent))
        readings = _readings(digits, exponent, scale, is_money)
        if not readings or word:
            if "," in digits:
                yield from _listed(text, *match.span("digits"), is_first_whole=not word, minus=bool(minus or sign))
            continue
        written = text[start : max(match.end("digits"), match.end("exponent"), match.end("scale"), read_to)]
        if prefix and not joined:
            start -= len(prefix[0])
        is_debit = text[end : end + 1] == ")" and (
            inner == "(" or ((is_money or not digits.isdigit()) and _is_cell_in_parentheses(text, start, end))
        )
        has_minus_after = text[end : end + 1] == "-" and _MINUS_AFTER.match(text, end)
        if minus or sign or inner == "-" or is_debit or has_minus_after or _follows_minus_word(text, start):
            written, readings = f"-{written}", tuple(one._replace(value=-one.value or 0.0) for one in readings)
        is_joined = not is_money and bool(
            joined or _JOINED_AFTER.match(text, end) or (before[-1:] == "-" and _JOINED_BEFORE.search(before))
        )
        may_be_list = " " in digits or (
            "," in digits and not is_money and (before[-1:] in ("[", ",") or text[end : end + 1] == "]")
        )
        yield Number(written, start, end, readings, is_money, is_percent, is_joined, may_be_list, scale)


def values_in(text: str, decimal_comma: bool | None = None) -> list[float]:
    """Return every value that the numbers in a text may mean."""
    return [value for number in read_numbers(text) for value in number.values(decimal_comma)]


def _listed(text: str, start: int, end: int, *, is_first_whole: bool, minus: bool) -> Iterator[Number]:
    """Read digits that do not form one number as several numbers separated by commas."""
    for part in _PART.finditer(text, start, end):
        is_first = part.start() == start
        if (is_first_whole or not is_first) and (readings := _readings(part[0], None, None, False)):
            if is_first and minus:
                yield Number(f"-{part[0]}", *part.span(), tuple(one._replace(value=-one.value) for one in readings))
            else:
                yield Number(part[0], *part.span(), readings)


def _with_infix(text: str, start: int) -> tuple[str, int, str | None] | None:
    """Return the digits, end and currency of a number with a symbol inside it, such as `49€99` or `1万2000円`."""
    if found := _EUROS_AND_CENTS.match(text, start):
        return f"{found[1]}.{found[3]}", found.end(), found[2]
    if found := _MYRIADS.match(text, start):
        parts = (int(part.replace(",", "") or 0) for part in found.groups("")[:3])
        value = sum(part * 10**power for part, power in zip(parts, (8, 4, 0), strict=True))
        return str(value), found.end(), found[4]
    return None


def _follows_minus_word(text: str, start: int) -> bool:
    """Return whether a word such as "minus" makes the number negative. After another number it is a subtraction."""
    if text[start - 1 : start] != " " or not (found := _MINUS_WORD.search(text, max(start - _LOOK_BACK, 0), start)):
        return False
    return not _OPERAND.search(text, max(found.start() - 4 * _LOOK_BACK, 0), found.start())


def _is_cell_in_parentheses(text: str, start: int, end: int) -> bool:
    """Return whether a whole cell is in parentheses, which marks a negative amount. In a sentence they do not."""
    return bool(_CELL_START.search(text, max(start - _LOOK_BACK, 0), start) and _CELL_END.match(text, end))


def _readings(digits: str, exponent: str | None, scale: str | None, is_money: bool) -> tuple[NumberReading, ...]:
    if not (exponent or scale) and _PLAIN.fullmatch(digits):
        return (NumberReading(float(digits), 0.1 if digits[-2:-1] == "." else 0.01 if "." in digits else 1),)
    spellings = _spellings(digits, is_money)
    # Sources often leave the scale to a heading, and 12B may be a seat, so the bare digits are a reading too.
    powers = [int(exponent or 0) + extra for extra in ((_SCALES[scale], 0) if scale else (0,))]
    readings = [
        NumberReading(float(f"{whole}.{fraction}e{power}"), float(f"1e{power - len(fraction)}"), style)
        for power in powers
        for whole, fraction, style in spellings
    ]
    return tuple(reading for reading in readings if math.isfinite(reading.value + reading.unit))


def _spellings(digits: str, is_money: bool) -> list[tuple[str, str, bool | None]]:
    """Return the digits before and after the decimal mark, for each decimal style that fits."""
    if digits.isdigit():
        return [(digits, "", None)]
    point, comma = (
        (_NOT_DIGIT.sub("", match[1]), match[2] or "") if (match := style.fullmatch(digits)) else None
        for style in _STYLES
    )
    if not point or not comma or point == comma:
        return [(*only, None)] if (only := point or comma) else []
    grouped, decimal = ((*comma, True), (*point, False)) if point[1] else ((*point, False), (*comma, True))
    # Nobody pads a price to three decimals, and "2,000" must not pass for 2.
    if digits.endswith("0" if is_money else ",000"):
        return [(*grouped[:2], None)]
    return [decimal, grouped] if point[1] else [grouped, decimal]


def read_cell(text: str) -> Number | None:
    """Return the number if it is the whole text, as in a spreadsheet's cell, and None otherwise."""
    text = plain_forms(text).strip().removeprefix("+")
    if re.fullmatch(r"\([^()]+\)", text):
        text = f"-{text[1:-1]}"
    number = next(read_numbers(text), None)
    return number if number and (number.start, number.end) == (0, len(text)) else None


def cell_value(number: Number) -> float | None:
    """Return a cell's value, or None if it is ambiguous, like `1,800`.

    Files are mostly written by programs, so `1.800` is read as 1.8.
    """
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number.text) and (not number.is_money or len(number.readings) > 1):
        return None
    return number.value / 100 if number.is_percent else number.value
