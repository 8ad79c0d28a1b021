"""Implements `problems check`, which turns a reviewed problem into a judged check."""

from pathlib import Path

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import load_few_runs
from trace_eval.analysis.taxonomy import FROM_SCORES
from trace_eval.analysis.views.problems import find_problem
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.diagnosis.mistake_check import checks_for, mistake_check
from trace_eval.suite.cases.checks_file import append_check, listed_checks
from trace_eval.suite.cases.personal import disguised, texts_of


def add_check(analysis: Analysis, problem: str, path: Path) -> Json:
    """Adds the check unless the file has one for this problem. Returns its `problem_id`, `check` and `is_new`."""
    found = find_problem(analysis, problem)
    problem_id = found["problem_id"]
    if found["source"] == "rules":
        is_unexplained = found["category"] in FROM_SCORES
        instead = f"the check `no_findings: {{rules: [{found['rule']}], severity: {found['severity']}}}` needs no judge"
        instead = "`trace-eval review` looks for what went wrong in its runs" if is_unexplained else instead
        raise TraceEvalError(f"a rule found {problem_id}, not a review; {instead}")
    # The file is committed, and a title that comes from a person's note may name a customer.
    (example,) = load_few_runs(analysis, [found["example_run_id"]])
    title, _ = disguised(found["title"], texts_of(example))
    check = mistake_check(problem_id, title)
    known = next((one for one in listed_checks(path) if checks_for(one, problem_id)), None)
    if not known:
        append_check(path, check)
    return {"problem_id": problem_id, "file": str(path), "check": known or check, "is_new": not known}
