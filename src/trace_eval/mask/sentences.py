"""Finds a password that a sentence gives away, as in "the password that I set last week was tiger2019"."""

import re
from collections.abc import Iterator

from trace_eval.mask.assignments import NO_ADJECTIVE, is_field_name
from trace_eval.mask.lookalikes import is_code, is_mixed, is_placeholder, is_prose
from trace_eval.mask.names import is_made_of_words
from trace_eval.mask.patterns import PASSWORD, Family, Hit, Text

_TALK = rf"{PASSWORD}|mot de passe|wachtwoord|pwd?"
_LOGIN = r"credentials|creds|log ?in|logged in|sign in|signed in"
_IS = r"(?:changed|reset|rotated|set|updated) to|is|was|are|be|says|reads|ist|war|lautet|es|era|est|é|è|it['’]s"
_START = r"(?<![\w./-])"
_WORD = r"""[^\s"'`\\,;()<>|]"""
_VALUE = rf"""\\*["'`]?(?P<value>{_WORD}{{5,64}}?)(?=[.?:]?(?:[\s"'`\\,;)]|$))"""
_BETWEEN = rf"(?:,? (?:(?![.?!:] ){_WORD}|'(?=\w)){{1,32}}+){{0,7}}?"
_USER = rf"{_WORD}{{2,64}}?"
# Each of these leads to a word that is the password if it mixes letters with digits or signs.
_LEADS = [
    rf"(?:{_TALK})(?:['’]s| ->| →|(?P<about>{_BETWEEN})(?: (?:{_IS})(?: now| still| just)?:?|:)) {_VALUE}",
    rf"(?:{_TALK})(?P<about>{_BETWEEN})[.?!](?: i think| i believe| maybe)? it(?:['’]s| is| was) {_VALUE}",
    rf"(?:chang|updat|reset|set)\w* (?:\w+ ){{1,2}}password (?:from {_WORD}{{1,64}} )?to {_VALUE}",
    rf"(?:chang|updat|reset)\w* (?:\w+ ){{1,2}}password from {_VALUE}(?= to )",
    rf"(?:{_LOGIN})(?: (?:{_IS}|with|as|using)|:) {_USER} / {_VALUE}",
    rf"(?:credentials|creds)(?:(?P<about>{_BETWEEN})(?: (?:{_IS})|:))? {_USER}(?::| / ){_VALUE}",
    rf"{_VALUE}(?:, which)? (?:is|was|as) (?:\w+ly )?(?:my|our|your) (?:\w+ )?password(?P<about> \w+)?",
]
_ENDS = r"""(?=[.,;!?\\"]| (?:and|but|so|if|yesterday|today|last|this)\b| *(?:[\r\n]|$))"""
# After these even a plain word is the password, unless it describes one.
_SURE_LEADS = [
    rf"(?:my|your) (?:[\w-]+ )?(?:password|passcode) (?:is|was) {_VALUE}{_ENDS}",
    rf"(?:changed|set|reset) my (?:\w+ )?password to {_VALUE}{_ENDS}",
    rf"user(?:name|:|name:) (?!and |or ){_USER}(?:,| and)? password(?P<colon>:)? {_VALUE}(?(colon)|{_ENDS})",
]
_PATTERNS = [(re.compile(_START + lead), lead in _SURE_LEADS) for lead in _LEADS + _SURE_LEADS]
# Any other word after "password" makes it the name of something else, as in "password policy".
_STILL_THE_PASSWORD = re.compile(r",|$| (?:\w{1,3}|that|which|they|used|will|would|should|must)\b")
# After one of these, the sentence has turned to some other thing.
_OTHER_THING = re.compile(
    r"^(?! (?:for|of|on|to|für|d[eou]l?) [^,]*$).*\b(?:us(?:er|u)\w*|login|e-?mail|ids?|name|number|code|ticket|order"
    r"|error|host|server|branch|commit|version|reference)(?: \w+)?$|\b(?:and|but|or|because|since|if|y|e|et|und|aber) "
)
_NO_PASSWORD = re.compile(r"[A-Z]+[0-9-]+$|[a-z0-9]+(?:[_-][a-z0-9]+)+$|[-/.~#$@\[{]|.*(?:[=/:\[{]|\w\.[a-z]{2})")


def find_in_sentences(text: Text) -> Iterator[Hit]:
    for start, end in _stretches(text.lower):
        for pattern, is_sure in _PATTERNS:
            for match in pattern.finditer(text.lower, start, end):
                about = match.groupdict().get("about") or ""
                is_other = not _STILL_THE_PASSWORD.match(about) or _OTHER_THING.search(about)
                if not is_other and _may_be_password(text.raw[slice(*match.span("value"))], is_sure):
                    yield *match.span("value"), "password"


def _stretches(lower: str) -> list[tuple[int, int]]:
    """Returns the parts of a text around talk of a password, so that the rest of a long one is read only once."""
    stretches: list[tuple[int, int]] = []
    for talk in re.finditer(f"(?:{_TALK}|{_LOGIN})(?=[ '’:,.?!]|$)", lower):
        start, end = max(0, talk.start() - 100), talk.end() + 400
        if stretches and start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, end))
    return stretches


def _may_be_password(word: str, is_sure: bool) -> bool:
    if _NO_PASSWORD.match(word) or is_placeholder(word) or is_code(word, in_settings=False) or is_made_of_words(word):
        return False
    if is_sure and (word.isdigit() or NO_ADJECTIVE.fullmatch(word)):
        return not is_prose(word) and not is_field_name(word)
    return is_mixed(word)


_MIXED = r"(?:[A-Za-z][!@#$%^&*]?[0-9]|[0-9][!@#$%^&*]?[A-Za-z])"
SENTENCES = Family(
    rf"""(?i:{_TALK}|{_LOGIN})[ '’:,.?](?:[^\n.;{{}}\\]|\.[a-z]|\. [Ii]|\\+["'u])*{_MIXED}|(?i:password\. i)"""
    r"|(?i:(?:my|our|your) (?:[a-z-]+ )?pass(?:word|code) (?:is|was|to) "
    r"|(?:is|was|as|ly) (?:my|our|your) [a-z ]*password"
    r"|(?:,|and) password [a-z0-9]{6}|password: [a-z]{8})",
    find_in_sentences,
    r"(?i:pass[wc]|de passe|wachtw|senha|contrase|kennw|pwd|pw [foi]|cred(?:s|ent)|login(?::| is| was))",
)
