"""Makes the spans that no instrumentor recorded: those of transcripts, replays and the attempts of a suite.

The attributes follow OpenTelemetry's GenAI conventions, so these spans are read like any others. None means unknown.
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trace_eval.base.json_text import as_text, parsed
from trace_eval.spans.messages import CallType, Ending, Message, ToolCall, ToolResult
from trace_eval.spans.records import (
    SCORE_DETAILS,
    SCORE_EVENT,
    SCORE_SOURCE,
    STATUS_ERROR,
    TRANSCRIPT,
    Attributes,
    Event,
    RawSpan,
)

# A call that was written as text has no part, since it is found in the text again.
_CALL_PARTS = {CallType.FUNCTION: "tool_call", CallType.PROVIDER: "server_tool_call"}
_TOKENS = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "cost_usd": "gen_ai.usage.cost",
}


def new_span(
    name: str,
    start_ns: int,
    end_ns: int,
    attributes: Attributes,
    *,
    trace_id: str | None = None,
    span_id: str | None = None,
    parent_id: str | None = None,
    error: str | None = None,
    scope: str | None = None,
) -> RawSpan:
    """Build a span. Ids that are not given are random. Any `error`, even an empty one, marks the span as failed."""
    trace_id, span_id = trace_id or secrets.token_hex(16), span_id or secrets.token_hex(8)
    span = RawSpan(trace_id, span_id, parent_id, name, start_ns, end_ns, _known(attributes), {}, scope=scope)
    if error is not None:
        span.status, span.status_message = STATUS_ERROR, error or None
    return span


def run_attributes(
    agent: str | None,
    *,
    input: Any = None,
    output: str | None = None,
    origin: str | None = None,
    task: Any = None,
    session_id: Any = None,
    metadata: Any = None,
) -> Attributes:
    """Return the attributes for the root span of a run."""
    about = {"input": input, "output": output, "origin": origin, "task": task, "metadata": metadata}
    named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent, "session.id": session_id}
    return _known(named | {f"trace_eval.{key}": value for key, value in about.items()})


def model_attributes(
    model: str | None,
    *,
    provider: str | None = None,
    system: str | None = None,
    tools: Sequence[Any] = (),
    sent: Sequence[Message] | None = None,
    reply: Message | None = None,
    finish_reason: str | None = None,
) -> Attributes:
    return _known(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.system_instructions": system or None,
            "gen_ai.tool.definitions": as_text(tools) if tools else None,
            # A long conversation is far smaller as JSON text than as OTLP's nested values.
            "gen_ai.input.messages": None if sent is None else as_text(list(map(_message, sent))),
            "gen_ai.output.messages": None if reply is None else [_message(reply)],
            "gen_ai.response.finish_reasons": finish_reason,
        }
    )


def usage_attributes(usage: Mapping[str, Any]) -> Attributes:
    """Return usage attributes for figures that are named like the columns of `steps`, such as `input_tokens`."""
    return _known({attribute: usage.get(name) for name, attribute in _TOKENS.items()})


def tool_attributes(call: ToolCall, result: ToolResult) -> Attributes:
    """Return the attributes for a tool span. They do not record a failure, so give that to `new_span` as `error`."""
    is_plain = result.ambiguous or result.ending in (Ending.OK, Ending.FAILED)
    return _known(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": call.arguments,
            "gen_ai.tool.call.result": result.text,
            "trace_eval.ending": None if is_plain else result.ending,
        }
    )


def score_event(
    name: str,
    value: float | bool | None,
    time_ns: int,
    *,
    label: str | None = None,
    comment: str | None = None,
    run_id: str | None = None,
    source: str = "user",
    details: str | None = None,
    transcript: int | None = None,
) -> Event:
    """Build a score event. With no `run_id`, it scores the run of the span that holds it."""
    score = {"name": name, "score.value": value, "score.label": label, "explanation": comment}
    attributes = {"trace_eval.run_id": run_id} | {f"gen_ai.evaluation.{key}": one for key, one in score.items()}
    attributes[SCORE_DETAILS] = details
    if source != "user":
        attributes |= {SCORE_SOURCE: source, TRANSCRIPT: transcript}
    return Event(SCORE_EVENT, time_ns, _known(attributes))


def is_from_provider(result: ToolResult, message: Message) -> bool:
    """Return whether the provider ran the call. Its result is then part of the model's reply, and gets no tool span."""
    return any(call.type is CallType.PROVIDER and call.id == result.call_id for call in message.calls)


def _message(message: Message) -> Attributes:
    return {"role": message.role, "parts": list(_parts(message)) or [{"type": "text", "content": ""}]}


def _parts(message: Message) -> Iterable[Attributes]:
    if message.text:
        yield {"type": "text", "content": message.text}
    yield from ({"type": kind} for kind in message.media)
    if message.reasoning:
        yield {"type": "reasoning", "content": message.reasoning}
    for call in message.calls:
        if kind := _CALL_PARTS.get(call.type):
            yield {"type": kind, "id": call.id, "name": call.name, "arguments": _arguments(call)}
    for result in message.results:
        about = {"id": result.call_id, "response": result.text}
        if is_from_provider(result, message):
            yield {"type": "server_tool_call_response", "name": result.name, "status": result.ending, **about}
        elif message.role != "assistant":
            yield {"type": "tool_call_response", **about}


def _arguments(call: ToolCall) -> Any:
    """Return the arguments as an object if they are one, so that masking can recognise a secret by its key."""
    return arguments if isinstance(arguments := parsed(call.arguments), dict) else call.arguments


def _known(attributes: Mapping[str, Any]) -> Attributes:
    return {key: value for key, value in attributes.items() if value is not None}
