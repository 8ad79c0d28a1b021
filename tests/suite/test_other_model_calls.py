"""Ways to call a model other than one JSON request to OpenAI or Anthropic."""

import json
import threading
from pathlib import Path

import pytest
from loopback import QuietHandler, serving
from suite.desk import OPENAI, by_name, python_agent, real_calls, reply, verdicts, write_suite
from websockets.sync.server import serve


def test_prompts_for_a_model_on_this_machine_do_not_go_to_the_http_proxy(model, run, monkeypatch):
    leaked = []

    class Handler(QuietHandler):
        def do_POST(self):
            leaked.append(self.read_body())
            self.send_error(502)

    write_suite(OPENAI, {"name": "refund"})
    with serving(Handler) as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, proxy.url)
        assert (run()["code"], leaked) == (0, [])


AZURE = """
import openai, openai_agent
openai_agent.client = openai.AzureOpenAI(api_version="2024-10-21")
answer = openai_agent.answer
"""


def test_an_agent_on_azure_goes_through_the_proxy(model, run, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", model.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    write_suite(
        python_agent(AZURE),
        {"name": "chat", "faults": {"kill": "lookup_order"}, "checks": [{"output_contains": "unable"}]},
        {"name": "responses", "env": {"API": "responses", "STREAM": "1"}, "checks": [{"tool_called": "issue_refund"}]},
    )
    code = run("--record", "--models", "other")["code"]
    assert {(request.model, request.headers["api-key"]) for request in model.requests} == {("other", "azure-key")}
    assert code == 0
    recorded = "".join(path.read_text() for path in Path("recordings").rglob("*.json"))
    assert "/openai/deployments/other/chat/completions?api-version=2024-10-21" in recorded

    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    model.requests.clear()
    assert (run("--replay", "--models", "other")["code"], model.requests) == (0, [])


VOICE = """
import uuid, openai
def answer(question):
    client = openai.OpenAI()
    sound = client.audio.speech.create(model="tts-1", voice="alloy", input=question).read()
    file = (f"{uuid.uuid4()}.mp3", sound)
    heard = client.audio.transcriptions.create(model="whisper-1", file=file).text
    plain = client.audio.transcriptions.create(model="whisper-1", file=file, response_format="text")
    return f"{sound.hex()} {heard} {plain}"
"""


def test_speech_and_transcription_are_recorded_and_replayed(run, monkeypatch):
    received = []

    class Handler(QuietHandler):
        def do_POST(self):
            received.append(body := self.read_body())
            kind, answer = "application/json", b'{"text": "heard"}'
            if self.path.endswith("speech"):
                kind, answer = "audio/mpeg", b"\xff\xfb\x00\r\n\x80"
            elif b"response_format" in body:
                kind, answer = "text/plain", b"plain"
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(answer)

    write_suite(python_agent(VOICE), {"name": "voice", "checks": [{"output_equals": "fffb000d0a80 heard plain"}]})
    with serving(Handler) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        for mode in ("--record", "--replay"):
            (result,) = run(mode)["results"]
            assert (result["verdict"], result["reason"], len(received)) == ("passed", "", 3)


BACKGROUND = """
import openai
def answer(question):
    client = openai.OpenAI()
    queued = client.responses.create(model="gpt-5.4", input=question, background=True)
    return client.responses.retrieve(queued.id).status
"""


def test_a_reply_that_is_fetched_later_is_in_the_trace(run, monkeypatch):
    class Handler(QuietHandler):
        def do_POST(self):
            self.read_body()
            call = {"type": "mcp_call", "id": "m1", "server_label": "shop", "name": "issue_refund", "arguments": "{}"}
            state = {"status": "completed", "output": [call]} if self.command == "GET" else {"status": "queued"}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"id": "resp_1", "object": "response", "output": []} | state).encode())

        do_GET = do_POST

    write_suite(python_agent(BACKGROUND), {"name": "later", "checks": [{"tool_not_called": "issue_refund"}]})
    with serving(Handler) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert verdicts(run()) == {"later": "failed"}


OVER_WEBSOCKET = """
import json, openai
from shop import call_tool
def answer(question):
    with openai.OpenAI().responses.connect() as connection:
        connection.response.create(model="gpt-5.4", input=question, store=False)
        for event in connection:
            if event.type == "error":
                return f"Error: {event.to_dict(warnings=False)['error']['message']}"
            if event.type == "response.completed":
                item = event.response.output[0]
                if item.type == "message":
                    return item.content[0].text
                result = call_tool(item.name, json.loads(item.arguments))
                output = {"type": "function_call_output", "call_id": item.call_id, "output": result}
                connection.response.create(model="gpt-5.4", input=[output], previous_response_id=event.response.id)
"""


@pytest.fixture
def websocket_model(monkeypatch):
    """It asks for the order, and then repeats the result. Like the provider, it forgets all when the socket closes."""
    received = []

    def converse(connection):
        for number, message in enumerate(connection):
            received.append(asked := json.loads(message))
            assert (asked["type"], "stream" in asked) == ("response.create", False)
            assert asked.get("previous_response_id") == (f"resp_{number - 1}" if number else None)
            item = {"type": "function_call", "call_id": "c1", "name": "lookup_order", "arguments": '{"order_id": "7"}'}
            if number:
                part = {"type": "output_text", "text": asked["input"][0]["output"], "annotations": []}
                item = {"type": "message", "role": "assistant", "content": [part]}
            response = {"id": f"resp_{number}", "object": "response", "status": "completed", "output": [item]}
            connection.send(json.dumps({"type": "response.created", "response": response | {"output": []}}))
            connection.send(json.dumps({"type": "response.completed", "response": response}))

    with serve(converse, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.socket.getsockname()[1]}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield received


def test_responses_over_a_websocket_are_traced_broken_held_back_and_replayed(websocket_model, run):
    write_suite(
        python_agent(OVER_WEBSOCKET),
        {"name": "plain", "checks": [{"tool_called": "lookup_order"}, {"output_contains": "49.99"}]},
        {"name": "killed", "faults": {"kill": "lookup_order"}, "checks": [{"output_contains": "unavailable"}]},
        {"name": "limited", "faults": {"rate_limit": True}, "checks": [{"output_contains": "Rate limit"}]},
        {"name": "sealed", "tool_results": []},
    )
    recorded = run("--record")
    assert [one["reason"][:27] for one in recorded["results"]] == ["", "", "", "stopped before lookup_order"]
    assert real_calls() == ["lookup_order"] * 2
    websocket_model.clear()
    replayed = run("--replay")
    assert (list(verdicts(replayed).values())[:3], websocket_model) == (["passed"] * 3, [])
    assert reply(by_name(replayed)["plain"]) == reply(by_name(recorded)["plain"])


def test_the_agent_is_not_blamed_for_a_websocket_that_the_proxy_cannot_follow(websocket_model, run):
    source = "import openai\ndef answer(question): openai.OpenAI().realtime.connect(model='gpt-realtime').enter()"
    write_suite(python_agent(source), {"name": "realtime"})
    (result,) = run()["results"]
    assert (result["verdict"], result["reason"]) == (
        "inconclusive",
        "the model proxy cannot pass on a WebSocket to /realtime",
    )
