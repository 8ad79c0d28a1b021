"""Analyses the latest live runs of a server's store."""

import warnings
from datetime import UTC, datetime

from trace_eval.analysis import Analysis, analyze
from trace_eval.analysis.population import QUIET_PERIOD
from trace_eval.base.errors import EmptyInputError, IncompleteFindingsWarning
from trace_eval.cache.eviction import leave_room_for
from trace_eval.store.durable import Store

_STEP_S = QUIET_PERIOD.total_seconds()


def analyze_since(store: Store, since_s: float, where: str | None = None) -> Analysis | None:
    """The start is rounded down, so that the next look finds its work in the cache."""
    leave_room_for(store)
    since = datetime.fromtimestamp(max(since_s // _STEP_S * _STEP_S, 0), UTC)
    try:
        # A run may be analysed in many looks, so a rule's error on it is reported only once, when the run is judged.
        with warnings.catch_warnings(action="ignore", category=IncompleteFindingsWarning):
            return analyze(store.location, since=since, where=where, origin="live")
    except EmptyInputError:
        return None
