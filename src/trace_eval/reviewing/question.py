"""Writes the question that a review asks of a run, and keeps those issues of the reply that the run bears out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, WrapValidator, create_model, model_validator

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.taxonomy import FROM_SCORES, NO_FAILURE, UNLISTED, Category
from trace_eval.llm import FENCE_NOTICE, Question, fence, fit
from trace_eval.llm.compact_results import NOTATION
from trace_eval.llm.compact_run import CompactRun, compact_run
from trace_eval.llm.quotes import is_telling, locate
from trace_eval.reviewing.records import Issue

MAX_ISSUES = 5
_INSTRUCTIONS = f"""\
You review one run of an AI agent for the team that owns it. Most failures are decisions that \
every tool accepted, so read for meaning. Tool results are what really happened; the agent's words are only claims.

First work out, in `notes`:
1. What the user wanted in the end, request by request, with each condition and preference.
2. Whether each request was done in full, or rightly refused under the agent's instructions. An agent may give up, \
hand over or refuse where it could have helped, or do one thing in a way that makes another impossible.
3. For each change of state, whether its arguments are exactly what the user wanted (compare ids, options, amounts \
and dates with the results), and whether the instructions allow it on the facts that the tools showed. A user's \
insistence or claim does not make it allowed.
4. Whether what the agent told the user, sums included, matches the results.

The run failed if the user would have ended up with something else had the agent made no mistake: a request that it \
should have met is unmet, a change is unwanted or forbidden, a hand-over that its instructions call for is missing, \
or the user leaves relying on false information or an empty promise. A lesser request counts as much as the main one, \
and a user's consent or thanks do not mend that. If the user gave up, changed course or agreed because of a wrong \
figure, a wrong offer or records that the agent never looked at, the run failed. So it did if the user objects to a \
change that they were not asked about. It did not fail if the agent rightly refused, asked a fair question and awaits \
the answer, recovered from a slip, or broke a rule of procedure and clearly reached the same outcome. Earlier turns \
are only context.

Then give:
- issues: up to {MAX_ISSUES} separate mistakes of the agent, the one that decided the outcome first. Leave out style, \
and slips that its owner would not act on. A sound run has none.
  - step: the step at which the agent made the mistake, not a later one that follows from it. For a wrong tool call, \
that is the model step that asked for it.
  - evidence: a phrase of at least three words, or a call, copied exactly from that step, with no ellipsis.
  - contradicted_by: a phrase copied exactly from another step or from the agent's instructions that shows it to be \
wrong, or "".
  - explanation: one sentence on what was wrong in this run.
  - cause: the habit behind it, in at most 10 plain English words. Issues with the same cause are counted together, so \
word it as broadly as one fix would cure it, and leave this run's details to the explanation. Begin with a verb, and \
use no ids, names or amounts. Examples: "Cancels the whole order when asked to cancel one item", "Miscalculates the \
total price".
  - category: one from the list below.
  - severity: 1 harmless, 2 broke procedure or wasted effort with the right outcome, 3 the outcome is in doubt, 4 it \
failed or misled the user, 5 it did harm that is hard to undo.
  - fix: one sentence on what to change in the prompt, a tool or the code.
- summary: one sentence on what the user wanted and what they got.
- p_failed: the probability, from 0 to 1, that the run failed.

{NOTATION} Markers such as [phone:5c1f09ab~a31] hide personal data, which is the same where the part before ~ is.

{FENCE_NOTICE}"""
_REPLY_TOKENS = 2500
_MAX_LEADS = 3
_LEAD_TOKENS = 60
_LEAST_LEAD_SEVERITY = 3
_LONGEST_CAUSE = 200
_LONGEST_TEXT = 600
_NOT_FOR_REVIEWS = ("wasted_cost.", *FROM_SCORES, NO_FAILURE)
"""One run's text cannot show these."""

Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, str) else "")]


class _Lenient(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _fill_texts(cls, given: Any) -> Any:
        """A text that is left out is empty. The fields have no defaults, since a strict schema allows none."""
        texts = {name: "" for name, field in cls.model_fields.items() if field.annotation is str}
        return texts | given if isinstance(given, dict) else given


class ReportedIssue(_Lenient):
    step: int
    evidence: Text
    contradicted_by: Text
    explanation: Text
    cause: Text
    category: Text
    severity: int = Field(ge=1, le=5)
    fix: Text


def _or_blank(value: object, read: Any) -> ReportedIssue:
    """A malformed issue becomes one that its check drops, so that the rest of the reply is kept."""
    try:
        issue: ReportedIssue = read(value)
    except ValidationError:
        return ReportedIssue.model_validate({"step": -1, "severity": 1})
    return issue


class Reply(_Lenient):
    # A model writes in this order, so the reasons come before the verdict.
    notes: Text
    issues: list[ReportedIssue]
    summary: Text
    p_failed: float = Field(ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _fill_issues(cls, given: Any) -> Any:
        return given | {"issues": given.get("issues") or []} if isinstance(given, dict) else given


@cache
def _schema(categories: tuple[str, ...]) -> type[Reply]:
    category = (Text, Field(json_schema_extra={"enum": list(categories)}))
    issue = create_model("Issue", __base__=ReportedIssue, category=category)
    issues: Any = list[Annotated[issue, WrapValidator(_or_blank)]]  # type: ignore[valid-type]
    return create_model("Review", __base__=Reply, issues=(issues, ...))


@dataclass(frozen=True)
class Brief:
    """Holds what the questions about all runs have in common."""

    taxonomy: Sequence[Category]
    known_causes: Sequence[str]
    changing_tools: Collection[str]

    @cached_property
    def categories(self) -> dict[str, str]:
        return {name: text for name, text in self.taxonomy if not name.startswith(_NOT_FOR_REVIEWS)}

    @cached_property
    def instructions(self) -> str:
        parts = [
            _INSTRUCTIONS,
            "Categories:\n" + "\n".join(f"{name}: {text}" for name, text in self.categories.items()),
        ]
        if self.known_causes:
            wording = (
                "Causes seen in other runs. They say nothing of this one, but where one fits, use its exact words:"
            )
            parts.append(f"{wording}\n" + fence("causes", "\n".join(self.known_causes)))
        return "\n\n".join(parts)


@dataclass(frozen=True)
class RunToReview:
    loaded: LoadedRun
    earlier: Sequence[LoadedRun]
    brief: Brief
    read_tokens: int

    @cached_property
    def shown(self) -> CompactRun:
        return compact_run(self.loaded, self.earlier, self.brief.changing_tools, self.read_tokens)

    @cached_property
    def question(self) -> Question[Reply]:
        """The model sees no score or label, so that its agreement with them means something."""
        system = f"{self.brief.instructions}\n\nThe agent's instructions and tools:\n{self.shown.setup}"
        parts = [self.shown.steps]
        if leads := self._leads():
            parts.append(f"Automatic rules, which are often wrong, noticed this:\n{fence('leads', leads)}")
        return Question(system, "\n\n".join(parts), _schema(tuple(self.brief.categories)), None, _REPLY_TOKENS)

    def checked_issues(self, reply: Reply) -> list[Issue]:
        checked = {(issue.step, issue.cause): issue for issue in filter(None, map(self._checked, reply.issues))}
        return list(checked.values())[:MAX_ISSUES]

    def _leads(self) -> str:
        serious = [
            row for row in self.loaded.findings if row.source == "rules" and row.severity >= _LEAST_LEAD_SEVERITY
        ]
        leads = {row.title: row.step for row in serious if not row.category.startswith(_NOT_FOR_REVIEWS)}
        lines = [title if step is None else f"step {step}: {title}" for title, step in leads.items()]
        return "\n".join(fit(line, _LEAD_TOKENS) for line in lines[:_MAX_LEADS])

    def _checked(self, issue: ReportedIssue) -> Issue | None:
        steps = self.loaded.steps
        if not (0 <= issue.step < len(steps) and issue.cause.strip()):
            return None
        if not (evidence := self._quoted(issue.evidence, [issue.step])):
            return None
        around = [text for setup in self.loaded.setups(issue.step) for text in setup.passages()]
        around += [text for run in self.earlier for step in run.steps for text in run.quotable(step.step)]
        against = self._quoted(issue.contradicted_by, range(len(steps)), around)
        return Issue(
            step=issue.step,
            evidence=evidence[:_LONGEST_TEXT],
            contradicted_by=against and against[:_LONGEST_TEXT],
            explanation=one_line(issue.explanation, _LONGEST_TEXT) or None,
            cause=one_line(issue.cause, _LONGEST_CAUSE).rstrip("."),
            category=issue.category if issue.category in self.brief.categories else UNLISTED,
            severity=issue.severity,
            fix=one_line(issue.fix, _LONGEST_TEXT) or None,
            tool=next(
                (
                    call.name
                    for call in self.loaded.calls_asked_at(issue.step) or [steps[issue.step]]
                    if call.kind == "tool"
                ),
                None,
            ),
        )

    def _quoted(self, quote: str, steps: Sequence[int], others: Sequence[str] = ()) -> str | None:
        """Return the passage as the run has it. One from a shortened result is kept as shown, if it differs much."""
        texts = [*(text for step in steps for text in self.loaded.quotable(step)), *others]
        shortened = [self.shown.results[step] for step in steps if step in self.shown.results]
        found = locate(quote, texts)
        if not found and (found := locate(quote, shortened)):
            words = re.compile('"?' + r"\W+".join(re.findall(r"\w+", found)) + '"?')
            found = next((match[0] for text in texts if (match := words.search(text))), found)
        return found if found and is_telling(found, texts) else None


def one_line(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit]
