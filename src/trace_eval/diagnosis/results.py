"""Defines the result of `diagnose` and its parts. Each is also the dict that `--format json` writes."""

from collections.abc import Sequence
from typing import Literal

from trace_eval.base.json_types import Json, Row
from trace_eval.base.plurals import counted
from trace_eval.base.results import GateResult, Result, optional
from trace_eval.llm.usage_report import ModelUsage

Target = Literal["system_prompt", "tool_definition", "code", "advice"]
"""`advice` is a review's sentence on what to change, which does not say where."""


class Fix(Result):
    target: Target
    tool: str | None
    """This names the tool whose definition changes."""
    before: str
    """This is the recorded text to replace.

    It is empty for a fix to code and for advice, or if the prompt or description was empty.
    """
    after: str
    confidence: float
    verification: Json | None = optional(default=None)

    @property
    def is_edit(self) -> bool:
        """This is true if the fix can be applied to a recorded prompt or tool."""
        return self.target in ("system_prompt", "tool_definition")

    @property
    def was_tried(self) -> bool:
        """This is true if replays have verified or refuted the fix."""
        return self.verification is not None and self.verification["label"] != "untested"


class Place(Result):
    """Says where a problem shows in a run."""

    run_id: str
    step: int | None
    evidence: str | None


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
    source: Literal["rules", "review", "llm"]
    """`review` repeats what a review or a person's note found. `llm` is a model's answer to `diagnose`."""
    note: str | None
    """This says why the model's diagnosis is not given although a model was configured."""
    cause: str | None = optional(default=None)
    """This is the model's name for the mistake, in a few words."""
    other_runs: Sequence[Place] = optional(default=())
    """The diagnosis also rests on these runs of its problem."""

    @property
    def place(self) -> Place:
        return Place(run_id=self.run_id, step=self.step, evidence=self.evidence)

    @property
    def run_ids(self) -> list[str]:
        return [self.run_id, *(one.run_id for one in self.other_runs)]


class DiagnoseSummary(Result):
    runs: int
    runs_without_content: int
    runs_not_read: int
    """No model has read these runs, in a diagnosis or in a review."""
    problems_left_out: int
    answers: int
    """This counts the model's usable answers, stored ones included."""


class DiagnoseResult(GateResult):
    """Holds the causes and fixes. It is true only if `trace-eval diagnose` would exit with 0.

    Finding a problem does not make it false. Having no runs does, and so does a model that gave no usable answer.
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
    judge_model: ModelUsage | None = optional(default=None)
    """This model judged the replays of mistakes that no rule can see."""

    @property
    def passed(self) -> bool:
        return self._no_verdict() is None

    @property
    def got_no_answer(self) -> bool:
        """This is true if the model was asked, and none of its answers could be used."""
        return bool(self.model and self.model.failures.keys() - {"over_budget"} and not self.summary.answers)

    def describe(self) -> str:
        problems = counted(len(self.problems), "problem")
        first = self._no_verdict() or f"{problems} diagnosed in {counted(self.summary.runs, 'run')}"
        causes = dict.fromkeys(f"{one.category}: {one.root_cause}" for one in self.diagnoses if one.severity)
        return "\n".join([first, *causes])

    def _no_verdict(self) -> str | None:
        if not self.summary.runs:
            return "no verdict: there are no runs to diagnose"
        if self.model and self.got_no_answer:
            return f"no verdict: {self.model.name} gave no usable answer"
        for model in self.replay_models or ():
            if model.never_answered:
                return f"no verdict: {model.name} gave no answer"
        if self.judge_model and self.judge_model.failures:
            return f"no verdict on the fixes: {self.judge_model.name} gave no ruling on a replay"
        if self.replay_models is not None and self.rule_errors:
            return "no verdict on the fixes: a rule could not run"
        return None
