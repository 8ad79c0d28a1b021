"""Lays out the result of `analyze`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from trace_eval.analysis.taxonomy import CONTRAST
from trace_eval.report import figures as f
from trace_eval.report.commands import show_command
from trace_eval.report.diagnosis import diagnoses_blocks
from trace_eval.report.document import Block, Code, Document, Facts, Heading, Item, Paragraph, Table
from trace_eval.report.learning import learning_blocks
from trace_eval.report.review import failure_rate_text, sample_blocks, work_blocks
from trace_eval.report.rule_errors import rule_error_blocks, unread_blocks
from trace_eval.report.stated_totals import stated_totals_notes

_MAX_ROWS = 10


def overview_document(result: dict[str, Any], paths: Sequence[str], top: int) -> Document:
    summary = result["summary"]
    title = f.counted(summary["runs"], "run") + " observed" * bool(summary["estimated"])
    if summary["sessions"]:
        title += f", {f.counted(summary['sessions'], 'session')}"
    if first := summary["first_started_at"]:
        period = dict.fromkeys([f.moment(first), f.moment(summary["last_started_at"])])
        title += f", {' to '.join(period)} UTC"
    blocks = rule_error_blocks(result["rule_errors"]) + unread_blocks(result["unread"])
    if summary["runs"]:
        blocks += [*_totals(summary), *_estimates(summary), *_review(result)]
        blocks += [*learning_blocks(result["learning"]), *_problems(result, paths, top), *_breakdowns(result)]
        blocks += asked_blocks(result, paths)
    blocks += [Heading("Input"), *input_notes(result["input"]), *gate_blocks(result)]
    return Document(title, blocks)


def asked_blocks(result: Mapping[str, Any], paths: Sequence[str]) -> Iterator[Block]:
    """Lays out the sections that --by and --diagnose add."""
    if by := result.get("by"):
        yield from _groups(by)
    if result.get("diagnoses"):
        yield Heading("Diagnoses")
        yield from diagnoses_blocks(
            result["diagnoses"], result["problems"], result["model"], lambda run_id: show_command(run_id, paths)
        )


def gate_blocks(result: Mapping[str, Any]) -> Iterator[Block]:
    if gate := result.get("gate"):
        yield Heading("Gate")
        yield Paragraph(f"{gate['verdict']}: {gate['reason']}", f.verdict_tone(gate["verdict"]))


def _totals(summary: dict[str, Any]) -> Iterator[Block]:
    def total(name: str, missing: str) -> str:
        value = summary[name]
        return "unknown" if value is None else f"{'at least ' if summary[missing] else ''}{value:,}"

    tools = total("tool_calls", "runs_with_unknown_tool_calls")
    if failed := summary["failed_tool_calls"]:
        tools += f", of which {failed:,} failed ({f.percent(failed, summary['tool_calls'])})"
    tokens = total("input_tokens", "calls_without_tokens")
    if summary["input_tokens"] is not None:
        cache = [
            f"{summary[f'cache_{key}_tokens']:,} cache {key}"
            for key in ("read", "write")
            if summary[f"cache_{key}_tokens"]
        ]
        tokens += f" in ({', '.join(cache)})" if cache else " in"
        tokens += f", {f.count(summary['output_tokens'])} out"
        tokens += f" ({summary['reasoning_tokens']:,} reasoning)" if summary["reasoning_tokens"] else ""
    cost = "unknown" if summary["cost_usd"] is None else f.dollars(summary["cost_usd"])
    if unpriced := summary["unpriced_calls"]:
        cost = f"{'' if summary['cost_usd'] is None else 'at least '}{cost}, {f.counted(unpriced, 'call')} unpriced"
    facts = [("Model calls", total("llm_calls", "runs_with_unknown_llm_calls")), ("Tool calls", tools)]
    facts += [("Tokens", tokens), ("Cost", cost)]
    endings = {ending: summary[f"{ending}_runs"] for ending in ("crashed", "paused", "cancelled", "filtered")}
    if any(endings.values()):
        facts.append(("Runs that stopped", ", ".join(f"{runs:,} {name}" for name, runs in endings.items() if runs)))
    if summary["passed_runs"] or summary["failed_runs"]:
        facts.append(("Outcomes", f"{summary['passed_runs']:,} passed, {summary['failed_runs']:,} failed"))
    yield Facts(facts)

    spreads = [("Cost", summary["cost_percentiles"], f.dollars), ("Latency", summary["latency_percentiles"], f.seconds)]
    if rows := [[name, *map(show, values.values())] for name, values, show in spreads if values]:
        yield Table(["Per run", "p50", "p90", "p99", "max"], rows)


def _estimates(summary: dict[str, Any]) -> Iterator[Block]:
    if not (estimated := summary["estimated"]):
        return
    yield Paragraph("Traffic was sampled. Figures are of the observed runs, unless they say estimated.", "warning")
    names = {"runs": "Runs", "llm_calls": "Model calls", "tool_calls": "Tool calls"}
    names |= {"input_tokens": "Tokens in", "output_tokens": "Tokens out", "failed_runs": "Failed runs"}
    rows = [[name, f.count(summary[key]), f.count(estimated[key])] for key, name in names.items() if summary[key]]
    if summary["cost_usd"] is not None:
        rows.append(["Cost", *(f.dollars(one["cost_usd"], summary["unpriced_calls"]) for one in (summary, estimated))])
    yield Table(["Total", "Observed", "Estimated"], rows)


def _review(result: dict[str, Any]) -> Iterator[Block]:
    if result["review"]:
        yield Heading(f"Review: {failure_rate_text(result['failure_rate'], result['review']['runs'])}")
        yield from sample_blocks(result["review"])
    if "work" in result:
        yield from work_blocks(result["work"], None if "diagnoses" in result else result["model"])


def affected_runs(problem: dict[str, Any], runs: int, estimated_runs: float) -> str:
    """Describes how many runs have a problem.

    If runs were sampled, or only a sample was reviewed, the share is estimated, as the observed one is biased.
    """
    observed = f.counted(problem["runs"], "run")
    if (among := problem["among_runs"]) and among < estimated_runs:
        return f"{observed} observed ({f.percent(problem['estimated_runs'], among)} of the runs that reviews cover)"
    if estimated_runs == runs and problem["estimated_runs"] == problem["runs"]:
        return f"{observed} ({f.percent(problem['runs'], runs)})"
    share = f.percent(problem["estimated_runs"], estimated_runs)
    return f"{observed} observed, {problem['estimated_runs']:,.0f} estimated ({share})"


def _problems(result: dict[str, Any], paths: Sequence[str], top: int) -> Iterator[Block]:
    problems, runs = result["problems"], result["summary"]["runs"]
    yield Heading(f"Problems: the top {top} of {len(problems):,}" if len(problems) > top else "Problems")
    if not problems:
        is_whole = not result["unread"]["runs"] and not result["rule_errors"]
        yield (
            Paragraph("None found.", "good") if is_whole else Paragraph("None in what the rules could read.", "warning")
        )
    several_agents = len({problem["agent"] for problem in problems}) > 1
    for rank, problem in enumerate(problems[:top], 1):
        about = [
            f"severity {problem['severity']}",
            affected_runs(problem, runs, (result["summary"]["estimated"] or result["summary"])["runs"]),
        ]
        if problem["cost_usd"] is not None:
            about.append(f.dollars(problem["cost_usd"], problem["unpriced_calls"]))
        about += [f.one_line(problem["agent"], 30) or "several agents"] * several_agents + [problem["problem_id"]]
        about += [f"from {origin_of(problem)}"] * (problem["source"] == "llm")
        about += [problem["status"]] * (problem["status"] != "open")
        details: list[Block] = [Paragraph(" · ".join(about))]
        if problem["evidence"]:
            details.append(Paragraph(f"“{f.one_line(problem['evidence'], 140)}”", "quiet"))
        details.append(Code(show_command(problem["example_run_id"], paths)))
        yield Item(f"{rank}.", f.one_line(problem["title"], 150), details, f.severity_tone(problem["severity"]))


def origin_of(problem: Mapping[str, Any]) -> str:
    """Says what found a problem."""
    if problem["source"] == "rules" and problem["category"] != CONTRAST:
        return f"rule {problem['rule']}"
    return "notes on labels" if problem["rule"] == "note" else str(problem["rule"])


def _breakdowns(result: dict[str, Any]) -> Iterator[Block]:
    yield from _table(
        result["tools"],
        ["Tool", "Calls", "Failed", "p50", "p90"],
        lambda row: [
            f.count(row["calls"]),
            f.count(row["failed_calls"]),
            f.seconds(row["p50_s"]),
            f.seconds(row["p90_s"]),
        ],
    )
    for name, rows, even_alone in (("Model", result["models"], True), ("Agent", result["agents"], False)):
        if len(rows) > 1 or (even_alone and rows and rows[0]["name"]):
            yield from _table(
                rows,
                [name, "Calls", "Tokens in", "Tokens out", "Cost"],
                lambda row: [
                    *(f.count(row[key]) for key in ("llm_calls", "input_tokens", "output_tokens")),
                    f.dollars(row["cost_usd"], row["unpriced_calls"]),
                ],
            )


def _groups(by: dict[str, Any]) -> Iterator[Block]:
    yield from _table(
        by["groups"],
        [by["column"], "Runs", "Flagged", "Failed", "Cost", "p50", "p90"],
        lambda row: [
            *(f.count(row[key]) for key in ("runs", "runs_with_findings", "failed_runs")),
            f.dollars(row["cost_usd"], row["unpriced_calls"]),
            f.seconds(row["p50_s"]),
            f.seconds(row["p90_s"]),
        ],
        limit=5 * _MAX_ROWS,
    )


def _table(
    rows: list[dict[str, Any]], columns: list[str], cells: Callable[[dict[str, Any]], list[str]], limit: int = _MAX_ROWS
) -> Iterator[Block]:
    if not rows:
        return
    lines = [[f.one_line(row["name"], 80) or "(unknown)", *cells(row)] for row in rows[:limit]]
    known = [index for index in range(len(columns)) if any(line[index] != f.UNKNOWN for line in lines)]
    if len(rows) > limit:
        lines.append([f"and {len(rows) - limit:,} more", *[""] * (len(columns) - 1)])
    yield Table([columns[index] for index in known], [[line[index] for index in known] for line in lines])


def input_notes(about: dict[str, Any]) -> Iterator[Block]:
    """Lays out what was read, and each reason why the figures may be incomplete."""
    yield Paragraph(f"{f.counted(about['spans'], 'span')} from {f.counted(about['files'], 'file')}.")
    models = ", ".join(f.one_line(name, 60) for name in about.get("unpriced_models", [])[:_MAX_ROWS])
    notes = [
        ("duplicate_spans", "span", "read more than once, and counted once"),
        ("other_traces", "trace", "with no model, tool or agent work, not counted as runs"),
        ("spans_not_understood", "span", "with no model, tool or agent attributes that are understood"),
        ("other_logs", "log record", "with no message content, not used"),
        ("incomplete_runs", "run", "incomplete: a span is missing"),
        ("untimed_runs", "run", "with no time, left out of the period"),
        ("unfinished_runs", "run", "perhaps still under way"),
        ("runs_without_content", "run", "recorded without message content"),
        ("cut_spans", "span", "cut short by the sender's limit on attributes"),
        ("calls_without_tokens", "model call", "without token counts"),
    ]
    for key, noun, note in notes:
        if about.get(key):
            yield Paragraph(f"{f.counted(about[key], noun)} {note}.", "quiet")
    if models:
        yield Paragraph(f"Not fully priced: {models}. Add your prices to .trace-eval/prices.yaml.", "warning")
    yield from stated_totals_notes(about.get("stated_totals", []))
    if about["ignored"]:
        yield Paragraph(f"{f.counted(len(about['ignored']), 'file')} passed over as not traces.", "quiet")
    if about["skipped"]:
        yield Paragraph(f"Unreadable lines or files, left out of all figures: {about['skipped_count']:,}.", "warning")
