"""Detects checks that start to fail, and checks that can no longer be measured."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from trace_eval.watch.alerts import Alert, one_line, run_page
from trace_eval.watch.runs import WatchedRun
from trace_eval.watch.shares import Bucket, Share

_CLEAN_RUNS = 100
_CLEAN_S = 3600
_BLIND_RUNS = 20


class Standing(Struct):
    """Tracks the recent results of one check."""

    failures: Share = field(default_factory=Share)
    is_failing: bool = False
    failed_s: float = 0
    failed_run: str = ""
    passes_in_a_row: int = 0
    is_blind: bool = False
    unknown_in_a_row: int = 0
    known_in_a_row: int = 0

    def advance(
        self,
        name: str,
        pass_rate: float,
        marks: Sequence[tuple[WatchedRun, str]],
        now_s: float,
        is_judged: bool = False,
    ) -> Iterator[Alert]:
        """Takes in new results and yields any alerts.

        `marks` has each run that the check applies to, with its outcome.
        """
        about = {"check": one_line(name), "required_pass_rate": pass_rate}
        if run_id := self._goes_blind(marks):
            detail = f"{_BLIND_RUNS} runs in a row lack what it needs, or it crashed on them."
            detail += " The judge's daily limit may be spent." if is_judged else ""
            title = f"A check gives no verdict: {about['check']}"
            yield Alert("check_not_measurable", title, detail, run_page(run_id), about | {"run_id": run_id})
        decided = [(run, outcome == "failed") for run, outcome in marks if outcome in ("passed", "failed")]
        if self.is_failing and self._has_recovered(1 - pass_rate, now_s):
            self.is_failing = False
        title = f"A check fails{' more often' * self.is_failing}: {about['check']}"
        if decided and (latest := self._fails(decided, 1 - pass_rate, now_s)):
            needed = f"{pass_rate * 100:g}% must pass" if pass_rate < 1 else "all must pass"
            yield Alert(
                "check_failed",
                title,
                f"It failed in {latest.in_words()}; {needed}.",
                run_page(self.failed_run),
                about
                | {"run_id": self.failed_run, "runs": round(latest.hits)}
                | {"share": latest.share, "estimated": latest.is_estimated},
            )

    def _goes_blind(self, marks: Sequence[tuple[WatchedRun, str]]) -> str | None:
        run_id = None
        for run, outcome in marks:
            is_known = outcome in ("passed", "failed")
            self.known_in_a_row = self.known_in_a_row + 1 if is_known else 0
            self.unknown_in_a_row = 0 if is_known else self.unknown_in_a_row + 1
            if self.known_in_a_row >= _CLEAN_RUNS:
                self.is_blind = False
            elif self.unknown_in_a_row >= _BLIND_RUNS and not self.is_blind:
                self.is_blind, run_id = True, run.run_id
        return run_id

    def _fails(self, decided: Sequence[tuple[WatchedRun, bool]], allowed: float, now_s: float) -> Bucket | None:
        """Returns the recent runs that show the check to have begun failing, or to fail far more often than
        reported.
        """
        if not (allowed or self.is_failing):
            self.failures.clear()
        for run, failed in decided:
            self.passes_in_a_row = 0 if failed else self.passes_in_a_row + 1
            if failed:
                self.failed_s, self.failed_run = now_s, run.run_id
        self.failures.add([run.weight for run, _ in decided], [failed for _, failed in decided], now_s)
        if not any(failed for _, failed in decided):
            return None
        if self.is_failing:
            surge = self.failures.surge()
            latest = surge[1] if surge and surge[1].share > allowed else None
        else:
            latest = self.failures.above(allowed) if allowed else self.failures.total()
        if latest:
            self.is_failing = True
            self.failures.clear()
        return latest

    def _has_recovered(self, allowed: float, now_s: float) -> bool:
        if not allowed:
            return self.passes_in_a_row >= _CLEAN_RUNS and now_s - self.failed_s >= _CLEAN_S
        if recovered := self.failures.is_below(allowed):
            self.failures.clear()
        return recovered
