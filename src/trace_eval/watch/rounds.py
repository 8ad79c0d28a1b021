"""The server calls these functions in the watcher's process. Each returns lines for the server's log."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trace_eval.llm.budget import Budget
from trace_eval.store.durable import Store
from trace_eval.watch.alerts import Alert, one_line
from trace_eval.watch.options import WatchOptions
from trace_eval.watch.poll import Poll
from trace_eval.watch.standards import load_standards
from trace_eval.watch.state import DamagedStateError, State, StateFile
from trace_eval.watch.webhook import post

_MOST_UNSENT = 1000
_FAILURES_BEFORE_EVENT = 3


def validate(options: WatchOptions) -> list[str]:
    load_standards(options, Budget(0))
    return []


def look(store: Store, options: WatchOptions, started_s: float) -> list[str]:
    with suppress(OSError):
        # This makes Linux end this process when memory runs out, rather than one that stores spans.
        Path("/proc/self/oom_score_adj").write_text("1000")
    file = StateFile(store)
    with file.turn() as is_ours:
        if not is_ours:
            return []
        try:
            state = file.load(started_s)
        except DamagedStateError:
            state, event = file.recover()
            return _keep(file, state, [event], options)
        now_s = time.time()
        this = Poll(store, options, state, now_s)
        events = this.events(now_s - started_s)
        state.failed_looks = 0
        return [*this.warnings, *_keep(file, state, events, options)]


def note_failure(store: Store, options: WatchOptions, started_s: float, reason: str) -> list[str]:
    """Counts a failed poll, and alerts after several in a row, so that silence is not mistaken for good news."""
    file = StateFile(store)
    with file.turn() as is_ours:
        if not is_ours:
            return []
        state = file.load(started_s)
        state.failed_looks += 1
        event = Alert("watch_failed", "Watching has stopped working", one_line(reason, 500), "/")
        return _keep(file, state, [event] * (state.failed_looks == _FAILURES_BEFORE_EVENT), options)


def deliver(store: Store, options: WatchOptions, started_s: float) -> list[str]:
    file = StateFile(store)
    with file.turn() as is_ours:
        return list(_send(file, file.load(started_s), options)) if is_ours else []


def _keep(file: StateFile, state: State, events: list[Alert], options: WatchOptions) -> list[str]:
    lines = [f"{event.title}. {event.detail} {_link(event, options)}" for event in events]
    if options.webhook:
        state.outbox += events
        lines += [f"too many events await the webhook; dropped: {one.title}" for one in state.outbox[:-_MOST_UNSENT]]
        del state.outbox[:-_MOST_UNSENT]
    file.save(state)
    return lines


def _send(file: StateFile, state: State, options: WatchOptions) -> Iterator[str]:
    while options.webhook and state.outbox and time.time() >= state.retry_s:
        event = state.outbox[0]
        failure = post(options.webhook, options.webhook_format, event, _link(event, options))
        if failure and not failure.is_final:
            state.retry_s = time.time() + failure.wait_s
            file.save(state)
            yield f"the webhook {failure.reason}; events kept for the next try: {len(state.outbox):,}"
            return
        del state.outbox[0]
        file.save(state)
        if failure:
            yield f"the webhook {failure.reason}; check that --webhook-format is right; dropped: {event.title}"


def _link(event: Alert, options: WatchOptions) -> str:
    return (options.public_url or "").rstrip("/") + event.page
