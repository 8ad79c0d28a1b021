"""Reads what a model call was sent, and keeps what was new in it."""

from typing import Any

from trace_eval.base.json_text import as_text
from trace_eval.conventions.blocks import text_of
from trace_eval.conventions.conversation import Conversation, Conversations
from trace_eval.conventions.messages import parse_message
from trace_eval.conventions.openinference import flattened_system_prompt
from trace_eval.conventions.payloads import parse_message_list, parse_request, tool_definitions
from trace_eval.conventions.purposes import purpose_by_prompt
from trace_eval.conventions.reading import Reading
from trace_eval.conventions.rows import Opening, Rows, SpanRow, digest
from trace_eval.conventions.tool_hints import keep_request_hints
from trace_eval.conventions.tool_values import tool_result
from trace_eval.conventions.written_calls import is_result, observations, written_calls
from trace_eval.spans.messages import CallType, Message, ToolResult, encode_messages

_MAX_HISTORY = 200_000
_NO_REQUEST = Conversation()


class RequestReader:
    def __init__(self) -> None:
        self._requests = Conversations(parse_request)
        self._message_lists = Conversations(parse_message_list)

    def read(self, call: Reading, rows: Rows) -> None:
        row, fields, plan = call.row, call.fields, call.plan
        request = _NO_REQUEST if fields.input is None else self._requests.read(row.trace_id, fields.input)
        call.asked_model, fields.speed = request.model, request.speed
        if request.user_id or request.session_id:
            row.user_id, row.session_id = row.user_id or request.user_id, row.session_id or request.session_id
        sent = request
        if fields.input_messages is not None:
            listed = self._message_lists.read(row.trace_id, fields.input_messages)
            sent = request if listed.messages is None else listed
        # The request comes before flattened attributes, which the SDK may cut.
        if plan.lists and sent is request and not (sent.messages and type(sent.messages[-1]) is dict):
            flattened = plan.unflatten("input_messages", call.span.attributes)
            sent = Conversation(flattened) if flattened else request
        system = _read_input(row, sent, sent.messages, rows) if sent.messages else ""
        if fields.system_prompt:
            system = text_of(fields.system_prompt)
        elif request.system is not None:
            system = request.system
        elif not system and plan.lists:
            system = text_of(flattened_system_prompt(call.span.attributes))
        if system:
            row.prompt = rows.keep_once(system)
        if row.opens_turn is not None and not row.purpose and purpose_by_prompt(system or row.input or ""):
            row.purpose, row.purpose_guessed = "other", True
        tools = request.tools
        if not tools and (given := fields.tools or (plan.lists and plan.unflatten("tools", call.span.attributes))):
            tools = tool_definitions(as_text(given))
        if tools:
            row.tools = rows.keep_once(tools)
            if type(parameters := call.span.attributes.get("model_request_parameters")) is str:
                keep_request_hints(parameters, rows)


def _read_input(row: SpanRow, conversation: Conversation, history: list[Any], rows: Rows) -> str:
    """Read the new messages at the end of the conversation, and return its system prompt.

    The earlier messages were read at earlier calls.
    """
    system = conversation.opening_text
    if system is None:
        system = conversation.read_opening(history)
    opening = conversation.opening
    index, said, results = _since_last_reply(history, opening)
    last_reply = history[index] if index >= opening else None

    written = [] if results else _written_results(last_reply, said)
    if results or written:
        if len(results) > 1 and last_reply and not (results[0].call_id or results[0].name):
            # Results that name no call can pile up from earlier steps; only as many as were asked for are new.
            results = results[-max(1, len(parse_message(last_reply).calls)) :]
        row.earlier_turn = conversation.latest_turn(history, index) or (digest(said[0]) if said else None)
        rows.add_results(row, results or written, CallType.TEXT if written else None)
        # A result with no id or name may belong to no call, so it is also shown as the model's input.
        nameless = [result.text for result in results if result.text and not (result.call_id or result.name)]
        row.input = "\n".join(nameless + said) or None
        row.opens_turn = Opening.AFTER_CALLS if said else None
    elif said:
        row.input, row.opens_turn = "\n".join(said), Opening.NEXT_TURN if last_reply else Opening.FIRST
    if said and last_reply and not written:
        row.history = _history(history[opening:], index - opening)
    turn = row.turn = digest(said[-1]) if said else row.earlier_turn
    row.input_digest = (turn or 0) ^ len(history)
    return system


def _since_last_reply(history: list[Any], opening: int) -> tuple[int, list[str], list[ToolResult]]:
    """Return the index of the model's last reply, and the user's texts and the tool results that follow it."""
    said: list[str] = []
    results: list[ToolResult] = []
    index = len(history) - 1
    while index >= opening:
        raw = history[index]
        if type(raw) is dict and raw.get("role") == "assistant":
            break
        message = parse_message(raw)
        if message.role == "assistant":
            break
        results = message.results + results if results else message.results
        if message.role == "user" and (content := message.content):
            said.insert(0, content)
        index -= 1
    return index, said, results


def _written_results(last_reply: Any, said: list[str]) -> list[ToolResult]:
    """Return the results of calls that were written as text. They come as user messages, or appended to the reply."""
    if said and not last_reply:
        # The oldest ReAct agents send one growing prompt, which ends by asking for the next thought.
        scratchpad = said[-1].rpartition("\nQuestion:")[2] if said[-1].endswith(("Thought:", "Thought: ")) else ""
        return [tool_result(seen) for seen in observations(scratchpad)[-1:]]
    if said and is_result(said[0]):
        return [tool_result(said[0])] if written_calls(parse_message(last_reply).text) else []
    if type(last_reply) is dict and type(text := last_reply.get("content")) is str and "Final Answer" not in text:
        return [tool_result(seen) for seen in observations(text)[-1:]]
    return []


def _history(messages: list[Any], last_reply: int) -> str:
    """Encode the latest messages that fit the size limit, up to the model's last reply and the results of its calls."""
    kept: list[Message] = []
    room = _MAX_HISTORY
    for index in reversed(range(len(messages))):
        message = parse_message(messages[index])
        if index > last_reply:
            if not message.results:
                continue
            message.role, message.text, message.media = "tool", "", ()
        room -= len(message.text) + len(message.reasoning)
        if message.calls or message.results:
            room -= sum(len(call.arguments or "") for call in message.calls)
            room -= sum(len(result.text or "") for result in message.results)
        if room < 0 and kept:
            break
        kept.append(message)
    return encode_messages(kept[::-1])
