"""How well `risk` and `p_failed` rank labelled runs, and how many failures contrast explains.

    python benchmarks/ranking_accuracy.py FOLDER... [--trials N]

Each folder holds transcripts and a `labels.csv`; see `accuracy_labels.py`.
"""

import argparse
import gzip
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import polars as pl
from accuracy_labels import Labelled, auroc, load_labelled, risks
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

import trace_eval
from trace_eval.analysis import Analysis

LABELS = 100
MOST_LABELLED = 2 / 3
SIGNS = ["size", "dissent", "doubt"]


def analysed_with(labelled: Labelled, more: Callable[[str], dict[str, object]]) -> Analysis:
    """Analyse the set again, with more keys on each transcript."""
    texts = (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in labelled.paths
    )
    runs = [json.loads(line) for text in texts for line in text.splitlines()]
    path = Path(tempfile.mkdtemp(dir=Path(os.environ["TRACE_EVAL_DIR"]).parent), "runs.jsonl")
    path.write_text("".join(json.dumps(run | more(run["trace_id"])) + "\n" for run in runs), encoding="utf-8")
    return trace_eval.analyze(path)


def with_outcomes(labelled: Labelled, given: Collection[str]) -> Analysis:
    return analysed_with(labelled, lambda run: {"succeeded": not labelled.failed[run]} if run in given else {})


def learning_trial(labelled: Labelled, seed: int) -> tuple[float | None, float | None, bool]:
    """Label whole tasks. Return the AUROC on the other tasks of the order that users see and of `risk` alone."""
    tasks = sorted(set(labelled.tasks.values()))
    Random(seed).shuffle(tasks)
    by_task = sorted(labelled.failed, key=lambda run: tasks.index(labelled.tasks[run]))
    given = by_task[: min(LABELS, int(MOST_LABELLED * len(by_task)))]
    seen = {labelled.tasks[run] for run in given}
    others = [run for run in by_task if labelled.tasks[run] not in seen]
    analysis = with_outcomes(labelled, set(given))
    shown = dict(analysis.query("SELECT run_id, coalesce(p_failed, risk) FROM runs").values)
    is_used = bool(analysis.query("FROM runs WHERE p_failed IS NOT NULL LIMIT 1").values)
    return auroc(shown, labelled.failed, others), auroc(risks(analysis), labelled.failed, others), is_used


def signs_of(labelled: Labelled, analysis: Analysis) -> pl.DataFrame:
    signs = pl.read_parquet(analysis.judged / "signs.parquet").sort("run_id")
    runs = pl.col("run_id")
    return signs.with_columns(failed=runs.replace_strict(labelled.failed), task=runs.replace_strict(labelled.tasks))


def auroc_of(signs: pl.DataFrame, scores: np.ndarray) -> float | None:
    runs = signs["run_id"]
    return auroc(dict(zip(runs, scores, strict=True)), dict(zip(runs, signs["failed"], strict=True)), runs)


def refitted(sets: list[pl.DataFrame]) -> dict[str, list[float | None]]:
    """Fit the weights of the signs of `risk` anew: without a tenth of the tasks, and without a whole set."""
    runs = pl.concat([signs.with_columns(set=number) for number, signs in enumerate(sets)])
    # Each set has its own rate of failure, which the signs must not be made to explain.
    x = np.hstack([runs[SIGNS].to_numpy(), 10 * np.eye(len(sets))[runs["set"]]])
    y, own = runs["failed"].to_numpy(), [(runs["set"] == number).to_numpy() for number in range(len(sets))]
    model = LogisticRegression(max_iter=1000)
    by_task = cross_val_predict(model, x, y, groups=runs["task"], cv=GroupKFold(10), method="decision_function")
    return {
        "weights from other tasks": [auroc_of(runs.filter(rows), by_task[rows]) for rows in own],
        "weights from other sets": [
            auroc_of(runs.filter(rows), model.fit(x[~rows], y[~rows]).decision_function(x[rows])) for rows in own
        ],
    }


def show(name: str, values: list[float | None]) -> None:
    print(f"{name:<48}", *(f"{value:.3f}" for value in values), f" mean {fmean(values):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRACE_EVAL_DIR"] = str(Path(scratch, "state"))
        sets = [load_labelled(folder) for folder in given.folders]
        print("AUROC on", ", ".join(one.name for one in sets))
        alone = [analysed_with(one, lambda run: {"task": run}) for one in sets]
        for name, analyses in (("risk", [one.analysis for one in sets]), ("risk without siblings", alone)):
            pairs = list(zip(sets, analyses, strict=True))
            show(name, [auroc(risks(analysis), one.failed, one.failed) for one, analysis in pairs])
            if len(sets) > 1:
                for way, values in refitted([signs_of(*pair) for pair in pairs]).items():
                    show(f"  {way}", values)
        for one in sets:
            rules = with_outcomes(one, one.failed).query(
                "SELECT count(DISTINCT run_id) FILTER (rule = 'scored_failed'), "
                "count(DISTINCT run_id) FILTER (rule = 'contrast') FROM findings"
            )
            unexplained, by_contrast = rules.values[0]
            failures = sum(one.failed.values())
            print(f"{one.name}: {failures} failures, {by_contrast} explained by contrast, {unexplained} unexplained")
        means = defaultdict(list)
        for one in sets if given.trials else ():
            trials = [trial for seed in range(given.trials) if (trial := learning_trial(one, seed))[0] is not None]
            names = ("with labels from other tasks", "  risk on the same runs", "  share of trials that use p_failed")
            for name, values in zip(names, zip(*trials, strict=True), strict=True):
                means[name].append(fmean(values))
        for name, values in means.items():
            show(name, values)


if __name__ == "__main__":
    main()
