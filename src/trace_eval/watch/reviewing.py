"""Reviews a share of the runs that reach a server. The server calls `look` in a process of its own."""

import time
from dataclasses import dataclass, field
from datetime import date
from functools import cache

import msgspec

from trace_eval.analysis import Analysis
from trace_eval.analysis.population import QUIET_PERIOD
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.plurals import counted
from trace_eval.llm import HOW_TO_CONFIGURE, Client, ModelConfig, find_model
from trace_eval.reviewing.calls import group_issues, likely_cost, read_runs
from trace_eval.reviewing.causes import known_causes
from trace_eval.reviewing.records import save_draw
from trace_eval.reviewing.reviewer import Reviewer
from trace_eval.store.durable import Folder, Store
from trace_eval.watch.alerts import one_line
from trace_eval.watch.arrivals import Arrival, arrivals, merge
from trace_eval.watch.daily_budget import DailyBudget, today
from trace_eval.watch.options import WatchOptions
from trace_eval.watch.recent_runs import analyze_since
from trace_eval.watch.state import turn

_QUIET_S = QUIET_PERIOD.total_seconds()
_PATIENCE_S = 3600
"""A run waits this long to finish, or for the model to answer. A server that restarts also looks this far back."""
_HOUR_S, _DAY_S = 3600, 86_400
_PACED_SHARE = 0.75
"""This part of the daily limit is released evenly over the day. The rest is there from midnight."""
_MOST_FOR_A_LOOK = 0.25
_STEADY_LOOKS, _SHORTEST_RATE_S = 3, 300
_UNKNOWN_PRICE_USD = 0.15
_MOST_TRIES = 3
_CAUSES = "causes.json"
_MOST_CAUSES = 200
_RUNS = "SELECT run_id, list(trace_id), bool_and(finished) FROM traces JOIN runs USING (run_id) GROUP BY run_id"


@dataclass
class _Queue:
    """This lasts as long as the process. What must outlast it is in the store: the reviews, and the day's spending."""

    looked_s: float
    waiting: dict[str, Arrival] = field(default_factory=dict)
    tries: dict[str, int] = field(default_factory=dict)
    spent_on: date | None = None
    arrived: list[tuple[float, int]] = field(default_factory=list)
    """This holds the time of each look in the last hour, and how many runs were due at it."""


@cache
def _queue(location: str) -> _Queue:
    return _Queue(time.time() - _PATIENCE_S)


def validate(options: WatchOptions) -> list[str]:
    _model(options)
    return []


def look(store: Store, options: WatchOptions, started_s: float) -> list[str]:
    """Review the drawn runs that have finished since the last look. Returns lines for the server's log."""
    queue, now_s = _queue(store.location), time.time()
    with turn(_folder(store)) as is_ours:
        if not is_ours:
            return []
        for trace_id, arrival in arrivals(store, queue.looked_s, now_s)[0].items():
            if arrival.received_s > queue.looked_s - options.every_s:
                merge(queue.waiting, trace_id, arrival)
        queue.looked_s = now_s
        queue.waiting = {trace: one for trace, one in queue.waiting.items() if one.received_s > now_s - _PATIENCE_S}
        # Spans of one run come in any order, so it is left alone until none has come for a while.
        settled = {trace for trace, one in queue.waiting.items() if one.received_s <= now_s - options.every_s}
        if not settled or queue.spent_on == today():
            return []
        analysis = analyze_since(store, min(queue.waiting[trace].started_s for trace in settled) - _QUIET_S)
        return _review(store, analysis, options, queue, settled) if analysis else []


def _review(store: Store, analysis: Analysis, options: WatchOptions, queue: _Queue, settled: set[str]) -> list[str]:
    runs = [row for row in analysis.query(_RUNS).values if not settled.isdisjoint(row[1])]
    due = {run: traces for run, traces, finished in runs if finished and settled >= queue.waiting.keys() & traces}
    remembered, budget = _Causes(store), DailyBudget(store, options.daily_usd)
    with VerdictLog(store=store) as log, Client(_model(options), budget=budget, cache=False) as client:
        reviewer = Reviewer(analysis, log, titles=remembered.titles)
        unread = [run for run in reviewer.candidates if run.run_id in due and (run.has_grown or not run.read_by)]
        new = [run for run in unread if run.run_id not in queue.tries and not run.read_by]
        share = _share(options, queue, budget, len(new), likely_cost(reviewer, client, [run.run_id for run in new[:3]]))
        for run in new:
            if run.lot < share:
                save_draw(log, run.key, "random", share)
        drawn = [run for run in unread if run.lot < share or run.read_by or run.run_id in queue.tries]
        drawn.sort(key=lambda run: run.lot)
        read_runs(reviewer, client, [run.run_id for run in drawn], len(drawn), lambda *_: None)
        group_issues(reviewer, client)
        remembered.add({cause.problem_id: cause.title for cause in known_causes(reviewer.records, {})})

    left = {run.run_id for run in drawn} - reviewer.just_read
    queue.tries = {run: queue.tries.get(run, 0) + 1 for run in left}
    unfinished = (traces for run, traces, _ in runs if run not in due or 0 < queue.tries.get(run, 0) < _MOST_TRIES)
    for trace in settled.difference(*unfinished):
        del queue.waiting[trace]
    if reviewer.is_over_budget:
        queue.spent_on = today()
        return ["reviewing has used today's --daily-usd, and goes on at midnight UTC"]
    if unanswered := reviewer.work.unanswered:
        return [f"{counted(len(left), 'run')} could not be reviewed: {one_line(unanswered[0].reason, 500)}"]
    return []


def _share(options: WatchOptions, queue: _Queue, budget: DailyBudget, new_runs: int, usd_each: float | None) -> float:
    """Choose the share of new runs to read, so that the limit lasts and the evening's runs have a chance too."""
    now_s = time.time()
    queue.arrived = [one for one in queue.arrived if one[0] > now_s - _HOUR_S] + [(now_s, new_runs)]
    # Steady traffic says how many runs an hour brings before an hour has passed. No one look may take much.
    looks = [one for one in queue.arrived if one[1]]
    seen_s = max(now_s - looks[0][0], _SHORTEST_RATE_S) if len(looks) >= _STEADY_LOOKS else _HOUR_S
    hourly_runs = max(sum(runs for _, runs in looks) * _HOUR_S / seen_s, new_runs / _MOST_FOR_A_LOOK)
    hourly_usd = hourly_runs * (_UNKNOWN_PRICE_USD if usd_each is None else usd_each)
    kept_for_later = options.daily_usd * _PACED_SHARE * (1 - now_s % _DAY_S / _DAY_S)
    affordable = max(budget.left() - kept_for_later, 0) / hourly_usd if hourly_usd else 1
    return min(options.review_share, affordable)


def _folder(store: Store) -> Folder:
    return Store(f"{store.location}/watch/reviews").folder


def _model(options: WatchOptions) -> ModelConfig:
    if not (config := find_model(*options.model)):
        raise TraceEvalError(f"--review needs a model. {HOW_TO_CONFIGURE}")
    return config


class _Causes:
    """Keeps the causes' titles by id, since a look reads only the latest runs and their reviews."""

    def __init__(self, store: Store) -> None:
        self._folder = _folder(store)
        try:
            stored = msgspec.json.decode(self._folder.read([_CAUSES])[0], type=_StoredCauses)
        except FileNotFoundError:
            stored = _StoredCauses({})
        except msgspec.DecodeError as error:
            raise TraceEvalError(f"{self._folder.location}/{_CAUSES} is damaged ({error}); delete it") from None
        self.titles = stored.titles

    def add(self, latest: dict[str, str]) -> None:
        titles = dict(list((latest | self.titles | latest).items())[:_MOST_CAUSES])
        if list(titles.items()) != list(self.titles.items()):
            self._folder.write(_CAUSES, msgspec.json.encode(_StoredCauses(titles)))


class _StoredCauses(msgspec.Struct):
    titles: dict[str, str]
    version: int = 1
