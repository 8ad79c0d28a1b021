"""Blends what the terms say with `risk`, and cross-validates the blend.

`risk` moves a little with each new run. So the costly model of the terms never reads it, and only the blend is redone.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from trace_eval.analysis.learning.term_model import ALL_FOLDS, Floats, TermModel, term_model
from trace_eval.analysis.learning.terms import runs_in, terms_of

_LEAST_RISK = 0.001
# A cross-validated AUROC varies more than that of a fixed order, so two deviations would pass random labels too often.
_LEAST_DEVIATIONS = 3
# The sum of the two is nearly free to gain weight, and each alone is not. So few labels leave them about equal.
_BLENDS = np.array([[1, 1], [0.3, 0], [0, 0.1]])


class Quality(NamedTuple):
    """Both figures are of the runs that were learned from. `auroc` is from models that never saw a run's task."""

    auroc: float
    risk_auroc: float


def learn_chances(
    examples: pl.DataFrame, batches: Sequence[Path], fold_count: int
) -> tuple[Quality, pl.DataFrame | None]:
    """Return the quality, and each run's `p_failed` if that ranks better than both `risk` and chance."""
    taught = examples.filter("is_taught")
    own_terms = [terms_of(batch, own) for batch in batches if (own := runs_in(batch, taught["run_id"]))]
    taught = taught.join(pl.concat(own_terms), on="run_id", how="left", maintain_order="left")
    model = term_model(taught, fold_count)
    failed, folds = taught["failed"].to_numpy(), taught["fold"].to_numpy()
    signs = _signs(model.scores(taught["terms"], folds), taught)
    centre = signs.mean(axis=0)
    seen = [folds != fold for fold in [*range(fold_count), ALL_FOLDS]]
    blends = np.array([_blend(signs[rows], failed[rows]) for rows in seen])
    odds = ((signs - centre) * blends[folds]).sum(axis=1)
    quality = Quality(*(round(float(roc_auc_score(failed, ranks)), 3) for ranks in (odds, taught["risk"])))
    if quality.auroc <= max(quality.risk_auroc, _reached_by_chance(int(failed.sum()), int((~failed).sum()))):
        return quality, None

    runs = examples.with_columns(fold=pl.when("is_held_out").then("fold").otherwise(ALL_FOLDS))
    scored = pl.concat([_scored(model, batch, runs) for batch in batches])
    runs = runs.join(scored, on="run_id", how="left", maintain_order="left")
    signs = _signs(runs["score"].fill_null(0).to_numpy(), runs)
    log_odds = ((signs - centre) * blends[runs["fold"].to_numpy()]).sum(axis=1) + _base_odds(odds, examples)
    return quality, runs.select("run_id", p_failed=expit(log_odds).round(4))


def _signs(scores: Floats, runs: pl.DataFrame) -> Floats:
    return np.column_stack([scores, logit(runs["risk"].to_numpy().clip(_LEAST_RISK, 1 - _LEAST_RISK))])


def _blend(signs: Floats, failed: Floats) -> Floats:
    return np.asarray(LogisticRegression().fit(signs @ _BLENDS.T, failed).coef_[0] @ _BLENDS)


def _reached_by_chance(failed: int, passed: int) -> float:
    """Return the AUROC that a random order of these runs seldom exceeds."""
    return 0.5 + _LEAST_DEVIATIONS * math.sqrt((failed + passed + 1) / (12 * failed * passed))


def _scored(model: TermModel, batch: Path, runs: pl.DataFrame) -> pl.DataFrame:
    own = terms_of(batch).join(runs.select("run_id", "fold"), on="run_id")
    return own.select("run_id", score=model.scores(own["terms"], own["fold"].to_numpy()))


def _base_odds(odds: Floats, examples: pl.DataFrame) -> float:
    """Return the log odds to add, so that the taught runs' chances average to the share of them that failed.

    Where only some of the runs of one kind were taught, the others move it further.
    """
    taught, known = examples.select(taught=pl.col("failed").filter(is_taught=True).mean(), known=pl.mean("failed")).row(
        0
    )
    reach = np.abs(odds).max() + abs(logit(taught)) + 1
    return float(brentq(lambda base: expit(odds + base).mean() - taught, -reach, reach) + logit(known) - logit(taught))
