"""Calls a model through the openai SDK's chat completions API, which other servers also implement."""

from collections.abc import Iterator

import openai

from trace_eval.base.json_text import canonical
from trace_eval.base.json_types import Json
from trace_eval.llm.api import Api, Enforcement
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import Completion, FailureKind, Request, Usage
from trace_eval.llm.schemas import strict_format
from trace_eval.spans.messages import Message, ToolCall, call_arguments

_FAILED_STOPS = {"content_filter": FailureKind.REFUSED, "length": FailureKind.CUT_OFF}


class OpenAIApi(Api):
    def __init__(self, config: ModelConfig, timeout: float) -> None:
        super().__init__(config, timeout)
        credential = {"Authorization": f"Bearer {self.key}"}
        account = ("OpenAI-Organization", "OpenAI-Project")
        self._sdk = openai.OpenAI(
            api_key=self.key,
            base_url=config.base_url,
            timeout=self.http.timeout,
            max_retries=0,
            http_client=self.http,
            default_headers=self.headers(credential, "OPENAI_CUSTOM_HEADERS", openai.omit, *account),
        )

    def body(self, request: Request, enforcement: Enforcement) -> Json:
        messages = [body for message in request.messages for body in _messages(message)]
        if system := self.system(request, enforcement):
            messages.insert(0, {"role": "system", "content": system})
        # OpenAI's newer models refuse `max_tokens`, and many other servers know nothing else.
        is_openai = "openai" in (self.config.run_by, self.config.made_by)
        body: Json = {
            "model": self.config.model,
            "messages": messages,
            "max_completion_tokens" if is_openai else "max_tokens": request.max_tokens,
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.schema and enforcement is Enforcement.SCHEMA:
            body["response_format"] = {"type": "json_schema", "json_schema": strict_format(request.schema)}
        elif request.schema and enforcement is Enforcement.JSON:
            body["response_format"] = {"type": "json_object"}
        return body

    def send(self, body: Json) -> tuple[Completion, FailureKind | None]:
        reply = self._sdk.chat.completions.create(**body)
        choice, usage = reply.choices[0], None
        message = choice.message
        asked = [call for call in message.tool_calls or [] if call.type != "custom"]
        calls = [
            ToolCall(call.id, call.function.name, canonical(call_arguments(call.function.arguments))) for call in asked
        ]
        if (counts := reply.usage) and counts.prompt_tokens:
            cache = counts.prompt_tokens_details
            read, written = (getattr(cache, name, 0) or 0 for name in ("cached_tokens", "cache_write_tokens"))
            usage = Usage(int(counts.prompt_tokens), int(counts.completion_tokens), read, written)
        failed = FailureKind.REFUSED if message.refusal else _FAILED_STOPS.get(choice.finish_reason)
        return Completion(str(message.refusal or message.content or ""), calls, usage), failed


def _messages(message: Message) -> Iterator[Json]:
    for result in message.results:
        yield {"role": "tool", "content": result.text or "", "tool_call_id": result.call_id}
    if message.calls:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments or "{}"}}
            for call in message.calls
        ]
        yield {"role": message.role, "content": message.content or None, "tool_calls": calls}
    elif message.content or not message.results:
        yield {"role": message.role, "content": message.content}
