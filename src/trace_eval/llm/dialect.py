"""Says how to word a request for one server, and learns from the requests that the server refuses.

A model's name is a good first guess. But gateways and Azure's deployments hide the model behind a name of their own.
"""

import re
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import THINKING_TOKENS

_THINKING_STEPS = (0, THINKING_TOKENS, 4 * THINKING_TOKENS)
_OPENAI_REASONS = re.compile(r"gpt-(?:[5-9]|\d\d(?<!35))|o\d\b")
_NO_BREAKPOINTS = re.compile(r"gpt-(?:[34]|5(?:\.[1-5])?(?![.\d]))|o\d\b")
_FORMAT = re.compile(
    r"response_format|json_schema|json_object|output_config|text\.format|structured.output|grammar|schema is too", re.I
)
_REPLY_LIMIT = re.compile(
    r"max_(?:completion_|output_|new_)?tokens|maxOutputTokens|(?:output|completion) tokens|in the completion"
)
_NAMES_RESPONSES = re.compile(r"/v1/responses|Responses API")
_NO_SUCH_OPERATION = re.compile(r"OperationNotSupported|operation is unsupported|model (?:is )?not supported", re.I)


class Protocol(StrEnum):
    MESSAGES = "messages"
    RESPONSES = "responses"
    CHAT = "chat"
    OLLAMA = "ollama"


class Enforcement(IntEnum):
    """Says how much of a reply's format the server is asked to guarantee."""

    NONE = 0
    JSON = 1
    SCHEMA = 2


class Field(StrEnum):
    """Lists the fields that only some servers take. Each value is a pattern for an error about that field."""

    CACHE_CONTROL = "cache_control|prompt caching"
    CACHE_KEY = "prompt_cache_key"
    CACHE_BREAKPOINT = "prompt_cache_breakpoint|prompt_cache_options"
    ENCRYPTED_REASONING = "encrypted.content"
    COMPLETION_LIMIT = "max_completion_tokens"
    REASONING_CONTENT = "reasoning_content"
    THOUGHT_SIGNATURE = "thought_signature|extra_content"


# A server that demands one of these names it in its error, as does a server that refuses it.
_DEMANDED = {Field.COMPLETION_LIMIT, Field.REASONING_CONTENT, Field.THOUGHT_SIGNATURE}


@dataclass(frozen=True)
class Dialect:
    protocol: Protocol
    enforcement: Enforcement
    fields: frozenset[Field]
    thinking_tokens: int = THINKING_TOKENS
    most_thinking_tokens: int = _THINKING_STEPS[-1]
    settled: frozenset[Field | Protocol] = frozenset()
    """These were tried and changed once. They are not changed back, so that the learning ends."""

    def after_refusal(self, status: int, error: str, *, has_schema: bool) -> "Dialect | None":
        """Return the wording that this error asks for, or None if it is about something else."""
        no_route = status in (404, 405, 501) or (status == 400 and _NO_SUCH_OPERATION.search(error))
        if self.protocol in (Protocol.RESPONSES, Protocol.OLLAMA) and no_route and not _FORMAT.search(error):
            return self.speaking(Protocol.CHAT)
        if status not in (400, 404, 422, 500, 501):
            return None
        if self.protocol is Protocol.CHAT and _NAMES_RESPONSES.search(error):
            return self.speaking(Protocol.RESPONSES)
        for field in Field:
            is_open = field not in self.settled and (field in self.fields) != (field in _DEMANDED)
            if is_open and re.search(field, error, re.I):
                return replace(self, fields=self.fields ^ {field}, settled=self.settled | {field})
        if has_schema and self.enforcement and _FORMAT.search(error):
            return replace(self, enforcement=Enforcement(self.enforcement - 1))
        return None

    def speaking(self, protocol: Protocol) -> "Dialect | None":
        return (
            None
            if protocol in self.settled
            else replace(self, protocol=protocol, settled=self.settled | {self.protocol})
        )

    def with_more_thinking(self) -> "Dialect | None":
        steps = [step for step in _THINKING_STEPS if self.thinking_tokens < step <= self.most_thinking_tokens]
        return replace(self, thinking_tokens=steps[0]) if steps else None

    def with_less_thinking(self, status: int, error: str) -> "Dialect | None":
        """Return a lower limit on the reply, if the error says that the limit is more than the server allows."""
        steps = [step for step in _THINKING_STEPS if step < self.thinking_tokens]
        if steps and status in (400, 402, 413, 422) and _REPLY_LIMIT.search(error):
            return replace(self, thinking_tokens=steps[-1], most_thinking_tokens=steps[-1])
        return None


def first_dialect(config: ModelConfig) -> Dialect:
    model, is_azure = config.model.lower(), config.provider == "azure"
    is_openai = is_azure or "openai" in (config.run_by, config.made_by)
    is_deepseek = "deepseek" in (config.provider, config.run_by)
    if config.api == "anthropic":
        return Dialect(Protocol.MESSAGES, Enforcement.SCHEMA, frozenset({Field.CACHE_CONTROL}))
    if config.provider == "ollama":
        protocol = Protocol.OLLAMA
    elif is_azure or config.run_by == "openai" or _OPENAI_REASONS.match(model):
        protocol = Protocol.RESPONSES
    else:
        protocol = Protocol.CHAT
    fields = {
        Field.CACHE_KEY: is_openai,
        Field.CACHE_BREAKPOINT: not _NO_BREAKPOINTS.match(model),
        Field.ENCRYPTED_REASONING: not model.startswith(("gpt-3", "gpt-4")),
        Field.COMPLETION_LIMIT: is_openai,
        Field.REASONING_CONTENT: is_deepseek,
        Field.THOUGHT_SIGNATURE: "gemini" in model,
    }
    return Dialect(
        protocol,
        Enforcement.JSON if is_deepseek else Enforcement.SCHEMA,
        frozenset(field for field, is_sent in fields.items() if is_sent),
        # At OpenAI, a 404 means that the model is unknown.
        settled=frozenset({Protocol.CHAT} if config.run_by == "openai" else ()),
    )
