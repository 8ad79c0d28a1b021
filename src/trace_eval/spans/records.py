"""Defines the records that readers yield, whatever the file's format."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import Struct

Attributes: TypeAlias = dict[str, Any]

STATUS_NAMES = ("unset", "ok", "error")
STATUS_ERROR = 2
OTLP_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_KINDS = {spelling: name for code, name in enumerate(OTLP_KINDS) for spelling in (name, str(code))}

SCORE_EVENT = "gen_ai.evaluation.result"
SCORE_SOURCE = "trace_eval.score.source"
"""This attribute of a score's event is `judge` or `review` where a model gave the score."""
SCORE_DETAILS = "trace_eval.score.details"
"""This attribute holds the rest of what the model said, as JSON."""
STATED = "trace_eval.stated"
"""This attribute holds an export's figures for a span: `source`, tokens, `cost_usd`, or its trace's `duration_s`."""
TRANSCRIPT = "trace_eval.transcript"
"""This attribute holds a digest of the transcript that a span came from. Such a span's times only give its order."""
ORIGINAL_IDS = "trace_eval.ids"
"""This attribute keeps the trace, span and parent ids of an exported record if they are not valid in OTLP."""

MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
"""Reading raises one of these when well-formed JSON has the wrong shape."""


class Event(Struct, gc=False):
    name: str
    time_ns: int
    attributes: Attributes


class Link(Struct, gc=False):
    trace_id: str | None
    span_id: str | None
    attributes: Attributes


class RawSpan(Struct, gc=False):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    resource: Attributes
    status: int = 0
    status_message: str | None = None
    scope: str | None = None
    events: Sequence[Event] = ()
    links: Sequence[Link] = ()
    trace_state: str | None = None
    dropped_attributes: int = 0
    otlp_kind: int | str | None = None
    flags: int | str = 0
    scope_version: Any = None
    """The last three fields keep the sender's spelling until they are written, since analysis ignores them."""


class RawLog(Struct, gc=False):
    trace_id: str | None
    span_id: str | None
    name: str
    time_ns: int
    body: Any
    attributes: Attributes


class Transcript(Struct, gc=False):
    """Holds one whole conversation, which has no spans or times."""

    document: dict[str, Any]
    line: int | None = None


class Skipped(Struct, gc=False):
    """Describes input that could not be read. Each one is shown to the user."""

    reason: str
    line: int | None = None
    foreign: bool = False
    """The input is well-formed but is not a trace, such as a README or a settings file."""
    final: bool = False
    """Reading stopped here."""

    @classmethod
    def invalid(cls, what: str, error: Exception) -> "Skipped":
        return cls(f"{what} is invalid: {f'{error} is missing' if isinstance(error, KeyError) else error}")


Record: TypeAlias = RawSpan | RawLog | Transcript | Skipped


@lru_cache(maxsize=64)
def otlp_kind_name(given: int | str | None) -> str:
    """Normalise a span kind given as a number, or a name such as `SPAN_KIND_CLIENT` or `SpanKind.CLIENT`."""
    return _KINDS.get(str(given).lower().replace(".", "_").rpartition("_")[2], OTLP_KINDS[0])


@lru_cache(maxsize=64)
def otlp_flags(given: int | str) -> int:
    return int(given) % 2**32 if str(given).isdecimal() and len(str(given)) <= 10 else 0
