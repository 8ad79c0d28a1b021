"""Finds personal data, by its form or by the name of its field. Prompts and cases each replace it in their own way."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from trace_eval.mask.patterns import AFTER_ESCAPE, Hit, joined

IDENTIFIERS = ("account", "email", "id number", "phone")
"""The kinds that single a person out, and that no one needs to read in order to judge a run."""
KINDS = (*IDENTIFIERS, "name", "street", "IP address")
"""The kinds that can be found in running text."""

_PERSON = "customer|user|client|passenger|patient|guest|contact|recipient|sender|owner|holder|member|employee|person"
# A whole word, or the end of a name such as `homePhone`; but not the end of "Headphones".
_PHONE_WORD = (
    r"(?:(?<![A-Za-z])(?i:(?:tele|cell|mobile|home|work)?phone|mobile|tel|cell|fax|sms|whatsapp|msisdn)"
    r"|(?<=\\[nt])[Pp]hone|(?<=[a-z])(?:Phone|Mobile))(?i:[ _-]?(?:number|no))?s?"
)
_ID_WORD = (
    r"(?i:ssn|social[ _]?security(?:[ _]?(?:number|no))?|(?:passport|(?:driver.?s?|driving)[ _]?licen[cs]e)"
    r"(?:[ _]?(?:number|no))?|licen[cs]e[ _]?(?:number|no)|(?:tax|national)[ _]?id)"
)
_ACCOUNT_WORD = r"(?i:iban|(?:account|routing)[ _]?(?:number|no))"
_WHOSE = "(street|home|billing|shipping|delivery|mailing|postal)"
_FIELDS = {
    "first name": "(?i:(first|given|middle)[ _-]?name)",
    "last name": "(?i:(last|family|sur|.*maiden)[ _-]?name)",
    "name": f"(?i:(full|billing|shipping|legal|(card|account)[ _-]?holder|{_PERSON})[ _-]?name)",
    "phone": f".*{_PHONE_WORD}",
    "street": f"(?i:({_WHOSE}[ _-]?)?(addr(ess)?|street)([ _-]?(line|name))?s?[ _-]?[123]?)",
    "postcode": "(?i:zip[ _-]?(code)?|post(al)?[ _-]?code)",
    "birth date": "(?i:dob|date[ _-]?of[ _-]?birth|birth[ _-]?(date|day))",
    "id number": f"(.*[_ .-])?{_ID_WORD}",
    "account": f"(.*[_ .-])?{_ACCOUNT_WORD}",
}
_PART_OF_ADDRESS = re.compile(r"(?i)lines?[ _-]?\d?|formatted|full|text|road|building|apartment|apt|flat|suite")
_DIGITS = r"\d(?:[ .()-]{0,2}\d){6,14}"
_CODE = r"(?=[A-Z-]{0,6}\d)[A-Z0-9](?:[A-Z0-9-]| (?=\d)){4,32}[A-Z0-9]"
_SHAPES = {"phone": rf"[+(]?{_DIGITS}", "id number": f"(?i:{_CODE})", "account": f"(?i:{_CODE})"}
_LEADS_TO = r"""(?: is| at| on)?[\\"'.:=# \[]{1,8}(?!\d{4}-\d\d-\d\d)"""
_START = rf"(?:(?<![\w-])|{AFTER_ESCAPE})"
# Some scripts put no space before or after an address, so their letters end one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_SPACED = rf"[^\W{_UNSPACED}]"
_WORD = r"[A-ZÀ-Þ][^\W\d_]+(?:[-'][^\W\d_]+)?"
_ROAD = "Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Boulevard|Blvd|Court|Way"
# The last group that takes part in a match is the value.
_FORMS = {
    "account": [
        rf"{_START}([A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{2,7}}(?: ?[A-Z0-9]{{1,3}})?)\b",
        rf"(?<![A-Za-z]){_ACCOUNT_WORD}{_LEADS_TO}((?i:{_CODE}))\b",
    ],
    "email": [
        rf"(?:(?<![.%+\\-])(?<!{_SPACED})|{AFTER_ESCAPE})((?:{_SPACED}|[.%+-]|(?<=\w)'(?=\w)){{1,256}}?"
        rf"(?:@|%40)(?:(?:{_SPACED}|-){{1,63}}\.){{1,8}}(?:[A-Za-z]{{2,24}}|(?:(?![\d_]){_SPACED}){{2,24}}))",
        rf"([{_UNSPACED}]{{1,4}}@(?:[A-Za-z0-9{_UNSPACED}-]{{1,63}}\.){{1,8}}(?:[A-Za-z]{{2,24}}|[{_UNSPACED}]{{2}}))",
    ],
    "id number": [
        rf"{_START}(\d{{3}}-\d\d-\d{{4}})(?![\w-])",
        rf"(?:(?<![A-Za-z])|{AFTER_ESCAPE}){_ID_WORD}{_LEADS_TO}({_CODE})\b",
    ],
    "phone": [
        rf"(?:(?<![A-Za-z0-9_+-])(?<!\d[.,])|{AFTER_ESCAPE})("
        rf"\+(?!\d+\.\d+(?![.\d]))(?=[1-9]){_DIGITS}"  # international, but no signed amount
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"  # North American
        r"|\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}"
        r"|(?=(?:\d[ .-]?){10})0[1-9]\d{0,3}(?P<gap>[ .-])\d{2,8}(?:(?P=gap)\d{2,4}){0,3}(?<=\d\d)(?! \d\d:)"
        r")(?![A-Za-z0-9]|[.:-]\d)",
        # Bare digits could be anything, so they count only after a word that announces them.
        rf"(?:{_PHONE_WORD}|(?i:(?:call|text|reach) (?:me|us|him|her|them)(?: back)?)){_LEADS_TO}(?<!\[phone:)"
        rf"(\(?{_DIGITS})(?!\d)",
        rf"(?:电话|電話|手机|携帯|전화)[^\W\d]{{0,3}}[:： ]{{0,2}}({_DIGITS})(?!\d)",
    ],
    "name": [
        rf"(?:(?i:\bmy name is|\bname:)|\b(?:Mrs?|Ms|Dr)\.?) ({_WORD}(?: {_WORD}){{0,2}})"
        rf"|\b(?:I am|I'm|I’m|[Tt]his is|Dear) ({_WORD} {_WORD})"
    ],
    "street": [rf"\b(\d{{1,5}} (?:{_WORD} ){{1,3}}(?:{_ROAD}))\b"],
    "IP address": [r"(?<![\w.])(?!127\.|0\.)(?<!ersion )((?:\d{1,3}\.){3}\d{1,3})(?!\w|\.\d)"],
}
_COLUMN_WORD = re.compile(f"{_PHONE_WORD}|{_ID_WORD}|{_ACCOUNT_WORD}")
_SHORTEST_IBAN = 15


def find_personal(text: str, kinds: Collection[str] = KINDS) -> list[Hit]:
    """In order, each with its kind."""
    hits = []
    for kind in kinds:
        if kind == "email" and "@" not in text and "%40" not in text:
            continue
        for form in _FORMS[kind]:
            for match in re.finditer(form, text):
                start, end = match.span(match.lastindex or 0)
                if kind == "account" and start == match.start():
                    end = start + _iban_length(match[0])
                if start < end:
                    hits.append((start, end, kind))
    return joined([*hits, *(hit for hit in _in_columns(text) if hit[2] in kinds)])


def _in_columns(text: str) -> Iterator[Hit]:
    """Finds the numbers that only a heading gives away, in CSV or a Markdown table."""
    headings: list[str] = []
    separator = ","
    for line in re.finditer(r"[^\r\n]+", text) if _COLUMN_WORD.search(text) else ():
        if len(cells := line[0].split(separator)) == len(headings):
            at = line.start()
            for heading, cell in zip(headings, cells, strict=True):
                value = cell.strip(' "')
                if (kind := kind_of_field(heading, value)) and kind in _SHAPES:
                    yield at + cell.index(value), at + cell.index(value) + len(value), kind
                at += len(cell) + 1
            continue
        separator = max("|\t,;", key=line[0].count)
        # The first heading may follow a label, such as "result: ".
        headings = [cell.rpartition(":")[2].strip(' *"') for cell in line[0].split(separator)]
        if len(headings) < 2 or not any(_announced(heading) in _SHAPES for heading in headings):
            headings = []


def _iban_length(text: str) -> int:
    """Of the IBAN that the text starts with. Without spaces it needs right check digits, to be no parcel's number."""
    for end in range(len(text), _SHORTEST_IBAN - 1, -1):
        plain = text[:end].replace(" ", "")
        if text[end : end + 1] in ("", " ") and int("".join(str(int(c, 36)) for c in plain[4:] + plain[:4])) % 97 == 1:
            return end
    return len(text) if " " in text and sum(map(str.isdigit, text)) >= 12 else 0


def kind_of_field(name: str, value: object) -> str | None:
    """The kind of personal data that a field's name announces, where the value can be one."""
    kind = _announced(name)
    return kind if kind not in _SHAPES or re.fullmatch(_SHAPES[kind], str(value)) else None


@lru_cache(maxsize=4096)
def _announced(name: str) -> str | None:
    return next((kind for kind, pattern in _FIELDS.items() if re.fullmatch(pattern, name[-64:])), None)


def personal_values(data: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each piece of personal data in JSON data, with its kind. Further kinds are known here by their fields."""
    if isinstance(data, dict):
        # A bare `name` may be a product's, so its neighbours decide.
        is_person = re.search(f"(?i)({_PERSON})s?$", name) or re.search("(?i)email|phone|dob", " ".join(data))
        is_address = _announced(name) == "street" or any(_announced(key) == "postcode" for key in data)
        for key, item in data.items():
            meant = "full name" if key.lower() == "name" and is_person else key
            yield from personal_values(item, "street" if is_address and _PART_OF_ADDRESS.fullmatch(key) else meant)
    elif isinstance(data, list):
        for item in data:
            yield from personal_values(item, name)
    elif type(data) in (str, int):
        text = str(data).strip()
        if kind := kind_of_field(name, text):
            yield kind, text
        elif re.fullmatch(_PERSON, name.lower()) and re.fullmatch(f"{_WORD}( {_WORD})+", text):
            yield "name", text
        yield from ((kind, text[start:end]) for start, end, kind in find_personal(text))
