"""Reaches a server through the openai SDK. Its subclasses speak the protocols that the SDK can carry."""

import json
from functools import partial
from typing import Any, Literal

import httpx2
import openai

from trace_eval.base.json_types import Json
from trace_eval.llm.api import Api, BatchResults
from trace_eval.llm.clouds import google_credentials, google_token
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import Tool, Usage
from trace_eval.llm.schemas import tool_parameters

_ENDED = ("completed", "failed", "expired", "cancelled")


class OpenAIApi(Api):
    most_in_batch = 50_000, 200_000_000
    route: Literal["/v1/chat/completions", "/v1/responses"]

    def __init__(self, config: ModelConfig, http: httpx2.Client) -> None:
        super().__init__(config, http)
        url = config.base_url
        key: Any = self.key
        credential = {"Authorization": f"Bearer {self.key}"}
        if config.provider == "azure" and config.api_key and config.api_key.count(".") != 2:
            credential["api-key"] = self.key  # An Entra token, which has three parts, goes only as a bearer token.
        if account := config.account:
            url += f"/projects/{account.project}/locations/{account.region}/endpoints/openapi"
            if not config.api_key:
                key, credential = partial(google_token, google_credentials(account)), {}
        names = ("OpenAI-Organization", "OpenAI-Project")
        headers = self.headers(credential, "OPENAI_CUSTOM_HEADERS", openai.omit, *names)
        self._sdk = openai.OpenAI(
            api_key=key, base_url=url, timeout=http.timeout, max_retries=0, http_client=http, default_headers=headers
        )

    def send(self, body: Json) -> Json:
        return self.post(self.route.removeprefix("/v1"), body)

    def post(self, path: str, body: Json) -> Json:
        reply: Any = self._sdk.post(path, body=body, cast_to=object)
        return dict(reply)

    def start_batch(self, bodies: dict[str, Json]) -> str:
        lines = (
            {"custom_id": name, "method": "POST", "url": self.route, "body": body} for name, body in bodies.items()
        )
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        file = self._sdk.files.create(file=("trace-eval.jsonl", content), purpose="batch")
        return self._sdk.batches.create(input_file_id=file.id, endpoint=self.route, completion_window="24h").id

    def batch_results(self, batch_id: str) -> tuple[BatchResults, str] | None:
        batch = self._sdk.batches.retrieve(batch_id)
        if batch.status not in _ENDED:
            return None
        results: BatchResults = {}
        # A batch that expired or was cancelled has files too, with the replies that were paid for.
        for file_id in filter(None, (batch.error_file_id, batch.output_file_id)):
            for line in map(json.loads, filter(bytes.strip, self._sdk.files.content(file_id).content.splitlines())):
                response = line.get("response") or {}
                body = response.get("body") or {}
                error = line.get("error") or body.get("error") or {}
                results[line["custom_id"]] = body if response.get("status_code") == 200 else str(error.get("message"))
        errors = [error.message or "" for error in (batch.errors and batch.errors.data) or ()]
        return results, " ".join([f"the batch ended as {batch.status}.", *errors[:1]])


def function_of(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool_parameters(tool.parameters)}


def usage_of(reply: Json, sent: str, received: str) -> Usage | None:
    counts = reply.get("usage") or {}
    if not (input_tokens := int(counts.get(f"{sent}_tokens") or 0)):
        return None
    # Gemini and Grok count their thinking in the total alone.
    output_tokens = max(int(counts[f"{received}_tokens"]), int(counts.get("total_tokens") or 0) - input_tokens)
    cache = counts.get(f"{sent}_tokens_details") or {}
    return Usage(input_tokens, output_tokens, cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0)
