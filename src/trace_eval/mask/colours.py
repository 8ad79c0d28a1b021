"""Reads a terminal's output as a person sees it, without the codes that colour it."""

import re
from collections.abc import Callable, Iterable

from trace_eval.mask.patterns import Hit, find_without

_ESCAPED = r"(?:u001[bB]|x1[bB]|033|e)"
COLOUR_SIGN = rf"(?:\x1b|\\{_ESCAPED})[\[(]"
COLOUR_CODE = re.compile(rf"((?:\x1b|(?<!\\)\\++{_ESCAPED})(?:\[[0-9;:?]*+[A-Za-z]|\(B))")


def find_in_coloured(text: str, find: Callable[[str], Iterable[Hit]]) -> list[Hit]:
    """Searches the text without its codes, which may stand before a secret, inside it, or after its name."""
    return find_without(COLOUR_CODE.split(text), find)
