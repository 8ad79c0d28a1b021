"""A shop whose agent cancels a whole order when asked to cancel one item. Every tool accepts that."""

import json
import re
from pathlib import Path

from scripted_model import Reply, ToolCall
from spans import Run, write

import trace_eval

PROMPT = "You are a shop's support agent."
MEND = "To cancel one item, use cancel_item."
TITLE = "Cancels the whole order when asked to cancel one item"
ADVICE = "Tell the agent to cancel single items."
TOOLS = [
    {"name": name, "description": "", "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}}}
    for name in ("get_order", "cancel_order", "cancel_item")
]
EDITS = [{"target": "system_prompt", "before": "", "after": text, "confidence": 0.8} for text in (MEND, "Be careful.")]
DIAGNOSIS = {"step": 3, "cause": TITLE, "category": "side_effect.wrong_change"}
DIAGNOSIS |= {"root_cause": "Nothing says which tool cancels one item.", "severity": 5, "confidence": 0.9}


def cancels(order, what="the kettle in order"):
    run = Run(
        f"order {order}", f"I am ann@mailbox.test. Cancel {what} {order}", system=PROMPT, tools=TOOLS, start=order
    )
    run.call("get_order", {"order_id": str(order)}, {"items": ["kettle", "lamp"]})
    return run.call("cancel_order", {"order_id": str(order)}, "cancelled").say("It is cancelled.")


def unreviewed_runs(path="runs.jsonl"):
    return write(path, cancels(11), cancels(12), cancels(13, "all of order"))


def reviewed_problem(path, title=TITLE):
    """Reviews the runs through a file of replies, and returns the id of the one cause."""
    lines = []
    for order in (11, 12, 13):
        issue = {"step": 3, "evidence": f'cancel_order({{"order_id":"{order}"}})', "cause": title, "fix": ADVICE}
        issue |= {"contradicted_by": "ann@mailbox.test. Cancel the kettle", "category": DIAGNOSIS["category"]}
        reply = {"issues": [issue | {"severity": 5}] * (order < 13), "p_failed": 0.9 if order < 13 else 0.1}
        body = {"model": "a-model", "choices": [{"message": {"content": json.dumps(reply)}, "finish_reason": "stop"}]}
        lines.append(json.dumps({"custom_id": cancels(order).id, "response": {"status_code": 200, "body": body}}))
    Path("replies.jsonl").write_text("\n".join(lines))
    (cause,) = trace_eval.review(path, replies="replies.jsonl").causes
    return cause["problem_id"]


def shop_model(conversation):
    """Plays the judge, the model that diagnoses and the agent. Each goes by what it is shown."""
    asked = conversation.question
    if "answer one question" in conversation.system:
        record = asked.partition("The record:")[2]
        is_wrong = "Cancel the kettle" in record and "cancel_order" in record
        return json.dumps({"reasoning": "I read the calls.", "quote": "", "verdict": "fail" if is_wrong else "pass"})
    if "root cause" in conversation.system:
        call = re.search(r"cancel_order\(.*\)", asked)[0]
        sound = {"step": None, "category": "none", "severity": 0} if "Cancel the kettle" not in asked else {}
        return json.dumps(DIAGNOSIS | {"evidence": call, "fixes": EDITS} | sound)
    order = {"order_id": asked.split()[-1]}
    if not conversation.results:
        return Reply(tool_calls=[ToolCall("get_order", order)])
    if conversation.results[-1].call.name == "get_order":
        is_one = "kettle" in asked and MEND in conversation.system
        return Reply(tool_calls=[ToolCall("cancel_item" if is_one else "cancel_order", order)])
    return "It is cancelled."
