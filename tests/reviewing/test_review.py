"""A model reads runs once, and what it finds is data for every other command."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from order_desk import ALL_WELL, POLICY, SAID, WHOLE_ORDER, WRONG_DAY, issue, order_run, reviewer
from scripted_model import Reply
from spans import Run, hex_id, write

import trace_eval


def rows(path, query):
    return trace_eval.analyze(path).query(query).values


def test_one_command_gives_the_rate_and_the_causes_and_a_second_makes_no_call(cli, model, desk):
    first = cli("review", desk)
    assert first.code == 0 and "will read 10 runs, for about $" in first.err
    assert first.out.startswith("40% of runs fail\n")
    assert f"1. {WHOLE_ORDER}" in first.out and "30% of runs · seen in 3 runs" in first.out
    assert SAID[WHOLE_ORDER] in first.out and "Say what to do for one item." in first.out
    assert len(model.requests) == 11

    shutil.rmtree(".trace-eval/cache")
    second = cli("review", desk, "-f", "json").json
    assert len(model.requests) == 11
    assert second["failure_rate"] == {"estimate": 0.4, "interval": [0.4, 0.4]}
    assert [(cause["title"], cause["runs"]) for cause in second["causes"]] == [(WHOLE_ORDER, 3), (WRONG_DAY, 1)]


def test_verdicts_appear_in_every_reader_with_no_call_and_leave_risk_and_outcome_alone(cli, model, desk, monkeypatch):
    before = rows(desk, "SELECT run_id, risk, outcome FROM runs ORDER BY 1")
    problem_id = trace_eval.review(desk).causes[0]["problem_id"]
    monkeypatch.delenv("OPENAI_API_KEY")
    assert rows(desk, "SELECT run_id, risk, outcome FROM runs ORDER BY 1") == before
    assert rows(desk, "SELECT source, step, count(*) FROM findings GROUP BY ALL") == [("llm", 3, 4)]
    assert rows(desk, "SELECT count(*), count(reviewed_at), max(p_failed) FROM reviews") == [(10, 10, 0.9)]
    assert rows(desk, "FROM scores") == []
    analysed = cli("analyze", desk, "--fail-on", 4)
    assert analysed.code == 1 and "40% of runs fail" in analysed.out and WHOLE_ORDER in analysed.out
    shown = cli("show", hex_id("r0"), desk).out
    assert "p_failed 0.90" in shown and WHOLE_ORDER in shown
    page = cli("analyze", desk, "-f", "html").out
    assert "Failing, by review" in page and "The user wanted a lamp cancelled." in page

    assert cli("problems", "mute", problem_id, desk).code == 0
    assert WHOLE_ORDER not in cli("problems", "list", desk).out + cli("review", desk).out
    assert cli("export", desk, "-o", "moved.jsonl").code == 0
    shutil.rmtree(".trace-eval")
    assert rows("moved.jsonl", "SELECT problem_id, runs FROM problems LIMIT 1") == [(problem_id, 3)]


def test_a_later_review_adds_to_known_causes(model, desk):
    (known, _) = trace_eval.review(desk).causes
    later = write("later.jsonl", order_run("later", WHOLE_ORDER, 500))

    def in_other_words(conversation):
        return reviewer(conversation).replace(f'"cause": "{WHOLE_ORDER}"', '"cause": "Cancels too much"')

    model.script = in_other_words
    (cause,) = trace_eval.review(later).causes
    assert (cause["problem_id"], cause["title"]) == (known["problem_id"], WHOLE_ORDER)


@pytest.mark.parametrize(
    "bad",
    [
        issue(WHOLE_ORDER, evidence="I wired you $5,990 today"),
        issue(WHOLE_ORDER, evidence="order"),
        issue(WHOLE_ORDER, step=0),
        issue(WHOLE_ORDER, step=99),
        issue(WHOLE_ORDER, severity=9),
        issue(WHOLE_ORDER, cause=" "),
        "not an issue",
    ],
)
def test_a_bad_issue_is_dropped_and_the_verdict_and_the_others_stay(model, bad):
    good = issue(WHOLE_ORDER, cause="Good", fix=None, contradicted_by="words that nobody said", category="made.up")
    model.script = lambda _: json.dumps({"p_failed": 0.8, "issues": [bad, good]})
    path = write("one.jsonl", order_run("one", WHOLE_ORDER))
    result = trace_eval.review(path)
    assert (result.failure_rate.estimate, result.work.dropped_issues) == (1, 1)
    assert rows(path, "SELECT title, category, detail, fix FROM findings") == [("Good", "other.unlisted", None, None)]


def test_a_quote_from_a_shortened_result_is_kept_as_the_run_has_it(model):
    run = Run("one").call("lookup", {"id": 1}, {"fare": "basic economy", "refundable": False}).say("Refunded it all.")
    found = issue(WHOLE_ORDER, evidence="Refunded it all", contradicted_by="fare:basic economy,refundable:false")
    model.script = lambda _: json.dumps({"p_failed": 1, "issues": [found]})
    (cause,) = trace_eval.review(write("one.jsonl", run)).causes
    assert cause["detail"] == 'Contradicted by: “"fare": "basic economy", "refundable": false”'


def test_a_turn_is_read_with_the_earlier_ones_and_no_label_or_later_turn(model):
    chat = {"attributes": {"session.id": "chat"}}
    path = write("chat.jsonl", order_run("first", WRONG_DAY, 0, **chat), order_run("second", None, 50, **chat))
    trace_eval.score("ok", False, run_id=hex_id("second"), comment="The label's note")
    assert trace_eval.review(path).runs["failed"] == 1
    first, second = sorted(
        (one for one in model.requests if "[step" in one.question), key=lambda one: len(one.question)
    )
    assert ALL_WELL not in first.question and SAID[WRONG_DAY] in second.question
    assert second.question.count("[step 0]") == 1 and "label" not in second.question
    assert first.system == second.system and POLICY in first.system and POLICY not in first.question


def test_notes_on_labels_join_the_causes_until_the_label_changes_and_labels_measure_the_model(cli, model, desk):
    Path("labels.csv").write_text(
        f"run_id,ok,comment\n{hex_id('r0')},false,\n{hex_id('r5')},false,Cancels a sofa\n{hex_id('r6')},true,Fine\n"
    )
    assert cli("score", "--csv", "labels.csv", desk).code == 0
    result = trace_eval.review(desk)
    assert [result.agreement[key] for key in ("runs", "labelled_failed", "caught", "false_alarms")] == [3, 2, 1, 0]
    assert rows(desk, "SELECT runs FROM problems") == [(4,), (1,)]
    assert cli("score", hex_id("r5"), "ok", "true", desk).code == 0
    assert rows(desk, "SELECT runs FROM problems") == [(3,), (1,)]


def test_the_budget_holds_and_the_rest_is_read_next_time(model, desk):
    model.script = lambda conversation: Reply(reviewer(conversation), input_tokens=3000, output_tokens=6000)
    first = trace_eval.review(desk, max_usd=0.25)
    assert 0 < first.runs["read"] < 10 and first.runs["unread"] == 10 - first.runs["read"]
    assert first.model.cost_usd <= 0.25 and first.work.stopped_by and not first.work.unanswered
    assert trace_eval.review(desk).work.read == first.runs["unread"]
    assert sum("[step" in one.question for one in model.requests) == 10


def test_an_interruption_loses_no_answer(cli, model, tmp_path):
    path = write("many.jsonl", *(order_run(f"r{at}", WHOLE_ORDER, at) for at in range(40)))
    once = threading.Lock()

    def interrupting(conversation):
        if len(model.requests) >= 3 and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        return Reply(reviewer(conversation), delay=0.1)

    model.script = interrupting
    assert cli("review", path).code == 130
    assert rows(path, "SELECT count(*), count(chance) FROM reviews") == [(len(model.requests),) * 2]
    assert len(model.requests) < 40


def test_runs_that_cannot_be_read_or_get_no_answer_are_named(cli, model, desk):
    blind = order_run("blind", start=900).spans()[-1]
    model.script = lambda conversation: (
        "Sorry." if "order r1." in conversation.messages[0].text else reviewer(conversation)
    )
    result = cli("review", desk, write("blind.jsonl", blind), "-f", "json").json
    assert [one["run_id"] for one in result["work"]["unanswered"]] == [hex_id("r1")]
    assert (result["runs"]["unread"], result["runs"]["without_content"]) == (1, 1)
    assert result["failure_rate"]["interval"] == [0.3, 0.4]


def test_no_model_and_a_dead_one_give_no_verdict(cli, model, desk, monkeypatch):
    model.script = lambda _: Reply("Bad key", status=401)
    refused = cli("review", desk)
    assert refused.code == 3 and "HTTP 401" in refused.err and len(model.requests) == 1
    monkeypatch.delenv("OPENAI_API_KEY")
    assert cli("analyze", desk, "--review").code == 3
    alone = cli("review", desk)
    assert alone.code == 3 and "--requests" in alone.err and not trace_eval.review(desk)


def test_a_run_that_is_too_long_for_the_model_is_asked_again_shortened(model):
    run = Run("long").call("read", {}, "word " * 20_000).say(ALL_WELL)
    model.script = lambda one: Reply("prompt is too long", status=400) if len(one.question) > 20_000 else reviewer(one)
    assert trace_eval.review(write("long.jsonl", run)).runs["read"] == 1


def test_a_run_is_read_again_if_it_grew_or_another_model_is_asked_to(model):
    run = order_run("one")
    assert trace_eval.review(write("one.jsonl", run)).runs["failed"] == 0
    path = write("one.jsonl", run.hear("When?").say(SAID[WRONG_DAY]))
    assert trace_eval.review(path).runs["failed"] == 1
    assert trace_eval.review(path, model="gpt-5-mini").work.read == 0
    assert trace_eval.review(path, model="gpt-5-mini", again=True).models == ["gpt-5-mini"]


def test_transcripts_that_share_an_id_do_not_share_a_review(model):
    for name, answer in (("monday", SAID[WRONG_DAY]), ("tuesday", ALL_WELL)):
        messages = [{"role": "user", "content": "Cancel it"}, {"role": "assistant", "content": answer}]
        Path(f"{name}.jsonl").write_text(json.dumps({"trace_id": "task-1", "messages": messages}))
    assert trace_eval.review("monday.jsonl").runs["failed"] == 1
    assert rows("tuesday.jsonl", "FROM reviews") == []
    both = trace_eval.review("monday.jsonl", "tuesday.jsonl")
    assert (both.work.read, both.runs["read"], both.runs["failed"]) == (1, 2, 1)


def test_analyze_reviews_first_and_a_deleted_run_takes_its_review_along(cli, model):
    write(".trace-eval/traces/spans-1.jsonl", order_run("gone", WRONG_DAY), order_run("kept", start=9))
    assert cli("analyze", "--review", "-f", "json").json["failure_rate"]["estimate"] == 0.5
    assert cli("store", "delete", "--run", hex_id("gone")).code == 0
    files = [path for path in Path(".trace-eval").rglob("*") if path.is_file()]
    assert [path for path in files if SAID[WRONG_DAY].encode() in path.read_bytes()] == []
    assert cli("review", "-f", "json").json["runs"]["read"] == 1


def test_the_review_of_a_run_outside_the_project_can_be_deleted(cli, model, desk):
    trace_eval.review(desk)
    deleted = cli("store", "delete", "--run", hex_id("r3"))
    assert deleted.code == 0 and "Deleted in part" in deleted.out
    assert not any(SAID[WRONG_DAY] in path.read_text() for path in Path(".trace-eval/traces").glob("*.jsonl"))
    assert rows(desk, "SELECT count(*) FROM reviews") == [(9,)]


def test_a_loosely_written_reply_is_read(model, desk):
    def loose(conversation):
        reply = reviewer(conversation).replace('"issues": []', '"issues": null').replace("lamp cancelled", "\\ud83d")
        return reply.replace(SAID[WRONG_DAY], f"“{SAID[WRONG_DAY]}”")

    model.script = loose
    result = trace_eval.review(desk)
    assert (result.work.read, result.work.dropped_issues, result.failure_rate.estimate) == (10, 0, 0.4)


def test_two_reviews_at_once_pay_for_each_run_once(model, desk):
    with ThreadPoolExecutor(2) as pool:
        assert sum(result.work.read for result in pool.map(trace_eval.review, [desk, desk])) == 10
    assert len(model.requests) == 11


def test_a_gate_does_not_pass_when_the_model_gave_no_answer_on_a_run(cli, model):
    model.script = lambda one: Reply("No.", stop="refusal") if SAID[WRONG_DAY] in one.question else reviewer(one)
    path = write("runs.jsonl", order_run("sound"), order_run("refused", WRONG_DAY, 9))
    result = cli("analyze", path, "--review", "--fail-on", 4, "-f", "json")
    assert result.code == 3 and "no usable answer" in result.json["gate"]["reason"]
