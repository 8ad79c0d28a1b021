"""Keeps the secrets that each recent trace has shown, and follows those of this process's environment."""

import os
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from trace_eval.mask import SecretsByTrace, remember_environment

T = TypeVar("T")

_of_traces = SecretsByTrace()


def in_trace(trace_id: int, mask: Callable[[], T], *, may_show: Callable[[T], bool] = lambda _: False) -> T:
    """Calls `mask` with the trace's secrets, and keeps those that it finds.

    After a new secret it is called again if `may_show` says that its result may still hold one.
    """
    _read_environment(len(os.environ), int(time.monotonic()))
    known = _of_traces.of(trace_id)
    masked = known.throughout(mask, may_show)
    _of_traces.keep(trace_id, known)
    return masked


@lru_cache(maxsize=1)
def _read_environment(_variables: int, _second: int) -> None:
    """Reading costs more than a span does, so it is repeated only for a new variable or in a new second."""
    remember_environment(os.environ)
