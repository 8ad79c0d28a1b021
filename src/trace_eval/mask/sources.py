"""Finds secrets by where they come from: the environment, a tool that fetches them, or another process."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from trace_eval.base.json_text import parsed
from trace_eval.base.json_types import map_leaves
from trace_eval.mask.assignments import STEMS
from trace_eval.mask.known import OF_ENVIRONMENT, KnownSecrets, learn
from trace_eval.mask.markers import LONGEST_KNOWN, SHORTEST_KNOWN, Key, tag_of
from trace_eval.mask.names import SecretName, secret_in, secret_name
from trace_eval.mask.patterns import matcher
from trace_eval.mask.replacing import mask_value

_WORKING_FOLDERS = ("PWD", "OLDPWD")
_FETCHES = re.compile(r"(?i)(?<![a-z])(?:get|read|fetch|load|look_?up|retrieve|reveal|resolve|access|decrypt)")
STEM = f"(?i:{'|'.join(STEMS)})"
_NAME = re.compile(r"[\w./:-]{1,128}")
_WRAPPER = re.compile(r"(?i)value|result|data|content|text|output|payload|response")
_TAGGED = re.compile(r"\[masked:([a-z_]+) (#[a-z]{8})\]")
_BETWEEN_WORDS = re.compile(r"""["'`\\,;:=()<>\[\]{}]""")
_LONGEST_RESULT = 8 * LONGEST_KNOWN


def remember_environment(variables: Mapping[str, str]) -> None:
    """From now on, this process masks the secrets in these variables wherever they stand."""
    for name, value in list(variables.items()):
        for secret, label in _secrets_of(name, value):
            OF_ENVIRONMENT.add(secret, label)


@lru_cache(maxsize=1024)
def _secrets_of(name: str, value: str) -> list[tuple[str, str]]:
    # A variable that says where a secret is kept holds a path, and any traceback may show that.
    if name in _WORKING_FOLDERS or (secret_name(name) and _is_path(value)):
        return []
    found = KnownSecrets()
    found.learning(lambda: mask_value(name, value.strip()))
    return [(secret, known.label) for secret, known in found.secrets.items()]


def _is_path(value: str) -> bool:
    with suppress(OSError, ValueError):  # A long secret is too long for a path.
        return Path(value).is_absolute() and Path(value).exists()
    return False


def learn_tagged(masked: str, texts: Iterable[object], key: Key) -> None:
    """Learns the words of `texts` that another process with the same key has replaced with markers in `masked`."""
    labels = {tag: label for label, tag in _TAGGED.findall(masked)}
    for word in {word for text in texts for word in _words_in(text)} if labels else ():
        if SHORTEST_KNOWN <= len(word) <= LONGEST_KNOWN and (label := labels.get(tag_of(word, key))):
            learn(word, label)


def _words_in(value: object) -> list[str]:
    words: list[str] = []

    def add(text: str) -> None:
        if (inner := parsed(text)) is not text:
            map_leaves(inner, str, add)
            return
        for word in text.split():
            words.extend((word, word.strip("\"'`.,:;!?()[]{}"), *_BETWEEN_WORDS.split(word)))

    map_leaves(value, str, add)
    return words


def mask_result(tool: str, arguments: object, result: object, key: Key) -> object:
    """Masks or learns what a tool returned for a secret that its name or an argument asked for.

    The result still needs the usual masking, which hides what was learned here.
    """
    if isinstance(result, str) and len(result) > _LONGEST_RESULT:
        return result
    fetches = _fetches(tool)
    may_ask = fetches and matcher(STEM)(str(arguments).encode(errors="replace"))
    if not (may_ask or secret_name(tool)):  # Nearly every call ends here.
        return result
    asked = next(filter(secret_name, _names_in(parsed(arguments))), "") if may_ask else ""
    name = tool if secret_name(tool) else asked
    if not (announced := secret_name(name)):
        return result
    # Other tools, such as `reset_password`, and other arguments, such as a topic, also give words that are no secret.
    if (
        fetches
        and (name == tool or asked.isupper())
        and isinstance(result, str)
        and re.fullmatch(r'[^\s{["]\S*', result)
    ):
        return mask_value(name, result, key)
    _learn_inside(result, announced.doubted())
    return result


@lru_cache(maxsize=1024)
def _fetches(tool: str) -> bool:
    return bool(_FETCHES.search(tool))


def _names_in(arguments: Any) -> Iterator[str]:
    for value in arguments.values() if isinstance(arguments, dict) else [arguments]:
        if isinstance(value, str) and _NAME.fullmatch(value):
            yield value


def _learn_inside(result: Any, name: SecretName, depth: int = 6) -> None:
    """Learns a result that is one word, also inside the objects in which stores and frameworks wrap it."""
    result = parsed(result)
    if isinstance(result, str):
        if hit := secret_in(word := result.strip(), name):
            learn(word[hit[0] :], hit[2])
    elif depth and isinstance(result, dict):
        for field in filter(_WRAPPER.fullmatch, map(str, result)):
            _learn_inside(result[field], name, depth - 1)
    elif depth and isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict):
        _learn_inside(result[0], name, depth - 1)
