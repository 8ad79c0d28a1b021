"""Credentials in URLs and connection strings."""

import re
from collections.abc import Iterator

from trace_eval.mask.lookalikes import is_mixed, is_placeholder, is_random
from trace_eval.mask.patterns import Family, Hit, Text

_SLASH = r"\\*/"
_USER = r"""[^ \t\r\n:/"'\\]"""
_PASSWORD = r"""[^ \t\r\n"'\\]"""
_HOST = r"[A-Za-z0-9.-]+"
_USER_INFO = re.compile(
    rf""":{_SLASH}{_SLASH}({_USER}{{0,256}})(?::((?:(?!://){_PASSWORD}){{0,256}}))?@(?=[\w\[$/{{<])"""
)
_PORT = re.compile(r"\d{1,5}[/?#,]")
_OTHER_FORMS = re.compile(
    rf"""(?<![\w.:/\[-])(?!jdbc:)[\w.-]++:(?!//)({_PASSWORD}{{1,128}}?)@"""
    rf"(?:(?:tcp6?|unix|cloudsql)\(|/\w|{_HOST}:\d{{2,5}}(?![\w.]))"  # Go's, or a URL without its scheme
    rf"|(?:oracle:\w+:|(?:sqlplus|expdp|impdp|sqlldr|rman target) (?:-\w+ )?)"
    rf"\w+/({_PASSWORD}{{1,128}}?)(?:@|(?!{_PASSWORD}))"
    rf"|(?<![^\s])[\w.*-]++:(?:[56]43\d|\*):[\w*-]++:[\w.-]++:({_PASSWORD}++)"  # a line of .pgpass
)
_SIGNED = (
    r"(?:[?&;]|\\u0026)(?:sig|(?:[A-Za-z]+[-_])*[Ss]ignature|hmac|code|appid|sas)="
    r"|hooks\.slack\.com/(?:services|workflows|triggers)/[A-Z0-9]+/[A-Z0-9]+/(?:[0-9]+/)?"
    r"|discord(?:app)?\.com/api/webhooks/[0-9]+/|/IncomingWebhook/|infura\.io/v3/|alchemy\.com/v2/"
)
_SIGNATURE = re.compile(rf"(?:{_SIGNED})([A-Za-z0-9%+/=_~.-]{{16,}}+)")


# Whoever has such a link can take the account, or join it.
_ACTION = r"/(?:reset|password|magic|invite|activate|verify|confirm|recover)(?:[_-][a-z]+)?/"
_ONE_TIME_LINK = re.compile(rf"://[^\s\"'<>]{{1,200}}?{_ACTION}(?:[\w=-]{{1,12}}/){{0,2}}([\w%=~-]{{20,}}+)(?!\.[a-z])")


def find_user_info(text: Text) -> Iterator[Hit]:
    for url in _USER_INFO.finditer(text.plain):
        user, password = url[1], url[2] or ""
        if _PORT.match(password) or user.startswith("["):  # the @ is in the path or the query
            continue
        # The password may hold an @, but a later one in the path or the query is not its end.
        if later := re.search(r"@[\w.-]+(?::\d+)?[/?,]", password):
            password = password[: later.start()]
        if is_random(user) and not is_placeholder(user) and len(password) < 16:
            yield *url.span(1), "token"
        elif password and not is_placeholder(password) and password != "x-oauth-basic":
            yield url.start(2), url.start(2) + len(password), "password"


def find_connection_passwords(text: Text) -> Iterator[Hit]:
    for match in _OTHER_FORMS.finditer(text.plain):
        group = match.lastindex or 0
        could_be_mail = group == 1 and match[0][-1].isdigit()
        if not is_placeholder(match[group]) and (not could_be_mail or is_mixed(match[group])):
            yield *match.span(group), "password"


def find_signatures(text: Text) -> Iterator[Hit]:
    for match in _SIGNATURE.finditer(text.plain):
        signature = match[1].rstrip(".")
        if is_random(signature) and not is_placeholder(signature):
            yield match.start(1), match.start(1) + len(signature), "token"


def find_one_time_links(text: Text) -> Iterator[Hit]:
    for link in _ONE_TIME_LINK.finditer(text.plain):
        if is_random(link[1]) and not is_placeholder(link[1]):
            yield *link.span(1), "token"


ONE_TIME_LINKS = Family(
    rf"{_ACTION}[A-Za-z0-9_=/-]*[0-9A-Z]",
    find_one_time_links,
    "/(?:reset|magic|invite|activ|verif|confirm|recover)",
)
USER_INFO = Family(rf":{_SLASH}{_SLASH}{_USER}*(?::{_PASSWORD}*)?@", find_user_info)
CONNECTIONS = Family(
    rf"@(?:(?:tcp6?|unix|cloudsql)\(|/[A-Za-z]|{_HOST}:[0-9][0-9])|oracle:[a-z]+:|sqlplus |[xm]pdp |sqlldr |rman target"
    r"|:(?:[56]43[0-9]|\*):[A-Za-z*]",
    find_connection_passwords,
    r"@(?:[a-z6]+\(|/|[A-Za-z0-9.-]+:[0-9])|oracle:|sqlplus|pdp |sqlldr|rman t|:(?:[56]43[0-9]|\*):",
)
SIGNATURES = Family(
    rf"(?:{_SIGNED})[A-Za-z0-9%+/=_~.-]{{16}}",
    find_signatures,
    r"(?:sig|gnature|hmac|[?&;6]code|appid|sas)=|slack\.com/|ebhooks?/|\.io/v3/|\.com/v2/",
)
