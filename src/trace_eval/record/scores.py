"""Defines `score`, which records a verdict on a run, during the run or at any later time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, SupportsFloat

from opentelemetry import trace
from opentelemetry.context import Context

from trace_eval.base.errors import TraceEvalError
from trace_eval.record.langchain import current_parent
from trace_eval.record.names import SCORE_SPAN
from trace_eval.record.problems import collected_problems, warn_once
from trace_eval.record.recorder import recorder
from trace_eval.record.runs import current_run
from trace_eval.record.spans import OwnSpan


def score(name: str, value: SupportsFloat | str, *, run_id: str | None = None, comment: str | None = None) -> None:
    """Record a score for a run.

    Args:
        name: The score's name, such as "helpful".
        value: A boolean for a pass or a fail, a number, or a string for a label.
        run_id: The id of the run to score. The default is the current run.
        comment: The reason for the score.
    """
    add_score(name, value, run_id, comment, {})


def add_score(
    name: str, value: SupportsFloat | str, run_id: str | None, comment: str | None, more_attributes: dict[str, str]
) -> None:
    try:
        attributes = {"gen_ai.evaluation.name": str(name), **_value_attributes(value), **more_attributes}
        if not run_id and not recorder.output and current_run():
            return  # The run itself is not being recorded.
        attributes["trace_eval.run_id"] = str(run_id or _current_run_id())
        if comment:
            attributes["gen_ai.evaluation.explanation"] = str(comment)
        # A score gets a separate trace, so that a late one does not lengthen the run.
        span = OwnSpan(SCORE_SPAN, Context(), {})
        span.add_event("gen_ai.evaluation.result", attributes)
        span.end()
    except Exception as error:
        warn_once(f"score {name}", f"dropped the score {name!r}: {error}")


@contextmanager
def all_scores_kept() -> Iterator[None]:
    """Raises an error if a score given inside the block was not written or sent. Otherwise that is only a warning."""
    with collected_problems() as problems:
        try:
            yield
        finally:
            recorder.close_scores()
    if problems:
        cause, _, _ = next(iter(problems.values())).partition(": dropped ")
        raise TraceEvalError(f"not every score was added: {cause}")


def _value_attributes(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"gen_ai.evaluation.score.label": value}
    if not isinstance(value, SupportsFloat) or not math.isfinite(value):
        raise ValueError(f"its value must be a boolean, a finite number or a string, not {value!r}")
    attributes: dict[str, Any] = {"gen_ai.evaluation.score.value": float(value)}
    if type(value).__name__ in ("bool", "bool_"):  # NumPy's booleans do not subclass Python's.
        attributes["gen_ai.evaluation.score.label"] = "pass" if value else "fail"
    return attributes


def _current_run_id() -> str:
    if not (trace_id := trace.get_current_span(current_parent()).get_span_context().trace_id):
        raise ValueError("no run is open here, so it needs run_id=")
    return f"{trace_id:032x}"
