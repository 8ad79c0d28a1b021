"""Gathers what models and people have said went wrong in a run, which no rule can see."""

from dataclasses import replace

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.diagnosis.new_findings import new_finding
from trace_eval.diagnosis.shown import run_diagnoses
from trace_eval.replay.new_changes import changing_tools


class Reported:
    def __init__(self, analysis: Analysis, loaded: LoadedRun) -> None:
        diagnoses = [one for one in run_diagnoses(analysis, loaded) if one.severity > 1]
        # The analysis lacks the finding of a diagnosis that is newer than it, or that version 0.1.0 stored.
        for diagnosis in diagnoses:
            if finding := new_finding(loaded, diagnosis):
                loaded = replace(loaded, findings=[finding, *loaded.findings])
        self.loaded = loaded
        failed = analysis.query("SELECT summary FROM reviews WHERE run_id = ? AND failed", [loaded.run_id]).values
        self.complaint: str | None = (failed[0][0] or "") if failed else None
        """This is the summary of a review that found the run failed."""
        self.changing_tools = changing_tools(analysis, loaded)
        reported = [row for row in loaded.findings if row.source == "llm" and row.severity > 1]
        steps = [row.step for row in reported] + [one.step for one in diagnoses]
        calls = [row for row in loaded.steps if row.kind == "tool" and {row.step, row.caused_by} & {*steps} - {None}]
        self.suspect_tools = {*(row.name for row in calls), *self.changing_tools} if steps or failed else set()
        """A case must not ask for these, since a call of one may be the very mistake."""
