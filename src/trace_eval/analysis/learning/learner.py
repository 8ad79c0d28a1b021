"""Decides whether there are enough labels to learn from, and fills in `p_failed` where what is learned holds up."""

import json
from collections.abc import Sequence
from pathlib import Path

from trace_eval.analysis.database import Connection, fetch, has_rows, query_text, set_variables
from trace_eval.base.json_types import Json

_FEWEST_LABELS = 30
_FEWEST_OF_A_KIND = 5
_FOLDS = 10
_FEWEST_FOLDS = 3
_QUALITY = "learning.json"
_KINDS = f"""
SELECT failed FROM _examples WHERE is_taught GROUP BY failed
HAVING count(*) >= {_FEWEST_OF_A_KIND} AND count(DISTINCT fold) >= {_FEWEST_FOLDS}
"""
_COUNTS = """
SELECT count(*) FILTER (NOT is_reviewed) AS labels, count(*) FILTER (is_reviewed) AS reviews,
    count(*) FILTER (failed) AS failed
FROM _examples WHERE is_taught
"""


def learn(connection: Connection, batches: Sequence[Path], folder: Path) -> None:
    """Set `p_failed` in the table `verdicts`, and write how good it is to `folder`."""
    known = "SELECT run_id FROM verdicts WHERE outcome IS NOT NULL UNION SELECT run_id FROM reviews"
    if not has_rows(connection, f"({known} OFFSET {_FEWEST_LABELS - 1})"):
        return
    set_variables(connection, folds=_FOLDS)
    connection.execute(query_text("model/population/examples"))
    (counts,) = fetch(connection, _COUNTS).records()
    if counts["labels"] + counts["reviews"] < _FEWEST_LABELS or len(fetch(connection, _KINDS).values) < 2:
        return
    # Polars and scikit-learn take over a second to load, which an analysis with few labels is spared.
    from trace_eval.analysis.learning.chances import learn_chances

    quality, chances = learn_chances(connection.sql("FROM _examples ORDER BY run_id").pl(), batches, _FOLDS)
    (folder / _QUALITY).write_text(json.dumps(counts | quality._asdict() | {"used": chances is not None}))
    if chances is not None:
        connection.register("_chances", chances)
        connection.execute("UPDATE verdicts v SET p_failed = c.p_failed FROM _chances c WHERE v.run_id = c.run_id")


def learning_figures(judged: Path) -> Json | None:
    """Return what `p_failed` was learned from and how well it ranks, or None if there was too little to learn from."""
    return dict(json.loads((judged / _QUALITY).read_text())) if (judged / _QUALITY).exists() else None
