"""Replaces personal data with made-up values of the same kind. One value gets one stand-in throughout a case."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.base.json_text import parsed
from trace_eval.base.json_types import map_leaves
from trace_eval.base.project import mask_key
from trace_eval.mask import KnownSecrets, mask_value
from trace_eval.mask.patterns import AFTER_ESCAPE
from trace_eval.mask.personal import personal_values

_FIRST_NAMES = ("Alex", "Robin", "Sam", "Lior", "Noor", "Sasha", "Jamie", "Toni")
_LAST_NAMES = ("Doe", "Roe", "Poe", "Loe", "Moe", "Noe", "Coe", "Voe")
_STAND_INS = {
    "email": "person{}@example.com",
    "phone": "+1 202 555 01{:02}",
    "street": "{} Example Street",
    "postcode": "99{:03}",
    "birth date": "1990-01-{:02}",
    "id number": "900-00-{:04}",
    "account": "GB00TEST0000000000{:04}",
    "IP address": "192.0.2.{}",
}
_FIELD = re.compile(r"[A-Za-z_]+\d?")


def disguised(data: Any, also_known: Any = None, keep: Collection[str] = ()) -> tuple[Any, Counter[str]]:
    """Returns the data with personal values replaced, and how many values of each kind were replaced.

    `also_known` is only searched for personal values. The texts in `keep` are left alone, so that the tool name
    `find_user` survives a user called Test User.
    """
    disguise = _Disguise([data, also_known], keep)
    masked = KnownSecrets().throughout(lambda: mask_value("", data, mask_key))
    return disguise.applied(masked), Counter(disguise.used.values())


def texts_of(loaded: LoadedRun) -> list[str | None]:
    """Returns the texts of a run that may show which values are personal."""
    return [loaded.run.metadata, *(text for row in loaded.steps for text in (row.input, row.output, row.history))]


class _Disguise:
    def __init__(self, data: Any, keep: Collection[str]) -> None:
        self._keep = keep
        self._known: dict[str, tuple[str, str]] = {}
        self._counts: Counter[str] = Counter()
        self.used: dict[str, str] = {}
        forms = {form for kind, value in personal_values(_opened(data)) for form in self._learn(kind, value)}
        listed = "|".join(sorted(forms, key=lambda form: (-len(form), form))) or "(?!)"
        # All values are replaced in one pass, so that no stand-in is replaced again. In escaped text a value may follow
        # `\n`.
        self._pattern = re.compile(rf"(?:(?<![^\W_])|{AFTER_ESCAPE}|(?=[+(]))(?:{listed})(?![^\W_])")

    def applied(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key if _FIELD.fullmatch(key) else self.applied(key): self.applied(item) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.applied(item) for item in value]
        if type(value) is int and str(value) in self._known:
            return int(re.sub(r"\D", "", self._stand_in(str(value))))
        if not isinstance(value, str) or value in self._keep:
            return value
        return self._pattern.sub(lambda match: self._stand_in(match[0]), value)

    def _stand_in(self, original: str) -> str:
        if original.lower() not in self._known:  # This is a full name of several words.
            return " ".join(map(self._stand_in, original.split()))
        kind, stand_in = self._known[original.lower()]
        self.used[original.lower()] = "name" if kind.endswith("name") else kind
        return stand_in.lower() if original.islower() else stand_in

    def _learn(self, kind: str, value: str) -> Iterator[str]:
        """Gives a value its stand-in, and yields the patterns that find the value in any text."""
        if not kind.endswith("name"):
            is_specific = re.search(r"\d", value) or (kind == "street" and " " in value and value.istitle())
            if kind == "email" or (len(value) > 3 and is_specific and not re.search(r"@|\[masked:", value)):
                self._add(kind, value)
                yield f"(?i:{re.escape(value)})"
            return
        words = value.split()
        if not (0 < len(words) <= 4 and all(re.fullmatch(r"[^\W\d_][\w.'’-]*", word) for word in words)):
            return
        for number, word in enumerate(words):
            self._add(kind if kind != "name" else "last name" if number else "first name", word)
            if len(word) > 1:
                # Lower case matches only in ids such as will_smith_42, since Will and May are ordinary words too.
                lower = re.escape(word.lower())
                yield from (re.escape(word), f"{lower}(?=_)", f"(?<=_){lower}")
            if len(word) > 3:  # Short names in capitals may be codes: MIA is an airport.
                yield re.escape(word.upper())
        if len(words) > 1:
            yield f"(?i:{re.escape(' '.join(words))})"

    def _add(self, kind: str, value: str) -> None:
        if value.lower() in self._known:
            return
        self._counts[kind] += 1
        if kind in _STAND_INS:
            stand_in = _STAND_INS[kind].format(self._counts[kind])
        else:
            names = _FIRST_NAMES if kind == "first name" else _LAST_NAMES
            rounds, index = divmod(self._counts[kind] - 1, len(names))
            stand_in = f"{names[index]}{rounds or ''}"
        if stand_in.lower() == value.lower() and kind not in _STAND_INS:
            self._add(kind, value)
        else:
            self._known[value.lower()] = kind, stand_in


def _opened(value: Any) -> Any:
    """Parses the JSON inside a value's strings too, since the names of fields tell what they hold."""
    return map_leaves(
        value, str, lambda text: _opened(inner) if isinstance(inner := parsed(text), dict | list) else text
    )
