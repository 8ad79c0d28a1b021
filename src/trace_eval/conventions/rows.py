"""Defines the rows that spans become. `queries/model` builds every table from these."""

from enum import IntEnum
from inspect import get_annotations
from typing import get_args

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from trace_eval.spans.messages import CallType, ToolResult

_REMEMBERED_TEXTS = 256


def digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode()) >> 1


class Opening(IntEnum):
    """Says where a model call's new user message comes in the conversation."""

    FIRST = 0
    """The model has not replied in this conversation yet."""
    NEXT_TURN = 1
    AFTER_CALLS = 2
    """The message comes with tool results, or is one. It counts as a person's turn only at the start of a run."""


class SpanRow(Struct, gc=False):
    """Holds what analysis needs of one span. A model call's row holds only what is new at that call."""

    row: int
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    scope: str | None
    attribute_count: int
    kind: str | None = None
    ending: str | None = None
    """This is set if the span did not end well."""
    error: str | None = None
    """This is set if the span failed, though it may be empty."""
    ambiguous: bool | None = None
    """The ending comes from a result that may describe what was looked up, and not the call."""
    purpose: str | None = None
    purpose_guessed: bool | None = None
    """`purpose` is set if the span is or contains a side call. `purpose_guessed` is set if that is inferred."""
    resumes: bool | None = None
    """The span resumes a run that paused."""
    refuses: bool | None = None
    """The span records that a person refused tool calls. Its parts name those calls."""
    graph_node: bool | None = None
    """The span is a node of a graph, so its parent is that graph."""
    input: str | None = None
    output: str | None = None
    reasoning: str | None = None
    input_digest: int | None = None
    output_digest: int | None = None
    """For a model call, this is set if the reply was recorded."""
    plain_input: bool | None = None
    plain_output: bool | None = None
    """These say whether a wrapper's input and output are plain text, as opposed to a framework's state."""
    call_id: str | None = None
    agent: str | None = None
    model: str | None = None
    answering_model: bool | None = None
    provider: str | None = None
    service_tier: str | None = None
    response_id: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    reasoning_tokens: int | None = None
    extra_usage: str | None = None
    """This JSON holds what else the price depends on, such as audio or image tokens, searches and further rounds."""
    stated_cost: float | None = None
    """This is zero only for a reply that came from the application's cache."""
    first_token_s: float | None = None
    prompt: int | None = None
    tools: int | None = None
    """`prompt` and `tools` are digests of the system prompt and the tool definitions, which are stored as texts."""
    turn: int | None = None
    earlier_turn: int | None = None
    """These are digests of the latest user message, and of the latest one before the model's last reply."""
    opens_turn: int | None = None
    """This is an `Opening`, and is set if the call has a new user message."""
    history: str | None = None
    """If the call opens a chat turn, this is the earlier conversation, as `encode_messages` writes it."""
    session_id: str | None = None
    user_id: str | None = None
    service: str | None = None
    instance: str | None = None
    version: str | None = None
    environment: str | None = None
    origin: str | None = None
    task: str | None = None
    metadata: str | None = None
    trace_state: str | None = None
    transcript: int | None = None
    cut: bool | None = None
    """The sender dropped some of the span's attributes."""
    unjudged: bool | None = None
    """This tool span would look the same if the call had failed."""
    unended: bool | None = None
    """The span has a start, but its end was not recorded."""
    hides_calls: bool | None = None
    """The span may hold tool calls that could not be read."""


class PartRow(Struct, gc=False):
    """Holds a tool call that a model asked for, or a tool result that it was shown."""

    row: int
    is_result: bool
    position: int
    call_id: str | None
    name: str | None
    text: str | None
    digest: int | None
    call_type: str | None = None
    """This is None for ordinary function calls and their results."""
    doubtful: bool = False
    """A call written as text may be only code shown to the user, or a result's ending is ambiguous."""
    in_reply: bool = False
    """The result came with the model's reply, as when the provider ran the tool."""
    ending: str | None = None
    error: str | None = None


class TextRow(Struct, gc=False):
    digest: int
    text: str


class LogRow(Struct, gc=False):
    trace_id: str
    span_id: str
    time_ns: int
    position: int
    name: str
    body: str | None
    attributes: str


class ScoreRow(Struct, gc=False):
    target: str
    """This is a run id, or the id of any trace in the run."""
    name: str
    value: float | None
    label: str | None
    passed: bool | None
    comment: str | None
    time_ns: int | None
    transcript: int | None = None
    response_id: str | None = None
    """This is the id of the model reply that was scored. It identifies the run if `target` does not."""
    source: str = "user"
    details: str | None = None


class StatedRow(Struct, gc=False):
    """Holds the figures that an export states for one span, to compare with ours."""

    row: int
    trace_id: str
    span_id: str
    source: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    duration_s: float | None


ROW_TYPES: dict[str, type[Struct]] = {
    "spans": SpanRow,
    "parts": PartRow,
    "texts": TextRow,
    "logs": LogRow,
    "scores": ScoreRow,
    "stated": StatedRow,
}


def column_types(row_type: type[Struct]) -> dict[str, type]:
    return {name: (get_args(kind) or (kind,))[0] for name, kind in get_annotations(row_type).items()}


class Rows(Struct):
    spans: list[SpanRow] = field(default_factory=list)
    parts: list[PartRow] = field(default_factory=list)
    texts: list[TextRow] = field(default_factory=list)
    logs: list[LogRow] = field(default_factory=list)
    scores: list[ScoreRow] = field(default_factory=list)
    stated: list[StatedRow] = field(default_factory=list)
    digests: dict[str, int] = field(default_factory=dict)

    def add_results(
        self, span: SpanRow, results: list[ToolResult], call_type: CallType | None = None, in_reply: bool = False
    ) -> None:
        self.parts += [
            PartRow(
                *(span.row, True, position, result.call_id, result.name, result.text, None, call_type),
                *(result.ambiguous, in_reply, result.ending, result.error),
            )
            for position, result in enumerate(results)
        ]

    def keep_once(self, text: str) -> int:
        known = self.digests.get(text)
        if known is None:
            if len(self.digests) >= _REMEMBERED_TEXTS:
                self.digests.clear()
            known = self.digests[text] = digest(text)
            self.texts.append(TextRow(known, text))
        return known
