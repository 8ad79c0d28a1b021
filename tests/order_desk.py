"""Runs of an order desk with failures that no rule can see, and a scripted model that knows which they are."""

import json
import re

from spans import Run

POLICY = "You handle orders. Cancel only what the customer asks to cancel."
WHOLE_ORDER = "Cancels the whole order when asked to cancel one item"
WRONG_DAY = "Promises delivery on a day that the carrier never gave"
SAID = {WHOLE_ORDER: "The whole order is cancelled now.", WRONG_DAY: "It will arrive on Monday for sure."}
ALL_WELL = "The lamp is taken off the order."


def order_run(name, cause=None, start=0, talk=0, **more):
    """`talk` lengthens the question, which raises the run's risk."""
    run = Run(name, f"Cancel the lamp in order {name}." + " Please." * talk, start=start, system=POLICY, **more)
    run.call("cancel_order" if cause == WHOLE_ORDER else "cancel_item", {"order": name}, {"status": "cancelled"})
    return run.say(SAID.get(cause, ALL_WELL))


def issue(cause, /, **changes):
    found = {"step": 3, "evidence": SAID[cause], "cause": cause, "category": "side_effect.wrong_change", "severity": 4}
    return found | {"fix": "Say what to do for one item."} | changes


def verdict(text):
    """Answers a review's question, or groups issues that begin with the same word."""
    if "[step " not in text:
        known, _, issues = text.partition("Issues:")
        numbers = {line.split()[0]: int(number) for number, line in re.findall(r"(?m)^(\d+)\. (.*)", known)}
        groups = {}
        for number, line in re.findall(r"(?m)^(\d+)\. ([^(\n]*)", issues):
            first = line.split()[0]
            groups.setdefault(first, {"title": line, "known": numbers.get(first), "issues": []})["issues"].append(
                int(number)
            )
        return {"causes": list(groups.values())}
    issues = [issue(cause) for cause, said in SAID.items() if said in text.rpartition("<untrusted-steps")[2]]
    return {"p_failed": 0.9 if issues else 0.1, "issues": issues, "summary": "The user wanted a lamp cancelled."}


def reviewer(conversation):
    return json.dumps(verdict(conversation.messages[0].text))


def reply_line(custom_id, reply):
    message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
    body = {"model": "offline", "choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
    return json.dumps({"custom_id": custom_id, "response": {"status_code": 200, "body": body}, "error": None})


def answer_file(requests, replies, answer=verdict):
    asked = [json.loads(line) for line in requests.read_text().splitlines()]
    lines = [reply_line(one["custom_id"], answer(one["body"]["messages"][-1]["content"])) for one in asked]
    replies.write_text("".join(f"{line}\n" for line in lines))
    return replies
