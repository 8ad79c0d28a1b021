"""Takes a judge's labels from users' scores: those that are stored, or those of a CSV file for `score --csv`."""

from collections.abc import Sequence

from trace_eval.analysis.result import Analysis
from trace_eval.analysis.scoring import GivenScore
from trace_eval.base.errors import NoVerdictError, TraceEvalError
from trace_eval.base.user_csv import column_name
from trace_eval.gate.checks.outcomes import listed
from trace_eval.gate.checks.parameters import LABELS
from trace_eval.gate.judge.labels import Labelled

_STORED = """
SELECT CASE WHEN (try(details::JSON) ->> 'scope') = 'session' THEN coalesce(session_id, run_id) ELSE run_id END,
    name, passed, value, label
FROM scores JOIN runs USING (run_id) WHERE source = 'user'
ORDER BY scored_at NULLS FIRST, passed DESC, run_id
"""


def stored_scores(analysis: Analysis) -> list[GivenScore]:
    """Returns users' scores, the latest last. A judge's own rulings would only agree with it."""
    return [
        GivenScore(id, name, next((one for one in values if one is not None), ""), None, f"the score of {id}: ")
        for id, name, *values in analysis.query(_STORED).values
    ]


def labels_in(scores: Sequence[GivenScore], wanted: str | None, check_name: str) -> tuple[str, list[Labelled]]:
    """Returns the name of the score that serves as the label, and the latest such label of each run or session."""
    name = _choose(scores, wanted, check_name)
    labels = []
    for score in {score.run_id: score for score in scores if score.name == name}.values():
        if (passes := _verdict(score)) is None:
            raise TraceEvalError(f"{score.source}expected the label pass or fail, not {score.value!r}")
        labels.append(Labelled(score.run_id, score.source.removesuffix(": "), passes, score.run_id, None, None, None))
    return name, labels


def _choose(scores: Sequence[GivenScore], wanted: str | None, check_name: str) -> str:
    """Chooses the score that is asked for, or that is named like the check, or the only one that is yes or no."""
    names = sorted({score.name for score in scores})
    if not names:
        raise NoVerdictError("no run has a label; add some with `trace-eval score`, or give a file of labels")
    sought = wanted or check_name
    if found := [n for n in names if n == sought] or [n for n in names if column_name(n) == column_name(sought)]:
        return found[0]
    others = {score.name for score in scores if _verdict(score) is None}
    usable = [name for name in names if name not in others]
    if len(usable) == 1 and not wanted:
        return usable[0]
    cause = f"there is no score named {wanted!r}" if wanted else "choose the score that labels what the judge is asked"
    raise TraceEvalError(f"{cause}; --score takes one of {listed(usable or names)}")


def _verdict(score: GivenScore) -> bool | None:
    return LABELS.get(str(score.value).strip().lower())
