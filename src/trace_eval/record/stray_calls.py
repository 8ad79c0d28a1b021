"""Notes tool calls that are in no run. A run that was open at the time may have asked for one, in a way that leaves no
trace, such as a pipe to a worker. Such a run gets a mark that makes it incomplete.
"""

import os
from contextlib import suppress
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

_NOTE = "stray"


class StrayCalls:
    def __init__(self) -> None:
        self.parents_folder: str | None = None
        """A worker tells the process that started it through the time of a file here."""
        self._latest = 0

    def begin(self, call: ReadableSpan) -> None:
        self._latest = start = max(self._latest, call.start_time or 0)
        if self.parents_folder:
            with suppress(OSError):
                Path(self.parents_folder, _NOTE).touch(0o600)
                os.utime(Path(self.parents_folder, _NOTE), ns=(start, start))

    def began_during(self, run: ReadableSpan, workers_folder: str | None) -> bool:
        latest = self._latest
        if workers_folder:
            with suppress(OSError):
                latest = max(latest, Path(workers_folder, _NOTE).stat().st_mtime_ns)
        return latest > (run.start_time or 0)
