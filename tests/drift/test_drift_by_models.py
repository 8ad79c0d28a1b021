"""Judged checks and the reviewed failure rate, and that neither moves any other measure."""

import random
from dataclasses import replace
from pathlib import Path

import model_verdicts
import pytest
from drift_agents import Conduct, World, simulate
from msgspec import structs
from spans import Run, write

import trace_eval
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.gate.baseline import capture, open_baseline
from trace_eval.gate.baseline.library import save_baseline
from trace_eval.gate.baseline.reviews import AgentReviews, Reviews
from trace_eval.gate.drift import compare
from trace_eval.gate.drift.checking import Checking
from trace_eval.record import flush


def runs(side, count, wrong_share, seed=0):
    rng, start = random.Random(seed), {"old": 0, "new": 10_000}[side]
    answers = ["WRONG" if rng.random() < wrong_share else "Shipped." for _ in range(count)]
    return [Run(f"{side}{seed}-{n}", f"Order {side}{n}?", start=start + n).say(one) for n, one in enumerate(answers)]


def row(result, measure):
    (found,) = [one for one in result.measures if one.measure == measure]
    return found


@pytest.mark.parametrize("seed", range(2))
def test_reviews_and_rulings_on_one_side_move_nothing_else(seed):
    new = runs("new", 60, 0.3, seed)
    path = write("new.jsonl", *new)
    for run in new[:30]:
        trace_eval.score("helpful", "WRONG" not in str(run.spans()), run_id=run.id)
    flush()

    def look():
        analysis = trace_eval.analyze(path)
        snapshot = capture(analysis)
        columns = [getattr(snapshot.runs, name).tolist() for name in ("problems", "scores", "checks")]
        result = compare(simulate(World(), Conduct(), 60, seed, 0), snapshot)
        measures = [one for one in result.measures if one.measure != "reviewed_failure_rate"]
        checked = trace_eval.check(analysis, checks=[{"no_findings": {"severity": 4}}])
        shown = analysis.query("SELECT list(DISTINCT rule) FROM findings WHERE severity = 4").values[0][0]
        return analysis, shown, [columns, str(snapshot.runs.failed), result.verdict, measures, checked["results"]]

    analysis, shown_before, before = look()
    model_verdicts.review(analysis, 60)
    with VerdictLog() as log:
        for run in new[20:]:
            log.add(run.id, "helpful", False, source="judge")
    _, shown_after, after = look()
    assert (shown_before, shown_after) == (["scored_failed"], ["review"])
    assert after == before


def test_the_reviewed_rate_is_weighted_saved_whole_and_needs_a_sample_that_stands_for_its_runs():
    path = write("spans.jsonl", *runs("old", 150, 0.1), *runs("new", 150, 0.7))
    for side, count in (("old", 150), ("new", 50)):
        model_verdicts.review(trace_eval.analyze(path, where=f"input LIKE '%{side}%'"), count)
    save_baseline("main", capture(trace_eval.analyze(path, where="input LIKE '%old%'")), max_runs=100)
    assert open_baseline("main").reviews.agents[0].size == 150
    result = trace_eval.drift(path, baseline="main")
    reviewed = row(result, "reviewed_failure_rate")
    assert (result.verdict, row(result, "error_rate").status) == ("regressed", "unchanged")
    assert reviewed.after == pytest.approx(0.7, abs=0.15) and 30 < reviewed.effective_runs[1] < 50
    assert trace_eval.drift(path, over_time=True).verdict == "regressed"

    later = [Run(f"later{n}", f"Order {n}?", start=20_000 + n).say("Shipped.") for n in range(100)]
    stale = row(trace_eval.drift(path, write("later.jsonl", *later), baseline="main"), "reviewed_failure_rate")
    assert (stale.status, "stand for only" in stale.reason) == ("not_measured", True)


def reviewed(side, rate, size, model="reader"):
    snapshot = simulate(World(spread=0.1, task_spread=0.5), Conduct(), 400, 1, side)
    reviews = Reviews([model], 1, [AgentReviews("agent0", size, 400, rate, size)])
    return replace(snapshot, totals=structs.replace(snapshot.totals, reviews=reviews))


@pytest.mark.parametrize(
    ("after", "status", "verdict", "reason"),
    [
        ((0.3, 400), "unchanged", "unchanged", ""),
        ((0.3, 40), "not_measured", "unchanged", "too few reviews to rule out"),
        ((0.9, 10), "not_measured", "unchanged", "worth 10 random runs"),
        ((0.5, 40), "inconclusive", "inconclusive", "past the margin"),
        ((0.6, 400), "regressed", "regressed", ""),
        ((0.6, 400, "stricter"), "inconclusive", "inconclusive", "different models"),
        ((0.1, 400, "kinder"), "not_measured", "unchanged", "different models"),
    ],
)
def test_what_the_reviewed_rate_can_show(after, status, verdict, reason):
    result = compare(reviewed(0, 0.3, 400), reviewed(1, *after))
    found = row(result, "reviewed_failure_rate")
    assert (found.status, result.verdict, reason in (found.reason or "")) == (status, verdict, True)


def test_a_judged_check_is_a_measure_of_its_own(cli, monkeypatch):
    Path("checks.yaml").write_text("- max_turns: 9\n- {judge: Is it right, name: right}\n")
    path = write("spans.jsonl", *runs("old", 40, 0))
    with model_verdicts.judge(monkeypatch) as model:
        assert cli("baseline", "save", "main", path, "--checks", "checks.yaml", "--sample", 15).code == 0
        write(path, *runs("old", 40, 0), *runs("new", 80, 1))
        done = cli("drift", path, "--baseline", "main", "--checks", "checks.yaml", "--sample", 10)
        assert (done.code, "Failure rate of right" in done.out, len(model.requests)) == (1, True, 25)
        assert "Judged by gpt-4o-mini: 10 calls" in done.out

        # Stored rulings cost nothing, but count only as far as the random order is paid for.
        unpaid = trace_eval.drift(path, baseline="main", checks="checks.yaml", max_usd=0)
        assert row(unpaid, "judged_failure_rate").effective_runs == [15, 10]
        assert (row(unpaid, "check_failure_rate").after, "did not reach 70" in str(unpaid.notes)) == (0, True)
        other = trace_eval.drift(path, baseline="main", checks="checks.yaml", sample=5, model="gpt-4o")
        assert (other.verdict, "different models" in row(other, "judged_failure_rate").reason) == ("inconclusive", True)


def test_a_baseline_of_spans_leaves_budget_for_the_current_runs(monkeypatch):
    Path("checks.yaml").write_text("- judge: Is it right?\n")
    left = []
    monkeypatch.setattr(Checking, "ask_judge", lambda self, *_: left.append(self.judge.budget.left()) or ())
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    analysis = trace_eval.analyze(write("spans.jsonl", *runs("old", 5, 0)))
    trace_eval.drift(analysis, baseline=analysis, checks="checks.yaml", max_usd=2)
    assert left == [1, 2]
