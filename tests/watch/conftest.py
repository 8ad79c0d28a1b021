import json
import time
from contextlib import ExitStack

import pytest
from loopback import QuietHandler, serving

from trace_eval.receiver.commit import commit
from trace_eval.receiver.exports import Export
from trace_eval.store.durable import create_store
from trace_eval.watch import rounds
from trace_eval.watch.options import WatchOptions


class _Handler(QuietHandler):
    def do_POST(self):
        body = self.read_body()
        status, headers = self.server.replies.pop(0) if self.server.replies else (200, {})
        self.server.requests.append(self.headers)
        if status == 200 and body:
            self.server.accepted.append(json.loads(body))
        self.send_response(status)
        for name, value in {"content-length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST


@pytest.fixture
def listen():
    """Starts a web server that keeps what it is sent. Its `replies` are used up first, and then it answers 200."""
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(serving(_Handler))
            server.replies, server.requests, server.accepted = [], [], []
            server.events = lambda: [body["event"] for body in server.accepted]
            return server

        yield start


@pytest.fixture
def export():
    """Runs, or lists of spans, as the body of one OTLP/JSON request."""

    def body(*sources):
        spans = [one for source in sources for one in (source if isinstance(source, list) else source.spans())]
        return json.dumps({"resourceSpans": [part for one in spans for part in one["resourceSpans"]]}).encode()

    return body


class Watch:
    """The rounds of a server's watcher, without the server. Each reads its state from the store, as after a restart."""

    def __init__(self, hook, export):
        self.store, self.hook, self._export = create_store("store"), hook, export
        self.options = WatchOptions(webhook=f"{hook.url}/secret", public_url="https://traces.example/", every_s=0)
        self.started_s, self.log = time.time(), []

    def send(self, *runs):
        commit(self.store, [Export("spans", self._export(*runs), is_json=True)], 1 << 26)

    def round(self, *runs):
        if runs:
            self.send(*runs)
        before = len(self.hook.accepted)
        for step in (rounds.look, rounds.deliver):
            self.log += step(self.store, self.options, self.started_s)
        return self.hook.events()[before:]


@pytest.fixture
def watch(listen, export):
    return Watch(listen(), export)
