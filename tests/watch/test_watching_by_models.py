"""Watching with a judge, and with reviews that come after their runs."""

import time
from dataclasses import replace
from pathlib import Path

import model_verdicts
import pytest
from msgspec import structs
from spans import Run, write

import trace_eval
from trace_eval.gate.baseline import capture
from trace_eval.gate.baseline.library import save_baseline
from trace_eval.watch import drift


def answers(answer, start, count):
    return [Run(f"run{n}", f"Order {n}?", start=n).say(answer) for n in range(start, start + count)]


def test_a_reviewed_problem_is_new_once_however_old_its_run(watch, cli):
    def review(problem_id, path="store", **issue):
        issue = structs.replace(model_verdicts.ISSUE, problem_id=problem_id, **issue)
        model_verdicts.review(trace_eval.analyze(path), 1, issue=issue)

    assert watch.round(*answers("WRONG", 0, 4)) == []
    review("pfirst00")
    review("ppassing", grouped_by=None)
    review("pmuted00")
    review("pforeign", write("other.jsonl", *answers("WRONG", 9, 1)))
    assert cli("problems", "mute", "pmuted00", "store").code == 0
    assert watch.round() == ["problem_new"] and watch.hook.accepted[0]["problem_id"] == "pfirst00"
    review("pfirst00")
    assert watch.round() == []


def test_the_judge_keeps_to_its_daily_limit_and_says_so(watch, monkeypatch):
    Path("checks.yaml").write_text("- judge: Is it right?\n")
    watch.options = replace(watch.options, checks=Path("checks.yaml"))
    with model_verdicts.judge(monkeypatch) as model:
        assert watch.round(*answers("WRONG", 0, 2)) == ["check_failed"]
        watch.options = replace(watch.options, daily_usd=1e-9)
        assert watch.round(*answers("Fine.", 2, 20)) == ["check_not_measurable"]
    assert len(model.requests) == 2 and "daily limit" in watch.hook.accepted[-1]["detail"]
    assert trace_eval.analyze("store").query("SELECT source, passed FROM scores").values == [("judge", False)] * 2


@pytest.mark.parametrize("measure", ["reviewed_failure_rate", "judged_failure_rate"])
def test_drift_that_only_a_model_sees(watch, cli, monkeypatch, measure):
    monkeypatch.setattr(drift, "LEAST_RUNS", 22)
    old = write("old.jsonl", *answers("Fine.", 0, 22))
    watch.options = replace(watch.options, baseline="main", severity=5)
    if measure == "reviewed_failure_rate":
        model_verdicts.review(trace_eval.analyze(old), 22)
        save_baseline("main", capture(trace_eval.analyze(old)))
        watch.started_s = time.time()
        assert watch.round(*answers("WRONG", 100, 44)) == []
        model_verdicts.review(trace_eval.analyze("store"), 44)
        assert watch.round() == ["drift"]
    else:
        Path("checks.yaml").write_text("- {judge: Is it right, pass_rate: 0}\n")
        watch.options = replace(watch.options, checks=Path("checks.yaml"))
        with model_verdicts.judge(monkeypatch):
            assert cli("baseline", "save", "main", old, "--checks", "checks.yaml").code == 0
            assert [watch.round(*answers("WRONG", at, count)) for at, count in ((100, 19), (200, 25))] == [
                [],
                ["drift"],
            ]
    assert [change["measure"] for change in watch.hook.accepted[-1]["changes"]] == [measure]
