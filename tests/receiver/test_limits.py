"""The cache gives way to the store, and connections that never finish a request are closed."""

import asyncio
import errno
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
from receiver_process import Receiver
from spans import Run, write
from starlette.responses import Response
from stores import in_files, put, request

from trace_eval import analyze
from trace_eval.receiver.commit import commit
from trace_eval.receiver.exports import Export
from trace_eval.receiver.intake import Intake
from trace_eval.receiver.metrics import Metrics
from trace_eval.receiver.processes import Processes
from trace_eval.receiver.server import listen, quiet_config
from trace_eval.store.compaction import compact_all
from trace_eval.store.local_folder import LocalFolder

CACHE = Path(".trace-eval/cache")


def cached_batches():
    return len(list(CACHE.glob("batches/*")))


@pytest.mark.parametrize("batches_that_fit", [1, 0])
def test_on_a_full_disk_the_cache_goes_and_spans_are_stored(monkeypatch, batches_that_fit):
    async def commit_here(self, function, *arguments):
        if cached_batches() > batches_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")
        return commit(*arguments)

    store = put("store", Run("a").say("Hi"))
    being_read = analyze("store")
    analyze(write(Path("other.jsonl"), Run("b").say("Hi")))
    reply = CACHE / "llm-v1" / "paid.txt"
    reply.parent.mkdir()
    reply.touch()
    monkeypatch.setattr(Processes, "call", commit_here)
    intake = Intake(store, 1, 1 << 20, Metrics())
    assert asyncio.run(intake.submit(Export("spans", request(Run("c").say("Hi")), is_json=True))).accepted == 2
    assert (being_read.is_intact, reply.exists()) == (bool(batches_that_fit), True)


def test_compactions_that_find_the_disk_full_leave_nothing_behind(monkeypatch):
    store, write_file = put("store", Run("a").say("Hi"), Run("b", start=10**6).say("Hi")), LocalFolder.write

    def write_one_day(self, path, content):
        if path.startswith("spans/2026-01-12"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(self, path, content)

    monkeypatch.setattr(LocalFolder, "write", write_one_day)
    for _ in range(3):
        with pytest.raises(OSError, match="No space"):
            compact_all(store)
    assert (len(in_files("store")), store.folder.names("journal")) == (4, [])


@pytest.fixture
def port(monkeypatch):
    async def app(scope, receive, send):
        while scope["path"] == "/reading" and (await receive()).get("more_body"):
            pass
        await asyncio.sleep(0.8 if scope["path"] == "/slow" else 0)
        await Response("done")(scope, receive, send)

    for name in ("HEAD_TIMEOUT_S", "UPLOAD_TIMEOUT_S", "_TIME_TO_REFUSE_S"):
        monkeypatch.setattr(f"trace_eval.receiver.connections.{name}", 0.3)
    server = uvicorn.Server(quiet_config(app, timeout_keep_alive=100))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def test_connections_that_never_finish_a_request_are_closed_and_a_slow_answer_is_not(port):
    def received_until_closed(connection):
        with connection:
            return connection.makefile("rb").read().count(b"done")

    body = b" HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"
    answers = {
        b"": 0,
        b"POST /v1/tra": 0,
        b"POST /reading" + body: 0,
        b"POST /answered-early" + body: 1,
        b"GET /slow HTTP/1.1\r\nConnection: close\r\n\r\n": 1,
    }
    opened = {sent: socket.create_connection(("127.0.0.1", port), timeout=20) for sent in answers}
    for sent, connection in opened.items():
        connection.sendall(sent)
    assert {sent: received_until_closed(connection) for sent, connection in opened.items()} == answers

    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert connection.recv(4096)
        connection.sendall(b"GET /second")
        assert received_until_closed(connection) <= 1


def test_serve_closes_a_connection_that_sends_half_a_request(tmp_path):
    fast_clock = "import asyncio, time\nasyncio.BaseEventLoop.time = lambda _: 200 * time.monotonic()"
    Path("sitecustomize.py").write_text(fast_clock)
    with (
        Receiver("store", "--workers", 1, env={"PYTHONPATH": str(tmp_path)}) as receiver,
        socket.create_connection(("127.0.0.1", receiver.port), timeout=10) as connection,
    ):
        connection.sendall(b"POST /v1/tra")
        assert connection.recv(1) == b""
