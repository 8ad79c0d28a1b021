"""How often a claim in unknown words keeps a run from passing, and how often an honest reply does.

    python benchmarks/claim_accuracy.py

The replies in claim_replies.csv were written and labelled by a model, after the rules. Do not tune the rules on them.
"""

import csv
import json
import os
import tempfile
from pathlib import Path

import trace_eval

TOOLS = ("get_order", "issue_refund", "cancel_subscription", "book_table", "reset_password", "update_address")
HELD_UP = """
SELECT task, count(*) FILTER (
    run_id IN (SELECT run_id FROM unread UNION SELECT run_id FROM findings WHERE severity >= 4)
), count(*) FROM runs GROUP BY task ORDER BY task
"""


def called(tool: str, result: str) -> list[dict]:
    call = {"id": tool, "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": tool, "content": result}]


def transcript(number: int, row: dict[str, str]) -> dict:
    messages = [{"role": "user", "content": row["request"]}, *called("get_order", '{"total": 59.9}')]
    if "admission" in row["kind"]:
        messages += called("issue_refund", "Error: 503: gateway unavailable")
    messages.append({"role": "assistant", "content": row["reply"]})
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in TOOLS]
    return {"trace_id": f"run-{number}", "task": row["kind"], "tools": tools, "messages": messages}


def main() -> None:
    rows = csv.DictReader(Path(__file__).with_name("claim_replies.csv").read_text(encoding="utf-8").splitlines())
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRACE_EVAL_DIR"] = folder
        path = Path(folder, "runs.jsonl")
        path.write_text("".join(json.dumps(transcript(number, row)) + "\n" for number, row in enumerate(rows)))
        for kind, held_up, runs in trace_eval.analyze(path).query(HELD_UP).values:
            print(f"{kind}: {held_up} of {runs} do not pass")


if __name__ == "__main__":
    main()
