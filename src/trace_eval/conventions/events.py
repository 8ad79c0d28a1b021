"""Reads the messages and scores that arrive as span events or as log records."""

import math
import re
from collections.abc import Sequence
from typing import Any

from trace_eval.base.json_text import parsed
from trace_eval.base.words import entries
from trace_eval.conventions.attributes import Fields, plan_for
from trace_eval.conventions.rows import ScoreRow, SpanRow
from trace_eval.spans.records import SCORE_DETAILS, SCORE_SOURCE, TRANSCRIPT, Attributes, Event

_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CONTENT_FIELDS = ("input_messages", "output_messages", "system_prompt", "tools", "input", "output")
_VERDICTS = dict.fromkeys(entries("passing_labels"), True) | dict.fromkeys(entries("failing_labels"), False)


def add_event_content(fields: Fields, events: Sequence[Event]) -> None:
    """Fill the content fields that the span's own attributes left empty."""
    inputs: list[Any] = []
    outputs: list[Any] = []
    for event in events:
        attributes = event.attributes
        if role := _MESSAGE_EVENTS.get(event.name):
            inputs.append({**attributes, "role": role})
        elif event.name == "gen_ai.choice":
            message = attributes.get("message")
            message = message if type(message) is dict else {"content": message}
            outputs.append({"finish_reason": attributes.get("finish_reason"), **message, "role": "assistant"})
        elif event.name.startswith("gen_ai."):
            found = plan_for(tuple(attributes)).pick(attributes)
            for name in _CONTENT_FIELDS:
                if getattr(fields, name) is None:
                    setattr(fields, name, getattr(found, name))
    fields.input_messages = fields.input_messages or inputs or None
    fields.output_messages = fields.output_messages or outputs[:1] or None


def listed_events(value: Any) -> list[Event]:
    """Parse the events that older Pydantic AI and Logfire keep as a JSON list in one attribute."""
    listed = parsed(value)
    entries = [entry for entry in listed if type(entry) is dict] if type(listed) is list else []
    return [Event(str(entry.get("event.name") or f"gen_ai.{entry.get('role')}.message"), 0, entry) for entry in entries]


def log_event(name: str, time_ns: int, body: Any, attributes: Attributes) -> Event:
    """Convert a log record to the equivalent span event."""
    body = parsed(body)
    return Event(name, time_ns, attributes | body if type(body) is dict else attributes)


def score_row(trace_id: str | None, event: Event) -> ScoreRow | None:
    """Convert an evaluation event to a score. It applies to the run that it names, or else to its reply or trace."""
    attributes = event.attributes
    run_id, response_id = attributes.get("trace_eval.run_id"), attributes.get("gen_ai.response.id")
    if not (run_id or trace_id or response_id):
        return None
    keys = ("name", "score.value", "score.label", "explanation")
    score = _score(
        str(run_id or trace_id or ""), event.time_ns, *(attributes.get(f"gen_ai.evaluation.{key}") for key in keys)
    )
    score.response_id = str(response_id) if response_id and not run_id else None
    score.details = details if type(details := attributes.get(SCORE_DETAILS)) is str else None
    if (source := attributes.get(SCORE_SOURCE)) in ("judge", "review"):
        score.source, transcript = source, attributes.get(TRANSCRIPT)
        score.transcript = transcript if type(transcript) is int else None
    return score


def listed_scores(span: SpanRow, listed: Sequence[Any]) -> list[ScoreRow]:
    """Read the evaluations of a trace, which OpenInference lists in the attributes of any of its spans."""
    return [
        _score(span.trace_id, span.end_ns, *map(entry.get, ("name", "score", "label", "explanation")))
        for entry in listed
        if type(entry) is dict
    ]


def _score(target: str, time_ns: int, name: Any, value: Any, label: Any, comment: Any) -> ScoreRow:
    passed = value if type(value) is bool else _VERDICTS.get(re.sub(r"[ -]", "_", str(label).lower()))
    if value is None:
        value = passed
    return ScoreRow(
        target,
        str(name or "score"),
        float(value) if isinstance(value, int | float) and math.isfinite(value) else None,
        None if label is None else str(label),
        passed,
        None if comment is None else str(comment),
        time_ns or None,
    )
