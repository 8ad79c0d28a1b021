"""Starts agents' processes. A Python agent is forked from a process that has imported its SDKs already."""

import ast
import json
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Self

from trace_eval.record.settings import BY_KERNEL, BY_PYTHON, PROXY, SEALED
from trace_eval.suite.agents.connection_guard import ConnectionGuard
from trace_eval.suite.agents.process import Command, Process, Streams, spawn

INSIDE = Path(__file__).with_name("inside")

_OPENAI = ("openai", "httpcore2", "openai.resources.chat", "openai.resources.responses", "openai.lib.streaming.chat")
_ANTHROPIC = ("anthropic", "httpcore2", "anthropic.resources.messages")
# Importing these starts no thread and opens no connection. Each is listed with what it would import on first use.
_PRELOADS = {
    "openai": _OPENAI,
    "anthropic": _ANTHROPIC,
    "langchain_openai": (*_OPENAI, "langchain_core"),
    "langchain_anthropic": (*_ANTHROPIC, "langchain_core"),
    "langchain_core": (),
    "langchain": ("langchain_core", "langgraph"),
    "langgraph": ("langchain_core",),
    "autogen_core": (),
    "autogen_agentchat": ("autogen_core",),
    "autogen_ext": (*_OPENAI, "autogen_core"),
    "agents": _OPENAI,
}
_MUST_BE_FIRST = {"gevent", "eventlet"}
_PYTHON = re.compile(r"python[\d.]*")
_HARMLESS_FLAG = re.compile(r"-[uBOsq]+")
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "OTEL_SDK_", "OTEL_PYTHON_", "OPENINFERENCE_", SEALED)
_MAX_SOURCES = 300
_MAX_SERVERS = 8


class Launcher:
    """Starts processes, and ends all of them when it is closed."""

    def __init__(self, warm: bool, while_warming: Callable[[], object]) -> None:
        self._while_warming = while_warming
        self._warm = warm and sys.platform == "linux"  # macOS cannot fork safely.
        self._servers: dict[object, socket.socket | None] = {}
        self._processes: list[Process] = []
        self._agents: list[int] = []
        self._guard = ConnectionGuard()
        self._lock = threading.Lock()
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        for process in list(self._processes):
            process.end()
        for server in filter(None, list(self._servers.values())):
            server.close()

    def start(self, command: Command, streams: Streams, warm: bool = False, module: str | None = None) -> Process:
        """Starts a command, by forking if `warm` allows.

        `module` names the agent's module if the command only loads it.
        """
        forked = self._fork(command, streams, module) if warm else None
        process = self._tracked(forked or self._spawn(command, streams))
        self._agents.append(process.pid)
        return process

    def refused_connections(self, since: float, pids: Collection[int]) -> list[str]:
        """Returns the addresses that the kernel kept these processes and their descendants from."""
        return self._guard.refused(since, pids, self._agents.copy())

    def _spawn(self, command: Command, streams: Streams, keep: Sequence[int] = ()) -> Process:
        start = partial(spawn, command, streams, keep)
        return self._guard.start(start, command.env[PROXY]) if command.env.get(SEALED) == BY_KERNEL else start()

    def _tracked(self, process: Process) -> Process:
        self._processes.append(process)
        if self.closed:
            process.end()
        return process

    def _fork(self, command: Command, streams: Streams, module: str | None) -> Process | None:
        if not (server := self.warm_up(command, module)):
            return None
        job = {"arguments": _split(command)[1], "command": [*command.arguments], "env": dict(command.env)}
        ours, theirs = socket.socketpair()
        with ours, theirs, suppress(OSError, ValueError):  # If the server refuses, this run starts without a fork.
            socket.send_fds(server, [b"!"], [theirs.fileno(), *streams])
            theirs.close()
            ours.sendall(json.dumps(job).encode() + b"\n")
            lines = ours.makefile("rb")

            def wait_for_exit() -> int:
                with lines:
                    return int(lines.readline() or -9)

            return Process(int(lines.readline()), wait_for_exit)
        return None

    def warm_up(self, command: Command, module: str | None = None) -> socket.socket | None:
        """Returns the socket of a fork server for this command, and starts one if needed. Returns None if it cannot."""
        flags, arguments = _split(command)
        if not (self._warm and arguments and _PYTHON.fullmatch(Path(command.arguments[0]).name)):
            return None
        if command.env.get(SEALED) == BY_PYTHON:  # Each attempt has to see which native modules it loads.
            return None
        if arguments[0] == "-m" and arguments[1:]:
            folder, module = command.cwd, arguments[1]
        elif arguments[0].endswith(".py") and (script := command.cwd / arguments[0]).is_file():
            folder, module = (command.cwd, module) if module else (script.resolve().parent, str(script))
        else:
            return None
        settings = sorted(item for item in command.env.items() if item[0].startswith(_READ_AT_START))
        key = (command.program, *flags, command.cwd, module, *settings)
        with self._lock:
            if key not in self._servers and len(self._servers) < _MAX_SERVERS:
                self._servers[key] = self._start_server(command, flags, folder, module)
            return self._servers.get(key)

    def _start_server(self, command: Command, flags: list[str], folder: Path, module: str) -> socket.socket | None:
        imported = _imports(module, [folder, command.cwd, command.cwd / "src"])
        if _MUST_BE_FIRST & {name.partition(".")[0] for name in imported}:
            return None
        wanted = [name for name in imported if name.partition(".")[0] in _PRELOADS]
        modules = dict.fromkeys(each for name in wanted for each in (name, *_PRELOADS[name.partition(".")[0]]))
        ours, theirs = socket.socketpair()
        script = [str(INSIDE / "forkserver.py"), str(theirs.fileno()), str(folder), *modules]
        with theirs, Path(os.devnull).open("r+b") as nothing:
            streams = (nothing.fileno(),) * 3
            server = replace(command, arguments=[command.arguments[0], *flags, *script])
            self._tracked(self._spawn(server, streams, [theirs.fileno()]))
        self._while_warming()
        ours.settimeout(120)
        with suppress(OSError):
            if ours.recv(1):
                return ours
        ours.close()
        return None


def _split(command: Command) -> tuple[list[str], list[str]]:
    """Splits a Python command's arguments into the interpreter's flags and the rest."""
    flags = list(takewhile(_HARMLESS_FLAG.fullmatch, command.arguments[1:]))
    return flags, list(command.arguments[1 + len(flags) :])


def _imports(module: str, folders: Sequence[Path]) -> list[str]:
    """Returns the external modules that the agent's source files import."""
    is_file = module.endswith(".py")
    pending = [folders[0] / module] if is_file else _sources(f"{module}.__main__", folders)
    folders = [pending[0].parent, *folders] if is_file else folders
    seen, outside = set(pending), []
    while pending and len(seen) < _MAX_SOURCES:
        for name, base in _named_in(pending.pop()):
            sources = _sources(name, [base] if base else folders)
            outside += [] if sources or base else [name]
            pending += [source for source in sources if source not in seen]
            seen.update(sources)
    return outside


def _named_in(source: Path) -> Iterator[tuple[str, Path | None]]:
    with suppress(OSError, SyntaxError, ValueError, IndexError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = source.parents[node.level - 1] if node.level else None
                yield from ((f"{node.module or ''}.{alias.name}".strip("."), base) for alias in node.names)


def _sources(name: str, folders: Sequence[Path]) -> list[Path]:
    """Returns the source files of a dotted name and of the packages above it."""
    parts = name.split(".")
    stems = [folder.joinpath(*parts[:depth]) for folder in folders for depth in range(1, len(parts) + 1)]
    return [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()]
