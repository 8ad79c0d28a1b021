"""Make a copy of a span that may leave the process: masked, of bounded size and valid Unicode."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import Link, Status, StatusCode

from trace_eval.base.project import mask_key
from trace_eval.mask import mask_tool_call, mask_value
from trace_eval.mask.known import known_signs, may_hold_known
from trace_eval.record.content import SAFE_EVENTS, without_content
from trace_eval.record.cutting import MAX_VALUE_CHARS, cut, cut_json, limit_for
from trace_eval.record.known_secrets import in_trace

MAX_SPAN_CHARS = 2_000_000


def scrub(span: ReadableSpan, resource: Resource, content: bool) -> ReadableSpan:
    return in_trace(span.context.trace_id, lambda: _scrub(span, resource, content), may_show=_may_show_known)


def _may_show_known(span: ReadableSpan) -> bool:
    has_more = span.events or span.links or span.status.description
    return bool(has_more) or may_hold_known(f"{span.name} {attributes_of(span)}")


def _scrub(span: ReadableSpan, resource: Resource, content: bool) -> ReadableSpan:
    events: Sequence[Event]
    links: Sequence[Link]
    attributes, events, links, status = attributes_of(span), span.events, span.links, span.status
    if not content:
        attributes = without_content(attributes)
        events = [event for event in events if event.name in SAFE_EVENTS]
        events = [Event(event.name, without_content(event.attributes or {}), event.timestamp) for event in events]
        links = [Link(link.context) for link in links]
        if status.description:
            kinds = [(event.attributes or {}).get("exception.type") for event in events]
            status = Status(StatusCode.ERROR, next((str(kind) for kind in kinds if kind), None))
    if events:
        share = MAX_SPAN_CHARS // len(events)
        events = [Event(_text("", e.name), scrub_attributes(e.attributes, share), e.timestamp) for e in events]
    if links:
        links = [Link(link.context, scrub_attributes(link.attributes, MAX_SPAN_CHARS // len(links))) for link in links]
    if status.description:
        status = Status(StatusCode.ERROR, _text("", status.description))
    attributes = scrub_attributes(attributes)
    if dropped := span.dropped_attributes:  # The application's limit dropped these, and the analysis reports that.
        attributes = BoundedAttributes(attributes=attributes)
        attributes.dropped = dropped
    name = str(span.name)
    return ReadableSpan(
        name=name if _is_plain("", name, known_signs()) else _text("", name, 1000),
        context=span.context,
        parent=span.parent,
        resource=resource,
        attributes=attributes,
        events=events,
        links=links,
        kind=span.kind,
        status=status,
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def attributes_of(span: ReadableSpan) -> Mapping[str, Any]:
    """Returns the attributes as a plain dict, since reading through the SDK's wrappers costs more than encoding."""
    attributes: Any = span.attributes or {}
    try:
        return cast(Mapping[str, Any], attributes.copy())
    except AttributeError:
        return dict(attributes)


def scrub_attributes(attributes: Mapping[str, Any] | None, budget: int = MAX_SPAN_CHARS) -> dict[str, Any]:
    if not attributes:
        return {}
    limit = MAX_VALUE_CHARS if len(attributes) * MAX_VALUE_CHARS < budget else limit_for(attributes.values(), budget)
    attributes = mask_tool_call(attributes, mask_key)
    clean, known = {}, known_signs()
    for key, value in attributes.items():
        if type(value) is not str:
            clean[_key(key)] = _value(key, value, limit)
        else:
            clean[_key(key)] = value if len(value) < 24 and _is_plain(key, value, known) else _text(key, value, limit)
    return clean


def _value(key: str, value: Any, limit: int) -> Any:
    if isinstance(value, str):
        return _text(key, value, limit)
    if isinstance(value, bytes):
        return _text(key, value.decode(errors="replace"), limit)
    if isinstance(value, Mapping):
        return scrub_attributes({str(name): item for name, item in value.items()}, limit)
    if isinstance(value, list | tuple):
        each = limit_for(value, limit)
        # The list is masked again as a whole, since an option's name and its password are two items.
        return mask_value(key, [_value(key, item, each) for item in value], mask_key)
    if value is None or isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return mask_value(key, value, mask_key)
    return _text(key, str(value), limit)


def _text(key: str, text: str, limit: int = MAX_VALUE_CHARS) -> str:
    if len(text) > limit:
        text = cut_json(text, limit) or cut(text, limit)
    if not text.isascii():
        text = text.encode(errors="replace").decode()
    return str(mask_value(key, text, mask_key))


@lru_cache(maxsize=8192)
def _is_plain(key: str, text: str, _known: str) -> bool:
    """Only a plain text is spared the masking, since each trace has to learn its secrets for itself."""
    return _text(key, text, 1000) == text


@lru_cache(maxsize=8192)
def _key(key: str) -> str:
    """Masks an attribute's key and caches the result, because keys recur in every span."""
    return _text("", key, 1000)
