"""Keeps the judge's rulings as scores, so that none is paid for twice."""

import hashlib
import json
from typing import TYPE_CHECKING, NamedTuple

from trace_eval.analysis.result import Analysis
from trace_eval.base.json_text import parsed
from trace_eval.gate.checks.outcomes import Mark, Outcome, Pending
from trace_eval.gate.checks.parsing import Check
from trace_eval.gate.checks.subject import Subject

if TYPE_CHECKING:
    from trace_eval.analysis.verdict_log import VerdictLog

_STORED = "SELECT run_id, name, passed, comment, details FROM scores WHERE source = 'judge' ORDER BY scored_at"
_OUTCOMES: dict[bool | None, Outcome] = {True: "passed", False: "failed", None: "not_measurable"}


class Slot(NamedTuple):
    """Says which score a ruling is stored as. That of a session is stored with its last run."""

    run_id: str
    name: str
    asked: str
    """This is a digest of all that the ruling depends on: the model, the check's parameters and the text of the run."""
    scope: str
    transcript: int | None


class StoredRulings:
    def __init__(self, analysis: Analysis, log: "VerdictLog", model: str) -> None:
        self._log, self._model = log, model
        self._marks: dict[tuple[str, str], Mark] = {}
        self._latest: dict[tuple[str, str], str] = {}
        for run_id, name, passed, comment, text in analysis.query(_STORED).values:
            if isinstance(details := parsed(text), dict) and isinstance(asked := details.get("asked"), str):
                self._marks[run_id, asked] = Mark(_OUTCOMES[passed], comment or "", details.get("value"))
                self._latest[run_id, name] = asked
        self.run_ids = {run_id for run_id, _ in self._marks}
        """These runs had a ruling before, of any check."""
        self.reused = 0
        """This counts the questions that a stored ruling has answered."""

    def slot(self, check: Check, subject: Subject, pending: Pending) -> Slot | None:
        """Returns None for a reply that belongs to no recorded run."""
        if not subject.runs:
            return None
        prompts = [[question.system, question.prompt] for question in pending.questions]
        identity = json.dumps([self._model, check.kind.name, repr(check.arguments), prompts])
        run = subject.evidence.turns.runs(subject.run_ids)[-1].run
        scope = "session" if subject.is_session or subject.runs[1:] else "run"
        return Slot(run.run_id, check.name, hashlib.sha256(identity.encode()).hexdigest()[:24], scope, run.transcript)

    def reuse(self, slot: Slot, pending: Pending) -> Mark | None:
        if mark := self._marks.get((slot.run_id, slot.asked)):
            self.reused += len(pending.questions)
            # A check may have been renamed, or edited and changed back. Its latest score must be the one in force.
            if self._latest.get((slot.run_id, slot.name)) != slot.asked:
                self.keep(slot, mark)
        return mark

    def keep(self, slot: Slot, mark: Mark) -> None:
        passed = {"passed": True, "failed": False}.get(mark.outcome)
        self._log.add(
            slot.run_id,
            slot.name,
            passed,
            source="judge",
            label="unsure" if passed is None else "pass" if passed else "fail",
            comment=mark.reason,
            details={"model": self._model, "scope": slot.scope, "asked": slot.asked, "value": mark.value},
            transcript=slot.transcript,
        )
