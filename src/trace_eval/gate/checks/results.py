"""Holds the results of checks over many runs."""

from collections import Counter
from collections.abc import Iterator, KeysView, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec

from trace_eval.analysis.selection import UNTIMED
from trace_eval.base.plurals import counted
from trace_eval.base.wilson import wilson
from trace_eval.gate.checks.outcomes import OUTCOMES, ROUNDING, Mark, Outcome, Verdict, overall, share_verdict
from trace_eval.gate.checks.parsing import Check


class RunResult(msgspec.Struct, frozen=True, gc=False):
    check: str
    id: str
    """This is the id of the run, the session or the target."""
    outcome: Outcome
    reason: str
    value: Any


@dataclass(frozen=True, repr=False)
class CheckResult:
    check: Check
    ids: Sequence[str]
    marks: Sequence[Mark]
    note: str | None = None
    """This warns about the check itself, for example that a tool name looks misspelt."""
    weights: Sequence[float] | None = None
    """This gives each subject's sampling weight. It is None if the weights are equal or do not matter."""
    unread: Sequence[float] = ()
    """This gives the weight of each subject that the judge's sample leaves out."""

    @cached_property
    def counts(self) -> dict[Outcome, int]:
        counted = Counter(map(attrgetter("outcome"), self.marks))
        return {outcome: counted[outcome] for outcome in OUTCOMES}

    @property
    def verdict(self) -> Verdict:
        if not self.interval:
            return share_verdict(*self._shares, self.check.pass_rate)
        low, high = self.interval
        if high < self.check.pass_rate - ROUNDING:
            return "failed"
        # The lower bound never reaches 1, so a sample cannot show that all runs pass.
        return "passed" if self.counts["passed"] and low >= self.check.pass_rate - ROUNDING else "inconclusive"

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """Bounds the pass rate of all subjects with 95% confidence, if only a sample was read.

        A subject of the sample that has no verdict counts as failed for the lower bound, and as passed for the upper.
        """
        if not self.unread:
            return None
        passed, failed, read = self._shares
        size, whole = float(len(self.marks)), read + len(self.unread)
        if self.weights:
            # Unequal weights are worth fewer draws (Kish). The sample may have missed the few heaviest runs.
            every = [*self.weights, *self.unread]
            size *= min(sum(one) ** 2 / sum(w * w for w in one) / len(one) for one in (self.weights, every))
            whole = sum(every)
        (low, _), (_, high) = (wilson(min(good / read, 1) * size, size) or (0, 1) for good in (passed, read - failed))
        return max(low, passed / whole), min(high, 1 - failed / whole)

    @cached_property
    def _shares(self) -> tuple[float, float, float]:
        """Returns the weighted counts of the subjects that passed, of those that failed, and of all subjects."""
        if self.weights is None:
            return self.counts["passed"], self.counts["failed"], len(self.marks)
        weighed = list(zip(self.weights, self.marks, strict=True))
        passed, failed = (sum(w for w, mark in weighed if mark.outcome == one) for one in ("passed", "failed"))
        return passed, failed, sum(self.weights)

    @property
    def reason(self) -> str:
        total, unit = len(self.marks), self.check.scope
        if not total:
            return f"no {unit} matches `{self.check.where}`" if self.check.where else f"there is no {unit} to check"
        parts = [f"{self.counts['passed']:,} of {counted(total, unit)} passed"]
        parts += [f"{count:,} {name.replace('_', ' ')}" for name in OUTCOMES[1:] if (count := self.counts[name])]
        needed = f"; {self.check.pass_rate * 100:g}% must pass" if self.check.pass_rate < 1 else ""
        if self.interval:
            low, high = self.interval
            rate = f"{self._shares[0] / self._shares[2]:.0%} (95% interval {low:.0%} to {high:.0%})"
            parts[-1] += f"; {len(self.unread):,} more left unread; of all, an estimated {rate} pass"
            if not needed and self.verdict == "inconclusive":
                needed = "; a sample cannot show that all pass, so give the check a `pass_rate`"
        elif self.weights:
            parts.append(f"which before sampling is an estimated {self._shares[0] / self._shares[2]:.1%} passed")
        return ", ".join(parts) + needed

    @property
    def results(self) -> list[RunResult]:
        name = self.check.name
        return [RunResult(name, id, m.outcome, m.reason, m.value) for id, m in zip(self.ids, self.marks, strict=True)]

    @property
    def unmet(self) -> list[tuple[str, Mark]]:
        """Lists the id and mark of each run or session that did not pass."""
        return [(id, mark) for id, mark in zip(self.ids, self.marks, strict=True) if mark.outcome != "passed"]

    def as_data(self, *, passes: bool = False) -> dict[str, Any]:
        """Returns the result as plain data. `runs` lists those that did not pass, or all of them if `passes` is set."""
        check, total = self.check, len(self.marks)
        key = f"{check.scope}_id"
        return {
            "name": check.name,
            "check": check.kind.name,
            "source": check.source,
            "scope": check.scope,
            "where": check.where,
            "verdict": self.verdict,
            "reason": self.reason,
            "note": self.note,
            "total": total + len(self.unread),
            "unread": len(self.unread),
            **{str(outcome): count for outcome, count in self.counts.items()},
            "pass_rate": self._shares[0] / self._shares[2] if total else None,
            "estimated": self.weights is not None or bool(self.unread),
            "interval": list(self.interval) if self.interval else None,
            "required_pass_rate": check.pass_rate,
            "runs": [
                {key: id, "outcome": mark.outcome, "reason": mark.reason, "value": mark.value}
                for id, mark in (zip(self.ids, self.marks, strict=True) if passes else self.unmet)
            ],
        }

    def __repr__(self) -> str:
        return f"<{self.check.name}: {self.verdict}, {self.reason}>"


@dataclass(frozen=True, repr=False)
class Evaluation:
    checks: Sequence[CheckResult]
    unreadable: int = 0
    """This counts the lines and files of the input that could not be read. Any of them may hide a failure."""
    judge: dict[str, Any] | None = None
    """This says which model judged, and what it cost."""
    rule_errors: Sequence[dict[str, Any]] = ()
    """This lists the rules that could not run. Checks that read their findings are not measurable for those runs."""
    untimed: int = 0
    """This counts the runs that `since` or `until` left out because they have no time."""

    @property
    def left_out(self) -> str:
        """Names the input that no check weighed, or is empty."""
        counts = {"unreadable lines or files": self.unreadable, UNTIMED: self.untimed}
        return "; ".join(f"{name}: {count:,}" for name, count in counts.items() if count)

    @property
    def verdict(self) -> Verdict:
        verdict = overall(check.verdict for check in self.checks)
        return "inconclusive" if verdict == "passed" and self.left_out else verdict

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        """This is true only for a pass, so that `assert trace_eval.check(...)` works."""
        return self.passed

    @property
    def reason(self) -> str:
        counts, total = Counter(check.verdict for check in self.checks), len(self.checks)
        parts = [f"{counts['passed']:,} of {counted(total, 'check')} passed"]
        others: dict[Verdict, str] = {"failed": "failed", "inconclusive": "without a verdict"}
        parts += [f"{counts[verdict]:,} {words}" for verdict, words in others.items() if counts[verdict]]
        unread = {len(check.unread) for check in self.checks} - {0}
        sampled = f"the judge's sample left {'up to ' * (len(unread) > 1)}{max(unread):,} unread" if unread else ""
        return "; ".join(filter(None, [", ".join(parts), sampled, self.left_out]))

    @property
    def results(self) -> list[RunResult]:
        return [result for check in self.checks for result in check.results]

    def as_data(self, *, passes: bool = False) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "unreadable": self.unreadable,
            "untimed_runs": self.untimed,
            "rule_errors": list(self.rule_errors),
            "judge": self.judge,
            "results": [check.as_data(passes=passes) for check in self.checks],
        }

    def keys(self) -> KeysView[str]:
        return self.as_data().keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, key: str) -> Any:
        """Returns the value that `trace-eval check --format json` prints under this key."""
        return self.as_data()[key]

    def __str__(self) -> str:
        unmet = [f"{one.check.name}: {one.verdict}, {one.reason}" for one in self.checks if one.verdict != "passed"]
        return "\n".join([f"{self.verdict}: {self.reason}", *unmet])

    def __repr__(self) -> str:
        unmet = [repr(check) for check in self.checks if check.verdict != "passed"]
        return " ".join([f"<Checks {self.verdict}: {self.reason}>", *unmet])
