"""Finds and reads the inputs of an analysis, and reports what could not be read."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from trace_eval.base.errors import EmptyInputError, TraceEvalError
from trace_eval.base.project import state_dir
from trace_eval.cache.cluster import Cluster
from trace_eval.cache.deletions import follow_deletions
from trace_eval.cache.eviction import prune
from trace_eval.cache.file_cache import Progress, cover
from trace_eval.cache.read_errors import Unread, sort_complaints
from trace_eval.cache.segment import Segment
from trace_eval.cache.stored_segments import cover_store
from trace_eval.read.paths import InputFile, Unreachable, find_files
from trace_eval.store.durable import Store, is_store, open_store
from trace_eval.store.layout import MARKER

LONGEST_RUN = timedelta(hours=1)
_NAMED_IN_ERROR = 5


@dataclass(frozen=True)
class Inputs:
    segments: list[Segment]
    score_segments: list[Segment]
    """These hold the project's scores, which apply whatever paths are given."""
    files: int
    bytes_read: int
    skipped: list[Unread]
    ignored: list[Unread]

    @property
    def folders(self) -> list[Path]:
        return [segment.folder for segment in self.segments]

    @property
    def scored_folders(self) -> list[Path]:
        """The folders of all rows that may hold scores."""
        return list(dict.fromkeys(segment.folder for segment in [*self.segments, *self.score_segments]))


def read_inputs(
    paths: Sequence[str], progress: Progress, since: datetime | None = None, cluster: Cluster | None = None
) -> Inputs:
    files, stores, unreachable = find_inputs(paths)
    for store in stores:
        follow_deletions(store)
    segments, bytes_read = cover([file.path for file in files], progress)
    # Reading starts before `since`, so that the tail of an earlier run is not mistaken for a separate run.
    since_s = since.replace(tzinfo=UTC).timestamp() - LONGEST_RUN.total_seconds() if since else None
    for store in stores:
        stored, stored_bytes = cover_store(store, since_s, progress, cluster)
        files += [InputFile(piece.path, named=True) for segment in stored for piece in segment.pieces]
        segments, bytes_read = segments + stored, bytes_read + stored_bytes
    skipped, ignored = map(_shortened, sort_complaints(segments, files))
    skipped += _shortened([Unread(path, None, reason) for path, reason in unreachable])
    if not any(segment.spans for segment in segments):
        prune()
        _refuse(paths, files, skipped + ignored, segments)
    score_segments, unreadable = read_scores({file.path for file in files}, progress)
    # A score that cannot be read may be the one that fails its run.
    return Inputs(segments, score_segments, len(files) - len(ignored), bytes_read, skipped + unreadable, ignored)


def read_scores(apart_from: Collection[str], progress: Progress) -> tuple[list[Segment], list[Unread]]:
    """Read the project's score files, and list what in them could not be read."""
    found = sorted((state_dir() / "traces").resolve().glob("scores-*.jsonl"))
    paths = [path for path in map(str, found) if path not in apart_from]
    segments = cover(paths, progress)[0] if paths else []
    return segments, _shortened(sort_complaints(segments, [InputFile(path, named=True) for path in paths])[0])


def find_inputs(paths: Sequence[str]) -> tuple[list[InputFile], list[Store], list[Unreachable]]:
    """Find the files and stores that the paths name or contain. With no paths, use the project's traces and store."""
    traces, own_store = state_dir() / "traces", str(state_dir() / "store")
    paths = paths or [*([str(traces)] if traces.is_dir() else []), *([own_store] if is_store(own_store) else [])]
    named = [path for path in paths if is_store(path)]
    files, unreachable = find_files(path for path in paths if path not in named)
    markers = [file.path for file in files if file.path.endswith(f"{os.sep}{MARKER}")]
    inside = tuple(marker.removesuffix(MARKER) for marker in markers)
    stores = {store.location: store for store in map(open_store, [*named, *inside])}
    return [file for file in files if not file.path.startswith(inside)], list(stores.values()), unreachable


def _shortened(unread: list[Unread]) -> list[Unread]:
    here = f"{Path.cwd()}{os.sep}"
    return [Unread(entry.file.removeprefix(here), entry.line, entry.reason, entry.count) for entry in unread]


def _refuse(paths: Sequence[str], files: Sequence[InputFile], unread: list[Unread], segments: list[Segment]) -> None:
    if not paths and not unread:
        raise EmptyInputError(
            f"no runs are recorded in {state_dir()} yet. Record some with `trace-eval record -- python agent.py`, "
            "or give the path of a span file or folder"
        )
    causes = [str(entry) for entry in unread[:_NAMED_IN_ERROR]]
    if len(unread) > _NAMED_IN_ERROR:
        causes.append(f"and {len(unread) - _NAMED_IN_ERROR:,} more")
    if any(segment.logs or segment.other_logs for segment in segments):
        causes.append("there are log records, but not the spans that they belong to")
    if not causes:
        causes.append("the input is empty" if files else "there are no files")
    error = TraceEvalError if unread else EmptyInputError
    raise error("\n  ".join([f"no spans in {', '.join(paths) or state_dir()}", *causes]))
