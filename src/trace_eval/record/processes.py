"""Carry recording and the current run into worker processes: a spawned one has neither, a forked one a stale run."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import wrapt
from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan

from trace_eval.record.langchain import current_parent
from trace_eval.record.losses import Handover
from trace_eval.record.parents import RUN, SpanOfAsker, open_run, within
from trace_eval.record.problems import failing_soft
from trace_eval.record.recorder import is_agent_span, recorder
from trace_eval.record.runs import Run
from trace_eval.record.settings import RecorderSettings

_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")
_EXECUTORS = ("concurrent.futures.process", "loky.process_executor", "joblib.externals.loky.process_executor")
_softly = failing_soft("work in a run's worker processes may not be counted as part of it")


def follow_runs() -> None:
    for module, methods, wrapper in (
        ("multiprocessing.process", ["BaseProcess.start"], _start),
        ("multiprocessing.pool", [f"Pool.{name}" for name in _POOL_METHODS], _submit),
        *((module, ["ProcessPoolExecutor.submit"], _submit) for module in _EXECUTORS),
    ):
        wrapt.register_post_import_hook(partial(_patch, methods, wrapper), module)


class RunElsewhere(Run):
    """Stands in a worker process for a run of its parent process."""

    def __init__(self, run_id: str, sign_of_life: Path | None) -> None:
        super().__init__(None, None, None, None, None, {})
        self.id, self._sign_of_life, self.is_left = run_id, sign_of_life, False

    @property
    def is_open(self) -> bool:  # type: ignore[override]
        return not self.is_left and (self._sign_of_life is None or self._sign_of_life.exists())


@dataclass
class Work:
    """Wraps a function with what a worker needs to record it. It can be pickled if the function can."""

    function: Callable[..., Any]
    settings: RecorderSettings
    family: str
    parent: tuple[int, int, int] | None = None
    """This holds the trace id, span id and flags of the calling span.

    With None, the worker's context stays as it is.
    """
    run_id: str | None = None
    sign_of_life: Path | None = None
    """This is a file that the run removes when it ends. It is set for work that may outlive its run."""
    asking_process: int = field(default_factory=os.getpid)
    open_calls: str | None = field(default_factory=lambda: recorder.open_calls.folder_for_workers())
    is_task: bool = False
    """It is known who asked for a pool's task, so a call of it that is in no run puts no run in doubt."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if os.getpid() != self.asking_process:
            self.start_recording()
        if not self.parent:
            return self.function(*args, **kwargs)
        run = RunElsewhere(self.run_id or "", self.sign_of_life)
        try:
            return within(self.context_in(run), self.function)(*args, **kwargs)
        finally:
            run.is_left = True
            run.remove_signs_of_life()

    def start_recording(self) -> None:
        from trace_eval.record.instrumentation import record_in_worker

        Handover.family = self.family
        record_in_worker(self.settings)
        recorder.open_calls.work_for(self.parent[0] if self.parent else 0, self.open_calls)
        recorder.stray_calls.parents_folder = None if self.is_task else self.open_calls

    def context_in(self, run: RunElsewhere) -> context.Context:
        trace_id, span_id, flags = self.parent or (0, 0, 0)
        span = SpanOfAsker(trace.SpanContext(trace_id, span_id, False, trace.TraceFlags(flags)), lambda: run.is_open)
        return trace.set_span_in_context(span, context.set_value(RUN, run if self.run_id else None, context.Context()))


def _patch(methods: list[str], wrapper: Callable[..., Any], module: Any) -> None:
    with _softly:
        for method in methods:
            wrapt.wrap_function_wrapper(module, method, wrapper)


def _submit(submit: Any, _pool: Any, args: Any, kwargs: Any) -> Any:
    if output := recorder.output:
        carrying = partial(_asked_for_here, settings=output.settings)
        if args:
            args = (carrying(args[0]), *args[1:])
        elif "func" in kwargs:
            kwargs = kwargs | {"func": carrying(kwargs["func"])}
    return submit(*args, **kwargs)


def _asked_for_here(function: Callable[..., Any], settings: RecorderSettings) -> Work:
    parent, run = trace.get_current_span(current_parent()).get_span_context(), open_run()
    ids = (parent.trace_id, parent.span_id, int(parent.trace_flags))
    return Work(function, settings, Handover.family, ids, run.id if run else None, is_task=True)


def _start(start: Any, process: Any, args: Any, kwargs: Any) -> Any:
    if output := recorder.output:
        with _softly:
            process.run = whole_life_of(process.run, output.settings)
    return start(*args, **kwargs)


def whole_life_of(function: Callable[..., Any], settings: RecorderSettings) -> Work:
    """Wraps a process's main function, so that it belongs to the run that started it until that run ends.

    A process that a framework's span started outside any `run` is detached, since it could not learn of the end.
    """
    if run := open_run():
        work = _asked_for_here(function, settings)
        descriptor, path = tempfile.mkstemp(prefix="trace-eval-run-")
        os.close(descriptor)
        work.sign_of_life, work.is_task = Path(path), False
        run.outermost.signs_of_life.append(work.sign_of_life)
        return work
    span = trace.get_current_span(current_parent())
    is_in_agent = isinstance(span, ReadableSpan) and is_agent_span(span)
    return Work(function, settings, Handover.family, (0, 0, 0) if is_in_agent else None)
