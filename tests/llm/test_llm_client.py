"""The client, through both real SDKs, against a scripted server."""

import json
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import scripted_model
from pydantic import BaseModel, Field
from scripted_model import Reply, ScriptedModel

from trace_eval.llm import Answer, Client, FailureKind, Question, Tool, Usage, find_model
from trace_eval.spans.messages import Ending, Message, ToolCall, ToolResult

SECRET = "ghp_" + "a1B2c3" * 6
GOOD = '{"quote": "gateway timeout", "severity": 4}'
MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-4o"}


class Verdict(BaseModel):
    quote: str
    severity: int = Field(ge=1, le=5)


def question(prompt="Error: gateway timeout", **options):
    def check(verdict):
        return None if verdict.quote in prompt else f"{verdict.quote!r} is not in the run"

    return Question("Diagnose the run.", prompt, Verdict, **{"validate": check, "max_tokens": 500} | options)


def in_turn(*replies):
    left = list(replies)
    return lambda conversation: left.pop(0)


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


@pytest.fixture
def connect(provider):
    with ExitStack() as stack:

        def connect(script, model=MODELS[provider], **options):
            server = script if isinstance(script, ScriptedModel) else stack.enter_context(ScriptedModel(script))
            config = find_model(provider, model, server.url if provider == "anthropic" else server.openai_url)
            return stack.enter_context(Client(config, **options)), server

        yield connect


def test_a_structured_answer_and_its_cost(connect, provider):
    client, server = connect(in_turn(Reply(GOOD, input_tokens=1000, output_tokens=100, cache_read_tokens=400)))
    assert client.ask(question()) == Answer(Verdict(quote="gateway timeout", severity=4), attempts=1)
    body = server.requests[0].body
    form = body["output_config"]["format"] if provider == "anthropic" else body["response_format"]["json_schema"]
    assert form["schema"]["required"] == ["quote", "severity"]
    micro_usd = {"anthropic": 600 * 3 + 400 * 0.3 + 100 * 15, "openai": 600 * 2.5 + 400 * 1.25 + 100 * 10}[provider]
    assert client.spending.cost_usd == pytest.approx(micro_usd / 1e6)
    assert (client.spending.calls, client.spending.input_tokens, client.spending.unpriced_calls) == (1, 1000, 0)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ('{"quote": "disk full", "severity": 4}', "'disk full' is not in the run"),
        ('{"quote": "timeout", "severity": 9}', "severity: Input should be less than or equal to 5"),
        ("{quote: timeout}", "Invalid JSON"),
        ("It looks fine to me.", "no JSON object"),
        ("", "no JSON object"),
    ],
)
def test_an_unusable_reply_is_asked_for_once_more(connect, bad, complaint):
    client, server = connect(in_turn(bad, GOOD, bad, bad), cache=False)
    assert client.ask(question()).attempts == 2
    assert complaint in server.requests[1].question
    failure = client.ask(question())
    assert failure.kind is FailureKind.INVALID
    assert complaint in failure.reason
    assert len(server.requests) == 4


def test_each_case_has_its_own_outcome(connect):
    replies = {
        "refuse": Reply("I can't help.", stop="refusal"),
        "cut": Reply(GOOD, stop="length"),
        "down": Reply("overloaded", status=529),
        "denied": Reply(f"bad key {SECRET}", status=403),
        "broken": Reply(GOOD, disconnect=True),
        "gateway timeout": Reply(GOOD),
    }
    client, server = connect(lambda conversation: replies.get(conversation.question, GOOD))
    crashing = question("crash", validate=lambda verdict: [][verdict.severity])
    ticks = []
    *failures, answer = client.ask_all([crashing, *map(question, replies)], on_done=lambda: ticks.append(1))
    assert [failure.kind for failure in failures] == ["invalid", "refused", "cut_off", *["provider_error"] * 3]
    assert answer.value.severity == 4
    assert len(ticks) == 7
    assert [sum(r.question == name for r in server.requests) for name in replies] == [1, 1, 3, 1, 3, 1]
    assert "HTTP 403" in failures[4].reason
    assert SECRET not in failures[4].reason


def test_a_rate_limit_is_retried_at_no_cost(connect):
    client, _ = connect(in_turn(Reply("slow down", status=429, headers={"Retry-After": "0.01"}), GOOD))
    assert isinstance(client.ask(question()), Answer)
    assert (client.spending.calls, client.spending.unpriced_calls) == (1, 0)


def test_a_time_out_is_retried_and_counts_against_the_budget(connect):
    client, _ = connect(lambda conversation: Reply(GOOD, delay=2), timeout=0.1, retries=1)
    assert "timed out after 0.1 s. Tried 2 times" in client.ask(question()).reason
    assert (client.spending.cost_usd, client.spending.unpriced_calls) == (0, 2)
    assert client.spending.budget_used_usd > 0.01


def test_a_server_that_is_not_there_costs_nothing(provider):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with Client(find_model(provider, None, f"http://127.0.0.1:{unused.getsockname()[1]}")) as client:
            assert "Cannot connect to 127.0.0.1" in client.ask(question()).reason
    assert client.spending.budget_used_usd == 0


def test_the_budget_holds_under_concurrency_and_is_used(connect, provider):
    client, server = connect(
        lambda c: Reply(GOOD, delay=0.02, input_tokens=1000, output_tokens=500), max_usd=0.1, jobs=8
    )
    outcomes = client.ask_all(question(f"{n} gateway timeout") for n in range(30))
    billed = len(server.requests) * {"anthropic": 0.0105, "openai": 0.0075}[provider]
    assert 0.08 < billed <= 0.1
    assert client.spending.cost_usd == pytest.approx(billed)
    assert sum(getattr(o, "kind", None) is FailureKind.OVER_BUDGET for o in outcomes) == 30 - len(server.requests)


def test_an_unpriced_model_is_limited_and_a_local_one_is_free(connect):
    reply = Reply(GOOD, input_tokens=1000, output_tokens=100)
    unpriced, server = connect(lambda conversation: reply, model="claude-unheard-of", cache=False)
    unpriced.ask(question())
    assert (unpriced.spending.cost_usd, unpriced.spending.unpriced_calls) == (0, 1)
    assert unpriced.spending.budget_used_usd == pytest.approx(0.0225)

    local, _ = connect(server, model="my-model", max_usd=0, cache=False)
    assert isinstance(local.ask(question()), Answer)
    assert (local.spending.cost_usd, local.spending.unpriced_calls) == (0, 0)

    Path(".trace-eval/prices.yaml").write_text("my-model: {input: 1, output: 2}")
    priced, _ = connect(server, model="my-model")
    priced.ask(question())
    assert priced.spending.cost_usd == pytest.approx(0.0012)


def test_only_accepted_replies_are_cached_and_they_are_checked_again(connect):
    client, server = connect(in_turn("no", "no", "no", GOOD, GOOD))
    assert client.ask(question()).kind is FailureKind.INVALID
    assert client.ask(question()).attempts == 2
    later, _ = connect(server, max_usd=0)
    assert later.ask(question()).attempts == 0
    assert later.spending.cached == 1
    assert later.ask(question(validate=lambda verdict: "stricter now")).kind is FailureKind.OVER_BUDGET
    assert connect(server, model="another")[0].ask(question()).attempts == 1


def test_a_server_without_json_schema_gets_the_schema_in_the_prompt(connect):
    def script(conversation):
        if refused := {"response_format", "output_config"} & set(conversation.body):
            return Reply(f"{refused.pop()} is not supported", status=400)
        return f"<think>{{hmm}}</think>Here it is:\n```json\n{GOOD}\n```"

    client, server = connect(script, cache=False)
    assert client.ask(question()).attempts == 1
    assert '"severity"' in server.requests[-1].system
    before = len(server.requests)
    client.ask(question())
    assert len(server.requests) == before + 1


def test_private_text_stays_here_and_quotes_still_check(connect):
    def script(conversation):
        quote = re.search("Mail .*? now", conversation.messages[0].text)[0]
        return json.dumps({"quote": quote if len(conversation.messages) > 1 else f"{quote}?", "severity": 2})

    client, server = connect(script)
    asked = question(f"Mail ana@example.com or +44 20 7946 0958 now, using {SECRET}")
    assert client.ask(asked).value.quote == "Mail ana@example.com or +44 20 7946 0958 now"
    assert connect(server, max_usd=0)[0].ask(asked).value.quote == "Mail ana@example.com or +44 20 7946 0958 now"
    seen = [json.dumps(r.body) for r in server.requests] + [p.read_text() for p in Path(".trace-eval").rglob("*.txt")]
    assert len(seen) == 3
    assert not re.search(f"ana@|7946 0958|{SECRET}", "".join(seen))


def test_a_chat_turn_with_tools(connect):
    def script(conversation):
        call = scripted_model.ToolCall("notify", {"to": conversation.results[0].text}, "c3")
        return Reply("Sending.", [call], input_tokens=90, output_tokens=7, cache_read_tokens=50)

    client, server = connect(script)
    calls = [ToolCall("c1", "find", '{"phone": 4155550123, "password": "hunter22"}'), ToolCall("c.2", "find", "{oops")]
    results = [ToolResult("c1", text="ana@example.com"), ToolResult("c.2", text="Error", ending=Ending.FAILED)]
    history = [Message("user", "Tell her."), Message("assistant", calls=calls), Message("tool", results=results)]
    turn = client.chat(history, system="Be brief.", tools=[Tool("find"), Tool("notify", "Send a note.")])
    assert turn.message == Message("assistant", "Sending.", [ToolCall("c3", "notify", '{"to":"ana@example.com"}')])
    assert turn.usage == Usage(90, 7, 50)
    [sent] = server.requests
    assert (sent.system, sent.tools) == ("Be brief.", ["find", "notify"])
    assert [result.call.name for result in sent.results] == ["find", "find"]
    assert not re.search("ana@|4155550123|hunter22", json.dumps(sent.body))


def test_another_server_gets_none_of_the_providers_credentials(provider, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", "private")
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", "X-Gateway: private\nAuthorization: Bearer private")
    monkeypatch.setenv("TRACE_EVAL_API_KEY", "for-this-server")
    with (
        ScriptedModel(lambda conversation: GOOD) as server,
        Client(find_model(None, MODELS[provider], server.url)) as c,
    ):
        assert isinstance(c.ask(question()), Answer)
    assert "private" not in str(server.requests[0].headers)
    assert "for-this-server" in str(server.requests[0].headers)


def test_a_redirect_is_not_followed(connect):
    _, other = connect(lambda conversation: GOOD)
    client, _ = connect(lambda conversation: Reply(status=307, headers={"Location": f"{other.url}/v1/messages"}))
    assert "HTTP 307" in client.ask(question()).reason
    assert not other.requests


UNTRACED = """
import sys
from trace_eval.llm import Client, Completion, find_model
from trace_eval.spans.messages import Message
assert not {"anthropic", "openai", "pydantic", "genai_prices"} & set(sys.modules)

import openai, trace_eval
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

application = TracerProvider()
application.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(application)
trace_eval.instrument()
for provider in ("anthropic", "openai"):
    assert isinstance(Client(find_model(provider)).chat([Message("user", "our own question")]), Completion)
openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "the agent's question"}])
"""


def test_our_calls_leave_no_spans_while_the_agents_do(monkeypatch):
    with ScriptedModel(lambda conversation: "Hello.") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        child = subprocess.run([sys.executable, "-c", UNTRACED], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    recorded = "".join(path.read_text() for path in Path(".trace-eval/traces").glob("*.jsonl"))
    assert "the agent's question" in recorded
    assert not re.search("our own question|anthropic", recorded + child.stdout)
