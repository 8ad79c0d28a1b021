"""Keeps the cache within its size limit, and removes entries when runs are deleted or a store needs the space.

A segment is current while its input exists and no later segment covers the same bytes, so current segments grow only
with the input. All other entries are spare, and their total size is limited in proportion to the current segments.
"""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.limits import MIB
from trace_eval.base.project import state_dir
from trace_eval.cache.entries import HOLDS, PARTIAL, cache_section, name_of, set_aside
from trace_eval.cache.holds import held_names
from trace_eval.cache.segment import Segment, load_segment
from trace_eval.store.durable import Store

SEGMENTS, SPILL, DELETIONS = "segments", "spill", "deletions"
ENTRY_KINDS = (SEGMENTS, "logs", "batches", "links", "judged", "learned")
_SPARE_SHARE = 1.25
_UNUSED_S = 7 * 24 * 3600
_LONGEST_QUERY_S = 24 * 3600
_STORES_BYTES = 256 * MIB
_PAID_BYTES = 256 * MIB


class _Entry(NamedTuple):
    used_s: float
    path: Path
    size: int


def prune(*, keep_spare: bool = True) -> None:
    """Remove the entries that were used longest ago until the spare ones fit, and all that went unused for a week."""
    now, entries = time.time(), sorted(_entries(), reverse=True)
    current = _current([entry for entry in entries if now - entry.used_s < _UNUSED_S])
    room = _SPARE_SHARE * sum(entry.size for entry in current) if keep_spare else 0
    surplus = []
    for entry in (entry for entry in entries if entry not in current):
        room -= entry.size
        if room <= 0 or entry.path.name.startswith(PARTIAL) or now - entry.used_s >= _UNUSED_S:
            surplus.append(entry.path)
    evict(surplus)
    for folder in cache_section(SPILL).iterdir():
        # Only a process that was killed leaves one behind.
        with suppress(FileNotFoundError):
            if now - folder.stat().st_mtime > _LONGEST_QUERY_S:
                shutil.rmtree(folder, ignore_errors=True)


def evict(entries: Sequence[Path]) -> None:
    """Remove those of these entries that nobody holds."""
    if entries:
        with held_names(cache_section(HOLDS)) as held:
            doomed = [set_aside(entry) for entry in entries if name_of(entry) not in held]
        _remove(doomed)


def purge(sources: Collection[str]) -> None:
    """Remove everything that may quote runs deleted from these files and stores, including the replies of models.

    Open analyses of these sources lose their entries. The caller removes the segments of files that a remote store no
    longer has.
    """
    with held_names(cache_section(HOLDS), revoking=sources) as held:
        if not held:
            _remove([cache_section(SPILL)])
    segments = filter(None, map(load_segment, cache_section(SEGMENTS).iterdir()))
    evict([segment.folder for segment in segments if any(piece.path in sources for piece in segment.pieces)])
    prune(keep_spare=False)
    _remove(folder for folder in _root().glob("*/") if folder.name not in (*ENTRY_KINDS, SPILL, HOLDS, DELETIONS))


def evict_unheld(among: Collection[str] | None = None) -> None:
    entries = (entry for kind in ENTRY_KINDS for entry in _root().glob(f"{kind}/*"))
    evict([entry for entry in entries if among is None or entry.name in among])


def evict_all() -> None:
    """Remove all entries, even held ones. This last resort needs no free space, and it keeps paid model replies."""
    _remove(_root() / kind for kind in (HOLDS, *ENTRY_KINDS, SPILL))


def trim_paid(files: Iterable[Path]) -> None:
    """Remove the oldest of these paid model results until the rest fit the size limit. They never expire by age."""
    with suppress(FileNotFoundError):
        room = _PAID_BYTES
        for found, path in sorted(((path.stat(), path) for path in files), key=lambda one: -one[0].st_mtime):
            if (room := room - found.st_size) < 0:
                path.unlink()


def shares_disk(store: Store) -> bool:
    return store.is_local and _root().is_dir() and _root().stat().st_dev == Path(store.location).stat().st_dev


def leave_room_for(store: Store) -> None:
    """Evict entries if the disk that the cache shares with the store is nearly full. Raises if that is not enough."""
    if shares_disk(store) and _is_short(store):
        evict_unheld()
        if _is_short(store):
            raise NoRoomError(
                f"the disk is nearly full, so the cache leaves the remaining space to the store {store.location}"
            )


class NoRoomError(TraceEvalError):
    pass


def _is_short(store: Store) -> bool:
    disk = shutil.disk_usage(store.location)
    return disk.free < min(_STORES_BYTES, disk.total // 10)


def _entries() -> Iterator[_Entry]:
    for kind in ENTRY_KINDS:
        for path in cache_section(kind).iterdir():
            with suppress(FileNotFoundError, NotADirectoryError):
                yield _Entry(path.stat().st_mtime, path, _size(path))


def _size(folder: str | Path) -> int:
    with os.scandir(folder) as found:
        return sum(_size(one.path) if one.is_dir() else one.stat().st_size for one in found)


def _current(latest_first: Sequence[_Entry]) -> set[_Entry]:
    current = set()
    covered: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for entry in latest_first:
        segment = load_segment(entry.path) if entry.path.parent.name == SEGMENTS else None
        if segment and _has_input(segment) and not _overlaps(segment, covered):
            current.add(entry)
            for piece in segment.pieces:
                covered[piece.path].append((piece.start, piece.end))
    return current


def _has_input(segment: Segment) -> bool:
    """Returns whether the segment's input still exists.

    A pipe never does, and a remote store's files are assumed to.
    """
    if segment.store:
        return "://" in segment.store or all(Path(piece.path).exists() for piece in segment.pieces)
    return all(any(piece.signature) and Path(piece.path).exists() for piece in segment.pieces)


def _overlaps(segment: Segment, covered: dict[str, list[tuple[int, int]]]) -> bool:
    return any(one.start < end and start < one.end for one in segment.pieces for start, end in covered[one.path])


def _root() -> Path:
    return state_dir() / "cache"


def _remove(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
