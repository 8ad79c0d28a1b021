"""Gets the judge's marks: from stored rulings where there are any, and otherwise from the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from trace_eval.base.errors import error_line
from trace_eval.gate.checks.outcomes import Mark, Pending, raised
from trace_eval.gate.checks.parsing import Check
from trace_eval.gate.checks.questions import without_ruling
from trace_eval.gate.checks.stored_rulings import Slot, StoredRulings
from trace_eval.gate.checks.subject import Subject
from trace_eval.llm import Answer, Client, Failure, FailureKind

# Prompts are made a batch at a time, so that those of thousands of runs are never in memory together.
_AT_ONCE = 256


@dataclass
class _Open:
    """Holds one check of one subject while its answers come in."""

    index: int
    pending: Pending
    slot: Slot | None
    answers: dict[int, Answer[Any] | Failure] = field(default_factory=dict)


@dataclass
class Asking:
    client: Client
    stored: StoredRulings | None
    prepare: Callable[[Check, Subject], Mark | Pending]
    progress: Callable[[int], None]
    """This is called with the number of marks so far."""
    _marks: dict[int, Mark] = field(default_factory=dict)
    _stopped_by: Failure | None = None

    def marks(self, wanted: Sequence[tuple[Check, Subject]]) -> list[Mark]:
        """Returns a mark for each pair. The first get the budget first."""
        for start in range(0, len(wanted), _AT_ONCE):
            self._ask(self._unanswered(dict(enumerate(wanted[start : start + _AT_ONCE], start))))
        return [self._marks[index] for index in range(len(wanted))]

    def _unanswered(self, batch: dict[int, tuple[Check, Subject]]) -> list[_Open]:
        """Marks what needs no call, and returns the rest."""
        if self._stopped_by:
            # No more calls will be made, so only a run with a stored ruling is worth loading.
            known = self.stored.run_ids if self.stored else set()
            for index in [index for index, (_, subject) in batch.items() if known.isdisjoint(subject.run_ids)]:
                self._mark(index, without_ruling(self._stopped_by))
                del batch[index]
        for _, first in list(batch.values())[:1]:
            first.evidence.turns.hold(run_id for _, subject in batch.values() for run_id in subject.run_ids)
        unanswered = []
        for index, (check, subject) in batch.items():
            tried = self.prepare(check, subject)
            if isinstance(tried, Mark):
                self._mark(index, tried)
                continue
            slot = self.stored.slot(check, subject, tried) if self.stored else None
            if self.stored and slot and (mark := self.stored.reuse(slot, tried)):
                self._mark(index, mark)
            else:
                unanswered.append(_Open(index, tried, slot))
        return unanswered

    def _ask(self, batch: Sequence[_Open]) -> None:
        places = [(one, number) for one in batch for number in range(len(one.pending.questions))]

        def take(at: int, answer: Answer[Any] | Failure) -> None:
            one, number = places[at]
            one.answers[number] = answer
            if len(one.answers) == len(one.pending.questions):
                self._conclude(one)

        if places and not self._stopped_by:
            questions = (one.pending.questions[number] for one, number in places)
            # One long run that does not fit the budget must not keep the short ones from being judged.
            self._stopped_by = self.client.ask_each(questions, take, stop_over_budget=False)
        for at, (one, number) in enumerate(places):
            if self._stopped_by and number not in one.answers:
                take(at, self._stopped_by)
        answers = [answer for one in batch for answer in one.answers.values()]
        unpaid = [answer for answer in answers if _is_unpaid(answer) and isinstance(answer, Failure)]
        if 2 * len(unpaid) > _AT_ONCE and len(unpaid) == len(answers):
            self._stopped_by = unpaid[-1]

    def _conclude(self, one: _Open) -> None:
        answers = [one.answers[number] for number in range(len(one.answers))]
        try:
            mark = one.pending.conclude(answers)
        except Exception as error:
            self._mark(one.index, raised(error_line(error)))
            return
        # An error may pass, so it is not stored. An unsure judge has been paid, and would say the same again.
        is_final = mark.outcome in ("passed", "failed") or all(isinstance(answer, Answer) for answer in answers)
        if self.stored and one.slot and is_final:
            self.stored.keep(one.slot, mark)
        self._mark(one.index, replace(mark, unpaid=any(map(_is_unpaid, answers))))

    def _mark(self, index: int, mark: Mark) -> None:
        self._marks[index] = mark
        self.progress(len(self._marks))


def _is_unpaid(answer: Answer[Any] | Failure) -> bool:
    return isinstance(answer, Failure) and answer.kind is FailureKind.OVER_BUDGET
