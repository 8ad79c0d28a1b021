"""Compares two sets of runs statistically, and turns the measures into a verdict."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from trace_eval.analysis import Analysis
from trace_eval.analysis.problem_state import load_decisions
from trace_eval.analysis.rule_errors import errors_as_data, findings_gap
from trace_eval.analysis.selection import UNTIMED
from trace_eval.gate.baseline import Snapshot, capture
from trace_eval.gate.baseline.overlap import find_overlap
from trace_eval.gate.drift import reviewed
from trace_eval.gate.drift.behaviour import behaviour_changes
from trace_eval.gate.drift.causes import find_causes
from trace_eval.gate.drift.contrast import Contrast
from trace_eval.gate.drift.coverage import unread_for, unread_gap, unread_notes
from trace_eval.gate.drift.measures import JUDGED, Measure, gated_measures, scores_only_failures
from trace_eval.gate.drift.mix import mix_changes
from trace_eval.gate.drift.planning import repeats_advised, runs_needed
from trace_eval.gate.drift.results import Assessment, Change, DriftResult, DriftVerdict, SideSummary
from trace_eval.gate.drift.settings import BEHAVIOUR_SHARE, LEAST_RUNS, Settings
from trace_eval.gate.drift.similarity import similarity_changes
from trace_eval.gate.drift.spend import split_spend
from trace_eval.gate.drift.unpaired import at_current_mix
from trace_eval.gate.drift.worsening import judge_measures

_LOST_WHOLE_RUNS = 0.05
_FOREIGN_SHARE = 0.1
_STATED_MEASURES = ("failure_rate", "check_failure_rate", JUDGED, reviewed.NAME)
_FEW_TASKS = 15


def as_snapshot(side: Analysis | Snapshot) -> Snapshot:
    return capture(side) if isinstance(side, Analysis) else side


def compare(
    baseline: Analysis | Snapshot,
    current: Analysis | Snapshot,
    settings: Settings | None = None,
    muted: Collection[str] | None = None,
) -> DriftResult:
    """Returns the result of `trace-eval drift`. It ignores the `muted` problems, which default to the project's."""
    settings = settings or Settings()
    before, given = as_snapshot(baseline), as_snapshot(current)
    overlap = find_overlap(before, given)
    contrast = Contrast(before, given.without(overlap.held), muted_problems() if muted is None else muted)
    gated = gated_measures(contrast)
    found = assess(contrast, settings, gated)
    if (doubt := next(overlap.gaps(), None)) and found.verdict != "regressed":
        found.verdict, found.reason, found.runs_needed = "inconclusive", doubt, None
    paired = sum(int(one.shared.sum()) for one in contrast.strata)
    repeats = None
    if found.runs_needed and 0 < paired == contrast.before.totals.tasks == contrast.after.totals.tasks:
        repeats = repeats_advised(contrast.before, len(contrast.after.runs), settings)
        repeats = repeats or math.ceil(found.runs_needed / paired)
        found.runs_needed = repeats * paired
    return DriftResult(
        **found,
        repeats_needed=repeats,
        causes=find_causes(contrast, found.measures, gated),
        spend=split_spend(contrast),
        notes=[*overlap.notes(), *_notes(contrast, bool(found.runs_needed))],
        baseline=described(contrast.before),
        current=described(contrast.after),
        paired_tasks=paired,
        mode="statistical",
        settings=settings.of_statistics(),
    )


def muted_problems() -> Collection[str]:
    return {problem_id for problem_id, decision in load_decisions().items() if decision.status == "muted"}


def assess(contrast: Contrast, settings: Settings, gated: list[Measure] | None = None) -> Assessment:
    gated = gated or gated_measures(contrast)
    measures = judge_measures(contrast, gated, settings)
    if row := reviewed.reviewed_change(contrast, settings):
        measures.append(row)
    if not (contrast.before.runs.has_content.any() or contrast.after.runs.has_content.any()):
        reason = "no run has content, so the rules see only errors"
        measures.append(Change(measure="content_rules", status="not_measured", reason=reason))
    alpha = settings.alpha * BEHAVIOUR_SHARE
    changes = [
        *(one for status in ("regressed", "changed", "improved") for one in measures if one.status == status),
        *behaviour_changes(contrast, alpha * 0.7),
        *similarity_changes(contrast, alpha * 0.15),
        *mix_changes(contrast, gated, alpha * 0.15),
    ]
    verdict, reason = _verdict(contrast, measures, changes)
    needed = max((one.runs_needed or 0 for one in measures), default=0)
    if min(len(contrast.before.runs), len(contrast.after.runs)) < LEAST_RUNS:
        needed = runs_needed(None, settings)
    needed = needed if verdict == "inconclusive" else 0
    return Assessment(verdict=verdict, reason=reason, runs_needed=needed or None, changes=changes, measures=measures)


def _verdict(contrast: Contrast, measures: list[Change], changes: list[Change]) -> tuple[DriftVerdict, str]:
    def names(rows: list[Change], *statuses: str) -> str:
        return ", ".join(dict.fromkeys(one.measure.replace("_", " ") for one in rows if one.status in statuses))

    if worse := names(measures, "regressed"):
        return "regressed", f"worse than {contrast.before_name}: {worse}"
    if missing := list(gaps(contrast)):
        return "inconclusive", "; ".join(missing)
    if worse := names([one for one in measures if one.unpaired], "inconclusive"):
        return "inconclusive", f"worse in runs whose task or agent {contrast.before_name} lacks: {worse}"
    if unknown := names(measures, "inconclusive"):
        return "inconclusive", f"a worsening is not ruled out: {unknown}"
    is_scored = any(one.measure in _STATED_MEASURES and one.status != "not_measured" for one in measures)
    acts_otherwise = any(one.measure in ("tool_use", "tool_calls") for one in changes)
    if acts_otherwise and not is_scored and unread_for(contrast, "language")[1].mean() > _FOREIGN_SHARE:
        return "inconclusive", "the agent uses its tools differently, and the rules cannot read what it says about that"
    unseen = f"; not measured: {absent}" if (absent := names(measures, "not_measured")) else ""
    if changes:
        return "changed", f"no worsening that matters, but a change in {names(changes, 'changed', 'improved')}{unseen}"
    return "unchanged", f"no worsening that matters in {names(measures, 'unchanged')}{unseen}"


def unreadable(snapshot: Snapshot, side: str) -> Iterator[str]:
    # A saved baseline's unreadable input was already reported when it was saved.
    if snapshot.totals.skipped and snapshot.name is None:
        yield f"unreadable lines or files in {side}: {snapshot.totals.skipped:,}"
    if snapshot.totals.untimed_runs and snapshot.name is None:
        yield f"{UNTIMED} of {side}: {snapshot.totals.untimed_runs:,}"


def incomplete(snapshot: Snapshot, side: str) -> Iterator[str]:
    """Yields the reasons why some of the snapshot's findings may be missing."""
    yield from unreadable(snapshot, side)
    if gap := findings_gap(snapshot.rule_errors):
        yield f"in {side}, {gap}"


def gaps(contrast: Contrast) -> Iterator[str]:
    """Yields the reasons why a comparison that finds no regression still cannot pass."""
    for snapshot, side in ((contrast.before, contrast.before_name), (contrast.after, "the current input")):
        yield from incomplete(snapshot, side)
        if len(snapshot.runs) < LEAST_RUNS:
            yield f"too few runs in {side}: {len(snapshot.runs)}"
    if len(contrast.before.runs) and len(contrast.after.runs) and not contrast.strata:
        yield "no agent ran on both sides"
    whole = None if contrast.after.runs.whole.all() else at_current_mix(contrast, contrast.column("whole"))
    if whole and whole[0] - whole[1] > _LOST_WHOLE_RUNS:
        yield f"{1 - whole[1]:.0%} of the current runs are unfinished or lack spans, against {1 - whole[0]:.0%}"
    if gap := unread_gap(contrast):
        yield gap


def _notes(contrast: Contrast, wants_runs: bool) -> Iterator[str]:
    before, after = contrast.before, contrast.after
    if not contrast.strata:
        return
    if not (before.runs.has_content.any() and after.runs.has_content.any()):
        yield "Without content on both sides, answers and arguments are not compared, and the rules see only errors."
    yield from unread_notes(contrast)
    if not any(one.shared.any() for one in contrast.strata):
        yield "No task ran on both sides, so a shift in the kind of tasks cannot be told from a change in the agent."
    if wants_runs and 1 < after.totals.tasks <= min(_FEW_TASKS, len(after.runs) / 5):
        yield "With so few tasks, more tasks may help more than further repeats, which are not independent."
    if new := sorted(set(after.runs.agent.tolist()) - {one.agent for one in contrast.strata}):
        yield f"Not compared like for like, as the baseline does not have them: the agents {', '.join(new[:10])}."
    for column, name in (("failed", "An outcome"), ("cost_usd", "The cost"), ("tokens", "The number of tokens")):
        known = int((~np.isnan(getattr(after.runs, column))).sum())
        if column == "failed" and scores_only_failures(contrast):
            yield "No run is scored as passed, so runs with no score count as passed."
        elif 0 < known < 0.95 * len(after.runs):
            yield f"{name} is known for {known:,} of the {len(after.runs):,} current runs; the rest are left out of it."
    for side, label in ((before, contrast.before_name), (after, "the current runs")):
        for name, count in side.unpaid.items():
            yield f"The budget did not reach {count:,} of {label} for {name}, so its rate is that of a random sample."
    if before.name is not None and before.totals.skipped:
        yield f"When the baseline was saved, {before.totals.skipped:,} lines or files could not be read."
    if before.name is not None and before.totals.untimed_runs:
        yield f"When the baseline was saved, {before.totals.untimed_runs:,} runs with no time were left out."
    if set(before.totals.rules) != set(after.totals.rules):
        yield "The rules have changed since the baseline was saved; only those that both sides had are compared."


def described(snapshot: Snapshot) -> SideSummary:
    totals = snapshot.totals
    weight = float(snapshot.runs.weight.sum())
    return SideSummary(
        name=snapshot.name,
        runs=totals.runs,
        estimated_runs=round(weight) if abs(weight - totals.runs) > 0.001 * totals.runs else None,
        tasks=totals.tasks,
        first_run=totals.first_run,
        last_run=totals.last_run,
        skipped=totals.skipped,
        rule_errors=errors_as_data(snapshot.rule_errors),
    )
