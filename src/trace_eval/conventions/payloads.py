"""Parses whole model requests and responses, which libraries copy into one attribute."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from trace_eval.base.json_text import as_text, canonical, parsed
from trace_eval.conventions.blocks import first_of, is_blocks, text_of, unwrapped
from trace_eval.conventions.conversation import Conversation
from trace_eval.conventions.messages import is_message
from trace_eval.conventions.provider_tools import search_items
from trace_eval.conventions.tool_hints import hints_of

_ABSENT = Raw(b"")
_LIST_OPENING = 24
_ERROR_BODY_KEYS = {"error", "type", "id", "request_id", "user_id", "choices"}


class _Request(Struct, gc=False):
    """Decodes a request but leaves two parts as text: the messages, to find their end, and the tools, to cache them."""

    messages: Raw = _ABSENT
    input: Raw = _ABSENT
    contents: Raw = _ABSENT
    prompt: Raw = _ABSENT
    tools: Raw = _ABSENT
    system: Any = None
    instructions: Any = None
    config: Any = None
    model: Any = None
    role: Any = None
    user: Any = None
    safety_identifier: Any = None
    metadata: Any = None
    conversation: Any = None
    speed: Any = None


class Response(Struct, gc=False):
    messages: list[Any] | None = None
    id: Any = None
    model: Any = None
    finish_reason: Any = None
    usage: Any = None
    service_tier: Any = None
    provider_usage: Any = None
    """This is the provider's original usage object, if a framework keeps it beside its summary."""
    error: Any = None
    """This is an error that the provider reported in the body of a response with status 200."""
    is_picture: bool = False
    """The response comes from an image API, not from a chat API."""


_decode_request = msgspec.json.Decoder(_Request).decode
_decode = msgspec.json.Decoder().decode


def parse_request(payload: Any) -> Conversation:
    text = as_text(payload)
    messages, listed = None, ""
    try:
        request = _decode_request(text)
        for raw in (request.messages, request.input, request.contents, request.prompt):
            if raw and (messages := _decode(raw)):
                listed = str(raw, "utf-8")
                break
    except (ValueError, RecursionError):
        return _loose_request(payload)
    system, tools = request.system, bytes(request.tools)
    if type(config := request.config) is dict:
        system, tools = config.get("system_instruction"), msgspec.json.encode(config.get("tools"))
    system = system or request.instructions
    conversation = Conversation(
        [parsed(payload)] if request.role else _message_list(messages),
        text_of(system) if system else None,
        tool_definitions(tools) if tools else None,
        request.model,
        speed=request.speed,
    )
    if request.user or request.safety_identifier or request.metadata or request.conversation:
        metadata, thread = _mapping(request.metadata), request.conversation
        user = request.user or request.safety_identifier or metadata.get("user_id")
        session = _mapping(thread).get("id", thread) or first_of(metadata, "session_id", "conversation_id", "thread_id")
        conversation.user_id, conversation.session_id = (one if type(one) is str else None for one in (user, session))
    if listed and conversation.messages is messages:
        start = text.find(listed[:_LIST_OPENING])
        end = start + len(listed)
        # The list's position is certain only if its text occurs once in the request.
        if text.startswith(listed, start) and text.find(listed, end) < 0:
            conversation.head, conversation.tail = text[: end - 1], text[end - 1 :]
    return conversation


def parse_message_list(value: Any) -> Conversation:
    """Parse an attribute that holds only the messages."""
    if type(messages := parsed(value)) is not list:
        return Conversation()
    if type(value) is str and value.endswith("]"):
        return Conversation(messages, head=value[:-1], tail="]")
    return Conversation(messages)


def _loose_request(payload: Any) -> Conversation:
    """Parse a request that is not one strict JSON object."""
    value = parsed(payload)
    if type(value) is dict and value is not payload:
        return parse_request(value)
    if type(value) is not list:
        is_cut_json = type(value) is str and value.startswith(('{"', '[{"'))
        return Conversation(None if is_cut_json else _message_list(value))
    # Langfuse's LangChain handler appends the tool definitions to the messages, as if they were results.
    end = len(value)
    while (
        end and type(last := value[end - 1]) is dict and last.keys() == {"role", "content"} and last["role"] == "tool"
    ):
        if not _mapping(last["content"]).keys() & {"function", "input_schema", "parameters"}:
            break
        end -= 1
    tools = tool_definitions(as_text([item["content"] for item in value[end:]]))
    return Conversation(_message_list(value[:end]), tools=tools)


def _message_list(given: Any) -> list[Any] | None:
    if not given:
        return None
    if type(given) is not list:
        return [given]
    first = given[0]
    return first if type(first) is list and first and type(first[0]) is dict else given


def parse_response(payload: Any) -> Response:
    body = parsed(payload)
    if type(body) is not dict:
        if type(body) is list:
            return Response(body if body and all(map(is_message, body)) else [{"content": _content(body)}])
        is_cut_json = type(body) is str and body.startswith('{"') and "…[cut " in body
        return Response(None if is_cut_json or body is None else [as_text(body)])
    response = Response(
        None,
        body.get("id"),
        body.get("model") or body.get("model_version") or body.get("modelVersion"),
        None,
        body.get("usage") or body.get("usage_metadata") or body.get("usageMetadata"),
        body.get("service_tier"),
    )
    choices = body.get("choices") or body.get("candidates")
    if choices and type(choices) is list and type(choice := choices[0]) is dict:
        response.messages = [choice.get("message") or choice.get("content") or choice.get("text")]
        response.finish_reason = choice.get("finish_reason") or choice.get("finishReason")
        response.error = choice.get("error")
        if "content" in choice:
            response.messages[:0] = search_items(choice)
    elif type(feedback := first_of(body, "prompt_feedback", "promptFeedback")) is dict:
        response.messages, response.finish_reason = [], first_of(feedback, "block_reason", "blockReason") and "safety"
    elif "generations" in body and type(generation := _head(_head(body["generations"]))) is dict:
        _read_langchain(response, generation, body.get("llm_output"))
    elif "created" in body and _mapping(_head(body.get("data"))).keys() & {"b64_json", "url"}:
        response.messages, response.is_picture = [{"role": "assistant", "images": body["data"]}], True
    elif type(output := body.get("output")) is list:
        response.messages = output
        response.finish_reason = _mapping(body.get("incomplete_details")).get("reason")
        if (status := body.get("status")) in ("failed", "cancelled"):
            response.finish_reason, response.error = status, body.get("error")
    else:
        inner = body.get("message") or (output and _mapping(output).get("message")) or body.get("content")
        response.finish_reason = body.get("stop_reason") or body.get("stopReason") or body.get("finish_reason")
        if type(inner) is dict and is_message(inner):
            response.messages = [inner]
        elif (
            type(inner) is str
            and "finish_reason" in body
            and body.keys() <= {"message", "finish_reason", "tool.result"}
        ):
            response.messages = [{"content": inner}]
        elif is_message(body) or "tool_calls" in body or is_blocks(inner):
            response.messages = [body]
        elif type(body.get("messages")) is list:
            response.messages = body["messages"]
        elif type(error := body.get("error")) is dict and "message" in error and body.keys() <= _ERROR_BODY_KEYS:
            response.error = error
        elif body and not response.usage:
            # This is a structured answer, whose `id` and `model` keys mean something else.
            return Response([as_text(payload)])
    return response


def _content(items: list[Any]) -> Any:
    if items and all(type(item) is dict and ("tool.name" in item or "toolCallId" in item) for item in items):
        return [{"type": "tool_call", **item} for item in items]
    return items if is_blocks(items) else as_text(items)


def _read_langchain(response: Response, generation: dict[str, Any], summary: Any) -> None:
    message = unwrapped(_mapping(generation.get("message")))
    about = _mapping(summary) | _mapping(generation.get("generation_info")) | _mapping(message.get("response_metadata"))
    response.messages = [message or generation.get("text")]
    response.id = about.get("id")
    response.model = about.get("model_name") or about.get("model")
    response.finish_reason = about.get("finish_reason") or about.get("stop_reason")
    response.usage, response.provider_usage = (
        message.get("usage_metadata"),
        about.get("token_usage") or about.get("usage"),
    )
    response.service_tier = about.get("service_tier")


@lru_cache(maxsize=256)
def tool_definitions(text: str | bytes) -> str | None:
    """Normalise any provider's list of tools to JSON with `name`, `description` and `parameters`, sorted by name.

    A tool with MCP annotations also has `hints`.
    """
    listed = parsed(text if isinstance(text, str) else text.decode())
    if type(listed) is not list:
        return None
    tools = []
    for item in listed:
        entry = _mapping(parsed(item))
        entry = _mapping(parsed(entry["json_schema"])) if "json_schema" in entry else entry
        declared = entry.get("function_declarations") or entry.get("functionDeclarations")
        for tool in map(_mapping, declared if type(declared) is list else [entry.get("function") or entry]):
            schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
            if name := tool.get("name") or tool.get("type"):
                kept = {"name": str(name), "description": tool.get("description"), "parameters": parsed(schema)}
                tools.append(kept | ({"hints": hints} if (hints := hints_of(tool) or hints_of(entry)) else {}))
    return canonical(sorted(tools, key=lambda tool: str(tool["name"]))) if tools else None


def _head(items: Any) -> Any:
    return items[0] if type(items) is list and items else None


def _mapping(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}
