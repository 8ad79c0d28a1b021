"""Polls the store once: finds the runs that have finished since the last poll, and passes them to each detector."""

import json
import warnings
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from trace_eval.analysis import Analysis, analyze
from trace_eval.analysis.database import literal, query_text
from trace_eval.analysis.population import QUIET_PERIOD
from trace_eval.analysis.problem_state import load_decisions
from trace_eval.analysis.rule_errors import affecting
from trace_eval.analysis.rules import Rule, load_queries
from trace_eval.base.errors import EmptyInputError, IncompleteFindingsWarning, TraceEvalError
from trace_eval.cache.entries import key_of
from trace_eval.cache.eviction import leave_room_for
from trace_eval.gate.baseline import Snapshot, open_baseline
from trace_eval.gate.checks import Check, evaluate, load_checks
from trace_eval.gate.drift import compare, snapshot_of
from trace_eval.store.durable import Store
from trace_eval.watch import drift
from trace_eval.watch.alerts import Alert, one_line
from trace_eval.watch.arrivals import Memory, arrivals, merge
from trace_eval.watch.checks import Standing
from trace_eval.watch.options import WatchOptions
from trace_eval.watch.rule_errors import rule_events
from trace_eval.watch.runs import Hit, WatchedRun
from trace_eval.watch.state import State

_QUIET_S = QUIET_PERIOD.total_seconds()
_LONGEST_WARNING = 1500


class Standards(NamedTuple):
    checks: Sequence[Check]
    baseline: Snapshot | None


def load_standards(options: WatchOptions) -> Standards:
    checks = load_checks(options.checks) if options.checks else []
    for check in checks:
        if check.kind.judged or check.scope != "run":
            raise TraceEvalError(
                f"{check.source}: serve applies checks of single runs that need no model; use `check` for this one"
            )
    baseline = open_baseline(options.baseline) if options.baseline else None
    if options.baseline and baseline is None:
        raise TraceEvalError(f"{options.baseline} is not a saved baseline; make one with `trace-eval baseline save`")
    return Standards(checks, baseline)


class Poll:
    """Runs one poll. It changes `state`, which should be saved only if `events` returns without an error."""

    def __init__(self, store: Store, options: WatchOptions, state: State, now_s: float) -> None:
        self._store, self._options, self._state, self._now_s = store, options, state, now_s
        self._memory = Memory(state.memory)
        self.warnings: list[str] = []

    def events(self, listening_s: float) -> list[Alert]:
        state, events = self._state, list[Alert]()
        self._gather()
        # Spans of one run come in any order, so it is left alone until none has come for a while.
        settled_s = self._now_s - self._options.every_s
        due = {trace: one for trace, one in state.waiting.items() if one.received_s + one.patience_s <= settled_s}
        if due and (analysis := self._analyze(min(one.started_s for one in due.values()) - _QUIET_S)):
            events += self._judge(analysis, self._finished(analysis, set(due), settled_s))
            state.memory = self._memory.packed()
        else:
            state.waiting = {trace: one for trace, one in state.waiting.items() if trace not in due}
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
        leave_room_for(self._store)
        since = datetime.fromtimestamp(max(since_s // _QUIET_S * _QUIET_S, 0), UTC)
        try:
            # A run may be analysed in many polls, so a rule's error on it is reported only once, when the run is
            # judged.
            with warnings.catch_warnings(action="ignore", category=IncompleteFindingsWarning):
                analysis = analyze(self._store.location, since=since, where=where, origin="live")
        except EmptyInputError:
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
            checks, baseline = load_standards(self._options)
            yield from state.problems.advance(runs, decisions, self._now_s)
            errors = affecting(analysis.rule_errors, [run.run_id for run in runs])
            self.warnings += [one_line(str(error), _LONGEST_WARNING) for error in errors]
            yield from rule_events(errors, state.failed_rules, self._now_s)
            yield from self._check(analysis, checks, {run.run_id: run for run in runs if not run.is_counted})
            if baseline:
                yield from self._compare(baseline, checks, runs)

    def _check(self, analysis: Analysis, checks: Sequence[Check], runs: dict[str, WatchedRun]) -> Iterator[Alert]:
        standings = {}
        for result in evaluate(checks, analysis, run_ids=runs).checks if checks else ():
            check, outcomes = result.check, dict(zip(result.ids, result.marks, strict=True))
            key = key_of(check.definition)
            standings[key] = self._state.checks.get(key) or Standing()
            marks = [(run, outcomes[run_id].outcome) for run_id, run in runs.items() if run_id in outcomes]
            yield from standings[key].advance(check.name, check.pass_rate, marks, self._now_s)
        self._state.checks = standings

    def _compare(self, baseline: Snapshot, checks: Sequence[Check], runs: Sequence[WatchedRun]) -> Iterator[Alert]:
        totals, state = baseline.totals, self._state
        if state.drift.baseline != (key := key_of(baseline.name, totals.runs, totals.first_run, totals.last_run)):
            state.drift = drift.Drift(key)
        for members in state.drift.gather(runs):
            among = f"run_id IN (SELECT unnest({literal([run_id for run_id, _ in members])}))"
            if analysis := self._analyze(min(started_s for _, started_s in members), among):
                result = compare(baseline, snapshot_of(analysis, checks), drift.SETTINGS)
                if not any(row.interval for row in result.measures):
                    self.warnings.append(f"nothing could be compared with the baseline: {result.reason}")
                yield from state.drift.advance(str(baseline.name), result.measures, self._now_s)
