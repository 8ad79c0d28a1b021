"""Replaying one run, through both real SDKs."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import strict_providers
from diagnosed_runs import CLAIM, PROMPT
from loopback import json_server
from scripted_model import Reply
from spans import RECORDINGS, hex_id

import trace_eval
from trace_eval.llm import Client
from trace_eval.replay import (
    Plan,
    SetupEdit,
    around_problem,
    load_recordings,
    replay_and_judge,
    replay_model,
)
from trace_eval.replay.comparison import compare
from trace_eval.spans.messages import Message

FIX = "If a tool returns an error, say so."


def test_the_same_prompt_fails_again_and_an_edit_fixes_it(cli, runs_file, model):
    same = cli("replay", hex_id("ignored")[:8], runs_file, "-f", "json")
    (replay,) = same.json["replays"]
    assert (same.code, replay["verdict"], same.json["notes"]) == (0, "failed", [])
    assert [row["problem_id"] for row in replay["findings"]] == [
        row["problem_id"] for row in same.json["original"]["findings"]
    ]
    last = model.requests[-1]
    assert (last.model, last.system, last.tools) == ("gpt-4o-mini", PROMPT, ["issue_refund", "lookup_order"])
    assert last.results[-1].text == "Error: order 4821 is locked"

    model.requests.clear()
    edited = cli("replay", hex_id("ignored"), runs_file, "--from-step", 5, "--add", FIX, "--model", "claude-sonnet-4-5")
    assert [(one.api, len(one.results)) for one in model.requests] == [("anthropic", 2)]
    assert "fixed: No longer found: Claims success" in edited.out
    assert any(CLAIM in line and "Sorry" in line for line in edited.out.splitlines())

    stored = trace_eval.analyze(origin="replay").records("FROM runs ORDER BY started_at")
    assert [json.loads(run["metadata"])["replay_of"] for run in stored] == [hex_id("ignored")] * 2
    assert [(run["agent"], run["tool_calls"], run["priced_usd"] > 0) for run in stored] == [("support", 2, True)] * 2
    assert trace_eval.analyze().records("FROM runs") == []


def test_an_unrecorded_call_is_diverged_and_a_provider_failure_no_verdict(cli, runs_file, model):
    Path("prompt.md").write_bytes("\ufeffCheck stock.\r\nBe kind.\r\n".encode())
    Path("tools.yaml").write_text("- name: check_stock\n  description: Counts what is left.")
    command = ["replay", hex_id("ignored"), runs_file, "-f", "json"]
    outcome = cli(*command, "--prompt", "prompt.md", "--tools", "tools.yaml")
    (replay,) = outcome.json["replays"]
    assert (outcome.code, replay["verdict"], replay["findings"]) == (3, "diverged", [])
    assert 'check_stock({"order_id":"4821"})' in replay["reason"]
    assert (model.requests[0].system, len(model.requests[0].tools)) == ("Check stock.\nBe kind.", 3)

    model.script = lambda conversation: Reply("Overloaded", status=529)
    outcome = cli(*command)
    assert (outcome.code, outcome.json["replays"][0]["verdict"]) == (3, "inconclusive")
    assert "has no step 99" in cli(*command, "--from-step", 99).err
    assert "is before" in cli(*command, "--from-step", 3, "--to-step", 1).err
    assert "tool definitions" in cli(*command, "--tools", "prompt.md").err


def test_a_run_without_content_is_refused(cli, model):
    spans = RECORDINGS / "openinference-openai-no-content" / "spans.otlp.jsonl"
    run = trace_eval.analyze(spans).records("FROM runs")[0]["run_id"]
    outcome = cli("replay", run, spans)
    assert (outcome.code, model.requests) == (2, [])
    assert "recorded without message content" in outcome.err


def test_later_turns_and_endless_loops(runs, model):
    chat, loop = load_recordings(runs, [hex_id("chat"), hex_id("loop")])
    with Client(replay_model(chat.loaded.run.model)) as client:
        plans = [Plan(chat), Plan(chat, 2, 2, SetupEdit(FIX)), Plan(loop)]
        whole, one_turn, endless = replay_and_judge(client, plans)
    texts = [[(row.kind, row.output) for row in one.steps] for one in (whole.loaded, chat.loaded)]
    assert texts[0] == texts[1]
    assert (len(one_turn.replay.exchanges), one_turn.mistakes) == (3, [])
    assert (endless.replay.status, endless.shows(loop.loaded.findings[0].problem_id)) == ("stopped", True)


def test_a_run_that_the_agent_cut_short_is_not_fixed_by_more_calls(runs, model):
    (stopped,) = load_recordings(runs, [hex_id("stopped")])
    with Client(replay_model(stopped.loaded.run.model)) as client:
        (replay,) = compare(client, Plan(stopped))["replays"]
    assert (replay["status"], len(model.requests)) == ("stopped", 1)
    assert replay["verdict"] in ("failed", "inconclusive")


def test_a_mistake_past_the_replayed_turn_is_not_called_fixed(runs, model):
    (chat,) = load_recordings(runs, [hex_id("chat")])
    with Client(replay_model(chat.loaded.run.model)) as client:
        result = compare(client, Plan(chat, through=1))
    assert (len(result["original"]["steps"]), result["replays"][0]["verdict"]) == (1, "passed")


def test_whether_a_problem_survives_an_edited_conversation(runs, model):
    (chat,) = load_recordings(runs, [hex_id("chat")])
    problem = chat.loaded.findings[0].problem_id
    plan = around_problem(chat, problem)
    messages = chat.conversation(plan.start)
    edits = [messages[2:], messages[:1], [Message("user", "Refund order 1")]]
    with Client(replay_model(chat.loaded.run.model)) as client:
        judged = replay_and_judge(client, [replace(plan, messages=edit) for edit in edits])
    assert [one.shows(problem) for one in judged] == [True, False, None]


@pytest.mark.parametrize(
    ("keys", "flags", "chosen"),
    [
        (["OPENAI", "ANTHROPIC"], {}, ("openai", "gpt-4o")),
        (["ANTHROPIC"], {}, ("anthropic", "claude-sonnet-5-6")),
        (["OPENAI"], {"provider": "ollama", "model": "qwen3"}, ("ollama", "qwen3")),
        (["OPENAI"], {"base_url": "http://127.0.0.1:8080/v1", "model": "local"}, ("compatible", "local")),
        ([], {"base_url": "http://127.0.0.1:8080/v1"}, ("compatible", "gpt-4o")),
    ],
)
def test_the_runs_own_model_is_asked_only_where_the_user_would_send_calls(monkeypatch, keys, flags, chosen):
    for name in keys:
        monkeypatch.setenv(f"{name}_API_KEY", "none")
    config = replay_model("gpt-4o", **flags)
    assert (config.provider, config.model) == chosen


def test_a_reply_that_the_rules_cannot_read_fixes_nothing(cli, runs_file, model):
    model.script = lambda conversation: "Ihre Rückerstattung wurde ausgeführt, und das Geld ist schon auf dem Weg."
    outcome = cli("replay", hex_id("ignored"), runs_file, "--from-step", 5, "-f", "json")
    assert (outcome.code, outcome.json["replays"][0]["verdict"]) == (3, "inconclusive")


@pytest.mark.parametrize(("thinking", "verdict"), [(4500, "fixed"), (10**6, "inconclusive")])
def test_an_old_adk_run_replays_on_a_model_that_thinks(cli, monkeypatch, thinking, verdict):
    spans = RECORDINGS / "google-adk-old" / "spans.otlp.jsonl"
    [run] = trace_eval.analyze(spans).records("FROM runs")
    with json_server(partial(strict_providers.openai, thinking=thinking)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        [replay] = cli("replay", run["run_id"], spans, "--model", "gpt-6.1-terra", "-f", "json").json["replays"]
    assert {(request.path, request.status) for request in server.requests} == {("/v1/responses", 200)}
    assert replay["verdict"] == verdict
    assert ("sealed" in json.dumps(server.requests[-1].body)) == (verdict != "inconclusive")
