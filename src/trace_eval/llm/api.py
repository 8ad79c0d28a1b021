"""Defines what the adapters for the providers' APIs have in common."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from typing import Any

import httpx2

from trace_eval.base.json_types import Json
from trace_eval.conventions.endings import finish
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.dialect import Dialect, Enforcement
from trace_eval.llm.messages import Completion, FailureKind, ModelTurn, Original, Request
from trace_eval.llm.schemas import strict_format
from trace_eval.spans.messages import Ending, Message, ToolCall

# Given no key at all, the SDKs would look for one themselves and send it wherever they were pointed.
_NO_KEY = "none"

Reply = tuple[Completion, FailureKind | None]
BatchResults = dict[str, Json | str]
"""This holds each request's reply by its id, or else the reason why it has none."""


class PromptCutError(Exception):
    """The server answered after dropping part of the prompt, so its answer is worthless."""

    def __init__(self, context_tokens: int, *, by_ollama: bool) -> None:
        self.context_tokens, self.by_ollama = context_tokens, by_ollama


class Api(ABC):
    """Makes one attempt at a call. The caller does the retries, because each one must fit the budget."""

    most_in_batch: tuple[int, int]
    """A batch may hold this many requests, and this many bytes."""

    def __init__(self, config: ModelConfig, http: httpx2.Client) -> None:
        self.config, self.http = config, http
        self.key = config.api_key or _NO_KEY

    @abstractmethod
    def body(self, request: Request, dialect: Dialect, max_tokens: int) -> Json: ...

    @abstractmethod
    def send(self, body: Json) -> Json: ...

    @abstractmethod
    def read(self, reply: Json, request: Request) -> Reply: ...

    @abstractmethod
    def start_batch(self, bodies: dict[str, Json]) -> str:
        """Send the bodies under their ids, and return the batch's id."""

    @abstractmethod
    def batch_results(self, batch_id: str) -> tuple[BatchResults, str] | None:
        """Return the results and the reason why any others are missing, or None while the batch runs."""

    def system(self, request: Request, dialect: Dialect) -> str:
        """Return the system prompt, with the schema added unless the provider's server enforces it.

        Other servers may accept a schema and then ignore it.
        """
        is_provider = self.config.run_by == self.config.api or self.config.in_cloud
        if not request.schema or (dialect.enforcement is Enforcement.SCHEMA and is_provider):
            return request.system
        schema = json.dumps(strict_format(request.schema)["schema"], separators=(",", ":"))
        return f"{request.system}\n\nReply with one JSON object and nothing else. Its JSON Schema:\n{schema}".lstrip()

    def original(self, parts: list[Json], request: Request) -> Original:
        return Original(self.scope(request), parts)

    def original_parts(self, message: Message, request: Request) -> list[Json] | None:
        """Return a turn as the model wrote it, if this request may carry it."""
        if isinstance(message, ModelTurn) and message.original.scope == self.scope(request):
            return message.original.parts
        return None

    def scope(self, request: Request) -> str:
        """Name the requests that may carry a reply's reasoning. Only the model that wrote it can read it."""
        return f"{type(self).__name__} {self.config.model}"

    def headers(self, credential: dict[str, str], variable: str, omit: object, *names: str) -> dict[str, Any]:
        """Return overrides that stop headers from the SDK's environment variables going to other endpoints."""
        if self.config.own_endpoint:
            return {}
        custom = [line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n") if ":" in line]
        return dict.fromkeys([*custom, *names], omit) | credential


def prefix_id(request: Request) -> str:
    """Return a name for what precedes the messages, which is the same in all requests that share it."""
    return hashlib.sha256(repr((request.system, request.tools)).encode()).hexdigest()[:32]


def failure_of(stop_reason: str | None) -> FailureKind | None:
    reason, ending = finish(str(stop_reason))
    if reason == "length":
        return FailureKind.CUT_OFF
    if ending is Ending.FILTERED:
        return FailureKind.REFUSED
    return FailureKind.INVALID if ending else None


def object_arguments(call: ToolCall) -> Json:
    """Return the arguments for an API that takes only an object, even if the model wrote something else."""
    given = call.parsed_arguments
    return given if isinstance(given, dict) else {"input": given}
