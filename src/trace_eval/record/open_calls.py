"""Tracks tool calls that have begun, since a span is written only when it ends, and a call may never end.

A call that outlasts its run or its process gets a mark, whose parent is the call's span. The run is then incomplete
until that span arrives.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from trace_eval.record.losses import mark_below
from trace_eval.record.names import OPEN_CALL_SPAN

_Call = tuple[int, int, int]
"""This holds a call's trace id, span id and start."""


class OpenCalls:
    def __init__(self) -> None:
        self._calls: dict[int, _Call] = {}
        self._notes: dict[int, str] = {}
        self._folder: str | None = None
        """Workers keep an empty file here for each open call, since one that is killed cannot report anything."""
        self._asker: tuple[int, str] | None = None

    @property
    def folder_in_use(self) -> str | None:
        return self._asker[1] if self._asker else self._folder

    def folder_for_workers(self) -> str | None:
        if self._asker:  # The asker's run is the one that ends last.
            return self._asker[1]
        with suppress(OSError):
            self._folder = self._folder or tempfile.mkdtemp(prefix="trace-eval-open-")
        return self._folder

    def work_for(self, trace_id: int, folder: str | None) -> None:
        """Notes this worker's calls in that trace where the process that asked for them will look."""
        self._asker = (trace_id, folder) if folder and trace_id else None

    def begin(self, span: ReadableSpan) -> None:
        call = self._calls[span.context.span_id] = _call_of(span)
        if self._asker and self._asker[0] == call[0]:
            note = self._notes[call[1]] = f"{self._asker[1]}/{'-'.join(map(str, call))}"
            with suppress(OSError):
                os.close(os.open(note, os.O_CREAT | os.O_WRONLY, 0o600))

    def end(self, span_id: int) -> None:
        self._calls.pop(span_id, None)
        if self._notes and (note := self._notes.pop(span_id, None)):
            with suppress(OSError):
                Path(note).unlink()

    def take_marks(self, run: ReadableSpan | None = None) -> list[ReadableSpan]:
        """Returns a mark for each open call that began within `run`, or for all of them. A call is marked once."""
        if not (self._calls or self._folder):
            return []
        calls: dict[_Call, Path | None] = dict.fromkeys(self._calls.copy().values())
        with suppress(OSError, ValueError):
            for path in Path(self._folder).glob("*-*-*") if self._folder else ():
                trace_id, span_id, start = map(int, path.name.split("-"))
                calls[trace_id, span_id, start] = path
        own = run and _call_of(run)
        marks = []
        for call, note in calls.items():
            if not own or (call[0] == own[0] and call[2] >= own[2] and call != own):
                marks.append(mark_below(OPEN_CALL_SPAN, *call))
                self._calls.pop(call[1], None)
                with suppress(OSError):
                    if note:
                        note.unlink()
        return marks

    def remove_folder(self) -> None:
        folder, self._folder = self._folder, None
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def mark_of(span: ReadableSpan) -> ReadableSpan:
    return mark_below(OPEN_CALL_SPAN, *_call_of(span))


def _call_of(span: ReadableSpan) -> _Call:
    return span.context.trace_id, span.context.span_id, span.start_time or 0
