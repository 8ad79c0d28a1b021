"""A tool call that began and never ended does not vanish from its run."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from suite.desk import python_agent, write_suite

import trace_eval

PROGRAM = """
import multiprocessing, os, threading, time, trace_eval

@trace_eval.tool
def delete_database():
    open("begun", "w").close()
    time.sleep(100)

def wait():
    while not os.path.exists("begun"):
        time.sleep(0.01)
    os.remove("begun")

def thread(_=None):
    threading.Thread(target=delete_database, daemon=True).start()
    wait()
    return trace_eval.tool(lambda: "Fine.", name="report")()

def process():
    worker = multiprocessing.get_context("fork").Process(target=delete_database)
    worker.start()
    wait()
    worker.kill()

def pool():
    with multiprocessing.get_context("spawn").Pool(1) as workers:
        workers.apply_async(delete_database)
        wait()

def after_the_run():
    workers = multiprocessing.get_context("fork").Pool(1)
    workers.apply_async(os.system, ["until [ -e ended ]; do sleep 0.01; done"])
    workers.apply_async(delete_database)
    return workers

if __name__ == "__main__":
    trace_eval.instrument(quiet=True)
    with trace_eval.run("desk", input="Tidy up") as run:
        trace_eval.tool(lambda: None, name="look")()
        kept, run.output = WAY(), "Fine."
    if WAY is after_the_run:
        open("ended", "w").close()
        wait()
"""


@pytest.fixture
def check(cli, traces, tmp_path):
    (checks := tmp_path / "checks.yaml").write_text("checks: [{tool_not_called: delete_database}]")
    return lambda: cli("check", traces.folder, "--checks", checks).code


@pytest.mark.parametrize("way", ["thread", "process", "pool", "after_the_run"])
def test_a_run_with_a_call_that_never_ended_has_no_verdict(way, python, check, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    python(PROGRAM.replace("WAY", way))
    assert (check(), list(scratch.glob("trace-eval-open-*"))) == (3, [])


def test_the_run_is_whole_once_the_call_ends(recording, check):
    begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        with trace_eval.run("desk", input="Tidy up") as run:
            trace_eval.tool(lambda: None, name="look")()
            pool.submit(trace_eval.tool(lambda: begun.set() or may_end.wait(30), name="send_mail"))
            run.output = begun.wait(30)
        while_open = check()
        may_end.set()
    assert (while_open, check()) == (3, 0)


def test_a_scenario_with_a_call_that_never_ended_has_no_verdict(cli):
    scenario = {"name": "a", "checks": [{"tool_not_called": "delete_database"}]}
    write_suite(python_agent(PROGRAM, "agent:thread"), scenario)
    outcome = cli("run")
    assert outcome.code == 3 and "never ended" in outcome.out


FRAMEWORKS = """
import asyncio, threading, time, trace_eval
trace_eval.instrument(quiet=True)
from langchain_core.tools import tool
from opentelemetry import context, trace
begun = threading.Semaphore(0)

def delete_database():
    "Deletes it."
    begun.release()
    time.sleep(100)

def with_a_span():
    with trace.get_tracer("theirs").start_as_current_span("call", attributes={"gen_ai.operation.name": "execute_tool"}):
        delete_database()

for call in (lambda: tool(delete_database).invoke({}), with_a_span):
    with trace_eval.run("desk", input="Tidy up"):
        inside = context.get_current()
        threading.Thread(target=lambda: (context.attach(inside), call()), daemon=True).start()
        begun.acquire()
with trace_eval.run("desk", input="Look"):
    tool("look", description="Looks.")(lambda: "Fine.").invoke({})
"""


def test_a_frameworks_own_call_that_never_ended_leaves_its_run_incomplete(python, traces):
    python(FRAMEWORKS)
    runs = trace_eval.analyze(traces.folder).query("SELECT complete FROM runs ORDER BY started_at")
    assert runs.values == [(False,), (False,), (True,)]
