"""A later release of another library may rename any private name. These tests rename them as the library loads."""

import ast
from pathlib import Path

import pytest
from record.renaming import ALL_SPANS, APPLICATION, warnings_without

from trace_eval.record import internals

pytestmark = pytest.mark.slow

LANGGRAPH = """
import asyncio, trace_eval
trace_eval.instrument(quiet=True)
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

async def think(state):
    trace_eval.tool(abs)(1)
    return {"messages": ["".join([chunk.text async for chunk in ChatOpenAI(model="m").astream("Hello")])]}

graph = StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
assert asyncio.run(graph.ainvoke({"messages": []}))["messages"][0].text == "It has shipped."
"""
AGENTS = """
import trace_eval
trace_eval.instrument(quiet=True)
from agents import Agent, Runner, function_tool, set_trace_processors
set_trace_processors([])

@function_tool
def refund(order_id: str) -> None: ...

assert Runner.run_sync(Agent("billing", model="m", tools=[refund]), "Hello").final_output == "It has shipped."
"""
PYDANTIC_AI = """
import os, trace_eval
os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")
trace_eval.instrument(quiet=True)
from pydantic_ai import Agent

assert Agent("openai-chat:m").run_sync("Hello").output == "It has shipped."
"""
OPENTELEMETRY_NAMES = [internals.PROXY_TARGET, internals.PROXY_SCOPE, internals.PROXY_SCOPE_VERSION]
FRAMEWORK_NAMES = {
    internals.LANGCHAIN_HANDLER: ("openinference.instrumentation.langchain", LANGGRAPH),
    internals.LANGCHAIN_OPEN_STREAM: ("langchain_openai", LANGGRAPH),
    internals.AGENTS_PROCESSOR: ("openinference.instrumentation.openai_agents", AGENTS),
    internals.AGENTS_ROOTS: ("openinference.instrumentation.openai_agents", AGENTS),
    internals.AGENTS_SPANS: ("openinference.instrumentation.openai_agents", AGENTS),
    internals.PYDANTIC_AI_TRACING: ("pydantic_ai", PYDANTIC_AI),
}


def expected_warnings(gone):
    warning = f"trace-eval: {gone.loss}, since this version of {gone.library} has no {gone.name}"
    return [warning] if gone.loss else []


@pytest.mark.parametrize("gone", OPENTELEMETRY_NAMES, ids=lambda gone: gone.name)
def test_the_application_runs_without_a_name_of_opentelemetry(gone, python, traces):
    program = APPLICATION.replace("ENDPOINT", "None")
    assert warnings_without(python, gone.name, "opentelemetry.trace", program) == expected_warnings(gone)
    lost = {"with no provider"} if gone is internals.PROXY_TARGET else set()
    assert {span.name for span in traces.spans()} == ALL_SPANS - lost


@pytest.mark.parametrize("gone", FRAMEWORK_NAMES, ids=lambda gone: f"{gone.library} {gone.name}")
def test_model_calls_are_recorded_without_a_name_of_a_framework(gone, python, traces, model):
    package, program = FRAMEWORK_NAMES[gone]
    pytest.importorskip(package)
    assert warnings_without(python, gone.name, package, program) == expected_warnings(gone)
    assert traces.model_calls()


def test_every_private_name_is_tested():
    listed = {value for value in vars(internals).values() if isinstance(value, internals.PrivateName)}
    assert listed == {*OPENTELEMETRY_NAMES, *FRAMEWORK_NAMES}


def test_no_other_module_of_the_recorder_reads_a_private_name_of_another_library():
    trees = [ast.parse(path.read_bytes()) for path in Path(internals.__file__).parent.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    ours |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    ours |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    private = {node.attr for node in attributes if node.attr.startswith("_") and not node.attr.endswith("__")}
    assert private - ours == {"_getframe", "_replace"}  # Python documents these.
