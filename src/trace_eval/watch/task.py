"""Schedules watching and reviewing in the server. Each runs in a low-priority process that may safely die or hang."""

import asyncio
import logging
import re
import socket
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import replace

from trace_eval.base.errors import TraceEvalError
from trace_eval.receiver.processes import Processes
from trace_eval.receiver.server import Running
from trace_eval.watch.options import WatchOptions

_LONGEST_CALL_S = 1800
_REST_PER_WORK = 3

_log = logging.getLogger("trace_eval.receiver")


class _Looker:
    """Calls the function `look` of a module again and again, as a task of `serve`."""

    _module: str
    _job: str

    def __init__(self, options: WatchOptions) -> None:
        self._options, self._started_s = options, time.time()

    def _validate(self) -> None:
        with closing(Processes(self._module, 1)) as process:
            asyncio.run(process.call("validate", self._options))

    async def __call__(self, running: Running) -> None:
        own_url = re.sub(r"//(0\.0\.0\.0|\[::\]|):", f"//{socket.gethostname()}:", running.url)
        options = replace(self._options, public_url=self._options.public_url or own_url)
        arguments = (running.store, options, self._started_s)
        self._process = self._spare_process()
        try:
            while True:
                started = time.monotonic()
                failure = await self._call("look", *arguments)
                worked_s = time.monotonic() - started
                await self._after_look(arguments, failure)
                # Long polls are spaced out, which leaves the disk and the cores to the receiver.
                await asyncio.sleep(max(options.every_s, min(_REST_PER_WORK * worked_s, 10 * options.every_s)))
        finally:
            self._process.close()

    async def _after_look(self, arguments: tuple[object, ...], failure: str | None) -> None:
        pass

    async def _call(self, function: str, *arguments: object) -> str | None:
        """Calls a function in the watcher's process. Returns the reason if the call failed, and otherwise None."""
        call = asyncio.ensure_future(self._process.call(function, *arguments))
        call.add_done_callback(lambda done: done.cancelled() or done.exception())
        if not (await asyncio.wait([call], timeout=_LONGEST_CALL_S))[0]:
            await asyncio.to_thread(self._process.close)
            self._process = self._spare_process()
            reason = f"it took over {_LONGEST_CALL_S // 60} minutes"
        elif (error := call.exception()) is None:
            for line in call.result():
                _log.warning("%s", line)
            return None
        elif isinstance(error, BrokenExecutor):
            reason = "its process died"
        else:
            reason = str(error) if isinstance(error, TraceEvalError | OSError) else repr(error)
        _log.error("%s failed, and will try again: %s", self._job, reason)
        return reason

    def _spare_process(self) -> Processes:
        return Processes(self._module, 1, niceness=19)


class Watcher(_Looker):
    """Its constructor rejects a bad checks file or baseline before the server starts."""

    _module, _job = "trace_eval.watch.rounds", "watching"

    def __init__(self, options: WatchOptions) -> None:
        super().__init__(options)
        if options.checks or options.baseline:
            self._validate()

    async def _after_look(self, arguments: tuple[object, ...], failure: str | None) -> None:
        if failure:
            await self._call("note_failure", *arguments, failure)
        if self._options.webhook:
            await self._call("deliver", *arguments)


class RunReader(_Looker):
    """Reviews new runs. It has a process of its own, so that a slow model never holds up an alert."""

    _module, _job = "trace_eval.watch.reviewing", "reviewing"

    def __init__(self, options: WatchOptions) -> None:
        super().__init__(options)
        self._validate()
