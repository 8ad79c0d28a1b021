"""Lays out the results of `check` and `judge calibrate`."""

from collections.abc import Iterator, Sequence

from trace_eval.base.json_types import Json
from trace_eval.gate.checks.results import CheckResult, Evaluation
from trace_eval.report.document import Block, Document, Facts, Heading, Item, Paragraph, Table
from trace_eval.report.figures import UNKNOWN, count, counted, dollars, one_line, percent, short_id, verdict_tone
from trace_eval.report.junit import JUnitCase, JUnitSuite

_WORDS = {"passed": "passed", "failed": "failed", "inconclusive": "no verdict"}
# These limits keep a report within the 65,536 characters of a pull-request comment.
_MOST_ROWS, _MOST_DETAILED = 100, 20
_RUNS_IN_JUNIT = 100


def checks_document(evaluation: Evaluation, examples: int = 3) -> Document:
    results = sorted(evaluation.checks, key=lambda one: ("failed", "inconclusive", "passed").index(one.verdict))
    blocks: list[Block] = [Paragraph(f"{evaluation.reason}.", verdict_tone(evaluation.verdict))]
    rows = [_cells(result) for result in results[:_MOST_ROWS]]
    blocks.append(Table(["Verdict", "Check", "Passed", "Failed", "Unknown"], rows, (0, 1)))
    detailed = [result for result in results if result.verdict != "passed" or result.note or result.unread]
    if detailed:
        blocks.append(Heading("Details"))
        blocks += [_details(result, examples) for result in detailed[:_MOST_DETAILED]]
    if len(results) > _MOST_ROWS or len(detailed) > _MOST_DETAILED:
        blocks.append(Paragraph("Some checks are left out here; --format json has them all.", "quiet"))
    blocks += _spending(evaluation.judge)
    return Document(f"Checks: {_WORDS[evaluation.verdict]}", blocks)


def _cells(result: CheckResult) -> list[str]:
    check, counts = result.check, result.counts
    needed = f" (needs {check.pass_rate * 100:g}%)" if check.pass_rate < 1 else ""
    figures = counts["passed"], counts["failed"], counts["not_measurable"] + counts["crashed"] + len(result.unread)
    return [_WORDS[result.verdict], one_line(check.name, 120) + needed, *map(count, figures)]


def _details(result: CheckResult, examples: int) -> Item:
    lines: list[Block] = [Paragraph(f"{result.reason} ({result.check.source})", "quiet")]
    if result.note:
        lines.append(Paragraph(result.note, "warning"))
    if pairs := list(_examples(result, examples)):
        lines.append(Facts(pairs))
    label = {"passed": "note", "failed": "FAIL", "inconclusive": "OPEN"}[result.verdict]
    return Item(label, one_line(result.check.name, 200), lines, verdict_tone(result.verdict))


def _examples(result: CheckResult, examples: int) -> Iterator[tuple[str, str]]:
    """Yields the commonest reasons for each outcome other than a pass, each with one example run."""
    groups: dict[str, dict[str, list[str]]] = {"failed": {}, "crashed": {}, "not_measurable": {}}
    for id, mark in result.unmet:
        groups[mark.outcome].setdefault(mark.reason, []).append(id)
    for outcome, reasons in groups.items():
        prefix = "" if outcome == "failed" else f"{outcome.replace('_', ' ')}: "
        for reason, ids in sorted(reasons.items(), key=lambda group: -len(group[1]))[:examples]:
            others = f" (and {counted(len(ids) - 1, 'more run')})" if len(ids) > 1 else ""
            yield one_line(short_id(ids[0]), 40), f"{prefix}{one_line(reason, 240)}{others}"


def _spending(judge: Json | None) -> Sequence[Block]:
    if not judge:
        return []
    cost = dollars(judge["cost_usd"], judge["unpriced_calls"])
    calls = f"{counted(judge['calls'], 'call')}, {judge['cached']:,} answered before"
    return [Paragraph(f"Judged by {judge['model']}: {calls}, {cost}.", "quiet")]


def checks_suites(evaluation: Evaluation) -> list[JUnitSuite]:
    cases = []
    for result in evaluation.checks:
        unmet = result.unmet
        lines = [f"{id} {mark.outcome}: {mark.reason}" for id, mark in unmet[:_RUNS_IN_JUNIT]]
        if len(unmet) > _RUNS_IN_JUNIT:
            lines.append(f"and {len(unmet) - _RUNS_IN_JUNIT:,} more")
        details = "\n".join(filter(None, [result.check.source, result.note, *lines]))
        cases.append(JUnitCase(result.check.name, result.verdict, result.reason, details))
    if evaluation.left_out:
        cases.append(JUnitCase("all input is read", "inconclusive", evaluation.left_out))
    return [JUnitSuite("checks", cases)]


def calibration_document(result: Json) -> Document:
    matrix = result["confusion"]
    kappa = UNKNOWN if result["kappa"] is None else f"{result['kappa']:.2f}"
    blocks: list[Block] = [
        Paragraph(f"{result['reason']}.", verdict_tone(result["verdict"])),
        Facts(
            [
                ("Check", one_line(result["check"])),
                *([("Labels", f"the score {one_line(result['score'])}")] if result["score"] else []),
                ("True positive rate", _rate(result["true_positive_rate"])),
                ("True negative rate", _rate(result["true_negative_rate"])),
                ("Agreement", _rate(result["agreement"])),
                ("Cohen's kappa", kappa),
            ]
        ),
        Table(
            ["", "Judged pass", "Judged fail"],
            [
                ["Labelled pass", count(matrix["true_positives"]), count(matrix["false_negatives"])],
                ["Labelled fail", count(matrix["false_positives"]), count(matrix["true_negatives"])],
            ],
        ),
    ]
    for title, key in (("Disagreements", "disagreements"), ("Not judged", "unjudged"), ("Left out", "left_out")):
        if cases := result[key]:
            pairs = [
                (one_line(short_id(case["id"]), 30), f"labelled {case['label']}; {one_line(case['reason'], 300)}")
                for case in cases[:_MOST_DETAILED]
            ]
            blocks += [Heading(f"{title} ({len(cases):,})"), Facts(pairs)]
    return Document(f"Calibration: {_WORDS[result['verdict']]}", [*blocks, *_spending(result.get("judge"))])


def _rate(rate: Json) -> str:
    if not rate["of"]:
        return UNKNOWN
    bounds = f"95% interval {rate['low']:.0%} to {rate['high']:.0%}"
    return f"{percent(rate['count'], rate['of'])} ({rate['count']:,} of {rate['of']:,}; {bounds})"
