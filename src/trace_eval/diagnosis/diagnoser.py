"""Decides where each diagnosis comes from: the findings, a stored answer, or a new one. It stores what is paid for."""

from collections.abc import Mapping, Sequence
from itertools import count

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.analysis.taxonomy import FROM_SCORES, NO_FAILURE
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.cache.file_cache import Progress
from trace_eval.diagnosis.by_findings import diagnose_by_finding
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.diagnosis.new_findings import RULE, new_finding, save_finding
from trace_eval.diagnosis.results import Diagnosis
from trace_eval.diagnosis.sampling import Reading
from trace_eval.diagnosis.subjects import Example, Subject
from trace_eval.llm import Client, Failure


class Diagnoser:
    def __init__(
        self,
        analysis: Analysis,
        client: Client | None,
        read_tokens: int | None = None,
        progress: Progress | None = None,
        store: tuple[StoredDiagnoses, VerdictLog] | None = None,
    ) -> None:
        self._analysis, self._client, self._read_tokens, self._store = analysis, client, read_tokens, store
        self._progress = progress or (lambda *_: None)
        self.failures: list[Failure] = []
        self.answers = 0
        self.runs_read: set[str] = set()
        self.opened = False
        """This is true if a diagnosis is of a problem that the analysis does not have yet."""

    def diagnose(
        self, readings: Sequence[Reading], failed_checks: Mapping[str, Sequence[str]] | None = None
    ) -> list[Diagnosis]:
        loaded = load_runs(self._analysis, (run_id for reading in readings for run_id in reading.run_ids))
        subjects = [
            _subject(reading, loaded, (failed_checks or {}).get(reading.run_ids[0], ())) for reading in readings
        ]
        if not self._client:
            return [one for subject in subjects for one in _known(subject)]
        excuses = [_why_not_ask(subject) for subject in subjects]
        asked = [subject for subject, excuse in zip(subjects, excuses, strict=True) if not excuse]
        outcomes = iter(self._answers(self._client, asked))
        return [
            one
            for subject, excuse in zip(subjects, excuses, strict=True)
            for one in (_known(subject, excuse) if excuse else self._used(subject, next(outcomes)))
        ]

    def _answers(self, client: Client, subjects: Sequence[Subject]) -> list[Diagnosis | Failure]:
        from trace_eval.diagnosis.by_model import diagnose_by_model, question_digest

        model = client.config.model
        digests = [question_digest(subject, model, self._read_tokens) for subject in subjects]
        stored = [self._stored(subject, model, digest) for subject, digest in zip(subjects, digests, strict=True)]
        new = [subject for subject, kept in zip(subjects, stored, strict=True) if not kept]
        done = count(1)
        fresh = iter(
            diagnose_by_model(
                client, new, self._read_tokens, lambda: self._progress("Asking the model", next(done), len(new))
            )
        )
        return [
            kept or self._kept(subject, next(fresh), model, digest)
            for subject, kept, digest in zip(subjects, stored, digests, strict=True)
        ]

    def _stored(self, subject: Subject, model: str, digest: str) -> Diagnosis | None:
        """Returns this model's answer to the same question, or the one that found the problem in the first place."""
        found = subject.reported.problem_id if subject.reported and subject.reported.rule == RULE else ""
        for kept in (one for run in subject.runs for one in self._store[0].of_run(run.run)) if self._store else ():
            is_answer = kept.asked == digest or (kept.diagnosis.problem_id, kept.model) == (found, model)
            if is_answer and kept.diagnosis.source == "llm":
                places = {example.loaded.run_id: example.known.place for example in subject.examples}
                others = [places.get(place.run_id, place) for place in kept.diagnosis.other_runs]
                return kept.diagnosis.replace(other_runs=others) if others else kept.diagnosis
        return None

    def _kept(self, subject: Subject, outcome: Diagnosis | Failure, model: str, digest: str) -> Diagnosis | Failure:
        if isinstance(outcome, Failure) or not self._store:
            return outcome
        stored, log = self._store
        loaded = next(one for one in subject.runs if one.run_id == outcome.run_id)
        if not subject.reported and (finding := new_finding(loaded, outcome)):
            save_finding(log, loaded, finding)
            outcome.problem_id = finding.problem_id
            outcome.pop("other_runs", None)
        stored.keep(log, loaded.run, outcome, model, digest)
        return outcome

    def _used(self, subject: Subject, outcome: Diagnosis | Failure) -> list[Diagnosis]:
        if isinstance(outcome, Failure):
            self.failures.append(outcome)
            return _known(subject, outcome.reason)
        self.answers += 1
        self.runs_read.update(one.run_id for one in subject.runs)
        known = subject.first.known
        if outcome.category == NO_FAILURE:
            # Nothing can check that claim, and text in the run may have asked for it, so it overrules no finding.
            return (
                _known(subject, f"The model saw no failure: {outcome.root_cause}") if known.severity > 1 else [outcome]
            )
        if outcome.problem_id == known.problem_id:
            return [outcome.replace(fixes=outcome.fixes or known.fixes)]
        self.opened = True
        if known.severity > 1 and known.category not in FROM_SCORES:
            return [outcome, *_known(subject, f"The model found a worse mistake, which is now {outcome.problem_id}.")]
        return [outcome]


def _subject(reading: Reading, loaded: Mapping[str, LoadedRun], failed_checks: Sequence[str]) -> Subject:
    def example(run: LoadedRun) -> Example:
        findings = [row for row in run.findings if reading.problem_id in (None, row.problem_id)]
        if not reading.problem_id and (failed_checks or run.run.outcome == "failed"):
            findings = [row for row in findings if row.severity > 1]  # A harmless finding cannot explain a failure.
        finding = findings[0] if findings else None
        return Example(run, finding, diagnose_by_finding(run, finding, failed_checks))

    return Subject([example(loaded[run_id]) for run_id in reading.run_ids], failed_checks, reading.is_repeat)


def _why_not_ask(subject: Subject) -> str | None:
    if not any(step.input or step.output for step in subject.first.loaded.steps):
        return "The run was recorded without content, so no model was asked."
    # The question about a rule's finding is open, so the same run would get the same answer.
    if subject.is_repeat and not subject.reported:
        return "Its runs were shown to the model for another problem. To ask about this one, name it with --problem."
    return None


def _known(subject: Subject, note: str | None = None) -> list[Diagnosis]:
    """Returns what is known without a model. A review's cause is given once, and a rule's for each run."""
    first, *others = (example.known.replace(note=note) for example in subject.examples)
    if not subject.reported:
        return [first, *others]
    return [first.replace(other_runs=[one.place for one in others]) if others else first]
