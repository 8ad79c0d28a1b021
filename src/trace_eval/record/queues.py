"""Carry the run along with each job on a queue, since the worker that takes the jobs inherits only the first run.

A queue may also hold resources, such as connections, or a stream of events. So a task or thread follows the jobs only
where it looks like a worker: it was started in a run that feeds the queue, and the first thing that it did was to take.
A taker that was started outside any run gives only its tool calls to the job's run.
"""

import queue
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakSet

import wrapt
from opentelemetry import context
from opentelemetry.context import Context

from trace_eval.record.parents import ASKER, last_run, open_run, without_run
from trace_eval.record.problems import failing_soft
from trace_eval.record.runs import Run, this_task_or_thread

_JOBS = "_trace_eval_jobs"
_STARTED_IN = context.create_key("trace_eval.started_in")
_left_to_waiter: ContextVar[list[Callable[[], None]] | None] = ContextVar("left_to_waiter", default=None)
_softly = failing_soft("a worker that is fed by a queue may be counted as part of the run that started it")


@dataclass
class _Job:
    item: object
    """The item is kept alive, so that no other object gets its id."""
    asker: Context | None
    """This is the context that put the job on the queue, or None if no run did."""
    is_put_back: bool


@dataclass
class _Jobs:
    waiting: dict[int, deque[_Job]] = field(default_factory=dict)
    feeding_runs: WeakSet[Run] = field(default_factory=WeakSet)
    is_taker: WeakKeyDictionary[Any, bool] = field(default_factory=WeakKeyDictionary)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def add(self, job: _Job) -> None:
        with self.lock:
            self.waiting.setdefault(id(job.item), deque()).append(job)

    def remove(self, item: object, newest: bool = False) -> _Job | None:
        with self.lock:
            if not (same := self.waiting.get(id(item))):
                return None
            job = same.pop() if newest else same.popleft()
            if not same:
                del self.waiting[id(item)]
            return job


def follow_runs() -> None:
    wrapt.wrap_function_wrapper(queue.Queue, "put", _put)
    wrapt.wrap_function_wrapper(queue.Queue, "get", _get)
    wrapt.register_post_import_hook(_patch_asyncio, "asyncio")


def _patch_asyncio(module: Any) -> None:
    with _softly:  # `put` and `get` call these two.
        wrapt.wrap_function_wrapper(module, "Queue.put_nowait", _put)
        wrapt.wrap_function_wrapper(module, "Queue.get_nowait", _get)
        if sys.version_info < (3, 12):
            wrapt.wrap_function_wrapper(module, "wait_for", partial(_wait_for, module.Queue.get.__code__))


def _jobs_of(instance: object) -> _Jobs | None:
    """Returns the jobs that are tracked for a queue, or None if no run has touched the queue."""
    if (jobs := getattr(instance, _JOBS, None)) is None and last_run():
        jobs = vars(instance).setdefault(_JOBS, _Jobs())
    return jobs


def _put(put: Any, instance: object, args: Any, kwargs: Any) -> Any:
    if not (jobs := _jobs_of(instance)):
        return put(*args, **kwargs)
    item = args[0] if args else kwargs.get("item")
    with _softly:
        run, is_put_back = open_run(), jobs.is_taker.setdefault(this_task_or_thread(), False)
        if run and not is_put_back:
            jobs.feeding_runs.add(run.outermost)
        jobs.add(_Job(item, context.get_current() if run else None, is_put_back))
    try:
        return put(*args, **kwargs)
    except BaseException:
        jobs.remove(item, newest=True)
        raise


def _get(get: Any, instance: object, args: Any, kwargs: Any) -> Any:
    item = get(*args, **kwargs)
    if jobs := _jobs_of(instance):
        take = partial(_take, jobs.remove(item), jobs)
        if (left := _left_to_waiter.get()) is None:
            take()
        else:
            left.append(take)
    return item


def _wait_for(code_of_get: object, wait_for: Any, _: object, args: Any, kwargs: Any) -> Any:
    """Before Python 3.12, `wait_for(queue.get(), ...)` gets the job in a task of its own, which is not the worker."""
    waiting = wait_for(*args, **kwargs)
    is_for_a_job = args and getattr(args[0], "cr_code", None) is code_of_get
    return _taken_here(waiting) if is_for_a_job else waiting


async def _taken_here(waiting: Awaitable[object]) -> object:
    left: list[Callable[[], None]] = []
    _left_to_waiter.set(left)
    try:
        return await waiting
    finally:
        _left_to_waiter.set(None)
        for take in left:
            take()


def _take(job: _Job | None, jobs: _Jobs) -> None:
    with _softly:
        taker = this_task_or_thread()
        if jobs.is_taker.setdefault(taker, True) and job:
            _follow(job, jobs, taker)


def _follow(job: _Job, jobs: _Jobs, taker: object) -> None:
    run, started_in = last_run(), cast(Run | None, context.get_value(_STARTED_IN))
    if run and run.opened_by is taker:
        return
    if not run and not started_in:  # Only its tool calls follow the job, since it may open runs of its own.
        # The asker's own asker is dropped, so that no chain of contexts grows.
        asking = context.set_value(ASKER, None, job.asker) if job.asker and not job.is_put_back else None
        context.attach(context.set_value(ASKER, asking))
        return
    if not started_in:  # This worker has followed no job yet, so it may be an ordinary part of its run.
        if not run or run.outermost not in jobs.feeding_runs or job.is_put_back or not job.asker:
            return
        started_in = run.outermost
    elif started_in not in jobs.feeding_runs:
        return
    asker = open_run(job.asker) if job.asker else None
    if not (asker and run and asker.outermost is run.outermost):
        context.attach(context.set_value(_STARTED_IN, started_in, job.asker if asker else without_run()))
