"""Adds scores to this project's runs, singly or from a CSV file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trace_eval.analysis.pipeline import analyze
from trace_eval.analysis.views.timeline import UnknownIdError, resolve, runs_of_session
from trace_eval.base.errors import EmptyInputError, TraceEvalError
from trace_eval.base.numbers import CELL_ERROR, cell_value, read_cell
from trace_eval.base.user_csv import NoHeaderError, load_csv
from trace_eval.spans.records import SCORE_DETAILS

_VERDICTS = dict.fromkeys(("true", "yes", "pass", "passed"), True) | dict.fromkeys(
    ("false", "no", "fail", "failed"), False
)
_ALIASES = {"trace_id": "run_id", "run": "run_id", "score": "value", "reason": "comment", "session": "session_id"}
_NOT_FINITE = re.compile(r"(?i)[-+]?(?:nan|inf(?:inity)?|∞|[\d.]+e\+?\d+)")


class GivenScore(NamedTuple):
    run_id: str
    name: str
    value: bool | float | str
    comment: str | None
    source: str
    """This says where the score was written, as a prefix for error messages."""


def parse_score(run_id: str, name: str, value: str, comment: str | None, source: str = "") -> GivenScore:
    if not (run_id and name and value):
        raise TraceEvalError(f"{source}a score needs a run id, a name and a value")
    if value.lower() in _VERDICTS:
        return GivenScore(run_id, name, _VERDICTS[value.lower()], comment, source)
    if cell := read_cell(value):
        if (number := cell_value(cell)) is None:
            advice = "write it with a point or with no comma"
            raise TraceEvalError(f"{source}{value} may be a fraction or thousands; {advice}")
        return GivenScore(run_id, name, number, comment, source)
    if _NOT_FINITE.fullmatch(value):
        raise TraceEvalError(f"{source}the score {value} is not a finite number")
    if CELL_ERROR.fullmatch(value):
        raise TraceEvalError(f"{source}the score {value} is a spreadsheet's error; correct it or leave it out")
    return GivenScore(run_id, name, value, comment, source)


def scores_in_csv(path: Path) -> list[GivenScore]:
    """Read the scores in a CSV file.

    If it has `name` and `value` columns, each row is one score. Otherwise each column apart from the ids and the
    comment is a score with that column's name.
    """
    scores = list(_scores_in_rows(path))
    counts = Counter((score.name, type(score.value)) for score in scores)
    for score in scores:
        # A typo in a column of numbers would become a label, and silently drop out of every mean.
        if isinstance(score.value, str) and counts[score.name, float] >= counts[score.name, str]:
            raise TraceEvalError(
                f"{score.source}{score.value!r} is not a number, as other values of {score.name!r} are; "
                "correct it or leave it out"
            )
    return scores


def _scores_in_rows(path: Path) -> Iterator[GivenScore]:
    try:
        rows = load_csv(path, ["run_id"], _ALIASES)
    except NoHeaderError as no_runs:
        try:
            rows = load_csv(path, ["session_id"], _ALIASES)
        except NoHeaderError:
            raise no_runs from None
    for line, cells in rows:
        source = f"{path}:{line}: "
        session_id = cells.pop("session_id", "")
        run_id, comment = cells.pop("run_id", "") or session_id, cells.pop("comment", None) or None
        if {"name", "value"} <= cells.keys():
            yield parse_score(run_id, cells["name"], cells["value"], comment, source)
        else:
            yield from (parse_score(run_id, name, value, comment, source) for name, value in cells.items() if value)


def add_scores(scores: Sequence[GivenScore], paths: Sequence[str]) -> list[GivenScore]:
    """Add all of the scores, or none if one is invalid. A run may be named by a prefix of its id.

    With `paths`, each score must name a run in them. Without, an unknown id is kept as it is, since the run's spans may
    be elsewhere. The scores with unknown ids are returned.

    A session's score is stored with its last run, so that one verdict never counts as several failed runs.
    """
    from trace_eval.record import flush
    from trace_eval.record.scores import add_score

    try:
        analysis = analyze(paths, origin="all")
    except EmptyInputError:
        if paths:
            raise
        analysis = None
    known = {row["run_id"] for row in analysis.records("SELECT run_id FROM runs")} if analysis else set()
    full_ids = {given.run_id: given.run_id for given in scores}
    sessions = set()
    for given in {given.run_id: given for given in scores if given.run_id not in known}.values():
        try:
            kind, full_ids[given.run_id] = resolve(analysis, given.run_id) if analysis else ("run", given.run_id)
            if analysis and kind == "session":
                full_ids[given.run_id] = runs_of_session(analysis, full_ids[given.run_id])[-1]
                sessions.add(given.run_id)
        except TraceEvalError as error:
            if paths or not isinstance(error, UnknownIdError):
                raise TraceEvalError(f"{given.source}{error}") from None
    for given in scores:
        about = {SCORE_DETAILS: '{"scope": "session"}'} if given.run_id in sessions else {}
        add_score(given.name, given.value, full_ids[given.run_id], given.comment, about)
    flush()
    return [given for given in scores if full_ids[given.run_id] not in known]
