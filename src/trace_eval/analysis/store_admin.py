"""What `trace-eval store` does: describe a store, compact it, and delete runs from it and from the project."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from trace_eval.analysis.database import connect
from trace_eval.analysis.deleted_runs import DeletedRuns
from trace_eval.analysis.pipeline import analyze
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.row_views import view_rows
from trace_eval.base.errors import EmptyInputError, TraceEvalError
from trace_eval.base.project import mask_key, state_dir
from trace_eval.cache.entries import holding
from trace_eval.cache.file_cache import cover
from trace_eval.mask import mask_id
from trace_eval.read.paths import find_files
from trace_eval.store.durable import Store
from trace_eval.store.layout import FORMAT, INCOMING, SIGNALS

_LOCK_WAIT_S = 150
_REPLAYS = "SELECT run_id FROM runs WHERE origin = 'replay' AND (try(metadata::JSON) ->> 'replay_of') IN $1"


class Deletion(NamedTuple):
    deleted: dict[str, int]
    still_in: list[str]
    """These span files still hold some of the runs, since their format is another program's."""
    runs: DeletedRuns | None = None


def describe_store(store: Store) -> dict[str, Any]:
    """From the names of its files alone, so a span that was sent twice may count twice."""
    files = store.files()
    return {
        "store": store.location,
        "format": FORMAT,
        **{signal: sum(file.rows for file in files if file.signal == signal) for signal in SIGNALS},
        "files": len(files),
        "incoming_files": sum(file.partition == INCOMING for file in files),
        "first": _moment(min(file.first_s for file in files)) if files else None,
        "last": _moment(max(file.last_s for file in files)) if files else None,
    }


def compact_store(store: Store) -> None:
    from trace_eval.store.compaction import compact_all

    with _locked(store):
        compact_all(store)


def delete_before(store: Store, moment: datetime) -> Deletion:
    from trace_eval.cache.deletions import purge_cache
    from trace_eval.store.removal import expire

    with _locked(store):
        expired = expire(store, moment.replace(tzinfo=UTC))
    purge_cache(store)
    return Deletion(expired, [])


def delete_runs(store: Store | None, run_ids: Sequence[str], session_ids: Sequence[str]) -> Deletion:
    """Delete all of these from the store and the project's span files, or nothing where an id is unknown.

    Their logs, scores and replays go too. Ids must be whole.
    """
    from trace_eval.cache.deletions import purge_cache
    from trace_eval.store.removal import remove_traces
    from trace_eval.store.span_files import remove_from_file

    own = _own_span_files()
    session_ids = [mask_id(session, mask_key) for session in session_ids]
    analysis = _analysis_of([*own, *([store.location] if store else [])])
    elsewhere = _only_scored(analysis, run_ids)
    runs, traces = _named(analysis, [name for name in run_ids if name.strip() not in elsewhere], session_ids)
    ids = runs | traces | elsewhere | _replies_of(analysis, traces)
    deleted = DeletedRuns.read(analysis, runs, traces)
    removed, changed = Counter({"runs": len(runs), "spans": 0, "logs": 0}), list[str]()
    with ExitStack() as stack:
        stack.callback(lambda: purge_cache(store, changed))
        if store:
            stack.enter_context(_locked(store))
            stack.callback(store.mark_deletion)
        for path in own:
            if found := remove_from_file(Path(path), ids):
                removed.update(found)
                changed.append(path)
        if store:
            removed.update(remove_traces(store, ids))
    outside = [f"the spans of run {name}, which are not in this project" for name in sorted(elsewhere)]
    return Deletion(dict(removed), _still_holding(own, runs | traces) + outside, deleted)


def _own_span_files() -> list[str]:
    folder = state_dir() / "traces"
    return [file.path for file in find_files([str(folder)])[0]] if folder.is_dir() else []


def _analysis_of(paths: Sequence[str]) -> Analysis:
    if not paths:
        raise EmptyInputError(f"no runs are recorded in {state_dir()}; name a store with --store")
    return analyze(paths)


def _only_scored(analysis: Analysis, run_ids: Sequence[str]) -> set[str]:
    """Picks the runs whose spans are elsewhere, while their scores and reviews, which quote them, are here."""
    view_rows(analysis.connection, "_score_rows", analysis.inputs.scored_folders, "scores")
    query = "SELECT target FROM _score_rows WHERE target IN $1 EXCEPT SELECT unnest([run_id, trace_id]) FROM traces"
    return {name for (name,) in analysis.query(query, [[name.strip() for name in run_ids]]).values}


def _replies_of(analysis: Analysis, traces: set[str]) -> set[str]:
    """A score may name a model's reply in place of its run. An id that other traces have too names nothing."""
    query = "SELECT response_id FROM _all_rows WHERE response_id <> '' GROUP BY 1 HAVING bool_and(trace_id IN $1)"
    return {reply for (reply,) in analysis.connection.execute(query, [list(traces)]).fetchall()}


def _still_holding(span_files: Sequence[str], ids: set[str]) -> list[str]:
    with holding(), connect() as connection:

        def holds(paths: Sequence[str]) -> bool:
            segments, _ = cover(paths, lambda *_: None)
            view_rows(connection, "_rows", [segment.folder for segment in segments], "spans")
            return bool(connection.execute("FROM _rows WHERE trace_id IN $1 LIMIT 1", [list(ids)]).fetchall())

        return [path for path in span_files if holds([path])] if holds(span_files) else []


def _named(analysis: Analysis, run_ids: Sequence[str], session_ids: Sequence[str]) -> tuple[set[str], set[str]]:
    """The ids of the runs and of the traces to delete. A trace that is in no run may be named too."""
    view_rows(analysis.connection, "_all_rows", analysis.inputs.folders, "spans")

    def column(query: str, values: Any) -> set[str]:
        return {row[0] for row in analysis.connection.execute(query, [list(values)]).fetchall()}

    given = {name.strip().lower().removeprefix("0x") for name in run_ids}
    known = "SELECT run_id FROM runs WHERE run_id IN $1 UNION SELECT trace_id FROM _all_rows WHERE trace_id IN $1"
    if unknown := given - column(known, given):
        raise TraceEvalError(f"no run has the id {min(unknown)!r}; give a whole id. Nothing was deleted")
    if unknown := set(session_ids) - column("SELECT session_id FROM _all_rows WHERE session_id IN $1", session_ids):
        raise TraceEvalError(f"no session has the id {min(unknown)!r}; give a whole id. Nothing was deleted")

    runs = column("SELECT run_id FROM runs WHERE session_id IN $1", session_ids) | column(
        "SELECT run_id FROM traces WHERE run_id IN $1 OR trace_id IN $1 AND trace_id NOT IN (SELECT run_id FROM runs)",
        given,
    )
    while replays := column(_REPLAYS, runs) - runs:
        runs |= replays
    in_sessions = column("SELECT trace_id FROM _all_rows WHERE session_id IN $1", session_ids)
    traces = given | in_sessions | column("SELECT trace_id FROM traces WHERE run_id IN $1", runs)
    if others := column("SELECT run_id FROM traces WHERE trace_id IN $1", traces) - runs:
        raise TraceEvalError(
            f"run {min(others)} shares a trace id with what you named; add it with --run. Nothing was deleted"
        )
    return runs, traces


@contextmanager
def _locked(store: Store) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(store.folder.lock(_LOCK_WAIT_S))
        except TimeoutError:
            raise TraceEvalError(f"another process is still compacting {store.location}; try again") from None
        yield


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
