"""Opens a store, and lists its files while others write to it."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from trace_eval.base.errors import TraceEvalError
from trace_eval.store.layout import (
    DAY,
    DAY_S,
    FORMAT,
    INCOMING,
    MARKER,
    SIGNALS,
    Signal,
    StoredFile,
    day_of,
    new_id,
    parse_path,
)
from trace_eval.store.local_folder import LocalFolder

if TYPE_CHECKING:
    from trace_eval.store.remote_folder import RemoteFolder
    from trace_eval.store.served_folder import ServedFolder

Folder: TypeAlias = "LocalFolder | RemoteFolder | ServedFolder"


class Store:
    """This is a store in a folder, at an fsspec URL, or read-only behind a server's URL. Many processes may use it at
    once.
    """

    def __init__(self, location: str) -> None:
        self.folder: Folder = _folder(location) if _is_url(location) else LocalFolder(location.removeprefix("file://"))
        self.location = self.folder.location
        self.last_deletion = ""
        """Changes whenever runs are deleted. It is read when the store is opened."""

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        return Store, (self.location,)

    @property
    def is_local(self) -> bool:
        return isinstance(self.folder, LocalFolder)

    @property
    def is_served(self) -> bool:
        return _is_web_url(self.location)

    def files(self, since_s: float | None = None) -> list[StoredFile]:
        """Lists files that hold every row acknowledged before this call, or every row that ended from `since_s` on.

        Compaction writes before it removes, and rows only ever leave `incoming`, which is therefore listed first.
        """
        if self.is_served:
            return cast("ServedFolder", self.folder).files(since_s)
        incoming = [file for signal in SIGNALS for file in self.partition(signal, INCOMING)]
        # Rows are filed under the day on which they started, and may have ended on the next.
        first_day = "" if since_s is None else day_of(since_s - DAY_S)
        earlier, compacted = None, self._compacted(first_day)
        while earlier is None or not earlier <= compacted:
            # A listing that overlaps a merge could miss both the old files and the new one.
            earlier, compacted = compacted, self._compacted(first_day)
        return sorted(file for file in (*compacted, *incoming) if since_s is None or file.last_s >= since_s)

    def mark_deletion(self) -> None:
        """Tells every reader that its cache may hold deleted runs."""
        self.last_deletion = new_id()
        self.folder.write(MARKER, json.dumps({"format": FORMAT, "deletion": self.last_deletion}).encode() + b"\n")

    def days(self, signal: Signal) -> list[str]:
        return sorted(filter(DAY.fullmatch, self.folder.names(signal)))

    def partition(self, signal: Signal, name: str) -> list[StoredFile]:
        """Lists the files of one partition, in the order in which they were written."""
        paths = (f"{signal}/{name}/{file}" for file in self.folder.names(f"{signal}/{name}"))
        return sorted(filter(None, map(parse_path, paths)))

    def _compacted(self, first_day: str) -> set[StoredFile]:
        days = [(signal, day) for signal in SIGNALS for day in self.days(signal) if day >= first_day]
        return {file for signal, day in days for file in self.partition(signal, day)}


def is_store(path: str) -> bool:
    return _is_url(path) or (Path(path.removeprefix("file://")).expanduser() / MARKER).is_file()


def open_store(location: str) -> Store:
    store = Store(location)
    try:
        marker = json.loads(store.folder.read([MARKER])[0])
        found, store.last_deletion = marker["format"], str(marker.get("deletion", ""))
    except (FileNotFoundError, NotADirectoryError):
        raise TraceEvalError(f"{location} is not a store (it has no {MARKER}); `trace-eval serve` makes one") from None
    except (ValueError, LookupError, TypeError):
        raise TraceEvalError(f'{location}: {MARKER} is damaged; it should hold {{"format": {FORMAT}}}') from None
    if found != FORMAT:
        raise TraceEvalError(f"{location} has store format {found}, and this trace-eval reads {FORMAT}; upgrade it")
    return store


def create_store(location: str) -> Store:
    """Open the store, making it first where there is none."""
    store = Store(location)
    names = [name for name in store.folder.names("") if not name.startswith(".") and name != "lost+found"]
    if MARKER not in names:
        if names:
            raise TraceEvalError(f"{location} holds other files, such as {min(names)}; a store needs an empty folder")
        store.folder.write(MARKER, json.dumps({"format": FORMAT}).encode() + b"\n")
        if store.is_local:
            store.folder.write(".gitignore", b"*\n")
    return open_store(location)


def _is_url(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def _is_web_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


@cache
def _folder(url: str) -> "RemoteFolder | ServedFolder":
    if _is_web_url(url):
        from trace_eval.store.served_folder import ServedFolder

        return ServedFolder(url)
    from trace_eval.store.remote_folder import RemoteFolder

    return RemoteFolder(url)
