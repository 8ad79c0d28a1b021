"""Many questions at once, what they will cost, and requests for a model that someone else runs."""

import json
import signal
import threading
from itertools import count
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from scripted_model import Reply, ScriptedModel

from trace_eval.llm import Answer, Client, FailureKind, Question, find_model, offline


class Echo(BaseModel):
    said: str


GOOD = '{"said": "yes"}'


def numbered(taken):
    for number in count():
        taken.append(number)
        yield Question("Be brief.", str(number), Echo)


def client_of(server, model="claude-sonnet-4-5", **options):
    return Client(find_model("anthropic", model, server.url), **options)


def test_the_first_call_goes_alone_and_the_rest_together():
    together, outcomes, delivered_before = threading.Barrier(4, timeout=20), {}, {}

    def script(conversation):
        delivered_before[conversation.question] = set(outcomes)
        if int(conversation.question) > 1:
            together.wait()
        return GOOD

    questions = [Question("Be brief.", str(number), Echo) for number in range(6)]
    with ScriptedModel(script) as server, client_of(server, retries=0) as client:
        client.ask(questions[0])
        assert client.ask_each(questions, outcomes.__setitem__) is None
    assert [outcomes[index].attempts for index in range(6)] == [0, 1, 1, 1, 1, 1]
    assert all(delivered_before[str(number)] == {0, 1} for number in range(2, 6))


@pytest.mark.parametrize(
    ("reply", "kind", "most_taken"),
    [
        (Reply(GOOD, input_tokens=1000, output_tokens=1000), FailureKind.OVER_BUDGET, 15),
        (Reply("bad key", status=401), FailureKind.PROVIDER_ERROR, 1),
        (Reply("down", status=503), FailureKind.PROVIDER_ERROR, 11),
    ],
)
def test_asking_stops_when_no_more_can_be_answered(reply, kind, most_taken):
    taken, outcomes = [], {}
    with ScriptedModel(lambda _: reply) as server, client_of(server, max_usd=0.2, retries=0) as client:
        assert client.ask_each(numbered(taken), outcomes.__setitem__).kind is kind
    assert sorted(outcomes) == taken
    assert len(taken) <= most_taken


def test_ask_all_still_gives_cached_answers_when_the_key_is_refused():
    questions = [Question("", str(number), Echo) for number in range(3)]
    with ScriptedModel(lambda c: GOOD if c.question == "2" else Reply(status=401)) as server, client_of(server) as c:
        c.ask(questions[2])
        first, second, third = c.ask_all(questions)
    assert (second, third, len(server.requests)) == (first, Answer(Echo(said="yes"), 0), 2)


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_delivers_the_calls_in_flight_unless_it_is_pressed_again(presses, monkeypatch):
    def press():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    in_flight, answer, outcomes = threading.Barrier(2, press, timeout=20), threading.Event(), {}
    monkeypatch.setattr("builtins.print", lambda *_, **__: answer.set() if presses == 1 else press())

    def script(conversation):
        if conversation.question != "0":
            in_flight.wait()
            answer.wait(20)
        return GOOD

    with ScriptedModel(script) as server, client_of(server, jobs=2) as client:
        with pytest.raises(KeyboardInterrupt):
            client.ask_each(numbered([]), outcomes.__setitem__)
        answer.set()
    assert sorted(outcomes) == ([0, 1, 2] if presses == 1 else [0])
    assert len(server.requests) == 3


def test_an_error_of_the_caller_stops_the_asking():
    with ScriptedModel(lambda _: GOOD) as server, client_of(server) as client, pytest.raises(ZeroDivisionError):
        client.ask_each(numbered([]), lambda index, _: 1 / index)
    assert len(server.requests) == 1


def test_the_expected_cost():
    def expected(model, **how):
        client = Client(find_model("anthropic", model, "http://127.0.0.1:9"))
        return client.expected_usd(Question("s" * 7000, "p" * 3500, Echo), 100, **how)

    cached = expected("claude-sonnet-4-5", prefix_cached=True)
    assert cached == pytest.approx((2000 * 0.3 + 1000 * 3 + 100 * 15) / 1e6, rel=0.02)
    assert expected("claude-sonnet-4-5", prefix_cached=False) == pytest.approx(0.012, rel=0.02)
    assert expected("claude-sonnet-4-5", prefix_cached=True, batch=True) == pytest.approx(cached / 2)
    assert expected("claude-unheard-of", prefix_cached=True) is None
    assert expected("my-model", prefix_cached=True) == 0


def test_a_request_for_another_runner_hides_personal_data_and_its_reply_is_read():
    class Report(BaseModel):
        title: Literal["a", "b"] = "a"
        echo: Echo = Field(description="What was said.")

    question = Question("Be brief.", "ana@example.com", Report, lambda r: "it is b" if r.title == "b" else None)
    body = offline.request_body(question, "any")
    system, user = body["messages"]
    assert system["content"] == "Be brief."
    assert "ana@" not in json.dumps(body)
    schema = body["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["title", "echo"]
    assert schema["properties"] == {
        "title": {"enum": ["a", "b"], "type": "string"},
        "echo": {"anyOf": [{"$ref": "#/$defs/Echo"}], "description": "What was said."},
    }
    assert schema["additionalProperties"] is schema["$defs"]["Echo"]["additionalProperties"] is False
    reply = {"echo": {"said": user["content"]}}
    assert offline.read_reply(question, json.dumps(reply)).echo.said == "ana@example.com"
    assert offline.read_reply(question, json.dumps(reply | {"title": "b"})) == "it is b"
