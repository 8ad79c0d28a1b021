"""Which names announce a secret, and which values under them are one."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from trace_eval.mask.lookalikes import decoded, is_message, is_mixed, is_placeholder, is_random
from trace_eval.mask.patterns import PASSWORD, Hit


class Needs(IntEnum):
    """What a value must look like to be a secret. The more meanings a name has, the more it needs."""

    ANYTHING = 0
    MIXED = 1
    RANDOM = 2
    LONG_RANDOM = 3


class SecretName(NamedTuple):
    label: str
    needs: Needs

    def doubted(self) -> "SecretName":
        return self._replace(needs=max(self.needs, Needs(min(self.needs + 1, Needs.RANDOM))))


KEY_KINDS = "api|access|secret|private|account|subscription|signing|encryption|master|auth|licen[cs]e"
TOKEN_KINDS = "access|refresh|auth|api|session|bearer|bot"
OTHER_PASSWORDS = "(?:recovery|backup|scratch|mfa|2fa)[_-]?code|(?:security|secret|challenge)[_-]?answer"
"""These open an account as a password does."""
NAMING_KEYS = "name|key|field|label|header|selector|id|variable|element|locator|target"
"""As in `{"name": "password", "value": "..."}`."""
AUTH_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|api-?key|key|bot|ssws|splunk|oauth|negotiate|ntlm) +")

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[0-9]+")
_PHRASE = re.compile(f"(?i)(?:recovery|seed|secret|pass)[ _-]?phrase|{OTHER_PASSWORDS}")
_SECRET_WORD = re.compile(
    rf"(?P<password>.*(?:{PASSWORD}|pwd)|(?:db|pg|ssh|smtp|store|key|require|user|admin|root|mail|ftp|bind)(?:pass|pw)"
    r"|(?:check|hash)pw|masterauth|psk|mnemonic)s?|(?P<short>pass|pw|psw|pswd)|(?P<code>cv[vc]|pin|t?otp)|(?P<cookie>cookies?)"
    rf"|(?P<key>.*key)s?|(?P<token>.*token)s?|(?P<secret>.*secret)s?"
    r"|(?P<header>authorization)|(?P<other>auth|credentials?|creds?|pat|salt|bearer|jwt)"
)
# After the secret's word these only say which one it is.
_WHICH = re.compile(
    r"\d+|v|prod|production|live|dev|development|staging|stage|test|qa|local|old|new|current|backup|primary|secondary"
    r"|base|b|data|value|string|str|plain|raw|hex|confirm|confirmation|again"
)
# After the secret's word these make it the name of something about the secret.
_ABOUT = re.compile(
    r"(?:id|name|file|filename|path|dir|url|uri|endpoint|host|port|arn|ref|env|var|type|kind|format|len|length|size"
    r"|count|usage|used|limit|budget|min|max|ttl|timeout|age|at|on|date|time|expiry|expire|expiration|version|policy"
    r"|hash|hasher|digest|fingerprint|thumbprint|prefix|suffix|hint|label|field|header|param|prompt|message|error|rule"
    r"|regex|pattern|algorithm|alg|method|mode|scheme|provider|scope|status|state|enabled|required|changed|strength"
    r"|user|username|email|owner|address|symbol|mint|contract|rate|index|manager|store|vault|ring|pair|alias|domain"
    r"|class|backend|validator|reset|form|input|selector|help|description|source|location|audience|issuer|number"
    r"|sock|socket)s?"
)
# Before `key` or `token` these make it the name of a piece of data.
_OF_DATA = re.compile(
    r"page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|scroll|idempotency"
    r"|cancellation|max|first|last|per|stop|eos|bos|pad|unk|sep|cls|mask|start|starting|end|input|output|from|to|buy|sell"
    r"|public|pub|publishable|site|foreign|sort|partition|range|hash|row|cache|object|s3|file|blob|routing|dedupe?"
    r"|deduplication|shard|unique|lookup|group|issue|project|item|record|order|message|translation|lock|evaluated|host"
    r"|primary|parent|thread|task|job|entity|content|request|correlation|query|index|storage|tag"
)
_ID = re.compile(r"(?:(?:^|[\W_])(?i:ids?|uuid|session|thread|conversation|user|task|ns)|[a-z](?:Id|ID)s?)$")
_JOINING_ID = re.compile(
    r"(?i)\.(?:session|user)$|(?=.*\.).*(?:session|conversation|thread|user|run|trace|call|response|instance)[._]?id$"
)


@lru_cache(maxsize=4096)
def secret_name(name: str) -> SecretName | None:
    """What a name announces. Its last word that can mean a secret decides, with the words on either side of that."""
    if len(name) > 128 or "[masked:" in name:
        return None
    words = [word.lower() for word in _WORDS.findall(_PHRASE.sub("passphrase", name))]
    for place in reversed(range(len(words))):
        if match := _SECRET_WORD.fullmatch(words[place]):
            break
    else:
        return None
    after = [word for word in words[place + 1 :] if not _WHICH.fullmatch(word)]
    if any(map(_ABOUT.fullmatch, after)):
        return None
    found = _meaning(str(match.lastgroup), words[place], words[:place], name.isupper())
    if found and after:
        return None if match.lastgroup in ("code", "cookie") else found.doubted()
    return found


def _meaning(kind: str, word: str, before: list[str], is_variable: bool) -> SecretName | None:
    previous = before[-1] if before else ""
    whole = previous + word
    if kind in ("key", "token"):
        label = "token" if kind == "token" else "private_key" if "private" in whole else "api_key"
        if re.search(rf"(?:{KEY_KINDS})keys?$|(?:{TOKEN_KINDS})tokens?$", whole):
            return SecretName(label, Needs.ANYTHING)
        # A cloud's PRIMARY_KEY and STORAGE_KEY are credentials, unlike a table's.
        if _OF_DATA.fullmatch(previous) or _OF_DATA.fullmatch(word.removesuffix(kind)):
            is_open = re.search("pub|site|idempot|cache|hash|page|next|cursor|continu", whole)
            may_be = previous in ("primary", "storage") or (is_variable and not is_open)
            return SecretName(label, Needs.LONG_RANDOM) if may_be else None
        if word.endswith("s"):
            return SecretName(label, Needs.RANDOM if is_variable or kind == "token" else Needs.LONG_RANDOM)
        if kind == "token" or (is_variable and word == "key"):
            return SecretName(label, Needs.MIXED)
        return SecretName(label, Needs.LONG_RANDOM if whole == "key" else Needs.RANDOM)
    if kind == "short":
        of_login = re.fullmatch("db|database|smtp|mail|user|admin|root|redis|mysql|pg|ftp|ssh|auth|proxy", previous)
        if re.fullmatch("boarding|first|second|day|season|render|forward|backward|single|multi|by|tests?", previous):
            return None
        return SecretName("password", Needs.ANYTHING if of_login or (is_variable and before) else Needs.MIXED)
    if kind == "secret":
        return SecretName("secret", Needs.MIXED if word == "secrets" else Needs.ANYTHING)
    if kind == "header":
        return SecretName("token", Needs.ANYTHING if "header" in before else Needs.MIXED)
    if kind == "other":
        return SecretName("secret", Needs.RANDOM if word in ("pat", "salt") else Needs.MIXED)
    return SecretName(kind, Needs.ANYTHING)


def secret_in(value: str, name: SecretName | None) -> Hit | None:
    """The part of a value to mask because of its name."""
    if not name:
        return None
    label, needs = name
    start = 0
    if label in ("token", "secret", "api_key") and (scheme := AUTH_SCHEME.match(value)):
        if " " in value[scheme.end() :].rstrip():
            return None
        start, needs = scheme.end(), Needs.ANYTHING if value[0].isupper() and label == "token" else Needs.MIXED
    secret = value[start:]
    if is_placeholder(secret):
        return None
    if label == "code":
        found = secret.isdigit() and 3 <= len(secret) <= 6
    elif label == "cookie":
        found = bool(re.match(r"[\w.%-]+=[^\s=]", secret)) and not is_placeholder(secret.partition("=")[2])
        found = found or ("=" not in secret.rstrip("=") and is_random(secret) and not is_made_of_words(secret))
    elif needs is Needs.ANYTHING:
        is_count = secret.isdigit() and len(secret) < (3 if label == "password" else 6)
        is_count = is_count or (secret.isupper() and secret.isalpha() and len(secret) < 4)  # an abbreviation
        found = not is_count and not is_message(secret)
    elif needs is Needs.MIXED:
        found = is_mixed(secret) or bool(re.fullmatch("[a-z]{16,}", secret)) or ":" in decoded(secret)[1:-1]
        found = found and (label == "password" or not is_made_of_words(secret))
    elif needs is Needs.RANDOM:
        found = is_random(secret) and not is_made_of_words(secret)
    else:
        found = is_random(secret, 24) and bool(re.fullmatch(r"[A-Za-z0-9+/=]+|(?=.*[A-Z])(?=.*[a-z])[\w-]+", secret))
        found = found and not is_made_of_words(secret)
    return (start, len(value), "secret" if label == "code" else label) if found else None


def is_made_of_words(value: str) -> bool:
    """As the keys of data are: `reports/2027/q1`, `user:42:cart`, `PROJ-1234`."""
    return bool(
        re.match(
            r"[a-z_-]{3,}[/:][a-z0-9{_-]+(?:[/:.]|\d*$)|[A-Z]+-\d+$|[a-z_.-]+[_.-]v?\d{1,2}$|\d+(?:_[a-z]+)+(?:_\d+)?$",
            value[:80],
        )
    )


@lru_cache(maxsize=4096)
def names_an_id(name: str) -> bool:
    return bool(_ID.search(name[-32:]))


@lru_cache(maxsize=4096)
def joins_spans(attribute: str) -> bool:
    """Whether this is an attribute by which runs are put together, found or deleted."""
    return bool(_JOINING_ID.search(attribute[-64:])) and not secret_name(attribute)
