"""Finds when behaviour changed in a stream of runs: a CUSUM proposes a moment, and the usual comparison tests it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trace_eval.analysis import Analysis
from trace_eval.gate.baseline import Snapshot, capture
from trace_eval.gate.baseline.capture import CheckResults, JudgedResult
from trace_eval.gate.baseline.reviews import random_verdicts
from trace_eval.gate.baseline.snapshot import Array, factorize, moment
from trace_eval.gate.drift.behaviour import behaviour_features
from trace_eval.gate.drift.causes import find_causes
from trace_eval.gate.drift.comparison import assess, described, incomplete, muted_problems
from trace_eval.gate.drift.contrast import Contrast
from trace_eval.gate.drift.measures import gated_measures
from trace_eval.gate.drift.results import Assessment, ChangePoint, DriftResult
from trace_eval.gate.drift.settings import Settings
from trace_eval.gate.drift.spend import split_spend
from trace_eval.gate.drift.time_of_day import DAY_S, match_times_of_day, without_rhythm

# The best of all moments passes a test about this many times as often as a fixed one (Miller and Siegmund).
_SEARCH_PENALTY = 30
_SHORTEST_PERIOD = 10
_SHORTEST_SHARE = 0.01
_DEPTH = 3
_PROPOSALS = 2
_LEAST_TASK_RUNS = 4
_WORST_FIRST = ("regressed", "inconclusive", "changed", "unchanged")

_Period = tuple[int, int]
"""This holds the index of the period's first run, and the index of the first run after the period."""


def find_changes(
    analysis: Analysis,
    settings: Settings | None = None,
    checks: CheckResults | None = None,
    judged: Sequence[JudgedResult] = (),
) -> DriftResult:
    """Returns the result of `trace-eval drift --over-time`, which compares the latest period with each earlier one."""
    settings = settings or Settings()
    whole = capture(analysis, checks, judged=judged)
    stream = Stream.of(whole, settings, muted_problems())
    found, points = stream.assess()
    edges = [None, *(point.at.replace(tzinfo=None) for point in points), None]
    periods = (
        [capture(analysis, checks, since, until, judged=judged) for since, until in pairwise(edges)] if points else []
    )
    for point, (before, after) in zip(points, pairwise(periods), strict=True):
        contrast = Contrast(before, after, stream.muted)
        point.causes = find_causes(contrast, point.measures, gated_measures(contrast))
        point.spend = split_spend(contrast)
    untimed = whole.part(np.isnan(whole.runs.started))
    if found.verdict in ("changed", "unchanged") and len(untimed.runs):
        against = assess(Contrast(stream.snapshot, untimed, stream.muted), settings)
        if any(one.status == "regressed" or one.unpaired for one in against.measures):
            found.verdict, found.reason = "inconclusive", "the runs that have no times are worse than the others"
    return DriftResult(
        verdict=found.verdict,
        reason=found.reason,
        runs_needed=found.runs_needed,
        change_points=points,
        measures=found.measures,
        changes=[one.replace(at=point.at) for point in points for one in point.changes],
        causes=[one.replace(at=point.at) for point in points for one in point.causes],
        notes=[f"Left out, as they have no times: {len(untimed.runs):,} runs."] if len(untimed.runs) else [],
        current=described(whole),
        mode="over_time",
        settings=settings.of_statistics(),
    )


@dataclass(frozen=True)
class Stream:
    snapshot: Snapshot
    """Its runs are sorted by start time."""
    settings: Settings
    muted: Collection[str] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, muted: Collection[str] = ()) -> "Stream":
        timed = np.flatnonzero(~np.isnan(snapshot.runs.started))
        return cls(snapshot.part(timed[np.argsort(snapshot.runs.started[timed], kind="stable")]), settings, muted)

    def assess(self) -> tuple[Assessment, list[ChangePoint]]:
        """Returns the verdict on the latest period, and the moments at which behaviour changed."""
        runs = self.snapshot.runs
        if len(runs) < 2 * _SHORTEST_PERIOD or not self._span_s:
            reason = f"finding changes needs {2 * _SHORTEST_PERIOD} runs or more, with different start times"
            return Assessment(verdict="inconclusive", reason=reason, runs_needed=None, changes=[], measures=[]), []
        edges = [0, *self._splits(0, len(runs), self.settings.alpha / _SEARCH_PENALTY, _DEPTH), len(runs)]
        periods = list(pairwise(edges))
        points = [
            ChangePoint(
                **self._assess(before, after, self.settings.alpha),
                at=moment(runs.started[after[0]]),
                first_run_id=runs.run_id[after[0]],
                runs_before=before[1] - before[0],
                runs_after=after[1] - after[0],
            )
            for before, after in pairwise(periods)
        ]
        found = self._latest_period(periods, points) if points else self._without_change()
        if (gap := next(incomplete(self.snapshot, "the input"), None)) and found.verdict != "regressed":
            found.verdict, found.reason = "inconclusive", gap
        return found, points

    @property
    def _span_s(self) -> float:
        return float(self.snapshot.runs.started[-1] - self.snapshot.runs.started[0])

    def _latest_period(self, periods: list[_Period], points: list[ChangePoint]) -> Assessment:
        alpha = self.settings.alpha / len(points)
        against = [*(self._assess(period, periods[-1], alpha) for period in periods[:-2]), points[-1]]
        decisive = min(reversed(against), key=lambda one: _WORST_FIRST.index(one.verdict))
        verdict = "changed" if decisive.verdict == "unchanged" else decisive.verdict
        # If no single change point shows the worsening, the result is neither a regression nor a pass.
        if verdict == "regressed" and not any(point.verdict == "regressed" for point in points):
            verdict = "inconclusive"
        times = ", ".join(f"{point.at:%Y-%m-%d %H:%M}" for point in points)
        reason = f"behaviour changed at {times} UTC; {decisive.reason}"
        return Assessment(verdict=verdict, reason=reason, runs_needed=None, changes=[], measures=decisive.measures)

    def _without_change(self) -> Assessment:
        """Compares the two halves to see whether a worsening is ruled out. This never reports a regression."""
        total = len(self.snapshot.runs)
        found = self._assess((0, total // 2), (total // 2, total), self.settings.alpha)
        for one in found.measures:
            if one.status == "regressed":
                one.status, one.reason = "inconclusive", "the later half is worse, but no moment of change was found"
            elif one.status in ("changed", "improved"):
                one.status = "unchanged"
        if found.verdict in ("regressed", "inconclusive"):
            found.verdict, found.runs_needed = "inconclusive", 2 * (found.runs_needed or total)
            found.reason = "no moment of change was found, but a worsening between the two halves is not ruled out"
        else:
            found.verdict = "unchanged"
            found.reason = "no moment of change; the later half of the runs is no worse than the earlier"
        return found

    def _contrast(self, before: _Period, after: _Period) -> Contrast:
        old, new = (self.snapshot.part(np.arange(*period)) for period in (before, after))
        return Contrast(old, new, self.muted, "the earlier period")

    def _assess(self, before: _Period, after: _Period, alpha: float) -> Assessment:
        contrast = self._contrast(before, after)
        measures = match_times_of_day(contrast, gated_measures(contrast), self._span_s)
        return assess(contrast, replace(self.settings, alpha=max(alpha, 1e-12)), measures)

    def _splits(self, start: int, end: int, alpha: float, depth: int) -> list[int]:
        """Returns the indexes at which behaviour changed, found by binary segmentation."""
        for offset in self._proposals(start, end) if depth else ():
            split = start + offset
            found = self._assess((start, split), (split, end), alpha)
            # Which agents and tasks run varies with the hour, and is no change of behaviour.
            has_changed = any(not one.measure.endswith("_mix") for one in found.changes)
            if has_changed or any(one.unpaired and one.unit == "rate" for one in found.measures):
                sides = [self._splits(*side, alpha / 2, depth - 1) for side in ((start, split), (split, end))]
                return [*sides[0], split, *sides[1]]
        return []

    def _proposals(self, start: int, end: int) -> list[int]:
        count = end - start
        shortest = max(_SHORTEST_PERIOD, int(count * _SHORTEST_SHARE))
        contrast = self._contrast((start, end), (start, end))
        allowed = np.diff(contrast.after.runs.started) > 0
        allowed[: shortest - 1] = allowed[max(count - shortest, 0) :] = False
        if not allowed.any():
            return []
        peaks = []
        for residuals, known in _residuals(contrast):
            seen = np.cumsum(known)[:-1]
            spread = residuals[known].var() * seen * (known.sum() - seen) / known.sum()
            usable = allowed & (np.minimum(seen, known.sum() - seen) >= _SHORTEST_PERIOD // 2)
            score = np.where(usable, np.cumsum(residuals)[:-1] ** 2 / np.maximum(spread, 1e-300), 0)
            peaks.append((-float(score.max()), int(score.argmax()) + 1))
        chosen: list[int] = []
        for height, offset in sorted(peaks):
            if height < -4 and all(abs(offset - other) > shortest for other in chosen):
                chosen.append(offset)
        return chosen[:_PROPOSALS]


def _residuals(contrast: Contrast) -> Iterator[tuple[Array, Array]]:
    """Yields each series minus the mean of its task or agent, with a mask of the runs that have a value."""
    runs = contrast.after.runs
    agents, tasks = factorize(runs.agent)[1], factorize(runs.task)[1] + 1
    groups = np.unique(agents * (len(runs) + 1) + tasks, return_inverse=True)[1]
    is_rare = np.bincount(groups)[groups] < _LEAST_TASK_RUNS
    groups = np.where(is_rare, groups.max() + 1 + agents, groups)
    # The peaks of a daily rhythm would crowd out the moments that are worth testing.
    spans_days = np.ptp(runs.started) >= 1.5 * DAY_S
    series = [
        without_rhythm(runs.started, one.values[1]) if one.is_latency and spans_days else one.values[1]
        for one in gated_measures(contrast)
        if one.scale != "mean"
    ]
    if contrast.after.reviewed:
        verdicts = random_verdicts(contrast.after.reviewed)
        series.append(np.array([verdicts.get(run_id) for run_id in runs.run_id], float))
    for feature in behaviour_features(contrast):
        series.append(np.full(len(runs), np.nan))
        series[-1][feature.stratum.after.rows] = feature.values[1]
    for values in series:
        known = ~np.isnan(values)
        # If each task ran in one stretch of time, no change shows within tasks, so runs are also grouped by agent.
        for grouping in (groups, agents) if known.any() else ():
            filled, weights = np.where(known, values, 0), np.where(known, runs.weight, 0)
            means = np.bincount(grouping, filled * weights) / np.maximum(np.bincount(grouping, weights), 1e-300)
            residuals = (filled - means[grouping]) * weights
            if np.abs(residuals).max() > 1e-9:
                yield residuals, known
