"""Marks each run that lost a span, so that no check passes on what is left of it.

The mark is a small span in the run's trace whose parent does not exist. Any reader takes such a run for incomplete.
"""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from trace_eval.base.whole_files import write_whole
from trace_eval.record.names import LOSS_SPAN, SCOPE, SCORE_SPAN

MAX_MARKS = 20_000
_LABELS = ("gen_ai.operation.name", "gen_ai.agent.name", "session.id", "user.id", "trace_eval.task")
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


class Losses:
    """Tracks the runs for which one destination lost spans, until their marks have been written to it."""

    def __init__(self, on_loss: Callable[[], None]) -> None:
        self._on_loss = on_loss
        self._marks: dict[int, ReadableSpan] = {}
        self._is_unreported = False
        self._lock = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self._marks)

    def add(self, span: ReadableSpan) -> None:
        if span.name not in (SCORE_SPAN, LOSS_SPAN):
            self.keep(mark_for(span), is_root=span.parent is None)
        self._is_unreported = True
        self._on_loss()

    def keep(self, mark: ReadableSpan, is_root: bool = False) -> None:
        trace_id = mark.context.trace_id
        with self._lock:
            self._is_unreported = True
            if is_root or trace_id not in self._marks:
                self._marks[trace_id] = mark
            if len(self._marks) > MAX_MARKS:
                # A run that lost its root looks incomplete even without a mark, so its mark is the first to be dropped.
                del self._marks[trace_id if is_root else next(iter(self._marks))]

    def first(self) -> ReadableSpan:
        with self._lock:
            return next(iter(self._marks.values()))

    def marks(self) -> list[ReadableSpan]:
        with self._lock:
            return list(self._marks.values())

    def forget(self, marks: Iterable[ReadableSpan]) -> None:
        with self._lock:
            for mark in marks:
                if self._marks.get(mark.context.trace_id) is mark:
                    del self._marks[mark.context.trace_id]

    def report(self) -> bool:
        """Returns whether anything was lost since the last call."""
        was_lost, self._is_unreported = self._is_unreported, False
        return was_lost


def mark_for(lost: ReadableSpan) -> ReadableSpan:
    """Makes the mark for a lost span. A root's mark keeps its labels, so that a fully lost run is still counted."""
    attributes = lost.attributes or {}
    is_run = lost.parent is None and attributes.get("gen_ai.operation.name") == "invoke_agent"
    labels = {key: str(attributes[key])[:200] for key in _LABELS if is_run and key in attributes}
    return _mark(lost.context.trace_id, lost.end_time or 0, lost.resource, labels)


def _mark(trace_id: int, time_ns: int, resource: Resource, labels: dict[str, str]) -> ReadableSpan:
    return mark_below(LOSS_SPAN, trace_id, _new_id(), time_ns, resource, labels)


def mark_incomplete(name: str, run: ReadableSpan) -> ReadableSpan:
    return mark_below(name, run.context.trace_id, _new_id(), run.start_time or 0)


def mark_below(
    name: str,
    trace_id: int,
    parent_id: int,
    time_ns: int,
    resource: Resource | None = None,
    labels: dict[str, str] | None = None,
) -> ReadableSpan:
    own, parent = (trace.SpanContext(trace_id, span_id, False, _SAMPLED) for span_id in (_new_id(), parent_id))
    scope, resource = InstrumentationScope(SCOPE), resource or Resource.get_empty()
    return ReadableSpan(
        name, own, parent, resource, labels or {}, start_time=time_ns, end_time=time_ns, instrumentation_scope=scope
    )


def _new_id() -> int:
    return int.from_bytes(os.urandom(8)) | 1


class Handover:
    """Passes the ids of runs that lost spans from an exiting worker to the process that lives on, through files."""

    family = os.urandom(16).hex()
    """This id is the same in a process and its workers."""

    def __init__(self, url: str) -> None:
        self._url = url

    @property
    def _folder(self) -> Path:
        name = sha256(f"{Handover.family} {self._url}".encode()).hexdigest()[:32]
        return Path(tempfile.gettempdir(), f"trace-eval-lost-{name}")

    def leave(self, marks: Iterable[ReadableSpan]) -> None:
        lines = "".join(f"{mark.context.trace_id} {mark.end_time}\n" for mark in marks)
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(self._folder / f"{os.urandom(8).hex()}.txt", lines.encode(), private=True)

    def collect(self, resource: Resource) -> list[ReadableSpan]:
        lines = []
        with suppress(OSError):
            for path in self._folder.glob("*.txt"):
                lines += path.read_text().splitlines()
                path.unlink()
        return [_mark(int(trace_id), int(time_ns), resource, {}) for trace_id, time_ns in map(str.split, lines)]
