"""Estimates shares of all runs, such as the failure rate, from the runs that a model read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.base.json_types import Json, Row
from trace_eval.base.wilson import wilson

_RUN_COUNTS = """
SELECT count(*) AS selected, count(*) FILTER (has_content AND finished AND p_failed IS NULL) AS unread,
    count(*) FILTER (NOT has_content) AS without_content, count(*) FILTER (has_content AND NOT finished) AS unfinished
FROM (SELECT run_id, has_content, finished FROM runs) LEFT JOIN _judged_reviews USING (run_id)
"""
_CAUSES = """
SELECT problem_id, count(*) AS runs, sum(weight - 1) AS others, count(*) FILTER (failed) AS failed_runs
FROM (SELECT DISTINCT problem_id, run_id FROM findings WHERE source = 'llm' AND rule = 'review')
JOIN reviews USING (run_id) GROUP BY problem_id
"""


@dataclass(frozen=True)
class ReviewSample:
    """What was read is known exactly. Only the other runs are estimated, from the reviews that stand for them."""

    read: int
    others: float
    """This is how many runs the reviews stand for beside themselves."""
    others_squared: float
    uncovered: float
    """About this many runs had no chance of being read, so the reviews say nothing of them."""

    @property
    def coverage(self) -> float:
        """The share of the readable runs that the reviews stand for."""
        return (self.read + self.others) / (self.read + self.others + self.uncovered)

    def share(self, runs: int, others: float) -> Json:
        """Estimate the share of runs that have a trait. `runs` of the reviewed have it, and stand for `others` more.

        The 95% interval allows for anything among the uncovered runs.
        """
        low = high = 0.0
        if self.others > 0:
            # Unequal weights are worth fewer reviews (Kish), and the unread runs also vary by chance.
            size = 1 / (self.others_squared / self.others**2 + 1 / self.others)
            low, high = wilson(min(others / self.others, 1) * size, size) or (0, 1)
        covered = self.read + self.others
        # Runs come whole, which matters where few are unread.
        fewest, most = math.floor(low * self.others), min(math.ceil(high * self.others), self.others)
        bounds = (runs + fewest, runs + most + self.uncovered)
        return {
            "estimate": round((runs + others) / covered, 6),
            "interval": [round(bound / (covered + self.uncovered), 6) for bound in bounds],
        }


def review_figures(analysis: Analysis) -> Json | None:
    """Return the failure rate, each cause's share and the agreement with labels, or None if no run was reviewed."""
    if not analysis.query("FROM _judged_reviews WHERE _is_selected(run_id) LIMIT 1").values:
        return None
    (totals,) = analysis.records(query_text("reports/reviews"))
    sample = ReviewSample(totals["read"], totals["others"], totals["others_squared"], totals["uncovered"])
    runs = run_counts(analysis) | {name: totals[name] for name in ("read", "failed", "read_at_random")}
    return {
        "failure_rate": sample.share(totals["failed"], totals["others_failed"] or 0),
        "runs": runs | {"uncovered": round(sample.uncovered)},
        "coverage": round(sample.coverage, 6),
        "models": totals["models"],
        "agreement": _agreement(totals),
        "shares": {
            row["problem_id"]: sample.share(row["runs"], row["others"]) | {"failed_runs": row["failed_runs"]}
            for row in analysis.records(_CAUSES)
        },
    }


def run_counts(analysis: Analysis) -> dict[str, int]:
    """Count the selected runs, those that a model could still read, and those that it cannot."""
    return {"read": 0, "failed": 0} | analysis.records(_RUN_COUNTS)[0]


def reviewed_causes(problems: Sequence[Row], figures: Json | None) -> list[Row]:
    """Pick the problems that came from reviews and notes, and give each its share. One from notes alone has none."""
    shares = figures["shares"] if figures else {}
    return [row | {"share": shares.get(row["problem_id"])} for row in problems if row["source"] == "llm"]


def _agreement(totals: Row) -> Json | None:
    counts = {name: totals[name] for name in ("labelled_failed", "caught", "labelled_passed", "false_alarms")}
    labelled = counts["labelled_failed"] + counts["labelled_passed"]
    agreed = counts["caught"] + counts["labelled_passed"] - counts["false_alarms"]
    return (
        {"runs": labelled, "rate": agreed / labelled, "interval": wilson(agreed, labelled), **counts}
        if labelled
        else None
    )
