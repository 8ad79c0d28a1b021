"""docs/walkthrough.md, from a failure in production to the pull request."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fix.repositories import add_bare_remote, commit_all, git
from receiver_process import Receiver
from scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "returns"


def test_a_production_failure_becomes_a_test_and_then_a_pull_request(cli, github, monkeypatch):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    commit_all({".gitignore": "refunds.log\n__pycache__\n"})
    remote = add_bare_remote()
    with ScriptedModel(runpy.run_path("model.py")["script"]) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")

        with Receiver(Path(".trace-eval/store").absolute(), "--workers", 1) as server, open("questions.txt") as asked:  # noqa: PTH123
            env = os.environ | {"TRACE_EVAL_ENDPOINT": server.url}
            subprocess.run([sys.executable, "agent.py"], stdin=asked, env=env, check=True, capture_output=True)
            assert server.stop() == 0
        refunds = Path("refunds.log").read_text()

        top = cli("analyze", "-f", "json").json["problems"][0]
        assert (top["title"], top["runs"]) == ("Claims success after issue_refund failed", 3)

        diagnosed = cli("diagnose", "--problem", top["problem_id"], "--no-llm", "--verify", "--trials", 4, "-f", "json")
        labels = {fix["target"]: fix["verification"]["label"] for fix in diagnosed.json["diagnoses"][0]["fixes"]}
        assert (labels["system_prompt"], labels["tool_definition"]) == ("verified", "refuted")

        (case,) = cli("cases", "add", top["problem_id"], "-f", "json").json["cases"]
        assert "okafor" not in Path(case["path"]).read_text().lower()
        minimized = cli("cases", "minimize", case["id"], "-f", "json").json
        assert minimized["case"]["scenario"]["input"] == "Please refund order 4821."
        assert cli("cases", "approve", case["id"], "--by", "Ann").code == 0
        commit_all()
        git("push", "-q", "origin", "trunk")

        ran = cli("run", "-f", "json")
        assert (ran.code, [one["name"] for one in ran.json["results"] if one["verdict"] != "passed"]) == (
            1,
            [case["id"]],
        )

        fixed = cli("fix", "--pr", "-f", "json")
        assert (fixed.code, [one["outcome"] for one in fixed.json["attempts"]]) == (0, ["no_gain", "kept"]), fixed
        assert (git("status", "--porcelain"), git("branch", "--show-current")) == ("", "trunk")

        (pull,) = github.pulls
        assert (pull["head"], pull["base"], pull["title"]) == (
            fixed.json["branch"],
            "trunk",
            "Admit a failed tool call",
        )
        assert f"| {case['id']} | failed 0/3 | passed 3/3 |" in pull["body"]
        assert git("diff", "--name-only", "trunk", pull["head"], folder=remote) == "prompt.md"
        assert "Be careful" not in git("show", f"{pull['head']}:prompt.md", folder=remote)

        git("merge", "-q", pull["head"])
        assert cli("run").code == 0
    assert Path("refunds.log").read_text() == refunds
    assert cli("cases", "coverage", "-f", "json").json["summary"]["covered"] == 1
