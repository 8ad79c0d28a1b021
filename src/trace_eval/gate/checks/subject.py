"""A subject is what a check looks at: a run, a session, or the runs of a scenario."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from trace_eval.analysis.database import query_text
from trace_eval.analysis.rows import Finding, Step
from trace_eval.analysis.rule_errors import affecting, findings_gap
from trace_eval.analysis.rules import Rule
from trace_eval.analysis.unread import unread_gap
from trace_eval.base.json_text import as_text
from trace_eval.gate.checks.evidence import Evidence, RunFacts, ToolUse
from trace_eval.gate.checks.json_answers import MISSING, at_path, json_in
from trace_eval.gate.checks.outcomes import Mark, failed, unmeasurable
from trace_eval.spans.messages import Ending

Row = TypeVar("Row")
CUT_MARK = "…[cut "
"""The recorder leaves this mark in a text that was too long."""
NO_CONTENT = "the run was recorded without its content"
_UNKNOWN_CALLS = "the tool calls are unknown: there are no tool spans, and the model's replies are not recorded"
_CUT = "the answer was too long to be recorded whole"
EMPTY_ANSWER = "the agent's answer is empty"
_PRINTED_NOTHING = re.compile(
    r"""(?: [\s\[\]{}(),] | ```(?:json)?
        | (?: "[^"]*+" | '[^']*+' ) \s*+ :  # A key says nothing without a value.
        | (["']?) \s*+ (?: None | null | undefined | <[^\n"]+?\ at\ 0x[0-9a-fA-F]+> | \[object\ \w+\] ) \1
        | "\s*+" | '\s*+'
    )++""",
    re.VERBOSE,
)
NO_SPANS = "no spans were recorded"


@dataclass(frozen=True)
class Target:
    """Groups runs that are checked as one. Values that are given here override what the spans say."""

    id: str
    run_ids: Sequence[str] = ()
    output: str | None = None
    """This is the agent's last reply."""
    earlier_outputs: Sequence[str] = ()
    """This holds the replies of the earlier turns, if the target is a whole conversation."""
    input: str | None = None
    duration_s: float | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    """This holds named attributes of the agent or its result, which a check's `field` can select."""
    expected: str | None = None
    """This describes the right result. The judge is shown this text."""
    gap: str | None = None
    """This says why some of the agent's work may not be recorded.

    Checks that need all of it are then not measurable.
    """


class Subject:
    """Gives a check, including a Python check or a plugin, the data of a run or session. Unknown values are None."""

    def __init__(
        self,
        id: str,
        runs: Sequence[RunFacts],
        evidence: Evidence,
        target: Target | None = None,
        gap: str | None = None,
        *,
        is_session: bool = False,
    ) -> None:
        self.id, self.runs, self.evidence, self.target, self.is_session = id, runs, evidence, target, is_session
        self.run_ids = [run.run_id for run in runs]
        self.output: str | None = runs[-1].output if runs else None
        self.answer_gap: str | None = None
        """This says why `output` may not be the agent's final answer."""
        self.no_answer: Mark | None = None
        """This is the mark that checks of the answer return if there is no answer to look at."""
        self.whole_output = self.output if target is None or target.output is None else target.output
        """This is `output`; or the whole answer, where `output` is an empty field of it."""
        self.were_findings_read = False
        self._tools: list[str] | None = None
        unknown_calls = None
        for run in runs:
            gap = gap or run.gap
            unknown_calls = _UNKNOWN_CALLS if run.tool_calls is None else unknown_calls
        self.gap = gap or (None if runs else NO_SPANS)
        """This says why some steps may be missing."""
        self.calls_gap = self.gap or unknown_calls
        if target and target.output is not None:
            self.output = target.output
            self.no_answer = None if self.output.strip() else failed(EMPTY_ANSWER)
            return
        self.answer_gap = self.gap
        if runs and not runs[-1].finished:
            self.no_answer = unmeasurable("the run is still under way")
        elif self.output and CUT_MARK in self.output:
            self.no_answer = unmeasurable(_CUT)
        elif self.output is None and runs and runs[-1].ending in (Ending.PAUSED, Ending.CANCELLED):
            self.no_answer = unmeasurable(f"the run was {runs[-1].ending} before it answered")
        elif self.output is None:
            self.no_answer = unmeasurable(self.content_gap) if self.content_gap else failed("the agent gave no answer")
        elif not self.output.strip():
            self.no_answer = failed(EMPTY_ANSWER)

    def _gathered(self, by_run: Mapping[str, list[Row]]) -> list[Row]:
        if len(self.run_ids) == 1:
            return by_run.get(self.run_ids[0]) or []
        return [row for run_id in self.run_ids for row in by_run.get(run_id, ())]

    @property
    def printed_nothing(self) -> bool:
        """This is true if the whole answer holds no value, as with `None`, `[]`, `{"answer": null}` or an object's
        address. That may be meant, so `no_answer` is unset.
        """
        return bool(_PRINTED_NOTHING.fullmatch((self.whole_output or "").strip()))

    @property
    def reports_documents(self) -> bool:
        """This is true if a scenario's agent has returned what it retrieved."""
        return bool(self.target and "retrieved_context" in self.target.fields)

    @property
    def input(self) -> str | None:
        if self.target and self.target.input is not None:
            return self.target.input
        return self.runs[0].input if self.runs else None

    @property
    def outputs(self) -> list[str | None]:
        """Lists the answer of each turn."""
        if self.target and self.target.output is not None:
            return [*self.target.earlier_outputs, self.target.output]
        earlier = self.evidence.lookup(query_text("checks/earlier_replies")) if self.is_session else {}
        return [output for run in self.runs for output in (*earlier.get(run.run_id, ()), run.output)]

    @property
    def said(self) -> str:
        """Joins the answers of all turns into one text."""
        if not (self.is_session or self.target):
            return self.output or ""
        return "\n".join(filter(None, self.outputs))

    @property
    def said_gap(self) -> str | None:
        """Says why `said` may be incomplete."""
        if self.answer_gap or not (self.is_session or self.target):
            return self.answer_gap
        if any(output and CUT_MARK in output for output in self.outputs):
            return _CUT
        return self.content_gap if None in self.outputs else None

    @property
    def calls(self) -> list[ToolUse]:
        return self._gathered(self.evidence.calls)

    @property
    def tools(self) -> list[str]:
        """Lists the tool name of each call, in order."""
        if self._tools is None:
            self._tools = [call.name for call in self.calls]
        return self._tools

    @property
    def content_gap(self) -> str | None:
        for run in self.runs:
            if not run.has_content:
                return self.gap or NO_CONTENT
        return self.gap

    @property
    def steps(self) -> list[Step]:
        return self._gathered(self.evidence.steps)

    @property
    def results(self) -> list[Step]:
        """Lists the tool and retrieval steps."""
        return self._gathered(self.evidence.results)

    @property
    def findings(self) -> list[Finding]:
        self.were_findings_read = True
        return self._gathered(self.evidence.findings)

    def findings_gap(self, rules: Sequence[Rule] | None = None) -> str | None:
        """Says why `findings` may lack some findings of these rules, or of any rule if none are given."""
        errors = affecting(self.evidence.rule_errors, self.run_ids)
        reasons = set(self._gathered(self.evidence.unread))
        if rules is not None:
            names, missed = {rule.name for rule in rules}, {reason for rule in rules for reason in rule.misses}
            # Where `unread` itself lacks a run, nobody knows whether the rules could read it.
            errors = [error for error in errors if error.rules & names or (missed and "unread" in error.tables)]
            reasons &= missed
        return findings_gap(errors) or unread_gap(reasons)

    def total(self, column: str) -> tuple[float, bool]:
        """Returns the sum of a column over the runs that have a value, and whether all runs have one."""
        total, known = 0, bool(self.runs)
        for run in self.runs:
            if (figure := getattr(run, column)) is None:
                known = False
            else:
                total += figure
        return total, known

    def _known(self, column: str) -> float | None:
        total, known = self.total(column)
        return total if known else None

    @property
    def cost_usd(self) -> float | None:
        return self._known("cost_usd")

    @property
    def tokens(self) -> float | None:
        return self._known("tokens")

    @property
    def duration_s(self) -> float | None:
        if self.target and self.target.duration_s is not None:
            return self.target.duration_s
        return self._known("duration_s")

    def narrowed(self, path: str) -> "Subject | Mark":
        """Returns this subject with one field as its answer, or a mark if the field is missing."""
        target = self.target or Target(self.id)
        value = at_path(target.fields, path)
        if value is MISSING:
            if self.no_answer:
                return self.no_answer
            value = at_path(json_in(self.output or ""), path)
        if value is MISSING:
            return failed(f"the answer has no field {path!r}")
        target = replace(target, output=as_text(value), earlier_outputs=())
        part = Subject(self.id, self.runs, self.evidence, target, self.gap, is_session=self.is_session)
        # An empty field is a valid value if the agent answered. Otherwise it counts as no answer.
        part.no_answer = self.no_answer if value is None or part.no_answer else None
        if part.printed_nothing or not (part.output or "").strip():
            part.whole_output = self.whole_output
        return part
