"""Remembers secrets that their context has shown, so that they are also found where they stand without it."""

import json
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from trace_eval.mask.lookalikes import is_mixed, is_placeholder
from trace_eval.mask.markers import LONGEST_KNOWN, SHORTEST_KNOWN
from trace_eval.mask.names import is_made_of_words
from trace_eval.mask.patterns import AFTER_ESCAPE, ALNUM, Hit, Text, matcher

T = TypeVar("T")

_MOST_KNOWN = 64
_MOST_TRACES = 2048
_UNIQUE_LENGTH = 16
_adding = threading.RLock()
_RUN = re.compile(f"{ALNUM}+")
_WORD_START = re.compile(rf"(?<!{ALNUM})|{AFTER_ESCAPE}|(?<=%[0-9A-F]{{2}})")


class _Secret(NamedTuple):
    label: str
    sign: str
    """This is its longest run of letters and digits, which no escaping changes."""


class KnownSecrets:
    """Holds the latest few secrets, in memory only."""

    __slots__ = ("learned", "secrets", "signs")

    def __init__(self) -> None:
        self.secrets: dict[str, _Secret] = {}
        self.signs = ""
        """This pattern matches each text that may hold one of them."""
        self.learned = 0

    def add(self, secret: str, label: str) -> None:
        """Remembers a secret, unless it is so plain that it could also stand in a text as a word."""
        if secret in self.secrets or not _is_odd(secret):
            return
        new = _Secret(label, max(_RUN.findall(secret), key=len, default=""))
        # The dict is replaced and never changed, so that other threads can read it without the lock.
        with _adding:
            self.secrets = dict([*self.secrets.items(), (secret, new)][-_MOST_KNOWN:])
            self.signs = "|".join(known.sign or "." for known in self.secrets.values())
            self.learned += 1

    def update(self, other: "KnownSecrets") -> None:
        for secret in other.secrets.keys() - self.secrets.keys():
            self.add(secret, other.secrets[secret].label)

    def may_be_in(self, text: str) -> bool:
        return any(secret.sign in text for secret in self.secrets.values())

    def learning(self, mask: Callable[[], T]) -> T:
        """Calls `mask`, during which masking hides these secrets and adds the ones that it finds."""
        return self.throughout(mask, lambda _: False)

    def throughout(self, mask: Callable[[], T], may_show: Callable[[T], bool] = lambda _: True) -> T:
        """Like `learning`, but calls `mask` again after a new secret, which may have stood earlier without context.

        `may_show` can spare that, by saying that the first result holds no secret.
        """
        before, token = self.learned, _current.set(self)
        try:
            masked = mask()
            return mask() if self.learned != before and may_show(masked) else masked
        finally:
            _current.reset(token)


class SecretsByTrace(OrderedDict[Hashable, KnownSecrets]):
    """Each recent trace has its own, so that what one user calls a password is not masked in the runs of others."""

    def of(self, trace: Hashable) -> KnownSecrets:
        return self.get(trace) or KnownSecrets()

    def keep(self, trace: Hashable, known: KnownSecrets) -> None:
        if known.secrets:  # Most traces have none, and take no room.
            self.setdefault(trace, known).update(known)  # Another thread may have been first.
            if len(self) > _MOST_TRACES:
                self.popitem(last=False)


if hasattr(os, "register_at_fork"):  # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(before=_adding.acquire, after_in_parent=_adding.release, after_in_child=_adding.release)

OF_ENVIRONMENT = KnownSecrets()
"""These are masked in every text of this process."""
_current: ContextVar[KnownSecrets | None] = ContextVar("known_secrets", default=None)


def learn(secret: str, label: str) -> None:
    if known := _current.get():
        known.add(secret, label)


def known_signs() -> str:
    """Returns a text that changes with the secrets that are known now, for the key of a cache."""
    known = _current.get()
    return f"{OF_ENVIRONMENT.signs} {known.signs}" if known and known.signs else OF_ENVIRONMENT.signs


def may_hold_known(text: str) -> bool:
    # The environment's secrets seldom change and are sought in every text, so it pays to compile a search for them.
    if (signs := OF_ENVIRONMENT.signs) and matcher(signs)(text if text.isascii() else text.encode(errors="replace")):
        return True
    known = _current.get()
    return known is not None and known.learned > 0 and known.may_be_in(text)


def find_known(text: Text) -> Iterator[Hit]:
    for secret, (label, sign) in _known().items():
        for form in _forms(secret) if sign in text.raw else ():
            end = 0
            while (start := text.raw.find(form, end)) >= 0:
                end = start + len(form)
                # A short secret may happen to be a part of a longer word.
                is_whole = _WORD_START.match(text.raw, start) and not _RUN.match(text.raw, end, end + 1)
                if is_whole or len(form) >= _UNIQUE_LENGTH:
                    yield start, end, label


def _forms(secret: str) -> set[str]:
    escaped = json.dumps(secret)[1:-1]
    return {secret, escaped, json.dumps(escaped)[1:-1], repr(secret)[1:-1], quote(secret, "", errors="replace")}


def _known() -> dict[str, _Secret]:
    known = _current.get()
    return OF_ENVIRONMENT.secrets | known.secrets if known and known.secrets else OF_ENVIRONMENT.secrets


def _is_odd(secret: str) -> bool:
    is_one_word = SHORTEST_KNOWN <= len(secret) <= LONGEST_KNOWN and len(secret.split()) == 1
    return is_one_word and is_mixed(secret) and not is_placeholder(secret) and not is_made_of_words(secret)
