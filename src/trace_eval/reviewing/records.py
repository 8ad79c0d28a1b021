"""Defines the records that reviews leave beside the spans, and reads and writes them. docs/review.md has the format."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.row_views import view_rows
from trace_eval.analysis.verdict_log import VerdictLog

VERSION = 1


class RunKey(NamedTuple):
    run_id: str
    transcript: int | None


class Issue(msgspec.Struct, kw_only=True, omit_defaults=True):
    cause: str
    category: str
    severity: int
    step: int | None = None
    evidence: str | None = None
    contradicted_by: str | None = None
    explanation: str | None = None
    fix: str | None = None
    tool: str | None = None
    problem_id: str | None = None
    title: str | None = None
    grouped_by: Literal["model", "words"] | None = None
    """This is None until the issue is grouped. Until then, it is a problem of its own."""


class Details(msgspec.Struct, kw_only=True):
    version: int = VERSION
    issues: list[Issue] = []
    model: str | None = None
    reviewed_at: datetime | None = None
    steps: int | None = None


class Record(msgspec.Struct):
    """A model's review of a run, or the notes on the run's failing labels. A later record replaces an earlier one."""

    run: RunKey
    name: Literal["review", "note"]
    details: Details
    p_failed: float | None = None
    summary: str | None = None

    def save(self, log: VerdictLog) -> None:
        log.add(
            self.run.run_id,
            self.name,
            self.p_failed,
            source="review",
            comment=self.summary,
            details=msgspec.to_builtins(self.details),
            transcript=self.run.transcript,
        )


def save_draw(log: VerdictLog, run: RunKey, chosen: str, chance: float) -> None:
    details = {"version": VERSION}
    log.add(run.run_id, "draw", chance, source="review", label=chosen, details=details, transcript=run.transcript)


def stored_records(analysis: Analysis) -> list[Record]:
    """Load the project's records, those of runs that were not selected included, since their causes are known too."""
    with analysis.session() as session:
        view_rows(session.connection, "_score_rows", analysis.inputs.scored_folders, "scores")
        rows = session.query(query_text("review/records"), [str(VERSION)]).values
    return list(_decoded(rows))


def _decoded(rows: Iterable[tuple[str, int | None, Literal["review", "note"], str, float, str]]) -> Iterable[Record]:
    for run_id, transcript, name, details, p_failed, summary in rows:
        try:
            yield Record(
                RunKey(run_id, transcript), name, msgspec.json.decode(details, type=Details), p_failed, summary
            )
        except msgspec.DecodeError:  # Anyone who can send spans can send a record, so one may be malformed.
            continue
