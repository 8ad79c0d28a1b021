"""Builds the result of `replay`, which compares replays of one run with the original."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trace_eval.analysis.rows import Finding, Step
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.limits import MIB
from trace_eval.base.user_files import read_text
from trace_eval.diagnosis.results import Fix
from trace_eval.llm import Client
from trace_eval.llm.usage_report import model_report
from trace_eval.replay.judging import Judged, is_mistake, replay_and_judge
from trace_eval.replay.player import Plan, SetupEdit
from trace_eval.replay.spans import is_copied
from trace_eval.scan.inputs import read_setup


def read_edit(prompt_file: Path | None, addition: str | None, tools_file: Path | None) -> SetupEdit:
    prompt = read_text(prompt_file, MIB).replace("\r\n", "\n").strip() if prompt_file else None
    setup = read_setup(tools_file) if tools_file else None
    if tools_file and not (setup and setup.tools):
        cause = "holds no list of tool definitions in JSON or YAML" if tools_file.exists() else "No such file"
        raise TraceEvalError(f"{tools_file}: {cause}")
    added = [Fix(target="system_prompt", tool=None, before="", after=addition, confidence=1)] if addition else []
    return SetupEdit(prompt, setup.tools if setup else {}, added)


def compare(client: Client, plan: Plan, repeat: int = 1) -> dict[str, Any]:
    loaded = plan.recording.loaded
    if plan.through is not None and plan.through < plan.start:
        raise TraceEvalError(f"--to-step {plan.through} is before --from-step {plan.start}")
    start = plan.recording.model_call_for(plan.start).step
    next_turn = None if plan.through is None else plan.recording.next_user_turn(max(plan.through, start))
    end = next_turn.step if next_turn else len(loaded.steps)
    # A finding about the whole run counts as being at its last step.
    last = len(loaded.steps) - 1
    findings = [row for row in loaded.findings if start <= (last if row.step is None else row.step) < end]
    judged = replay_and_judge(client, [plan] * repeat)
    steps = [row for row in plan.recording.steps if start <= row.step < end]
    return {
        "from_step": start,
        "original": {"run_id": loaded.run_id, "model": plan.recorded_model, "steps": steps, "findings": findings},
        "replays": [_described(one, findings, steps) for one in judged],
        "notes": list(_notes(client, plan, steps)),
        "model": model_report(client, [one.replay.failure for one in judged if one.replay.failure]),
    }


def _described(judged: Judged, original: list[Finding], original_steps: list[Step]) -> dict[str, Any]:
    replay = judged.replay
    verdict, reason = _verdict(judged, original)
    skipped = {row.name for row in original_steps if row.kind == "tool"} - judged.tools_called
    if skipped and verdict in ("fixed", "passed"):
        reason = f"{reason} It no longer calls {', '.join(sorted(skipped))}."
    steps = judged.loaded.steps if judged.loaded else []
    first = next((row.step for row in steps if row.kind == "llm" and not is_copied(row.span_id)), 0)
    return {
        "run_id": replay.run_id if judged.loaded else None,
        "status": replay.status,
        "verdict": verdict,
        "reason": reason,
        "steps": steps[first:],
        # Findings are not reported for a replay that broke off, since it is only part of a run.
        "findings": [] if verdict == "diverged" or replay.status == "error" else judged.findings,
    }


def _verdict(judged: Judged, original: list[Finding]) -> tuple[str, str | None]:
    failed = judged.verdict(bool(judged.mistakes))
    if failed is None:
        return "diverged" if judged.replay.status == "diverged" else "inconclusive", judged.reason
    if failed:
        return "failed", judged.mistakes[0].title
    if reported := [row.title for row in original if row.source == "llm" and row.severity > 1]:
        return "inconclusive", f"No rule can tell whether it repeats this mistake: {reported[0]}."
    if gone := [row.title for row in original if is_mistake(row)]:
        return "fixed", f"No longer found: {'; '.join(dict.fromkeys(gone))}."
    if judged.replay.plan.recording.loaded.run.outcome == "failed":
        return (
            "inconclusive",
            "The original is marked as failed, and the rules see no mistake in these steps of either.",
        )
    return "passed", "The rules find no mistake of the model's."


def _notes(client: Client, plan: Plan, steps: list[Step]) -> Iterator[str]:
    recording = plan.recording
    first = recording.model_call_for(plan.start)
    setup = recording.loaded.setup_at(first.step)
    for model in dict.fromkeys(step.model for step in steps if step.kind == "llm" and step.model):
        if (asked := client.for_model(model).config.model) != model:
            yield f"The original used {model}, and the replay {asked}."
    if not setup.prompt and plan.edit.prompt is None:
        yield "No system prompt was recorded. Give it with --prompt, if the agent has one."
    if not setup.tools and recording.setup_for(first).tools.keys() - plan.edit.tools.keys():
        yield "No tool definitions were recorded, so they were inferred from the run's calls. Give them with --tools."
    if recording.loaded.run.cut_spans:
        yield "Some of the run's attributes were dropped when it was recorded."
