"""Reads a file's lines without what `cat -n`, `grep`, a diff or a log has put before each of them."""

import re
from collections.abc import Callable, Iterable

from trace_eval.mask.patterns import Hit, Text, find_without

_PREFIX = re.compile(
    r"(?:^|(?<=\n))("
    r" *+\d++(?: ?\t|→| ?\| ?|[:-])"  # a line's number
    r"|[\w./@-]{1,200}?(?::\d++:|-\d++-)"  # a file and a line's number
    r"|[\w./@-]{1,200}?\.[a-z]{2,10}[:-]"  # a file alone
    r"|[\w.-]++ ++\| "  # a container's name
    r"|> ?|# )"
)
# Lines that a diff leaves unchanged start with a space, which has to go too to keep the indentation.
_OF_A_DIFF = re.compile(r"(?:^|(?<=\n))([-+ ])")
_DIFF_SIGN = re.compile(r"(?:^|\n)(?:\+|@@ |-  |-- )")


def find_behind_prefixes(text: Text, find: Callable[[str], Iterable[Hit]]) -> list[Hit]:
    """Searches the lines as the file has them, since a prefix parts a name from its value on the next line."""
    parts = (_OF_A_DIFF if _DIFF_SIGN.search(text.plain) else _PREFIX).split(text.plain)
    return find_without(parts, find) if len(parts) > 1 else []
