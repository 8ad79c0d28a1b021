"""Holds the state of one review: it turns runs into questions, and replies into stored records."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property

from trace_eval.analysis.database import query_text
from trace_eval.analysis.loaded_run import load_runs
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.taxonomy import load_taxonomy
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.reviewing.causes import Grouping, decided_causes, known_causes, on_its_own, waiting_issues
from trace_eval.reviewing.plans import planned_draws, save_plan
from trace_eval.reviewing.question import Brief, Reply, RunToReview, one_line
from trace_eval.reviewing.records import Details, Issue, Record, RunKey, save_draw, stored_records
from trace_eval.reviewing.results import Unanswered, Work
from trace_eval.reviewing.sampling import candidates, draws

READ_TOKENS = 24_000
_LOADED_AT_ONCE = 100
_CAUSES_SHOWN = 30
_LONGEST_SUMMARY = 600
_NOTE_CATEGORY = "unexplained.scored_failed"
_NOTE_SEVERITY = 4


class Reviewer:
    def __init__(
        self,
        analysis: Analysis,
        log: VerdictLog,
        read_tokens: int | None = None,
        titles: Mapping[str, str] | None = None,
    ) -> None:
        """`titles` holds more known causes by id, whose runs the analysis may not have."""
        self.analysis = analysis
        self.read_tokens = read_tokens or READ_TOKENS
        self.candidates = candidates(analysis)
        self.work = Work(
            read=0, dropped_issues=0, unanswered=[], stopped_by=None, requests_written=None, waiting_in_batches=0
        )
        self.is_over_budget = self.replies_came_later = False
        self._log = log
        self._titles = {**decided_causes(), **(titles or {})}
        self._records = {(record.run, record.name): record for record in stored_records(analysis)}
        self.just_read: set[str] = set()

    @property
    def records(self) -> list[Record]:
        return [self._records[key] for key in sorted(self._records, key=str)]

    @cached_property
    def _brief(self) -> Brief:
        causes = known_causes(self.records, self._titles)
        changing = self.analysis.query("SELECT name FROM tool_effects WHERE changes_state").values
        # A person's note may give a run's label away.
        titles = [cause.title for cause in causes if cause.examples[0].category != _NOTE_CATEGORY][:_CAUSES_SHOWN]
        return Brief(load_taxonomy(), titles, {name for (name,) in changing})

    def to_review(self, run_ids: Sequence[str]) -> Iterator[RunToReview]:
        """Load the runs a few at a time, since a budget may end long before the list does."""
        for start in range(0, len(run_ids), _LOADED_AT_ONCE):
            some = list(run_ids[start : start + _LOADED_AT_ONCE])
            with self.analysis.session() as session:
                earlier = dict(session.query(query_text("review/earlier_turns"), [some]).values)
                loaded = load_runs(session, [*some, *(run_id for turns in earlier.values() for run_id in turns)])
            for run_id in some:
                turns = [loaded[turn] for turn in earlier.get(run_id, ())]
                yield RunToReview(loaded[run_id], turns, self._brief, self.read_tokens)

    def keep(self, asked: RunToReview, reply: Reply, model: str) -> None:
        """Store a verdict at once. Taking the very same one again changes nothing."""
        run, issues = asked.loaded.run, asked.checked_issues(reply)
        now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
        details = Details(issues=list(map(on_its_own, issues)), model=model, reviewed_at=now, steps=run.steps)
        summary = one_line(reply.summary, _LONGEST_SUMMARY) or None
        record = Record(RunKey(run.run_id, run.transcript), "review", details, reply.p_failed, summary)
        earlier = self._records.get((record.run, "review"))
        if earlier and _verdict(earlier) == _verdict(record):
            return
        self._save(record)
        self.just_read.add(run.run_id)
        self.work.read = len(self.just_read)
        self.work.dropped_issues += len(reply.issues) - len(issues)

    def give_up(self, run_id: str | None, reason: str) -> None:
        self.work.unanswered.append(Unanswered(run_id=run_id, reason=reason))

    def keep_plan(self, run_ids: Collection[str]) -> None:
        """Remember how these runs were drawn, until their replies come."""
        if asked := [run.key for run in self.candidates if run.run_id in run_ids]:
            save_plan(asked, list(draws(self.candidates, run_ids)))

    def save_draws(self) -> None:
        """Store each run's chance of being read. A run that got no answer was drawn all the same."""
        asked = self.just_read | {one.run_id for one in self.work.unanswered if one.run_id}
        runs = {run.key: run for run in self.candidates}
        planned = planned_draws([key for key in runs if key.run_id in asked]) if self.replies_came_later else []
        for draw in planned or draws(self.candidates, asked):
            known = runs.get(draw.run)
            # A review in between may have given the run a greater chance than the plan did.
            if not (planned and known and known.chance and known.chance >= draw.chance):
                save_draw(self._log, *draw)

    def take_notes(self) -> None:
        """Make an issue of each new note on a failing label."""
        for run_id, transcript, notes in self.analysis.query(query_text("review/notes")).values:
            run = RunKey(run_id, transcript)
            earlier = self._records.get((run, "note"))
            known = {issue.cause: issue for issue in earlier.details.issues} if earlier else {}
            if not known.keys() >= set(notes):
                fresh = (
                    Issue(cause=note, evidence=note, category=_NOTE_CATEGORY, severity=_NOTE_SEVERITY) for note in notes
                )
                self._save(
                    Record(run, "note", Details(issues=[known.get(one.cause) or on_its_own(one) for one in fresh]))
                )

    def groupings(self, *, regroup: bool) -> Iterator[Grouping]:
        """Yield the groupings that the waiting issues need. Apply each before taking the next."""
        records = self.records
        waiting = waiting_issues(records, regroup=regroup)
        while waiting:
            grouping = Grouping(waiting, known_causes(records, self._titles, apart_from=waiting))
            yield grouping
            taken = {id(issue) for issue in grouping.issues}
            waiting = [issue for issue in waiting if id(issue) not in taken]

    def save_groups(self, grouping: Grouping) -> None:
        changed = {id(issue) for issue in grouping.issues}
        for record in self.records:
            if any(id(issue) in changed for issue in record.details.issues):
                record.save(self._log)

    def _save(self, record: Record) -> None:
        record.save(self._log)
        self._records[record.run, record.name] = record


def _verdict(record: Record) -> object:
    details = record.details
    issues = [(issue.step, issue.cause, issue.category, issue.severity) for issue in details.issues]
    return record.p_failed, details.model, details.steps, issues
