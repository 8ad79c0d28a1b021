"""Turns what a run was given into the keys of a scenario: its conversation, tool results and provider faults."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding, Step
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_text import parsed
from trace_eval.base.json_types import Json
from trace_eval.base.words import any_of
from trace_eval.replay.new_changes import DONE
from trace_eval.spans.messages import call_arguments

_SDK_TRIES = 3
"""The SDKs retry twice, inside one span."""
_MODEL_FAULTS = {"outage.rate_limit": "rate_limit", "outage.timeout": "timeout", "outage.model_error": "server_error"}
_REMARK = re.compile(f"(?i){any_of('remark_keys')}s?")
_EXCEPTION = re.compile(r"[\w.]*[A-Z]\w*(?:Error|Exception|Timeout)\b")


def steps_through(loaded: LoadedRun, findings: Sequence[Finding]) -> list[Step]:
    """Returns the run's steps up to the end of the turn that holds the last of these findings."""
    blamed = max((len(loaded.steps) if row.step is None else row.step for row in findings), default=None)
    later = [row.step for row in loaded.steps if blamed is not None and _is_user(row) and row.step > blamed]
    return loaded.steps[: min(later, default=None)]


def conversation(loaded: LoadedRun, steps: Sequence[Step]) -> Json:
    turns: list[str] = []
    for row in steps:
        if _is_user(row) and row.input:
            follows_user = turns and _is_user(steps[row.step - 1])
            turns.append(f"{turns.pop()}\n\n{row.input}" if follows_user else row.input)
    # The run's own input is the question before the agent put it into a template.
    if loaded.run.input and (not turns or (len(turns) == 1 and sum(map(_is_user, loaded.steps)) == 1)):
        turns = [loaded.run.input]
    if not turns:
        raise TraceEvalError(
            f"run {loaded.run_id} was recorded without its input, so it cannot become a case. "
            "Switch on content capture where it is recorded"
        )
    said = [one for one in loaded.history if one.role in ("user", "assistant") and one.content]
    history = [{"role": one.role, "content": one.content} for one in said]
    return ({"history": history} if history else {}) | ({"turns": turns} if turns[1:] else {"input": turns[0]})


def tool_results(steps: Sequence[Step], sibling_steps: Sequence[Step] = ()) -> list[Json]:
    """Returns the `tool_results`. Calls that only a healthy run of the task made are added, as a fix may make them."""
    own = list(_entries(steps))
    calls = [_call(entry) for entry in own]
    entries = own + [entry for entry in _entries(sibling_steps) if _call(entry) not in calls]
    # The last result of a call is reused for later calls, so identical repeats need not be listed.
    return [
        entry
        for index, entry in enumerate(entries)
        if entry not in entries[:index] or any(_call(other) == _call(entry) and other != entry for other in entries)
    ]


def other_changes(tools: Sequence[str], steps: Sequence[Step], results: Sequence[Json]) -> list[Json]:
    """Returns results that fit any other call of these tools, since an agent that decides right makes another change.

    A tool that failed gets none, or else a second try would seem to work.
    """
    failed = {row.name for row in steps if row.kind == "tool" and row.failed}
    answered = {entry["tool"] for entry in results if "args" not in entry}
    return [{"tool": tool, "result": DONE} for tool in tools if tool not in failed | answered]


def handoffs(results: Sequence[Json]) -> list[str]:
    """Returns the tools whose result has the shape of a handoff in the OpenAI Agents SDK, whatever their names."""
    made = [entry for entry in results if isinstance(entry.get("result"), dict) and [*entry["result"]] == ["assistant"]]
    return list(dict.fromkeys(entry["tool"] for entry in made))


def model_faults(loaded: LoadedRun, steps: Sequence[Step]) -> Json:
    """Returns faults that reproduce the provider's failures. A rejected request is the agent's error, and gets none."""
    found = [row for row in loaded.findings if row.source == "rules" and row.category in _MODEL_FAULTS]
    outages = {row.step: _MODEL_FAULTS[row.category] for row in found}
    calls = [row for row in steps if row.kind == "llm"]
    hits: dict[str, list[int]] = {}
    sent, kind = 0, None
    for call in calls:
        kind = outages.get(call.step, kind) if call.failed else None
        if kind == "server_error" and re.search(r"\b4\d\d\b", call.error or ""):
            kind = None
        tries = _SDK_TRIES if kind else 1
        if kind:
            hits.setdefault(kind, []).extend(range(sent + 1, sent + tries + 1))
        sent += tries
    return {kind: {"nth": numbers} for kind, numbers in hits.items()}


def _entries(steps: Sequence[Step]) -> Iterator[Json]:
    for row in steps:
        if row.kind == "tool" and row.is_function_call and (row.output is not None or row.failed):
            arguments = _deciding(call_arguments(row.input))
            named = {"tool": row.name} | ({"args": arguments} if arguments else {})
            ended = {"error": row.error or "it failed"} if _raised(row) else {"result": _typed(row.output or "")}
            yield named | ended


def _deciding(arguments: Json | str) -> Json:
    """Returns the arguments without free-text remarks, which differ on each call and do not affect the result."""
    given = arguments.items() if isinstance(arguments, dict) else ()
    return {key: item for key, item in given if not (_REMARK.fullmatch(key) and len(str(item).split()) > 3)}


def _raised(row: Step) -> bool:
    """Returns whether the tool raised an exception, as opposed to returning a result that reports an error."""
    if not row.failed or row.output is None:
        return bool(row.failed)
    error = row.error or ""
    return error != row.output and (bool(_EXCEPTION.match(error)) or not isinstance(parsed(row.output), dict))


def _typed(output: str) -> Any:
    return (
        json.loads(output)
        if re.fullmatch(r"true|false|null|-?(0|[1-9]\d{0,14})(\.\d*[1-9])?", output)
        else parsed(output)
    )


def _call(entry: Json) -> tuple[str, Any]:
    return entry["tool"], entry.get("args")


def _is_user(row: Step) -> bool:
    return bool(row.kind == "user" and row.parent_step is None)
