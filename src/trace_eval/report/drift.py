"""Lays out the result of `drift`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from trace_eval.gate.drift.results import (
    Cause,
    Change,
    ChangePoint,
    Difference,
    DriftResult,
    SideSummary,
    SpendSplit,
)
from trace_eval.report import drift_wording as words
from trace_eval.report import figures as f
from trace_eval.report.document import Block, Code, Document, Facts, Heading, Item, Paragraph, Table

_LISTED = 15
_SPEND_PARTS = {"volume": "Volume", "mix": "Mix", "model": "Model", "tokens": "Tokens", "cache": "Cache hits"}


def drift_document(result: DriftResult) -> Document:
    return Document(f"Drift: {result.verdict}", list(drift_blocks(result)))


def drift_blocks(result: DriftResult) -> Iterator[Block]:
    yield Paragraph(f"{result.reason[0].upper()}{result.reason[1:]}.", f.verdict_tone(result.verdict))
    if repeats := result.repeats_needed:
        too = ", in the baseline too" if result.baseline and result.baseline.runs < (result.runs_needed or 0) else ""
        yield Paragraph(f"A verdict needs about {f.counted(repeats, 'repeat')} of each task{too}.")
    elif needed := result.runs_needed:
        yield Paragraph(f"A verdict needs about {needed:,} runs{'' if result.mode == 'over_time' else ' a side'}.")
    sides = {"Baseline": result.baseline, "Current": result.current}
    facts = [(name, _side(side)) for name, side in sides.items() if side]
    yield Facts(facts + ([("Paired", f.counted(result.paired_tasks, "task"))] if result.paired_tasks else []))
    if result.mode == "exact":
        yield from _differences(result)
        yield from _causes(result.causes)
    elif points := result.change_points:
        for point in points:
            runs = f"{point.runs_before:,} runs before, {point.runs_after:,} after"
            yield Heading(f"{f.moment(point.at)} UTC: {point.verdict} ({runs})")
            yield from _comparison(point, point is points[-1])
    else:
        yield from _comparison(result, True)
    if result.diagnosis:
        from trace_eval.report.diagnosis import change_blocks

        yield from change_blocks(result.diagnosis)
    if result.notes:
        yield Heading("Notes")
        yield from (Paragraph(note, "quiet") for note in result.notes)


def _side(side: SideSummary) -> str:
    parts = [side.name, f.counted(side.runs, "run"), f.counted(side.tasks, "task") if side.tasks else None]
    if side.estimated_runs:
        parts.append(f"sampled from about {side.estimated_runs:,}")
    if side.last_run:
        parts.append(f"up to {f.moment(side.last_run)}")
    return " · ".join(filter(None, parts))


def _comparison(result: DriftResult | ChangePoint, explain: bool) -> Iterator[Block]:
    measures = result.measures
    if any(one.interval for one in measures):
        worse = {(one.measure, one.subject) for one in measures if one.status == "regressed" and not one.agent}
        rows = [_cells(one) for one in measures if not (one.agent and (one.measure, one.subject) in worse)]
        rows += [_cells(one.unpaired, ", unpaired runs") for one in measures if one.unpaired]
        yield Table(["", "Before", "After", "Change", "Interval", ""], rows, (0, 5))
        if explain:
            yield Paragraph("Figures are like for like; cost, tokens and latency are a typical run's.", "quiet")
        for one in measures:
            if one.status == "inconclusive" and not one.runs_needed:
                yield Paragraph(f"{words.label(one)}: {one.reason}.", "warning")
            elif one.status == "not_measured" and one.measure == "reviewed_failure_rate":
                yield Paragraph(f"{words.label(one)}: {one.reason}.", "quiet")
            if one.effective_runs and one.interval:
                before, after = one.effective_runs
                worth = f"its samples are worth {before:,.0f} random runs before, and {after:,.0f} after"
                yield Paragraph(f"{words.label(one)}: {worth}.", "quiet")
    if agents := list(dict.fromkeys(one.agent for one in measures if one.agent)):
        yield Paragraph(f"Agents that are worse on their own: {f.one_line(', '.join(agents))}", "quiet")
    if examples := [run_id for one in measures for run_id in one.examples[:2]]:
        yield Paragraph(f"Worst runs: {_ids(examples)}", "quiet")
    if others := [one for one in result.changes if one not in measures]:
        yield Heading("What else changed")
        yield from (Item(f"{rank}.", words.sentence(one), _about(one)) for rank, one in enumerate(others[:_LISTED], 1))
        yield from _more(len(others))
    yield from _causes(result.causes)
    if (spend := result.spend) and result.changes and abs(spend.change) > 0.02 * spend.before:
        about = "about " if spend.estimated else ""
        yield Heading(f"Spend: {about}{f.dollars(spend.before)} → {f.dollars(spend.after)}")
        yield Table(list(_SPEND_PARTS.values()), [[_signed_dollars(spend[part], spend) for part in _SPEND_PARTS]], ())


def _cells(row: Change, of_which: str = "") -> list[str]:
    name = words.label(row) + of_which + (f" ({f.one_line(row.agent, 40)})" if row.agent else "")
    levels = [words.level(row, row.before), words.level(row, row.after)]
    return [
        name,
        *levels,
        words.change(row),
        words.interval(row),
        "worse" if of_which else row.status.replace("_", " "),
    ]


def _signed_dollars(value: float, spend: SpendSplit) -> str:
    if abs(value) < 0.001 * max(spend.before, spend.after):
        return "$0"
    return ("-" if value < 0 else "+") + f.dollars(abs(value))


def _ids(run_ids: Sequence[str]) -> str:
    return ", ".join(f.short_id(run_id) for run_id in list(dict.fromkeys(run_ids))[:3])


def _about(entry: Change | Difference | Cause, *more: str) -> list[Block]:
    examples = f"see {_ids(entry.examples)}" if entry.examples else None
    line = " · ".join(filter(None, [f.one_line(entry.agent, 40), *more, examples]))
    return [Paragraph(line, "quiet")] if line else []


def _more(total: int) -> Iterator[Block]:
    if total > _LISTED:
        yield Paragraph(f"And {total - _LISTED:,} more; --format json has them all.", "quiet")


def _causes(causes: Sequence[Cause]) -> Iterator[Block]:
    if causes:
        yield Heading("What differs")
    for rank, cause in enumerate(causes[:_LISTED], 1):
        sides = [words.figure(cause.figure, value) for value in (cause.before, cause.after) if cause.figure]
        details = _about(cause, f"{' → '.join(sides)} a run" if sides else "")
        if cause.diff:
            details.append(_code(cause.diff))
        elif cause.kind == "system_prompt":
            details.append(Paragraph("A baseline saved with --content would show the diff.", "quiet"))
        yield Item(f"{rank}.", f.one_line(cause.summary, 300), details)
    yield from _more(len(causes))


def _code(text: str) -> Code:
    return Code("\n".join(line if len(line) <= 500 else f"{line[:499]}…" for line in text.split("\n")))


def _differences(result: DriftResult) -> Iterator[Block]:
    differences = [one for one in result.changes if isinstance(one, Difference)]
    by_task = [(key, list(own)) for key, own in groupby(differences, lambda one: (one.agent, one.task))]
    if by_task:
        yield Heading("Tasks that differ")
    for rank, ((_, task), changes) in enumerate(by_task[:_LISTED], 1):
        details = _about(changes[0])
        for change in changes[:5]:
            details.append(Paragraph(f.one_line(change.summary, 400)))
            if change.measure in ("tool_arguments", "answer_similarity"):
                shown = [
                    f"{sign} {f.one_line(text, 400)}"
                    for sign, text in (("-", change.before), ("+", change.after))
                    if text
                ]
                details += [Code("\n".join(shown))] if shown else []
        yield Item(f"{rank}.", f.one_line(task, 100), details, "bad")
    yield from _more(len(by_task))
    if unknown := [one for one in result.tasks if one.status == "inconclusive"]:
        yield Heading("Not compared")
        yield from (Paragraph(f"{f.one_line(one.task, 100)}: {one.reason}") for one in unknown[:_LISTED])
        yield from _more(len(unknown))
