"""Python imports this at start-up in every process under `trace-eval record`, whatever its version or packages."""

import os
import sys
from contextlib import closing, suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

# A native module that reaches servers looks their names up, or has one of these client libraries do so.
_CONNECTING_FUNCTIONS = (
    b"getaddrinfo GetAddrInfo PQconnect mysql_real_connect SQLDriverConnect curl_easy_init rd_kafka_new zmq_connect"
).split()
# Python's own sockets are guarded, the client in OpenSSL is never used, and Polars obeys HTTP_PROXY.
_HELD_OTHERWISE = ("_socket", "_ssl", "_hashlib", "cryptography.", "polars.", "_polars_runtime")


def _note(line: str) -> None:
    with suppress(KeyError, OSError), open(os.environ["TRACE_EVAL_RECORD_NOTES"], "a", encoding="utf-8") as notes:  # noqa: PTH123
        notes.write(line + "\n")


def _run_the_sitecustomize_that_this_one_hides() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != here]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


def _refuse_other_connections(event: str, details: "tuple[Any, ...]") -> None:
    """Blocks a failure case's connections to anything but the runner. It works without trace_eval installed."""
    if event == "socket.connect":
        address = ":".join(map(str, details[1][:2])) if isinstance(details[1], tuple) else str(details[1])
        if not os.environ["TRACE_EVAL_TOOL_HOOK"].startswith(f"http://{address}/"):
            _tell_runner("blocked", address)
            raise ConnectionRefusedError(f"trace-eval: this scenario may not connect to {address}")


def _refuse_native_clients(event: str, details: "tuple[Any, ...]") -> None:
    """Native code connects without Python's sockets. Where the kernel cannot refuse that, such code may not load."""
    if event == "import" and details[1] and not details[0].startswith(_HELD_OTHERWISE):
        with open(details[1], "rb") as library:  # noqa: PTH123
            code = library.read()
        if any(name in code for name in _CONNECTING_FUNCTIONS):
            _tell_runner("native", details[0])
            raise ImportError(f"trace-eval: this scenario may not load {details[0]}")


def _tell_runner(what: str, text: str) -> None:
    from http.client import HTTPConnection
    from urllib.parse import urlsplit

    runner = urlsplit(os.environ["TRACE_EVAL_TOOL_HOOK"])
    with closing(HTTPConnection(runner.netloc)) as connection:
        connection.request("POST", f"{runner.path}/{what}", text.encode())
        connection.getresponse()


def _start_recording() -> None:
    try:
        from trace_eval.record import instrument
        from trace_eval.record.recorder import recorder
    except Exception as error:
        _note(f"failed {sys.executable} cannot import trace_eval ({error})")
        return
    instrument(quiet=True)
    recorder.on_first_span = lambda settings: _note("\n".join(f"to {place}" for place in settings.destinations))
    recorder.on_first_loss = lambda: _note("lost")
    _note("started")


if __name__ == "sitecustomize":
    if "TRACE_EVAL_SEALED" in os.environ:
        sys.addaudithook(_refuse_other_connections)
    if os.environ.get("TRACE_EVAL_SEALED") == "python":
        sys.addaudithook(_refuse_native_clients)
    try:
        _run_the_sitecustomize_that_this_one_hides()
    finally:
        _start_recording()
