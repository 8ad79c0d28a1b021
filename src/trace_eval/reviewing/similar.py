"""Groups issues by their wording, for when no model is there to group them by meaning."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from trace_eval.reviewing.records import Issue

_LEAST_SIMILARITY = 0.45
"""It is better to list one cause twice than to count an issue under a title that is not true of it."""
_STEM = 5
_CATEGORY_SHARE = 0.15
_TOOL_SHARE = 0.1
# Where a script has no spaces, each pair of characters stands for a word.
_WORD = re.compile(
    r"(?=([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}))|([^\W\d_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{3,})"
)


def group_by_words(new: Sequence[Issue], known: Sequence[Sequence[Issue]]) -> list[tuple[int | None, list[int]]]:
    """Return groups of indices into `new`, the most typical first, each with the index of its known cause or None."""
    alike = _similarities([*new, *(issue for members in known for issue in members)])[: len(new)]
    groups: dict[int, list[int]] = {}
    rest = list(range(len(new)))
    if known:
        starts = np.cumsum([len(new), *map(len, known)])
        to_known = np.add.reduceat(alike, starts[:-1], axis=1) / np.diff(starts)
        # The very same words are always the same cause, however varied its other issues are.
        to_known += np.maximum.reduceat(alike, starts[:-1], axis=1) > 1 - 1e-9
        rest = [index for index in rest if to_known[index].max() < _LEAST_SIMILARITY]
        for index in sorted(set(range(len(new))) - set(rest)):
            groups.setdefault(int(to_known[index].argmax()), []).append(index)
    labels = np.arange(len(rest))
    if len(rest) > 1:
        distances = squareform(np.clip(1 - alike[np.ix_(rest, rest)], 0, 1), checks=False)
        labels = fcluster(linkage(distances, "average"), 1 - _LEAST_SIMILARITY, "distance")
    fresh = [[rest[at] for at in np.flatnonzero(labels == label)] for label in np.unique(labels)]
    typical = [sorted(members, key=lambda index: -alike[index, members].sum()) for members in fresh]
    return [*groups.items(), *((None, members) for members in typical)]


def _similarities(issues: Sequence[Issue]) -> "np.typing.NDArray[np.float64]":
    """Compare each pair from 0 to 1, by the cosine of their words. Rare words count most."""
    texts = [_stems(issue.cause) for issue in issues]
    counts = Counter(stem for stems in texts for stem in stems)
    columns = {stem: column for column, stem in enumerate(counts)}
    cells = []
    for row, stems in enumerate(texts):
        weights = {stem: math.log(1 + len(texts) / counts[stem]) for stem in stems}
        length = math.hypot(*weights.values())
        cells += [(weight / length, row, columns[stem]) for stem, weight in weights.items()]
    values, rows, places = zip(*cells, strict=True)
    vectors = csr_array((values, (rows, places)))
    words = (vectors @ vectors.T).toarray()

    def same(keys: list[str]) -> "np.typing.NDArray[np.bool_]":
        listed = np.array(keys)
        return np.asarray((listed[:, None] == listed) & (listed != ""))

    context = _CATEGORY_SHARE * same([one.category for one in issues]) + _TOOL_SHARE * same(
        [one.tool or "" for one in issues]
    )
    # A shared category or tool adds to shared words, and cannot join two issues without them.
    return np.asarray(np.minimum(words + context * (words > 0) * (1 - words), 1))


def _stems(text: str) -> set[str]:
    return {pair or word[:_STEM] for pair, word in _WORD.findall(text.casefold())} or {text}
