"""Decides which run a new span is in. A call belongs to the run that asked for it, or to none.

A task or thread inherits the context in which it was started, and may go on to serve other runs long after.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan

from trace_eval.record.recorder import is_agent_span, recorder

if TYPE_CHECKING:
    from trace_eval.record.runs import Run

RUN = context.create_key("trace_eval.run")
ASKER = context.create_key("trace_eval.asker")
"""In a worker that is in no run, this is the context that gave it its latest job."""
_IS_TASK = context.create_key("trace_eval.is_task")


def last_run(where: Context | None = None) -> "Run | None":
    """Returns the run that was entered last, which may have ended."""
    return cast("Run | None", context.get_value(RUN, where))


def open_run(where: Context | None = None) -> "Run | None":
    run = last_run(where)
    while run and not run.is_open:
        run = run.outer
    return run


def without_run() -> Context:
    return trace.set_span_in_context(trace.INVALID_SPAN, context.set_value(RUN, None))


def detached_if_late() -> Context | None:
    """Returns an empty parent context if the current one is left over from a run that has ended, and otherwise None."""
    span = trace.get_current_span()
    if span.is_recording() or not isinstance(span, ReadableSpan) or context.get_value(_IS_TASK) is span:
        return None
    if run := last_run():
        is_late = not open_run() and run.id == f"{span.context.trace_id:032x}"
    else:  # A framework's own outermost span stands for the run.
        is_late = recorder.has_ended(span.context.trace_id) and is_agent_span(span)
    return without_run() if is_late else None


def or_asker(parent: Context | None) -> Context | None:
    """Returns the parent for a tool call. One that would have none goes to the open run whose job this worker took."""
    asker = cast(Context | None, context.get_value(ASKER))
    is_stray = asker and not trace.get_current_span(parent).get_span_context().is_valid
    return asker if is_stray and open_run(asker) else parent


def for_a_task() -> Context:
    """Returns the context for a task of a pool. The task belongs to its run even if it finishes after the run."""
    return detached_if_late() or context.set_value(_IS_TASK, trace.get_current_span())


def within(carried: Context, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        token = context.attach(carried)
        try:
            return function(*args, **kwargs)
        finally:
            context.detach(token)

    return call


class SpanElsewhere(trace.NonRecordingSpan):
    """Stands for a span of another thread or process, for as long as `is_current` says so."""

    def __init__(self, span_context: trace.SpanContext, is_current: Callable[[], object]) -> None:
        super().__init__(span_context)
        self._is_current = is_current

    def get_span_context(self) -> trace.SpanContext:
        return super().get_span_context() if self._is_current() else trace.INVALID_SPAN_CONTEXT


class SpanOfAsker(SpanElsewhere):
    """This is the parent for work that was handed over.

    It counts as newer than any LangChain span that the worker inherited.
    """

    def __init__(self, span_context: trace.SpanContext, is_current: Callable[[], object]) -> None:
        super().__init__(span_context, is_current)
        self.start_time = time.time_ns()


class DetachingTracer(trace.Tracer):
    """This is a tracer that never starts a span inside a run that has ended."""

    def __init__(self, inner: trace.Tracer) -> None:
        self._inner = inner

    def start_span(self, name: str, context: Context | None = None, *args: Any, **kwargs: Any) -> trace.Span:
        return self._inner.start_span(name, detached_if_late() if context is None else context, *args, **kwargs)

    @contextmanager
    def start_as_current_span(self, *args: Any, end_on_exit: bool = True, **kwargs: Any) -> Iterator[trace.Span]:  # type: ignore[override]
        on_error = {key: kwargs[key] for key in ("record_exception", "set_status_on_exception") if key in kwargs}
        with trace.use_span(self.start_span(*args, **kwargs), end_on_exit, **on_error) as span:
            yield span
