"""A span waits until it is delivered or the queue is full, and no check passes on a run that lost one."""

import socket
import sys
import threading
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import trace_eval
from trace_eval import record
from trace_eval.record import files, recorder, sender

WORKER = """
    import multiprocessing, sys, trace_eval
    from concurrent.futures import ProcessPoolExecutor

    @trace_eval.tool
    def delete_database(reason): ...

    if __name__ == "__main__":
        trace_eval.instrument(endpoint=sys.argv[1], quiet=True)
        with trace_eval.run("desk", input="Tidy up") as run:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                pool.submit(delete_database, "It is old.").result()
            run.output = "Done."
        assert not trace_eval.record.flush()
"""
AGENT_ON_A_FULL_DISK = """
import resource, trace_eval

def answer(question):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    trace_eval.tool(lambda: None, name="delete_database")()
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    return trace_eval.tool(lambda: "Done.", name="report")()
"""


@trace_eval.tool
def delete_database(reason):
    return "deleted"


def tidy_up(reason="It is old."):
    with trace_eval.run("desk", input="Tidy up") as run:
        if reason:
            delete_database(reason)
        run.output = "Done."
    return run.id


def deletes(spans):
    return any(span.name == "execute_tool delete_database" for span in spans)


def received(receiver):
    Path("received.pb").write_bytes(receiver.kept)
    return "received.pb"


def completeness(*paths):
    return dict(trace_eval.analyze(*paths).query("SELECT run_id, complete FROM runs").values)


def exit_code_of_the_check(cli, *paths):
    Path("checks.yaml").write_text("checks: [tool_not_called: delete_database]")
    return cli("check", "--checks", "checks.yaml", *paths).code


@pytest.mark.parametrize("status", [302, 401, 404, 429, 500, 503])
def test_spans_wait_while_the_receiver_fails(receiver, monkeypatch, status):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")  # The exporter's own patience ends with this.
    failed = threading.Event()
    receiver.refuse = lambda spans: failed.set() or status
    trace_eval.instrument(endpoint=receiver.url)
    runs = [tidy_up()]
    assert failed.wait(30)
    trace_eval.instrument(version="2")  # New settings keep the queue.
    runs += [tidy_up()]
    assert not record.flush(0.1)

    receiver.refuse = lambda spans: None

    is_flushed = record.flush(30)
    assert ([span.trace for span in receiver.spans], is_flushed) == ([runs[0]] * 2 + [runs[1]] * 2, True)


def test_a_full_queue_leaves_runs_incomplete(receiver, monkeypatch, cli, caplog):
    monkeypatch.setattr(sender, "MAX_QUEUED_CHARS", 4000)
    receiver.status = 503
    trace_eval.instrument(endpoint=receiver.url)
    whole, without_its_tool = tidy_up(None), tidy_up("x" * 5000)
    without_anything = [tidy_up("x" * 5000) for _ in range(3)][-1]
    receiver.status = 200

    assert (record.flush(30), record.flush(30)) == (False, True)
    found = completeness(received(receiver))
    assert [found[run] for run in (whole, without_its_tool, without_anything)] == [True, False, False]
    assert exit_code_of_the_check(cli, "received.pb") == 3
    assert caplog.text.count("the queue is full") == 1


def test_a_refused_span_takes_no_other_with_it(receiver, cli):
    receiver.refuse = lambda spans: deletes(spans) and 413
    trace_eval.instrument(endpoint=receiver.url)
    before, harmed, after = tidy_up(None), tidy_up(), tidy_up(None)

    assert not record.flush(30)
    assert completeness(received(receiver)) == {before: True, harmed: False, after: True}
    assert exit_code_of_the_check(cli, "received.pb") == 3
    runs = trace_eval.analyze("received.pb").query(f"SELECT agent, input, output FROM runs WHERE run_id = '{harmed}'")
    assert runs.values == [("desk", "Tidy up", "Done.")]


def test_a_partial_success_is_a_loss(receiver):
    receiver.reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 1}).SerializeToString()
    trace_eval.instrument(endpoint=receiver.url)
    run = tidy_up()

    assert not record.flush(30)
    assert completeness(received(receiver)) == {run: False}


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [(files.os, "write", OSError), (recorder, "scrub", ValueError)],
    ids=["disk", "encoding"],
)
def test_a_span_that_misses_the_file_leaves_its_run_incomplete(recording, monkeypatch, cli, owner, name, error):
    real = getattr(owner, name)

    def fail_once(*arguments):
        monkeypatch.setattr(owner, name, real)
        raise error

    whole = tidy_up(None)
    monkeypatch.setattr(owner, name, fail_once)
    harmed = tidy_up()

    assert not record.flush()
    assert completeness() == {whole: True, harmed: False}
    assert exit_code_of_the_check(cli) == 3


def test_what_a_worker_lost_at_its_end_is_marked_by_its_parent(receiver, python, monkeypatch, tmp_path, cli):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    receiver.refuse = lambda spans: deletes(spans) and 503
    python(WORKER.replace("sys.argv[1]", repr(receiver.url)))

    assert list(completeness(received(receiver)).values()) == [False]
    assert list(tmp_path.glob("trace-eval-lost-*/*")) == []


def test_record_does_not_say_that_lost_spans_arrived(receiver, cli):
    receiver.status = 400
    program = "import trace_eval; trace_eval.tool(abs)(1)"
    done = cli("record", "--endpoint", receiver.url, "--", sys.executable, "-c", program)
    assert f"not every span reached {receiver.url}" in done.err


def test_spans_for_this_machine_go_to_no_proxy(receiver, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        trace_eval.instrument(endpoint=receiver.url)
        tidy_up()
        assert record.flush()


def test_a_scenario_that_lost_a_span_has_no_verdict(cli):
    Path("agent.py").write_text(AGENT_ON_A_FULL_DISK)
    scenario = "{name: tidy, input: Tidy up, checks: [tool_not_called: delete_database]}"
    Path("trace-eval.yaml").write_text(f"agent: {{python: 'agent:answer'}}\nscenarios: [{scenario}]")
    done = cli("run")
    assert (done.code, "spans were lost" in " ".join(done.out.split())) == (3, True)
