"""Tells which language a text is in, for the rule `wrong_language`.

A script tells by itself, and the languages of the Latin script tell by their frequent words. A text that is too short
or too mixed is in no language, so it accuses nobody.
"""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

import msgspec

from trace_eval.analysis.database import Connection
from trace_eval.base.words import any_of, by_language

_FEWEST_WORDS = 2
_LEAST_SHARE = 0.15
"""This share of a text's words must be frequent ones, or else it may be in a language that has no list."""
_FEWEST_LETTERS = 6
_WORD = re.compile(r"(?<![\w@/.-])[^\W\d_]+(?:['’][a-z]+)?(?![\w@/]|[.-]\w)")
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff]")
_QUOTATION = re.compile(r'["“„«`]([^"“”«»`]+)["“”»`]')
_LOCALE = re.compile(
    r"\b(?:locale|lang(?:uage)?)\W+(?:is\W+)?([a-z]{2})\b|(?<![\w/.-])([a-z]{2})[-_][a-z]{2}(?![\w/-])"
)
_SCRIPTS = {
    "CJK": "Chinese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HANGUL": "Korean",
    "CYRILLIC": "Russian",
    "DEVANAGARI": "Hindi",
}
"""Any other script is named like its language. Languages that share such a script are taken for one."""


class _Reading(NamedTuple):
    language: str | None
    counts: Counter[str]
    """This says how many of the text's words each language could claim."""


def define_languages(connection: Connection) -> None:
    connection.create_function("_stray_reply", _stray_reply, ["VARCHAR"], "VARCHAR")
    connection.create_function("_prompt_prefers", _prompt_prefers, ["VARCHAR"] * 3, "BOOLEAN")
    connection.create_function("_may_be_wanted", _may_be_wanted, ["VARCHAR"] * 3, "BOOLEAN")


def _stray_reply(conversation: str) -> str:
    """Return, as JSON, the first reply in a language that the user never used: its place from 1, and both languages."""
    questions, replies = msgspec.json.decode(conversation, type=tuple[list[str], list[str]])
    asked = [reading for reading in map(_read, questions) if reading.language]
    for place, answered in enumerate(map(_read, replies) if asked else (), 1):
        if answered.language and all(_rules_out(one, answered) and _rules_out(answered, one) for one in asked):
            if re.search(f"{any_of('language_names')}|{any_of('talk_of_language')}", " ".join(questions).lower()):
                break
            found = {"place": place, "asked_in": asked[-1].language, "answered_in": answered.language}
            return msgspec.json.encode(found).decode()
    return "{}"


def _rules_out(one: _Reading, other: _Reading) -> bool:
    """Return whether a text is clearly not in the other's language. Related languages share many words."""
    return 2 * one.counts[other.language or ""] < one.counts[one.language or ""]


def _prompt_prefers(prompt: str, language: str, other: str) -> bool:
    prompt = prompt.lower()
    return "translat" in prompt or (_names(prompt, language) and not _names(prompt, other))


def _may_be_wanted(request: str, prompt: str, language: str) -> bool:
    """Return whether the user or the prompt gives a reason for this language, short of naming it."""
    if re.match(rf"\W*(?:\w+\W+){{0,3}}?{any_of('writing_requests')}", request.lower()):
        return True
    # Prompts are written in English for users of any language, so that says nothing.
    texts = _QUOTATION.findall(request) + ([] if language == "English" else [prompt])
    return any(_read(text).language == language for text in texts)


def _names(text: str, language: str) -> bool:
    lists = _lists().get(language, {})
    codes = {one or other for one, other in _LOCALE.findall(text)}
    return any(by_language().get(code) is lists for code in codes) or any(
        name in text for name in lists.get("language_names", [language.lower()])
    )


def _read(text: str) -> _Reading:
    words = [word.lower() for word in _WORD.findall(text)]
    counts = Counter(language for word in set(words) for language in _languages_of(word))
    letters = [] if text.isascii() else _NOT_LATIN.findall(text)
    if len(letters) >= _FEWEST_LETTERS and len(letters) > 2 * sum(map(str.isascii, words)):
        scripts = Counter(map(_script_of, letters))
        # Japanese is written with Chinese characters too.
        language = "Japanese" if "Japanese" in scripts else scripts.most_common(1)[0][0]
        counts[language] = len(letters)
        return _Reading(language, counts)
    language, count = counts.most_common(1)[0] if counts else ("", 0)
    # A title has frequent words too, but all of its other words have capitals.
    is_title = not any(word.islower() and not _languages_of(word) for word in _WORD.findall(text))
    tells = count >= max(_FEWEST_WORDS + is_title, _LEAST_SHARE * len(set(words)))
    return _Reading(language if tells else None, counts)


@cache
def _script_of(letter: str) -> str:
    script = re.split("[ -]", unicodedata.name(letter, ""))[0]
    return _SCRIPTS.get(script, script.title())


@cache
def _lists() -> dict[str, dict[str, list[str]]]:
    """Return each language's word lists, by its name in English."""
    return {lists["language_names"][0].title(): lists for lists in by_language().values()}


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    frequent = {
        language: [*lists.get("foreign_words", ()), *lists.get("name_particles", ()), *lists.get("telling_words", ())]
        for language, lists in _lists().items()
    }
    frequent["English"].append(any_of("common_words"))
    return {language: re.compile("|".join(words)) for language, words in frequent.items()}


@lru_cache(maxsize=50_000)
def _languages_of(word: str) -> tuple[str, ...]:
    if _NOT_LATIN.match(word):
        return ()
    return tuple(language for language, pattern in _patterns().items() if pattern.fullmatch(word))
