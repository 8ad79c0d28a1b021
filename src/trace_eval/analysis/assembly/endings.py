"""Decides how each step ended, from its span, the spans below it and the result that the model was shown."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trace_eval.analysis.arrays import (
    NONE,
    Array,
    Column,
    codes,
    column_of,
    first_in_each,
    flags,
    follow,
    is_among,
    is_set,
    key_of,
    latest_until,
    numbers,
    only,
    sort_by,
    take,
)
from trace_eval.analysis.assembly.calls import Calls
from trace_eval.analysis.assembly.loading import End, Kind, Spans, ends_of
from trace_eval.analysis.assembly.order import Order
from trace_eval.analysis.assembly.tree import Tree
from trace_eval.conventions.tool_failures import ARTICLE

_SEVERAL_HANDOFFS = "The model asked for several handoffs at once, and only one was made"
_SEARCHES = re.compile("search|retriev", re.IGNORECASE)
_NOT_FOUND = r"\b404\b|(?i)not ?found"


def step_endings(spans: Spans, tree: Tree, calls: Calls, order: Order, names: Column) -> tuple[Array, Column]:
    """Return each step's `End` and its error message."""
    parts, own = spans.parts, only(order.call, order.has_span)
    by_span = follow(calls.ending, own, End.UNKNOWN)
    by_result = ends_of(parts, order.result, "doubtful", names)
    could_tell = (order.kind == Kind.USER) | (order.has_span & ~calls.has("unjudged", own))
    ending = np.maximum(np.maximum(by_span, by_result), np.where(could_tell, End.OK, End.UNKNOWN))

    cause, is_last_work = _failures_below(spans, tree, calls)
    ending[(ending <= End.OK) & (order.kind != Kind.LLM) & follow(is_last_work, own, False)] = End.FAILED
    # A call that a filter stopped is reported to the model as an error, so the span's ending wins.
    ending[by_span == End.FILTERED] = End.FILTERED
    ending[(by_result == End.CANCELLED) | _rejected(spans, order)] = End.CANCELLED
    has_run = order.has_span & (calls.has("output", own) | (by_span != End.UNKNOWN) | (order.request == NONE))
    waited = (by_span == End.PAUSED) | (~has_run & _asked_before_pause(spans, calls, order))
    ending[waited] = np.select(
        [by_result[waited] == End.OK, by_result[waited] <= End.PAUSED], [End.OK, End.PAUSED], End.CANCELLED
    )

    ending[_only_look_failed(spans, calls, order, ending, names)] = End.OK

    is_ignored = (order.kind == Kind.HANDOFF) & ~order.has_span
    if is_ignored.any():
        # The framework puts the error on the handoff that it did make.
        has_rival = follow(is_among(order.asked_by[is_ignored], len(calls)), order.asked_by, False)
        ending[has_rival & (order.kind == Kind.HANDOFF)] = End.OK
        ending[is_ignored] = End.FAILED

    failed = ending == End.FAILED
    own, result = own[failed], order.result[failed]
    errors = pc.coalesce(
        take(pa.array([_SEVERAL_HANDOFFS], pa.large_string()), np.where(is_ignored[failed], 0, NONE)),
        without_empty(calls.take("error", only(own, by_span[failed] == End.FAILED))),
        parts.take("error", result),
        spans.take("error", follow(cause, own)),
        parts.take("text", result),
    )
    return ending, take(errors, only(np.cumsum(failed) - 1, failed))


def _only_look_failed(spans: Spans, calls: Calls, order: Order, ending: Array, names: Column) -> Array:
    """Return the steps whose result echoes a state such as `rejected` from the input, or is a page about an error."""
    parts, failed = spans.parts, np.flatnonzero(ending == End.FAILED)
    own, result = only(order.call, order.has_span)[failed], order.result[failed]
    is_doubtful = calls.has("ambiguous", own) | parts.flags("doubtful", result)
    failed, own, result = failed[is_doubtful], own[is_doubtful], result[is_doubtful]
    states = pc.coalesce(calls.take("error", own), parts.take("error", result)).to_pylist()
    given = pc.coalesce(parts.take("text", order.request[failed]), calls.take("input", own)).to_pylist()
    return failed[
        [
            f'"{state}"' in (text or "").lower() or _is_search_hit(tool or "", text or "", state or "")
            for tool, text, state in zip(take(names, failed).to_pylist(), given, states, strict=True)
        ]
    ]


def _is_search_hit(tool: str, asked: str, result: str) -> bool:
    """Return whether a search found a page about an error: a missing page, or the one that it was asked about."""
    article = re.match(ARTICLE, result)
    return bool(article and _SEARCHES.search(tool) and article["code"] in ("404", *re.findall(r"\d+", asked)))


def _failures_below(spans: Spans, tree: Tree, calls: Calls) -> tuple[Array, Array]:
    """Return, for each call, the last failed span below it, and whether the work below it ended in a failure.

    A tool that catches its request's error has still failed. A tool whose retry succeeded has not.
    """
    above = follow(calls.of_span, tree.step_above)
    failing = np.flatnonzero(spans.failed & (above != NONE))
    is_last_work = np.zeros(len(calls), bool)
    if not len(failing):
        return np.full(len(calls), NONE), is_last_work
    explained = failing[is_set(without_empty(spans.take("error", failing)))]
    cause = first_in_each(above, len(calls), explained[sort_by(-spans.end_ns[explained])])

    children = np.flatnonzero((above != NONE) & (tree.parent == tree.step_above) & (calls.of_span != above))
    last = first_in_each(above, len(calls), children[sort_by(-spans.end_ns[children])])
    suspects = np.flatnonzero(follow(spans.failed & (spans.kind >= Kind.AGENT), last, False))
    # To a tool that looks for something, "not found" is an answer.
    found_nothing = flags(pc.match_substring_regex(spans.take("error", last[suspects]), _NOT_FOUND))
    is_last_work[suspects[~(found_nothing & calls.has("output", suspects))]] = True
    return cause, is_last_work


def _asked_before_pause(spans: Spans, calls: Calls, order: Order) -> Array:
    """Mark the tool steps that the last model call before a pause asked for."""
    pauses = np.flatnonzero((spans.ending == End.PAUSED) & (spans.kind >= Kind.AGENT))
    if not len(pauses):
        return np.zeros(len(order.run), bool)
    askers = np.unique(order.asked_by[order.asked_by != NONE])
    last = latest_until((calls.run[askers], calls.start_ns[askers]), (spans.run[pauses], spans.end_ns[pauses]))
    return follow(is_among(follow(askers, last), len(calls)), only(order.asked_by, order.kind == Kind.TOOL), False)


def _rejected(spans: Spans, order: Order) -> Array:
    """Mark the steps for which a wrapper span records that approval was refused."""
    parts = spans.parts
    if not len(refusals := np.flatnonzero(spans.flags("refuses"))):
        return np.zeros(len(order.run), bool)
    span_of_row = first_in_each(spans.row, len(spans.row_numbers), refusals)
    span_of_part = span_of_row[spans.row_numbers.searchsorted(numbers(parts["row"]))]
    (ids,) = codes(parts["call_id"])
    refused = key_of(follow(spans.run, span_of_part), ids)[span_of_part != NONE]
    return np.asarray(np.isin(key_of(order.run, follow(ids, order.request)), refused) & (order.request != NONE))


def ending_names(ends: Array) -> Column:
    return pa.array([end.name.lower() for end in End]).take(column_of(ends, ends == End.UNKNOWN))


def without_empty(texts: Column) -> Column:
    return pc.if_else(pc.equal(texts, ""), None, texts)
