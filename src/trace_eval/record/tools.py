"""Defines the `tool` decorator."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

from opentelemetry import trace

from trace_eval.record.calls import Call, traced
from trace_eval.record.known_secrets import in_trace
from trace_eval.record.langchain import current_parent
from trace_eval.record.parents import or_asker
from trace_eval.record.problems import warn_once
from trace_eval.record.recorder import recorder
from trace_eval.record.settings import TOOL_HOOK
from trace_eval.record.spans import OwnSpan
from trace_eval.record.subprocesses import join_parent
from trace_eval.record.values import argument_namer, as_text

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool(function: str | None = None, /, *, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Record each call of a function: its arguments, and its result or error. Use as `@tool` or `@tool(name=...)`.

    Args:
        function: The function to wrap, or the tool's name, as in `@tool("search")`.
        name: The tool's name. The default is the function's name.
    """
    if function is None or isinstance(function, str):
        return lambda decorated: tool(decorated, name=name or function)
    if not callable(function) and not isinstance(function, classmethod):
        warn_once("tool", f"@tool needs a function, not a {type(function).__name__}: put it below other decorators")
        return function
    name = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    join_parent()
    span_name = f"execute_tool {name}"
    name_arguments = argument_namer(function.__func__ if isinstance(function, classmethod) else function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if not (output := recorder.output):
            return Call.unrecorded()
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        if output.settings.content:
            attributes["gen_ai.tool.call.arguments"] = as_text(name_arguments(args, kwargs))
        span = OwnSpan(span_name, or_asker(current_parent()), attributes)
        recorder.on_tool_start(span)
        return Call(span, trace.set_span_in_context(span), _keep_result if output.settings.content else None)

    if TOOL_HOOK in os.environ:
        from trace_eval.record.stand_in import standing_in

        function = standing_in(function, name, name_arguments)
    return traced(function, begin)


def _keep_result(span: trace.Span, result: object, failed: bool) -> None:
    if not failed:
        if "[masked:" in (text := as_text(result)):  # The result's type showed a secret, which the trace must learn.
            in_trace(span.get_span_context().trace_id, lambda: as_text(result))
        span.set_attribute("gen_ai.tool.call.result", text)
