"""Drives an agent that is a Python object. One process runs `inside/worker.py` for all turns."""

import json
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

from trace_eval.base.errors import TraceEvalError
from trace_eval.suite.agents.driver import Crash, Driver, Prompt, Reply
from trace_eval.suite.agents.launcher import INSIDE
from trace_eval.suite.agents.process import Command
from trace_eval.suite.format.templates import fill_data

_EXIT_GRACE_S = 2


class PythonDriver(Driver):
    _requests: BinaryIO | None = None
    _is_busy = False

    @property
    def _worker(self) -> Command:
        script = [str(INSIDE / "worker.py"), str(self.log("stdout"))]
        return self.command([self.agent.interpreter or sys.executable, *script])

    @property
    def _module(self) -> str:
        return str(self.agent.python).rpartition(":")[0]

    def warm_up(self) -> None:
        if self.agent.warm_start:
            self.launcher.warm_up(self._worker, self._module)

    def open(self, timeout: float, has_input: bool) -> None:
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        self._requests, self._answers = os.fdopen(our_out, "wb"), queue.SimpleQueue[bytes]()
        threading.Thread(target=self._listen, args=(our_in,), daemon=True).start()
        with os.fdopen(their_in), os.fdopen(their_out, "w"), self.log("stderr").open("ab") as err:
            self.start(self._worker, (their_in, their_out, err.fileno()), self._module)
        setup = {"target": self.agent.python, "init": fill_data(self.agent.init, self.values), "has_input": has_input}
        setup |= {"session": self.values["session"], "attributes": self.agent.attributes}
        self.source = self._ask(setup, timeout)["source"]

    def take_turn(self, prompt: Prompt, timeout: float) -> Reply:
        answer = self._ask({"args": prompt.args, "kwargs": prompt.kwargs, "history": prompt.history}, timeout)
        return self.reply(answer["value"], self.agent.output, answer["attributes"])

    def close(self) -> None:
        if self._requests:
            with suppress(OSError):
                self._requests.close()
        if self.process and not self._is_busy:
            self.process.wait(_EXIT_GRACE_S)  # This lets the agent's exporters and exit handlers finish.
        super().close()

    def _listen(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as lines:
            for line in lines:
                self._answers.put(line)
        self._answers.put(b"")

    def _ask(self, message: dict[str, Any], timeout: float) -> dict[str, Any]:
        assert self._requests and self.process
        deadline, self._is_busy = time.monotonic() + timeout, True
        with suppress(OSError):
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()
        try:
            line = self._answers.get(timeout=max(timeout, 0))
        except queue.Empty:
            raise TimeoutError from None
        if not line.endswith(b"\n"):
            code = self.process.wait(deadline - time.monotonic())
            raise TimeoutError if code is None else self.exited(code)
        self._is_busy = False
        answer: dict[str, Any] = json.loads(line)
        if "not_found" in answer:
            raise TraceEvalError(f"cannot run {self.agent.python}: {answer['not_found']}")
        if error := answer.get("error"):
            is_in_wrong_environment = error.startswith("ModuleNotFoundError") and not self.agent.interpreter
            hint = " (run by the Python of trace-eval; `interpreter` names another)" if is_in_wrong_environment else ""
            raise Crash(f"the agent raised {error[:300]}{hint}")
        return answer
