"""Defines the base class and the types that all kinds of agent share."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trace_eval.base.errors import NoVerdictError
from trace_eval.base.json_text import as_text, parsed
from trace_eval.record.settings import SEALED
from trace_eval.record.streams import UNREAD_OBJECT
from trace_eval.suite.agents.launcher import Launcher
from trace_eval.suite.agents.process import Command, Process, Streams
from trace_eval.suite.format.agent import Agent
from trace_eval.suite.format.templates import fill_text

MAX_OUTPUT_BYTES = 4 << 20
TOO_LARGE = f"the agent's reply is larger than the limit of {MAX_OUTPUT_BYTES >> 20} MiB"
_MAX_ARGUMENT_BYTES = 131_000


class Crash(Exception):
    """This is raised when the agent gave no reply."""


@dataclass(frozen=True)
class Prompt:
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    history: Sequence[Mapping[str, str]]
    traceparent: str

    @property
    def input(self) -> Any:
        """Returns all of the turn's input as one value."""
        parts = [*self.args, *([dict(self.kwargs)] if self.kwargs else [])]
        return parts[0] if len(parts) == 1 else parts or ""


@dataclass(frozen=True)
class Reply:
    text: str
    value: Any = None
    """This holds everything that the agent returned."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)
    """This holds the `tool_calls` and tokens that the agent reported itself."""


@dataclass
class Driver(ABC):
    """Runs the agent of one attempt. Its methods raise TimeoutError when a wait runs out."""

    agent: Agent
    launcher: Launcher
    cwd: Path
    env: dict[str, str]
    values: dict[str, Any]
    """This holds the values for `{{name}}` templates."""
    folder: Path
    """This is a scratch folder, which holds `stdout`, `stderr` and `spans/`."""
    source: str | None = None
    """This names the file that a Python agent was loaded from."""
    process: Process | None = None
    _pids: list[int] = field(default_factory=list)
    _began: float = field(default_factory=time.monotonic)

    def warm_up(self) -> None:
        """Starts the fork server. This happens before the clock starts, since it is not the agent's work."""
        if self.agent.warm_start and (arguments := self.agent.command or self.agent.start):
            self.launcher.warm_up(self.command(arguments))

    def open(self, timeout: float, has_input: bool) -> None:  # noqa: B027
        """Prepares the agent for its first turn. By default there is nothing to do."""

    @abstractmethod
    def take_turn(self, prompt: Prompt, timeout: float) -> Reply: ...

    def close(self) -> None:
        if self.process:
            self.process.end()

    def command(self, arguments: Sequence[str], prompt: Prompt | None = None) -> Command:
        values = self.values | ({"input": prompt.input, "history": list(prompt.history)} if prompt else {})
        filled = [fill_text(argument, values) for argument in arguments]
        if any("\0" in argument or len(argument.encode(errors="replace")) > _MAX_ARGUMENT_BYTES for argument in filled):
            raise NoVerdictError(
                "an argument cannot hold a NUL or more than 128 KB; with no {{input}}, the input goes to standard input"
            )
        return Command(filled, self.cwd, self.env)

    def start_logged(self, command: Command, stdin: Path = Path(os.devnull)) -> Process:
        with stdin.open("rb") as given, self.log("stdout").open("ab") as out, self.log("stderr").open("ab") as err:
            return self.start(command, (given.fileno(), out.fileno(), err.fileno()))

    def start(self, command: Command, streams: Streams, module: str | None = None) -> Process:
        self.process = self.launcher.start(command, streams, self.agent.warm_start, module)
        self._pids.append(self.process.pid)
        return self.process

    def refused_connections(self) -> list[str]:
        return self.launcher.refused_connections(self._began, self._pids) if SEALED in self.env else []

    def log(self, name: str) -> Path:
        path = self.folder / name
        path.touch()
        return path

    def exited(self, code: int) -> Crash:
        how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
        lines = [line for line in tail(self.log("stderr")).splitlines() if line[:1].strip()]
        cause = [line for line in lines if "Error" in line or "Exception" in line] or lines
        return Crash(f"the agent {how}" + (f": {cause[-1][:300]}" if cause else ""))

    def reply(self, value: Any, path: str | None, attributes: Mapping[str, Any] = {}) -> Reply:
        if path is None:
            return Reply(_text_of(value), value, attributes)
        found = value = parsed(value)
        try:
            for part in path.split("."):
                found = found[int(part) if isinstance(found, list) else part]
        except (LookupError, TypeError, ValueError):
            raise Crash(f"the agent's answer has no {path!r}: {as_text(value)[:200]}") from None
        report = value if isinstance(value, dict) else {}
        return Reply(_text_of(found), value, attributes, report)


def _text_of(value: Any) -> str:
    text = "" if value is None else as_text(value)
    return "" if UNREAD_OBJECT.fullmatch(text) else text


def tail(path: Path, start: int = 0) -> str:
    with path.open("rb") as file:
        file.seek(max(start, path.stat().st_size - MAX_OUTPUT_BYTES))
        return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
