from pathlib import Path

import openai
import pytest
import refund_agent
from langchain_core.tools import tool as langchain_tool
from langchain_openai import ChatOpenAI
from scripted_model import Reply, ToolCall

import trace_eval

COUNTS = ("llm_calls", "tool_calls", "failed_tool_calls")


def summary(result):
    return result.runs.height, [result.runs[column].sum() for column in COUNTS], sorted(result.findings["rule"])


def test_the_example_agent_gives_what_its_bundled_spans_give(traces, monkeypatch):
    monkeypatch.setattr(refund_agent.random, "uniform", lambda *_: 0)
    refund_agent.main(30)
    fresh, bundled = (
        trace_eval.analyze(path) for path in (traces.folder, Path(refund_agent.__file__).parent / "spans")
    )
    assert summary(fresh)[:2] == summary(bundled)[:2] == (30, [75, 45, 3])
    assert set(summary(bundled)[2]) <= set(summary(fresh)[2])  # a busy machine can add latency outliers


def test_a_plain_loop_with_no_run_is_one_run_with_one_loop(traces, recording, model):
    model.script = lambda c: Reply(tool_calls=[ToolCall("lookup", {"id": 1})]) if len(c.results) < 24 else "I give up."
    client, messages = openai.OpenAI(), [{"role": "user", "content": "Where is order 1?"}]
    while (reply := client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message).tool_calls:
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "unknown"}]
    runs, counts, rules = summary(trace_eval.analyze(traces.folder))
    assert (runs, counts, sorted(rules)) == (1, [25, 24, 0], ["gave_up", "loop"])


@pytest.mark.parametrize("content", [True, False])
def test_a_tool_wrapped_twice_and_a_score_are_counted_once(traces, model, content):
    @langchain_tool
    @trace_eval.tool
    def lookup_order(order_id: str) -> str:
        """Find an order."""
        return "shipped"

    trace_eval.instrument(content=content)
    chat, messages = ChatOpenAI(model="gpt-4o").bind_tools([lookup_order]), [("user", "Where is 4821?")]
    with trace_eval.run("support", session="chat-1") as run:
        asked = chat.invoke(messages)
        run.output = chat.invoke([*messages, asked, lookup_order.invoke(asked.tool_calls[0])]).content
    trace_eval.score("helpful", False, run_id=run.id)
    rows = trace_eval.analyze().runs.select("run_id", "session_id", "outcome", "input_tokens", *COUNTS).rows()
    assert rows == [(run.id, "chat-1", "failed", 200, 2, 1, 0)]
