"""Defines requests to a model and their outcomes, in one shape for every provider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct

from trace_eval.base.json_types import Json
from trace_eval.spans.messages import Message, ToolCall

if TYPE_CHECKING:
    from pydantic import BaseModel

Shape = TypeVar("Shape", bound="BaseModel")
DEFAULT_MAX_TOKENS = 4096
THINKING_TOKENS = 8192
"""Providers count a model's thinking against the limit on its reply, so a request allows this much more."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    """This count includes cache reads and writes."""
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    max_tokens: int
    tools: Sequence[Tool] = ()
    schema: "type[BaseModel] | None" = None
    exact_limit: bool = False
    """`max_tokens` is sent as it is, with no room added for thinking."""


@dataclass(frozen=True)
class Original:
    """Holds a turn as the provider sent it. Providers want its signed reasoning back unchanged after a tool call."""

    scope: str
    parts: list[Json]


class ModelTurn(Message, kw_only=True):
    original: Original


@dataclass(frozen=True)
class Completion:
    """A model's reply. Usage and cost are None when unknown."""

    text: str
    tool_calls: Sequence[ToolCall]
    usage: Usage | None
    cost_usd: float | None = None
    original: Original | None = field(default=None, repr=False)

    @property
    def message(self) -> Message:
        if self.original:
            return ModelTurn("assistant", self.text, list(self.tool_calls), original=self.original)
        return Message("assistant", self.text, list(self.tool_calls))


@dataclass(frozen=True)
class Question(Generic[Shape]):
    system: str
    prompt: str
    schema: type[Shape]
    validate: Callable[[Shape], str | None] | None = None
    """This returns a message that tells the model what is wrong with a reply, or None. It may run in any thread."""
    max_tokens: int = DEFAULT_MAX_TOKENS
    """This limits the reply that is read. Room for the model's thinking is added to it."""


@dataclass(frozen=True)
class Answer(Generic[Shape]):
    value: Shape
    attempts: int
    """This is 1, or 2 if the model was asked again, or 0 if the reply came from the cache."""


class FailureKind(StrEnum):
    REFUSED = "refused"
    CUT_OFF = "cut_off"
    INVALID = "invalid"
    PROVIDER_ERROR = "provider_error"
    OVER_BUDGET = "over_budget"


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    reason: str
    """This is a sentence to show to the user."""
    turn: Completion | None = None
    """This holds what the model wrote, if it refused or was cut off."""
    prompt_too_long: bool = False
    """The provider said that the request does not fit the model's context."""
    affects_all: bool = False
    """The server cannot be reached, refuses the key or lacks the model, so other calls would fail in the same way."""


class SubmittedBatch(Struct, frozen=True):
    """Holds what a later process needs to collect a batch."""

    id: str
    provider: str
    model: str
    keys: list[str]
    """These name the questions that were sent, in order."""
    expected_usd: float | None
    most_usd: float


class NotSentError(Exception):
    """This is raised in place of a request that was still waiting when the user interrupted the command."""
