"""Speaks Ollama's own API. Its chat completions cannot set the context's size, and cut a long prompt in silence."""

import json
import secrets
from collections.abc import Iterator
from functools import cached_property

import httpx2
import openai

from trace_eval.base.json_text import canonical
from trace_eval.base.json_types import Json
from trace_eval.llm.api import PromptCutError, Reply, failure_of, object_arguments
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.dialect import Dialect, Enforcement
from trace_eval.llm.messages import Completion, Request, Usage
from trace_eval.llm.openai_api import OpenAIApi, function_of
from trace_eval.llm.prompt_text import estimate_tokens
from trace_eval.llm.schemas import strict_format
from trace_eval.spans.messages import Message, ToolCall

_CONTEXT_STEP = 8192


class OllamaApi(OpenAIApi):
    def __init__(self, config: ModelConfig, http: httpx2.Client) -> None:
        super().__init__(config, http)
        self._root = config.base_url.removesuffix("/v1")
        self._context = 0
        """This only grows, and in large steps, because each change makes Ollama load the model again."""

    def body(self, request: Request, dialect: Dialect, max_tokens: int) -> Json:
        names = {call.id: call.name for message in request.messages for call in message.calls}
        messages = [
            part for one in request.messages for part in self.original_parts(one, request) or _messages(one, names)
        ]
        if system := self.system(request, dialect):
            messages.insert(0, {"role": "system", "content": system})
        body: Json = {"model": self.config.model, "messages": messages, "options": {"num_predict": max_tokens}}
        # With these, Ollama refuses a prompt that does not fit, and drops none of it while it writes.
        body |= {"stream": False, "truncate": False, "shift": False}
        if request.tools:
            body["tools"] = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
        if request.schema and dialect.enforcement:
            is_schema = dialect.enforcement is Enforcement.SCHEMA
            body["format"] = strict_format(request.schema)["schema"] if is_schema else "json"
        return body

    def send(self, body: Json) -> Json:
        needed = estimate_tokens(json.dumps(body, ensure_ascii=False)) + body["options"]["num_predict"]
        self._context = max(self._context, -(-needed // _CONTEXT_STEP) * _CONTEXT_STEP)
        context = min(self._context, self._largest_context or self._context)
        reply = self.post(f"{self._root}/api/chat", body | {"options": body["options"] | {"num_ctx": context}})
        # Versions before 0.12.6 cut the prompt all the same.
        read = reply.get("prompt_eval_count", 0)
        if read >= context or (read + reply.get("eval_count", 0) > context and reply.get("done_reason") != "length"):
            raise PromptCutError(context, by_ollama=False)
        return reply

    def read(self, reply: Json, request: Request) -> Reply:
        message = reply["message"]
        calls = [
            ToolCall(
                call.get("id") or f"call_{secrets.token_hex(4)}",
                call["function"]["name"],
                canonical(call["function"]["arguments"]),
            )
            for call in message.get("tool_calls") or []
        ]
        usage = Usage(reply.get("prompt_eval_count", 0), reply.get("eval_count", 0))
        original = self.original([message], request) if message.get("thinking") else None
        turn = Completion(message.get("content") or "", calls, usage, original=original)
        return turn, failure_of(reply.get("done_reason"))

    @cached_property
    def _largest_context(self) -> int | None:
        """Ask what the model was trained for, since Ollama gives no more than that and does not say so."""
        try:
            about = self.post(f"{self._root}/api/show", {"model": self.config.model}).get("model_info") or {}
        except openai.APIStatusError:
            return None  # The call itself will say what is wrong, if anything is.
        return about.get(f"{about.get('general.architecture')}.context_length")


def _messages(message: Message, tool_names: dict[str | None, str | None]) -> Iterator[Json]:
    for result in message.results:
        about = {"tool_call_id": result.call_id, "tool_name": tool_names.get(result.call_id)}
        yield {"role": "tool", "content": result.text or ""} | about
    if message.calls:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": object_arguments(call)}}
            for call in message.calls
        ]
        yield {"role": message.role, "content": message.content, "tool_calls": calls}
    elif message.content or not message.results:
        yield {"role": message.role, "content": message.content}
