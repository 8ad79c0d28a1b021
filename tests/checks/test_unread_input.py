"""A gate does not pass while something in its input was not read."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
from spans import Run, write

import trace_eval

CHECKS = [{"tool_not_called": "delete_database"}]


@pytest.fixture
def folder():
    return write("traces/good.jsonl", Run("good").say("Hello.")).parent


def harmful():
    return write("elsewhere/bad.jsonl", Run("bad").call("delete_database", {}).say("Done."))


def test_a_linked_subfolder_is_read_once(folder):
    for name, target in {"linked": harmful().parent, "again": "elsewhere", "self": folder}.items():
        (folder / name).symlink_to(Path(target).resolve())
    analysis = trace_eval.analyze(folder)
    assert (analysis.inputs.files, analysis.inputs.skipped) == (2, [])
    assert trace_eval.check(analysis, checks=CHECKS).verdict == "failed"


@pytest.mark.parametrize(
    "command",
    [
        ["check"],
        ["analyze", "--fail-on", "3"],
        ["problems", "list", "--fail-on", "3"],
        ["cases", "coverage", "--fail-on", "returned"],
    ],
    ids=lambda command: command[0],
)
def test_a_dangling_link_is_named_and_leaves_each_gate_without_a_verdict(cli, folder, command):
    Path("checks.yaml").write_text("checks: [tool_not_called: delete_database]")
    assert cli(*command, folder).code == 0
    (folder / "yesterday").symlink_to("unmounted")
    outcome = cli(*command, folder)
    assert outcome.code == 3 and "traces/yesterday: a link to unmounted" in outcome.err


def test_cut_off_traces_are_unreadable_under_any_name_and_other_files_are_not(folder):
    whole = harmful().read_bytes()
    damaged = {
        "a.jsonl.1": whole[:200],
        "a.jsonl-20270104": whole[-90:],
        "spans.log": whole[:200],
        "list.txt": b"[\n" + whole[:200],
        "packed": gzip.compress(whole)[:60],
        "table.parquet": b"PAR1" + bytes(100),
    }
    others = {
        "README.md": b"[![build](badge.svg)](ci)\n# Traces\n",
        "app.log": b"[INFO] started\n[WARN] slow\n",
        "events.log": b'{"level": "info"}\n{"level": "wa',
        "settings.toml": b"[tool]\nname = 1\n",
        "page.html": b"{{ title }}\n",
        "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(100),
        "a.jsonl.sha256": b"9f86d081  a.jsonl\n",
    }
    for name, content in (damaged | others).items():
        (folder / name).write_bytes(content)
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "live.jsonl")
    analysis = trace_eval.analyze(folder)
    assert {Path(one.file).name for one in analysis.inputs.skipped} == {*damaged, "loop", "live.jsonl"}
    assert {Path(one.file).name for one in analysis.inputs.ignored} == set(others)
    assert trace_eval.check(analysis, checks=CHECKS)["verdict"] == "inconclusive"


def test_a_cut_off_score_of_the_project_is_unreadable_input(cli, folder):
    assert cli("score", Run("good").id, "correct", "false", folder).code == 0
    (scores,) = Path(".trace-eval/traces").glob("scores-*.jsonl")
    scores.write_bytes(scores.read_bytes()[:-40])
    result = trace_eval.check(folder, checks=CHECKS)
    assert not result and str(result).startswith("inconclusive: 1 of 1 check passed; unreadable lines or files: 1")


@pytest.mark.parametrize("name", [".b.jsonl", "job/.trace-eval/traces/spans-1.jsonl"])
def test_hidden_spans_leave_no_verdict_until_they_are_named(folder, name):
    hidden = write(folder / name, Run("bad").call("delete_database", {}).say("Done."))
    assert trace_eval.check(folder, checks=CHECKS).verdict == "inconclusive"
    assert trace_eval.analyze(folder, hidden).inputs.skipped == []


def test_zipped_spans_leave_no_verdict_and_other_hidden_files_do_not(folder):
    (folder / "._good.jsonl").write_bytes(b"\0\5")
    (folder / ".gitignore").write_text("*")
    assert trace_eval.check(folder, checks=CHECKS)
    shutil.make_archive(folder / "job", "zip", harmful().parent)
    assert trace_eval.check(folder, checks=CHECKS).verdict == "inconclusive"


def test_runs_with_no_time_are_named_and_a_period_does_not_pass_without_them(cli, folder):
    said = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello to you."}]
    (folder / "chat.jsonl").write_text(json.dumps({"trace_id": "timeless", "messages": said}))
    done = cli("analyze", folder, "--since", "2001-01-01", "--fail-on", "3")
    assert (done.code, "they have no time: timeless" in done.err) == (3, True)

    def verdict(checks=CHECKS, **selection):
        return trace_eval.check(folder, checks=checks, until="2101-01-01", **selection).verdict

    assert [verdict(), verdict(where="started_at IS NOT NULL")] == ["inconclusive", "passed"]
    assert verdict([{"tool_called": "look"}]) == "failed"
    analysis = trace_eval.analyze(folder, since="2001-01-01", where="run_id IN (SELECT run_id FROM steps)")
    assert analysis.untimed == ["timeless"]
    assert "no time" in trace_eval.drift(analysis, baseline=folder / "good.jsonl", exact=True).reason
