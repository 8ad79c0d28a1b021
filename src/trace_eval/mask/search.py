"""Finds the secrets in a text, at little cost where it has none."""

from trace_eval.mask.arguments import CALLS
from trace_eval.mask.assignment_hints import ACROSS_LINES
from trace_eval.mask.assignments import FURTHER_NAMED_VALUES, NAMED_VALUES
from trace_eval.mask.cards import CARDS
from trace_eval.mask.colours import COLOUR_CODE, COLOUR_SIGN, find_in_coloured
from trace_eval.mask.commands import COMMANDS, PLACES
from trace_eval.mask.known import find_known, may_hold_known
from trace_eval.mask.kubernetes import MANIFESTS
from trace_eval.mask.line_prefixes import find_behind_prefixes
from trace_eval.mask.nearby import NEARBY
from trace_eval.mask.patterns import Family, Hit, Text, joined, matcher
from trace_eval.mask.private_keys import PRIVATE_KEYS
from trace_eval.mask.sentences import SENTENCES
from trace_eval.mask.tables import INSERTS, ROWS_HINT, ROWS_SIGN, TABLES
from trace_eval.mask.tokens import SCHEMES, TOKENS, find_tokens
from trace_eval.mask.urls import CONNECTIONS, ONE_TIME_LINKS, SIGNATURES, USER_INFO

# Where two find the same secret, the earlier one names it.
_FAMILIES = [
    PRIVATE_KEYS,
    TOKENS,
    CARDS,
    SCHEMES,
    NAMED_VALUES,
    FURTHER_NAMED_VALUES,
    USER_INFO,
    CONNECTIONS,
    SIGNATURES,
]
_FAMILIES += [COMMANDS, PLACES, TABLES, INSERTS, NEARBY, SENTENCES, CALLS, MANIFESTS, ONE_TIME_LINKS]
# These read more than one line at a time, or from a line's start.
_OF_LINES = [NAMED_VALUES._replace(hint=ACROSS_LINES), CONNECTIONS, COMMANDS, TABLES, INSERTS, MANIFESTS]
# All the hints together make an automaton too large for the engine's cache, and ten times as slow. So the signs go
# first, and the hints follow in groups that fit.
_SIGNS = "|".join([*(family.sign or family.hint for family in _FAMILIES), COLOUR_SIGN, ROWS_SIGN])
_GROUPS = [[NAMED_VALUES], [NEARBY, COMMANDS, TABLES, INSERTS], [SENTENCES, CALLS]]
_GROUPS.append([family for family in _FAMILIES if not any(family in group for group in _GROUPS)])
_HINTS = ["|".join(family.hint for family in group) for group in _GROUPS] + [f"{COLOUR_SIGN}|{ROWS_HINT}"]


def may_hold_secret(text: str) -> bool:
    """For most texts this is one pass, at a small part of the cost of `find_secrets`."""
    given = text if text.isascii() else text.encode(errors="replace")
    return (matcher(_SIGNS)(given) and any(matcher(hint)(given) for hint in _HINTS)) or may_hold_known(text)


def find_secrets(text: str) -> list[Hit]:
    """In order, and with those that overlap joined. A family is searched for only where its hint matches."""
    if not matcher(COLOUR_SIGN)(text.encode(errors="replace")):
        return _find_in_plain(text)
    # A code may also be all that parts a key from the word before it.
    spaced = Text(COLOUR_CODE.sub(lambda code: " " * len(code[0]), text))
    return joined([*find_in_coloured(text, _find_in_plain), *find_tokens(spaced), *find_known(spaced)])


def _find(families: list[Family], text: Text) -> list[Hit]:
    return [hit for find in dict.fromkeys(family.find for family in families) for hit in find(text)]


def _find_in_plain(text: str) -> list[Hit]:
    encoded, forms = text.encode(errors="replace"), Text(text)
    # One pass for a group's hint usually spares one for each of its families.
    likely = {one for group, hint in zip(_GROUPS, _HINTS, strict=False) if matcher(hint)(encoded) for one in group}
    hinted = [family for family in _FAMILIES if family in likely and matcher(family.hint)(encoded)]
    found = [*_find(hinted, forms), *find_known(forms)]
    searches = {family.find for family in hinted}
    if of_lines := [family for family in _OF_LINES if family.find in searches and matcher(family.hint)(encoded)]:
        found += find_behind_prefixes(forms, lambda lines: _find(of_lines, Text(lines)))
    return joined([hit for hit in found if hit[2] == "private_key" or "•" not in forms.plain[hit[0] : hit[1]]])
