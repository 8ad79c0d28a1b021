"""Defines typed rows for the tables that describe a run. docs/tables.md explains the columns."""

from datetime import datetime

from msgspec import Struct

from trace_eval.spans.messages import CallType


class Run(Struct, gc=False):
    run_id: str
    service: str | None
    agent: str | None
    version: str | None
    environment: str | None
    origin: str
    task: str | None
    session_id: str | None
    user_id: str | None
    metadata: str | None
    prompt_hash: str | None
    started_at: datetime | None
    duration_s: float | None
    model: str | None
    llm_calls: int | None
    tool_calls: int | None
    failed_tool_calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cost_usd: float | None
    input: str | None
    output: str | None
    complete: bool
    steps: int
    turns: int
    has_content: bool
    crashed: bool
    ended: bool
    priced_usd: float | None
    unpriced_calls: int
    cut_spans: int
    tools_hash: str | None
    trace_state: str | None
    transcript: int | None
    reasoning_tokens: int | None
    ending: str
    outcome: str | None
    risk: float | None
    finished: bool
    weight: float
    p_failed: float | None


class Step(Struct, gc=False):
    run_id: str
    step: int
    span_id: str | None
    kind: str
    name: str
    started_at: datetime | None
    duration_s: float | None
    input: str | None
    output: str | None
    failed: bool | None
    error: str | None
    caused_by: int | None
    agent: str | None
    parent_step: int | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    cache_saved_usd: float | None
    finish_reason: str | None
    call_id: str | None
    prompt_hash: str | None
    tools_hash: str | None
    history: str | None
    has_content: bool
    ending: str | None
    purpose: str
    call_type: str | None
    priced_usd: float | None
    reasoning: str | None
    first_token_s: float | None
    response_id: str | None

    @property
    def is_side_call(self) -> bool:
        """Whether this is a call to a guardrail, a judge or the like, which costs money but is not the agent's work."""
        return self.purpose != "agent"

    @property
    def is_function_call(self) -> bool:
        """Whether the model made this call through the provider's tool API, for the application to answer."""
        return self.kind in ("tool", "handoff") and self.call_type in (None, CallType.FUNCTION)


class Finding(Struct, gc=False):
    run_id: str
    step: int | None
    span_id: str | None
    rule: str
    category: str
    severity: int
    evidence: str | None
    problem_id: str
    title: str
    fix: str | None
    detail: str | None
    source: str


class Score(Struct, gc=False):
    run_id: str
    name: str
    value: float | None
    comment: str | None
    scored_at: datetime | None
    label: str | None
    passed: bool | None
    source: str
    details: str | None


class Review(Struct, gc=False):
    run_id: str
    model: str | None
    reviewed_at: datetime | None
    p_failed: float
    failed: bool
    summary: str | None


class AgentError(Struct, gc=False):
    """A row of `errors`."""

    run_id: str
    step: int | None
    span_id: str | None
    name: str | None
    error: str | None


class ContrastRow(Struct, gc=False):
    run_id: str
    step: int | None
    compared_with: str
    evidence: str
