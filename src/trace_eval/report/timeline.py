"""Lays out the result of `show`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from trace_eval.analysis.rows import Finding, Run, Score, Step
from trace_eval.report import figures as f
from trace_eval.report.document import Block, Document, Facts, Heading, Item, Paragraph
from trace_eval.report.review import review_text
from trace_eval.report.rule_errors import rule_error_blocks
from trace_eval.spans.messages import CallType, Ending

_EXCERPT = 240


def timeline_document(result: dict[str, Any], *, full: bool) -> Document:
    if "run" in result:
        return Document(f"Run {result['run'].run_id}", list(_run(result, full)))
    session = result["session"]
    blocks: list[Block] = [Facts([("Runs", f.count(session["runs"])), *_totals(session)])]
    for detail in result["runs"]:
        blocks += [Heading(f"Run {detail['run'].run_id}"), *_run(detail, full)]
    return Document(f"Session {session['session_id']}", blocks)


def _totals(run: dict[str, Any]) -> list[tuple[str, str]]:
    calls = [(run["llm_calls"], "model call"), (run["tool_calls"], "tool call")]
    known = [
        ("Started", run["started_at"] and f"{f.moment(run['started_at'])} UTC, took {f.seconds(run['duration_s'])}"),
        ("Work", ", ".join(f.counted(number, noun) for number, noun in calls if number is not None)),
        ("Tokens", run["input_tokens"] and _tokens(run["input_tokens"], run["output_tokens"], run["reasoning_tokens"])),
        ("Cost", "unknown" if run["priced_usd"] is None else f.dollars(run["priced_usd"], run["unpriced_calls"])),
        ("Outcome", run["outcome"]),
        ("Spans", None if run["complete"] else "incomplete: a span is missing"),
    ]
    return [(label, value) for label, value in known if value]


def _run(detail: dict[str, Any], full: bool) -> Iterator[Block]:
    run: Run = detail["run"]
    steps: list[Step] = detail["steps"]
    found: list[Finding] = detail["findings"]

    def shown(text: str) -> str:
        return text if full else f.one_line(text, _EXCERPT)

    names = [("Agent", run.agent), ("Version", run.version), ("Session", run.session_id), ("User", run.user_id)]
    names.append(("Ending", None if run.ending == Ending.OK else run.ending))
    scores = [("Score", _score(score)) for score in detail["scores"]]
    scores += [("Review", review_text(review))] if (review := detail["review"]) else []
    yield Facts([(label, value) for label, value in names if value] + _totals(asdict(run)) + scores)
    yield from rule_error_blocks(detail["rule_errors"])
    yield from (_finding(finding) for finding in found if finding.step is None)

    findings: dict[int | None, list[Block]] = {}
    for finding in found:
        findings.setdefault(finding.step, []).append(_finding(finding))
    asked = defaultdict(list)
    for step in steps:
        asked[step.caused_by].append(step.name)
    for step in steps:
        details: list[Block] = []
        if step.input and not (step.kind == "llm" and step.step and steps[step.step - 1].kind == "user"):
            details.append(Paragraph(shown(step.input), "plain" if step.kind == "user" else "quiet"))
        if step.reasoning:
            details.append(Paragraph(f"thinks: {shown(step.reasoning)}", "quiet"))
        if step.ending not in (None, Ending.OK, Ending.FAILED):
            details.append(Paragraph(": ".join(filter(None, (step.ending, shown(step.error or "")))), "warning"))
        if step.failed:
            details.append(Paragraph(f"failed: {shown(step.error or 'no cause recorded')}", "bad"))
        elif step.output:
            details.append(Paragraph(("" if step.kind == "llm" else "-> ") + shown(step.output)))
        if step.kind == "llm" and not (step.output or step.failed) and (calls := asked[step.step]):
            details.append(Paragraph(f"calls {shown(', '.join(calls))}", "quiet"))
        details += findings.get(step.step, [])
        yield Item(str(step.step), _step_title(step, run), details, "bad" if step.failed else "plain")
    if run.output and not any(step.output == run.output for step in steps):
        yield Facts([("Answer", shown(run.output))])


def _step_title(step: Step, run: Run) -> str:
    parts = [" ".join(dict.fromkeys([step.kind, step.name]))]
    if step.is_side_call:
        parts.append(step.purpose)
    if step.call_type == CallType.PROVIDER:
        parts.append("run by the provider")
    if step.agent and step.agent != run.agent:
        parts.append(step.agent + (f" in step {step.parent_step}" if step.parent_step is not None else ""))
    if step.duration_s is not None:
        parts.append(f.seconds(step.duration_s))
    if step.input_tokens is not None:
        parts.append(_tokens(step.input_tokens, step.output_tokens, step.reasoning_tokens))
    if step.priced_usd is not None:
        parts.append(f.dollars(step.priced_usd, step.cost_usd is None))
    return " · ".join(parts)


def _tokens(sent: int, received: int | None, reasoning: int | None) -> str:
    return f"{f.count(sent)} in, {f.count(received)} out" + (f" ({f.count(reasoning)} reasoning)" if reasoning else "")


def _finding(finding: Finding) -> Item:
    details = [Paragraph(f"“{f.one_line(finding.evidence)}”", "quiet")] if finding.evidence else []
    if finding.detail:
        details.append(Paragraph(f.one_line(finding.detail), "quiet"))
    if finding.severity > 1 and finding.fix:
        details.append(Paragraph(f"Fix: {finding.fix}", "quiet"))
    title = f"{f.one_line(finding.title)} (severity {finding.severity}{', from review' * (finding.rule == 'review')})"
    return Item("!", title, details, f.severity_tone(finding.severity))


def _score(score: Score) -> str:
    value = score.label or {True: "pass", False: "fail", None: ""}[score.passed] or f"{score.value or 0:g}"
    return f"{score.name}: {value}{', by the judge' * (score.source == 'judge')}" + (
        f" ({f.one_line(score.comment)})" if score.comment else ""
    )
