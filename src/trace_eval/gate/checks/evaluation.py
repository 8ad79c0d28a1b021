"""Applies checks to runs. Checks that need no model run first, and the judge is asked only where it still matters."""

import difflib
import gc
import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rule_errors import errors_as_data
from trace_eval.base.errors import TraceEvalError, error_line
from trace_eval.gate.checks.asking import Asking
from trace_eval.gate.checks.evidence import READS_FINDINGS, Evidence, Raised, RunFacts
from trace_eval.gate.checks.outcomes import Mark, Pending, raised, unmeasurable
from trace_eval.gate.checks.parsing import Check
from trace_eval.gate.checks.results import CheckResult, Evaluation
from trace_eval.gate.checks.stored_rulings import StoredRulings
from trace_eval.gate.checks.subject import Subject, Target
from trace_eval.gate.random_order import sample_rank
from trace_eval.llm import HOW_TO_CONFIGURE, Client

Progress = Callable[[str, int, int], None]


class _Sheet(NamedTuple):
    """Holds one check, the subjects that it applies to, and a mark for each subject."""

    check: Check
    subjects: Sequence[Subject]
    marks: list[Any]
    unread: Sequence[Subject] = ()
    """The check applies to these too, but they are outside of the judge's sample."""


_Place = tuple[_Sheet, int]


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Makes garbage collection rare, because it would keep walking the rows of all runs and free none of them."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def evaluate(
    checks: Sequence[Check],
    analysis: Analysis | None,
    *,
    run_ids: Collection[str] | None = None,
    session_ids: Collection[str] | None = None,
    outputs: Mapping[str, str] | None = None,
    client: Client | None = None,
) -> Evaluation:
    return Evaluator(analysis, client).evaluate(checks, run_ids=run_ids, session_ids=session_ids, outputs=outputs)


class Evaluator:
    """Evaluates checks and reads each table of the analysis at most once. It is not thread-safe."""

    def __init__(
        self,
        analysis: Analysis | None,
        client: Client | None = None,
        progress: Progress | None = None,
        stored: StoredRulings | None = None,
    ) -> None:
        self._stored = stored
        self._evidence = Evidence(analysis)
        self._client = client
        self._progress = progress or (lambda stage, done, total: None)
        self._unreadable = sum(entry.count for entry in analysis.inputs.skipped) if analysis else 0
        self._untimed = len(analysis.untimed) if analysis else 0

    @_rare_collections()
    def evaluate(
        self,
        checks: Sequence[Check],
        *,
        run_ids: Collection[str] | None = None,
        session_ids: Collection[str] | None = None,
        outputs: Mapping[str, str] | None = None,
        sample: int | None = None,
    ) -> Evaluation:
        """Checks each run or session separately. `outputs` maps run ids to answers that replace the recorded ones.

        Each judged check reads at most `sample` of them.
        """
        runs = list(self._evidence.runs.values())
        if run_ids is not None or session_ids is not None:
            wanted, sessions = set(run_ids or ()), set(session_ids or ())
            runs = [run for run in runs if run.run_id in wanted or run.session_id in sessions]
        scopes = {check.scope for check in checks}
        by_scope = {
            "run": self._each_run(runs, outputs or {}) if "run" in scopes else [],
            "session": self._each_session(runs, outputs or {}) if "session" in scopes else [],
        }
        sheets = [_sampled(check, self._matching(check, by_scope[check.scope]), sample) for check in checks]
        # In this order, the runs that a small budget pays for are a random sample too.
        return self._evaluate([sheets], lambda place: sample_rank(place[0].subjects[place[1]].id))[0]

    def evaluate_all(self, jobs: Iterable[tuple[Sequence[Check], Sequence[Target]]]) -> list[Evaluation]:
        """Returns an evaluation for each job. A target is checked as a whole, whatever the check's scope."""

        def sheets(checks: Sequence[Check], targets: Sequence[Target]) -> list[_Sheet]:
            subjects = list(map(self._of_target, targets))
            return [_Sheet(check, self._matching(check, subjects), []) for check in checks]

        return self._evaluate(list(starmap(sheets, jobs)))

    def _each_run(self, runs: Sequence[RunFacts], outputs: Mapping[str, str]) -> list[Subject]:
        targets = {id: Target(id, output=output) for id, output in outputs.items()}
        return [Subject(run.run_id, (run,), self._evidence, targets.get(run.run_id)) for run in runs]

    def _each_session(self, runs: Sequence[RunFacts], outputs: Mapping[str, str]) -> list[Subject]:
        subjects = []
        for id in dict.fromkeys(run.session_id or run.run_id for run in runs):
            members, target = self._evidence.sessions[id], None
            if outputs and any(run.run_id in outputs for run in members):
                *earlier, last = (outputs.get(run.run_id, run.output) for run in members)
                target = Target(id, output=last, earlier_outputs=[output or "" for output in earlier])
            is_cut = len(members) < self._evidence.session_sizes.get(id, 0)
            gap = "the filters leave out some runs of the session" if is_cut else None
            subjects.append(Subject(id, members, self._evidence, target, gap, is_session=True))
        return subjects

    def _of_target(self, target: Target) -> Subject:
        wanted = dict.fromkeys(target.run_ids)
        runs = [run for id in wanted if (run := self._evidence.runs.get(id))]
        gap = target.gap or ("some runs are not on record" if 0 < len(runs) < len(wanted) else None)
        return Subject(target.id, runs, self._evidence, target, gap)

    def _evaluate(
        self, sheets: Sequence[Sequence[_Sheet]], order: Callable[[_Place], int] | None = None
    ) -> list[Evaluation]:
        for sheet in (sheet for job in sheets for sheet in job if not sheet.check.kind.judged):
            sheet.marks.extend(_attempt(sheet.check, sheet.subjects))
        waiting = [place for job in sheets for place in _worth_judging(job)]
        if self._client:
            self._judge(sorted(waiting, key=order) if order else waiting, self._client)
        errors = errors_as_data(self._evidence.rule_errors)
        return [
            Evaluation(list(map(self._result, job)), self._unreadable, rule_errors=errors, untimed=self._untimed)
            for job in sheets
        ]

    def _result(self, sheet: _Sheet) -> CheckResult:
        ids = [subject.id for subject in sheet.subjects]
        note, unread = self._note(sheet.check, sheet.marks), list(map(_weight, sheet.unread))
        return CheckResult(sheet.check, ids, sheet.marks, note, _weights(sheet), unread)

    def _matching(self, check: Check, subjects: list[Subject]) -> list[Subject]:
        """Returns the subjects that have a run matching `where`, that have no runs, or for which `where` is
        in doubt.
        """
        if not check.where:
            return subjects
        try:
            matching = self._evidence.matching(check.where)
        except TraceEvalError as error:
            raise TraceEvalError(f"{check.source}: {error}") from None
        return [s for s in subjects if not s.run_ids or not matching.keys().isdisjoint(s.run_ids) or _doubt(check, s)]

    def _judge(self, waiting: Sequence[_Place], client: Client) -> None:
        asking = Asking(
            client,
            self._stored,
            lambda check, subject: _attempt(check, [subject])[0],
            lambda done: self._progress("Judging", done, len(waiting)),
        )
        marks = asking.marks([(sheet.check, sheet.subjects[index]) for sheet, index in waiting])
        for (sheet, index), mark in zip(waiting, marks, strict=True):
            sheet.marks[index] = mark

    def _note(self, check: Check, marks: Sequence[Mark]) -> str | None:
        """Returns a warning if the check seems to look in the wrong place, such as at a misspelt tool name."""
        if check.kind.name == "safe_sql" and marks and not any(mark.value for mark in marks):
            return "no SQL was found in any run; `tools` and `arg` say where it is"
        if check.kind.group != "tools":
            return None
        given = check.arguments.get("tool") or check.arguments.get("tools") or ()
        for name in [given] if isinstance(given, str) else given:
            if name not in self._tool_names and (near := difflib.get_close_matches(name, self._tool_names, 1, 0.85)):
                return f"no run calls {name!r}; did you mean {near[0]!r}?"
        return None

    @cached_property
    def _tool_names(self) -> set[str]:
        return {call.name for calls in self._evidence.calls.values() for call in calls}


def _attempt(check: Check, subjects: Iterable[Subject]) -> list[Mark | Pending]:
    test, field = check.test, check.field

    def on_field(subject: Subject) -> Mark | Pending:
        narrowed = subject.narrowed(field or "")
        return narrowed if isinstance(narrowed, Mark) else test(narrowed)

    marks: list[Mark | Pending] = []
    apply = on_field if field else test
    for subject in subjects:
        try:
            marks.append((_doubt(check, subject) if check.where else None) or apply(subject))
        except TraceEvalError as error:
            raise TraceEvalError(f"{check.source}: {error}") from None
        except Exception as error:
            marks.append(raised(error_line(error)))
    return marks


def _doubt(check: Check, subject: Subject) -> Mark | None:
    """Returns a not-measurable mark if `where` cannot tell whether the check applies to the subject."""
    matching = subject.evidence.matching(check.where or "")
    answers = [matching.get(run_id) for run_id in subject.run_ids]
    if True in answers:
        return None
    for answer in answers:
        if isinstance(answer, Raised):
            return raised(answer.error)
    gap = subject.findings_gap()
    return unmeasurable(gap) if gap and READS_FINDINGS.search(check.where or "") else None


def _weights(sheet: _Sheet) -> list[float] | None:
    """Returns the subjects' sampling weights, or None if they are all equal or every subject must pass."""
    if sheet.check.pass_rate == 1 and not sheet.unread:
        return None
    weights = list(map(_weight, sheet.subjects))
    return weights if len({*weights, *map(_weight, sheet.unread)}) > 1 else None


def _weight(subject: Subject) -> float:
    return subject.runs[0].weight if subject.runs else 1


def _sampled(check: Check, subjects: list[Subject], size: int | None) -> _Sheet:
    if not (size and check.kind.judged):
        return _Sheet(check, subjects, [])
    drawn = set(heapq.nsmallest(size, (subject.id for subject in subjects), key=sample_rank))
    return _Sheet(check, [s for s in subjects if s.id in drawn], [], [s for s in subjects if s.id not in drawn])


def _keys(subject: Subject) -> list[str]:
    return subject.run_ids or [subject.id]


def _worth_judging(job: Sequence[_Sheet]) -> Iterator[_Place]:
    """Gives each judged check its placeholder marks, and yields the subjects that the judge should be asked about.

    A run that already fails the gate on a check without a model is skipped. A run whose failure a `pass_rate` allows is
    still judged.
    """
    judged = [sheet for sheet in job if sheet.check.kind.judged]
    lost = {
        key: sheet.check.name
        for sheet in (job if judged else ())
        if CheckResult(sheet.check, (), sheet.marks, weights=_weights(sheet) if sheet.marks else None).verdict
        == "failed"
        for subject, mark in zip(sheet.subjects, sheet.marks, strict=True)
        if mark.outcome == "failed"
        for key in _keys(subject)
    }
    for sheet in judged:
        for index, subject in enumerate(sheet.subjects):
            cause = next((lost[key] for key in _keys(subject) if key in lost), None)
            reason = f"not judged, since it failed {cause}" if cause else HOW_TO_CONFIGURE
            sheet.marks.append(Mark("not_measurable", reason, skipped=bool(cause)))
            if not cause:
                yield sheet, index
