"""Fits a logistic regression to the terms of labelled runs: once without each fold, and once to all of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression

from trace_eval.analysis.learning.terms import PARTS
from trace_eval.analysis.link.linking import model_version
from trace_eval.cache.entries import building, cache_section, is_cached, key_of

Floats = NDArray[np.float64]
ALL_FOLDS = -1
"""This is the last column of the weights, which is the model that saw every fold."""

_FILE = "model.npz"
_FEWEST_RUNS = 2
_MOST_TERMS = 20_000
_LENGTH_SCALE = 2


class TermModel(NamedTuple):
    terms: NDArray[np.uint64]
    rarity: Floats
    weights: Floats
    """It has a row for each term, and a column for each fold that was left out."""
    means: Floats
    """These are taken off the scores, so that the folds' scores can be compared."""

    def scores(self, terms: pl.Series, folds: NDArray[np.int32]) -> Floats:
        """Return how much each run's terms add to its log odds of failure, by the model that left out its fold."""
        by_fold = _matrix(terms, self.terms, self.rarity) @ self.weights - self.means
        return np.asarray(by_fold[np.arange(len(terms)), folds])


def term_model(taught: pl.DataFrame, folds: int) -> TermModel:
    """Return the model of these runs. It is cached by what they hold, so other runs may come and go."""
    # The terms are hashes, so their sum identifies them.
    rows = taught.select(pl.col("terms").list.sum(), "length", "fold", "failed").rows()
    entry = cache_section("learned") / key_of("model", model_version(), rows, folds)
    if not is_cached(entry):
        with building(entry) as folder:
            _save(_fit(taught, folds), folder / _FILE)
    with np.load(entry / _FILE) as stored:
        return TermModel(*(stored[name] for name in TermModel._fields))


def _save(model: TermModel, path: Path) -> None:
    np.savez(path, terms=model.terms, rarity=model.rarity, weights=model.weights, means=model.means)


def _fit(taught: pl.DataFrame, folds: int) -> TermModel:
    counts = taught["terms"].explode().drop_nulls().value_counts().filter(pl.col("count") >= _FEWEST_RUNS)
    counts = counts.sort("count", "terms", descending=True).head(_MOST_TERMS).sort("terms")
    terms, rarity = counts["terms"].to_numpy(), 1 + np.log((1 + len(taught)) / (1 + counts["count"].to_numpy()))
    matrix = _matrix(taught["terms"], terms, rarity)
    # `risk` counts length already. It is fitted here and then dropped, so that the terms do not count it again.
    length = taught["length"].to_numpy()
    with_length = hstack([matrix, csr_array(_LENGTH_SCALE * (length - length.mean())[:, None])], format="csr")
    failed, own_fold = taught["failed"].to_numpy(), taught["fold"].to_numpy()
    weights, means = np.zeros((len(terms), folds + 1)), np.zeros(folds + 1)
    for fold in [*range(folds), ALL_FOLDS]:
        seen = own_fold != fold
        weights[:, fold] = LogisticRegression(max_iter=1000).fit(with_length[seen], failed[seen]).coef_[0, :-1]
        means[fold] = (matrix[seen] @ weights[:, fold]).mean()
    return TermModel(terms, rarity, weights, means)


def _matrix(of_runs: pl.Series, terms: NDArray[np.uint64], rarity: Floats) -> csr_array:
    """Weigh each known term by its rarity, and scale each part of a run so that its squares sum to the part's share."""
    known = pl.DataFrame({"terms": terms}).with_row_index("column")
    found = of_runs.to_frame().with_row_index("row").explode("terms").join(known, on="terms", maintain_order="left")
    rows, columns = found["row"].to_numpy(), found["column"].to_numpy()
    part = (terms % len(PARTS)).astype(np.int32)
    groups = rows * len(PARTS) + part[columns]
    squares = np.bincount(groups, (rarity**2)[columns])
    scaled = rarity * np.sqrt([one.share for one in PARTS])[part]
    return csr_array((scaled[columns] / np.sqrt(squares)[groups], (rows, columns)), shape=(len(of_runs), len(terms)))
