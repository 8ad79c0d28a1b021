"""Turns a subject into questions for the judge, and the judge's answers into a mark."""

from collections.abc import Sequence
from typing import Any

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.gate.checks.kind import Test
from trace_eval.gate.checks.outcomes import Mark, Pending, failed, quoted, share_verdict, unmeasurable
from trace_eval.gate.checks.subject import CUT_MARK, Subject
from trace_eval.gate.judge.ruling import Criterion, question_for
from trace_eval.llm import Answer, Failure, FailureKind, estimate_tokens
from trace_eval.llm.run_text import RunText, TextPiece, conversation_text

CONTEXT_TOKENS = 100_000
_LEAST_TOKENS = 500
"""A run that is shortened to less than this says too little to be judged."""


def about_the_run(
    criteria: Sequence[Criterion],
    needed: float = 1,
    expected: str | None = None,
    room: int = CONTEXT_TOKENS,
    *,
    answer_only: bool = False,
) -> Test:
    def test(subject: Subject) -> Mark | Pending:
        if subject.no_answer and subject.no_answer.outcome != "failed":
            return subject.no_answer
        is_bare_reply = not subject.runs and not (subject.target and subject.target.gap)
        if subject.content_gap and not (answer_only or is_bare_reply):
            return unmeasurable(subject.content_gap)
        if answer_only and subject.no_answer:
            return subject.no_answer
        answer = "(the agent gave none)" if subject.output is None else subject.output
        shown = conversation_text([], answer, [], room) if answer_only else _record(subject, answer, room)
        reference = expected or (subject.target.expected if subject.target else None)
        return pending(criteria, shown, room, needed, reference, is_turn=not answer_only and _is_later_turn(subject))

    return test


def earlier_turns(subject: Subject) -> list[LoadedRun]:
    return subject.evidence.turns.before(subject.run_ids[0]) if subject.runs and not subject.is_session else []


def _is_later_turn(subject: Subject) -> bool:
    if subject.is_session or len(subject.runs) != 1:
        return False
    return bool(earlier_turns(subject) or subject.evidence.turns.runs(subject.run_ids)[0].history)


def _record(subject: Subject, answer: str, room: int) -> RunText:
    notes = []
    if not subject.runs:
        notes += [TextPiece("[user]", subject.input)] if subject.input else []
        notes += [TextPiece("[earlier answer]", output) for output in subject.outputs[:-1] if output]
        notes.append(TextPiece("[note]", "Only the agent's answer is on record. Whether it called tools is unknown."))
    own = subject.evidence.turns.runs(subject.run_ids)
    earlier = earlier_turns(subject)
    # The oldest turns give way first, so that a long chat does not shorten the turn that is judged.
    while not (shown := conversation_text([*earlier, *own], answer, notes, room)).is_whole and earlier[1:]:
        earlier = earlier[len(earlier) // 2 :]
    return shown


def pending(
    criteria: Sequence[Criterion],
    shown: RunText,
    room: int,
    needed: float = 1,
    expected: str | None = None,
    *,
    is_turn: bool = False,
) -> Mark | Pending:
    if not shown.is_whole and (room < _LEAST_TOKENS or estimate_tokens(shown.text) > room):
        return unmeasurable(f"the run does not fit into the judge's {room:,} tokens; raise `context_tokens`")
    questions = [question_for(criterion, shown, expected, is_turn=is_turn) for criterion in criteria]
    unseen = "a text was too long to be recorded whole" if CUT_MARK in shown.text else None
    unseen = unseen if shown.is_whole else "it saw only part of the longest texts; raise `context_tokens`"
    return Pending(questions, lambda answers: _weigh(criteria, [_mark(one, unseen) for one in answers], needed))


def without_ruling(failure: Failure) -> Mark:
    unpaid = failure.kind is FailureKind.OVER_BUDGET
    return Mark("not_measurable" if unpaid else "crashed", failure.reason, unpaid=unpaid)


def _mark(answer: Answer[Any] | Failure, unseen: str | None) -> Mark:
    if isinstance(answer, Failure):
        return without_ruling(answer)
    ruling = answer.value
    reason = ruling.reasoning + (f" Evidence: {quoted(ruling.quote, 200)}" if ruling.quote.strip() else "")
    if ruling.verdict == "unsure":
        return unmeasurable(f"the judge is unsure: {reason}")
    if ruling.verdict == "fail":
        return failed(reason)
    if unseen:
        return unmeasurable(f"the judge found no fault, but {unseen}")
    return Mark("passed", reason)


def _weigh(criteria: Sequence[Criterion], marks: Sequence[Mark], needed: float) -> Mark:
    if len(marks) == 1:
        return marks[0]
    pairs = list(zip(criteria, marks, strict=True))
    good, bad = (sum(c.weight for c, mark in pairs if mark.outcome == outcome) for outcome in ("passed", "failed"))
    total = sum(criterion.weight for criterion in criteria)
    value = {"score": good / total, "criteria": {c.question: mark.outcome for c, mark in pairs}}
    verdict = share_verdict(good, bad, total, needed)
    if verdict == "inconclusive":
        unknown = next(mark for mark in marks if mark.outcome not in ("passed", "failed"))
        return Mark(unknown.outcome, unknown.reason, value)
    unmet = [f"{quoted(c.question)}: {mark.reason}" for c, mark in pairs if mark.outcome == "failed"]
    return Mark(verdict, "; ".join([f"score {good / total:.2f}, and {needed:g} is needed", *unmet]), value)
