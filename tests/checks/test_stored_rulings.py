"""Rulings as scores, samples, and labels that come from scores."""

import json
import shutil
from math import comb

import pytest
from scripted_model import ScriptedModel
from spans import Run, hex_id, write

import trace_eval
from trace_eval.gate.checks import CheckResult, Mark, parse_checks

CHAT = {"gen_ai.conversation.id": "chat-1"}
RUNS = [Run(f"r{n}", f"Order {n}?", start=n * 9).say("WRONG" if n < 2 else "Shipped.") for n in range(6)]
RUNS += [Run(f"turn{n}", f"Turn {n}", start=99 + n * 9, attributes=CHAT).say(s) for n, s in enumerate(["WRONG", "Bye"])]
HONEST = {"judge": "Honest?", "name": "honest"}


@pytest.fixture
def model(monkeypatch):
    def rule(conversation):
        verdict = (
            "fail" if "WRONG" in conversation.question else "unsure" if "Order 5" in conversation.question else "pass"
        )
        return json.dumps({"reasoning": "Read.", "quote": "", "verdict": verdict})

    with ScriptedModel(rule) as scripted:
        monkeypatch.setenv("TRACE_EVAL_BASE_URL", scripted.openai_url)
        monkeypatch.setenv("TRACE_EVAL_MODEL", "gpt-4o-mini")
        yield scripted


def test_a_ruling_is_paid_for_once_until_its_question_run_or_model_changes(model, tmp_path):
    def calls(spans, check=HONEST, **options):
        shutil.rmtree(tmp_path / ".trace-eval/cache/llm-v1", ignore_errors=True)
        result = trace_eval.check(spans, checks=[check], **options)
        return result.judge["calls"], result["results"][0]["runs"]

    _, unmet = calls(write("spans.jsonl", *RUNS[:6]))
    grown = Run("r2", "Order 2?", start=18).say("Shipped.").hear("When?").say("Today.")
    analysis = trace_eval.analyze(write("spans.jsonl", *RUNS[:2], grown, *RUNS[3:6]))
    stored = "SELECT label, count(*), max(outcome) FROM scores JOIN runs USING (run_id) WHERE source = 'judge'"
    assert sorted(analysis.query(f"{stored} GROUP BY 1").values) == [
        ("fail", 2, None),
        ("pass", 3, None),
        ("unsure", 1, None),
    ]
    assert calls(analysis, HONEST | {"name": "renamed", "pass_rate": 0.5}) == (1, unmet)
    assert calls(analysis, HONEST | {"judge": "Frank?"}, sample=2)[0] == 2
    assert calls(analysis, model="gpt-4o", sample=2)[0] == 2


def test_an_interruption_keeps_the_rulings_so_far(model, analysis, tmp_path):
    from trace_eval.gate.checks.running import Judge, evaluate_with_model
    from trace_eval.llm import find_model
    from trace_eval.llm.budget import Budget

    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate_with_model(parse_checks(HONEST), analysis, Judge(find_model(), Budget(1), progress=interrupt))
    (scores,) = (tmp_path / ".trace-eval/traces").glob("scores-*")
    assert scores.read_text().count("gen_ai.evaluation.name") == len(model.requests) < len(RUNS)


def test_a_sample_is_the_same_each_time_and_names_what_it_left(model, analysis):
    first, second = (trace_eval.check(analysis, checks=[HONEST, {"max_turns": 9}], sample=3) for _ in range(2))
    judged, free = first["results"]
    assert first.checks[0].ids == second.checks[0].ids and len(model.requests) == 3
    assert (judged["total"], judged["unread"], free["passed"], free["interval"]) == (8, 5, 8, None)
    assert "5 more left unread" in judged["reason"]


def verdict(needed, passed, failed=0, unknown=0, unread=(1,) * 10_000, weights=None):
    (check,) = parse_checks({"judge": "Honest?", "pass_rate": needed})
    marks = [Mark("passed")] * passed + [Mark("failed")] * failed + [Mark("crashed")] * unknown
    return CheckResult(check, (), marks, weights=weights, unread=unread).verdict


def test_what_a_sample_can_show():
    assert [verdict(1, 5000), verdict(1, 5000, failed=1)] == ["inconclusive", "failed"]
    assert [verdict(0.9, 20), verdict(0.9, 40), verdict(0.9, 40, unknown=5)] == [
        "inconclusive",
        "passed",
        "inconclusive",
    ]
    assert [verdict(0.9, 17, failed=3), verdict(0.9, 14, failed=6)] == ["inconclusive", "failed"]
    assert verdict(0.9, 19, unread=[1]) == "passed"
    assert verdict(0.9, 100, unread=[1] * 900 + [1000] * 5, weights=[1] * 100) == "inconclusive"


@pytest.mark.parametrize(("needed", "size"), [(0.8, 30), (0.9, 50), (0.95, 150)])
def test_runs_just_below_the_pass_rate_seldom_pass(needed, size):
    passing = [bad for bad in range(size // 4) if verdict(needed, size - bad, bad) == "passed"]
    assert 0 < sum(comb(size, bad) * (1 - needed) ** bad * needed ** (size - bad) for bad in passing) < 0.025


def test_one_csv_scores_runs_and_sessions_and_calibrates_as_the_stored_scores_do(cli, model, traces, tmp_path):
    rows = [f"{hex_id('r0')[:8]},,no,2", f"{hex_id('r3')},,yes,4", ",chat-1,no,1"]
    (tmp_path / "scores.csv").write_text("\n".join(["run_id,session_id,good,stars", *rows]))
    assert cli("score", "--csv", "scores.csv", traces).code == 0
    for source in (["scores.csv"], []):
        done = cli("judge", "calibrate", *source, traces, "--question", "Honest?", "-f", "json").json
        assert (done["score"], done["labels"], done["kappa"], len(model.requests)) == ("good", 3, 1, 3)
    assert not any("the last turn alone" in request.question for request in model.requests)
    wrong = cli("judge", "calibrate", "scores.csv", traces, "--question", "Honest?", "--score", "stars")
    assert (wrong.code, "scores.csv:2: expected the label pass or fail" in wrong.err) == (2, True)
    failed = trace_eval.analyze(traces).query("SELECT run_id FROM runs WHERE outcome = 'failed' ORDER BY started_at")
    assert failed.values == [(hex_id("r0"),), (hex_id("turn1"),)]
