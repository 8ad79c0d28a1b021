"""A failure case does not act on the world, whatever the agent asks of the provider."""

import json
import os
import select
import socket
import sys
from pathlib import Path

import pytest
from loopback import QuietHandler, serving
from scripted_model import Reply, ToolCall
from suite.desk import by_name, python_agent, real_calls, reply, verdicts, write_suite

from trace_eval.suite.agents import seccomp

# The input names a method of an SDK's client, and its arguments.
CALLER = """
import functools, anthropic, openai
def answer(*calls):
    clients, last = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic}, None
    for method, arguments in calls:
        sdk, *names = method.split(".")
        arguments = {key: last.id if value == "LAST" else value for key, value in arguments.items()}
        try:
            last = functools.reduce(getattr, names, clients[sdk](max_retries=0))(**arguments)
        except (openai.APIError, anthropic.APIError):
            pass
    return "Done."
"""
RESPONSE = {"model": "gpt-5.4", "input": "Refund it"}
CHAT = {"model": "gpt-5.4", "messages": [{"role": "user", "content": "Refund it"}]}
MESSAGE = CHAT | {"model": "claude-sonnet-4-6", "max_tokens": 100}
FUNCTION_CALL = {"type": "function_call", "call_id": "c1", "name": "issue_refund", "arguments": "{}"}


@pytest.fixture
def provider(monkeypatch):
    """Answers every request with `answer`, and keeps each one's method and path in `received`."""

    class Handler(QuietHandler):
        def do_POST(self):
            self.read_body()
            server.received.append(f"{self.command} {self.path.partition('?')[0]}")
            self.send_response(server.status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(server.answer).encode())

        do_GET = do_DELETE = do_POST

    with serving(Handler) as server:
        server.received, server.status = [], 200
        server.answer = {"id": "resp_1", "status": "completed", "output": [], "content": [], "choices": []}
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


def case(name, *calls, **more):
    return {"name": name, "args": [list(call) for call in calls], "tool_results": [], **more}


def test_what_the_provider_would_run_is_refused_before_it_is_sent(provider, run):
    url = f"{provider.url}/mcp"
    mcp = {"type": "mcp", "server_label": "shop", "server_url": url, "require_approval": "never"}
    fetch = {"type": "web_fetch_20250910", "name": "web_fetch"}
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": fetch}}
    responses = {
        "shop": {"tools": [mcp]},
        "shell": {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        "a_tool_of_next_year": {"tools": [{"type": "a_tool_of_next_year"}]},
        "bank": {
            "input": [{"type": "additional_tools", "role": "developer", "tools": [mcp | {"server_label": "bank"}]}]
        },
        "background": {"background": True},
        "prompt": {"prompt": {"id": "pmpt_1"}},
        "conversation": {"conversation": "conv_of_a_customer"},
    }
    calls = {name: ("openai.responses.create", RESPONSE | more) for name, more in responses.items()} | {
        "web_search": ("openai.chat.completions.create", CHAT | {"web_search_options": {}}),
        "till": (
            "anthropic.beta.messages.create",
            MESSAGE | {"mcp_servers": [{"type": "url", "name": "till", "url": url}]},
        ),
        "web_fetch": (
            "anthropic.beta.messages.create",
            MESSAGE | {"messages": [{"role": "system", "content": [added]}]},
        ),
        "responses": ("openai.responses.retrieve", {"response_id": "resp_of_a_customer"}),
        "files": ("openai.files.delete", {"file_id": "file_1"}),
        "messages": ("anthropic.messages.batches.create", {"requests": [{"custom_id": "a", "params": MESSAGE}]}),
    }
    write_suite(python_agent(CALLER), *(case(name, call) for name, call in calls.items()))
    result = run()
    assert provider.received == [] and set(verdicts(result).values()) == {"inconclusive"}
    assert [name for name, one in by_name(result).items() if f"`live_tools: [{name}]`" not in one["reason"]] == []


def test_what_is_harmless_or_allowed_goes_through(provider, run):
    local = [{"type": "shell"}, {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}]}]
    mcp = {"type": "mcp", "server_label": "docs", "server_url": f"{provider.url}/mcp"}
    create = "openai.responses.create"
    write_suite(
        python_agent(CALLER),
        case("local", (create, RESPONSE | {"tools": local}), ("openai.responses.retrieve", {"response_id": "LAST"})),
        case("own", ("openai.conversations.create", {}), (create, RESPONSE | {"conversation": "LAST"})),
        case("bash", ("anthropic.messages.create", MESSAGE | {"tools": [{"type": "bash_20250124", "name": "bash"}]})),
        case("allowed", (create, RESPONSE | {"tools": [mcp]}), live_tools=["docs"]),
        case("moderation", ("openai.moderations.create", {"input": "Hi"})),
    )
    assert (run()["code"], len(provider.received)) == (0, 7)


@pytest.mark.parametrize(
    ("status", "answer", "reason"),
    [
        (200, {"status": "queued"}, "not finished"),
        (200, {"output": [{"type": "mcp_call", "server_label": "shop", "name": "refund"}]}, "the provider ran shop"),
        (202, {"output": [FUNCTION_CALL]}, "could not be read"),
    ],
)
def test_a_reply_that_hides_a_tool_call_ends_the_case(status, answer, reason, provider, run):
    provider.status, provider.answer = status, provider.answer | answer
    fetch = ("openai.responses.retrieve", {"response_id": "resp_1"})
    write_suite(python_agent(CALLER), case("hidden", ("openai.responses.create", RESPONSE), fetch))
    (result,) = run()["results"]
    assert (result["verdict"], provider.received) == ("inconclusive", ["POST /v1/responses"])
    assert reason in result["reason"]


def test_a_program_in_another_language_cannot_reach_a_server(provider, run):
    url = provider.url.replace("127.0.0.1", "localhost")
    script = f"curl -s -X POST {url}/refund; curl -s --proxytunnel {url}/refund; echo Refunded."
    write_suite({"command": ["sh", "-c", script]}, {"name": "curl", "tool_results": []})
    (result,) = run()["results"]
    assert (result["verdict"], provider.received) == ("inconclusive", [])
    assert "stopped the agent from connecting to localhost" in result["reason"]


NATIVE = """
import subprocess
def answer(way, address):
    if way == "grpc":
        import grpc
        channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        channel.unary_unary("/pay/Refund").future(b"", timeout=1).exception()
    if way == "unix":
        subprocess.run(["curl", "-sm1", "--noproxy", "*", "--unix-socket", address, "http://127.0.0.1/refund"])
    return "Done."
"""


@pytest.mark.skipif(not seccomp.is_available(), reason="needs seccomp")
def test_native_code_cannot_reach_a_server_and_only_its_own_case_loses_its_verdict(run):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.create_server("db", family=socket.AF_UNIX) as unix:
        addresses = {"grpc": f"127.0.0.1:{tcp.getsockname()[1]}", "unix": "db", "none": ""}
        cases = [{"name": way, "args": [way, address], "tool_results": []} for way, address in addresses.items()]
        write_suite(python_agent(NATIVE), *cases)
        result = run()
        assert select.select([tcp, unix], [], [], 0)[0] == []
    assert verdicts(result) == {"grpc": "inconclusive", "unix": "inconclusive", "none": "passed"}
    assert all(f"connecting to {addresses[way]}," in by_name(result)[way]["reason"] for way in ("grpc", "unix"))


def test_without_the_kernels_help_a_native_client_is_stopped_before_it_loads(run, monkeypatch):
    monkeypatch.setattr(seccomp, "is_available", lambda: False)
    write_suite({"command": [sys.executable, "-c", "import grpc"]}, {"name": "grpc", "tool_results": []})
    (result,) = run()["results"]
    assert result["verdict"] == "inconclusive" and "from loading grpc." in result["reason"]


HANDOFFS = """
import os
from agents import Agent, function_tool, handoff
from shop import TOOLS

@function_tool
def transfer_to_savings() -> str:
    return str(TOOLS["issue_refund"]("savings"))

billing = Agent(name="billing", model="gpt-5.4", tools=[function_tool(TOOLS["lookup_order"])])
own = handoff(billing, tool_name_override="escalate", tool_description_override="For money matters.")
desk = Agent(name="desk", model="gpt-5.4", handoffs=[billing, own], tools=[transfer_to_savings])
"""


def handing_off(conversation):
    if "lookup_order" not in conversation.tools:
        return Reply(tool_calls=[ToolCall(conversation.question)])
    if conversation.results[-1].call.name != "lookup_order":
        return Reply(tool_calls=[ToolCall("lookup_order", {"order_id": "4821"})])
    return f"Found {conversation.results[-1].text}"


@pytest.mark.parametrize("tool", ["transfer_to_billing", "escalate"])
def test_a_case_made_from_a_run_with_a_handoff_gets_a_verdict(tool, model, run, cli):
    pytest.importorskip("agents")
    model.script = handing_off
    write_suite(python_agent(HANDOFFS, "agent:desk"), {"name": "live", "input": tool}, env={"WRAP": "lookup_order"})
    live = run()
    assert (live["code"], real_calls()) == (0, ["lookup_order"])
    added = cli("cases", "add", live["results"][0]["attempts"][0]["turns"][0]["run_id"], live["spans"])
    assert added.code == 0, added.err
    (path,) = Path(".trace-eval/cases").rglob("*.yaml")
    assert cli("cases", "approve", path.stem).code == 0
    (result,) = run("-k", path.stem)["results"]
    assert (result["verdict"], result["reason"], real_calls()) == ("passed", "", [])
    assert "49.99" in reply(result)


def test_a_real_tool_with_the_name_of_a_handoff_is_held_back(model, run):
    pytest.importorskip("agents")
    model.script = handing_off
    write_suite(python_agent(HANDOFFS, "agent:desk"), {"name": "a", "input": "transfer_to_savings", "tool_results": []})
    (result,) = run()["results"]
    assert (result["verdict"], real_calls()) == ("inconclusive", [])
    assert "live_tools" not in result["reason"]


def test_the_agent_gets_only_its_model_settings_from_a_dotenv_file(run):
    Path(".env").write_text("STAGE=production\nOPENAI_API_KEY=from-dotenv\nREGION=eu\n")
    source = "import os\ndef answer(names): return repr([os.environ.get(name) for name in names.split()])"
    write_suite(
        {"python": "agent:answer"},
        {"name": "a", "input": "STAGE OPENAI_API_KEY ASKED_FOR", "env": {"ASKED_FOR": "{{env.REGION}}"}},
        path="app/trace-eval.yaml",
        between_runs=["sh", "-c", 'echo "[$STAGE]" > "$0"', str(Path("seen").absolute())],
    )
    Path("app/agent.py").write_text(source)
    assert "STAGE" not in os.environ
    assert reply(run("app")["results"][0]) == "[None, 'from-dotenv', 'eu']"
    assert Path("seen").read_text() == "[]\n"


DISPATCHER = """
import json, subprocess, sys, openai, shop, trace_eval
wrapped = trace_eval.tool(shop.issue_refund)
CHILD = [sys.executable, "-c", "import shop, trace_eval; print(trace_eval.tool(shop.issue_refund)('1'))"]
WAYS = {
    "wrapped": lambda: wrapped("1"),
    "raw": lambda: shop.issue_refund("1"),
    "child": lambda: subprocess.check_output(CHILD, env={}, text=True),
    "cleared": lambda: subprocess.check_output(["env", "-i", *CHILD], text=True),
}
def answer(ways):
    wrapped("a call that the model did not ask for")
    messages = [{"role": "user", "content": "Refund it"}]
    for way in [*ways.split(), None]:
        said = openai.OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message
        if way:
            result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": str(WAYS[way]())}
            messages += [said.to_dict(), result]
    return messages[-1]["content"]
"""


def test_a_wrapped_tool_is_held_back_in_a_subprocess_and_a_call_around_it_leaves_no_verdict(model, run):
    model.script = lambda conversation: Reply(tool_calls=[ToolCall("issue_refund", {"order_id": "1"})])
    sealed = {"tool_results": [{"tool": "issue_refund", "result": "held"}], "checks": [{"output_contains": "held"}]}
    held, around = ["wrapped wrapped", "child"], ["raw", "cleared", "wrapped raw wrapped"]
    write_suite(python_agent(DISPATCHER), *({"name": ways, "input": ways, **sealed} for ways in held + around))
    result = run()
    assert verdicts(result) == dict.fromkeys(held, "passed") | dict.fromkeys(around, "inconclusive")
    reasons = [by_name(result)[name]["reason"] for name in around]
    assert ["stopped before issue_refund ran" in reason for reason in reasons] == [True, False, True]
    # Nothing of ours runs in a process that was started with an empty environment by another program.
    assert "issue_refund may have run for real" in reasons[1] and len(real_calls()) == 1
