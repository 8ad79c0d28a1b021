"""Defines the result of `drift` and its parts. Each is also the dict that `--format json` writes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from trace_eval.base.json_types import Json
from trace_eval.base.results import GateResult, Result, optional

DriftVerdict = Literal["regressed", "inconclusive", "changed", "unchanged"]
Status = Literal["regressed", "inconclusive", "changed", "unchanged", "improved", "not_measured"]
Unit = Literal["rate", "relative", "absolute"]
"""A change of 0.1 is 10 points of a `rate`, or 10% where it is `relative`."""


class Change(Result):
    """Describes how one measure differs between the two sides."""

    measure: str
    status: Status
    unit: Unit = "rate"
    agent: str | None = None
    """This is None if the change covers all agents together."""
    subject: str | None = None
    """This names the tool, problem, check or score that the measure is about."""
    before: float | None = None
    after: float | None = None
    change: float | None = None
    interval: list[float] | None = None
    reason: str | None = None
    runs_needed: int | None = None
    confidence: float | None = optional(default=None)
    margin: float = optional(default=0.0)
    """This is the smallest rise that matters, for a measure that can block."""
    coverage: float | None = optional(default=None)
    """This is the share of current runs for which the measure is known."""
    effective_runs: list[float] | None = optional(default=None)
    """For a rate that a model found, this says how many runs of a plain random sample each side is worth."""
    examples: Sequence[str] = optional(default=())
    problem_id: str | None = optional(default=None)
    unpaired: "Change | None" = optional(default=None)
    """This describes a worsening in current runs that the figures above omit, as the baseline lacks their task or
    agent.
    """
    at: datetime | None = optional(default=None)
    """This says when the change happened. It is set only with `over_time`."""


class Difference(Result):
    """Describes one way in which a run does not repeat the baseline, in an exact comparison."""

    measure: str
    summary: str
    call: int | None = None
    """This is the index of the tool call in the current run, counted from 0."""
    before: Any = None
    after: Any = None
    similarity: float | None = optional(default=None)
    diff: str | None = optional(default=None)
    status: Status = optional(default="regressed")
    agent: str = optional(default="")
    task: str = optional(default="")
    examples: Sequence[str] = optional(default=())


class TaskResult(Result):
    """Gives the status of one task in an exact comparison."""

    agent: str
    task: str
    status: Status
    reason: str | None = None
    changes: int = 0


class Cause(Result):
    """Describes something that differs between the sides, or a step or task that got worse."""

    kind: str
    agent: str
    summary: str
    before: Any = None
    after: Any = None
    examples: Sequence[str]
    diff: str | None = optional(default=None)
    added: Sequence[str] = optional(default=())
    removed: Sequence[str] = optional(default=())
    edited: Sequence[str] = optional(default=())
    subject: str | None = optional(default=None)
    figure: str | None = optional(default=None)
    """This names what `before` and `after` measure, if the cause is a step or a tool."""
    share: float | None = optional(default=None)
    at: datetime | None = optional(default=None)


class SpendSplit(Result):
    """Gives the change in total cost, in dollars, and the five parts that add up to it."""

    before: float
    after: float
    change: float
    volume: float
    mix: float
    model: float
    tokens: float
    cache: float
    estimated: bool


class SideSummary(Result):
    """Summarises the baseline or the current runs."""

    name: str | None
    runs: int
    estimated_runs: int | None
    """This estimates how many runs there were before sampling."""
    tasks: int
    first_run: datetime | None
    last_run: datetime | None
    skipped: int
    rule_errors: list[Json]


class Assessment(Result):
    """Gives the verdict on two sets of runs, without the causes."""

    verdict: DriftVerdict
    reason: str
    runs_needed: int | None
    changes: list[Change]
    measures: list[Change]


class ChangePoint(Assessment):
    """Marks a moment at which behaviour changed, and compares the period after it with the period before."""

    at: datetime
    first_run_id: str
    runs_before: int
    runs_after: int
    causes: Sequence[Cause] = optional(default=())
    spend: SpendSplit | None = optional(default=None)


class DriftResult(GateResult):
    """Says whether an agent got worse, and what changed. It is true only if `trace-eval drift` would exit with 0."""

    verdict: DriftVerdict
    reason: str
    runs_needed: int | None = optional(default=None)
    changes: Sequence[Change | Difference]
    """Each is a `Difference` in an exact comparison, and a `Change` otherwise."""
    change_points: Sequence[ChangePoint] = optional(default=())
    measures: Sequence[Change] = optional(default=())
    """This lists the measures that can block, whether or not they changed."""
    repeats_needed: int | None = optional(default=None)
    causes: Sequence[Cause]
    spend: SpendSplit | None = optional(default=None)
    tasks: Sequence[TaskResult] = optional(default=())
    notes: list[str]
    baseline: SideSummary | None = optional(default=None)
    current: SideSummary
    paired_tasks: int = optional(default=0)
    mode: Literal["statistical", "exact", "over_time"]
    settings: dict[str, float]
    diagnosis: Json | None = optional(default=None)

    # The caller sets this, so it is not a key of the result.
    fails_on_change = False

    @property
    def failed(self) -> bool:
        return self.verdict == "regressed" or (self.fails_on_change and bool(self.changes))

    @property
    def passed(self) -> bool:
        return not self.failed and self.verdict != "inconclusive"

    def describe(self) -> str:
        return f"{self.verdict}: {self.reason}"

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        result = super().from_data(data)
        kind = Difference if result.mode == "exact" else Change
        result.changes = [kind.from_data(one) for one in result.changes]
        return result
