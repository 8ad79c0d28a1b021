"""Runs that drift cannot compare like for like are named, and never let a worsening pass."""

from dataclasses import replace

import numpy as np
import pytest
from drift_agents import Conduct, World, as_saved, joined, simulate

from trace_eval.gate.baseline.overlap import find_overlap
from trace_eval.gate.drift import Settings, compare
from trace_eval.gate.drift.over_time import Stream
from trace_eval.watch.drift import Drift

SAME, FLAWLESS, BROKEN = Conduct(), Conduct(0), Conduct(1)
STOCK = World(pool=20, spread=0.2, task_spread=0.3, uneven_failures=False)
MIXED = replace(STOCK, one_off=0.4)
ONE_OFF = replace(STOCK, pool=0, repeats=1, paired=False)


def edited(snapshot, **columns):
    filled = {
        name: np.full(len(snapshot.runs), one, getattr(snapshot.runs, name).dtype) for name, one in columns.items()
    }
    return replace(snapshot, runs=replace(snapshot.runs, **filled))


def test_a_sample_of_only_some_runs_of_its_time_gives_no_pass():
    one, other = (simulate(STOCK, SAME, 1000, 1, side) for side in (0, 1))
    together = joined(one, replace(other, runs=replace(other.runs, started=one.runs.started)))
    result = compare(as_saved(one, 300), together)
    assert result.verdict == "inconclusive" and "may be the baseline's own" in result.reason


def test_ids_that_a_seeded_program_makes_again_later_are_new_runs():
    one, later = (simulate(STOCK, SAME, 50, 1, side) for side in (0, 1))
    assert not find_overlap(as_saved(one), replace(later, runs=replace(later.runs, run_id=one.runs.run_id))).count


def test_transcripts_are_the_baselines_own_only_if_all_are_there_again():
    grown = edited(joined(*(simulate(STOCK, SAME, 50, 1, side) for side in (0, 1))), started=np.nan)
    old = grown.part(np.arange(50))
    assert find_overlap(old, grown).count == 50
    assert find_overlap(old, grown.part(np.arange(30, 100))).count == 0


@pytest.mark.parametrize("worse", [Conduct(0.65), Conduct(0.25), Conduct(tokens=2)])
def test_a_worsening_in_one_off_questions_is_no_pass(worse):
    before = simulate(MIXED, SAME, 1000, 1, 0)
    assert compare(before, simulate(MIXED, SAME, 1000, 1, 1))
    result = compare(before, simulate(MIXED, Conduct(of_one_off=worse), 1000, 1, 1))
    assert result.verdict == "inconclusive" and "task or agent the baseline lacks" in result.reason
    assert all(one.unpaired.after > 1.5 * one.unpaired.before for one in result.measures if one.unpaired)


@pytest.mark.parametrize(
    "news",
    [
        {},
        {"task": "one new task"},
        {"task": ""},
        {"agent": "new agent"},
        {"task": "t19"},
        {"failed": 0, "whole": False},
    ],
    ids=str,
)
def test_failing_runs_that_have_little_or_nothing_to_pair_with_are_no_pass(news):
    before, after = (simulate(replace(STOCK, pool=0, repeats=20), FLAWLESS, 381, 1, side) for side in (0, 1))
    assert compare(before, after)
    assert not compare(before, joined(after, edited(simulate(ONE_OFF, BROKEN, 100, 2, 2), **news)))


def test_new_tasks_that_do_as_well_are_named_and_pass():
    before, after = (simulate(STOCK, FLAWLESS, 600, 1, side) for side in (0, 1))
    result = compare(before, joined(after, simulate(ONE_OFF, FLAWLESS, 10, 2, 2)))
    assert result and "10 current runs are of tasks that the other side lacks" in result.causes[0].summary


def test_new_tasks_without_a_cost_are_no_pass():
    before, after = (simulate(STOCK, FLAWLESS, 600, 1, side) for side in (0, 1))
    result = compare(before, joined(after, edited(simulate(ONE_OFF, FLAWLESS, 300, 2, 2), cost_usd=np.nan)))
    assert result.reason == "a worsening is not ruled out: cost"


def test_a_check_that_can_no_longer_be_applied_does_not_hide_behind_another():
    before, after = (edited(simulate(STOCK, FLAWLESS, 600, 1, side), checks='{"a":true,"b":true}') for side in (0, 1))
    assert compare(before, after)
    result = compare(
        before, joined(after.part(np.arange(100)), edited(after.part(np.arange(100, 600)), checks='{"a":true}'))
    )
    assert result.reason == "a worsening is not ruled out: check failure rate"


def test_watching_reports_a_worsening_in_one_off_questions():
    baseline, state = simulate(MIXED, SAME, 1000, 1, 0), Drift()
    sets = (simulate(MIXED, Conduct(of_one_off=Conduct(0.65)), 100, 1, side) for side in (1, 2))
    (alert,) = [alert for one in sets for alert in state.advance("main", compare(baseline, one).measures, 0)]
    assert "more failures" in alert.title and "whose task or agent the baseline lacks" in alert.detail


@pytest.mark.parametrize("runs", [130, 600, 3000])
def test_over_time_latency_that_follows_the_hour_of_the_day_is_no_change(runs):
    world = replace(ONE_OFF, daily_swing=0.7, task_spread=0, spread=0.1)
    for seed in range(3):
        found, points = Stream.of(simulate(world, FLAWLESS, runs, seed, 0), Settings()).assess()
        assert not points and (found.verdict == "unchanged" or runs < 200)


@pytest.mark.parametrize(("swing", "pace"), [(0.7, 1), (0, 0.01)], ids=["a week with a rhythm", "two hours"])
def test_over_time_finds_a_real_rise_in_latency(swing, pace):
    world = replace(ONE_OFF, daily_swing=swing)
    runs = simulate(world, FLAWLESS, 600, 1, 0).runs
    runs = replace(runs, latency_s=runs.latency_s * np.where(np.arange(600) < 500, 1, 1.6), started=runs.started * pace)
    found, (point,) = Stream.of(replace(simulate(world, FLAWLESS, 600, 1, 0), runs=runs), Settings()).assess()
    assert (found.verdict, point.runs_before) == ("regressed", pytest.approx(500, abs=15))
