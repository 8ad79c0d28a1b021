"""Keeps an analysis up to date with its input, in the background and only while someone is looking."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from trace_eval.analysis.database import query_text
from trace_eval.analysis.inputs import find_inputs
from trace_eval.analysis.result import Analysis
from trace_eval.base.errors import EmptyInputError, TraceEvalError, error_line
from trace_eval.base.project import state_dir
from trace_eval.cache.eviction import NoRoomError, leave_room_for
from trace_eval.cache.pieces import signature_of
from trace_eval.read.paths import STDIN, InputFile, Unreachable
from trace_eval.store.durable import Store

T = TypeVar("T")

_HELD_TABLES = ("runs", "findings", "reviews", "problems", "traces", "scores", "errors", "contrasts", "texts")
_FEW_RUNS = 5000
_PATIENCE_S = 10
_BRIEF_S = 0.2
_LAG_S = 60
_KEPT_RESULTS = 64
_NO_ROOM_S = 60
# A run that has been quiet counts as finished, and `--since 1h` moves.
_STALE_S = 600

_log = logging.getLogger("trace_eval.viewer")


def in_background(work: Callable[[], T]) -> "Future[T]":
    """Not on a daemon thread: a program that ends while one of those is inside DuckDB aborts."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=False).start()
    return future


class Revision:
    """One analysis with its narrow tables in memory, and the results that were worked out from it."""

    def __init__(self, analysis: Analysis, era: int = 0) -> None:
        self.analysis = analysis
        self.era = era
        """Goes up when runs are deleted. Nothing that was worked out in an earlier one may be shown."""
        for table in _HELD_TABLES:
            analysis.connection.execute(
                f"CREATE TABLE _held AS FROM {table}; DROP VIEW {table}; ALTER TABLE _held RENAME TO {table}"
            )
        analysis.connection.execute(query_text("viewer/standings"))
        self.runs: int = analysis.query("SELECT count(*) FROM runs").values[0][0]
        self._results: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def patience_s(self) -> float:
        """How long a page waits for work: with few runs to its end, and with many hardly at all."""
        return _PATIENCE_S if self.runs <= _FEW_RUNS else _BRIEF_S

    def result(self, work: Callable[..., T], *arguments: Hashable) -> "Future[T]":
        """`work(analysis, *arguments)`, started on first use and then kept."""

        def run() -> T:
            with self.analysis.session() as session:
                return work(session, *arguments)

        key = (work, arguments)
        with self._lock:
            if key not in self._results:
                self._results[key] = in_background(run)
            self._results.move_to_end(key)
            if len(self._results) > _KEPT_RESULTS:
                self._results.popitem(last=False)
            return self._results[key]


class Follower:
    """`read` analyses `paths`. `prepare` works out what must be ready before a revision is shown."""

    def __init__(
        self, paths: Sequence[str], read: Callable[[], Analysis], prepare: Callable[[Revision], object] = id
    ) -> None:
        self._paths, self._read, self._prepare = paths, read, prepare
        self._revision: Revision | None = None
        self.trouble: TraceEvalError | None = None
        """Why the latest reading failed. The revision before it stays."""
        self.is_empty = False
        self.changes = 0
        """How often the input was found to have changed."""
        self._era = 0
        self._seen: object = None
        self._read_at = self._rest_until = float("-inf")
        self._refresh: Future[None] | None = None
        self._lock = threading.Lock()

    @property
    def revision(self) -> Revision | None:
        """None from the moment that runs are deleted, so that no page shows them."""
        revision = self._revision
        return None if revision is None or revision.analysis.hold.is_revoked else revision

    def current(self) -> Revision | None:
        """With few runs this waits for new ones to be read; with many it answers from the revision at hand."""
        with suppress(TimeoutError):
            refresh = self.look()
            if not (revision := self.revision) or revision.runs <= _FEW_RUNS:
                refresh.result(_PATIENCE_S)
            if self._is_revoked:
                # That reading was under way before the deletion.
                self.look().result(_PATIENCE_S)
        return self.revision

    @property
    def _is_revoked(self) -> bool:
        return self._revision is not None and self.revision is None

    @property
    def is_reading(self) -> bool:
        return self._refresh is not None and not self._refresh.done()

    def look(self) -> "Future[None]":
        with self._lock:
            is_due = self._is_revoked or time.monotonic() >= self._rest_until
            if self._refresh is None or (self._refresh.done() and is_due):
                self._refresh = in_background(self.catch_up)
            return self._refresh

    def catch_up(self) -> None:
        """Reads the input on this thread, if it has changed. Once pages are served, only `look` may call it."""
        started = time.monotonic()
        try:
            if self._revision and not self._revision.analysis.is_intact:
                self._revision, self._seen, self._era = None, None, self._era + 1
            files, stores, unreachable = ([], [], []) if STDIN in self._paths else find_inputs(self._paths)
            seen = STDIN if STDIN in self._paths else _signature(files, stores, unreachable)
            if seen == self._seen and (started - self._read_at < _STALE_S or STDIN in self._paths):
                return
            for store in stores:
                leave_room_for(store)
            analysis = self._read()
            # The reading may itself have learned of a deletion on another machine.
            self._era += self._is_revoked
            revision = Revision(analysis, self._era)
            self._prepare(revision)
            self._revision, self.trouble, self.is_empty = revision, None, False
            self.changes += seen != self._seen
            self._seen, self._read_at = seen, started
        except EmptyInputError:
            self._revision = self.trouble = self._seen = None
            self.is_empty = True
        except NoRoomError as error:
            self.trouble, self._seen, self._rest_until = error, None, started + _NO_ROOM_S
        except (TraceEvalError, OSError) as error:
            self.trouble = error if isinstance(error, TraceEvalError) else TraceEvalError(str(error))
            self._seen = None
        except Exception as error:
            _log.exception("reading the input failed")
            self.trouble, self._seen = TraceEvalError(f"internal error: {error_line(error)}"), None
        finally:
            if self.revision and self.revision.runs > _FEW_RUNS:
                # Following takes at most a third of the time, which leaves the rest to pages and the receiver.
                self._rest_until = max(self._rest_until, time.monotonic() + 2 * (time.monotonic() - started))


class Lagging(Generic[T]):
    """A result too dear to work out for every revision. The last one stands until the next is ready."""

    def __init__(self, work: Callable[[Analysis], T]) -> None:
        self._work = work
        self._value: T | None = None
        self._era = 0
        self._under_way: Future[T] | None = None
        self._started_at = float("-inf")
        self._lock = threading.Lock()

    def at_hand(self, revision: Revision) -> T | None:
        """The last result, with no new work started."""
        return self._value if revision.era <= self._era else None

    def latest(self, revision: Revision) -> tuple[T | None, bool]:
        """The result, and whether a newer one is under way."""
        with self._lock:
            if revision.era > self._era:
                self._era, self._value, self._under_way, self._started_at = revision.era, None, None, float("-inf")
            is_due = revision.runs <= _FEW_RUNS or time.monotonic() - self._started_at > _LAG_S
            if not self._under_way and is_due:
                self._under_way, self._started_at = revision.result(self._work), time.monotonic()
            if self._under_way and self._under_way.done():
                finished, self._under_way = self._under_way, None
                if error := finished.exception():
                    _log.error("background work failed; pages go on without its result", exc_info=error)
                else:
                    self._value = finished.result()
            return self._value, self._under_way is not None


def _signature(files: Sequence[InputFile], stores: Sequence[Store], unreachable: Sequence[Unreachable]) -> object:
    state = state_dir()
    own = [*state.glob("traces/scores-*"), *state.glob("problems/*.json"), *state.glob("*.yaml")]
    own += state.glob("rules/*.sql")
    return (
        sorted((path, signature_of(path)) for path in [*(file.path for file in files), *map(str, own)]),
        [(store.last_deletion, store.files()) for store in stores],
        unreachable,
    )
