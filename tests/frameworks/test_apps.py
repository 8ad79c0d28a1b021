"""The account of an app on each framework must match what its scripted model served and what its tools did."""

import json
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

sys.path.append(str(Path(__file__).with_name("apps")))

from record_apps import NAMES, record
from shop import PROMPTS

pytestmark = pytest.mark.slow

KEPT = Path(__file__).parents[1] / "data" / "frameworks"
MODULES = {"langgraph": "langchain", "openai": "agents", "pydantic": "pydantic_ai"}
TOKENS = ("input_tokens", "output_tokens", "reasoning_tokens", "cache_read_tokens")
UNSOUND = ("tool-fails", "model-fails", "back-and-forth")


@pytest.fixture(scope="module", params=[f"{source}:{name}" for source in ("kept", "live") for name in NAMES])
def recording(request, tmp_path_factory, analyze_once):
    source, name = request.param.split(":")
    folder = KEPT / name
    if source == "live":
        if not find_spec(module := MODULES[name.split("-")[0]]):
            pytest.skip(f"{module} is not installed")
        record(name, folder := tmp_path_factory.mktemp(name))
    truth = json.loads((folder / "truth.json").read_text())
    return SimpleNamespace(truth=truth, analysis=analyze_once(folder / "spans.jsonl.gz"))


@pytest.fixture
def requests(recording):
    """Each request as it really went, with the run, steps and findings that tell of it. The apps take one at a time."""
    runs = recording.analysis.runs.sort("started_at").to_dicts()
    assert [run["session_id"] for run in runs] == [truth["session"] for truth in recording.truth["requests"]]
    steps, findings = recording.analysis.steps.sort("step").to_dicts(), recording.analysis.findings.to_dicts()
    return [
        SimpleNamespace(
            truth=truth,
            run=run,
            steps=[step for step in steps if step["run_id"] == run["run_id"]],
            findings=[finding for finding in findings if finding["run_id"] == run["run_id"]],
        )
        for truth, run in zip(recording.truth["requests"], runs, strict=True)
    ]


def same(requests, found, expected):
    """Compares all requests at once, so that a failure shows each one that differs."""
    pairs = {request.truth["question"]: (found(request), expected(request.truth)) for request in requests}
    assert {question: pair for question, pair in pairs.items() if pair[0] != pair[1]} == {}


def of_kind(request, kind):
    return [step for step in request.steps if step["kind"] == kind]


def is_handoff(step):
    """Where the framework has no handoffs of its own, the app makes them with a tool."""
    return step["name"].startswith(("handoff to ", "transfer_to_"))


def answered(truth):
    return [call for call in truth["model_calls"] if call["ending"] == "ok"]


def test_the_recorder_had_nothing_to_warn_of(recording):
    assert recording.truth["warnings"] == []


def test_each_request_is_one_run_with_its_question_and_user(requests):
    same(
        requests,
        lambda r: (r.run["input"], r.run["user_id"], r.run["complete"]),
        lambda t: (t["question"], t["user"], True),
    )


def test_runs_end_as_the_requests_did(requests):
    same(requests, lambda r: (r.run["ending"], r.run["crashed"]), lambda t: (t["ending"], t["ending"] == "failed"))


def test_the_output_is_the_answer_that_the_user_got(requests):
    same([r for r in requests if r.truth["answer"]], lambda r: r.run["output"], lambda t: t["answer"])


def test_a_request_without_an_answer_shows_none(requests):
    # The user of a closed stream did see its first words.
    silent = [r for r in requests if not r.truth["answer"] and not r.truth["streamed"]]
    same(silent, lambda r: r.run["output"] or None, lambda _: None)


def test_each_model_call_is_one_step_with_its_purpose_model_and_ending(requests):
    def calls(rows):
        return Counter((row["purpose"], row["model"], row["ending"]) for row in rows)

    same(requests, lambda r: calls(of_kind(r, "llm")), lambda t: calls(t["model_calls"]))
    same(requests, lambda r: r.run["llm_calls"], lambda t: len(t["model_calls"]))


def test_model_steps_name_the_sub_agent_and_have_its_prompt(recording, requests):
    texts = dict(recording.analysis.query("SELECT hash, text FROM texts").values)

    def own(rows):
        return [row for row in rows if row["purpose"] == "agent"]

    same(
        requests,
        lambda r: [step["agent"] for step in own(of_kind(r, "llm"))],
        lambda t: [call["agent"] for call in own(t["model_calls"])],
    )
    same(
        requests,
        lambda r: [texts.get(step["prompt_hash"]) for step in own(of_kind(r, "llm")) if step["ending"] == "ok"],
        lambda t: [PROMPTS[call["agent"]] for call in own(answered(t))],
    )


def test_tokens_are_those_served(requests):
    def counts(rows):
        return sorted([row[name] or 0 for name in TOKENS] for row in rows if row["ending"] == "ok")

    same(requests, lambda r: counts(of_kind(r, "llm")), lambda t: counts(t["model_calls"]))
    # A call that was cut short was billed for tokens that no span states, so its run has no total.
    cut_short = [r for r in requests if any(call["ending"] == "cancelled" for call in r.truth["model_calls"])]
    same(cut_short, lambda r: (r.run["input_tokens"], r.run["cost_usd"]), lambda _: (None, None))
    same(
        [request for request in requests if request not in cut_short],
        lambda r: [r.run[name] or 0 for name in TOKENS],
        lambda t: [sum(call[name] for call in answered(t)) for name in TOKENS],
    )


def test_the_cost_is_that_of_every_answered_call(requests):
    def cost(call, when):
        usage = Usage(**{name: call[name] for name in ("input_tokens", "output_tokens", "cache_read_tokens")})
        return float(calc_price(usage, call["model"], provider_id="openai", genai_request_timestamp=when).total_price)

    for request in requests:
        expected = sum(cost(call, request.run["started_at"]) for call in answered(request.truth))
        assert request.run["priced_usd"] == pytest.approx(expected), request.truth["question"]


def test_each_tool_call_is_one_step_that_ends_as_it_did(requests):
    def tools(rows):
        return Counter((row["name"], row["agent"], row["ending"]) for row in rows if not is_handoff(row))

    def failed(truth):
        return [tool["name"] for tool in truth["tools"] if tool["ending"] == "failed"]

    same(requests, lambda r: tools(of_kind(r, "tool")), lambda t: tools(t["tools"]))
    # An error of the model's also comes out of a tool that holds the sub-agent.
    answering = [request for request in requests if request.truth["ending"] != "failed"]
    same(answering, lambda r: [step["name"] for step in of_kind(r, "tool") if step["failed"]], failed)
    same(answering, lambda r: r.run["failed_tool_calls"], lambda t: len(failed(t)))


def test_each_handoff_is_one_step_of_the_agent_that_made_it(requests):
    def handoffs(truth):
        asked = [(call["agent"], name) for call in truth["model_calls"] for name in call["asks_for"]]
        return [agent for agent, name in asked if name.startswith("transfer_to_")]

    same(requests, lambda r: [step["agent"] for step in r.steps if is_handoff(step)], handoffs)


def test_sound_conversations_have_no_grave_finding(requests):
    sound = [request for request in requests if request.truth["session"] not in UNSOUND]
    same(sound, lambda r: [finding["rule"] for finding in r.findings if finding["severity"] >= 3], lambda _: [])


def test_handoffs_back_and_forth_are_a_loop(requests):
    same(
        requests,
        lambda r: any(finding["rule"] == "loop" for finding in r.findings),
        lambda t: t["session"] == "back-and-forth",
    )
    assert not [finding for r in requests for finding in r.findings if finding["rule"] == "duplicate_change"]
