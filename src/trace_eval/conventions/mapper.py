"""Maps raw spans and logs to rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from trace_eval.base.json_text import as_text, canonical, unescaped
from trace_eval.conventions import purposes
from trace_eval.conventions.attributes import AttributePlan, Fields, plan_for
from trace_eval.conventions.endings import span_ending
from trace_eval.conventions.events import add_event_content, listed_events, listed_scores, log_event, score_row
from trace_eval.conventions.google_adk import AGENT_SPAN_PREFIX
from trace_eval.conventions.metadata import read_metadata
from trace_eval.conventions.model_call import read_accounting, read_reply, read_response, set_model
from trace_eval.conventions.model_request import RequestReader
from trace_eval.conventions.reading import Reading
from trace_eval.conventions.rows import LogRow, Rows, SpanRow
from trace_eval.conventions.tool_span import read_tool
from trace_eval.conventions.usage import UNPRICED, amount, count, set_usage, stated_row
from trace_eval.conventions.wrapper import read_wrapper
from trace_eval.spans.records import MALFORMED, SCORE_EVENT, STATUS_ERROR, Attributes, Event, RawLog, RawSpan

UNEXPECTED_SHAPE = (*MALFORMED, RecursionError)

_CHAT_OPERATION = re.compile(r"chat|completion|generate_?(?:content|text)|messages|responses", re.IGNORECASE)
_SCORE_LISTS = ("evaluations", "annotations")
_SDK_ATTRIBUTE_LIMIT = 128


class Mapper:
    """Collects the rows of the records that it is given, numbering spans from `first_row`."""

    def __init__(self, first_row: int) -> None:
        self.rows = Rows()
        self.next_row = first_row
        requests = RequestReader()
        self._stages: dict[str | None, Sequence[Callable[[Reading, Rows], None]]] = {
            # Content that one stage cannot make sense of does not cost the call its token counts.
            "llm": (requests.read, read_response, read_reply, read_accounting),
            "tool": (read_tool,),
            "agent": (read_wrapper,),
            "chain": (read_wrapper,),
            "user": (_read_user,),
            None: (),
        }
        self._resource: Attributes = {}
        self._resource_context: list[tuple[str, str]] = []

    def add_spans(self, spans: Sequence[RawSpan]) -> list[tuple[SpanRow, Exception]]:
        """Add a row for each span, and return the rows that could be only partly read, each with its error.

        Each stage runs over all its spans before the next stage begins, which is much faster than going span by span.
        """
        rows = self.rows
        readings = self._begin(spans)
        trouble: list[tuple[SpanRow, Exception]] = []

        def apply(stage: Callable[[Reading, Rows], None], some: list[Reading]) -> None:
            for reading in some:
                try:
                    stage(reading, rows)
                except UNEXPECTED_SHAPE as error:
                    trouble.append((reading.row, error))

        apply(self._read_span, readings)
        by_kind: defaultdict[str | None, list[Reading]] = defaultdict(list)
        for reading in readings:
            by_kind[reading.row.kind].append(reading)
        for kind, alike in by_kind.items():
            for stage in self._stages.get(kind, (_read_other_step,)):
                apply(stage, alike)
        return trouble

    def _begin(self, spans: Sequence[RawSpan]) -> list[Reading]:
        rows = [
            SpanRow(
                number,
                span.trace_id,
                span.span_id,
                span.parent_span_id,
                span.name,
                span.start_ns,
                span.end_ns if span.end_ns > span.start_ns else span.start_ns,
                span.scope,
                len(span.attributes),
            )
            for number, span in enumerate(spans, self.next_row)
        ]
        self.next_row += len(rows)
        self.rows.spans += rows
        attributes = [span.attributes for span in spans]
        plans = list(map(plan_for, map(tuple, attributes)))
        return list(map(Reading, spans, rows, plans, map(AttributePlan.pick, plans, attributes)))

    def add_log(self, log: RawLog) -> None:
        """Add a log record. Message logs are stored whole, to be parsed call by call once all files are read."""
        if log.name == SCORE_EVENT:
            if score := score_row(log.trace_id, log_event(log.name, log.time_ns, log.body, log.attributes)):
                self.rows.scores.append(score)
        elif log.trace_id and log.span_id:
            body = None if log.body is None else as_text(log.body)
            position = len(self.rows.logs)
            attributes = canonical(log.attributes)
            self.rows.logs.append(LogRow(log.trace_id, log.span_id, log.time_ns, position, log.name, body, attributes))

    def add_logged_call(self, trace_id: str, span_id: str, events: Sequence[Event]) -> None:
        """Add a row with the content that log records hold for one span."""
        attributes = {"gen_ai.operation.name": "chat"}
        self.add_spans([RawSpan(trace_id, span_id, None, "", 0, 0, attributes, {}, events=events)])

    def _read_span(self, reading: Reading, rows: Rows) -> None:
        """Read the fields that a span of any kind may have."""
        span, row, plan, fields = reading.span, reading.row, reading.plan, reading.fields
        if span.resource is not self._resource:
            self._resource = span.resource
            self._resource_context = _context(plan_for(tuple(span.resource)), span.resource)
        for name, value in self._resource_context:
            setattr(row, name, value)
        if plan.context:
            for name, value in _context(plan, span.attributes):
                setattr(row, name, value)
        if fields.metadata or plan.metadata:
            read_metadata(reading)
        if fields.transcript:
            row.transcript = fields.transcript if type(fields.transcript) is int else None
        if fields.stated:
            rows.stated.append(stated_row(row, fields.stated))
        if not span.end_ns and span.start_ns:
            row.unended = True
        if span.trace_state:
            row.trace_state = span.trace_state
        if span.dropped_attributes or row.attribute_count == _SDK_ATTRIBUTE_LIMIT:
            row.cut = True
        is_marked = span.status == STATUS_ERROR or span.events or fields.level or fields.error_type
        if is_marked or fields.ending or fields.deferral or fields.exit_code or fields.succeeded is not None:
            row.ending, row.error = span_ending(span, fields)
        if span.events:
            _read_events(reading, rows)
        elif fields.events:
            add_event_content(fields, listed_events(fields.events))
        if plan.lists and not plan.lists.keys().isdisjoint(_SCORE_LISTS):
            for name in _SCORE_LISTS:
                rows.scores += listed_scores(row, plan.unflatten(name, span.attributes) or ())
        kind = plan.kind(span.attributes)
        if kind in purposes.STATED:
            # Some libraries write one span for both the check and the model call that makes it.
            row.purpose, kind = kind, "llm" if fields.input_tokens and _names_model(fields) else "chain"
        row.kind = _implied_kind(span, fields, plan, kind) if kind is None or kind == "chain" else kind


def _read_events(reading: Reading, rows: Rows) -> None:
    add_event_content(reading.fields, reading.span.events)
    for event in reading.span.events:
        if event.name == SCORE_EVENT and (score := score_row(reading.row.trace_id, event)):
            score.transcript = score.transcript or reading.row.transcript
            rows.scores.append(score)


def _context(plan: AttributePlan, attributes: Attributes) -> list[tuple[str, str]]:
    return [(name, as_text(value).strip('"')) for key, name in plan.context if (value := attributes[key]) or value == 0]


def _names_model(fields: Fields) -> bool:
    return bool(fields.response_model or fields.request_model)


def _implied_kind(span: RawSpan, fields: Fields, plan: AttributePlan, stated: str | None) -> str | None:
    """Infer the kind of a span that states none, or that states one which no convention defines."""
    has_usage = count(fields.input_tokens) or count(fields.output_tokens) or fields.usage
    if stated:
        own_word = plan.kinds == ("gen_ai.operation.name",)
        is_chat = own_word and _CHAT_OPERATION.search(str(span.attributes[plan.kinds[0]]))
        return (
            "llm"
            if (is_chat and _names_model(fields)) or (own_word and fields.response_model and has_usage)
            else stated
        )
    if _names_model(fields):
        return "llm"
    if fields.tool_name:
        return "tool"
    if span.name.startswith(AGENT_SPAN_PREFIX):
        return "agent"
    if has_usage or fields.input is not None or fields.output is not None or fields.stated_input is not None:
        return "chain"
    return None


def _read_user(reading: Reading, rows: Rows) -> None:
    reading.row.input = as_text(reading.fields.stated_input)


def _read_other_step(reading: Reading, rows: Rows) -> None:
    row, fields = reading.row, reading.fields
    if row.kind in ("embedding", "media"):
        set_model(row, fields)
        set_usage(reading)
        if row.kind == "media" and row.input_tokens is None:
            # Speech and pictures are billed by the second, the character or the piece, which spans seldom state.
            row.input_tokens, row.extra_usage = 0, canonical({UNPRICED: True})
            row.stated_cost = amount(fields.cost)
        row.output_tokens = None if row.input_tokens is None else row.output_tokens or 0
        return
    if fields.handed_to:
        row.name = f"handoff to {fields.handed_to}"
    output = reading.plan.unflatten("documents", reading.span.attributes) or fields.output
    row.input = None if fields.input is None else as_text(fields.input)
    row.output = None if output is None else unescaped(as_text(output))
