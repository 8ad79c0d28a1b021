"""Tells a secret from what stands in the same places: a placeholder, a piece of code, or plain words."""

import re
from base64 import b64decode

from trace_eval.mask.patterns import PASSWORD

_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?|auth)"
_REFERENCE = re.compile(
    r"""
    .{0,40}?(?:\[masked:|\$\{|\$\([a-z]|\{\{|\#\{|<%|%\(\w+\)s|\{[A-Za-z_][a-z_.]*(?:\}$|\[|\())
    | \$(?:env:\w+|[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:$|->|\[) | %[\w():.]+%$ | %[sv]$
    | .*:%s(?::|$) | \{\d?\}$ | \{[A-Z_]+\}$
    | <[^\W\d][\w .#'/-]*>?$ | \[[A-Za-z _-]+\]$ | \([a-z _-]+\)?$ | __\w+__$ | @[A-Z_]+@$ | [:@][a-z_]+$
    | [A-Z]{2,}[0-9]?(?:_[A-Z]+[0-9]?)+$
    | (?:env|file|vault|ssm|secretsmanager|arn|op|ref\+\w+):(?://)?[\w/] | os\.environ/
    | ENC[\[(] | !(?:[A-Z][a-z]+(?:[A-Z]|$|[ ])|(?:secret|vault|env|include)\b)
    | (?:~|\.\.?)/ | /(?:[a-z_.-]+|Users|Volumes)/[\w./-]*$ | /[a-z]+$
    | [A-Z]:\\ | [\w./-]+\.(?:pem|key|json|txt|p12|crt|env|ya?ml)$
    | projects/[\w-]+/secrets/
    | (?:[~^]|[<>=~]=|[<>])[ ]?\d{1,3}\.[\dx]{1,3}(?:$|[., ]) | \d{1,2}\.\d{1,2}\.\d{1,2}$  # a package's version
    """,
    re.VERBOSE,
)
_FILLER = re.compile(
    rf"""
    (?:.*[^a-z0-9])?(?:your|my(?=.{{0,24}}{_SECRET_WORD}$)(?![\w-]*(?:super|secret.?pass))|insert|enter|paste|replace)
        (?:[ _-][a-z0-9 _-]*|[a-z]*{_SECRET_WORD}(?:here)?)$
    | (?:.*[^a-z0-9])?(?:here|change.?(?:me|it|this)|replaceme|placeholder|redacted|dummy|example|sample|todo|tbd)
        (?:$|[^a-z0-9][a-z _\]>-]*$)
    | .{{0,24}}(?:\*{{3}}|x{{6}}|•{{3}}|\.{{3}}|…) | [\W_x]*$ | (?:[a-z]+[_-])+x{{3,}}$ | (?:[a-z]+[_-])*0[0-]{{7,}}$
    | (?:(?:fake|test|mock|some|the|new|old|no|api|access|auth|db|user)[ _-]?)*{_SECRET_WORD}\d?$ | (?:{PASSWORD})$
    | (?:none|null|nil|true|false|yes|no|on|off|undefined|n/a|empty|unset|set|not[ _-]?[a-z]+|hidden|masked|filtered
        |str|string|text|bytes|int|integer|number|bool|boolean|any|object|secretstr|varchar|required|optional|missing
        |invalid|incorrect|wrong|expired|revoked|valid|ok|changed|updated|reset|enabled|disabled|unknown|unchanged
        |test|include|omit|same-origin|read|write|inherit|value)[.!]?$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_COMMON_WORD = re.compile(
    r"(?i)(?:^| )(?:the|an|is|are|was|be|must|should|cannot|not|to|of|for|or|and|in|at|with|if|too|your|you|this|that"
    rf"|please|enter|required|invalid|will|can|has|from|by|when|option|flag|argument|{_SECRET_WORD})(?:$|[ .,:?!])"
)
_OF_MESSAGES = re.compile(
    rf"(?i)\b(?:must|should|cannot|not|too|please|enter|required|invalid|your|at least|{_SECRET_WORD}"
    rf"|{PASSWORD}|mot de passe|wachtwoord)\b"
)
_NAME = r"[$@]?[A-Za-z_][A-Za-z_]*(?:(?:2|8|32|64|256)[A-Za-z_]*|\d)?"
_PATH = rf"{_NAME}(?:(?:[?!]?\.|->|::){_NAME})"
_CALL = re.compile(rf"""[&*!]?{_PATH}*!?[(\[<](?:$|\\*["'`]|[)\]](?:$|\W)|:[a-z])""")
_CALL_WITH_NAMES = re.compile(rf"[&*!]?{_PATH}*[(\[<][*&-]?(?:{_NAME}|\d+)(?:$|[.,=(\[:]|[)\]>]+(?:$|[.,;:\[]))")
_ATTRIBUTE = re.compile(rf"[&*!]?{_PATH}+[!?]?$")
_VARIABLE = re.compile(rf"(?i)[&*$@_]*(?:[a-z]+[_.-]?)?(?:[a-z]+[_.-]){{0,5}}{_SECRET_WORD}(?:_[a-z]+)*\d?$")
_TERM = re.compile(
    r"(?i)(?:sha|md|base|utf|aes|rsa|ed|hs|rs|es|oauth|argon|pbkdf|x|v|int|uint|float|iso|rfc|ipv|tls|scram-sha)-?\d+"
    r"[a-z]{0,2}(?:[_-]\w+)*$|\d+(?:\.\d+)?-?[a-z]{1,10}$|\d{4}-\d\d-\d\d|[a-z]+://|[\w.+-]+@[a-z-]+\.[a-z.]+$"
    r"|[\w./-]+\.[a-z]{1,4}(?::\d+)*:?$|0x[0-9a-f]{1,40}$|v?\d+(?:\.\d+)+"
)
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_LOOK = 200


def is_placeholder(value: str) -> bool:
    """Whether the value only says where the secret is, or what kind of thing belongs here."""
    start = value[:_LONGEST_LOOK]
    return bool(_REFERENCE.match(start) or _FILLER.match(start))


def is_prose(value: str) -> bool:
    """Whether the value has one of the words that hold a sentence together."""
    return bool(_COMMON_WORD.search(value[:_LONGEST_LOOK]))


def is_message(value: str) -> bool:
    """Whether several words are a label or an error, such as "must not be empty", and no passphrase."""
    return " " in value and bool(_OF_MESSAGES.search(value[:_LONGEST_LOOK]) or (value[0].isupper() and is_prose(value)))


def is_code(value: str, in_settings: bool) -> bool:
    """Whether an unquoted value is an expression. In a file of settings, only the plainest signs of code count."""
    if len(value) > _LONGEST_LOOK:
        return False
    if _CALL.match(value) or (_VARIABLE.match(value) and not (in_settings and "_" not in value and "." not in value)):
        return True
    if in_settings and "_" not in value:
        return False
    return bool(_CALL_WITH_NAMES.match(value) or _ATTRIBUTE.match(value))


def is_mixed(value: str, shortest: int = 6) -> bool:
    """Whether one word mixes letters with digits or signs, as a password does and a word or a term does not."""
    start = value[:_LONGEST_LOOK]
    if len(value) < shortest or " " in start or _TERM.match(start):
        return False
    return bool(re.search(r"[^\W\d_]", start) and re.search(r"[0-9]|[!@#$%^&*+~].", start)) or is_random(value, 12)


def is_random(value: str, shortest: int = 16) -> bool:
    """Whether one word looks made by a machine: it changes between cases and digits more often than a name does."""
    start = value[:_LONGEST_LOOK]
    if len(value) < shortest or " " in start or re.match(r"[a-z]+://|0x[0-9a-fA-F]{40}$", start):
        return False
    for run in _RUN.findall(start):
        pieces, digits = len(_PIECE.findall(run)), sum(map(str.isdigit, run))
        if len(run) < 3 * pieces and (digits > 1 or len(run) > 11):
            return True
        if len(run) >= 16 and digits < len(run) and (digits > 3 or len(re.findall("(?i)[aeiouy]", run)) * 4 < len(run)):
            return True
    return bool(_UUID.search(start) or re.fullmatch(r"(?=.*\d)(?:[A-Z0-9]{4,6}-){3,}[A-Z0-9]{4,6}", start))


def decoded(value: str) -> str:
    """The text that the start of a value holds in Base64, or nothing."""
    try:
        text = b64decode(value[:_LONGEST_LOOK].rstrip("=") + "==").decode("ascii")
    except ValueError:
        return ""
    return text if text.replace("\n", "").isprintable() else ""
