"""Stores the diagnoses that were paid for beside their runs, so that they last as long as the runs do."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from trace_eval.analysis.database import connect, fetch, query_text
from trace_eval.analysis.inputs import read_scores
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.row_views import view_rows
from trace_eval.analysis.rows import Run
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.base.project import state_dir
from trace_eval.cache.entries import holding
from trace_eval.diagnosis.results import Diagnosis

_VERSION = 1
_OLD_FOLDER = "diagnoses-v1"
"""Version 0.1.0 kept a file for each problem in this folder of the cache."""


class Kept(NamedTuple):
    diagnosis: Diagnosis
    model: str | None
    asked: str | None = None
    """This is a digest of the model and the question."""
    diagnosed_at: str | None = None
    transcript: int | None = None

    def is_of(self, run: Run) -> bool:
        return self.diagnosis.run_id == run.run_id and self.transcript in (None, run.transcript)


class StoredDiagnoses:
    """Holds the project's diagnoses, and those among the spans of `analysis`. The latest come first."""

    def __init__(self, analysis: Analysis | None = None) -> None:
        # The score files are read afresh, since an analysis does not know what was stored after it was made.
        with holding(), connect() as connection:
            folders = [segment.folder for segment in read_scores((), lambda *_: None)[0]]
            folders += analysis.inputs.scored_folders if analysis else []
            view_rows(connection, "_score_rows", list(dict.fromkeys(folders)), "scores")
            self._kept = list(_decoded(fetch(connection, query_text("review/root_causes"), [str(_VERSION)]).values))

    def of_problem(self, problem_id: str) -> list[Kept]:
        return _with_old([one for one in self._kept if one.diagnosis.problem_id == problem_id], [problem_id])

    def of_run(self, run: Run, problem_ids: Iterable[str] = ()) -> list[Kept]:
        """`problem_ids` are the run's problems, under which version 0.1.0 kept its diagnoses."""
        kept = _with_old([one for one in self._kept if one.is_of(run)], [run.run_id, *problem_ids])
        return [one for one in kept if one.is_of(run)]

    def runs_read(self) -> set[str]:
        read = [one.diagnosis for one in self._kept if one.diagnosis.source == "llm"]
        return {run_id for one in read for run_id in one.run_ids}

    def keep(self, log: VerdictLog, run: Run, diagnosis: Diagnosis, model: str | None, asked: str | None) -> None:
        """Stores a diagnosis in place of the last of its source, run and problem. A fix keeps its verification."""
        earlier = self.of_problem(diagnosis.problem_id or "")
        tried = {(fix.before, fix.after): fix for one in earlier for fix in one.diagnosis.fixes if fix.was_tried}
        fixes = [fix if fix.was_tried else tried.get((fix.before, fix.after), fix) for fix in diagnosis.fixes]
        now = datetime.now(UTC).isoformat(timespec="seconds")
        details: dict[str, Any] = {"version": _VERSION, "model": model, "asked": asked, "diagnosed_at": now}
        kept = details["diagnosis"] = diagnosis.replace(fixes=fixes)
        if kept.other_runs:  # Their quotes must not outlive them.
            kept.other_runs = [place.replace(evidence=None) for place in kept.other_runs]
        name = f"root_cause:{diagnosis.source}:{diagnosis.problem_id or ''}"
        log.add(run.run_id, name, None, source="review", details=details, transcript=run.transcript)

    def update(self, log: VerdictLog, run: Run, diagnosis: Diagnosis) -> None:
        """Stores a diagnosis again, as the answer of the same model to the same question."""
        same = (one for one in self.of_run(run) if _place(one.diagnosis) == _place(diagnosis))
        earlier = next(same, Kept(diagnosis, None))
        self.keep(log, run, diagnosis, earlier.model, earlier.asked)


def _place(diagnosis: Diagnosis) -> tuple[str | None, ...]:
    return diagnosis.run_id, diagnosis.problem_id, diagnosis.source


def _decoded(rows: Iterable[Sequence[Any]]) -> Iterator[Kept]:
    for transcript, text in rows:
        try:
            details = json.loads(text)
            diagnosis = Diagnosis.from_data(details["diagnosis"]).replace()
            diagnosis.fixes = [fix.replace() for fix in diagnosis.fixes]
            yield Kept(diagnosis, details["model"], details["asked"], details["diagnosed_at"], transcript)
        except (ValueError, LookupError, TypeError, AttributeError):  # Anyone who can send spans can send a record.
            continue


def _with_old(kept: list[Kept], keys: Iterable[str]) -> list[Kept]:
    """Adds what version 0.1.0 stored under these ids of problems or runs, unless it has been replaced."""
    replaced = {_place(one.diagnosis) for one in kept}
    for key in keys:
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
        try:
            old = json.loads((state_dir() / "cache" / _OLD_FOLDER / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            continue
        diagnoses = [one for one in map(Diagnosis.from_data, old["diagnoses"]) if _place(one) not in replaced]
        kept += [Kept(one, old["model"], None, old["diagnosed_at"]) for one in diagnoses]
    return kept
