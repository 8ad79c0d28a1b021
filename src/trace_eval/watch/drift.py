"""Detects drift from a baseline, and reports it once two sets of runs in a row have shown it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct

from trace_eval.cache.entries import key_of
from trace_eval.gate.baseline import Snapshot
from trace_eval.gate.baseline.capture import JudgedResult
from trace_eval.gate.drift import Settings
from trace_eval.gate.drift.results import Change
from trace_eval.watch.alerts import Alert, one_line, run_page
from trace_eval.watch.runs import WatchedRun

_Run = TypeVar("_Run")
SETTINGS = Settings(alpha=0.02)
LEAST_RUNS = 100
_MOST_RUNS = 2000
_CLEAR_SETS = 3
_CLEAR_S = 3600
# Measures that rise together are one event.
_FAMILIES = {"cost": "spending", "tokens": "spending", "latency": "latency", "rate": "failures"}


class _Rise(NamedTuple):
    row: Change
    is_unpaired: bool
    """This is true if the rise is in runs whose task or agent the baseline lacks."""


class Episode(Struct):
    shown_s: float
    clear_sets: int = 0


class Drift(Struct):
    baseline: str = ""
    """This is a fingerprint of the baseline. The state is reset when it changes."""
    gathered: list[tuple[str, float]] = []
    """This holds the id and start time of each run that awaits a comparison."""
    rulings: dict[str, dict[str, bool | None]] = {}
    """This holds each judged check's verdicts on those runs."""
    suspected: set[str] = set()
    reported: dict[str, Episode] = {}

    def against(self, baseline: Snapshot) -> "Drift":
        """Returns this state, or a new one if the baseline has changed."""
        totals = baseline.totals
        key = key_of(baseline.name, totals.runs, totals.first_run, totals.last_run)
        return self if key == self.baseline else Drift(key)

    def with_earlier(self, judged: Sequence[JudgedResult]) -> list[JudgedResult]:
        """Adds to this poll's rulings those of the runs that await a comparison. Call it before `gather`."""
        waiting = {run_id for run_id, _ in self.gathered}
        earlier, self.rulings = self.rulings, {}
        for one in judged:
            kept = {id: passed for id, passed in earlier.get(key_of(one.check), {}).items() if id in waiting}
            self.rulings[key_of(one.check)] = {**kept, **one.passes}
        return [JudgedResult(one.check, self.rulings[key_of(one.check)]) for one in judged]

    def gather(self, runs: Sequence[WatchedRun]) -> list[list[tuple[str, float]]]:
        """Adds runs, and returns the sets that are large enough to compare. No run is in two sets."""
        self.gathered += [(run.run_id, run.started_s) for run in runs if not run.is_counted]
        if ready := sets_of(self.gathered):
            self.gathered = []
        return ready

    def advance(self, name: str, measures: Sequence[Change], now_s: float) -> Iterator[Alert]:
        """Takes in the measures from comparing one set of runs with the baseline, and yields any alert."""
        # With enough runs even a tiny rise is significant, so only one of at least half the margin is reported.
        rises = [(row.unpaired or row, bool(row.unpaired)) for row in measures]
        worse = [
            _Rise(row, is_unpaired)
            for row, is_unpaired in rises
            if row.status == "regressed" and (row.change or 0) >= row.margin / 2
        ]
        shown = {_family(rise.row) for rise in worse}
        doubted = {_family(row) for row in measures if row.status == "inconclusive" and row.interval}
        for family, episode in list(self.reported.items()):
            if family in shown:
                self.reported[family] = Episode(now_s)
            elif family not in doubted:
                episode.clear_sets += 1
                if episode.clear_sets >= _CLEAR_SETS and now_s - episode.shown_s >= _CLEAR_S:
                    del self.reported[family]
        confirmed, self.suspected = (shown & self.suspected) - set(self.reported), shown
        if confirmed:
            self.reported |= {family: Episode(now_s) for family in confirmed}
            yield _event(name, sorted(confirmed), [rise for rise in worse if _family(rise.row) in confirmed])


def sets_of(runs: list[_Run]) -> list[list[_Run]]:
    """Returns the latest runs as two sets if they are enough for that, or as one, or as none."""
    ready = runs[-2 * _MOST_RUNS :]
    half = len(ready) // 2
    return [ready[:half], ready[half:]] if half >= LEAST_RUNS else [ready] if len(ready) >= LEAST_RUNS else []


def _family(row: Change) -> str:
    return _FAMILIES.get(row.measure.rpartition("_")[2], "")


def _event(baseline: str, families: Sequence[str], rises: Sequence[_Rise]) -> Alert:
    def sentence(rise: _Rise) -> str:
        row = rise.row
        whose = "".join(f" of {one_line(name, 60)}" for name in (row.subject, row.agent) if name)
        amount = f"from {row.before:.1%} to {row.after:.1%}" if row.unit == "rate" else f"by {row.change:.0%}"
        where = " in runs whose task or agent the baseline lacks" if rise.is_unpaired else ""
        return f"{row.measure.replace('_', ' ').capitalize()}{whose} rose {amount}{where}."

    rows = [rise.row for rise in rises]
    run_id = next((example for row in rows for example in row.examples), None)
    figures = ("measure", "subject", "agent", "before", "after", "change", "interval", "unit")
    return Alert(
        "drift",
        f"Drift from the baseline {one_line(baseline)}: more {' and '.join(families)}",
        " ".join(map(sentence, rises[:4])),
        run_page(run_id) if run_id else "/",
        {"baseline": baseline, "run_id": run_id, "changes": [{key: row[key] for key in figures} for row in rows]},
    )
