"""Start and stop recording in this process."""

import os
import sys
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

from trace_eval.record import application, instrumentors, processes, queues, subprocesses, threads
from trace_eval.record.problems import failing_soft, warn_once
from trace_eval.record.recorder import Output, recorder
from trace_eval.record.settings import RecorderSettings

_lock = threading.RLock()
_given: dict[str, Any] = {}


@dataclass(frozen=True)
class Status:
    """Describes what recording does in this process, or would do after `instrument()`."""

    recording: bool
    destinations: list[str]
    content: bool
    sdks: list[str]  # These SDKs are installed and can be recorded.
    instrumentors: list[str]

    def __str__(self) -> str:
        content = "" if self.content else " without content"
        places = " and ".join(self.destinations) or "nowhere"
        return f"recording{content} to {places} (patched: {', '.join(self.sdks) or 'no SDK found'})"


def instrument(
    service: str | None = None,
    version: str | None = None,
    environment: str | None = None,
    *,
    content: bool | None = None,
    endpoint: str | None = None,
    token: str | None = None,
    otlp: bool | None = None,
    files: bool | None = None,
    quiet: bool = False,
) -> None:
    """Record this process's model calls, tools and runs, with secrets masked.

    Each argument but `quiet` has an environment variable, such as TRACE_EVAL_ENDPOINT. A later call changes the
    settings that it names, and patches nothing twice.

    Args:
        service: The service's name. By default it is the application's, or else the working folder's name.
        version: The agent's version.
        environment: The deployment environment, such as "staging".
        content: If false, prompts, answers, tool data and error messages are left out.
        endpoint: An OTLP/HTTP URL to send spans to.
        token: The bearer token for `endpoint`.
        otlp: If true, spans are sent to where the standard OTEL_EXPORTER_OTLP_* variables point.
        files: Whether spans are written to `.trace-eval/traces/`. By default they are, unless they are sent.
        quiet: If true, the line that says where spans go is not printed.
    """
    given = {"service": service, "version": version, "environment": environment, "content": content}
    given |= {"endpoint": endpoint, "token": token, "otlp": otlp, "files": files}
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return warn_once("disabled", "nothing is recorded, since OTEL_SDK_DISABLED is true")
    try:
        with _lock:
            _given.update({name: value for name, value in given.items() if value is not None})
            settings, old = RecorderSettings.resolve(_given), recorder.output
            if old and old.settings == settings:
                return None
            recorder.output = Output(settings, old)
            recorder.output.connect()
            if old:
                old.close()
            sdks = _patch_once()
        subprocesses.join_parent()
        news = not old or (old.settings.destinations, old.settings.content) != (settings.destinations, settings.content)
        if news and not quiet and sys.stderr:
            print(f"trace-eval: {Status(True, settings.destinations, settings.content, sdks, sdks)}", file=sys.stderr)
    except Exception as error:
        warn_once("instrument", f"recording could not be set up in full: {error!r}")
    return None


def record_in_worker(settings: RecorderSettings) -> None:
    """Starts to record as the parent process does, unless this process records already."""
    if not recorder.output:
        with _lock, failing_soft("work in a worker process is not recorded"):
            recorder.output = recorder.output or Output(settings)
            recorder.output.connect()
            _patch_once()


def flush(timeout: float | None = None) -> bool:
    """Wait until ended spans have been sent, as a serverless function should before it returns. Files need no flush.

    It returns False if spans are still waiting, or if any were lost since the last flush.

    Args:
        timeout: How many seconds to wait. The default is 10, or 2 while sending fails.
    """
    return recorder.flush(timeout)


def stop() -> None:
    """Stop recording and forget the settings, until the next `instrument()`."""
    with _lock:
        output, recorder.output = recorder.output, None
        _given.clear()
        if output:
            output.close()


def status() -> Status:
    """Return what recording does in this process. This imports no SDK and changes nothing."""
    settings = recorder.output.settings if recorder.output else RecorderSettings.resolve({})
    found = instrumentors.installed()
    sdks = [each.name for each in found if each.sdk_installed] + instrumentors.built_in()
    return Status(bool(recorder.output), settings.destinations, settings.content, sdks, [each.name for each in found])


@cache
def _patch_once() -> list[str]:
    for patch, loss in (
        (application.listen, "spans of the application's own tracer provider are not recorded"),
        (application.stand_in_for_missing_provider, "spans that have no tracer provider are not recorded"),
        (threads.follow_runs, "work in a run's threads is not counted as part of it"),
        (processes.follow_runs, "work in a run's worker processes is not counted as part of it"),
        (subprocesses.follow_runs, "work in a run's subprocesses is not counted as part of it"),
        (queues.follow_runs, "jobs on a queue are not counted as part of the run that put them there"),
    ):
        with failing_soft(loss):
            patch()
    return instrumentors.switch_on()
