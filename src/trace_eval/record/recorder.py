"""Defines the recorder, which takes ended spans, keeps the agent's, and hands masked copies to the destinations."""

import atexit
import os
import signal
import sys
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from trace_eval.record.files import SpanFile
from trace_eval.record.losses import Losses, mark_incomplete
from trace_eval.record.names import SCOPE, SCORE_SPAN, STRAY_CALL_SPAN
from trace_eval.record.open_calls import OpenCalls, mark_of
from trace_eval.record.problems import failing_soft, warn_once
from trace_eval.record.scrub import attributes_of, scrub, scrub_attributes
from trace_eval.record.settings import PROXY, RecorderSettings
from trace_eval.record.stray_calls import StrayCalls

if TYPE_CHECKING:
    from trace_eval.record.sender import Sender

_AGENT_SCOPES = (SCOPE, "openinference.")
_AGENT_KEYS = (
    "gen_ai.",
    "llm.",
    "openinference.",
    "ai.",
    "traceloop.",
    "langfuse.",
    "langsmith.",
    "mlflow.",
    "gcp.vertex.",
)
_TOOL_SIGNS = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": None,
    "openinference.span.kind": "TOOL",
    "traceloop.span.kind": "tool",
}
"""A framework's span of a tool call starts with one of these attributes. None stands for any value."""
_REMEMBERED_TRACES = 20_000


class Output:
    """Holds the files and connections of one process under one set of settings."""

    def __init__(self, settings: RecorderSettings, earlier: "Output | None" = None) -> None:
        """Spans that still wait in `earlier` go on waiting here, if their destination is the same."""
        self.settings = settings
        self.is_under_test = PROXY in os.environ
        self._spans = SpanFile(settings.folder, "spans", _losses()) if settings.folder else None
        self._scores = SpanFile(settings.folder, "scores", _losses()) if settings.folder else None
        self._senders: list[Sender] | None = None if settings.endpoint or settings.otlp else []
        self._lock = threading.RLock()
        self._unencodable = _losses()
        self._owns_senders = True
        if earlier and earlier.settings.receivers == settings.receivers:
            self._senders, earlier._owns_senders = earlier._senders, False

    def write(self, span: ReadableSpan) -> None:
        try:
            self._write(span)
        except Exception:
            self._unencodable.add(span)
            for mark in self._unencodable.marks():
                self._write(mark)
                self._unencodable.forget([mark])
            raise

    def _write(self, span: ReadableSpan) -> None:
        span = scrub(span, self._resource, self.settings.content)
        if file := self._scores if span.name == SCORE_SPAN else self._spans:
            file.write(span)
        for sender in self.connect() if self._senders is None else self._senders:
            sender.write(span)

    def connect(self) -> "list[Sender]":
        with self._lock:
            if self._senders is None:
                from trace_eval.record.sender import Sender

                endpoint, is_worker = self.settings.endpoint, _is_worker()
                senders = [Sender(endpoint, self.settings.token, _losses(), is_worker)] if endpoint else []
                try:
                    senders += [Sender(None, None, _losses(), is_worker)] if self.settings.otlp else []
                except Exception as error:
                    hint = "; install the grpc extra" if isinstance(error, ImportError) else ""
                    warn_once("otlp", f"no spans go to the OTEL_EXPORTER_OTLP_* destination ({error}){hint}")
                self._senders = senders
                if is_worker:
                    _flush_before_worker_dies()
            return self._senders

    def flush(self, timeout: float | None) -> bool:
        results = [destination.flush(timeout) for destination in self._destinations]
        return not self._unencodable.report() and all(results)

    def close(self) -> None:
        for destination in self._destinations:
            destination.close()

    @property
    def _destinations(self) -> "list[SpanFile | Sender]":
        return [*filter(None, [self._spans, self._scores]), *((self._owns_senders and self._senders) or [])]

    @cached_property
    def _resource(self) -> Resource:
        """Builds the resource at the first span, when the application has had time to name its service."""
        application = getattr(trace.get_tracer_provider(), "resource", Resource.get_empty()).attributes
        # `Resource.create` is avoided: it needs a thread pool, and a program may end its first span while it shuts
        # down.
        attributes = {"telemetry.sdk.language": "python", **OTELResourceDetector().detect().attributes}
        attributes = {k: v for k, v in application.items() if k.startswith(("service.", "deployment."))} | attributes
        if str(attributes.get("service.name", "unknown_service")).startswith("unknown_service"):
            attributes["service.name"] = Path.cwd().name or "agent"
        ours = {
            "service.name": self.settings.service,
            "service.version": self.settings.version,
            "deployment.environment.name": self.settings.environment,
            "service.instance.id": str(uuid.uuid4()),
        }
        return Resource(scrub_attributes(attributes | {key: value for key, value in ours.items() if value}))


class Recorder(SpanProcessor):
    def __init__(self) -> None:
        self.output: Output | None = None  # It is None until `instrument()` is called.
        self.on_first_span: Callable[[RecorderSettings], None] | None = None
        self.on_first_loss: Callable[[], None] | None = None
        self.forked = False
        self.open_calls, self.stray_calls = OpenCalls(), StrayCalls()
        self._scores_only: Output | None = None
        # Each value says whether the trace's root has ended.
        self._agent_traces: OrderedDict[int, bool] = OrderedDict()

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        with suppress(RuntimeError):  # Another thread may be adding attributes. `on_end` looks again.
            if self._is_in_agent_trace(span) and _is_tool_span(span):
                self.on_tool_start(span)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            output = self.output or (self._output_for_scores() if span.name == SCORE_SPAN else None)
            if output and self._is_in_agent_trace(span):
                if span.parent is None:
                    self._agent_traces[span.context.trace_id] = True
                    self.mark_open_calls(span)
                output.write(span)
                if notify := self.on_first_span:
                    self.on_first_span = None
                    notify(output.settings)
        except Exception as error:
            warn_once("span", f"dropped a span that could not be encoded ({type(error).__name__})")
        self.open_calls.end(span.context.span_id)

    def on_tool_start(self, span: ReadableSpan) -> None:
        if self.output and self.output.is_under_test:  # The runner may kill this process at any time.
            self.on_end(mark_of(span))
        else:
            self.open_calls.begin(span)
            if span.parent is None:
                self.stray_calls.begin(span)

    def mark_open_calls(self, run: ReadableSpan | None = None) -> None:
        marks = self.open_calls.take_marks(run)
        if run and self.stray_calls.began_during(run, self.open_calls.folder_in_use) and not _is_one_call(run):
            warn_once("stray", "a tool was called in no run, so the runs open then are incomplete; call it in a `run`")
            marks.append(mark_incomplete(STRAY_CALL_SPAN, run))
        for mark in marks:
            if self.output:
                with failing_soft("a tool call that has not ended may be missing from its run"):
                    self.output.write(mark)

    def has_ended(self, trace_id: int) -> bool:
        return self._agent_traces.get(trace_id, False)

    def on_loss(self) -> None:
        if notify := self.on_first_loss:
            self.on_first_loss = None
            notify()

    def mark_agent_trace(self, trace_id: int) -> None:
        self._agent_traces.setdefault(trace_id, False)
        if len(self._agent_traces) > _REMEMBERED_TRACES:
            self._agent_traces.popitem(last=False)

    def _output_for_scores(self) -> Output:
        """Returns an output for scores, which are kept even in a process that records nothing else."""
        settings = RecorderSettings.resolve({})
        if not self._scores_only or self._scores_only.settings != settings:
            self.close_scores()
            self._scores_only = Output(settings)
        return self._scores_only

    def close_scores(self) -> None:
        output, self._scores_only = self._scores_only, None
        if output:
            output.close()

    def flush(self, timeout: float | None) -> bool:
        results = [output.flush(timeout) for output in (self.output, self._scores_only) if output]
        return all(results)

    def close_outputs(self) -> None:
        """Send what is queued. Files reopen by themselves, for spans that end later in the shutdown."""
        self.mark_open_calls()
        for output in filter(None, (self.output, self._scores_only)):
            output.close()

    def _is_in_agent_trace(self, span: ReadableSpan) -> bool:
        """Returns whether the span's trace has agent work. That leaves out health checks and the like."""
        trace_id = span.context.trace_id
        if trace_id in self._agent_traces:
            return True
        if not is_agent_span(span):
            return False
        self.mark_agent_trace(trace_id)
        return True

    def _after_fork(self) -> None:
        self.forked, self._scores_only, self.open_calls = True, None, OpenCalls()
        self.stray_calls = StrayCalls()
        self.output = self.output and Output(self.output.settings)


def is_agent_span(span: ReadableSpan) -> bool:
    scope = span.instrumentation_scope
    if scope and scope.name.startswith(_AGENT_SCOPES):
        return True
    return any(key.startswith(_AGENT_KEYS) for key in attributes_of(span))


def _is_tool_span(span: ReadableSpan) -> bool:
    attributes = attributes_of(span)
    return any(key in attributes and value in (None, attributes[key]) for key, value in _TOOL_SIGNS.items())


def _is_one_call(root: ReadableSpan) -> bool:
    return _is_tool_span(root) or attributes_of(root).get("openinference.span.kind") in ("LLM", "EMBEDDING")


def _losses() -> Losses:
    return Losses(recorder.on_loss)


def _is_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    # This detects a spawned worker that is still importing.
    spawned = any(argument.startswith("from multiprocessing.") for argument in sys.orig_argv)
    return bool(recorder.forked or spawned or (multiprocessing and multiprocessing.parent_process()))


def _flush_before_worker_dies() -> None:
    """Flushes on `os._exit` and on SIGTERM, because workers end in those ways and skip `atexit`."""
    real_exit = os._exit

    def flush_and_exit(status: int) -> NoReturn:
        try:
            recorder.close_outputs()
        finally:
            real_exit(status)

    def flush_and_die(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        recorder.close_outputs()
        signal.raise_signal(signal.SIGTERM)

    os._exit = flush_and_exit
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, flush_and_die)


recorder = Recorder()
atexit.register(lambda: recorder.open_calls.remove_folder())  # This runs last, once the folder has been read.
atexit.register(recorder.close_outputs)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=recorder._after_fork)
