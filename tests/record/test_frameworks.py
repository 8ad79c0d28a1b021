"""What the recorder adds to the frameworks' own spans. Each program has a process, as patches cannot be undone."""

import json
import textwrap

import pytest
from scripted_model import Reply, ToolCall

pytestmark = pytest.mark.slow

ENDING = "trace_eval.ending"
KEY = "sk-proj-" + "a1B2c3D4" * 6
AGENTS = """
import asyncio, trace_eval
trace_eval.instrument(quiet=True, content=CONTENT)
from agents import *
set_trace_processors([])

@function_tool(needs_approval=True)
def refund(order_id: str) -> None: ...

agent = Agent("billing", model="m", tools=[refund])

def decide(result, approve, **options):
    state = result.to_state()
    state.approve(result.interruptions[0]) if approve else state.reject(result.interruptions[0], **options)
    return state
"""
PYDANTIC = """
import asyncio, os, trace_eval
os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")
trace_eval.instrument(quiet=True, content=CONTENT)
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults

agent = Agent("openai-chat:m", name="billing", output_type=[str, DeferredToolRequests])
"""
LANGGRAPH = """
import asyncio, trace_eval
trace_eval.instrument(quiet=True, content=CONTENT)
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
"""


@pytest.fixture
def program(python, model, traces):
    def run(head, body, content=True):
        done = python(head.replace("CONTENT", str(content)) + textwrap.dedent(body))
        assert "trace-eval:" not in done.stderr
        return traces.spans()

    return run


def endings(spans, name):
    return [span.attributes.get(ENDING) for span in spans if span.name == name]


@pytest.mark.parametrize("content", [True, False])
def test_agents_sdk_labels_and_decisions_are_recorded(program, model, traces, content):
    pytest.importorskip("agents")
    asks = Reply(tool_calls=[ToolCall("refund", {"order_id": "lamp"})])
    model.script = lambda conversation: asks if len(conversation.results) < 2 else "Done."
    spans = program(
        AGENTS,
        f"""
        config = RunConfig(group_id="chat-1", trace_metadata={{"user_id": "ana", "note": "lamp {KEY}"}})
        result = Runner.run_sync(agent, "My lamp", run_config=config)
        for approve in (False, True):
            result = Runner.run_sync(agent, decide(result, approve), run_config=config)
        """,
        content,
    )
    roots = [span for span in spans if not span.parent]
    assert [root.attributes.get(ENDING) for root in roots] == ["paused", "paused", None]
    assert {(root.attributes["session.id"], root.attributes["user.id"]) for root in roots} == {("chat-1", "ana")}
    assert len({root.attributes["openai_agents.trace_id"] for root in roots}) == 1
    assert endings(spans, "refund") == ["paused", "cancelled", "paused", None]
    calls = [span.attributes["gen_ai.tool.call.id"] for span in spans if span.name == "refund"]
    assert calls[0] == calls[1] != calls[2] == calls[3]
    assert KEY not in traces.text()
    assert ("lamp" in traces.text()) == content


def test_agents_sdk_resumption_inside_one_trace_is_not_left_paused(program, model):
    pytest.importorskip("agents")
    asks = Reply(tool_calls=[ToolCall("refund", {"order_id": "1"})])
    model.script = lambda conversation: asks if len(conversation.results) < 2 else "Done."
    spans = program(
        AGENTS,
        """
        with trace("desk"):
            Runner.run_sync(agent, decide(Runner.run_sync(agent, "Hi"), False, always_reject=True))
        """,
    )
    assert [(span.name, span.attributes.get(ENDING)) for span in spans if not span.parent] == [("desk", None)]
    assert endings(spans, "refund") == ["paused", "cancelled", "cancelled"]


def test_agents_sdk_fallback_is_not_blamed_for_the_error_that_it_handles(program):
    pytest.importorskip("agents")
    spans = program(
        AGENTS,
        """
        @input_guardrail(run_in_parallel=False)
        def never(context, agent, input):
            return GuardrailFunctionOutput(None, tripwire_triggered=True)

        async def main():
            try:
                await Runner.run(Agent("strict", model="m", input_guardrails=[never]), "Hi")
            except InputGuardrailTripwireTriggered:
                await Runner.run(Agent("fallback", model="m"), "Hi")

        asyncio.run(main())
        """,
    )
    assert [span.attributes.get(ENDING) for span in spans if not span.parent] == ["filtered", None]
    assert (endings(spans, "never"), endings(spans, "fallback")) == (["filtered"], [None])


def test_agents_sdk_call_that_a_tool_guardrail_answers_is_no_pause(program):
    pytest.importorskip("agents")
    spans = program(
        AGENTS,
        """
        @tool_input_guardrail
        def never(data):
            return ToolGuardrailFunctionOutput.reject_content("Not allowed.")

        refund.needs_approval, refund.tool_input_guardrails = False, [never]
        Runner.run_sync(agent, "Hi")
        """,
    )
    assert endings(spans, "refund") == ["filtered"]
    assert [span.attributes.get(ENDING) for span in spans if not span.parent] == [None]


def test_agents_sdk_instrumentor_of_the_application_takes_over(program):
    pytest.importorskip("agents")
    spans = program(
        AGENTS,
        """
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
        from opentelemetry.sdk.trace import TracerProvider

        OpenAIAgentsInstrumentor().instrument(tracer_provider=TracerProvider())
        Runner.run_sync(Agent("plain", model="m"), "Hi")
        """,
    )
    assert endings(spans, "plain") == [None]


@pytest.mark.parametrize("content", [True, False])
def test_pydantic_ai_is_switched_on_with_its_user_and_decisions(program, traces, content):
    pytest.importorskip("pydantic_ai")
    spans = program(
        PYDANTIC,
        """
        @agent.tool_plain(requires_approval=True)
        def refund(order_id: str) -> None: ...

        labels = {"conversation_id": "chat-1", "user_id": "ana"}
        paused = agent.run_sync("My lamp", **labels)
        no = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: False})
        agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=no, **labels)
        """,
        content,
    )
    paused, resumed = [span for span in spans if not span.parent]
    assert endings(spans, "invoke_agent billing") == ["paused", None]
    assert (paused.attributes["gen_ai.conversation.id"], paused.attributes["user.id"]) == ("chat-1", "ana")
    assert resumed.events["pydantic_ai.approval.decision"]["pydantic_ai.approval.approved"] is False
    assert ("lamp" in traces.text()) == content


def test_pydantic_ai_spans_that_we_switch_on_reach_no_other_exporter(program):
    pytest.importorskip("pydantic_ai")
    spans = program(
        PYDANTIC,
        """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        provider, theirs = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(theirs))
        trace.set_tracer_provider(provider)
        agent.run_sync("Hi", user_id="ana")
        assert not theirs.get_finished_spans()
        Agent.instrument_all()
        agent.run_sync("Hi", user_id="ana")
        assert "user.id" not in theirs.get_finished_spans()[-1].attributes
        """,
    )
    assert endings(spans, "invoke_agent billing") == [None, None]


@pytest.mark.parametrize("content", [True, False])
def test_langgraph_pause_and_resumption_are_marked(program, model, traces, content):
    pytest.importorskip("langchain")
    spans = program(
        LANGGRAPH,
        """
        @trace_eval.tool
        def refund(order_id: str) -> str:
            "Refund an order."
            return interrupt("Sure?")

        agent = create_agent(ChatOpenAI(model="m"), [refund], name="billing", checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "chat-1"}, "metadata": {"user_id": "ana", "note": "lamp"}}

        async def main():
            for given in ({"messages": "My lamp"}, Command(resume="yes"), {"messages": "Again"}):
                [_ async for _ in agent.astream(given, config, stream_mode="messages")]

        asyncio.run(main())
        """,
        content,
    )
    roots = [span.attributes for span in spans if not span.parent]
    marks = [(root.get(ENDING), root.get("trace_eval.resumed")) for root in roots]
    assert marks == [("paused", None), (None, True), ("paused", None)]
    assert endings(spans, "execute_tool refund") == ["paused", None, "paused"]
    assert len(traces.model_calls()) == len(model.requests)
    metadata = json.loads(traces.model_calls()[0].attributes["metadata"])
    assert (metadata["user_id"], metadata["lc_agent_name"]) == ("ana", "billing")
    assert ("lamp" in traces.text()) == content


def test_agents_of_three_frameworks_inside_each_other_are_one_tree(program):
    pytest.importorskip("agents")
    pytest.importorskip("pydantic_ai")
    spans = program(
        PYDANTIC,
        """
        import agents
        from langchain_core.runnables import RunnableLambda
        agents.set_trace_processors([])

        @agent.tool_plain
        async def ask(order_id: str) -> str:
            return (await agents.Runner.run(agents.Agent("expert", model="m"), order_id)).final_output

        async def node(question):
            return (await agent.run(question)).output

        asyncio.run(RunnableLambda(node).ainvoke("Hi"))
        """,
    )
    names = {span.id: span.name for span in spans}
    parents = {(span.name, names.get(span.parent)) for span in spans}
    assert {("node", None), ("invoke_agent billing", "node"), ("Agent workflow", "execute_tool ask")} <= parents
    assert len({span.trace for span in spans}) == 1
