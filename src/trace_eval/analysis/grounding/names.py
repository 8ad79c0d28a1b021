"""Tells the numbers that only name something, such as ids, dates and times, from those that may be a price."""

import re

from trace_eval.base.numbers import CURRENCY_AFTER
from trace_eval.base.words import any_of

_YEAR, _DAY, _MONTH = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?", r"[A-Z][a-z]{2,8}\.?"
_NAME = re.compile(
    rf"""(?:
        {any_of("naming_keys")}["']?\s?[:=]\s?["'\[]?\d+
        | (?:\#|\b(?i:{any_of("id_nouns")})\ )\d{{4,}}
        | \b(?:{_YEAR}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]{_YEAR})
        | (?<!\d)\d\d?:\d\d(?::\d\d)?
        | \b(?:{_MONTH}\ {_DAY},|{_DAY}\ {_MONTH},?)\ {_YEAR}
    )(?!\d|[.,]\d|\ ?(?:{CURRENCY_AFTER}))""",
    re.VERBOSE,
)
_DIGIT = re.compile(r"\d")


def without_names(text: str) -> str:
    """Return the text with spaces in place of the digits of such numbers."""
    return _NAME.sub(lambda name: _DIGIT.sub(" ", name[0]), text)
