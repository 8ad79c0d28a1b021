"""Secrets that text gives a name: in settings, code, headers, SQL, XML, Markdown or a sentence."""

import re
from collections.abc import Iterator

from trace_eval.mask.assignment_hints import FURTHER_HINT, FURTHER_SIGN, HINT, SIGN, VERB
from trace_eval.mask.lookalikes import is_code, is_prose
from trace_eval.mask.names import (
    AUTH_SCHEME,
    NAMING_KEYS,
    OTHER_PASSWORDS,
    Needs,
    SecretName,
    secret_in,
    secret_name,
)
from trace_eval.mask.patterns import PASSWORD, QUOTE, Family, Hit, Text, matcher

# Every name of a secret holds one of these. To look for each by itself is several times as fast as one pattern.
STEMS = ["pass", "pw", "psw", "psk", "secret", "auth", "cookie", "cv", "pin", "key", "token", "cred", "_pat", "salt"]
STEMS += ["bearer", "jwt", "otp", "phrase", "mnemonic", *PASSWORD.rpartition(")|")[2].split("|")]
_NAME_END = re.compile(r"密码|パスワード|(?:[.-]?\w){1,64}+")
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_IN_AN_ARN = re.compile(r"\barn:[\w:${}*-]*:\Z")
_WORD_BEFORE = re.compile(r"[A-Za-z]+ \Z")

_TYPE = r"[a-z&*][a-z0-9_.&'<>\[\] |?]{0,40}"
_EQUALS = r"(?::=|=>|<-|(?:\?\??|\|\|)=|[!=]==?|[:=：])"
_ABOUT = r"(?: (?:for|of|on|to|has|was|is|will)(?: [^ \r\n]+){0,4}?)?"
_CLOSING = rf"(?:{QUOTE})?[\])]?\*{{0,2}}"
_LINK = re.compile(
    rf"{_CLOSING}(?:"
    rf"(?P<typed>(?:\??: ?{_TYPE}| +(?:as )?(?:string|text)|\[\d*\]) ?= ?(?=[a-z]*\(?{QUOTE}))"
    rf"|(?P<equals>(?: \([^()\n]{{1,30}}\)\**)?[ \t]*+{_EQUALS}(?:\*\*(?= ))?(?: [|>][-+]?(?=\r?\n))?)"
    rf"""|(?P<comma>(?<=["']),(?=\s*+b?{QUOTE}))"""
    r"|(?P<element>(?:</key>\s*+<string|(?: [\w:]+=[^\s<>]{1,200}){1,3})?>(?:<!\[cdata\[)?)"
    r"|(?P<cell> *+\|)"
    rf"|(?P<call>\((?=b?{QUOTE}))"
    rf"|(?P<words>{_ABOUT}(?: {VERB}(?: now)?(?::|(?= ))|:)|[是为は])"
    r"|(?P<space>[ \t]+(?:- )?|\r?\n *- )"
    rf")(?P<gap>\s{{0,80}}+)(?:```\w*\s+|\*\*(?=\w)|[\[(]\s*+(?={QUOTE})|(?:secretstr|some|string(?:::from)?|\[\]byte)\((?={QUOTE}))?"
    rf"""(?:[bfrun@]?(?P<quote>\\*+["'`“])(?:""|'')?+(?<![^"'`“]))?"""
)

_SEPARATOR = rf"(?:{QUOTE})?[ \t]*(?:=>|[:=])"
_NAMING = rf"(?:{NAMING_KEYS}){_SEPARATOR} ?(?:{QUOTE})?[a-z0-9_.#-]*(?: [a-z]*)?"
_NAMED_BY = re.compile(rf"(?:{_NAMING}|<name>|variable \")\Z")
_VALUE_KEY = r"(?<![\w.])(?:[a-z_]{0,16}values?|default)"
# The two may have other fields between them, but neither the end of their object nor the next pair's name.
_VALUE_AFTER = re.compile(
    r'</name>\s*<value(?=>)|" \{[^{}]{1,200}?default(?= *=)'
    rf"|(?:(?!(?:name|key){_SEPARATOR})[^{{}}<>()]){{1,200}}?{_VALUE_KEY}"
    rf"(?:{_SEPARATOR}\s*+\{{\s*+{QUOTE}string_?value)?(?={_SEPARATOR})"
)
_VALUE_BEFORE = re.compile(rf"""value(?={QUOTE} ?:(?: ?{QUOTE}[^"']*+)?[^{{}}<>()]*+\Z)""")

# An unquoted value ends at a space, at the next setting, or at a quote that closes the text around it.
_BARE_VALUE = re.compile(
    r"""\{[^{}\s"':]++\}(?=;)|[\[<][A-Za-z]+(?: [A-Za-z]+){1,6}[\]>]"""
    r"""|(?:[^\s"'`\\,;&<，。]|\\(?![\\"'\r\n]|$)|["'`](?=\w)|<(?![/a-z]+>|/)"""
    r"""|[,;&](?![\w. -]{1,32}=|[\s&\\"']|amp;|$))*+"""
)
_REST_OF_LINE = re.compile(r"""[^\r\n"'\\]*+""")
_LINE_START = re.compile(r"""(?:^|[\n"]|\d[:|→\t-])[ \t>+*-]*(?:export |set |env )?\Z""")
_LINE_END = re.compile(r"""[ \t]*(?:[\r\n]|\\*"|$)| +#""")
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'`”\n])""")
_AFTER_A_STRING = re.compile(r"""\s|[)\]},;+.%]+(?:\s|$|\\*["'])|\.format|\+\w+\+?$""")
_FIELD = re.compile(r"(?i)[a-z_-]*(?:name|user|email|login|id|url|host|type|role|date|_at|code|phone)s?$")
NO_ADJECTIVE = re.compile(
    r"[A-Za-z]{8,}(?<!ed|al|ly|ry|ic)(?<!ing|ble|ive|ess|ful|ent|ant|ure|ous|ect|ate|ete|ten|own|ion)(?<!case|here)"
)
_CLAUSE_END = re.compile(r"""\.? *(?:[\r\n]|\\*"|$)|\. |, (?:and|but|please)| and """)
_LONGEST_RESCAN = 256


def find_named_values(text: Text) -> Iterator[Hit]:
    done = 0
    # These two are common words, so they are looked at only in a text that has such a name.
    stems = [*STEMS, "code", "answer"] if matcher(OTHER_PASSWORDS)(text.lower.encode(errors="replace")) else STEMS
    for at in sorted(at for stem in stems for at in _places(text.lower, stem)):
        if at < done or not (match := _NAME_END.match(text.lower, at)):
            continue
        done = end = match.end()
        before = text.lower[max(0, match.start() - 64) : match.start()]
        start = match.start() - len(_NAME_BACKWARDS.findall(before[::-1])[0])
        written = text.plain[start:end]
        if start == match.start() and (word := _WORD_BEFORE.search(text.plain, max(0, start - 16), start)):
            written = word[0] + written if written.lower() in ("key", "token") else written
        if not (name := secret_name(written)) or text.plain[start : end + 1] == "PASS:":  # a test's result
            continue
        if "arn:" in before and _IN_AN_ARN.search(before):  # it names a secret, and holds none
            continue
        for link in _links(text.lower, start, end):
            value_end, hit = _value(text, name, start, end, link)
            if hit or value_end - link.end() > _LONGEST_RESCAN:
                done = max(done, value_end)
            if hit:
                yield hit
                break


def _places(text: str, word: str) -> Iterator[int]:
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        yield at


def _links(lower: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """What may lead from a name to its value: the `value` of a pair in which it is the name, or what follows it."""
    if named := _NAMED_BY.search(lower, max(0, start - 48), start):
        key = _VALUE_AFTER.match(lower, end) or _VALUE_BEFORE.search(lower, max(0, end - 300), named.start())
        if key and (link := _LINK.match(lower, key.end())):
            yield link
    if link := _LINK.match(lower, end):
        yield link


def _value(text: Text, name: SecretName, name_start: int, name_end: int, link: re.Match[str]) -> tuple[int, Hit | None]:
    """Where the value ends, and the secret in it."""
    start, before = link.end(), text.lower[max(0, name_start - 48) : name_start]
    written = text.plain[name_start:name_end]
    if link["space"] and before.endswith("$"):  # The shell uses the variable here, and the next word is not its value.
        return start, None
    if link["quote"]:
        end = _closing_quote(text.raw, start, link["quote"])
        value = text.raw[start:end]
        if _AFTER_A_STRING.match(value) or text.raw[end : end + 1] == "\n":
            return end, None
        is_sure = _is_sure_when_quoted(link, before, written, value, text.plain[end : end + 16])
    else:
        end = _bare_end(text.plain, start, name, link)
        value = text.raw[start:end]
        is_sure = _is_sure_when_bare(text, link, before, written, end)
        in_settings = is_sure and link["equals"] == "=" and not link["gap"]
        is_key = text.plain[end : end + 1] == ":" or (link["equals"] == "=" and "\n" in link["gap"])
        if is_key or value.startswith(("=", ":", "--")) or is_code(text.plain[start:end], in_settings):
            return end, None
    if (link["element"] and not is_sure) or (link["space"] and "\n" in link["space"] and not written.startswith("-")):
        return end, None
    has_other_meanings = name.label != "password" or (name.needs and written.lower() != "pw")  # as "pass" has
    if link["space"] and not is_sure and has_other_meanings:
        name = name._replace(needs=max(name.needs, Needs.RANDOM))
    is_pin = name.label == "password" and value.isdigit() and len(value) > 3 and not link["space"]
    if not is_sure and not is_pin:
        name = name._replace(needs=max(name.needs, Needs.MIXED))
    if re.search(r"[?&]\Z", before):  # in a URL even `key` alone is a credential
        name = name._replace(needs=min(name.needs, Needs.RANDOM))
    hit = secret_in(value, name)
    return end, hit and (start + hit[0], end, hit[2])


def _is_sure_when_quoted(link: re.Match[str], before: str, name: str, value: str, after: str) -> bool:
    """Whether any value here is the name's own, and not the next item of a list or a word that a sentence quotes."""
    if link["comma"]:
        is_pair = re.search(rf"(?:\[|\],)\s*\[b?{QUOTE}\Z", before) and re.match(rf"{QUOTE}\]", after)
        is_first = is_pair or re.search(rf"\(b?{QUOTE}\Z", before)
        return bool(is_first or name.startswith("--")) and not is_field_name(value)
    if link["call"]:
        return not re.match("(?i)(?:.*[._])?(?:get|read|load|fetch|find|has|require|ask|prompt|input|delete)", name)
    if link["space"]:
        return name.isupper() or name.startswith("-") or before.endswith(("with ", "encrypted ", "login "))
    return not link["cell"]


def _is_sure_when_bare(text: Text, link: re.Match[str], before: str, name: str, end: int) -> bool:
    """Whether even a plain word here is the name's value, and neither a variable nor the next word of a sentence."""
    value = text.plain[link.end() : end]
    if link["element"]:
        return text.plain.startswith(("</", "]]>"), end)
    if link["space"] and name.startswith("-") and not link["gap"]:
        return (
            not is_prose(value)
            and not value.isupper()
            and not value.endswith(("ed", "ing", "s"))
            and not re.match(r"-|[a-z]+=\w", value)
        )
    if "\n" in link["gap"] and not (link["equals"] or "").endswith(("|", ">", "-")):
        return False
    if link["equals"] == "=" and not link["gap"]:
        is_argument = text.plain[end : end + 1] == ")" or text.plain[end : end + 2] in (", ", ",\n", ",\r")
        return name.isupper() or not is_argument
    is_alone = _LINE_END.match(text.plain, end) and (_LINE_START.search(before) or name.isupper())
    # After ` = `, a name with several words is a variable. YAML has no variables, and JavaScript would add a comma.
    is_word = link["equals"] == ":" or not re.search(r"_|[a-z][A-Z][a-z]|^[A-Z][a-z]+$|[a-z]\.$", value)
    if name.lower() == "password" and (link["words"] in (" is", " is:") or link["equals"] == ":") and not is_alone:
        return bool(NO_ADJECTIVE.fullmatch(value) and _CLAUSE_END.match(text.plain, end))
    if link["space"]:
        return bool(
            is_alone and is_word and len(value) > 5 and re.fullmatch("requirepass|masterauth|[A-Z]+_[A-Z_]+", name)
        )
    is_paired = bool(link["equals"]) and text.lower.endswith("value", 0, link.start())
    return bool(link["equals"] and (is_alone or is_paired) and is_word and "==" not in link["equals"])


def is_field_name(value: str) -> bool:
    """In a list of fields, what follows `password` is the next field."""
    return bool(_FIELD.match(value[:64]) or (value.replace("_", "").replace("-", "").isalpha() and secret_name(value)))


def _closing_quote(text: str, start: int, opening: str) -> int:
    """Where a quoted value ends. Each level of escaping doubles the backslashes before a quote, and adds one."""
    width, closing = len(opening), opening[-1].replace("“", "”")
    for match in _QUOTE.finditer(text, start):
        slashes = len(match[1])
        if match[2] == "\n":
            return match.start(2)
        if match[2] == closing and slashes % (2 * width) != 2 * width - 1:
            return match.start(2) - min(slashes, width - 1)
    return len(text)


def _bare_end(plain: str, start: int, name: SecretName, link: re.Match[str]) -> int:
    if name.label != "password" and (scheme := AUTH_SCHEME.match(plain, start)):
        start = scheme.end()
    match = (_REST_OF_LINE if name.label == "cookie" else _BARE_VALUE).match(plain, start)
    value = match[0] if match else ""
    if link["equals"] != "=":
        value = value.removesuffix("**").rstrip(".:?") if len(value) > 3 and "..." not in value else value
    if value.endswith(("):", ").", "]:")):
        value = value[:-1]
    # A closing bracket at the end belongs to the text around the value, unless the value opened it.
    surplus = sum(map(value.count, ")]}>")) - sum(map(value.count, "([{<"))
    return start + max(len(value.rstrip(")]}>")), len(value) - max(surplus, 0))


NAMED_VALUES = Family(HINT, find_named_values, SIGN)
FURTHER_NAMED_VALUES = Family(FURTHER_HINT, find_named_values, FURTHER_SIGN)
