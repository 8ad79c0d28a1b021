"""Makes candidates from runs."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.analysis.rows import Finding, Step
from trace_eval.analysis.views.problems import find_problem
from trace_eval.analysis.views.timeline import resolve_run
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.project import state_dir
from trace_eval.suite.cases import drafting
from trace_eval.suite.cases.case import Case, create_case, list_cases
from trace_eval.suite.cases.mistakes import Reported
from trace_eval.suite.cases.personal import disguised, texts_of
from trace_eval.suite.cases.proposals import expected_tools, explains, proposed

MAX_REPORTS = 200
_PLAINEST = """
SELECT run_id FROM findings JOIN runs USING (run_id) WHERE problem_id = ? GROUP BY run_id
ORDER BY bool_and(input IS NULL), max(severity) DESC, bool_and(complete) DESC, min(steps), max(started_at) DESC, run_id
"""
_SOUND_SIBLING = """
SELECT run_id FROM runs
WHERE task = $task AND user_id IS NOT DISTINCT FROM $user AND run_id <> $run AND outcome IS DISTINCT FROM 'failed'
    AND run_id NOT IN (SELECT run_id FROM findings WHERE severity > 1 UNION SELECT run_id FROM reviews WHERE failed)
ORDER BY outcome NULLS LAST, started_at DESC, run_id LIMIT 1
"""
# A run that never replied has no language, so the other runs of its agent tell.
_IS_FOREIGN = """
SELECT count(*) > 0 FROM unread JOIN runs USING (run_id)
WHERE reason = 'language' AND (run_id = $run OR $is_silent AND agent = $agent)
"""
_FAILED = """
SELECT min(run_id) FROM runs
WHERE input IS NOT NULL AND (outcome = 'failed' OR run_id IN (
    SELECT run_id FROM findings WHERE severity > 2 UNION SELECT run_id FROM reviews WHERE failed
))
GROUP BY agent, input, output ORDER BY 1
"""


def add_run(analysis: Analysis, run: str, *, suite: Path | None = None, by: str | None = None) -> Case:
    """Make a candidate case from a run, or return the case that the run already has.

    Args:
        analysis: The analysis that holds the run.
        run: The run's id, or the start of it.
        suite: The suite that the case is to join, if that is not trace-eval.yaml.
        by: Who adds the case. The default is git's `user.name`.
    """
    (loaded,) = load_runs(analysis, [resolve_run(analysis, run)]).values()
    return _add(analysis, loaded, None, suite, by)


def add_problem(analysis: Analysis, problem: str, *, suite: Path | None = None, by: str | None = None) -> Case:
    """Make a candidate case from the shortest of a problem's worst runs that has not been rejected.

    If the problem already has a case, that one is returned. `problem` is its id, or the start of it. The other
    arguments are those of `add_run`.
    """
    problem_id = find_problem(analysis, problem)["problem_id"]
    known = [case for case in list_cases() if problem_id in case.problems and case.source and "run" in case.source]
    if kept := next((case for case in known if case.status != "rejected"), None):
        return kept
    rejected = {case.source["run"] for case in known if case.source}
    runs = [run for (run,) in analysis.query(_PLAINEST, [problem_id]).values]
    (loaded,) = load_runs(analysis, [next((run for run in runs if run not in rejected), runs[0])]).values()
    return _add(analysis, loaded, problem_id, suite, by)


def add_reports(analysis: Analysis, *, suite: Path | None = None, by: str | None = None) -> list[Case]:
    """Make a case for each failed run, such as those in a file of AgentEval's incidents or trace lines."""
    runs = [run for (run,) in analysis.query(_FAILED).values]
    if not runs:
        raise TraceEvalError("no run here both failed and has its input recorded; to add another, give its id")
    if len(runs) > MAX_REPORTS:
        raise TraceEvalError(f"{len(runs):,} runs failed, and the limit is {MAX_REPORTS}; name a run or a problem")
    return [_add(analysis, loaded, None, suite, by) for loaded in load_runs(analysis, runs).values()]


def suite_name(suite: Path | None) -> str | None:
    """Returns the suite's path as a case file gives it, which is relative to the project's folder."""
    if suite and not suite.is_file():
        raise TraceEvalError(f"{suite}: there is no such suite")
    return Path(os.path.relpath(suite.absolute(), state_dir().parent)).as_posix() if suite else None


def _add(analysis: Analysis, loaded: LoadedRun, problem_id: str | None, suite: Path | None, by: str | None) -> Case:
    reported = Reported(analysis, loaded)
    loaded, run = reported.loaded, loaded.run
    findings = [row for row in loaded.findings if row.problem_id == problem_id or (not problem_id and row.severity > 1)]
    steps = drafting.steps_through(loaded, findings)
    scenario = drafting.conversation(loaded, steps)
    siblings = analysis.query(_SOUND_SIBLING, {"task": run.task, "user": run.user_id, "run": loaded.run_id})
    sibling_steps = [row for one in load_runs(analysis, [r for (r,) in siblings.values]).values() for row in one.steps]
    faults = drafting.model_faults(loaded, steps)
    explained = [row.title for row in findings if explains(row)]
    has_failed = findings or reported.complaint is not None
    title = explained[0] if explained else f"{'Reported failure' if has_failed else 'A sound run'} of {run.agent}"
    results = drafting.tool_results(steps, sibling_steps)
    is_judged = any(row.source == "llm" for row in findings) or (reported.complaint is not None and not explained)
    others = drafting.other_changes(reported.changing_tools, steps, results) if is_judged else []
    results += others
    given = {"tool_results": results, "handoffs": drafting.handoffs(results), "faults": faults}
    scenario = {"description": title} | scenario | {key: value for key, value in given.items() if value}
    asked = {"run": loaded.run_id, "agent": run.agent, "is_silent": not run.output}
    ((is_foreign,),) = analysis.query(_IS_FOREIGN, asked).values
    scenario, replaced = disguised(
        scenario | proposed(reported, steps, findings, bool(faults), is_foreign),
        texts_of(loaded),
        {*expected_tools(run), *reported.changing_tools, *(row.name for row in (*steps, *sibling_steps))}
        | {row.rule for row in findings},
    )
    source = {"run": loaded.run_id, "agent": run.agent}
    source |= {"started_at": f"{run.started_at:%Y-%m-%dT%H:%M:%SZ}"} if run.started_at else {}
    problems = tuple(dict.fromkeys(row.problem_id for row in findings))
    return create_case(
        scenario["description"],
        [loaded.run_id, problems[:1]],
        scenario,
        by,
        suite=suite_name(suite),
        source={key: value for key, value in source.items() if value},
        problems=problems,
        notes=(*_notes(loaded, steps, scenario, replaced, is_foreign), *_judge_notes(findings, others)),
    )


def _judge_notes(findings: Sequence[Finding], other_changes: Sequence[Json]) -> Iterator[str]:
    if any(row.source == "llm" for row in findings):
        yield "No rule sees this mistake, so `run` needs a model to judge it. Make sure that it is a mistake."
    if tools := ", ".join(entry["tool"] for entry in other_changes):
        yield f"Any call of {tools} that was not recorded is told that it worked, so that a right decision can pass."


def _notes(
    loaded: LoadedRun, steps: Sequence[Step], scenario: Json, replaced: Counter[str], is_foreign: bool
) -> Iterator[str]:
    if replaced:
        kinds = ", ".join(f"{kind} ({count})" for kind, count in sorted(replaced.items()))
        yield f"Personal data was replaced: {kinds}."
    needed = {row.name for row in steps if row.kind == "tool"} | set(expected_tools(loaded.run))
    if missing := sorted(needed - {entry["tool"] for entry in scenario.get("tool_results", ())}):
        yield f"No result was recorded for {', '.join(missing)}. A call gives no verdict until `tool_results` has one."
    if any(row.kind == "retrieval" for row in steps):
        yield "The run used a retriever. Unless that is a wrapped tool or needs no network, set `live_tools`."
    if not loaded.run.complete or loaded.run.cut_spans:
        yield "Parts of the run were not recorded."
    if is_foreign:
        yield "The agent does not reply in English, so no rule checks what it says. Only a judged check does."
    if "expected" in scenario:
        yield "No rule sees what went wrong, so a judge is asked. Say in `expected` what is right, or add a check."
