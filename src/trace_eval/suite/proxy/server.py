"""Runs the proxy's HTTP server on loopback. Each attempt has a separate URL, which cannot be guessed."""

import json
import secrets
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from trace_eval.suite.proxy.channel import Channel
from trace_eval.suite.proxy.providers import PROVIDERS
from trace_eval.suite.proxy.recording import KeptResult
from trace_eval.suite.proxy.upstream import Upstreams
from trace_eval.suite.proxy.wire import JSON, HangUp, ProxyReply, ProxyRequest, refusal


class Proxy(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.channels: dict[str, Channel] = {}
        self.upstreams = Upstreams()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        self.upstreams.close()

    @contextmanager
    def serving(self, channel: Channel) -> Iterator[None]:
        token = secrets.token_hex(12)
        channel.url = f"http://127.0.0.1:{self.server_port}/{token}"
        self.channels[token] = channel
        try:
            yield
        finally:
            del self.channels[token]
            channel.closed.set()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, HangUp):  # The agent may be gone.
            super().handle()

    def do_POST(self) -> None:
        if not self.path.startswith("/"):
            return self._refuse_to_leave()
        _, token, place, path = [*self.path.split("/", 3), "", ""][:4]
        channel = self.server.channels.get(token)
        if channel is None:
            return self.send_error(404)
        try:
            if place in PROVIDERS:
                self._relay(channel, place, f"/{path}")
            else:
                self._send(self._answer(channel, place, f"/{path}", self._body()))
        except (OSError, HangUp):
            raise
        except Exception as error:
            channel.own_failure = f"the model proxy could not handle a request ({error!r})"
            raise HangUp from None
        return None

    do_GET = do_HEAD = do_DELETE = do_PUT = do_PATCH = do_CONNECT = do_POST

    def _relay(self, channel: Channel, provider: str, path: str) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        # Some clients put the version after the base URL, and others expect it there already.
        path = path[3:] if path.startswith("/v1/") else path
        request = ProxyRequest(self.command, provider, path, headers, self._body())
        if headers.get("upgrade", "").lower() != "websocket":
            self._send(channel.relay(request, self.server.upstreams.send))
        elif request.endpoint == "/responses":
            from trace_eval.suite.proxy.websocket import serve_websocket  # Few agents need this.

            self.close_connection = True
            serve_websocket(self.connection, request, channel, self.server.upstreams)
        else:
            channel.own_failure = f"the model proxy cannot pass on a WebSocket to {request.endpoint}"
            self._send(refusal(channel.own_failure))

    def _refuse_to_leave(self) -> None:
        """Refuses a request for another server.

        A sealed agent sends those here, with its token as the proxy's user name.
        """
        self.close_connection = True
        for token, channel in list(self.server.channels.items()):
            if self.headers.get("proxy-authorization") == f"Basic {b64encode(f'{token}:x'.encode()).decode()}":
                channel.interceptor.note_blocked(urlsplit(self.path).netloc or self.path)
                return self._send(refusal("this scenario may not connect to other servers"))
        # Some clients give their credentials only when asked.
        return self._send(ProxyReply(407, [("proxy-authenticate", 'Basic realm="trace-eval"')], b""))

    def _answer(self, channel: Channel, place: str, path: str, body: bytes) -> ProxyReply:
        if place == "tools":
            return ProxyReply(200, JSON, json.dumps(_tool_hook(channel, path, body)).encode())
        if place == "v1":
            channel.exports += [body] if path == "/traces" and body else []
            kind = self.headers.get("content-type", "")
            return ProxyReply(200, [("content-type", kind)], b"{}" if "json" in kind else b"")
        return ProxyReply(404, JSON, b"{}")

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        pieces = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            pieces.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(pieces)

    def _send(self, answer: ProxyReply) -> None:
        self.send_response_only(answer.status)
        for name, value in answer.headers:
            self.send_header(name, value)
        if isinstance(answer.body, bytes):
            self.send_header("content-length", str(len(answer.body)))
            self.end_headers()
            self.wfile.write(answer.body[: len(answer.body) // 2] if answer.broken else answer.body)
            self.close_connection |= answer.broken
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in answer.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: object) -> None:
        pass


def _tool_hook(channel: Channel, path: str, body: bytes) -> dict[str, object]:
    """Answers the requests of `record/stand_in.py`, and of the connection guard in `record/bootstrap`."""
    if path == "/blocked":
        channel.interceptor.note_blocked(body.decode())
        return {}
    if path == "/native":
        channel.interceptor.stops.append(
            f"stopped the agent from loading {body.decode()}, whose native code can open connections that this system "
            "cannot refuse. Run the case on Linux 5.8 or later, or set `live_tools: true` to allow them"
        )
        return {}
    told = json.loads(body)
    if path == "/call":
        return channel.interceptor.answer_wrapped(told["tool"], told["args"])
    if path == "/wrapped":
        channel.interceptor.wrapped.add(told["tool"])
        return {"is_held_back": not channel.interceptor.may_run(told["tool"])}
    if path == "/raw_call":
        channel.interceptor.stops.append(
            f"stopped before {told['tool']} ran for real: it was called around its trace_eval.tool wrapper. "
            "Make the agent call the wrapped function"
        )
    elif path == "/unreplayable":
        channel.interceptor.unreplayable = told["reason"]
    elif channel.recording and not channel.replaying:
        channel.recording.tool_results.append(KeptResult(**told))
    return {}
