"""Keep LangChain's spans and ours in one tree: its callbacks track parents apart from OpenTelemetry's context."""

import sys
from contextvars import ContextVar
from types import FrameType
from typing import Any

import wrapt
from opentelemetry import trace
from opentelemetry.context import Context

from trace_eval.record import internals
from trace_eval.record.endings import ENDING, RESUMED
from trace_eval.record.parents import DetachingTracer, SpanOfAsker, detached_if_late
from trace_eval.record.problems import failing_soft
from trace_eval.record.provider import is_ours, provider
from trace_eval.record.recorder import recorder

_INSTRUMENTOR = "openinference.instrumentation.langchain"
_opening_a_stream = ContextVar("opening_a_stream", default=False)
_softly = failing_soft("LangGraph's pauses may not be marked")
_placing_softly = failing_soft("tools and model calls may be placed beside LangChain's spans, not below them")


def extend(instrumentor: object) -> None:
    """Marks when a graph pauses and resumes. The instrumentor is told of both, but records neither."""
    tracer = type(internals.LANGCHAIN_HANDLER.of(instrumentor))
    for callback, attributes in (("on_interrupt", {ENDING: "paused"}), ("on_resume", {RESUMED: True})):
        if hasattr(tracer, callback):
            wrapt.wrap_function_wrapper(tracer, callback, _marking(attributes))
    if hasattr(tracer, "on_tool_start"):
        wrapt.wrap_function_wrapper(tracer, "on_tool_start", _noting_open_call)
    wrapt.register_post_import_hook(_follow_streams, "langchain_openai.chat_models.base")


def _marking(attributes: dict[str, Any]) -> Any:
    def wrapper(callback: Any, tracer: Any, args: Any, kwargs: Any) -> Any:
        with _softly:
            if (span := tracer.get_span(args[0].run_id)) and is_ours(span):
                span.set_attributes(attributes)
        return callback(*args, **kwargs)

    return wrapper


def _noting_open_call(callback: Any, tracer: Any, args: Any, kwargs: Any) -> Any:
    """Tells the recorder that a tool call has begun, since the instrumentor labels a span only as it ends."""
    result = callback(*args, **kwargs)
    with failing_soft("a LangChain tool call that never ends may be missing from its run"):
        if (span := tracer.get_span(kwargs["run_id"])) and is_ours(span):
            recorder.on_tool_start(span)
    return result


def _follow_streams(module: Any) -> None:
    """Flags when ChatOpenAI opens an async stream, since it does so in a task whose stack does not show LangChain."""

    async def wrapper(open_stream: Any, _: Any, args: Any, kwargs: Any) -> Any:
        token = _opening_a_stream.set(True)
        try:
            return await open_stream(*args, **kwargs)
        finally:
            _opening_a_stream.reset(token)

    internals.LANGCHAIN_OPEN_STREAM.replace(module, lambda open_stream: wrapt.FunctionWrapper(open_stream, wrapper))


def current_parent() -> Context | None:
    """Returns the context to start a span in, or None if that is simply the current one."""
    span = None
    if _is_on():
        with _placing_softly:
            span = sys.modules[_INSTRUMENTOR].get_current_span()
    is_innermost = span and _started(span) > _started(trace.get_current_span())
    return trace.set_span_in_context(span) if span and is_innermost else detached_if_late()


class InstrumentorProvider(trace.TracerProvider):
    """Wraps our tracer provider for the instrumentors, so that their spans get the right parents."""

    def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
        tracer = provider.get_tracer(instrumenting_module_name, *args, **kwargs)
        return _Tracer(tracer, is_langchain=instrumenting_module_name.startswith(_INSTRUMENTOR))


class _Tracer(DetachingTracer):
    def __init__(self, inner: trace.Tracer, is_langchain: bool) -> None:
        super().__init__(inner)
        self.is_langchain = is_langchain

    def start_span(self, name: str, context: Context | None = None, *args: Any, **kwargs: Any) -> trace.Span:
        if self.is_langchain:
            parent, current = trace.get_current_span(context), trace.get_current_span()
            same_trace = parent.get_span_context().trace_id == current.get_span_context().trace_id
            if (same_trace or isinstance(current, SpanOfAsker)) and _started(current) > _started(parent):
                context = None  # A run or tool of ours was opened inside the LangChain parent.
        elif _is_on() and _inside_langchain_model():
            return trace.NonRecordingSpan(trace.get_current_span().get_span_context())  # LangChain records this call.
        elif context is None:
            context = current_parent()
        return super().start_span(name, context, *args, **kwargs)


def _is_on() -> bool:
    instrumentor = getattr(sys.modules.get(_INSTRUMENTOR), "LangChainInstrumentor", None)
    if not (instrumentor and "langchain_core.runnables.config" in sys.modules):
        return False
    return bool(getattr(instrumentor(), "is_instrumented_by_opentelemetry", False))


def _started(span: object) -> int:
    return getattr(span, "start_time", None) or 0


def _inside_langchain_model() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("langchain_core.language_models."):
        frame = frame.f_back
    return frame is not None or _opening_a_stream.get()
