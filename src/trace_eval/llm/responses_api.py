"""Speaks OpenAI's Responses API. Its reasoning models take tools only there."""

from collections.abc import Iterator

from trace_eval.base.json_text import canonical
from trace_eval.base.json_types import Json
from trace_eval.llm.api import Reply, failure_of, prefix_id
from trace_eval.llm.dialect import Dialect, Enforcement, Field
from trace_eval.llm.messages import Completion, FailureKind, Request
from trace_eval.llm.openai_api import OpenAIApi, function_of, usage_of
from trace_eval.llm.schemas import strict_format
from trace_eval.spans.messages import Message, ToolCall, call_arguments

_FEWEST_TOKENS = 16


class ResponsesApi(OpenAIApi):
    route = "/v1/responses"

    def body(self, request: Request, dialect: Dialect, max_tokens: int) -> Json:
        items = [item for one in request.messages for item in self.original_parts(one, request) or _items(one)]
        # By default the provider would store the prompt and the reply.
        body: Json = {"model": self.config.model, "input": items, "store": False}
        body["max_output_tokens"] = max(max_tokens, _FEWEST_TOKENS)
        if system := self.system(request, dialect):
            prefix: Json = {"type": "input_text", "text": system}
            items.insert(0, {"role": "system", "content": [prefix]})
            if Field.CACHE_KEY in dialect.fields:
                body["prompt_cache_key"] = prefix_id(request)
            # From GPT-5.6 on, only a marked prefix is found again, and the default pays to cache the whole prompt.
            if Field.CACHE_BREAKPOINT in dialect.fields:
                prefix["prompt_cache_breakpoint"] = {"mode": "explicit"}
                body["prompt_cache_options"] = {"mode": "explicit" if request.schema else "implicit"}
        if request.tools:
            # By default this API would rewrite a tool's schema so that every argument is required.
            body["tools"] = [{"type": "function", "strict": False} | function_of(tool) for tool in request.tools]
            if Field.ENCRYPTED_REASONING in dialect.fields:
                body["include"] = ["reasoning.encrypted_content"]
        if request.schema and dialect.enforcement is Enforcement.SCHEMA:
            body["text"] = {"format": {"type": "json_schema"} | strict_format(request.schema)}
        elif request.schema and dialect.enforcement is Enforcement.JSON:
            body["text"] = {"format": {"type": "json_object"}}
        return body

    def read(self, reply: Json, request: Request) -> Reply:
        output = reply["output"]
        said = [item for item in output if item["type"] == "message"]
        answers = [item for item in said if item.get("phase") != "commentary"] or said
        parts = [part for item in answers for part in item["content"]]
        calls = [
            ToolCall(item["call_id"], item["name"], canonical(call_arguments(item["arguments"])))
            for item in output
            if item["type"] == "function_call"
        ]
        failed = None
        if any(part["type"] == "refusal" for part in parts):
            failed = FailureKind.REFUSED
        elif reply.get("status") not in ("completed", None):
            failed = failure_of((reply.get("incomplete_details") or {}).get("reason")) or FailureKind.INVALID
        # Nothing is stored, so the provider could not look up reasoning that came without its content.
        thoughts = [item for item in output if item["type"] == "reasoning"]
        is_whole = thoughts and all(item.get("encrypted_content") or item.get("content") for item in thoughts)
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        original = self.original(output, request) if is_whole else None
        return Completion(text, calls, usage_of(reply, "input", "output"), original=original), failed


def _items(message: Message) -> Iterator[Json]:
    for result in message.results:
        yield {"type": "function_call_output", "call_id": result.call_id, "output": result.text or ""}
    if message.content or not (message.calls or message.results):
        yield {"role": message.role, "content": message.content}
    for call in message.calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments or "{}"}
