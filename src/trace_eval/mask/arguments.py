"""Finds a secret by its position among the arguments of a call, in code or in a tool's span."""

import re
from collections.abc import Iterator, Sequence

from trace_eval.mask.assignments import is_field_name
from trace_eval.mask.names import Needs, SecretName, secret_in, secret_name
from trace_eval.mask.patterns import Family, Hit, Text

_TAKES_A_PASSWORD = r"pass(?:word|wd)|log_?in|sign_?(?:in|up)|authenticate|(?:create|add)_?(?:super)?user|ftp(?:_tls)?"
_OF_PASSWORDS = re.compile(rf"(?i)(?!get|read|ask|prompt|send|request)\w*(?:{_TAKES_A_PASSWORD})")
_ENDS_WITH_ONE = re.compile(r"(?i)(?:set|change|update)_?\w*password|log_?in|sign_?in\w*|authenticate")
_CALL = re.compile(r"(?<!\w)(\w{1,64})\(")
_ARGUMENT = re.compile(r"""\s*+(?:(?P<quote>\\*+["'])(?P<text>[^\r\n]{0,200}?)(?P=quote)|[\w.]++)\s*+(?P<end>[,)])""")
_DEFINITION = re.compile(r"\b(?:def|function|func|fn) (\w{1,64})\(([^()]{1,400})\)")
_PARAMETER = re.compile(r"(?:^|,)\s*\$?(\w+)")
_MOST_ARGUMENTS = 12


def secret_arguments(function: str, parameters: Sequence[str], values: Sequence[object]) -> Iterator[tuple[int, Hit]]:
    """Yields each secret with its position. Where the parameters are unknown, the function's name has to tell."""
    for index, value in enumerate(values):
        if parameters:
            name = secret_name(parameters[index]) if index < len(parameters) else None
        elif index and _OF_PASSWORDS.fullmatch(function) and not is_field_name(str(value)):
            follows_a_user = index == len(values) - 1 and isinstance(values[index - 1], str)
            is_sure = follows_a_user and _ENDS_WITH_ONE.fullmatch(function) and "@" not in str(value)
            name = SecretName("password", Needs.ANYTHING if is_sure else Needs.MIXED)
        else:
            continue
        if isinstance(value, str) and (hit := secret_in(value, name)):
            yield index, hit


def find_in_calls(text: Text) -> Iterator[Hit]:
    defined = {
        name: parameters
        for name, listed in _DEFINITION.findall(text.plain)
        if (parameters := [one for one in _PARAMETER.findall(listed) if one not in ("self", "cls")])
    }
    for call in _CALL.finditer(text.plain):
        parameters = defined.get(call[1], [])
        if any(map(secret_name, parameters)) or _OF_PASSWORDS.fullmatch(call[1]):
            arguments = _arguments(text.plain, call.end())
            for index, (start, end, label) in secret_arguments(call[1], parameters, [a["text"] for a in arguments]):
                yield arguments[index].start("text") + start, arguments[index].start("text") + end, label


def _arguments(plain: str, at: int) -> list[re.Match[str]]:
    """Returns the arguments up to the first that is neither a string nor a name."""
    found: list[re.Match[str]] = []
    while len(found) < _MOST_ARGUMENTS and (argument := _ARGUMENT.match(plain, at)):
        found.append(argument)
        at = argument.end()
        if argument["end"] == ")":
            break
    return found


CALLS = Family(
    rf"""(?i:{_TAKES_A_PASSWORD})\([^()]*, ?\\*["']"""
    r"|(?:def|function|func|fn) [A-Za-z0-9_]+\([^()]*(?i:passw|secret|api_?key)",
    find_in_calls,
    r"(?i:passw|secret|api_?key[,:)]|(?:log_?in|sign_?(?:in|up)|nticate|user|ftp|_tls)\()",
)
