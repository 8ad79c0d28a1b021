"""Loads what runs are held against: the checks and the baseline. They are read anew for each poll."""

from dataclasses import replace
from typing import NamedTuple

from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.base.errors import TraceEvalError
from trace_eval.gate.baseline import Snapshot, open_baseline
from trace_eval.gate.checks.running import Judge
from trace_eval.gate.drift.checking import Checking
from trace_eval.llm.budget import Budget
from trace_eval.store.durable import Store
from trace_eval.watch.options import WatchOptions

# No dollar limit stops a model that costs nothing, and a poll must end.
_MOST_JUDGED_A_POLL = 100


class Standards(NamedTuple):
    checking: Checking
    baseline: Snapshot | None


def load_standards(options: WatchOptions, budget: Budget, store: Store | None = None) -> Standards:
    checking = Checking((), (), Judge(None, budget))
    if options.checks:
        checking = Checking.load(options.checks, options.model, budget, _MOST_JUDGED_A_POLL)
    if checking.judged:
        checking = replace(checking, judge=replace(checking.judge, log=VerdictLog(store=store)))
    return Standards(checking, load_baseline(options))


def load_baseline(options: WatchOptions) -> Snapshot | None:
    baseline = open_baseline(options.baseline) if options.baseline else None
    if options.baseline and baseline is None:
        raise TraceEvalError(f"{options.baseline} is not a saved baseline; make one with `trace-eval baseline save`")
    return baseline
