"""The client against servers that enforce what each provider documents."""

import json
from functools import partial
from pathlib import Path

import pytest
import strict_providers as strict
from loopback import RefusedError, json_server
from pydantic import BaseModel
from strict_providers import ANSWER, require

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm import Answer, Client, FailureKind, Question, Tool, find_model
from trace_eval.llm.schemas import tool_parameters
from trace_eval.spans.messages import Message, ToolCall, ToolResult

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_file method")


class Echo(BaseModel):
    said: str


def question(prompt="Go."):
    return Question("Be brief.", prompt, Echo, max_tokens=2048)


def claude(request, **model):
    return strict.claude(request.body, **model)


DONE = Answer(Echo(said="done"), 1)
THINKERS = {
    "anthropic": (claude, "anthropic", None),
    "openai": (strict.openai, "openai", None),
    "azure": (strict.openai, "azure", "prod-judge"),
    "deepseek": (strict.deepseek, "deepseek", None),
    "gemini": (strict.gemini, "compatible", "gemini-3-pro"),
}
OLD_ADK_TOOL = Tool("find", "Finds.", {"type": "OBJECT", "properties": {"order_id": {"type": "STRING"}}})
RECORDED = [
    Message("user", "Find 1."),
    Message("assistant", "Looking.", [ToolCall("call_1", "find", '{"order_id":"1"}')]),
    Message("tool", results=[ToolResult("call_1", text="found")]),
    Message("user", "Now 4821."),
]


def two_turns(client, second_system="Be brief."):
    first = client.chat(RECORDED, system="Be brief.", tools=[OLD_ADK_TOOL])
    [call] = first.tool_calls
    result = Message("tool", results=[ToolResult(call.id, text="found")])
    return client.chat([*RECORDED, first.message, result], system=second_system, tools=[OLD_ADK_TOOL])


@pytest.mark.parametrize(
    ("server", "sent_back"),
    [
        (THINKERS["anthropic"], '"thinking": "Mail bo@example.com"'),
        (THINKERS["openai"], '"encrypted_content": "sealed"'),
        (THINKERS["azure"], '"encrypted_content": "sealed"'),
        (THINKERS["deepseek"], '"reasoning_content": "Let me see."'),
        (THINKERS["gemini"], '"thought_signature": "signed"'),
        ((strict.ollama, "ollama", "qwen3"), '"thinking": "Let me see."'),
    ],
)
def test_nothing_is_refused_and_reasoning_goes_back_after_a_tool_call(reach, server, sent_back):
    client, requests = reach(*server)
    assert client.ask(question()) == DONE
    assert two_turns(client).text == ANSWER
    assert sent_back in json.dumps(requests[-1].body)
    assert {request.status for request in requests} == {200}


@pytest.mark.parametrize("answer", [strict.openai, strict.deepseek, strict.gemini])
def test_a_model_behind_a_name_of_its_own_is_learned_from_its_errors(reach, answer):
    client, requests = reach(answer, "compatible", "prod", cache=False)
    assert (client.ask(question()), two_turns(client).text) == (DONE, ANSWER)
    requests.clear()
    assert (client.ask(question()), two_turns(client).text) == (DONE, ANSWER)
    assert [request.status for request in requests] == [200] * 3


@pytest.mark.parametrize(("provider", "model"), [("openai", None), ("ollama", "qwen3")])
def test_a_gateway_with_only_chat_completions_still_works(reach, provider, model):
    def gateway(request):
        require(request.path == "/v1/chat/completions", "Not found", 404)
        return strict.chat(request.body)

    assert reach(gateway, provider, model)[0].ask(question()) == DONE


def test_a_server_that_refuses_every_wording_ends_the_call(reach):
    def refuse(request):
        raise RefusedError(
            "Use /v1/responses: max_completion_tokens, json_schema, reasoning_content. Model not supported"
        )

    client, requests = reach(refuse, "compatible", "prod")
    assert client.ask(question()).kind is FailureKind.PROVIDER_ERROR
    assert len(requests) < 12


def test_a_schema_that_is_too_complex_goes_into_the_prompt(reach):
    def server(request):
        require("output_config" not in request.body, "Schema is too complex for compilation.")
        return claude(request)

    assert reach(server, "anthropic")[0].ask(question()) == DONE


def test_claudes_thinking_is_left_out_once_the_prompt_has_changed(reach):
    assert two_turns(reach(*THINKERS["anthropic"])[0], "You are billing.").text == ANSWER


def test_googles_schemas_become_json_schema():
    recorded = {"type": "OBJECT", "property_ordering": ["type"], "description": None}
    recorded["properties"] = {
        "type": {"type": "STRING", "enum": ["OBJECT"], "nullable": True},
        "min_items": {"any_of": [{"type": "ARRAY", "min_items": 1}], "default": {"type": "A"}},
    }
    assert tool_parameters(recorded) == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["OBJECT"]},
            "min_items": {"anyOf": [{"type": "array", "minItems": 1, "items": {}}], "default": {"type": "A"}},
        },
    }


@pytest.mark.parametrize("name", THINKERS)
def test_thinking_does_not_cut_a_reply_off(reach, name):
    answer, provider, model = THINKERS[name]
    client, requests = reach(partial(answer, thinking=4000), provider, model, max_usd=5)
    assert (client.ask(question()), len(requests)) == (DONE, 1)
    assert two_turns(client).text == ANSWER


def test_a_long_thinker_gets_more_room_and_an_endless_one_gives_no_turn(reach):
    client, requests = reach(partial(claude, thinking=20_000), "anthropic", max_usd=5, cache=False)
    assert [client.ask(question()), client.ask(question())] == [DONE, DONE]
    assert len(requests) == 3
    failure = reach(partial(claude, thinking=10**6), "anthropic", max_usd=5)[0].chat(RECORDED)
    assert (failure.kind, failure.turn) == (FailureKind.CUT_OFF, None)


@pytest.mark.parametrize(
    ("error", "calls"),
    [
        ("max_tokens is too large. This model supports at most 4096 completion tokens", 3),
        ("This model's maximum context length is 8192 tokens. You requested 10300 (10240 in the completion)", 4),
    ],
)
def test_a_model_with_no_room_to_think_is_asked_without_it(reach, error, calls):
    def small(request):
        require(request.body["max_tokens"] <= 4096, error)
        return strict.chat(request.body)

    client, requests = reach(small, "compatible", "small", cache=False)
    assert ([client.ask(question()), client.ask(question())], len(requests)) == ([DONE, DONE], calls)


@pytest.mark.parametrize(("thinking", "least_used"), [(100, 0.08), (2000, 0.07)])
def test_a_small_budget_is_used_nearly_to_its_end(reach, thinking, least_used):
    client, requests = reach(partial(claude, thinking=thinking), "anthropic", max_usd=0.1)
    *answers, last = client.ask_all(question(str(number)) for number in range(40))
    assert least_used < client.spending.cost_usd <= 0.1
    assert answers.count(DONE) == len(requests)
    assert last.kind is FailureKind.OVER_BUDGET


def test_a_reply_that_the_budget_cut_off_is_over_budget(reach):
    client, _ = reach(partial(claude, thinking=4000), "anthropic", max_usd=0.03)
    assert client.ask(question()).kind is FailureKind.OVER_BUDGET
    assert client.spending.cost_usd <= 0.03


def test_a_reply_whose_schema_was_not_enforced_is_discarded(reach):
    client, requests = reach(lambda one: claude(one) | {"stop_reason": "schema_enforcement_failed"}, "anthropic")
    assert (client.ask(question()).kind, len(requests)) == (FailureKind.INVALID, 2)
    assert client.chat(RECORDED, tools=[OLD_ADK_TOOL]).turn is None


@pytest.mark.parametrize("provider", ["ollama", "compatible"])
def test_ollama_gets_a_context_that_holds_the_prompt(reach, provider):
    client, requests = reach(strict.ollama, provider, "qwen3")
    assert client.ask(question("word " * 9000)) == DONE
    assert client.spending.input_tokens > 9000
    assert requests[-1].body["options"]["num_ctx"] == 32768


@pytest.mark.parametrize("kind", ["refuses", "cuts", "behind a gateway"])
def test_no_answer_rests_on_a_prompt_that_ollama_cut(reach, kind):
    def server(request):
        require(kind != "behind a gateway" or request.path.startswith("/v1/"), "Not found", 404)
        return strict.ollama(request, trained_for=4096, refuses=kind == "refuses")

    client, _ = reach(server, "ollama", "small")
    assert client.ask(question("word " * 9000)).prompt_too_long
    assert client.ask(question("word " * 3000)) == DONE


def test_the_shared_prefix_is_marked_for_caching(reach):
    def bodies(*server):
        client, requests = reach(*server)
        assert client.ask_all([question("One."), question("Two.")]) == [DONE, DONE]
        return [request.body for request in requests if request.status == 200]

    one, two = bodies(*THINKERS["anthropic"])
    assert one["system"] == two["system"]
    assert one["system"][-1]["cache_control"] == {"type": "ephemeral"}
    one, two = bodies(*THINKERS["openai"])
    assert (one["prompt_cache_key"], one["input"][0]) == (two["prompt_cache_key"], two["input"][0])
    assert one["input"][0]["content"][0]["prompt_cache_breakpoint"] == one["prompt_cache_options"]
    assert one["store"] is False
    one, _ = bodies(partial(strict.openai, has_breakpoints=False), "azure", "older")
    assert "prompt_cache_key" in one


@pytest.mark.parametrize(
    ("variable", "key", "api_key"), [("AZURE_OPENAI_API_KEY", "a1b2", "a1b2"), ("AZURE_OPENAI_AD_TOKEN", "a.b.c", None)]
)
def test_an_azure_deployment(monkeypatch, variable, key, api_key):
    with json_server(strict.openai) as server:
        Path(".env").write_text(f"AZURE_OPENAI_ENDPOINT={server.url}/\n{variable}={key}\n")
        monkeypatch.setenv("OPENAI_ORG_ID", "private")
        assert find_model() is None
        with Client(find_model("azure", "prod-judge")) as client:
            assert client.ask(question()) == DONE
    [sent] = server.requests
    assert (sent.path, sent.body["model"]) == ("/openai/v1/responses", "prod-judge")
    assert (sent.headers["authorization"], sent.headers["api-key"]) == (f"Bearer {key}", api_key)
    assert "private" not in str(sent.headers)
    assert client.spending.unpriced_calls == 1


@pytest.mark.parametrize(
    ("credentials", "authorization"),
    [
        ("AWS_ACCESS_KEY_ID=testing\nAWS_SECRET_ACCESS_KEY=testing", "AWS4-HMAC-SHA256 Credential=testing/"),
        ("AWS_BEARER_TOKEN_BEDROCK=testing", "Bearer testing"),
    ],
)
def test_bedrock(reach, credentials, authorization):
    def bedrock(request):
        require("output_config" not in request.body, "output_config.format: Extra inputs are not permitted")
        return claude(request)

    Path(".env").write_text(f"AWS_REGION=eu-west-1\n{credentials}")
    assert find_model("bedrock").host == "bedrock-runtime.eu-west-1.amazonaws.com"
    client, requests = reach(bedrock, "bedrock")
    assert client.ask(question()) == DONE
    sent = requests[-1]
    assert sent.path == "/model/global.anthropic.claude-sonnet-5-6/invoke"
    assert sent.headers["authorization"].startswith(authorization)
    assert '"said"' in sent.body["system"][0]["text"]
    assert client.spending.cost_usd > 0


def test_missing_cloud_credentials_are_named(reach, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")
    for provider in ("bedrock", "vertex"):
        with pytest.raises(TraceEvalError, match="Cannot sign in"):
            reach(claude, provider)[0].ask(question())
        with pytest.raises(TraceEvalError, match="not sent to another address"):
            find_model(provider, None, "https://models.example")


@pytest.mark.parametrize(
    ("model", "answer", "path"),
    [
        (None, claude, "publishers/anthropic/models/claude-sonnet-5-6:rawPredict"),
        ("gemini-2.5-pro", strict.gemini, "endpoints/openapi/chat/completions"),
    ],
)
def test_vertex(reach, model, answer, path):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 1024).private_bytes(
        form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()
    )
    with json_server(lambda _: {"access_token": "granted", "expires_in": 3600}) as tokens:
        account = {"type": "service_account", "client_email": "judge@shop.example", "private_key": key.decode()}
        Path("account.json").write_text(json.dumps(account | {"token_uri": tokens.url}))
        Path(".env").write_text("GOOGLE_CLOUD_PROJECT=shop\nGOOGLE_APPLICATION_CREDENTIALS=account.json")
        assert find_model("vertex").host == "aiplatform.googleapis.com"
        client, requests = reach(answer, "vertex", model)
        assert (client.ask(question()), two_turns(client).text) == (DONE, ANSWER)
    assert {(one.path, one.headers["authorization"]) for one in requests} == {
        (f"/v1/projects/shop/locations/global/{path}", "Bearer granted")
    }
    assert requests[0].body.get("model") == (model and f"google/{model}")
    assert (len(tokens.requests), client.spending.unpriced_calls) == (1, 0)
