"""Finds a quote in the text that it is said to come from."""

import re
from collections.abc import Iterable

_SHORTEST = 4
_FEWEST_WORDS = 3
_LONG_PAIR = 16
"""Two words of this length, such as a field and its value, count as three."""
# In a script with no spaces, about two characters make a word.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff!-/:-@\[-`{-~]+"
)
_TOKEN = re.compile(r"\w+|\S")
_ESCAPE = re.compile(r"\\+(?:[nrt]|(?=[\"'/]))")
_QUOTE_MARKS = "\"'“”„‘’`"
_SPACE = r"(?:\s|\\+[nrt]|[*`])"


def locate(quote: str, texts: Iterable[str]) -> str | None:
    """Return the quoted passage as the source has it, or None if no text holds it.

    Models change spacing, case, quotation marks, Markdown and escapes as they copy, so those may differ. Every other
    character must match, and a number must not be part of a longer one. A very short quote must be a whole text.
    """
    texts, quote = list(texts), quote.strip()
    for pattern in (re.escape(quote), _lenient(quote)) if quote else ():
        whole = re.compile(_with_whole_numbers(pattern, quote), re.IGNORECASE)
        for text in texts:
            found = whole.search(text)
            if found and found[0] and (len(found[0]) >= _SHORTEST or found[0] == text.strip()):
                return found[0]
    is_wrapped = len(quote) > _SHORTEST and quote[0] in _QUOTE_MARKS + "«「" and quote[-1] in _QUOTE_MARKS + "»」"
    return locate(quote[1:-1], texts) if is_wrapped else None


def is_telling(passage: str, texts: Iterable[str]) -> bool:
    """Whether a passage is long enough to be evidence. A word or two fit any claim, unless they are a whole text."""
    words = len(_WORD.findall(passage)) + (len(passage) >= _LONG_PAIR)
    return words >= _FEWEST_WORDS or any(passage.strip() == text.strip() for text in texts)


def _lenient(quote: str) -> str:
    plain = _ESCAPE.sub(lambda escape: " " if escape[0][-1] in "nrt" else "", quote)
    parts, previous = [], None
    for token in _TOKEN.finditer(plain):
        if token[0] in "*`":
            continue
        if previous:
            # Spaces around punctuation may differ, but they must not join or split words or numbers.
            are_words = previous[0][-1].isalnum() and token[0][0].isalnum()
            parts.append(f"{_SPACE}++" if are_words else f"{_SPACE}*+")
        parts.append(rf"\\*[{_QUOTE_MARKS}]" if token[0] in _QUOTE_MARKS else re.escape(token[0]))
        previous = token
    return "".join(parts)


def _with_whole_numbers(pattern: str, quote: str) -> str:
    before = r"(?<!\d)(?<!\d[.,](?=\d))" if quote[0].isdigit() else ""
    after = r"(?!\d|[.,]\d)" if quote[-1].isdigit() else ""
    return before + pattern + after
