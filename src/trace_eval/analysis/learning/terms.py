"""Describes each run by its terms: the tools and models that it called, and the words that occur in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from trace_eval.cache.entries import building, cache_section, is_cached, key_of

_FILE = "terms.parquet"
# Scripts that have no spaces are cut into pairs of characters.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\p{L}[\p{L}\p{M}]{1,30}"


class Part(NamedTuple):
    """A part of a run. The same word in two parts is two terms."""

    kinds: tuple[str, ...]
    terms: pl.Expr
    share: float
    """A part with a larger share needs fewer labels to gain weight."""


def _words(column: str, characters: int) -> pl.Expr:
    return pl.col(column).str.head(characters).str.to_lowercase().str.extract_all(_WORD)


_CALLS = ("tool", "retrieval", "handoff")
PARTS = (
    Part(("llm",), _words("output", 2000), 3),
    Part(("user",), _words("input", 2000), 1),
    Part(_CALLS, _words("input", 1000), 1),
    Part(_CALLS, _words("output", 200), 0.5),
    Part(_CALLS, pl.concat_list("name", pl.format("{} {}", "name", "ending")), 0.5),
    Part(("llm",), pl.concat_list("name"), 0.5),
)


def terms_of(batch: Path, run_ids: Sequence[str] | None = None) -> pl.DataFrame:
    """Return `run_id` and a list of `terms` for these runs of the batch, or for all. The result is cached.

    A term is a hash, whose remainder by the number of parts says which part it is from.
    """
    entry = cache_section("learned") / key_of("terms", batch.name, run_ids, pl.__version__)
    if not is_cached(entry):
        with building(entry) as folder:
            _terms(batch, run_ids).write_parquet(folder / _FILE)
    return read(entry / _FILE).collect()


def runs_in(batch: Path, run_ids: pl.Series) -> list[str]:
    own = read(batch / "runs.parquet").select("run_id").join(run_ids.to_frame().lazy(), on="run_id", how="semi")
    return sorted(own.collect()["run_id"])


def read(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def _terms(batch: Path, run_ids: Sequence[str] | None) -> pl.DataFrame:
    # Only the agent's own steps are read. An evaluator's call within a run may state the run's label.
    steps = read(batch / "steps.parquet").filter(pl.col("purpose") == "agent")
    if run_ids is not None:
        steps = steps.filter(pl.col("run_id").is_in(run_ids))
    held = steps.select("run_id", "kind", "name", "ending", "input", "output").collect()
    count = len(PARTS)
    parts = [
        held.filter(pl.col("kind").is_in(part.kinds))
        .select("run_id", terms=part.terms.list.eval(pl.element().drop_nulls().hash() // 2**8 * count + number))
        .drop_nulls()
        for number, part in enumerate(PARTS)
    ]
    of_run = pl.col("terms").explode().drop_nulls().unique().sort()
    return pl.concat(parts).group_by("run_id").agg(of_run).sort("run_id")
