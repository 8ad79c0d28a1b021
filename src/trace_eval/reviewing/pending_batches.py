"""Sends runs to a provider's batch API, and keeps each batch's id until a later review has collected its answers."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import msgspec

from trace_eval.base.errors import FileError
from trace_eval.base.plurals import counted
from trace_eval.base.project import private_dir, state_dir
from trace_eval.base.whole_files import write_whole
from trace_eval.llm import Answer, Client, SubmittedBatch
from trace_eval.reviewing.calls import forecast
from trace_eval.reviewing.records import RunKey
from trace_eval.reviewing.reviewer import Reviewer

_FOLDER = "batches"
_KEPT_BY_PROVIDERS = timedelta(days=30)
_MOST_RUNS = 5000
"""A batch's requests are all in memory at once."""


class _Pending(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    batch: SubmittedBatch
    sent_at: datetime
    waiting: list[RunKey]


def send_batch(reviewer: Reviewer, client: Client, run_ids: Sequence[str], announce: Callable[[str], object]) -> None:
    folder = private_dir(_FOLDER)
    affordable, _ = forecast(reviewer, client, run_ids, batch=True)
    asked = {one.loaded.run_id: one for one in reviewer.to_review(run_ids[: min(max(affordable, 1), _MOST_RUNS)])}
    batch = client.submit_batch({run_id: one.question for run_id, one in asked.items()})
    waiting = [RunKey(run_id, asked[run_id].loaded.run.transcript) for run_id in batch.keys]
    pending = _Pending(batch=batch, sent_at=datetime.now(UTC), waiting=waiting)
    _save(folder / f"{hashlib.sha256(batch.id.encode()).hexdigest()[:16]}.json", pending)
    reviewer.keep_plan(set(batch.keys))
    cost = "" if batch.expected_usd is None else f"about ${batch.expected_usd:,.2f} and "
    announce(f"Sent {counted(len(waiting), 'run')} as the batch {batch.id}, for {cost}at most ${batch.most_usd:,.2f}.")
    reviewer.work.waiting_in_batches = len(waiting)
    if len(waiting) < len(run_ids):
        reviewer.work.stopped_by = "No more fit the batch, in which each request counts at the most that it can cost."


def collect_batches(reviewer: Reviewer, client: Client | None) -> bool:
    """Store the answers of the batches that have ended. Return whether any batch holds some of the selected runs."""
    selected, is_any = {run.key for run in reviewer.candidates}, False
    for path, pending in _load():
        if not (own := [run.run_id for run in pending.waiting if run in selected]):
            continue
        is_any = reviewer.replies_came_later = True
        asked = {one.loaded.run_id: one for one in reviewer.to_review(own)} if client else {}
        questions = {run_id: one.question for run_id, one in asked.items()}
        if not client or (outcomes := client.collect_batch(pending.batch, questions)) is None:
            reviewer.work.waiting_in_batches += len(own)
            continue
        for run_id, outcome in outcomes.items():
            if isinstance(outcome, Answer):
                reviewer.keep(asked[run_id], outcome.value, pending.batch.model)
            else:
                reviewer.give_up(run_id, outcome.reason)
        pending.waiting = [run for run in pending.waiting if run not in selected]
        _save(path, pending)
    return is_any


def _load() -> Iterator[tuple[Path, _Pending]]:
    for path in sorted((state_dir() / _FOLDER).glob("*.json")):
        try:
            pending = msgspec.json.decode(path.read_bytes(), type=_Pending)
        except msgspec.DecodeError as error:
            raise FileError(path, f"{error}; deleting the file gives its batch up") from None
        if datetime.now(UTC) - pending.sent_at > _KEPT_BY_PROVIDERS:
            path.unlink()
        else:
            yield path, pending


def _save(path: Path, pending: _Pending) -> None:
    if pending.waiting:
        write_whole(path, msgspec.json.encode(pending), private=True)
    else:
        path.unlink()
