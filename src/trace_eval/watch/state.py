"""Holds all that the watcher remembers. It is one file in the store, so an alert and its cause are saved together."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Literal

import msgspec
from msgspec import Struct, field

from trace_eval.base.errors import TraceEvalError
from trace_eval.store.durable import Folder, Store
from trace_eval.watch.alerts import Alert
from trace_eval.watch.arrivals import Arrival
from trace_eval.watch.checks import Standing
from trace_eval.watch.drift import Drift
from trace_eval.watch.problems import Problems
from trace_eval.watch.reviews import Reviewing
from trace_eval.watch.silence import Traffic

_FILE, _COPY = "state.json", "state-copy.json"
_LEARNED_S = 8 * 24 * 3600


class State(Struct, kw_only=True):
    format: Literal[1] = 1
    began_s: float
    """The runs that came before this time show what is usual, and raise no alert."""
    looked_s: float
    waiting: dict[str, Arrival] = {}
    memory: bytes = b""
    problems: Problems = field(default_factory=Problems)
    checks: dict[str, Standing] = {}
    traffic: Traffic = field(default_factory=Traffic)
    drift: Drift = field(default_factory=Drift)
    reviews: Reviewing = field(default_factory=Reviewing)
    failed_rules: dict[str, float] = {}
    """This says when each rule or shared query last raised an error."""
    failed_looks: int = 0
    outbox: list[Alert] = []
    retry_s: float = 0


class DamagedStateError(TraceEvalError):
    """A state file is damaged, or of another format."""


@contextmanager
def turn(folder: Folder) -> Iterator[bool]:
    """Takes the folder's lock and yields True, or yields False if another server holds it right now."""
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.lock(wait_s=0))
            is_ours = True
        except TimeoutError:
            is_ours = False
        yield is_ours


class StateFile:
    def __init__(self, store: Store) -> None:
        # A separate folder has a separate lock, so watching never holds up compaction.
        self._folder = Store(f"{store.location}/watch").folder

    def turn(self) -> AbstractContextManager[bool]:
        return turn(self._folder)

    def load(self, began_s: float) -> State:
        try:
            return self._read(_FILE)
        except FileNotFoundError:
            return State(began_s=began_s, looked_s=began_s - _LEARNED_S)

    def recover(self) -> tuple[State, Alert]:
        """Sets a damaged file aside, and returns the state to go on with and an alert that says so."""
        now_s = time.time()
        kept = f"state-damaged-{now_s:.0f}.json"
        self._folder.write(kept, self._folder.read([_FILE])[0])
        try:
            state, outcome = self._read(_COPY), "Watching goes on from its copy, and nothing is lost."
        except (FileNotFoundError, DamagedStateError):
            # Nobody knows what was reported, so it is all reported again.
            state = State(began_s=now_s - _LEARNED_S, looked_s=now_s - _LEARNED_S)
            outcome = "It has no sound copy, so the past eight days are watched again, and events may repeat."
        return state, Alert("watch_failed", "The watcher's state was damaged", f"{outcome} See watch/{kept}.", "/")

    def save(self, state: State) -> None:
        content = msgspec.json.encode(state)
        self._folder.write(_COPY, content)
        self._folder.write(_FILE, content)
        self._folder.remove_partial_files()

    def _read(self, name: str) -> State:
        try:
            return msgspec.json.decode(self._folder.read([name])[0], type=State)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedStateError(f"{self._folder.location}/{name} is damaged ({error})") from None
