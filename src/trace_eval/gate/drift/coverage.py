"""Notices when less is known about the current runs than about the baseline's, since a worsening may hide there."""

from collections.abc import Iterator
from operator import methodcaller

import numpy as np

from trace_eval.analysis.unread import REASONS
from trace_eval.gate.drift.contrast import EXAMPLES, Contrast, Pair
from trace_eval.gate.drift.intervals import Estimate, bounds
from trace_eval.gate.drift.unpaired import at_current_mix

_LOST_COVERAGE = 0.05


def coverage_loss(contrast: Contrast, known: Pair) -> tuple[float, float] | None:
    """Returns the share of runs for which something is known, before and now, if that share has clearly fallen."""
    old, new = (side.astype(float) for side in known)
    if new.all():
        return None
    was, now = at_current_mix(contrast, (old, new)) or (0, 0)
    if was - now <= _LOST_COVERAGE:
        return None
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    # Where the baseline has gaps too, a loss may be chance.
    shares = Estimate(
        was, now, was * (1 - was) / len(old) + now * (1 - now) / len(new), len(old) + len(new), len(old), len(new)
    )
    return (was, now) if old.all() or bounds(shares, 0.01, True)[1] < 0 else None


def unread_for(contrast: Contrast, reason: str) -> Pair:
    """Marks the runs that the rules could not read for this reason."""
    return contrast.derived("unread", methodcaller("__contains__", reason))


def unread_gap(contrast: Contrast) -> str | None:
    """Returns a message if the rules could read clearly fewer of the current runs.

    Each reason is tried alone first, since an old one may cover the same runs as a new one.
    """
    groups = [(f" ({text})", unread_for(contrast, reason)) for reason, text in REASONS.items()]
    for why, (old, new) in (*groups, ("", contrast.derived("unread", bool))):
        if shares := coverage_loss(contrast, (1 - old, 1 - new)):
            found = f"the rules could not read {1 - shares[1]:.0%} of the current runs{why}"
            if contrast.before.totals.marks_unread:
                return f"{found}, against {1 - shares[0]:.0%}"
            return f"{found}, and the baseline is too old to have that figure; save it again"
    return None


def unread_notes(contrast: Contrast) -> Iterator[str]:
    for reason, text in REASONS.items():
        if len(ids := contrast.after.runs.run_id[unread_for(contrast, reason)[1] > 0]):
            named = ", ".join(ids[:EXAMPLES]) + ", ..." * (len(ids) > EXAMPLES)
            yield f"The rules could not read {len(ids):,} of the current runs, with {text}: {named}"
