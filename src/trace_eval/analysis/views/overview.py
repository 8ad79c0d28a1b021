"""Builds the result of `analyze`: totals, figures by tool, model and agent, and the problems."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import chain
from typing import Any, TypeAlias

import msgspec

from trace_eval.analysis.database import query_text
from trace_eval.analysis.learning.learner import learning_figures
from trace_eval.analysis.result import Analysis, single_statement
from trace_eval.analysis.review_sample import review_figures
from trace_eval.analysis.rule_errors import errors_as_data
from trace_eval.analysis.selection import UNTIMED
from trace_eval.analysis.unread import unread_account
from trace_eval.analysis.views.stated_totals import stated_totals
from trace_eval.cache.entries import building, is_cached

Figures: TypeAlias = dict[str, list[dict[str, Any]]]

_FIGURES = "figures.msgpack"
_TIMES = ("first_started_at", "last_started_at", "first_seen", "last_seen", "decided_at")
_PERCENTILES = ("p50", "p90", "p99", "max")
_ABOUT_INPUT = (
    "incomplete_runs",
    "unfinished_runs",
    "runs_without_content",
    "runs_with_unknown_llm_calls",
    "runs_with_unknown_tool_calls",
    "cut_spans",
    "unpriced_calls",
    "unpriced_models",
    "calls_without_tokens",
)


def overview(analysis: Analysis, by: str | None = None) -> dict[str, Any]:
    result: dict[str, Any] = _cached_figures(analysis)
    summary = result["summary"] = result["summary"][0]
    for name in ("cost_percentiles", "latency_percentiles"):
        summary[name] = summary[name] and dict(zip(_PERCENTILES, summary[name], strict=True))
    summary["estimated"] = analysis.records(query_text("reports/estimates"))[0] if summary["sampled_runs"] else None
    result["input"] = input_account(analysis) | {name: summary[name] for name in _ABOUT_INPUT}
    result["input"]["stated_totals"] = stated_totals(analysis)
    result["rule_errors"] = errors_as_data(analysis.rule_errors)
    result["unread"] = unread_account(result["unread"])
    result["review"] = next(iter(result["review"]), None)
    result["failure_rate"] = result["review"] and result["review"].pop("failure_rate")
    result["learning"] = learning_figures(analysis.judged)
    if by:
        with analysis.explained("--by", by):
            query = single_statement(query_text("reports/runs_by").replace("({column})", f"(\n{by}\n)"))
            result["by"] = {"column": by, "groups": analysis.records(query)}
    return result


def _cached_figures(analysis: Analysis) -> Figures:
    entry = analysis.report_entry
    if entry and is_cached(entry):
        figures = msgspec.msgpack.decode((entry / _FIGURES).read_bytes(), type=Figures)
        # MessagePack has no time without a zone, so those come back as text.
        for row in chain(figures["summary"], figures["problems"]):
            row.update({name: datetime.fromisoformat(row[name]) for name in _TIMES if row.get(name)})
        return figures
    figures = _figures(analysis)
    if entry:
        with building(entry) as folder:
            (folder / _FIGURES).write_bytes(msgspec.msgpack.encode(figures))
    return figures


def _figures(analysis: Analysis) -> Figures:
    usage_by = query_text("reports/usage_by")
    queries = {
        "summary": query_text("reports/summary"),
        "problems": "FROM problems",
        "unread": query_text("reports/unread"),
        "tools": query_text("reports/tools"),
        "models": usage_by.replace("{column}", "model"),
        "agents": usage_by.replace("{column}", "agent"),
    }

    def rows_of(query: str) -> list[dict[str, Any]]:
        with analysis.session() as session:
            return session.records(query)

    with ThreadPoolExecutor(2) as pool:
        figures = dict(zip(queries, pool.map(rows_of, queries.values()), strict=True))
    return figures | {"review": [review] if (review := review_figures(analysis)) else []}


def input_account(analysis: Analysis) -> dict[str, Any]:
    """Count the input that was read, and list what was skipped or ignored."""
    inputs, links = analysis.inputs, analysis.links
    return {
        "files": inputs.files,
        "bytes": sum(segment.size for segment in inputs.segments),
        "new_bytes": inputs.bytes_read,
        "spans": links.spans,
        "duplicate_spans": sum(segment.spans for segment in inputs.segments) - links.spans,
        "spans_not_understood": links.spans_not_understood,
        "other_traces": links.other_traces,
        "logs": sum(segment.logs for segment in inputs.segments),
        "other_logs": sum(segment.other_logs for segment in inputs.segments),
        "skipped_count": sum(unread.count for unread in inputs.skipped),
        "skipped": msgspec.to_builtins(inputs.skipped),
        "untimed_runs": len(analysis.untimed),
        "ignored": msgspec.to_builtins(inputs.ignored),
    }


def severity_gate(result: dict[str, Any], severity: int) -> dict[str, Any]:
    """Fail if an open problem reaches `severity`. Otherwise pass, unless the rules could not read everything."""
    about = result["input"]
    severe = [problem for problem in result["problems"] if problem["severity"] >= severity]
    if serious := [problem for problem in severe if problem["status"] in ("open", "returned")]:
        return {"verdict": "failed", "reason": f"problems of severity {severity} or more: {len(serious):,}"}
    gaps = {
        "unreadable lines or files": about["skipped_count"],
        UNTIMED: about["untimed_runs"],
        "runs with missing spans": about["incomplete_runs"],
        "runs still under way": about["unfinished_runs"],
    }
    counts = ", ".join(f"{name}: {count:,}" for name, count in gaps.items() if count)
    missing = "; ".join(filter(None, [counts, *(gap["message"] for gap in (result["unread"], *result["rule_errors"]))]))
    if missing or not result["summary"]["runs"]:
        return {"verdict": "inconclusive", "reason": missing or "no runs"}
    muted = f", apart from muted or resolved problems: {len(severe):,}" if severe else ""
    return {"verdict": "passed", "reason": f"no finding of severity {severity} or more{muted}"}
