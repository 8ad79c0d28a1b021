"""Polls the store once: finds the runs that have finished since the last poll, and passes them to each detector."""

import json
from collections.abc import Iterator, Sequence

from trace_eval.analysis import Analysis
from trace_eval.analysis.database import literal, query_text
from trace_eval.analysis.population import QUIET_PERIOD
from trace_eval.analysis.problem_state import load_decisions
from trace_eval.analysis.rule_errors import affecting
from trace_eval.analysis.rules import Rule, load_queries
from trace_eval.cache.entries import key_of
from trace_eval.gate.baseline import Snapshot, capture
from trace_eval.gate.checks import CheckResult, evaluate
from trace_eval.gate.drift import compare, reviewed
from trace_eval.gate.drift.checking import Checking
from trace_eval.gate.random_order import is_drawn
from trace_eval.store.durable import Store
from trace_eval.watch import drift
from trace_eval.watch.alerts import Alert, one_line
from trace_eval.watch.arrivals import Memory, arrivals, merge
from trace_eval.watch.checks import Standing
from trace_eval.watch.daily_budget import DailyBudget
from trace_eval.watch.options import WatchOptions
from trace_eval.watch.recent_runs import analyze_since
from trace_eval.watch.reviews import DAY_S, ReviewWatch
from trace_eval.watch.rule_errors import rule_events
from trace_eval.watch.runs import Hit, WatchedRun
from trace_eval.watch.standards import load_baseline, load_standards
from trace_eval.watch.state import State

_QUIET_S = QUIET_PERIOD.total_seconds()
_LONGEST_WARNING = 1500


class Poll:
    """Runs one poll. It changes `state`, which should be saved only if `events` returns without an error."""

    def __init__(self, store: Store, options: WatchOptions, state: State, now_s: float) -> None:
        self._store, self._options, self._state, self._now_s = store, options, state, now_s
        self._memory = Memory(state.memory)
        self.warnings: list[str] = []

    def events(self, listening_s: float) -> list[Alert]:
        state, events = self._state, list[Alert]()
        looked_s, analysis = state.looked_s, None
        self._gather()
        # Spans of one run come in any order, so it is left alone until none has come for a while.
        settled_s = self._now_s - self._options.every_s
        due = {trace: one for trace, one in state.waiting.items() if one.received_s + one.patience_s <= settled_s}
        if due and (analysis := self._analyze(min(one.started_s for one in due.values()) - _QUIET_S)):
            events += self._judge(analysis, self._finished(analysis, set(due), settled_s))
            state.memory = self._memory.packed()
        else:
            state.waiting = {trace: one for trace, one in state.waiting.items() if trace not in due}
        events += self._follow_reviews(analysis, looked_s)
        # Spans that came after `settled_s` have no known service yet, so silence is judged as of that time.
        return [*events, *state.traffic.stopped(settled_s, listening_s, self._options.silence_s)]

    def _gather(self) -> None:
        state = self._state
        found, passed_over = arrivals(self._store, state.looked_s, self._now_s)
        for trace_id, arrival in found.items():
            if arrival.received_s > state.looked_s or trace_id not in self._memory:
                merge(state.waiting, trace_id, arrival)
        if passed_over and state.looked_s >= state.began_s:
            self.warnings.append(f"watching has fallen behind, and passed over up to {passed_over:,} stored spans")
        state.looked_s = self._now_s

    def _analyze(self, since_s: float, where: str | None = None) -> Analysis | None:
        if not (analysis := analyze_since(self._store, since_s, where)):
            return None
        self.warnings += [f"watching skipped {unread}" for unread in analysis.inputs.skipped[:1]]
        self.warnings += [f"watching skipped runs that have no time, such as {run}" for run in analysis.untimed[:1]]
        return analysis

    def _finished(self, analysis: Analysis, due: set[str], settled_s: float) -> list[WatchedRun]:
        """Returns the finished runs. Their traces, and due traces that are not runs, are taken off the waiting list."""
        waiting, runs, heard = self._state.waiting, [], dict[str, float]()
        rules = [rule.name for rule in load_queries() if isinstance(rule, Rule) and rule.scope != "peers"]
        asked = {"traces": json.dumps(list(waiting)), "rules": json.dumps(rules), "severity": self._options.severity}
        done = set(due)
        for row in analysis.records(query_text("watch/runs"), asked):
            own = [trace for trace in row["trace_ids"] if trace in waiting]
            received_s = max(waiting[trace].received_s for trace in own)
            heard[row["service"]] = max(heard.get(row["service"], 0), received_s)
            # An old, incomplete run may be the start of a sender's backlog, so the quiet period counts from its
            # arrival.
            patience_s = 0 if row["ended"] else _QUIET_S
            if received_s + patience_s > settled_s:
                done.difference_update(own)
                for trace in due.intersection(own):
                    waiting[trace].patience_s = received_s + patience_s - waiting[trace].received_s
                continue
            done.update(own)
            is_new = [self._memory.add(trace) for trace in row["trace_ids"]]
            run = WatchedRun(row["run_id"], row["service"], row["agent"], row["started_s"], received_s, row["weight"])
            session = row["session_id"]
            run.is_counted, run.opens_session = not all(is_new), not session or self._memory.add(f"/{session}")
            run.hits = [
                Hit(problem_id, title, severity, bool(session) and not self._memory.add(f"{problem_id}/{session}"))
                for problem_id, title, severity in row["hits"]
            ]
            runs.append(run)
        self._state.waiting = {trace: one for trace, one in waiting.items() if trace not in done}
        self._state.traffic.note(heard, runs)
        return runs

    def _judge(self, analysis: Analysis, runs: Sequence[WatchedRun]) -> Iterator[Alert]:
        state, decisions = self._state, load_decisions()
        if earlier := [run for run in runs if run.received_s < state.began_s]:
            state.problems.advance(earlier, decisions, self._now_s)
        if runs := [run for run in runs if run.received_s >= state.began_s]:
            checking, baseline = load_standards(
                self._options, DailyBudget(self._store, self._options.daily_usd), self._store
            )
            yield from state.problems.advance(runs, decisions, self._now_s)
            errors = affecting(analysis.rule_errors, [run.run_id for run in runs])
            self.warnings += [one_line(str(error), _LONGEST_WARNING) for error in errors]
            yield from rule_events(errors, state.failed_rules, self._now_s)
            new = {run.run_id: run for run in runs if not run.is_counted}
            free = evaluate(checking.free, analysis, run_ids=new).checks if checking.free else ()
            rulings = checking.ask_judge(analysis, [id for id in new if is_drawn(id, self._options.judge_share)])
            yield from self._check([*free, *rulings], new)
            if baseline:
                yield from self._compare(baseline, checking, rulings, runs)

    def _check(self, results: Sequence[CheckResult], runs: dict[str, WatchedRun]) -> Iterator[Alert]:
        standings = {}
        for result in results:
            check, outcomes = result.check, dict(zip(result.ids, result.marks, strict=True))
            key = key_of(check.definition)
            standings[key] = self._state.checks.get(key) or Standing()
            marks = [(run, outcomes[run_id].outcome) for run_id, run in runs.items() if run_id in outcomes]
            if check.kind.judged and (errors := [mark for mark in result.marks if mark.outcome == "crashed"]):
                self.warnings.append(one_line(f"{check.name} gave no verdict: {errors[0].reason}", _LONGEST_WARNING))
            yield from standings[key].advance(check.name, check.pass_rate, marks, self._now_s, check.kind.judged)
        self._state.checks = standings

    def _compare(
        self, baseline: Snapshot, checking: Checking, rulings: Sequence[CheckResult], runs: Sequence[WatchedRun]
    ) -> Iterator[Alert]:
        state = self._state
        state.drift = state.drift.against(baseline)
        judged = state.drift.with_earlier(list(map(checking.random_part, rulings)))
        for members in state.drift.gather(runs):
            among = f"run_id IN (SELECT unnest({literal([run_id for run_id, _ in members])}))"
            if analysis := self._analyze(min(started_s for _, started_s in members), among):
                result = compare(
                    baseline, capture(analysis, checking.free_results(analysis), judged=judged), drift.SETTINGS
                )
                # Reviews come later than their runs, and are gathered into sets of their own.
                measures = [row for row in result.measures if row.measure != reviewed.NAME]
                if not any(row.interval for row in measures):
                    self.warnings.append(f"nothing could be compared with the baseline: {result.reason}")
                self.warnings += [
                    one_line(f"{row.subject} was not compared with the baseline: {row.reason}", _LONGEST_WARNING)
                    for row in measures
                    if row.subject and row.status == "inconclusive" and not row.interval
                ]
                yield from state.drift.advance(str(baseline.name), measures, self._now_s)

    def _follow_reviews(self, analysis: Analysis | None, looked_s: float) -> Iterator[Alert]:
        """Takes in the records of reviews that no poll has seen. They may come from a machine with another clock."""
        state, now_s = self._state, self._now_s
        recent = state.reviews.records(analysis, looked_s - DAY_S, self._options.severity)
        if not (records := [one for one in recent if self._memory.add(f"{one.name}/{one.run_id}/{one.time_ns}")]):
            return
        state.memory = self._memory.packed()
        # If analysing the whole store is what made the last poll fail, it must not stop watching for good.
        starts_s = [now_s - DAY_S, now_s - 8 * DAY_S, *([] if state.failed_looks else [0])]
        watch = ReviewWatch(state.reviews, self._analyze, starts_s, now_s, self.warnings)
        yield from watch.problem_events(records, state.problems, state.began_s)
        if (baseline := load_baseline(self._options)) and baseline.reviews:
            yield from watch.drift_events([one for one in records if one.time_ns >= state.began_s * 1e9], baseline)
