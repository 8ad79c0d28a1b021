"""Reports the runs whose content the rules could not read. A lack of findings in such a run is not a pass."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from trace_eval.base.plurals import counted

REASONS = {
    "language": "replies in a language other than English",
    "no content": "no message content",
    "cut text": "text that was cut short",
    "unclear reply": "a reply that leaves open whether a change was made",
    "unclear result": "a tool's result that may mean that a change was not made",
    "stopped": "no answer after a time-out or a cancellation",
}
"""This words each reason in the table `unread` so that it can follow "the run has" in a message."""


def unread_account(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Summarise the rows of `reports/unread` as a total of runs, a count for each reason, and a message."""
    counts = {row["reason"]: row["runs"] for row in rows}
    runs, reasons = counts.get(None, 0), {reason: counts[reason] for reason in REASONS if reason in counts}
    why = ", ".join(f"{count:,} with {REASONS[reason]}" for reason, count in reasons.items())
    message = f"the rules could not read {counted(runs, 'run')} ({why})" if runs else None
    return {"runs": runs, "reasons": reasons, "message": message}


def unread_gap(reasons: Collection[str]) -> str | None:
    """Return why a lack of findings in a run cannot count as a pass, or None if none of the reasons applies."""
    why = " and ".join(text for reason, text in REASONS.items() if reason in reasons)
    return f"the rules could not read the run, which has {why}" if why else None
