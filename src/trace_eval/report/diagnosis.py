"""Lays out the result of `diagnose`. Other reports show a diagnosis with `diagnosis_blocks`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from trace_eval.diagnosis.results import DiagnoseResult, Diagnosis, Fix, Place
from trace_eval.llm.usage_report import ModelUsage
from trace_eval.report import figures as f
from trace_eval.report.commands import command_line
from trace_eval.report.document import Block, Code, Document, Facts, Heading, Item, Paragraph, Tone
from trace_eval.report.rule_errors import rule_error_blocks, unread_blocks

Data = Mapping[str, Any]
ShowCommand = Callable[[str], str]
"""This is a function that returns the command for showing a run."""

_VERIFIED_TONES: dict[str, Tone] = {"verified": "good", "refuted": "bad", "untested": "warning"}
_SOURCES = {"llm": "the model, checked against the trace", "review": "the review", "rules": "the rules"}
_FAILURES = {
    "refused": "refused",
    "cut_off": "cut off",
    "invalid": "rejected twice",
    "provider_error": "failed at the provider",
    "no_ruling": "gave no ruling",
    "over_budget": "did not fit --max-usd",
}


def diagnoses_document(result: DiagnoseResult, show: ShowCommand, paths: Sequence[str] = ()) -> Document:
    summary, blocks = result.summary, list(diagnoses_blocks(result.diagnoses, result.problems, result.model, show))
    if gaps := rule_error_blocks(result.rule_errors) + unread_blocks(result.unread):
        blocks[:0] = gaps
    elif not result.diagnoses:
        blocks.insert(0, Paragraph("No open problem is known.", "plain" if summary.runs_not_read else "good"))
    blocks += [Paragraph(f"Replays on {model_line(model)}", "quiet") for model in result.replay_models or ()]
    blocks += [Paragraph(f"Judged by {model_line(result.judge_model)}", "quiet")] if result.judge_model else []
    if left_out := summary.problems_left_out:
        blocks.append(Paragraph(f"Left out: {f.counted(left_out, 'more problem')}. Raise --top for more.", "quiet"))
    if summary.runs_not_read:
        not_read = f"No model has read {summary.runs_not_read:,} of {f.counted(summary.runs, 'run')}"
        blocks.append(Paragraph(f"{not_read}, and rules miss most wrong decisions.", "quiet"))
        blocks.append(Code(command_line("review", paths)))
    title = f.counted(summary.runs, "run")
    if result.problems:
        title += f", {f.counted(len(result.problems), 'problem')} diagnosed"
    return Document(title, blocks)


def diagnoses_blocks(
    diagnoses: Sequence[Diagnosis], problems: Sequence[Data], model: ModelUsage | None, show: ShowCommand
) -> Iterator[Block]:
    for rank, problem in enumerate(problems, 1):
        if own := [one for one in diagnoses if one.problem_id == problem["problem_id"]]:
            yield _problem(rank, problem, own, show)
    listed = {problem["problem_id"] for problem in problems}
    others = [one for one in diagnoses if one.problem_id not in listed]
    for one in others:
        if one.severity:
            details = [*diagnosis_blocks(one), Code(show(one.run_id))]
            title = f"Run {f.short_id(one.run_id)}, in which no rule found this"
            yield Item("!", title, details, f.severity_tone(one.severity))
    yield from _healthy([one for one in others if not one.severity])
    if model:
        yield Paragraph(model_line(model), "warning" if model.failures else "quiet")


def diagnosis_blocks(diagnosis: Diagnosis) -> Iterator[Block]:
    """Lays out the cause, the evidence and the fixes of one diagnosis."""
    source = _SOURCES[diagnosis.source]
    # A review gives no confidence for one issue.
    credit = source if diagnosis.source == "review" else f"{source}; confidence {diagnosis.confidence:.1f}"
    facts = [
        ("Cause", diagnosis.root_cause),
        (f"Step {diagnosis.step}", diagnosis.evidence and f"“{f.one_line(diagnosis.evidence, 300)}”"),
        *(("Also", _other_run(one)) for one in diagnosis.other_runs),
        ("Category", f"{diagnosis.category}, severity {diagnosis.severity}"),
        ("From", credit),
    ]
    yield Facts([(label, value) for label, value in facts if value])
    if diagnosis.note:
        yield Paragraph(f"Kept the diagnosis of {source}. {diagnosis.note}", "warning")
    yield from map(fix_item, diagnosis.fixes)


def change_blocks(explanation: Data) -> Iterator[Block]:
    """Lays out the result of `explain_change`."""
    yield Heading("Diagnosis")
    if explanation["root_cause"]:
        yield Facts([("Cause", explanation["root_cause"]), ("Evidence", f"“{f.one_line(explanation['evidence'])}”")])
        yield from map(fix_item, explanation["fixes"])
    else:
        yield Paragraph(explanation["note"], "warning")
    yield Paragraph(model_line(explanation["model"]), "quiet")


def fix_item(fix: Fix) -> Item:
    before, after = fix.before, fix.after
    target = {"system_prompt": "the system prompt", "code": "the code"}.get(fix.target, f"the tool {fix.tool}")
    if not fix.is_edit:
        details: list[Block] = [Paragraph(after)]
    elif after.startswith(before):
        details = [Item(" ", f.one_line(before, 400), tone="quiet")] if before else []
        details.append(Item("+", after.removeprefix(before).strip(), tone="good"))
    else:
        details = [Item("-", before, tone="bad"), *([Item("+", after, tone="good")] if after else [])]
    if tried := fix.verification:
        details.append(Paragraph(f"{tried['label']}: {tried['summary']}", _VERIFIED_TONES[tried["label"]]))
    where = "that the review suggests" if fix.target == "advice" else f"in {target} (confidence {fix.confidence:.1f})"
    return Item("Fix", where, details)


def model_line(model: ModelUsage) -> str:
    parts = [f.counted(model.calls, "call"), f.dollars(model.cost_usd, model.unpriced_calls)]
    if model.cached:
        parts.append(f"{f.counted(model.cached, 'answer')} from the cache")
    parts += [f"{number:,} {_FAILURES[kind]}" for kind, number in model.failures.items()]
    return f"{model.name}: {', '.join(parts)}."


def _other_run(place: Place) -> str:
    quote = f", step {place.step}: “{f.one_line(place.evidence, 200)}”" if place.evidence else ""
    return f"run {f.short_id(place.run_id)}{quote}"


def _problem(rank: int, problem: Data, diagnoses: Sequence[Diagnosis], show: ShowCommand) -> Item:
    lead, *rest = diagnoses
    cause = f"{lead.root_cause} ".removeprefix(f"{problem['title'].rstrip('.')}. ").strip()
    about = [f.counted(problem["runs"], "run"), f.one_line(problem["agent"], 30), problem["problem_id"]]
    details = [Paragraph(" · ".join(filter(None, about)), "quiet"), *diagnosis_blocks(lead.replace(root_cause=cause))]
    # The rules say the same of every run of a problem; a model may not.
    shown = {(fix.before, fix.after) for fix in lead.fixes}
    for other in rest:
        name = f"Run {f.short_id(other.run_id)}"
        if other.source == "llm" and other.category != lead.category:
            details.append(Item("!", f"{name} has another cause", list(diagnosis_blocks(other))))
        else:
            if other.note and other.note != lead.note:
                details.append(
                    Paragraph(f"{name} kept the diagnosis of {_SOURCES[other.source]}. {other.note}", "warning")
                )
            tried = [fix for fix in other.fixes if fix.was_tried]
            details += [fix_item(fix) for fix in tried if (fix.before, fix.after) not in shown]
        shown |= {(fix.before, fix.after) for fix in other.fixes}
    if agreeing := sum(one.source == "llm" and one.category == lead.category for one in rest):
        details.append(Paragraph(f"The model gave this category in {agreeing + 1} of {len(diagnoses)} runs.", "quiet"))
    details.append(Code(show(lead.run_id)))
    return Item(f"{rank}.", f.one_line(problem["title"], 150), details, f.severity_tone(problem["severity"]))


def _healthy(diagnoses: Sequence[Diagnosis]) -> Iterator[Block]:
    if read := [f.short_id(one.run_id) for one in diagnoses if one.source == "llm"]:
        yield Paragraph(f"No failure, by the rules and the model: {', '.join(read)}.", "good")
    for one in diagnoses:
        if one.source != "llm":
            text = f"Run {f.short_id(one.run_id)}: {one.root_cause} {one.note or ''}"
            yield Paragraph(text.strip(), "warning" if one.note else "plain")
