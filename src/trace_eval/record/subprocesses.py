"""Carries recording and the current run into the programs that `subprocess` starts, through their environment."""

import inspect
import json
import os
import subprocess
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import wrapt
from opentelemetry import context

from trace_eval.record.parents import open_run
from trace_eval.record.problems import failing_soft
from trace_eval.record.processes import RunElsewhere, Work, whole_life_of
from trace_eval.record.recorder import recorder
from trace_eval.record.settings import PROXY, RecorderSettings

_PARENT = "TRACE_EVAL_PARENT"
"""This names the file that describes the open run. Outside a run, it names the parent's folder for workers."""
_softly = failing_soft("work in a run's subprocesses may not be counted as part of it")


def follow_runs() -> None:
    wrapt.wrap_function_wrapper(subprocess.Popen, "__init__", partial(_start, inspect.signature(subprocess.Popen)))


def join_parent() -> None:
    """Records as part of the run that started this program, for as long as that run is open."""
    if not (named := os.environ.pop(_PARENT, None)) or PROXY in os.environ:
        return
    path = Path(named)
    with _softly, suppress(FileNotFoundError):  # The run may have ended.
        if path.is_dir():
            recorder.stray_calls.parents_folder = named
            return
        told = json.loads(path.read_bytes())
        folder = told["settings"].pop("folder")
        work = Work(_nothing, RecorderSettings(folder=folder and Path(folder), **told.pop("settings")), **told)
        work.start_recording()
        context.attach(work.context_in(RunElsewhere(work.run_id or "", path)))


def _start(signature: inspect.Signature, popen: Any, _: Any, args: Any, kwargs: Any) -> Any:
    output = recorder.output
    if output and not output.is_under_test:  # The runner gives all of an attempt's spans to its run.
        with _softly:
            given = signature.bind(*args, **kwargs)
            env = given.arguments.get("env")
            given.arguments["env"] = {**(os.environ if env is None else env), _PARENT: _described(output.settings)}
            args, kwargs = given.args, given.kwargs
    return popen(*args, **kwargs)


def _described(settings: RecorderSettings) -> str:
    if not open_run():
        return recorder.open_calls.folder_for_workers() or ""
    work = whole_life_of(_nothing, settings)
    told = {name: getattr(work, name) for name in ("family", "parent", "run_id", "open_calls")}
    # The settings may hold a token, so they go in a file that only its owner reads, and not in the environment.
    path = Path(str(work.sign_of_life))
    path.write_text(json.dumps(told | {"settings": asdict(settings)}, default=str), encoding="utf-8")
    return str(path)


def _nothing() -> None:
    """Stands for the work's function, since a program has its own."""
