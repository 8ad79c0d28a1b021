"""Detects whether a tool's result reports that the call failed, was not allowed to run, or is still waiting."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from trace_eval.base.json_text import as_text
from trace_eval.base.words import any_of, entries
from trace_eval.spans.messages import Ending


class Report(NamedTuple):
    ending: Ending
    error: str | None = None
    ambiguous: bool = False
    """If the tool looks things up, the report may describe what it found, and not the call."""


# Each group is named for an ending. Frameworks answer the model with these in place of a tool that they did not run.
_NOT_RUN = re.compile(
    rf"\W{{0,3}}(?:error: )?(?:(?P<cancelled>{any_of('stopped_calls')})|(?P<paused>{any_of('waiting_calls')}))",
    re.IGNORECASE,
)
_ERROR_OPENING = re.compile(
    r"\s*(?:Call id: \S+\s*)?(?:(?:Observation|Result|Output):\s*|<tool_(?:response|result)>\s*|[❌⚠🚫]\ufe0f?\s*)?(?:"
    rf"(?i:{any_of('error_openings')}|{any_of('error_labels')} ?[:：]|\[error\]|<tool_use_error>|<error>"
    r"|(?:HTTP(?:/[\d.]+)?|(?:http )?status(?:[ _]code)?):? ?[45]\d\d\b|<Response \[[45]\d\d)"
    r"|[45]\d\d:? (?:Client Error|Server Error|Bad |Unauthorized|Payment Required|Forbidden|Not Found|Conflict"
    r"|Unprocessable|Too Many|Internal Server|Service Unavailable|Gateway Time)"
    r"|\(?[\w.]{1,80}(?:Error|Exception)[:()]|Traceback \(most recent call last\))"
)
ARTICLE = r"(?i)^(?:(?:HTTP )?Error:? |HTTP )?(?P<code>[45]\d\d)\b[^\s{]*(?:\s+[^\s{]+){12}"
"""An error's code with prose after it may be the title of a page that a search found. Arrow reads this pattern too."""
_DECLINE_OPENING = re.compile(rf"\W{{0,3}}{any_of('decline_openings')}", re.IGNORECASE)
_CALL_ID = re.compile(r"^Call id: \S+")
_SHORT = 300
# A harness states the exit code on a line of its own, before or after the command's output.
_EXIT_CODE = re.compile(
    r"(?:<(?:return|exit)[_-]?(?:code|status)>\s*|^CompletedProcess\(args=.*?, returncode="
    rf"|^\W{{0,3}}{any_of('exit_reports')}\W{{0,3}}?)(-?\d{{1,10}})\b",
    re.IGNORECASE | re.MULTILINE,
)
_PAGE_TITLE = re.compile(r"(?is)\s*<(?:!doctype html|html)\b.{0,500}?<(?:title|h1)[^>]*>([^<]{1,100})<")
# With no exit code, a command shows a failure by a diagnostic in the Unix form, or by a test runner's closing tally.
_DIAGNOSTIC = re.compile(r"^(?:error|fatal): \S.*", re.MULTILINE)
_TALLY = re.compile(
    r"^[= ]*(?:Tests: +)?[1-9]\d* failed(?=,| in )(?:, \d+ \w+)*(?: in [\d.]+ ?s.*|[= ]*)$", re.MULTILINE
)
_LAST_CHARACTERS = 600
_EDGE_LINES, _EDGE_CHARACTERS = 4, 400

_NO_ERROR = {"", "0", *entries("no_error_values")}
# Each group names what a key means. Keys are matched in lower case without separators, as APIs spell them many ways.
_FIELD = re.compile(
    r"(?P<error>(?:err|error|fault)(?:message|msg|description)?)"
    r"|(?P<error_code>(?:err|error|fault)(?:code|type))|(?P<errors>(?:user)?errors)"
    r"|(?P<exit>(?:exit|return)code|exitstatus)|(?P<http>(?:http)?statuscode|http(?:status|code))"
    r"|(?P<state>status|state|outcome|result|decision|resultcode)|(?P<code>code)|(?P<type>type)"
    r"|(?P<broke>iserror|timedout)|(?P<denied>denied)|(?P<approved>approved)"
    rf"|(?P<worked>{any_of('success_fields')})|(?P<cause>message|detail|(?:refusal|decline|failure)?reason)"
    rf"|(?P<deed>{any_of('deed_fields')})"
    r"|(?P<envelope>response|output|metadata|responsemetadata)|(?P<about_the_call>body|title|headers|statustext)"
)
_SURE_FLAGS = ("success", "ok", "succeeded")
_BROKEN_STATES = set(entries("broken_states"))
_DECLINED_STATES = {*_BROKEN_STATES, *entries("declined_states")}
_WAITING_STATES = set(entries("approval_states"))
_LONGEST_STATE = 24
_MOST_LISTED = 20


class _Keys(NamedTuple):
    """Groups the keys of a result by their meaning."""

    of: dict[str, list[str]]
    is_bare: bool
    """Every key is about the call. If there are other keys, a state may describe a record that was looked up."""


@lru_cache(maxsize=1024)
def _sorted_keys(keys: tuple[str, ...]) -> _Keys:
    of: dict[str, list[str]] = {}
    for key in keys:
        if found := _FIELD.fullmatch(re.sub(r"[\W_]", "", str(key).lower())):
            of.setdefault(str(found.lastgroup), []).append(key)
    return _Keys(of, sum(map(len, of.values())) == len(keys) and "envelope" not in of)


def report_in_text(text: str, flagged: bool) -> Report | None:
    """Return the ending that a text result reports, if any. `flagged` says that the sender marked it as an error."""
    is_short = len(text) < _SHORT
    if is_short and (stopped := _NOT_RUN.match(text)):
        return Report(Ending(str(stopped.lastgroup)))
    code = _exit_code(text)
    if flagged or (code != 0 and _ERROR_OPENING.match(text)):
        error = _CALL_ID.sub("", text).strip() or "error"
        return Report(Ending.FAILED, error, ambiguous=not flagged and bool(re.match(ARTICLE, error)))
    if code:
        # Outside a harness's own tags, the line may be part of a log that the tool read.
        return Report(Ending.FAILED, _exit_error(code, text), ambiguous=not text.lstrip().startswith("<"))
    if is_short and code is None and _DECLINE_OPENING.match(text):
        return Report(Ending.FAILED, text.strip(), ambiguous=True)
    if (page := _PAGE_TITLE.match(text)) and re.match(r"\s*[45]\d\d\b", page[1]) and _ERROR_OPENING.match(page[1]):
        return Report(Ending.FAILED, f"HTTP {page[1].strip()}")
    if code is None and (line := _closing_failure(text)):
        return Report(Ending.FAILED, line.strip("= "), ambiguous=True)
    return None


def _closing_failure(output: str) -> str | None:
    """Return the line near the end of a command's output that says that it failed."""
    start = max(len(output) - _LAST_CHARACTERS, 0)
    found = _DIAGNOSTIC.search(output, start) or _TALLY.search(output, start)
    return found[0] if found else None


def _exit_code(text: str) -> int | None:
    head, tail = text[:_EDGE_CHARACTERS], text[-_EDGE_CHARACTERS:]
    edges = f"{head}{tail}".lower()
    if "code" not in edges and "status" not in edges:
        return None
    for lines in (head.split("\n")[:_EDGE_LINES], tail.rstrip().split("\n")[: -_EDGE_LINES - 1 : -1]):
        if found := _EXIT_CODE.search("\n".join(lines)):
            return int(found[1])
    return None


def _exit_error(code: int, output: str) -> str:
    """Describe an exit code with the output's last line of text, which is the likeliest to name the cause."""
    lines = (line.strip() for line in reversed(re.sub(r"</?\w+>", "", output[-2000:]).splitlines()))
    last = next((line for line in lines if re.search(r"[^\W\d]", line) and not _EXIT_CODE.search(line)), "")
    return f"exit code {code}: {last[:_SHORT]}".removesuffix(": ")


def report_in_data(data: dict[str, Any]) -> Report | None:
    keys = _sorted_keys(tuple(data))
    if not keys.of:
        return _mutation_report(data)
    told = {meaning: [data[key] for key in names] for meaning, names in keys.of.items()}
    for code in told.get("exit", ()):
        if type(code) is int:
            return _command_report(code, data)
    states = [
        value.lower().replace(" ", "_")
        for value in told.get("state", ())
        if type(value) is str and len(value) < _LONGEST_STATE
    ]
    if keys.is_bare and (True in told.get("denied", ()) or "execution-denied" in told.get("type", ())):
        return Report(Ending.CANCELLED)
    if "error" in states or _is_flagged(data, told):
        return _error_report(data, told, ambiguous=False)
    if _states_error(data, told):
        # In a record with an id and a state, such as a job, the error may belong to the record and not to the call.
        return _error_report(data, told, ambiguous=bool(states) and "id" in data)
    if report := _http_report(data, told, keys.is_bare):
        return report
    if not any(flag is True for flag in told.get("worked", ())) and (report := _state_report(states, told, keys)):
        return report
    if len(data) > 3:
        return None
    inner = (value for value in (*told.get("envelope", ()), *told.get("state", ())) if type(value) is dict)
    report = next(filter(None, map(report_in_data, inner)), None)
    return report._replace(error=f"{report.error}: {data['stderr']}") if report and data.get("stderr") else report


def _mutation_report(data: dict[str, Any]) -> Report | None:
    """Report the errors that a GraphQL mutation returns in place of its record, under `data` and its own name."""
    payloads = data.get("data", data if len(data) == 1 else None)
    for payload in payloads.values() if type(payloads) is dict else ():
        filled = {key: value for key, value in payload.items() if value} if type(payload) is dict else {}
        if len(filled) == 1 and (names := _sorted_keys(tuple(filled)).of.get("errors")):
            errors = filled[names[0]]
            if type(errors) is list:
                return Report(Ending.FAILED, _cause({"errors": errors}, "error"), ambiguous=True)
    return None


def report_in_list(items: list[Any]) -> Report | None:
    """Report a failure if the list holds outputs of commands and any failed, or if it holds nothing but errors."""
    if not items or len(items) > _MOST_LISTED or not all(type(item) is dict for item in items):
        return None
    reports = [report_in_data(item) for item in items]
    if all("stdout" in item or "stderr" in item for item in items):
        return next(filter(None, reports), None)
    are_errors = all(report and not report.ambiguous for report in reports)
    return reports[0] if are_errors and all(_sorted_keys(tuple(item)).is_bare for item in items) else None


_Told = dict[str, list[Any]]


def _command_report(code: int, data: dict[str, Any]) -> Report | None:
    said = data.get("stderr") or data.get("error") or data.get("stdout") or data.get("output") or ""
    return Report(Ending.FAILED, _exit_error(code, as_text(said))) if code else None


def _is_flagged(data: dict[str, Any], told: _Told) -> bool:
    return any(flag is True for flag in told.get("broke", ())) or any(data.get(key) is False for key in _SURE_FLAGS)


def _states_error(data: dict[str, Any], told: _Told) -> bool:
    for error in (*told.get("error", ()), *told.get("error_code", ())):
        if error and type(error) is not float and not (type(error) is str and error.lower() in _NO_ERROR):
            # Some APIs always fill the message in, and say by a code of zero that all went well.
            return not any(code in (0, "0") for code in told.get("error_code", ()))
    has_errors = any(type(errors) is list and errors for errors in told.get("errors", ()))
    return has_errors and not data.get("data") and len(data) <= 2


def _error_report(data: dict[str, Any], told: _Told, *, ambiguous: bool) -> Report | None:
    cause = _cause(told, data)
    report = report_in_text(cause, flagged=True)
    return report and Report(report.ending, report.error and cause, ambiguous)


def _http_report(data: dict[str, Any], told: _Told, is_bare: bool) -> Report | None:
    certain = [*told.get("http", ()), *(told.get("code", ()) if is_bare else ())]
    for number, value in enumerate([*certain, data.get("status")]):
        if value and len(code := f"{value}") == 3 and code.isdecimal() and "400" <= code < "600":
            return Report(Ending.FAILED, f"HTTP {code}: {_cause(told, data)}", not is_bare and number == len(certain))
    return None


def _state_report(states: list[str], told: _Told, keys: _Keys) -> Report | None:
    for state in states:
        if state in _DECLINED_STATES or state.rpartition("_")[2] in _DECLINED_STATES:
            return Report(Ending.FAILED, _cause(told, state), not (keys.is_bare and state in _BROKEN_STATES))
        if state in _WAITING_STATES and keys.is_bare:
            return Report(Ending.PAUSED, ambiguous=True)
    if any(flag is False for flag in told.get("approved", ())):
        return Report(Ending.FAILED, _cause(told, "not approved"), ambiguous=True)
    deeds = [*told.get("deed", ()), *told.get("worked", ())]
    # In a whole record, such as a new order with `paid: false`, the field only describes the thing.
    if deeds and all(flag is False for flag in deeds) and (keys.is_bare or "cause" in told) and not states:
        return Report(Ending.FAILED, _cause(told, "not done"), ambiguous=True)
    return None


def _cause(told: _Told, otherwise: Any) -> str:
    given = (value for meaning in ("error", "errors", "cause", "error_code") for value in told.get(meaning, ()))
    cause = next((value for value in given if value and value is not True), otherwise)
    return as_text(cause.get("message") or cause if type(cause) is dict else cause)
