"""How often the findings are right: on seeded traffic, and on labelled runs.

    python benchmarks/accuracy.py [--runs N] [--labelled FOLDER ...] [--llm] [--model NAME ...]

A labelled folder holds runs in any readable format and a `labels.csv`; see `accuracy_labels.py`.
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from accuracy_diagnoses import report_diagnoses
from accuracy_labels import load_labelled, report_labelled
from accuracy_rules import report_rules
from traffic import FORMS, Settings, generate, write

import trace_eval
from trace_eval.llm import DEFAULT_MAX_USD, HOW_TO_CONFIGURE
from trace_eval.llm.usage_report import model_client


def report_traffic(folder: Path, form: str, settings: Settings, *, root: bool = True) -> None:
    path = folder / f"{form}-{root}.spans"
    truth = {run: known for run, known in write(generate(settings), path, form, root=root).items() if known.visible}
    found = defaultdict(list)
    for finding in trace_eval.analyze(path).records("SELECT run_id, rule, span_id FROM findings WHERE severity >= 2"):
        found[finding["run_id"]].append(finding)
    faulty = {run for run, known in truth.items() if known.fault}
    flagged = found.keys() & truth.keys()
    caught = faulty & flagged
    placed = [run for run in caught if truth[run].span_id]
    exact = sum(any(finding["span_id"] == truth[run].span_id for finding in found[run]) for run in placed)
    print(
        f"{form + ('' if root else ', no root span'):<28} precision {len(caught) / max(len(flagged), 1):.3f}  "
        f"recall {len(caught) / len(faulty):.3f}  right step {exact / max(len(placed), 1):.2f}"
    )
    missed = Counter(truth[run].fault for run in faulty - flagged)
    false = Counter(f"{found[run][0]['rule']} on {truth[run].look_alike or 'a plain run'}" for run in flagged - faulty)
    for what, counts in (("missed", missed), ("false alarms", false)):
        if counts:
            print(f"  {what}: {', '.join(f'{name} {count}' for name, count in counts.most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5000, help="runs of seeded traffic in each form; 0 for none")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["openinference", "genai", "kensa", "transcript"])
    parser.add_argument("--labelled", nargs="+", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--llm", action="store_true", help="score the configured model too; so do the next three")
    for flag in ("--provider", "--model", "--base-url"):
        parser.add_argument(flag)
    parser.add_argument("--max-usd", type=float, default=DEFAULT_MAX_USD)
    parser.add_argument("--diagnosed-runs", type=int, metavar="N", help="diagnose only N runs of each folder")
    given = parser.parse_args()
    choice = (given.provider, given.model, given.base_url)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRACE_EVAL_DIR"] = str(Path(scratch, "state"))
        if given.runs:
            print(f"Seeded traffic, {given.runs:,} runs: findings of severity 2 and up, by run (targets 0.95 and 0.95)")
            settings = Settings(runs=given.runs, seed=given.seed)
            for form in given.forms:
                report_traffic(Path(scratch), form, settings)
            report_traffic(Path(scratch), "openinference", settings, root=False)
        with model_client(*choice, given.max_usd, wanted=given.llm or any(choice)) as client:
            if given.llm and not client:
                parser.error(HOW_TO_CONFIGURE)
            if sets := [load_labelled(folder) for folder in given.labelled]:
                report_rules(sets)
            for labelled in sets:
                report_labelled(labelled)
                report_diagnoses(labelled, client, given.diagnosed_runs)


if __name__ == "__main__":
    main()
