"""From a mistake that a review found to a case, and to an edit that passes it."""

import json
from pathlib import Path

from fix.repositories import commit_all, git
from reviewed_shop import MEND, PROMPT, TITLE, reviewed_problem, shop_model, unreviewed_runs
from scripted_model import ScriptedModel

AGENT = """
from pathlib import Path

import trace_eval


@trace_eval.tool
def cancel_order(order_id):
    raise SystemExit("no real tool may run")


@trace_eval.tool
def cancel_item(order_id):
    raise SystemExit("no real tool may run")


def answer(question):
    (cancel_item if "cancel_item" in Path("prompt.md").read_text() else cancel_order)(question.split()[-1])
    return "It is cancelled."
"""
SUITE = "agent: {python: 'agent:answer'}\nfix: {files: [prompt.md]}\n"


def script(conversation):
    if "You mend" not in conversation.system:
        return shop_model(conversation)
    edits = [{"file": "prompt.md", "before": "", "after": MEND}] * (TITLE in conversation.question)
    return json.dumps({"cause": "It knows only one tool.", "summary": "Cancel single items", "edits": edits})


def test_the_case_of_a_reviewed_problem_fails_until_fix_mends_it(cli, monkeypatch):
    problem = reviewed_problem(path := unreviewed_runs())
    commit_all({"agent.py": AGENT, "prompt.md": PROMPT, "trace-eval.yaml": SUITE, ".gitignore": "__pycache__\n"})
    (case,) = cli("cases", "add", problem, path, "-f", "json").json["cases"]
    assert "mailbox" not in Path(case["path"]).read_text()
    assert cli("cases", "approve", case["id"]).code == 0
    commit_all()
    with ScriptedModel(script) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        fixed = cli("fix", "-f", "json")
    assert (fixed.code, [one["outcome"] for one in fixed.json["attempts"]]) == (0, ["kept"]), fixed
    assert MEND in git("show", f"{fixed.json['branch']}:prompt.md")
