"""Calls Claude through the anthropic SDK: at Anthropic, on Amazon Bedrock or on Vertex AI."""

import re
from typing import Any

import anthropic
import httpx2

from trace_eval.base.json_text import canonical
from trace_eval.base.json_types import Json
from trace_eval.llm.api import Api, BatchResults, Reply, failure_of, object_arguments, prefix_id
from trace_eval.llm.clouds import check_aws_credentials, google_credentials
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.dialect import Dialect, Enforcement, Field
from trace_eval.llm.messages import Completion, Request, Usage
from trace_eval.llm.schemas import tool_parameters
from trace_eval.spans.messages import Ending, Message, ToolCall


class AnthropicApi(Api):
    most_in_batch = 100_000, 256_000_000

    def __init__(self, config: ModelConfig, http: httpx2.Client) -> None:
        super().__init__(config, http)
        account, key = config.account, config.api_key
        credential = {} if account else {"X-Api-Key": self.key}
        options: dict[str, Any] = {
            "base_url": config.base_url,
            "timeout": http.timeout,
            "max_retries": 0,
            "http_client": http,
            "default_headers": self.headers(credential, "ANTHROPIC_CUSTOM_HEADERS", anthropic.omit),
            "open_telemetry": False,
        }
        self._sdk: anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex
        if not account:
            self._sdk = anthropic.Anthropic(api_key=self.key, **options)
        elif config.provider == "bedrock":
            if not key:
                check_aws_credentials(account)
            options |= {"api_key": key} if key else account.credentials
            self._sdk = anthropic.AnthropicBedrock(aws_region=account.region, **options)
        else:
            options |= {"access_token": key} if key else {"credentials": google_credentials(account)}
            self._sdk = anthropic.AnthropicVertex(region=account.region, project_id=account.project, **options)

    def body(self, request: Request, dialect: Dialect, max_tokens: int) -> Json:
        messages: list[Json] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            blocks = self.original_parts(message, request) or _blocks(message)
            # The results of parallel calls must share one message, and no message may be empty.
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": list(blocks)})
        body: Json = {"model": self.config.model, "max_tokens": max_tokens, "messages": messages}
        if (system := self.system(request, dialect)).strip():
            mark = {"cache_control": {"type": "ephemeral"}} if Field.CACHE_CONTROL in dialect.fields else {}
            body["system"] = [{"type": "text", "text": system, **mark}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool_parameters(tool.parameters)}
                for tool in request.tools
            ]
        if request.schema and dialect.enforcement is Enforcement.SCHEMA:
            schema = anthropic.transform_schema(request.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def send(self, body: Json) -> Json:
        return dict(self._sdk.messages.with_raw_response.create(**body).http_response.json())

    def read(self, reply: Json, request: Request) -> Reply:
        # The API can write an empty text block, yet refuses one in a request.
        blocks = [block for block in reply["content"] if block.get("text") != ""]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = [ToolCall(block["id"], block["name"], canonical(block["input"])) for block in uses]
        usage = None
        if counts := reply.get("usage"):
            read, written = (counts.get(f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
            usage = Usage(counts["input_tokens"] + read + written, int(counts["output_tokens"]), read, written)
        thinks = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
        original = self.original(blocks, request) if thinks else None
        return Completion(text, calls, usage, original=original), failure_of(reply.get("stop_reason"))

    def scope(self, request: Request) -> str:
        """Claude refuses its own thinking once the system prompt or the tools have changed, as after a handoff."""
        return f"{super().scope(request)} {prefix_id(request)}"

    def start_batch(self, bodies: dict[str, Json]) -> str:
        requests: Any = [{"custom_id": name, "params": body} for name, body in bodies.items()]
        return self._sdk.messages.batches.create(requests=requests).id

    def batch_results(self, batch_id: str) -> tuple[BatchResults, str] | None:
        batch = self._sdk.messages.batches.retrieve(batch_id)
        if batch.processing_status != "ended":
            return None
        if batch.archived_at:
            return {}, "the batch was collected too late, and its results are gone"
        results: BatchResults = {}
        for line in self._sdk.messages.batches.results(batch_id):
            if line.result.type == "succeeded":
                results[line.custom_id] = line.result.message.to_dict(warnings=False)
            elif line.result.type == "errored":
                results[line.custom_id] = line.result.error.error.message
            else:
                results[line.custom_id] = f"the request ended as {line.result.type}"
        return results, "the batch has no result for it"


def _blocks(message: Message) -> list[Json]:
    blocks: list[Json] = [
        {
            "type": "tool_result",
            "tool_use_id": _plain_id(result.call_id),
            "content": result.text or "",
            "is_error": result.ending is Ending.FAILED,
        }
        for result in message.results
    ]
    blocks += [{"type": "text", "text": message.content}] if message.content.strip() else []
    for call in message.calls:
        arguments = object_arguments(call)
        blocks.append({"type": "tool_use", "id": _plain_id(call.id), "name": call.name, "input": arguments})
    return blocks


def _plain_id(call_id: str | None) -> str:
    """Replace the characters that this API refuses in a call id. Ids recorded with other providers can have them."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id or "")
