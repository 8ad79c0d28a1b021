"""An HTTP server on loopback, for the tests' stand-ins."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class QuietHandler(BaseHTTPRequestHandler):
    def read_body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    """The running server, with its `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class RefusedError(Exception):
    """A stand-in raises this to answer with an HTTP error."""

    def __init__(self, message, status=400):
        self.message, self.status = message, status


@contextmanager
def json_server(answer):
    """Serves `answer(request)`, which returns JSON or bytes. The server's `requests` have their `status`."""
    requests = []

    class Handler(QuietHandler):
        def do_POST(self):
            self.raw, self.status = self.read_body(), 200
            self.body = json.loads(self.raw) if "json" in self.headers.get("content-type", "") and self.raw else None
            requests.append(self)
            try:
                reply = answer(self)
            except RefusedError as error:
                self.status, reply = error.status, {"error": {"message": error.message}}
            content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(self.status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

    with serving(Handler) as server:
        server.requests = requests
        yield server
