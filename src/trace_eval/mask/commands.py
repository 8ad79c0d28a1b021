"""Passwords known by their place: after a program's short option, in SQL, or among the arguments of a login."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from trace_eval.mask.assignments import is_field_name
from trace_eval.mask.lookalikes import is_mixed, is_placeholder, is_prose, is_random
from trace_eval.mask.names import secret_in, secret_name
from trace_eval.mask.patterns import GAP, QUOTE, Family, Hit, Text


class _Option(NamedTuple):
    programs: str
    flags: str
    after: str = ""
    """What parts the user's name from the password, where the value has both."""
    is_attached: bool = False
    """The value follows with no space. After a space comes something else, such as the database."""


_OPTIONS = [
    _Option("curl", "-[a-zA-Z]{0,4}u|-U|--user|--proxy-user", after=":"),
    _Option("https?|httpie|xh", "-a|--auth", after=":"),
    _Option("lftp", "-u", after=","),
    _Option("smbclient|rpcclient", "-U|--user", after="%"),
    _Option("mysql[a-z]*|mariadb[a-z-]*|7za?|unrar|rar", "-p", is_attached=True),
    _Option("sshpass|login|mongo[a-z]*|twine|cqlsh|cypher-shell|rabbitmqadmin|xfreerdp|evil-winrm|jf", "-p"),
    _Option("redis-cli|valkey-cli|redis-benchmark", "-a"),
    _Option("ldap[a-z]+|add-generic-password", "-w"),
    _Option("sqlcmd|bcp|isql|ipmitool|mosquitto_[ps]ub|zip|unzip", "-P"),
    _Option("ssh-keygen", "-N|-P"),
    _Option("openssl", "-k|-K"),
    _Option("plink|pscp", "-pw"),
    _Option("gh", "--body"),
]
_PROGRAMS = "|".join(option.programs for option in _OPTIONS[:-1]) + "|htpasswd|gh secret"
_BY_PROGRAM = [
    (re.compile(option.programs), re.compile(rf"(?:{option.flags})(?:=|$)|(?:{option.flags})(?<!\w\w)"), option)
    for option in _OPTIONS
]
_PROGRAM = re.compile(rf"""(?<![\w.-])(?:{_PROGRAMS})(?:\.exe)?(?=[ \t]|\\*["'],)""")
_WORD = re.compile(
    r"""(?:[ \t,]|\\+\r?\r?\n|(?<=,)\s+)*+((?:[^\s"'\\,;|&`]|,(?=\w)|[&;|](?=\w)|\\(?=[^\s"'\\]))*+)"""
    r"""(?:(?P<quote>\\*+["'])(?P<quoted>[^\n]{0,300}?)(?P=quote))?"""
)
_MOST_WORDS = 64
_STRING = rf"""{QUOTE}[^"'\r\n]{{0,200}}?{QUOTE}"""
_SECRET = r"""(?P<quote>\\*+["'])(?P<secret>[^\r\n]{1,200}?)(?P=quote)"""
_LOGINS = "auth|login|credentials?|getconnection|authenticate|mysqli(?:_connect)?|pdo"
_PLACES = [
    re.compile(rf"identified (?:with \w+ )?by (?:password )?{_SECRET}"),
    re.compile(r"""identified by (?P<secret>[^\s;"'\\]++)(?P<bare>)"""),
    re.compile(rf"""password for {QUOTE}?[^\s=]{{1,100}} ?= ?(?:password\()?{_SECRET}"""),
    re.compile(r"(?:/user:|net user )\S{1,100}+ (?P<secret>[^\s/*\"\\]++)(?P<bare>)"),
    re.compile(rf"\bac[0-9a-f]{{32}}{QUOTE},\s*{QUOTE}(?P<secret>[0-9a-f]{{32}})\b"),  # Twilio's account and token
    re.compile(rf"convertto-securestring (?:-string )?{_SECRET}"),
    re.compile(
        rf"(?:{_LOGINS}) ?=? ?\((?:[\w.]++, ?(?={QUOTE}))?(?:{_STRING}, ?){{1,2}}{_SECRET}(?:\)|, ?{_STRING}\))"
    ),
    re.compile(r"""(?:-pass(?:in|out|word)?|-proxy_pass) \\*["']?pass:(?P<secret>[^\s"'\\]++)"""),
    re.compile(
        r"""(?:echo|printf) (?:-n )?\\*["']?(?:[a-z]\w*:(?=[^|]{1,99}\| ?(?:sudo )?chpasswd))?"""
        r"""(?P<secret>[^\s"'\\|]{1,200}+)"""
        r"""\\*["']? ?\| ?(?:sudo -s |(?:sudo )?chpasswd|[^|\r\n]{0,120}?(?:--password-stdin|--with-token|--stdin))"""
    ),
]


def find_in_commands(text: Text) -> Iterator[Hit]:
    done = 0
    for program in _PROGRAM.finditer(text.plain):
        if program.start() < done:
            continue
        # Each word with the place of its start. What is quoted follows what is attached to it, as in -p'secret'.
        words, starts, done = [program[0]], [program.start()], program.end()
        if closing := re.compile(QUOTE).match(text.plain, done):
            done = closing.end()
        while len(words) < _MOST_WORDS and (word := _WORD.match(text.plain, done)) and (word[1] or word["quote"]):
            words.append(word[1] + (word["quoted"] or ""))
            starts.append(word.start("quoted") - len(word[1]) if word["quote"] else word.start(1))
            done = word.end()
        for index, (start, end, label) in _after_options(words):
            yield starts[index] + start, starts[index] + end, label


def find_in_list(items: Sequence[str]) -> Iterator[tuple[int, Hit]]:
    """The secrets that only their neighbours give away, as in a command's arguments and in a header with its value."""
    yield from _after_options(items)
    for index, (before, item) in enumerate(pairwise(items), 1):
        if len(before) > 64 or " " in before or not (name := secret_name(before)) or item.startswith("-"):
            continue
        is_sure = before.startswith("-") or (len(items) == 2 and ("-" in before or before.isupper()))
        if "=" in before or is_field_name(item):
            continue
        if hit := secret_in(item, name if is_sure or name.needs else name.doubted()):
            yield index, hit


def _after_options(words: Sequence[str]) -> Iterator[tuple[int, Hit]]:
    known: list[tuple[re.Pattern[str], _Option]] = []
    for index, word in enumerate(words):
        if not word.startswith("-"):
            program = word[-40:].rpartition("/")[2].removesuffix(".exe")
            # After `docker run`, or after another program that `sshpass` starts, -p is a port.
            if found := [(flags, option) for name, flags, option in _BY_PROGRAM if name.fullmatch(program)]:
                known = found
            elif program in ("ssh", "scp", "sftp", "rsync", "docker", "mkdir"):
                known = []
            elif program == "htpasswd" and re.match(r"-\w*b", "".join(words[index + 1 : index + 2])):
                yield from _password(words, len(words) - 1, 0, _Option("", ""))
            continue
        for flags, option in known:
            if flag := flags.match(word):
                if flag.end() < len(word):
                    if word[1:].isalpha() and word.islower() and not option.is_attached:  # a longer option
                        continue
                    yield from _password(words, index, flag.end(), option)
                elif not option.is_attached and index + 1 < len(words) and not words[index + 1].startswith("-"):
                    yield from _password(words, index + 1, 0, option)


def _password(words: Sequence[str], index: int, start: int, option: _Option) -> Iterator[tuple[int, Hit]]:
    word = words[index]
    if option.after:
        user, found, password = word[start:].partition(option.after)
        if is_random(user) and len(password) < 2 and not is_placeholder(user):  # a key as the user's name
            yield index, (start, start + len(user), "api_key")
        start += len(user) + len(found)
    secret = word[start:]
    is_sentence = is_prose(secret) and secret.replace(" ", "").isalpha()
    if not (is_placeholder(secret) or is_sentence or re.fullmatch(r"\d+:\d+|[A-Z]+", secret)):  # ports, or a help text
        yield index, (start, len(word), "password")


def find_by_place(text: Text) -> Iterator[Hit]:
    for place in _PLACES:
        for match in place.finditer(text.lower):
            secret = text.raw[slice(*match.span("secret"))]
            is_doubtful = match.lastgroup == "bare" or "(" in match[0]
            if not is_placeholder(secret) and (not is_doubtful or is_mixed(secret) or _is_login(match[0], secret)):
                yield *match.span("secret"), "password"


def _is_login(call: str, secret: str) -> bool:
    return call.endswith(")") and not is_field_name(secret) and not is_prose(secret)


_FLAG = r"""[ \t"'](?:-[a-zA-Z]{0,4}[upaUPwNkKb]|--(?:user|proxy-user|auth|body))"""
COMMANDS = Family(
    rf"""(?:^|[^A-Za-z0-9]|\\[nt])(?:{_PROGRAMS})(?:\.exe)?"""
    rf"""(?:(?: |{QUOTE},)(?:[^\n\\]|\\[^n]|[\\,]{GAP})*)?\\*{_FLAG}""",
    find_in_commands,
    r"""[ \t"'](?:-[a-zA-Z]?[a-zA-Z]?[upaUPwNkKb]|-[a-zA-Z]{3}|--(?:user|proxy|auth|body))""",
)
PLACES = Family(
    rf"(?i:identified (?:with [a-z0-9_]+ )?by |password for [^ ]+ ?=|convertto-securestring"
    rf"|(?:{_LOGINS}) ?=? ?\((?:[a-z0-9_.]+, ?)?{QUOTE})"
    r"|pass:[^ ]|sudo -S|chpasswd|-stdin|--with-token|/user:|net user |[\"']AC[0-9a-f]{4}",
    find_by_place,
    r"(?i:identified [bw]|password|securestr|(?:auth|login|credentials?|nection|nticate|mysqli|nnect|pdo) ?=? ?\()"
    r"|pass:|sudo -S|chpasswd|-stdin|-token|/user:|net user |[\"']AC[0-9a-f]",
)
