"""Defines the result of `review`. It is also the dict that `--format json` writes."""

from trace_eval.base.json_types import Json, Row
from trace_eval.base.plurals import counted
from trace_eval.base.results import GateResult, Result
from trace_eval.llm.usage_report import ModelUsage


class Rate(Result):
    estimate: float
    interval: list[float]
    """This is the 95% interval. It allows for sampling, but not for the model's mistakes."""


class Unanswered(Result):
    run_id: str | None
    reason: str


class Work(Result):
    """Says what one command did."""

    read: int
    dropped_issues: int
    """This counts the issues that were left out, as they were malformed or the run did not bear their quote out."""
    unanswered: list[Unanswered]
    stopped_by: str | None
    requests_written: int | None
    waiting_in_batches: int


class ReviewResult(GateResult):
    """Holds all that the reviews of the selected runs say. It is true only if `trace-eval review` would exit with 0.

    Finding failures does not make it false. Having nothing to say does, and so does a model that gave no usable answer.
    """

    failure_rate: Rate | None
    causes: list[Row]
    """This holds the rows of `problems` that came from reviews and notes, each with its `share` of all runs."""
    runs: dict[str, int]
    agreement: Json | None
    """This compares the reviews with the labels of the same runs, if any have labels."""
    models: list[str]
    issues_grouped_by_words: int
    work: Work
    model: ModelUsage | None

    @property
    def passed(self) -> bool:
        return self.no_verdict is None

    @property
    def no_verdict(self) -> str | None:
        """This says why the command has nothing new to show, if that is so."""
        work = self.work
        if not self.runs["selected"]:
            return "there are no runs to review"
        if work.requests_written is not None or work.waiting_in_batches or work.read:
            return None
        if work.unanswered:
            return f"no answer could be used. {work.unanswered[0].reason}"
        if self.failure_rate is None:
            return work.stopped_by or "no run can be read: a run must be finished, and recorded with its content"
        return None

    def describe(self) -> str:
        if self.no_verdict or not self.failure_rate:
            return f"no verdict: {self.no_verdict or 'no run is read yet'}"
        low, high = self.failure_rate.interval
        rate = f"{self.failure_rate.estimate:.0%} of runs fail ({low:.0%} to {high:.0%})"
        return "\n".join([f"{rate}, from {counted(self.runs['read'], 'run')} read", *(c["title"] for c in self.causes)])
