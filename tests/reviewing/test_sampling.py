"""The runs that are read stand for all, however the reading went."""

from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from order_desk import WHOLE_ORDER, answer_file, order_run, reviewer
from scripted_model import Reply
from spans import write

import trace_eval
from trace_eval.reviewing.sampling import Candidate, draws, reading_order


def after_reading(runs, count, rng, missing=0.0):
    read = {run.run_id for run in reading_order(runs)[:count] if rng.random() >= missing}
    new = {draw.run.run_id: draw for draw in draws(runs, read)}
    runs = [run._replace(read_by="model") if run.run_id in read else run for run in runs]
    return [run._replace(chosen=one.chosen, chance=one.chance) if (one := new.get(run.run_id)) else run for run in runs]


@pytest.mark.parametrize(("rounds", "missing"), [([100], 0), ([100], 0.1), ([20, 40, 40], 0), ([350], 0)])
def test_weights_undo_the_preference_for_risky_runs(rounds, missing):
    """The riskiest fifth of the runs fail, and the plain share among those read is far higher."""
    estimates, totals = [], []
    for seed in range(60):
        rng = Random(seed)
        runs = [Candidate(str(rank), None, rng.random(), None, False, None, None) for rank in range(500)]
        for count in rounds:
            runs = after_reading(runs, count, rng, missing)
        weights = {int(run.run_id): 1 / run.chance for run in runs if run.read_by}
        totals.append(sum(weights.values()))
        estimates.append(sum(weight for rank, weight in weights.items() if rank < 100) / totals[-1])
    assert fmean(estimates) == pytest.approx(0.2, abs=0.012)
    assert fmean(totals) == pytest.approx(500 * (1 - missing), rel=0.06)


def review(*paths, **options):
    trace_eval.review(*paths, requests="requests.jsonl", **options)
    return trace_eval.review(*paths, replies=answer_file(Path("requests.jsonl"), Path("replies.jsonl")))


def test_the_estimate_covers_the_truth_and_claims_nothing_of_runs_that_came_later():
    old = write("old.jsonl", *(order_run(f"o{n}", WHOLE_ORDER * (n < 40), n, talk=50 * (n < 40)) for n in range(200)))
    first = review(old, sample=80)
    low, high = first.failure_rate.interval
    assert low < 0.2 < high < first.runs["failed"] / 80 and first.causes[0]["share"]["interval"] == [low, high]
    assert (first.runs["unread"], first.runs["uncovered"]) == (120, 0)
    assert first.causes[0]["estimated_runs"] == round(200 * first.failure_rate.estimate)

    new = write("new.jsonl", *(order_run(f"n{n}", WHOLE_ORDER, 1000 + n) for n in range(200)))
    stale = trace_eval.review(old, new)
    assert stale.runs["uncovered"] > 150 and stale.failure_rate.interval[1] > 0.55
    low, high = review(old, new, sample=80).failure_rate.interval
    assert 0.5 < low < 0.6 < high < 0.7


def test_reading_only_failed_runs_does_not_make_all_runs_fail(desk):
    result = review(desk, where="output LIKE '%whole%'")
    assert result.runs["uncovered"] == 7 and result.failure_rate.interval == [0.3, 1]


def test_the_draw_holds_if_runs_come_before_the_replies_do():
    runs = [order_run(f"r{n}", WHOLE_ORDER * (n % 3 == 0), n) for n in range(120)]
    trace_eval.review(write("old.jsonl", *runs[:60]), sample=40, requests="requests.jsonl")
    replies = answer_file(Path("requests.jsonl"), Path("replies.jsonl"))
    result = trace_eval.review("old.jsonl", write("new.jsonl", *runs[60:]), replies=replies)
    assert result.runs["read_at_random"] >= 20 and result.failure_rate.estimate == pytest.approx(1 / 3, abs=0.1)
    assert result.causes[0]["among_runs"] == pytest.approx(60, abs=15)


def test_failures_that_the_model_refuses_to_read_are_not_taken_for_successes(cli, model, desk):
    model.script = lambda one: Reply("No.", stop="refusal") if "whole order is" in one.question else reviewer(one)
    assert cli("review", desk).out.startswith("Between 10% and 40% of runs fail")


def test_reading_more_old_runs_does_not_bring_a_resolved_cause_back(cli):
    path = write("runs.jsonl", *(order_run(f"r{n}", WHOLE_ORDER, n) for n in range(12)))
    (cause,) = review(path, sample=1).causes
    assert cli("problems", "resolve", cause["problem_id"], path).code == 0
    assert review(path).causes[0]["status"] == "resolved"
