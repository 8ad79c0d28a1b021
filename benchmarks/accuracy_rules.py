"""Scores the rules' serious findings on labelled runs: how many runs they accuse, and how often each rule is right.

`finding_verdicts.csv` says of each such finding on the public sets whether it is true. The verdicts are model-labelled.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from accuracy_labels import Labelled

VERDICTS = Path(__file__).with_name("finding_verdicts.csv")
SERIOUS = "SELECT run_id, step, rule, max(severity) FROM findings WHERE source = 'rules' AND severity >= 3 GROUP BY ALL"
# Each has a least severity, whether the runs failed, and the target for their share that has such a finding.
TARGETS = ((4, False, "at most 1%"), (3, False, "at most 4%"), (3, True, "at least 15%"))


def report_rules(sets: Sequence[Labelled]) -> None:
    found = [row for labelled in sets for row in labelled.analysis.query(SERIOUS).values]
    print("\nRuns that the rules accuse")
    for least, failed, target in TARGETS:
        accused = {run for run, _, _, severity in found if severity >= least}
        sides = {one.name: {run for run in one.failed if one.failed[run] == failed} for one in sets}
        runs = set().union(*sides.values())
        print(
            f"  {'failed' if failed else 'successful'}, severity {least} and up: {len(runs & accused)} of {len(runs)}, "
            f"{len(runs & accused) / max(len(runs), 1):.1%} (target: {target})\n    "
            + ", ".join(f"{name} {len(side & accused)} of {len(side)}" for name, side in sides.items())
        )
    _report_precision([(run, f"{step}", rule) for run, step, rule, _ in found])


def _report_precision(found: Sequence[tuple[str, str, str]]) -> None:
    with VERDICTS.open(encoding="utf-8", newline="") as file:
        verdicts = {(row["run_id"], row["step"], row["rule"]): row["is_true"] == "true" for row in csv.DictReader(file)}
    by_rule = defaultdict(list)
    for finding in sorted(found):
        by_rule[finding[2]].append(finding)
    print("\nFindings of severity 3 and up that are true, model-labelled (target: four in five)")
    for rule, findings in sorted(by_rule.items()):
        judged = [verdicts[finding] for finding in findings if finding in verdicts]
        print(f"  {rule:<24} {sum(judged)} of {len(judged)}, in {len({run for run, _, _ in findings})} runs")
        if others := [f"{run} step {step}" for run, step, _ in findings if (run, step, rule) not in verdicts]:
            print(f"    {len(others)} with no verdict, such as {', '.join(others[:3])}")
