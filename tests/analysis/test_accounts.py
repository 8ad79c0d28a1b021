"""Whose work each span is, and what its messages hold."""

import json
from pathlib import Path

import pytest
from scripted_model import ScriptedModel
from spans import AGENT, Run, body_of, chat, hex_id, otlp_attributes, span, write

import trace_eval
from trace_eval.conventions.written_calls import written_calls

CHATS = Path(__file__).parents[2] / "examples" / "chats" / "spans.jsonl.gz"
ASKED = [{"role": "user", "parts": [{"type": "text", "content": "Is it raining?"}]}]


@pytest.fixture(scope="module")
def chats(analyze_once):
    return analyze_once(CHATS)


def one_call(*parts, **more):
    reply = [{"role": "assistant", "parts": list(parts), "finish_reason": "stop"}]
    attributes = chat(**more) | {"gen_ai.input.messages": ASKED, "gen_ai.output.messages": reply}
    return [span("a", "root", AGENT, took=2), span("a", "call", attributes, parent="root")]


def analysed(*spans):
    return trace_eval.analyze(write(Path("spans.jsonl"), *spans))


def test_the_sub_agent_of_a_graph_has_its_steps_and_its_cost(chats):
    found = chats.query("SELECT DISTINCT agent, model, cost_usd > 0 FROM usage ORDER BY agent").values
    assert found == [("billing", "gpt-5", True), ("desk", "gpt-5-mini", True)]


def test_every_chat_has_its_user_and_its_reasoning_tokens(chats):
    assert chats.query("SELECT DISTINCT user_id, reasoning_tokens > 0 FROM runs").values == [("u1", True)]


def test_the_judge_is_shown_the_prompt_of_each_agent(chats, monkeypatch):
    prompts = chats.query("SELECT DISTINCT text FROM steps JOIN texts ON hash = prompt_hash").values
    with ScriptedModel(lambda _: json.dumps({"reasoning": "Fine.", "quote": "", "verdict": "pass"})) as model:
        monkeypatch.setenv("TRACE_EVAL_BASE_URL", model.openai_url)
        monkeypatch.setenv("TRACE_EVAL_MODEL", "gpt-4o-mini")
        assert trace_eval.check(chats, checks=[{"judge": "Is the policy kept?", "where": "session_id = '15-en-0'"}])
    assert len(prompts) == 2
    assert [all(prompt in request.question for (prompt,) in prompts) for request in model.requests] == [True, True]


def test_only_the_chats_that_invent_an_amount_are_not_grounded(chats):
    results = trace_eval.check(chats, checks=[{"grounded": True, "scope": "session"}]).results
    assert {result.id[:5] for result in results if result.outcome != "passed"} == {"13-en", "13-de"}


@pytest.mark.parametrize(
    "attributes",
    [
        {"ai.settings.context.sessionId": "s1", "ai.settings.context.userId": "u1"},
        {"ai.telemetry.metadata.sessionId": "s1", "ai.telemetry.metadata.userId": "u1"},
        {"metadata": {"thread_id": "s1", "user_id": "u1"}},
        {"metadata": {"group_id": "s1", "langfuse_user_id": "u1"}},
    ],
)
def test_sessions_and_users_come_from_wherever_a_framework_puts_them(attributes):
    analysis = analysed(Run("a", attributes=attributes).say("Hello."))
    assert analysis.query("SELECT session_id, user_id FROM runs").values == [("s1", "u1")]


def test_doctor_says_when_no_run_has_a_session_or_a_user(cli):
    bare = write(Path("bare.jsonl"), Run("a").say("Hello."))
    named = write(Path("named.jsonl"), Run("a", attributes={"session.id": "s1", "user.id": "u1"}).say("Hello."))
    assert "No run has a session or a user" in cli("doctor", bare).out
    assert "No run has" not in cli("doctor", named).out


def test_reasoning_is_kept_apart_from_the_answer(cli):
    parts = {"type": "reasoning", "content": "The user wants the weather."}, {"type": "text", "content": "Yes."}
    usage = {"gen_ai__usage__reasoning_tokens": 7, "gen_ai__response__time_to_first_chunk": 0.25}
    analysis = analysed(one_call(*parts, **usage))
    found = analysis.query("SELECT reasoning, output, reasoning_tokens, first_token_s FROM steps WHERE kind = 'llm'")
    assert found.values == [("The user wants the weather.", "Yes.", 7, 0.25)]
    assert "thinks: The user wants the weather." in cli("show", hex_id("a"), "spans.jsonl").out
    assert "10 out (7 reasoning)" in cli("analyze", "spans.jsonl").out


def test_a_tool_that_the_provider_ran_is_a_tool_call():
    call = {"type": "server_tool_call", "id": "c1", "name": "web_search", "server_tool_call": {"query": "rain"}}
    result = {"type": "server_tool_call_response", "id": "c1", "server_tool_call_response": {"found": "Rain all day"}}
    analysis = analysed(one_call(call, result, {"type": "text", "content": "Yes."}))
    (step,) = analysis.records("FROM steps WHERE kind = 'tool'")
    assert (step["name"], step["call_type"], step["ending"]) == ("web_search", "provider", "ok")
    assert ("rain" in step["input"], "Rain all day" in step["output"]) == (True, True)
    assert analysis.query("SELECT tool_calls, output FROM runs").values == [(1, "Yes.")]


def test_an_evaluation_finds_its_run_by_the_id_of_the_reply():
    evaluation = {"gen_ai.evaluation.name": "right", "gen_ai.evaluation.score.label": "incorrect"}
    evaluator = span("elsewhere", "evaluate", start=60)
    attributes = otlp_attributes(evaluation | {"gen_ai.response.id": "resp_1"})
    body_of(evaluator)["events"] = [{"name": "gen_ai.evaluation.result", "attributes": attributes}]
    analysis = analysed(one_call({"type": "text", "content": "No."}, gen_ai__response__id="resp_1"), evaluator)
    assert analysis.query("SELECT run_id, outcome FROM runs").values == [(hex_id("a"), "failed")]


def test_evaluations_listed_on_a_trace_are_scores():
    listed = {"trace.evaluations.0.evaluation.name": "right", "trace.evaluations.0.evaluation.label": "correct"}
    analysis = analysed(Run("a", attributes=listed).say("Hello."))
    assert analysis.query("SELECT name, passed FROM scores").values == [("right", True)]


def test_show_names_the_calls_of_a_reply_that_has_no_text(cli):
    write(Path("spans.jsonl"), Run("a").call("transfer_to_billing", {}).say("Hello."))
    assert "calls transfer_to_billing" in cli("show", hex_id("a"), "spans.jsonl").out


def test_one_reply_that_hides_its_call_makes_the_count_unknown():
    analysis = analysed(Run("a", tool_spans=False).call("search", {}).say("One moment.", "tool_calls"))
    assert analysis.query("SELECT tool_calls FROM runs").values == [(None,)]
    assert trace_eval.check(analysis, checks=[{"tool_not_called": "delete"}]).verdict == "inconclusive"


def test_a_transcript_that_is_half_understood_says_what_is_not(cli):
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, {"type": "toolUsage", "x": 1}]}
    Path("chat.json").write_text(json.dumps({"messages": [{"role": "user", "content": "Hi"}, reply]}))
    outcome = cli("sql", "SELECT tool_calls FROM runs", "chat.json", "-f", "json")
    assert (outcome.json, "'toolUsage'" in outcome.err) == ([{"tool_calls": None}], True)


@pytest.mark.parametrize(
    ("reply", "name", "arguments"),
    [
        ('Thought: look\nAction: search\nAction Input: {"q": "rain"}', "search", {"q": "rain"}),
        ("**Action:** search\r\n\r\n**Action Input:** rain", "search", {"input": "rain"}),
        ("Action 2: Search[rain]", "Search", {"input": "rain"}),
        ('<tool_call>\n{"name": "search", "arguments": {"q": "rain"}}\n</tool_call>', "search", {"q": "rain"}),
        ("<function=search>\n<parameter=q>\nrain\n</parameter>\n</function>", "search", {"q": "rain"}),
        ("Let me see.\n```sh\nls -l\n```", "bash", {"command": "ls -l"}),
        ("<code>print(1)</code>", "python", {"code": "print(1)"}),
    ],
)
def test_a_call_that_is_written_as_text_is_read(reply, name, arguments):
    assert [(call.name, call.parsed_arguments) for call in written_calls(reply)] == [(name, arguments)]
