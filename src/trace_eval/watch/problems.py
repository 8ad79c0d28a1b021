"""Detects problems that are new, that return, and that surge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from msgspec import Struct

from trace_eval.analysis.problem_state import Decision
from trace_eval.base.plurals import counted
from trace_eval.watch.alerts import Alert, one_line, problem_page
from trace_eval.watch.runs import Hit, WatchedRun
from trace_eval.watch.shares import SURGE_FACTOR, Bucket, Share

_MOST_EVENTS = 10
_MOST_KNOWN = 20_000
_MOST_FOLLOWED = 500
_FORGOTTEN_S = 90 * 24 * 3600


class Course(Struct):
    """Tracks one problem's share of one agent's runs, from the first run that had it. A surge resets the count."""

    share: Share
    usual: Bucket | None = None
    """This holds the counts from before a surge, for as long as the surge lasts."""
    calm_below: float = 0

    def advance(self, now_s: float) -> tuple[Bucket, Bucket] | None:
        if self.usual and self.share.is_below(self.calm_below):
            self.share, self.usual = Share([self.usual], [now_s]), None
        if surge := self.share.surge():
            before, latest = surge
            self.usual = self.usual or before
            self.calm_below = max(SURGE_FACTOR * self.usual.share, latest.share / 4)
            self.share.clear()
        return surge


class Known(Struct):
    seen_s: float
    courses: dict[str, Course] = {}
    """This tracks each agent separately, so that a shift of traffic between agents does not look like a surge."""
    returned_from: datetime | None = None
    """This is the time of the `resolve` decision for which the problem's return was last reported."""


class Problems(Struct):
    known: dict[str, Known] = {}

    def advance(self, runs: Sequence[WatchedRun], decisions: Mapping[str, Decision], now_s: float) -> list[Alert]:
        """Takes in new runs, which must be sorted by start time, and returns any alerts."""
        found: dict[str, list[tuple[WatchedRun, Hit]]] = defaultdict(list)
        for run in runs:
            for hit in run.hits:
                found[hit.problem_id].append((run, hit))
        events = {
            problem_id: event
            for problem_id, cases in found.items()
            if (event := self._appearance(problem_id, cases, decisions.get(problem_id), now_s))
        }
        self._forget(now_s)
        for problem_id, event in self._surges([run for run in runs if not run.is_counted], found, now_s):
            events.setdefault(problem_id, event)
        muted = {problem_id for problem_id, decision in decisions.items() if decision.status == "muted"}
        return _capped([event for problem_id, event in events.items() if problem_id not in muted])

    def note(self, problem_id: str, now_s: float) -> None:
        self.known.setdefault(problem_id, Known(now_s)).seen_s = now_s

    def may_appear(self, problem_id: str, decision: Decision | None) -> bool:
        """Returns whether a run with this problem could raise the alert that it is new, or back."""
        known = self.known.get(problem_id)
        if decision is None:
            return known is None
        return decision.status == "resolved" and (known is None or known.returned_from != decision.decided_at)

    def _appearance(
        self, problem_id: str, cases: list[tuple[WatchedRun, Hit]], decision: Decision | None, now_s: float
    ) -> Alert | None:
        may_appear = self.may_appear(problem_id, decision)
        self.note(problem_id, now_s)
        if decision is None or not may_appear:
            return _appeared(cases, returned=False) if may_appear else None
        last_seen_s = (decision.last_seen or decision.decided_at).replace(tzinfo=UTC).timestamp()
        later = [(run, hit) for run, hit in cases if run.started_s > last_seen_s]
        if not later:
            return None
        known = self.known[problem_id]
        known.returned_from, known.courses = decision.decided_at, {}
        return _appeared(later, returned=True)

    def _surges(
        self, runs: Sequence[WatchedRun], found: Mapping[str, list[tuple[WatchedRun, Hit]]], now_s: float
    ) -> Iterator[tuple[str, Alert]]:
        weights: dict[str, list[float]] = defaultdict(list)
        places: dict[tuple[str, str], list[int]] = defaultdict(list)
        for run in runs:
            for hit in run.hits:
                if not hit.is_repeat:
                    places[hit.problem_id, run.agent].append(len(weights[run.agent]))
            weights[run.agent].append(run.weight)
        for problem_id, known in list(self.known.items())[:_MOST_FOLLOWED]:
            for agent, of_agent in weights.items():
                at, course = places.get((problem_id, agent), []), known.courses.get(agent)
                if not (course or at):
                    continue
                first = 0 if course else at[0]
                course = known.courses[agent] = course or Course(Share())
                hits = np.zeros(len(of_agent), bool)
                hits[at] = True
                course.share.add(of_agent[first:], hits[first:], now_s)
                # An outage that reaches several agents is one event.
                is_told = any(other.usual for other in known.courses.values() if other is not course)
                if (at or course.usual) and (surge := course.advance(now_s)) and not is_told and problem_id in found:
                    yield problem_id, _surged(found[problem_id], agent, *surge)

    def _forget(self, now_s: float) -> None:
        latest = sorted(self.known.items(), key=lambda entry: -entry[1].seen_s)[:_MOST_KNOWN]
        self.known = {problem_id: known for problem_id, known in latest if known.seen_s > now_s - _FORGOTTEN_S}
        for _, known in latest[_MOST_FOLLOWED:]:
            known.courses = {}


def _about(cases: Sequence[tuple[WatchedRun, Hit]]) -> dict[str, Any]:
    run, hit = max(reversed(cases), key=lambda case: case[1].severity)
    return {
        "problem_id": hit.problem_id,
        "problem": one_line(hit.title),
        "severity": hit.severity,
        "agent": one_line(run.agent),
        "run_id": run.run_id,
    }


def _appeared(cases: Sequence[tuple[WatchedRun, Hit]], returned: bool) -> Alert:
    about, count = _about(cases), len(cases)
    return Alert(
        "problem_returned" if returned else "problem_new",
        f"{'A resolved problem is back' if returned else 'New problem'}: {about['problem']}",
        f"Severity {about['severity']}, agent {about['agent']}, seen in {counted(count, 'run')}.",
        problem_page(about["problem_id"]),
        about | {"runs": count},
    )


def _surged(cases: Sequence[tuple[WatchedRun, Hit]], agent: str, before: Bucket, latest: Bucket) -> Alert:
    about = _about([case for case in cases if case[0].agent == agent] or cases)
    return Alert(
        "problem_surge",
        f"A problem is surging: {about['problem']}",
        f"Agent {about['agent']} had it in {latest.in_words()}, against {before.share:.1%} before.",
        problem_page(about["problem_id"]),
        about
        | {"runs": round(latest.hits), "share": latest.share, "before": before.share, "estimated": latest.is_estimated},
    )


def _capped(events: list[Alert]) -> list[Alert]:
    """Keeps the worst alerts and sums up the rest in one, since a bad release can bring a hundred problems at once."""
    events.sort(key=lambda event: (-event.data["severity"], -event.data["runs"]))
    if len(events) <= _MOST_EVENTS:
        return events
    rest = events[_MOST_EVENTS - 1 :]
    more = Alert(
        "more_problems",
        f"{len(rest):,} more problems are new, back or surging",
        f"The worst has severity {rest[0].data['severity']}.",
        "/problems",
        {"problem_ids": [event.data["problem_id"] for event in rest]},
    )
    return [*events[: _MOST_EVENTS - 1], more]
