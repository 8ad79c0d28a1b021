"""The `traced` fixture: records a block of a test, and asserts checks on it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from trace_eval import record
from trace_eval.analysis import Analysis, analyze
from trace_eval.base.errors import TraceEvalError
from trace_eval.ci.failure import as_text
from trace_eval.gate.checks import Evaluation, parse_checks
from trace_eval.gate.checks.running import check
from trace_eval.record.settings import SCENARIO_SPANS
from trace_eval.report.commands import show_command
from trace_eval.report.document import Code, Document, Item, Paragraph


class Traced:
    def __init__(self, new_folder: Callable[[], Path]) -> None:
        self._new_folder = new_folder
        self._last: tuple[Path, record.Run] | None = None
        self._analysis: Analysis | None = None

    @contextmanager
    def __call__(self, name: str = "agent", **labels: Any) -> Iterator[record.Run]:
        """Takes what `trace_eval.run` takes. The spans go to a folder of their own, never where production's do."""
        folder, was_recording = self._new_folder(), record.status().recording
        self._last = self._analysis = None
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv(SCENARIO_SPANS, str(folder))
                record.instrument(quiet=True)
                run = record.run(name, **labels)
                try:
                    with run:
                        yield run
                finally:
                    self._last = folder, run
        finally:
            if was_recording:
                record.instrument(quiet=True)
            else:
                record.stop()

    @property
    def analysis(self) -> Analysis:
        """The tables of the last block."""
        if self._last is None:
            raise TraceEvalError("nothing is recorded yet; check after the end of a `with traced():` block")
        if not any(self._last[0].glob("*.jsonl")):
            raise TraceEvalError("the block left no spans; is OTEL_SDK_DISABLED set?")
        self._analysis = self._analysis or analyze(self._last[0])
        return self._analysis

    def check(self, *checks: Any, **named: Any) -> Evaluation:
        """Fails the test unless all pass, as in `check("grounded", {"max_cost": 0.05}, tool_called="search")`."""
        __tracebackhide__ = True
        listed = [one for given in checks for one in (given if isinstance(given, list | tuple) else [given])]
        listed += [{name: value} for name, value in named.items()]
        caller = sys._getframe(1)
        parse_checks(listed, Path(caller.f_code.co_filename), caller.f_lineno)  # so that a mistake names the test
        evaluation = check(self.analysis, checks=listed)
        if not evaluation:
            raise AssertionError(as_text(self._report(evaluation)))
        return evaluation

    def _report(self, evaluation: Evaluation) -> Document:
        assert self._last
        folder, run = self._last
        unmet = [
            Item(
                "✗" if result.verdict == "failed" else "?",
                result.check.name,
                [Paragraph(mark.reason) for mark in result.marks if mark.outcome != "passed"]
                or [Paragraph(result.reason)],
            )
            for result in evaluation.checks
            if result.verdict != "passed"
        ]
        return Document(evaluation.reason, [*unmet, Code(show_command(run.id, [str(folder)]))])
