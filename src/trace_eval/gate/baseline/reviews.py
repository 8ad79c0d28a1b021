"""Sums up the reviews of one side of a comparison."""

from typing import Annotated

import msgspec
from msgspec import Meta

from trace_eval.analysis import Analysis
from trace_eval.analysis.database import query_text

_Share = Annotated[float, Meta(ge=0, le=1)]
_Positive = Annotated[float, Meta(gt=0)]
# The views of reviews read `runs`, so this gives the reviews the weights that they have among these runs alone.
_NARROWED = "CREATE TEMP VIEW runs AS FROM memory.main.runs SEMI JOIN _side USING (run_id)"
_SIDE = """CREATE TEMP TABLE _side AS SELECT unnest(from_json(?, '["VARCHAR"]')) AS run_id"""
_COVER = "SELECT 1 - uncovered / runs, (SELECT list(DISTINCT model ORDER BY model) FROM reviews) FROM _review_cover"


class AgentReviews(msgspec.Struct):
    agent: str
    runs: int
    weight: _Positive
    """This is how many runs the reviewed ones stand for."""
    failure_rate: _Share
    size: _Positive
    """This is the effective sample size."""


class Reviews(msgspec.Struct):
    """A baseline keeps these sums, since its sample of runs would hold few of the reviewed ones."""

    models: list[str]
    coverage: _Share
    """This is the share of the readable runs that the reviews stand for."""
    agents: list[AgentReviews]


def reviews_of(analysis: Analysis, run_ids: list[str]) -> Reviews | None:
    """Returns None if none of these runs was reviewed."""
    with analysis.session() as side:
        side.connection.execute(_SIDE, [msgspec.json.encode(run_ids).decode()])
        side.connection.execute(_NARROWED)
        if not (agents := [AgentReviews(**row) for row in side.records(query_text("drift/reviews"))]):
            return None
        ((coverage, models),) = side.query(_COVER).values
    return Reviews([model or "an unknown model" for model in models], round(coverage or 0, 4), agents)


def random_verdicts(analysis: Analysis) -> dict[str, bool]:
    """Maps each run that was reviewed at random to whether it failed."""
    with analysis.session() as session:
        return dict(session.query("SELECT run_id, failed FROM _judged_reviews WHERE chosen = 'random'").values)
