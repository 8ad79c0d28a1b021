"""Scores a model's reviews against labels that it never sees, and measures the size of the requests.

The first call draws the runs and writes WORK/requests.jsonl. Have a model answer that into WORK/replies.jsonl, and call
again for the scores. That also writes WORK/group-requests.jsonl, whose answer goes into WORK/group-replies.jsonl.
"""

import argparse
import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path
from random import Random
from statistics import fmean

from accuracy_labels import Labelled, auroc, load_labelled

import trace_eval
from trace_eval.llm import estimate_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", type=Path, nargs="+", help="Folders with runs.jsonl, or its gzip, and labels.csv.")
    parser.add_argument("--runs", type=int, default=60, help="Drawn evenly from the sets. Up to half have failed.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(work / "state", ignore_errors=True)
    os.environ["TRACE_EVAL_DIR"] = str(work / "state")
    sets = [load_labelled(folder) for folder in options.sets]
    runs = work / "runs.jsonl"
    rng = Random(options.seed)
    runs.write_text("".join(line for one in sets for line in draw(one, options.runs // len(sets), rng)), "utf-8")

    trace_eval.review(runs, requests=work / "requests.jsonl")
    if not (work / "replies.jsonl").exists():
        print(f"Requests average {request_tokens(sets):,.0f} tokens beyond their prefix, over all runs of the sets.")
        print(f"Have a model answer {work / 'requests.jsonl'} into {work / 'replies.jsonl'}.")
        return
    result = trace_eval.review(runs, replies=work / "replies.jsonl")
    print(f"{result.work.read} read, {len(result.work.unanswered)} unanswered, {result.work.dropped_issues} dropped")
    report_scores(trace_eval.analyze(runs), sets)
    print(f"{result.issues_grouped_by_words} issues make {len(result.causes)} causes by their words alone")
    trace_eval.review(runs, group=True, requests=work / "group-requests.jsonl")
    if (work / "group-replies.jsonl").exists():
        result = trace_eval.review(runs, replies=work / "group-replies.jsonl")
        print(f"and {len(result.causes)} when the model groups them")
    for cause in result.causes:
        print(f"  {cause['runs']:3} runs, severity {cause['severity']}: {cause['title']}")


def draw(labelled: Labelled, count: int, rng: Random) -> list[str]:
    failed, passed = ([run for run, has in sorted(labelled.failed.items()) if has == side] for side in (True, False))
    drawn = rng.sample(failed, min(len(failed), count // 2))
    drawn += rng.sample(passed, min(len(passed), count - len(drawn)))
    lines = [line for path in labelled.paths for line in read_lines(path)]
    return [f"{line}\n" for line in lines if json.loads(line)["trace_id"] in drawn]


def read_lines(path: Path) -> list[str]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.decode() for line in data.splitlines()]


def request_tokens(sets: list[Labelled]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        trace_eval.review([path for one in sets for path in one.paths], requests=(file := Path(scratch, "all.jsonl")))
        return fmean(estimate_tokens(json.loads(line)["body"]["messages"][-1]["content"]) for line in read_lines(file))


def report_scores(analysis: trace_eval.Analysis, sets: list[Labelled]) -> None:
    chances = dict(analysis.query("SELECT run_id, p_failed FROM reviews").values)
    flagged = {run for (run,) in analysis.query("SELECT run_id FROM reviews WHERE failed").values}
    by_rules = {
        run for (run,) in analysis.query("SELECT run_id FROM findings WHERE source = 'rules' AND severity > 2").values
    }
    named = set(analysis.query("SELECT run_id, span_id FROM findings WHERE source = 'llm'").values)
    everything = {run: has for one in sets for run, has in one.failed.items()}
    for name, labels in [*((one.name, one.failed) for one in sets), ("all", everything)]:
        failed, passed = ({run for run in chances if labels.get(run) is side} for side in (True, False))
        print(
            f"{name}: flags {len(failed & flagged)} of {len(failed)} failed runs and {len(passed & flagged)} of "
            f"{len(passed)} others (the rules: {len(failed & by_rules)} and {len(passed & by_rules)}); "
            f"AUROC {auroc(chances, labels, failed | passed):.2f}"
        )
    for one in sets:
        if places := {place for place in one.mistakes if place[0] in chances}:
            print(f"{one.name}: names the labelled step in {len(places & named)} of {len(places)} failures")


if __name__ == "__main__":
    main()
