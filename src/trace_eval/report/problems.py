"""Lays out the results of `problems`."""

from collections.abc import Iterator, Sequence
from typing import Any

from trace_eval.report import figures as f
from trace_eval.report.commands import command_line, show_command
from trace_eval.report.document import Block, Code, Document, Facts, Heading, Item, Paragraph, Table
from trace_eval.report.overview import affected_runs, origin_of
from trace_eval.report.rule_errors import rule_error_blocks, unread_blocks

_SHOWN_SHARES = 14


def list_document(result: dict[str, Any], paths: Sequence[str]) -> Document:
    problems = result["problems"]
    blocks = rule_error_blocks(result["rule_errors"]) + unread_blocks(result["unread"])
    blocks += [_entry(problem, result["runs"], result["estimated_runs"]) for problem in problems]
    if problems:
        blocks.append(Code(command_line(f"problems show {problems[0]['problem_id']}", paths)))
    if result["hidden"]:
        blocks.append(Paragraph(f"{f.counted(result['hidden'], 'problem')} muted or resolved; see --all.", "quiet"))
    if gate := result.get("gate"):
        blocks += [Heading("Gate"), Paragraph(f"{gate['verdict']}: {gate['reason']}", f.verdict_tone(gate["verdict"]))]
    return Document(f"{f.counted(len(problems), 'problem')} in {f.counted(result['runs'], 'run')}", blocks)


def _entry(problem: dict[str, Any], runs: int, estimated_runs: float) -> Item:
    about = [problem["status"]] * (problem["status"] != "open") + [
        f"severity {problem['severity']}",
        affected_runs(problem, runs, estimated_runs),
    ]
    if problem["cost_usd"] is not None:
        about.append(f.dollars(problem["cost_usd"], problem["unpriced_calls"]))
    about.append(f.one_line(problem["agent"], 30) or "several agents")
    about += [f"from {origin_of(problem)}"] * (problem["source"] == "llm")
    details = [Paragraph(" · ".join(about))]
    if problem["first_seen"]:
        seen = f"first seen {f.moment(problem['first_seen'])}, last {f.moment(problem['last_seen'])} UTC"
        details.append(Paragraph(seen, "quiet"))
    tone = f.severity_tone(problem["severity"]) if problem["status"] in ("open", "returned") else "quiet"
    return Item(problem["problem_id"], f.one_line(problem["title"], 150), details, tone)


def problem_document(result: dict[str, Any], paths: Sequence[str]) -> Document:
    problem = result["problem"]
    status = problem["status"]
    if problem["decided_at"]:
        status += f"{'; resolved' if status == 'returned' else ''} on {f.moment(problem['decided_at'])} UTC"
    facts = {
        "Status": status,
        "Note": problem["note"],
        "Category": f"{problem['category']} ({origin_of(problem)})",
        "Severity": str(problem["severity"]),
        "Runs": f.count(problem["runs"]),
        "Estimated": problem["estimated_runs"] != problem["runs"]
        and f"{problem['estimated_runs']:,.0f} runs in all; the other figures are observed",
        "Their cost": problem["cost_usd"] is not None and f.dollars(problem["cost_usd"], problem["unpriced_calls"]),
        "First seen": problem["first_seen"] and f"{f.moment(problem['first_seen'])} UTC",
        "Last seen": problem["last_seen"] and f"{f.moment(problem['last_seen'])} UTC",
        "Evidence": problem["evidence"] and f"“{f.one_line(problem['evidence'], 300)}”",
        "Detail": f.one_line(problem["detail"], 300),
        "Fix": problem["fix"],
    }
    blocks: list[Block] = [Facts([(label, value) for label, value in facts.items() if value]), *_shares(result)]
    rows = [
        [f.short_id(run["run_id"]), f.moment(run["started_at"]), f.count(run["step"]), str(run["severity"])]
        for run in result["runs"]
    ]
    blocks.append(Table(["Latest runs", "Started", "Step", "Severity"], rows))
    if result["contrasts"]:
        blocks.append(Heading("Beside other runs of the same task"))
    for contrast in result["contrasts"]:
        place = f"{f.short_id(contrast['run_id'])}, step {f.count(contrast['step'])}"
        blocks.append(Item("-", place, [Paragraph(f.one_line(contrast["evidence"], 400), "quiet")]))
    blocks.append(Code(show_command(problem["example_run_id"], paths)))
    return Document(f"{problem['problem_id']}: {f.one_line(problem['title'], 150)}", blocks)


def _shares(result: dict[str, Any]) -> Iterator[Block]:
    for name, rows in (
        ("Day", result["days"][-_SHOWN_SHARES:]),
        ("Version", result["versions"][-_SHOWN_SHARES:]),
        ("Agent", result["agents"][:_SHOWN_SHARES]),
    ):
        if len(rows) > 1:
            lines = [
                [f.one_line(name, 50), f.count(runs), f.count(of), f.percent(runs, of)]
                for name, runs, of in (row.values() for row in rows)
            ]
            yield Table([name, "Runs", "Of", "Share"], lines)
