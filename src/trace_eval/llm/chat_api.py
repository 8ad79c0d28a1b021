"""Speaks OpenAI's chat completions, which most other servers implement."""

from collections.abc import Iterator

from trace_eval.base.json_text import canonical
from trace_eval.base.json_types import Json
from trace_eval.llm.api import PromptCutError, Reply, failure_of, prefix_id
from trace_eval.llm.dialect import Dialect, Enforcement, Field
from trace_eval.llm.messages import Completion, FailureKind, Request, Usage
from trace_eval.llm.openai_api import OpenAIApi, function_of, usage_of
from trace_eval.llm.schemas import strict_format
from trace_eval.spans.messages import Message, ToolCall, call_arguments

# DeepSeek, OpenRouter and Gemini put the model's reasoning here, and want it back.
_REASONING = ("reasoning_content", "reasoning_details", "extra_content")
# Google documents this signature for a call that Gemini did not write, such as a recorded one.
_NOT_SIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_MOST_BYTES_PER_TOKEN = 6
_SMALLEST_CONTEXT = 1000


class ChatApi(OpenAIApi):
    route = "/v1/chat/completions"

    def body(self, request: Request, dialect: Dialect, max_tokens: int) -> Json:
        messages = [
            part
            for message in request.messages
            for part in self.original_parts(message, request) or _messages(message, dialect)
        ]
        if Field.REASONING_CONTENT in dialect.fields:
            messages = [{"reasoning_content": ""} | one if one["role"] == "assistant" else one for one in messages]
        if system := self.system(request, dialect):
            messages.insert(0, {"role": "system", "content": system})
        model = self.config.model
        body: Json = {
            "model": f"google/{model}" if self.config.provider == "vertex" and "/" not in model else model,
            "messages": messages,
            "max_completion_tokens" if Field.COMPLETION_LIMIT in dialect.fields else "max_tokens": max_tokens,
        }
        if system and Field.CACHE_KEY in dialect.fields:
            body["prompt_cache_key"] = prefix_id(request)
        if request.tools:
            body["tools"] = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
        if request.schema and dialect.enforcement is Enforcement.SCHEMA:
            body["response_format"] = {"type": "json_schema", "json_schema": strict_format(request.schema)}
        elif request.schema and dialect.enforcement is Enforcement.JSON:
            body["response_format"] = {"type": "json_object"}
        return body

    def read(self, reply: Json, request: Request) -> Reply:
        choice, usage = reply["choices"][0], usage_of(reply, "prompt", "completion")
        if usage and not (self.config.run_by or self.config.in_cloud):
            self._check_whole(request, usage, reply)
        message = choice["message"]
        asked = [call for call in message.get("tool_calls") or [] if call.get("type") != "custom"]
        calls = [
            ToolCall(call.get("id"), call["function"]["name"], canonical(call_arguments(call["function"]["arguments"])))
            for call in asked
        ]
        turn = {"role": "assistant", "content": message.get("content") or (None if asked else "")}
        turn |= {"tool_calls": asked} if asked else {}
        turn |= {name: message[name] for name in _REASONING if message.get(name) is not None}
        thinks = any(name in part for part in (turn, *asked) for name in _REASONING)
        text, original = message.get("refusal") or message.get("content") or "", self.original([turn], request)
        failed = FailureKind.REFUSED if message.get("refusal") else failure_of(choice.get("finish_reason"))
        return Completion(str(text), calls, usage, original=original if thinks else None), failed

    def _check_whole(self, request: Request, usage: Usage, reply: Json) -> None:
        """Raise if the server cut the prompt to its context. This protocol has no field that says so.

        Any two of three signs count: the server is Ollama, the count of tokens is about a power of two as contexts
        are, and the count is too low for the text.
        """
        tokens = usage.input_tokens
        texts = [request.system, *(message.text for message in request.messages)]
        texts += [result.text or "" for message in request.messages for result in message.results]
        is_ollama = self.config.provider == "ollama" or reply.get("system_fingerprint") == "fp_ollama"
        is_round = any(abs(tokens - 2**power) <= 5 for power in range(10, 19))
        is_low = len(" ".join(" ".join(texts).split()).encode()) > _MOST_BYTES_PER_TOKEN * tokens
        if tokens > _SMALLEST_CONTEXT and is_ollama + is_round + is_low >= 2:
            raise PromptCutError(tokens, by_ollama=is_ollama)


def _messages(message: Message, dialect: Dialect) -> Iterator[Json]:
    for result in message.results:
        yield {"role": "tool", "content": result.text or "", "tool_call_id": result.call_id}
    if message.calls:
        calls: list[Json] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments or "{}"}}
            for call in message.calls
        ]
        if Field.THOUGHT_SIGNATURE in dialect.fields:
            calls[0] |= _NOT_SIGNED
        yield {"role": message.role, "content": message.content or None, "tool_calls": calls}
    elif message.content or not message.results:
        yield {"role": message.role, "content": message.content}
