"""Builds the prompt that shows the model the failures, and checks the edits in its reply."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from pydantic import BaseModel, Field

from trace_eval.analysis import analyze
from trace_eval.analysis.loaded_run import load_runs
from trace_eval.base.json_types import Json
from trace_eval.diagnosis.asking import as_validator
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.diagnosis.replies import Prose, Quote, RejectedError
from trace_eval.fix.proof import Key, SuiteOutcome, label
from trace_eval.fix.source import Source
from trace_eval.llm import FENCE_NOTICE, Question, fence, fit
from trace_eval.llm.run_text import transcript

_INSTRUCTIONS = f"""\
You mend an AI agent whose tests fail. You get its files, the scenarios that fail with what happened in
each, the scenarios that pass, and any edits that were tried. Find the cause, and make the smallest edit that removes
it for inputs of this kind in general. Never special-case a test's input or its expected answer, and keep what passes
working. You may edit only the files, or the regions of files, that are marked as editable.

Reply with `cause`, a sentence or two; `summary`, an imperative line of at most 70 characters; and `edits`. An edit has
`file`, exactly as it is named here; `before`, text copied exactly from that file, where it occurs once; and `after`,
the text to put in its place. An empty `before` adds `after` at the end. Give no edits if these files cannot fix it.

{FENCE_NOTICE}"""
_FAILURES_SHOWN = 6
_PASSES_SHOWN = 30
_TOKENS_A_RUN = 2500
_TELLING_INPUT = 20


class FileEdit(BaseModel):
    file: str
    before: str
    after: str


class Proposal(BaseModel):
    cause: Prose
    summary: Quote
    edits: list[FileEdit] = Field(json_schema_extra={"maxItems": 12})


def question(sources: Mapping[str, Source], current: SuiteOutcome, tried: Sequence[Json]) -> Question[Proposal]:

    parts = [*map(_shown, sources.values()), *_failures(current, len(tried)), *_passes(current), *map(_attempt, tried)]
    check = as_validator(partial(applied, sources=sources, current=current))
    return Question(_INSTRUCTIONS, "\n\n".join(parts), Proposal, check, max_tokens=8192)


def applied(proposal: Proposal, sources: Mapping[str, Source], current: SuiteOutcome) -> dict[str, Source]:
    """Returns all files with the edits applied. If one edit is not allowed, the whole proposal is rejected."""
    result = dict(sources)
    for edit in proposal.edits:
        name = posixpath.normpath(edit.file.strip())
        if name not in sources or not sources[name].parts:
            allowed = ", ".join(name for name, source in sources.items() if source.parts)
            raise RejectedError(f"{edit.file} may not be edited; only these may: {allowed}")
        result[name] = result[name].edited(edit.before, edit.after)
    if proposal.edits and result == sources:
        raise RejectedError("the edits change nothing")
    inputs = {turn["input"] for key in current.failing for turn in _telling(current, key)["turns"]}
    for name, source in result.items():
        if source != sources[name] and (error := source.syntax_error()) and not sources[name].syntax_error():
            raise RejectedError(f"{name} would no longer parse: {error}")
        if any(
            len(text) >= _TELLING_INPUT and text in source.text and text not in sources[name].text for text in inputs
        ):
            raise RejectedError(f"{name} would hold a test's input; mend the cause, not that one input")
    return result


def _shown(source: Source) -> str:
    regions = ", ".join(source.region_names)
    may = "to read only" if not source.parts else f"editable inside the regions {regions}" if regions else "editable"
    return f"File {source.name}, {may}:\n{fence('file', source.text)}"


def _telling(current: SuiteOutcome, key: Key) -> Json:
    attempts: list[Json] = current.scenarios[key]["attempts"]
    return next(attempt for attempt in attempts if attempt["verdict"] == "failed")


def _failures(current: SuiteOutcome, turn: int) -> Iterator[str]:
    """Describes the failing scenarios. If there are too many to show, each attempt sees the next few."""
    start = turn * _FAILURES_SHOWN % len(current.failing) if len(current.failing) > _FAILURES_SHOWN else 0
    shown = (current.failing[start:] + current.failing[:start])[:_FAILURES_SHOWN]
    attempts = {key: _telling(current, key) for key in shown}
    runs = {key: attempt["diagnosis"]["run_id"] for key, attempt in attempts.items() if attempt["diagnosis"]}
    loaded_runs = load_runs(analyze(result["spans"] for result in current.results), runs.values()) if runs else {}
    for key, attempt in attempts.items():
        scenario = current.scenarios[key]
        yield f"A scenario that fails {scenario['failed']} of {scenario['repeats']} runs:"
        yield fence("scenario", "\n".join([label(key), *_facts(scenario, attempt)]))
        if key in runs and (loaded := loaded_runs[runs[key]]).steps:
            yield transcript(loaded, _TOKENS_A_RUN, [step] if (step := attempt["diagnosis"]["step"]) else [])


def _facts(scenario: Json, attempt: Json) -> Iterator[str]:
    for turn in attempt["turns"][-4:]:
        yield f"Input: {fit(turn['input'], 300)}\nReply: {fit(turn['output'] or '(none)', 300)}"
    yield from (f"Check {one['name']}: {one['outcome']}. {fit(one['reason'], 150)}" for one in attempt["checks"])
    yield from (f"Fault put in on purpose: {fault['kind']} {fault['tool'] or ''}" for fault in attempt["faults"])
    if attempt["crash"]:
        yield f"Crash: {attempt['crash']}\n{attempt['stderr'][-1500:]}"
    if attempt["diagnosis"]:
        yield f"Diagnosis: {attempt['diagnosis']['root_cause']}"
        yield from (f"Untested idea: {fix['after']}" for fix in attempt["diagnosis"]["fixes"][:2])
    yield from dict.fromkeys(_diagnosed((scenario["case"] or {}).get("problems") or ()))


def _diagnosed(problems: Sequence[str]) -> Iterator[str]:
    """Yields the root causes and tried fixes that `diagnose` stored for the problems that a case came from."""
    for kept in (kept for problem in problems for kept in StoredDiagnoses().of_problem(problem)):
        if kept.diagnosis.source == "llm" and kept.diagnosis.severity:
            yield f"Diagnosis of the recorded runs: {kept.diagnosis.root_cause}"
        for fix in (fix for fix in kept.diagnosis.fixes if fix.was_tried):
            yield f"Replays {fix['verification']['label']} this {fix.target}: {fix.after}"


def _passes(current: SuiteOutcome) -> Iterator[str]:
    lines = [
        f"{label(key)}: {fit(one['attempts'][0]['turns'][0]['input'], 40)}"
        for key, one in current.scenarios.items()
        if one["verdict"] == "passed" and one["attempts"][0]["turns"]
    ]
    if lines:
        yield "Scenarios that pass:\n" + fence("passing", "\n".join(lines[:_PASSES_SHOWN]))


def _attempt(attempt: Json) -> str:
    state = "was kept, and is in the files above" if attempt["outcome"] == "kept" else "was undone; try something else"
    return f"Edit {attempt['number']} {state}:\n" + fence("edit", fit(f"{attempt['reason']}\n{attempt['diff']}", 1000))
