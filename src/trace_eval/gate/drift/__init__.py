"""What changed between two sets of runs, and whether it is more than noise. docs/drift.md describes the method.

    result = compare(baseline, current, Settings(alpha=0.01))  # each an Analysis or a Snapshot
    result.verdict, exit_code(result)
    compare_exactly(baseline, current)
    find_changes(analysis)
    runs_needed(baseline), repeats_needed(baseline)  # before spending

Whoever looks again and again gives each look a share of its error budget: `Settings(alpha=alpha_for_look(k))`.
"""

from trace_eval.gate.drift.api import drift, exit_code
from trace_eval.gate.drift.comparison import compare
from trace_eval.gate.drift.exact import compare_exactly
from trace_eval.gate.drift.over_time import find_changes
from trace_eval.gate.drift.planning import alpha_for_look, repeats_needed, runs_needed
from trace_eval.gate.drift.results import DriftResult
from trace_eval.gate.drift.settings import Settings

__all__ = [
    "DriftResult",
    "Settings",
    "alpha_for_look",
    "compare",
    "compare_exactly",
    "drift",
    "exit_code",
    "find_changes",
    "repeats_needed",
    "runs_needed",
]
