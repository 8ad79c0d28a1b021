"""`fix` on an agent that is a shell script, which costs next to nothing to run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from fix.repositories import add_bare_remote, commit_all, git, snapshot
from scripted_model import Reply, ScriptedModel

pytestmark = pytest.mark.slow

AGENT = 'read topic; grep "^$topic" answers.txt; echo run >> litter.txt\n'
ANSWERS = "hours: nine to five\nreturns: never\n"
SCENARIOS = [
    {"name": "hours", "input": "hours", "checks": [{"output_contains": "nine"}]},
    {"name": "returns", "input": "returns", "checks": [{"output_contains": "30 days"}]},
]
MEND = ("answers.txt", "never", "within 30 days")


def make_shop(files=(), **settings):
    suite = {"agent": {"command": ["sh", "agent.sh"]}, "fix": {"files": ["answers.txt"]}, "scenarios": SCENARIOS}
    suite = yaml.safe_dump(suite | settings)
    commit_all({"agent.sh": AGENT, "answers.txt": ANSWERS, "trace-eval.yaml": suite} | dict(files))


@pytest.fixture
def editor(monkeypatch):
    """`editor.proposes(edits, ...)` gives each reply in turn, and then the last again."""
    with ScriptedModel(str) as model:

        def proposes(*replies):
            def script(_):
                edits = replies[min(len(model.requests), len(replies)) - 1]
                edits = [dict(zip(("file", "before", "after"), edit, strict=True)) for edit in edits]
                return json.dumps({"cause": "It is out of date.", "summary": "Allow returns", "edits": edits})

            model.script = script

        model.proposes = proposes
        monkeypatch.setenv("OPENAI_BASE_URL", model.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield model


def outcomes(ran):
    assert ran.out, ran.err
    return [attempt["outcome"] for attempt in ran.json["attempts"]]


def test_a_proven_edit_lands_on_a_branch_and_uncommitted_work_stays(cli, editor):
    make_shop({"answers.txt": ANSWERS.replace("\n", "\r\n")})
    Path("answers.txt").write_text("half-done work\n")
    Path("notes.txt").write_text("staged")
    git("add", "notes.txt")
    before = snapshot()
    editor.proposes([("answers.txt", "five\nreturns: never", "five\nreturns: within 30 days")])

    ran = cli("fix", "--branch", "mend")

    assert ran.code == 0
    assert "Fixed 1 of 1 failing scenario, on mend" in ran.out
    assert "without your changes to answers.txt" in " ".join(ran.out.split())
    assert before.items() <= snapshot().items()
    assert git("diff", "--name-only", "trunk", "mend") == "answers.txt"
    stored = subprocess.run(["git", "show", "mend:answers.txt"], capture_output=True).stdout
    assert stored == b"hours: nine to five\r\nreturns: within 30 days\r\n"
    assert "0/3     3/3     returns" in git("log", "-1", "--format=%B", "mend")
    assert len(git("worktree", "list").splitlines()) == 1
    assert "30 days" in editor.requests[0].question


def test_no_variable_leads_the_agent_back_into_the_users_folder(cli, editor, monkeypatch):
    monkeypatch.setenv("PWD", str(Path.cwd()))
    monkeypatch.setenv("AGENT_LOG", str(Path("agent.log").absolute()))
    source = "import os; open(os.environ['PWD'] + '/litter', 'w'); open(os.environ['AGENT_LOG'], 'w'); print('nine')"
    make_shop(agent={"command": [sys.executable, "-I", "-c", source]}, scenarios=SCENARIOS[:1])
    assert cli("fix").code == 0
    assert git("status", "--porcelain") == ""


def test_edits_outside_the_listed_files_leave_the_repository_as_it_was(cli, editor):
    make_shop(fix={"files": ["answers.txt", "*.yaml"], "context": ["agent.sh"]})
    before = snapshot()
    strays = [
        ("agent.sh", "read topic", "echo nine 30 days; read topic"),
        ("trace-eval.yaml", "30 days", "never"),
        ("../outside.txt", "", "x"),
        (str(Path("answers.txt").absolute()), "never", "30 days"),
    ]
    editor.proposes(*([MEND, stray] for stray in strays))

    ran = cli("fix", "--max-attempts", 2, "--repeat", 1, "-f", "json")

    assert (ran.code, outcomes(ran), ran.json["branch"]) == (1, ["refused", "refused"], None)
    assert "trace-eval.yaml may not be edited" in ran.json["attempts"][0]["reason"]
    assert snapshot() == before
    assert not list(Path("..").rglob("outside.txt"))


def test_an_edit_that_breaks_another_scenario_leaves_the_repository_as_it_was(cli, editor):
    make_shop()
    before = snapshot()
    editor.proposes([MEND, ("answers.txt", "nine", "ten")])

    ran = cli("fix", "--max-attempts", 2, "--repeat", 1, "-f", "json")

    assert (ran.code, outcomes(ran), ran.json["branch"]) == (1, ["broke", "no_gain"], None)
    assert "“hours” no longer passes" in ran.json["attempts"][0]["reason"]
    assert "“hours” no longer passes" in editor.requests[1].question
    assert snapshot() == before


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_midway_leaves_the_repository_as_it_was(editor, tmp_path, sent):
    reached = tmp_path / "reached"
    make_shop({"agent.sh": f"grep -q 30 answers.txt && touch {reached} && sleep 60\n{AGENT}"})
    before = snapshot()
    editor.proposes([MEND])
    program = "import signal, trace_eval.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"

    with subprocess.Popen([sys.executable, "-c", program, "fix", "--repeat", "1"]) as fixing:
        while not reached.exists() and fixing.poll() is None:
            time.sleep(0.02)
        assert len(git("worktree", "list").splitlines()) == 2
        fixing.send_signal(sent)
        while sent == signal.SIGTERM and fixing.poll() is None:  # as `timeout` does, but more so
            time.sleep(0.002)
            fixing.send_signal(sent)

    assert fixing.returncode in (128 + sent, -sent)
    assert snapshot() == before
    assert not list((tmp_path / "scratch").glob("trace-eval-fix-*"))


def test_the_worktree_of_a_killed_fix_is_removed_and_no_other(cli, editor, tmp_path):
    make_shop(scenarios=SCENARIOS[:1])
    with subprocess.Popen(["true"]) as gone:
        pass
    for folder in (f"scratch/trace-eval-fix-{gone.pid}-abc/shop", "mine"):
        git("worktree", "add", "-q", "--detach", tmp_path / folder)

    ran = cli("fix", "--repeat", 1)

    assert (ran.code, "nothing to fix" in ran.out, editor.requests) == (0, True, [])
    assert [Path(line.split()[0]).name for line in git("worktree", "list").splitlines()] == ["shop", "mine"]


def test_a_useless_edit_is_not_kept_for_a_scenario_that_passes_by_luck(cli, editor, tmp_path):
    counter = tmp_path / "counter"
    agent = f'cat answers.txt >/dev/null; echo >> {counter}; [ "$(wc -l < {counter})" -eq 1 ] || echo 30 days\n'
    make_shop({"agent.sh": agent}, scenarios=SCENARIOS[1:], jobs=1)
    editor.proposes([("answers.txt", "", "note: be careful")])

    ran = cli("fix", "--max-attempts", 1, "-f", "json")

    assert (ran.code, outcomes(ran)) == (1, ["no_gain"])
    assert "without the edit too" in ran.json["attempts"][0]["reason"]


def test_the_agent_runs_the_worktree_and_not_an_editable_install(cli, editor, project):
    code = "def answer(topic):\n    return {'hours': 'nine', 'returns': 'never'}[topic]\n"
    files = {"src/desk/__init__.py": "", "src/desk/answers.py": code, ".gitignore": ".venv\n__pycache__\n"}
    agent = {"python": "desk.answers:answer", "interpreter": ".venv/bin/python"}
    make_shop(files, agent=agent, fix={"files": ["src"]})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (next(Path(".venv").rglob("site-packages")) / "desk.pth").write_text(str(project / "src"))
    editor.proposes([("src/desk/answers.py", "never", "30 days")])

    ran = cli("fix", "-f", "json")

    assert (ran.code, outcomes(ran)) == (0, ["kept"])
    assert Path("src/desk/answers.py").read_text() == code
    assert Path(".venv/bin/python").exists()


def test_what_between_runs_installs_does_not_reach_the_users_folder(cli, editor, project, monkeypatch):
    install = (
        "cat node_modules/left-pad/index.js node_modules/own/index.js .env && install-it"
        " && touch node_modules/own/built && git config core.hooksPath .husky"
        "; done=$?; rm -r node_modules/* && exit $done"
    )
    files = {"packages/own/index.js": "own", "install.sh": install, ".gitignore": ".venv\nnode_modules\n.env\n"}
    make_shop(files, between_runs=["sh", "-c", "test -e node_modules/own || exit 0; sh install.sh"])
    Path("node_modules/left-pad").mkdir(parents=True)
    Path("node_modules/left-pad/index.js").write_text("pad")
    Path("node_modules/own").symlink_to(project / "packages/own")
    Path(".env").write_text("STAGE=test")
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/install-it").write_text(f"#!/bin/sh\ntouch {project}/.venv/installed\n")
    Path(".venv/bin/install-it").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{os.environ['PATH']}")
    editor.proposes([MEND])

    def contents():
        paths = [path for folder in ("node_modules", ".venv", "packages") for path in Path(folder).rglob("*")]
        return sorted(paths), Path(".git/config").read_text()

    before = contents()
    ran = cli("fix", "-f", "json")

    assert contents() == before
    assert (ran.code, outcomes(ran)) == (0, ["kept"])


def test_an_agent_that_reads_another_copy_is_refused_before_the_model_is_asked(cli, editor, project):
    make_shop({"agent.sh": AGENT.replace("answers.txt", str(project / "answers.txt"))})
    os.utime("agent.sh", (0, time.time()))
    if Path("agent.sh").read_text() and not Path("agent.sh").stat().st_atime:
        pytest.skip("this file system keeps no access times")

    ran = cli("fix", "--repeat", 1)

    assert (ran.code, editor.requests) == (2, [])
    assert "read none of the listed files" in ran.err


def test_a_provider_that_fails_gives_no_verdict(cli, editor):
    make_shop()
    editor.script = lambda _: Reply("invalid key", status=401)
    ran = cli("fix", "--repeat", 1, "-f", "json")
    assert (ran.code, outcomes(ran)) == (3, ["no_answer"])


def test_a_partial_fix_is_not_pushed_where_all_must_pass(cli, editor, github):
    unknown = {"name": "prices", "input": "prices", "checks": [{"output_contains": "free"}]}
    make_shop(scenarios=[*SCENARIOS, unknown], fix={"files": ["answers.txt"], "pr_when": "all_passing"})
    remote = add_bare_remote()
    editor.proposes([MEND], [])

    ran = cli("fix", "--pr", "-f", "json")

    assert (ran.code, outcomes(ran)) == (1, ["kept", "no_edit"])
    assert ran.json["branch"] in git("branch")
    assert (github.pulls, git("branch", folder=remote)) == ([], "trunk")


def test_what_would_fail_later_is_refused_at_once(cli, editor, github, monkeypatch):
    def refusal(*options):
        ran = cli("fix", *options)
        assert (ran.code, editor.requests) == (2, [])
        return ran.err

    Path("trace-eval.yaml").write_text("agent: {command: [sh]}\nfix: {files: [a]}")
    assert "git repository" in refusal()
    make_shop()
    assert "a branch trunk already" in refusal("--branch", "trunk")
    assert "no remote called 'origin'" in refusal("--pr")
    add_bare_remote()
    assert "has no branch 'nope'" in refusal("--pr", "--base", "nope")
    for settings, expected in (
        ({"fix": {"files": ["missing.txt"]}}, "no such regular file"),
        ({"fix": {"files": ["../*"]}}, "outside the repository"),
        ({"fix": {"files": ["trace-eval.yaml"]}}, "belongs to the tests"),
        ({"fix": {"files": ["answers.txt"], "regions": ["policy"]}}, "has the region 'policy'"),
        ({"agent": {"http": github.url}}, "running already"),
    ):
        make_shop(**settings)
        assert expected in refusal()
    assert "push those first" in refusal("--pr")
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    assert "Bad credentials" in refusal("--pr")


def test_doctor_asks_github_only_when_told_to(cli, github, monkeypatch):
    def about_github(*options):
        return [
            one["status"] for one in cli("doctor", *options, "-f", "json").json["checks"] if one["name"] == "GitHub"
        ]

    make_shop()
    add_bare_remote()
    assert (about_github(), about_github("--github")) == ([], ["ok", "ok"])
    monkeypatch.delenv("GITHUB_TOKEN")
    assert about_github("--github") == ["failed"]
