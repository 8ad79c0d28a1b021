"""Reads labels that the analysis never sees, and scores blame against them.

`labels.csv` has a row for each run, or for each labelled mistake: `trace_id`, and any of `succeeded`, `task`,
`span_id` (or `root_message`, a transcript's message index) and `category`.
"""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.stats import mannwhitneyu

import trace_eval
from trace_eval.analysis import Analysis

# The label sets' own category names, and the categories or families here that mean the same.
COUNTERPARTS = {
    "Instruction Adherence Failure": ("instruction_violation",),
    "Intent Plan Misalignment": ("wrong_tool", "premature_stop.ambiguous_done", "premature_stop.error_avoidance"),
    "Misinterpretation of Tool Output": ("tool_misinterpretation",),
    "Invalid Invocation": ("invalid_call",),
    "Invention of New Information": ("hallucination",),
    "Underspecified User Intent": ("prompt_ambiguity",),
    "System Failure": ("outage",),
}

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Labelled:
    name: str
    paths: list[Path]
    analysis: Analysis
    failed: dict[str, bool]
    tasks: dict[str, str]
    mistakes: dict[tuple[str, str], str]
    """The category of each labelled mistake, by run and span."""


def load_labelled(folder: Path) -> Labelled:
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    paths = [path for path in sorted(folder.iterdir()) if path.suffix not in ("", ".csv", ".md")]
    spans = [(row, row.get("span_id") or (row.get("root_message") and f"m{row['root_message']}")) for row in rows]
    return Labelled(
        folder.name,
        paths,
        trace_eval.analyze(paths),
        {row["trace_id"]: row["succeeded"].lower() == "false" for row in rows if row.get("succeeded")},
        {row["trace_id"]: row.get("task") or row["trace_id"] for row in rows},
        {(row["trace_id"], span): row.get("category", "") for row, span in spans if span},
    )


def auroc(scores: Mapping[str, float], failed: Mapping[str, bool], runs: Iterable[str]) -> float | None:
    """The chance that a failed run scores above a successful one."""
    groups: dict[bool, list[float]] = defaultdict(list)
    for run in runs:
        groups[failed[run]].append(scores[run])
    if len(groups) < 2:
        return None
    return float(mannwhitneyu(groups[True], groups[False]).statistic) / (len(groups[True]) * len(groups[False]))


def risks(analysis: Analysis) -> dict[str, float]:
    return dict(analysis.query("SELECT run_id, risk FROM runs").values)


def same_category(label: str, category: str) -> bool:
    return bool({category, category.partition(".")[0]} & {label, *COUNTERPARTS.get(label, ())})


def report_blame(source: str, blamed: Sequence[Row], labelled: Labelled) -> None:
    """Scores rows of `run_id`, `span_id` and `category`, on the runs that have labelled mistakes."""
    mistakes = labelled.mistakes
    runs = {run for run, _ in mistakes}
    named = defaultdict(set)
    for row in blamed:
        if row["run_id"] in runs and row["span_id"]:
            named[row["run_id"], row["span_id"]].add(row["category"])
    hits = named.keys() & mistakes.keys()
    both = sum(any(same_category(mistakes[place], category) for category in named[place]) for place in hits)
    kinds = {(row["run_id"], row["category"]) for row in blamed}
    category = sum(
        any(same_category(label, kind) for of_run, kind in kinds if of_run == run)
        for (run, _), label in mistakes.items()
    )
    print(
        f"  {source}: of {len(mistakes)} labelled mistakes, right step {len(hits)}, right category {category}, "
        f"both {both}\n    steps: precision {len(hits) / max(len(named), 1):.2f}, "
        f"F1 {2 * len(hits) / (len(named) + len(mistakes)):.2f}"
    )


def report_labelled(labelled: Labelled) -> None:
    analysis, failed = labelled.analysis, labelled.failed
    print(f"\n{labelled.name}: {len(labelled.tasks)} runs, {sum(failed.values())} labelled as failed")
    findings = analysis.records("SELECT run_id, span_id, category FROM findings WHERE source = 'rules'")
    if labelled.mistakes:
        report_blame("rules", findings, labelled)
