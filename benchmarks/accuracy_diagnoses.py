"""Scores diagnoses against labelled mistakes: the rules' own, and those of any configured model."""

from dataclasses import replace

from accuracy_labels import Labelled, report_blame

from trace_eval.diagnosis.api import diagnose_failures
from trace_eval.llm import Client
from trace_eval.llm.usage_report import model_report
from trace_eval.report.diagnosis import model_line


def report_diagnoses(labelled: Labelled, client: Client | None, most_runs: int | None = None) -> None:
    """One diagnosis a run. Like a user, the model knows that the run failed, and not where or why."""
    runs = sorted({run for run, _ in labelled.mistakes})[:most_runs]
    if not runs:
        return
    scored = replace(labelled, mistakes={place: kind for place, kind in labelled.mistakes.items() if place[0] in runs})
    failed = {run: ["that the task was done"] for run in runs}
    report_blame("diagnoses by the rules", list(diagnose_failures(labelled.analysis, failed).values()), scored)
    if client:
        diagnoses = list(diagnose_failures(labelled.analysis, failed, client).values())
        own = [diagnosis for diagnosis in diagnoses if diagnosis["source"] == "llm"]
        report_blame(f"{client.config.model} alone ({len(own)} of {len(runs)} replies usable)", own, scored)
        report_blame(f"{client.config.model}, else the rules", diagnoses, scored)
        print(f"    so far, {model_line(model_report(client))}")
