"""Defines the mark that one check gives one run, and how marks add up to a verdict."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import msgspec

if TYPE_CHECKING:
    from trace_eval.llm import Answer, Failure, Question

Outcome: TypeAlias = Literal["passed", "failed", "not_measurable", "crashed"]
Verdict: TypeAlias = Literal["passed", "failed", "inconclusive"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "not_measurable", "crashed")
ROUNDING = 1e-9
"""This tolerance absorbs the floating-point error in a figure that is exactly at its limit."""


class Mark(msgspec.Struct, frozen=True, gc=False):
    outcome: Outcome
    reason: str = ""
    value: Any = None
    skipped: bool = False
    """This is true if the judge was not asked, because the run already fails the gate on another check."""
    unpaid: bool = False
    """This is true if the budget did not allow for the judge to be asked."""


class Pending(NamedTuple):
    """Holds the questions for a model, and the function that turns its answers into a mark."""

    questions: Sequence["Question[Any]"]
    conclude: Callable[[Sequence["Answer[Any] | Failure"]], Mark]


PASSED = Mark("passed")


def failed(reason: str, value: Any = None) -> Mark:
    return Mark("failed", reason, value)


def unmeasurable(reason: str) -> Mark:
    return Mark("not_measurable", reason)


def raised(error: str) -> Mark:
    return unmeasurable(f"the check raised {error}")


def passed_unless(gap: str | None, value: Any = None) -> Mark:
    """Returns a pass, or a not-measurable mark if `gap` says that some evidence is missing."""
    if gap:
        return Mark("not_measurable", gap, value)
    return PASSED if value is None else Mark("passed", "", value)


def failed_unless(gap: str | None, reason: str, value: Any = None) -> Mark:
    """Returns a failure, or a not-measurable mark if `gap` says that some evidence is missing."""
    return Mark("not_measurable", gap, value) if gap else Mark("failed", reason, value)


def share_verdict(good: float, bad: float, total: float, needed: float) -> Verdict:
    """Decides whether a share reaches `needed`. The verdict is inconclusive if the unknown cases could change it."""
    if not good and not bad:
        return "inconclusive"
    if good / total >= needed - ROUNDING:
        return "passed"
    return "failed" if (total - bad) / total < needed - ROUNDING else "inconclusive"


def overall(verdicts: Iterable[str]) -> Verdict:
    """Combines verdicts. Any failure fails, and a pass needs at least one verdict and nothing but passes."""
    seen = set(verdicts)
    return "failed" if "failed" in seen else "passed" if seen == {"passed"} else "inconclusive"


def overlap(relevant: int, given: int, found: int, wanted: int) -> dict[str, float]:
    """Returns precision (`relevant` out of `given`), recall (`found` out of `wanted`) and F1."""
    precision, recall = relevant / given if given else float(not wanted), found / wanted if wanted else 1.0
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return {"precision": precision, "recall": recall, "f1": f1}


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quoted(text: str, limit: int = 80) -> str:
    return f'"{shortened(text, limit)}"'


def listed(names: Sequence[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
