"""Finds the diagnoses that pages show, without calling a model."""

from typing import Any

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import LoadedRun, load_few_runs
from trace_eval.diagnosis.by_findings import diagnose_by_finding
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.diagnosis.results import Diagnosis
from trace_eval.diagnosis.sampling import problem_samples

_MOST_PROBLEMS = 20
_MOST_DIAGNOSES = 5


def problem_diagnoses(analysis: Analysis, problem_id: str) -> dict[str, Any]:
    """Returns a problem's stored diagnoses, without duplicates and with tested fixes first.

    If `diagnose` has stored none, it returns what the rules or the review say of one run.
    """
    if kept := StoredDiagnoses(analysis).of_problem(problem_id):
        kept.sort(
            key=lambda one: (not any(fix.was_tried for fix in one.diagnosis.fixes), one.diagnosis.source != "llm")
        )
        distinct: dict[tuple[str, ...], Diagnosis] = {}
        for one in (one.diagnosis for one in kept):
            distinct.setdefault((one.category, *(fix.after for fix in one.fixes)), one)
        diagnoses = list(distinct.values())[:_MOST_DIAGNOSES]
        return {"diagnosed_at": kept[0].diagnosed_at, "model": kept[0].model, "diagnoses": diagnoses}
    ((run_id, _),) = problem_samples(analysis, [problem_id], 1)
    (loaded,) = load_few_runs(analysis, [run_id])
    finding = next(row for row in loaded.findings if row.problem_id == problem_id)
    return {"diagnosed_at": None, "model": None, "diagnoses": [diagnose_by_finding(loaded, finding)]}


def run_diagnoses(analysis: Analysis, loaded: LoadedRun) -> list[Diagnosis]:
    """Returns a model's stored diagnoses of this run. The others would only repeat the run's findings."""
    problems = list(dict.fromkeys(row.problem_id for row in loaded.findings))[:_MOST_PROBLEMS]
    kept = StoredDiagnoses(analysis).of_run(loaded.run, problems)
    return [one.diagnosis for one in kept if one.diagnosis.source == "llm" and one.diagnosis.severity]
