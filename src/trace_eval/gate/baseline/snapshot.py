"""A snapshot is one side of a comparison. It has figures and fingerprints for each run, and totals for each agent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeAlias

import msgspec
import numpy as np

from trace_eval.analysis import Analysis
from trace_eval.analysis.rule_errors import RuleError, affecting
from trace_eval.gate.baseline.reviews import Reviews, reviews_of
from trace_eval.gate.random_order import sample_rank

Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Runs:
    """Holds the runs as columns of equal length. An unknown figure is NaN, and an unknown text is empty."""

    run_id: Array
    agent: Array
    task: Array
    """This holds a fingerprint of the task."""
    session: Array
    """This holds a fingerprint of the session, if the session has more than one run."""
    weight: Array
    """This says how many runs this one stands for after sampling."""
    started: Array
    failed: Array
    """This is 1 if the stated outcome is a failure, 0 if it is a pass, and NaN if none is stated."""
    cost_usd: Array
    tokens: Array
    latency_s: Array
    steps: Array
    crashed: Array
    has_content: Array
    whole: Array
    """This is true if the run is finished and no span is missing."""
    calls: Array
    """This lists in JSON each tool call's name and a fingerprint of its argument names.

    It is null for unknown calls.
    """
    arguments: Array
    """This holds a fingerprint of each call's arguments, joined by spaces. A `?` stands for unknown arguments."""
    problems: Array
    """This maps each problem id to its severity, in JSON."""
    scores: Array
    """This maps each score's name to its latest boolean or number, in JSON."""
    checks: Array
    """This maps each check's fingerprint to whether the run passed, in JSON."""
    rulings: Array
    """This is the same for the judged checks that were asked about the run. It has null where none gave a verdict."""
    unread: Array
    """This lists in JSON the reasons why the rules could not read the run's content."""
    answer: Array
    sketch: Array
    """This stands in for the answer where a baseline does not hold it."""

    def __len__(self) -> int:
        return len(self.agent)

    def take(self, rows: Array) -> "Runs":
        return Runs(**{column.name: getattr(self, column.name)[rows] for column in fields(self)})


class Problem(msgspec.Struct, omit_defaults=True):
    rule: str
    title: str | None = None


class SetupUse(msgspec.Struct, omit_defaults=True):
    """Records a model, system prompt, set of tool definitions or version, with its share of an agent's runs."""

    agent: str
    kind: str
    value: str
    share: float
    tools: dict[str, str] | None = None
    """This maps each tool's name to a fingerprint of its definition."""
    text: str | None = None
    example: str | None = None


class Spend(msgspec.Struct):
    """Records what an agent spent on one model. `runs` and `priced_share` cover all of the agent's models."""

    agent: str
    model: str
    runs: float
    priced_share: float
    tokens: float
    cost_usd: float
    cache_saved_usd: float


class StepTotals(msgspec.Struct, omit_defaults=True):
    """Holds an agent's mean figures per run for one tool, or for the model calls that follow that tool."""

    agent: str
    kind: str
    name: str
    calls: float
    failures: float
    latency_s: float
    tokens: float
    cost_usd: float
    example: str | None = None


class JudgedCheck(msgspec.Struct, frozen=True):
    name: str
    model: str
    asked: str
    """This is a fingerprint of what the check asks, and of which runs."""


class Totals(msgspec.Struct):
    """Describes all of the runs, even if the baseline keeps only a sample of them."""

    runs: int
    tasks: int
    first_run: datetime | None
    last_run: datetime | None
    skipped: int
    """This counts the lines or files that could not be read."""
    rules: list[str]
    problems: dict[str, Problem]
    setups: list[SetupUse]
    spend: list[Spend]
    marks_unread: bool = False
    """This says that the runs' `unread` is filled in. In a baseline saved by 0.1.0 it is not."""
    untimed_runs: int = 0
    """This counts the runs that `since` or `until` left out because they have no time."""

    judged_checks: dict[str, JudgedCheck] = {}
    """The keys are the checks' fingerprints."""
    reviews: Reviews | None = None
    """Only a saved baseline has this. `Snapshot.reviews` serves any side."""

    def __post_init__(self) -> None:
        self.first_run, self.last_run = _in_utc(self.first_run), _in_utc(self.last_run)


@dataclass(frozen=True)
class Snapshot:
    runs: Runs
    totals: Totals
    name: str | None = None
    """This names the saved baseline that this was read from. It is None for a snapshot of an analysis."""
    check_names: dict[str, str] = field(default_factory=dict)
    load_step_totals: Callable[[], list[StepTotals]] = list
    load_labels: Callable[[], dict[str, str]] = dict
    load_arguments: Callable[[], dict[str, str]] = dict
    rule_errors: Sequence[RuleError] = ()
    """This lists the rules that could not run. It is always empty for a saved baseline."""
    id_fingerprints: frozenset[str] = frozenset()
    """This holds the fingerprints of a saved baseline's run ids. A file that was saved by version 0.1 has none."""
    load_without: "Callable[[Array], Snapshot] | None" = None
    """Reads the analysis again, without the runs that have these ids."""
    reviewed: Analysis | None = None
    """This is the analysis, if any of its runs was reviewed."""
    unpaid: Mapping[str, int] = field(default_factory=dict)
    """This counts, for each judged check by name, the runs that the budget did not reach."""

    @cached_property
    def reviews(self) -> Reviews | None:
        return reviews_of(self.reviewed, self.runs.run_id.tolist()) if self.reviewed else self.totals.reviews

    @cached_property
    def step_totals(self) -> list[StepTotals]:
        return self.load_step_totals()

    @cached_property
    def labels(self) -> dict[str, str]:
        """Maps a task's fingerprint to its label, for the tasks whose label is known."""
        return self.load_labels()

    @cached_property
    def argument_texts(self) -> dict[str, str]:
        return self.load_arguments()

    def part(self, rows: Array) -> "Snapshot":
        """Returns a snapshot of the given rows. Its totals still cover all runs, so use it only for statistics."""
        runs = self.runs.take(rows)
        return replace(self, runs=runs, rule_errors=affecting(self.rule_errors, runs.run_id), load_without=None)

    def without(self, left_out: Array) -> "Snapshot":
        """Returns a snapshot without the marked runs. The totals are recomputed if the analysis is available."""
        if not left_out.any():
            return self
        return self.load_without(self.runs.run_id[left_out]) if self.load_without else self.part(~left_out)


def id_fingerprint(run_id: str) -> str:
    return f"{sample_rank(run_id):016x}"[-10:]


def rounded(figure: float) -> float | None:
    """Rounds a figure as a baseline file stores it. NaN becomes None."""
    if math.isnan(figure):
        return None
    return max(int(figure), 0) if figure == int(figure) else max(float(f"{figure:.5g}"), 0)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _in_utc(time: datetime | None) -> datetime | None:
    """Converts a time to UTC, because an edited file may give it another offset or none."""
    return time and time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


def factorize(values: Array) -> tuple[list[Any], Array]:
    """Returns the sorted distinct values and each value's index in them. On text it is faster than `numpy.unique`."""
    listed = values.tolist()
    distinct = sorted(set(listed))
    indexes = {value: index for index, value in enumerate(distinct)}
    return distinct, np.fromiter(map(indexes.__getitem__, listed), np.int64, len(listed))
