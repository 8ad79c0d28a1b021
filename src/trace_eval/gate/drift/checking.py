"""Applies a file of checks to the sides of a comparison."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

from trace_eval.analysis import Analysis
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.plurals import counted
from trace_eval.gate.baseline.capture import CheckResults, JudgedResult, capture, fingerprint
from trace_eval.gate.baseline.overlap import find_overlap
from trace_eval.gate.baseline.snapshot import JudgedCheck, Snapshot
from trace_eval.gate.checks import Check, CheckResult, evaluate, load_checks
from trace_eval.gate.checks.evaluation import Progress
from trace_eval.gate.checks.running import Judge, evaluate_with_model
from trace_eval.gate.drift.comparison import compare
from trace_eval.gate.drift.over_time import find_changes
from trace_eval.gate.drift.results import DriftResult
from trace_eval.gate.drift.settings import Settings
from trace_eval.gate.random_order import sample_rank
from trace_eval.llm import HOW_TO_CONFIGURE, find_model
from trace_eval.llm.budget import Budget

ModelChoice: TypeAlias = tuple[str | None, str | None, str | None]
"""This holds the options `--provider`, `--model` and `--base-url`."""
_PASSES = {"passed": True, "failed": False}


@dataclass(frozen=True)
class Checking:
    """Keeps judged checks apart from free ones. Together, the judge would skip the runs that fail a free one."""

    free: Sequence[Check]
    judged: Sequence[Check]
    judge: Judge

    @classmethod
    def load(cls, path: Path, model: ModelChoice, budget: Budget, sample: int | None = None) -> "Checking":
        checks = load_checks(path)
        for check in checks:
            if check.scope != "run":
                raise TraceEvalError(
                    f"{check.source}: drift and serve take checks of single runs; use `check` for this"
                )
        judged = [check for check in checks if check.kind.judged]
        config = find_model(*model) if judged else None
        if judged and not config:
            raise TraceEvalError(f"{judged[0].source}: this check needs a model. {HOW_TO_CONFIGURE}")
        return cls([check for check in checks if not check.kind.judged], judged, Judge(config, budget, sample))

    def snapshot(self, analysis: Analysis, run_ids: Collection[str] | None = None) -> Snapshot:
        """If `run_ids` are given, the judge reads none of the other runs."""
        return capture(analysis, self.free_results(analysis), judged=self._judged_results(analysis, run_ids))

    def drift(self, baseline: Analysis | Snapshot | None, current: Analysis, settings: Settings) -> DriftResult:
        if baseline is None:
            result = find_changes(current, settings, self.free_results(current), self._judged_results(current))
        else:
            before = self._with_half_the_budget(baseline) if isinstance(baseline, Analysis) else baseline
            result = self._compare(before, current, settings)
        result.notes = [*result.notes, *self.spending_notes()]
        return result

    def spending_notes(self) -> list[str]:
        spent = self.judge.budget.spending
        cost = f"{'at least ' * bool(spent.unpriced_calls)}${spent.cost_usd:.4f}"
        return (
            [f"Judged by {self.judge.config.model}: {counted(spent.calls, 'call')}, {cost}."]
            if self.judge.config
            else []
        )

    def showing(self, progress: Progress | None) -> "Checking":
        return replace(self, judge=replace(self.judge, progress=progress))

    def _with_half_the_budget(self, analysis: Analysis) -> Snapshot:
        budget = self.judge.budget
        whole, budget.max_usd = budget.max_usd, budget.max_usd / 2
        try:
            return self.snapshot(analysis)
        finally:
            budget.max_usd = whole

    def _compare(self, baseline: Snapshot, current: Analysis, settings: Settings) -> DriftResult:
        new_ids = None
        if self.judged:
            # The baseline's own runs are left out of the comparison, so they must not use up the sample.
            plain = capture(current)
            new_ids = plain.runs.run_id[~find_overlap(baseline, plain).held].tolist()
        return compare(baseline, self.snapshot(current, new_ids), settings)

    def free_results(self, analysis: Analysis) -> CheckResults:
        return {
            result.check.name: {
                run_id: _PASSES[mark.outcome]
                for run_id, mark in zip(result.ids, result.marks, strict=True)
                if mark.outcome in _PASSES
            }
            for result in (evaluate(self.free, analysis).checks if self.free else ())
        }

    def ask_judge(self, analysis: Analysis, run_ids: Collection[str] | None = None) -> Sequence[CheckResult]:
        return evaluate_with_model(self.judged, analysis, self.judge, run_ids=run_ids).checks if self.judged else ()

    def random_part(self, result: CheckResult) -> JudgedResult:
        """Keeps the runs that the judge reached, in random order, before the budget ran out.

        A stored ruling beyond them is left out, since someone may have had just the suspicious runs judged.
        """
        assert self.judge.config
        check = result.check
        in_order = sorted(zip(result.ids, result.marks, strict=True), key=lambda pair: sample_rank(pair[0]))
        reached = takewhile(lambda pair: not pair[1].unpaid, in_order)
        passes = {run_id: _PASSES.get(mark.outcome) for run_id, mark in reached}
        asked = fingerprint(repr([check.kind.name, check.arguments, check.where, check.field]))
        return JudgedResult(
            JudgedCheck(check.name, self.judge.config.model, asked), passes, len(in_order) - len(passes)
        )

    def _judged_results(self, analysis: Analysis, run_ids: Collection[str] | None = None) -> list[JudgedResult]:
        return list(map(self.random_part, self.ask_judge(analysis, run_ids)))
