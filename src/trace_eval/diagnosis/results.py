"""Defines the result of `diagnose` and its parts. Each is also the dict that `--format json` writes."""

from collections.abc import Sequence
from typing import Literal

from trace_eval.base.json_types import Json, Row
from trace_eval.base.plurals import counted
from trace_eval.base.results import GateResult, Result, optional
from trace_eval.llm.usage_report import ModelUsage

Target = Literal["system_prompt", "tool_definition", "code"]


class Fix(Result):
    target: Target
    tool: str | None
    """This names the tool whose definition changes."""
    before: str
    """This is the recorded text to replace.

    It is empty for a fix to code, or if the prompt or description was empty.
    """
    after: str
    confidence: float
    verification: Json | None = optional(default=None)

    @property
    def was_tried(self) -> bool:
        """This is true if replays have verified or refuted the fix."""
        return self.verification is not None and self.verification["label"] != "untested"


class Diagnosis(Result):
    run_id: str
    problem_id: str | None
    step: int | None
    span_id: str | None
    category: str
    severity: int
    """This is 0 if the category is `none`."""
    confidence: float
    root_cause: str
    evidence: str | None
    """This is a quote from that step."""
    fixes: list[Fix]
    source: Literal["rules", "llm"]
    note: str | None
    """This says why the rules' diagnosis is given although a model was configured."""


class DiagnoseSummary(Result):
    runs: int
    runs_without_content: int
    problems_left_out: int


class DiagnoseResult(GateResult):
    """Holds the causes and fixes. It is true only if `trace-eval diagnose` would exit with 0.

    Finding a problem does not make it false. Having no runs does, and so does a model that never answered.
    """

    diagnoses: list[Diagnosis]
    problems: list[Row]
    """This holds rows of the `problems` table."""
    rule_errors: list[Json]
    unread: Json
    """This says how many runs the rules could not read, and why."""
    summary: DiagnoseSummary
    model: ModelUsage | None
    replay_models: Sequence[ModelUsage] | None = optional(default=None)
    """This lists the models that replayed runs, if the fixes were verified."""

    @property
    def passed(self) -> bool:
        return self._no_verdict() is None

    def describe(self) -> str:
        problems = counted(len(self.problems), "problem")
        first = self._no_verdict() or f"{problems} diagnosed in {counted(self.summary.runs, 'run')}"
        causes = dict.fromkeys(f"{one.category}: {one.root_cause}" for one in self.diagnoses if one.severity)
        return "\n".join([first, *causes])

    def _no_verdict(self) -> str | None:
        if not self.summary.runs:
            return "no verdict: there are no runs to diagnose"
        for model in (self.model, *(self.replay_models or ())):
            if model and model.never_answered:
                return f"no verdict: {model.name} gave no answer"
        if self.replay_models is not None and self.rule_errors:
            return "no verdict on the fixes: a rule could not run"
        return None
