"""Follows reviews, which may come long after their runs: reports new problems, and drift of the failure rate."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct, field

from trace_eval.analysis import Analysis
from trace_eval.analysis.database import connect, fetch, query_text
from trace_eval.analysis.inputs import read_scores
from trace_eval.analysis.problem_state import load_decisions
from trace_eval.analysis.row_views import table_files, view_rows
from trace_eval.base.project import state_dir
from trace_eval.cache.entries import holding, key_of
from trace_eval.gate.baseline import Snapshot, capture
from trace_eval.gate.baseline.snapshot import moment
from trace_eval.gate.drift import compare, reviewed
from trace_eval.watch import drift
from trace_eval.watch.alerts import Alert
from trace_eval.watch.problems import Problems
from trace_eval.watch.runs import Hit, WatchedRun

DAY_S = 24 * 3600
# A set that cannot be compared yet is tried again after this many records. It is given up at this many times its size.
_RECORDS_BETWEEN_TRIES = 25
_MOST_SETS_WAITING = 4


class ReviewRecord(NamedTuple):
    run_id: str
    name: str
    time_ns: int
    problem_ids: list[str]


class Reviewing(Struct):
    """Holds what the watcher remembers of reviews."""

    files: str = ""
    """This is a fingerprint of the project's score files when they were last read."""
    waiting: list[str] = []
    """These runs were reviewed, and await a comparison with the baseline."""
    records_since_try: int = 0
    compared_until_s: float = 0
    rate: drift.Drift = field(default_factory=drift.Drift)

    def records(self, analysis: Analysis | None, since_s: float, severity: int) -> list[ReviewRecord]:
        """Reads the project's records if they have changed, and those that were sent to the store."""
        paths = sorted((state_dir() / "traces").glob("scores-*.jsonl"))
        files, self.files = self.files, key_of([(path.name, path.stat().st_size) for path in paths])
        with holding():
            segments = read_scores((), lambda *_: None)[0] if paths and files != self.files else []
            folders = [*(segment.folder for segment in segments), *(analysis.inputs.folders if analysis else ())]
            if not table_files(folders, "scores"):
                return []
            with connect() as connection:
                view_rows(connection, "_score_rows", folders, "scores")
                rows = fetch(connection, query_text("watch/review_records"), {"since_s": since_s, "severity": severity})
        return [ReviewRecord(*row) for row in rows.values]


@dataclass
class ReviewWatch:
    """Takes in the new records of one poll."""

    state: Reviewing
    analyze: Callable[[float], Analysis | None]
    starts_s: Sequence[float]
    """A record does not say when its run started. So the store is analysed from each of these times, the latest first,
    until the runs are found.
    """
    now_s: float
    warnings: list[str]

    def problem_events(self, records: Sequence[ReviewRecord], problems: Problems, began_s: float) -> list[Alert]:
        decisions = load_decisions()
        for record in records:
            for problem_id in record.problem_ids:
                if record.time_ns < began_s * 1e9 or problem_id in problems.known:
                    problems.note(problem_id, self.now_s)
        news = {id for record in records for id in record.problem_ids if problems.may_appear(id, decisions.get(id))}
        run_ids = {record.run_id for record in records if not news.isdisjoint(record.problem_ids)}
        return problems.advance(self._find(run_ids, news)[1], decisions, self.now_s) if run_ids else []

    def drift_events(self, records: Sequence[ReviewRecord], baseline: Snapshot) -> Iterator[Alert]:
        state = self.state
        state.rate = state.rate.against(baseline)
        state.waiting = list(dict.fromkeys([*state.waiting, *(one.run_id for one in records if one.name == "review")]))
        state.records_since_try += len(records)
        if len(state.waiting) < drift.LEAST_RUNS or state.records_since_try < _RECORDS_BETWEEN_TRIES:
            return
        analysis, runs = self._find(state.waiting, ())
        # No run is in two sets, and the baseline's own are in none.
        after_s = max(state.compared_until_s, last.timestamp() if (last := baseline.totals.last_run) else 0)
        runs = [run for run in runs if run.started_s > after_s]
        state.waiting, state.records_since_try = [run.run_id for run in runs], 0
        if not analysis:
            return
        for members in drift.sets_of(runs):
            # The unread runs of the period are part of the set, since the reviews must stand for them.
            since, until = (
                moment(s).replace(tzinfo=None) for s in (members[0].started_s, members[-1].started_s + 1e-5)
            )
            snapshot = capture(analysis, None, since, until)
            (row,) = [
                one for one in compare(baseline, snapshot, drift.SETTINGS).measures if one.measure == reviewed.NAME
            ]
            if not row.interval and len(runs) < _MOST_SETS_WAITING * drift.LEAST_RUNS:
                return
            if not row.interval or reviewed.models_differ(baseline.reviews, snapshot.reviews):
                self.warnings.append(f"the reviewed failure rate was not compared with the baseline: {row.reason}")
            state.compared_until_s = members[-1].started_s
            state.waiting = [run.run_id for run in runs if run.started_s > state.compared_until_s]
            yield from state.rate.advance(str(baseline.name), [row], self.now_s)

    def _find(self, run_ids: Collection[str], problem_ids: Collection[str]) -> tuple[Analysis | None, list[WatchedRun]]:
        """Returns those of the runs that are in the store. The others were reviewed from other paths."""
        asked = {"runs": json.dumps(list(run_ids)), "problems": json.dumps(list(problem_ids))}
        analysis, rows = None, []
        for since_s in self.starts_s:
            if analysis := self.analyze(since_s):
                rows = analysis.query(query_text("watch/reviewed_runs"), asked).values
            if len(rows) == len(run_ids):
                break
        # They are marked as counted, since the share of runs with a reviewed problem depends on how many are read.
        return analysis, [
            WatchedRun(run_id, service, agent, started_s, self.now_s, hits=[Hit(*hit) for hit in hits], is_counted=True)
            for run_id, service, agent, started_s, hits in rows
        ]
