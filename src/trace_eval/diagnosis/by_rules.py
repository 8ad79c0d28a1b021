"""Diagnoses a run from the rules' findings alone. This is free, and is the fallback if a model's answer is unusable."""

import re
from collections.abc import Iterator, Sequence

from trace_eval.analysis.agent_setup import Setup, description_of
from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding, Step
from trace_eval.analysis.taxonomy import NO_FAILURE, UNEXPLAINED, load_taxonomy
from trace_eval.diagnosis.advice import ADVICE, GENERAL, Advice
from trace_eval.diagnosis.results import Diagnosis, Fix
from trace_eval.diagnosis.setup_edits import addition
from trace_eval.diagnosis.setup_risks import covers_errors
from trace_eval.llm.quotes import locate

_EXCERPT = 200
_ERROR_START = 40
_PROMPT_SENTENCE = re.compile(r'system prompt: "(.+)"')
_TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")
_MEASURES = {"wasted_cost.cost_outlier": "cost_usd", "wasted_cost.latency_outlier": "duration_s"}


def diagnose_by_rules(loaded: LoadedRun, finding: Finding | None, failed_checks: Sequence[str] = ()) -> Diagnosis:
    """Explains one finding of the run. Without a finding, it says whether anything else marks the run as failed."""
    if finding is None or finding.category == UNEXPLAINED:
        return _without_cause(loaded, finding, failed_checks)
    advice = ADVICE.get(finding.category, GENERAL)
    step = _blamed_step(loaded, finding)
    tool = _tool_at_fault(loaded, finding, step)
    quote = None if step is None else locate(finding.evidence or "", loaded.quotable(step))
    sentences: list[str | None] = [finding.title, *_circumstances(loaded, finding, tool, is_quoted=bool(quote))]
    sentences.append(advice.cause or dict(load_taxonomy()).get(finding.category))
    if finding.severity == 1:
        sentences.append("The run went on after it")
    return Diagnosis(
        run_id=loaded.run_id,
        problem_id=finding.problem_id,
        step=step,
        span_id=None if step is None else loaded.steps[step].span_id,
        category=finding.category,
        severity=finding.severity,
        confidence=advice.confidence,
        root_cause=prose(sentences),
        evidence=quote or _excerpt(loaded, step),
        fixes=list(_fixes(finding, advice, loaded.setup_at(step), tool)),
        source="rules",
        note=None,
    )


def _without_cause(loaded: LoadedRun, finding: Finding | None, failed_checks: Sequence[str]) -> Diagnosis:
    reasons = [f"It failed the check {check}" for check in failed_checks] + failed_scores(loaded)
    failed = bool(reasons or finding or loaded.run.outcome == "failed")
    step = None
    if failed:
        step = next((row.step for row in loaded.contrasts if row.step is not None), None)
        contrasts = [row.evidence for row in loaded.contrasts[:1]]
        sentences = [*(reasons or ["The run is marked as failed"]), ADVICE[UNEXPLAINED].cause, *contrasts]
    elif loaded.run.has_content:
        sentences = ["No failure that a rule can see"]
    else:
        sentences = ["No rule found a failure, but most rules need message content, and this run was recorded without"]
    return Diagnosis(
        run_id=loaded.run_id,
        problem_id=finding.problem_id if finding else None,
        step=step,
        span_id=None if step is None else loaded.steps[step].span_id,
        category=UNEXPLAINED if failed else NO_FAILURE,
        severity=finding.severity if finding else 4 if failed else 0,
        confidence=0.6 if loaded.run.has_content and not failed else ADVICE[UNEXPLAINED].confidence,
        root_cause=prose(sentences),
        evidence=_excerpt(loaded, step),
        fixes=[],
        source="rules",
        note=None,
    )


def failed_scores(loaded: LoadedRun) -> list[str]:
    latest = {score.name: score for score in loaded.scores}
    return [
        f"It was scored as failed on {name!r}" + (f": {score.comment[:_EXCERPT]}" if score.comment else "")
        for name, score in latest.items()
        if score.passed is False
    ]


def _blamed_step(loaded: LoadedRun, finding: Finding) -> int | None:
    if finding.step is not None:
        return int(finding.step) if 0 <= finding.step < len(loaded.steps) else None
    if (measure := _MEASURES.get(finding.category)) and loaded.steps:
        return int(max(loaded.steps, key=lambda step: getattr(step, measure) or 0).step)
    return None


def _tool_at_fault(loaded: LoadedRun, finding: Finding, step: int | None) -> Step | None:
    """Returns the nearest tool call that the finding's title names, or else the call made or requested at the step."""
    if step is None:
        return None
    own = [row for row in (loaded.steps[step], *loaded.calls_asked_at(step)) if row.kind == "tool"]
    earlier = [row for row in reversed(loaded.steps[:step]) if row.kind == "tool"]
    words = {word.strip(".:") for word in _TOOL_NAME.findall(finding.title)}
    return next((row for row in [*own, *earlier] if row.name in words), own[0] if own else None)


def _circumstances(loaded: LoadedRun, finding: Finding, tool: Step | None, *, is_quoted: bool) -> Iterator[str]:
    error = tool.error if tool and tool.step != finding.step else None
    if tool and error:
        yield f"At step {tool.step}, {tool.name} failed with “{error[:_EXCERPT].strip()}”"
    if (evidence := finding.evidence) and not is_quoted and evidence not in (error or ""):
        source = next((row.step for row in loaded.steps if evidence in (row.output or "")), None)
        yield evidence if source is None else f"Step {source} holds “{evidence}”"
    if finding.detail and not (error and error[:_ERROR_START] in finding.detail):
        yield finding.detail
    if finding.category in ("tool_misinterpretation.error_ignored", "loop.unchanged_retry"):
        prompt = loaded.setup_at(finding.step).prompt
        if prompt and not covers_errors(prompt):
            yield "The system prompt does not say what to do when a tool fails"


def _excerpt(loaded: LoadedRun, step: int | None) -> str | None:
    texts = [] if step is None else loaded.quotable(step)
    return (texts[-1].strip()[:_EXCERPT] or None) if texts else None


def prose(sentences: Sequence[str | None]) -> str:
    written = [" ".join(sentence.split()) for sentence in sentences if sentence]
    return " ".join(sentence if sentence.endswith((".", "!", "?")) else f"{sentence}." for sentence in written)


def _fixes(finding: Finding, advice: Advice, setup: Setup, tool: Step | None) -> Iterator[Fix]:
    # A model chooses the name of an unknown tool, so only a plain one may be written into a prompt.
    name = tool.name if tool and _TOOL_NAME.fullmatch(tool.name) else None
    stated = _PROMPT_SENTENCE.search(finding.fix or "")
    sentence = stated[1] if stated else advice.instruction.format(tool=name or "that tool")
    if sentence and sentence not in setup.prompt:
        before, after = addition(setup.prompt, sentence)
        yield Fix(target="system_prompt", tool=None, before=before, after=after, confidence=0.6)
    description = description_of(setup.tools.get(name or "", {}))
    if advice.description and description and advice.description not in description:
        before, after = addition(description, advice.description, " ")
        yield Fix(target="tool_definition", tool=name, before=before, after=after, confidence=0.4)
    if finding.fix and not stated:
        yield Fix(target="code", tool=None, before="", after=finding.fix, confidence=0.5)
    elif sentence in setup.prompt and sentence:
        after = f"The prompt already says “{sentence}” Enforce that in the agent's code, or use a stronger model."
        yield Fix(target="code", tool=None, before="", after=after, confidence=0.5)
