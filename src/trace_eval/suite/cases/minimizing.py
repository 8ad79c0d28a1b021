"""Shrinks a case for as long as replays of it fail in the same way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from trace_eval.base.errors import NoVerdictError, TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.readable_yaml import to_yaml
from trace_eval.cache.file_cache import Progress
from trace_eval.gate.checks.plain_data import as_value
from trace_eval.llm import Client, Failure
from trace_eval.llm.usage_report import model_report
from trace_eval.replay import RecordedRun
from trace_eval.suite.cases.case import Case, as_scenarios, editable, load_case, save_case, with_text
from trace_eval.suite.cases.pieces import Cut, Piece, into_exchanges, into_sentences, into_words, size
from trace_eval.suite.cases.rehearsal import Rehearsal, rehearse
from trace_eval.suite.format.scenarios import parse_scenarios

REPEAT = 3
MAX_REPLAYS = 200
_TRIED_AT_ONCE = 16


class _Spent(Exception):
    """This is raised when the replay limit is reached or a model call has failed."""


def minimize(
    case: Case,
    setting: RecordedRun,
    client: Client,
    *,
    repeat: int = REPEAT,
    max_replays: int = MAX_REPLAYS,
    words: bool = False,
    by: str | None = None,
    progress: Progress | None = None,
) -> Json:
    """Returns the result of `cases minimize`.

    `setting` is the run that gives the prompt: see `rehearsal.setting_of`.
    """
    search = _Search(case, setting, client, repeat, max(max_replays, repeat), progress)
    original, stopped = search.best, None
    try:
        for cut in (into_exchanges, into_sentences, into_words)[: 3 if words else 2]:
            search.shrink(cut(search.best))
    except _Spent as spent:
        stopped = str(spent)
    smallest = search.tidied() if search.best != original else original
    if smallest != original:
        if load_case(case.id).digest != case.digest:
            raise TraceEvalError(f"{case.id} was edited meanwhile, and is left as it is")
        note = f"failed {search.failed} of {repeat} replays with {client.config.model}"
        status = "rejected" if case.status == "rejected" else "candidate"
        case = save_case(replace(with_text(case, to_yaml(smallest)), status=status).logged("minimized", by, note))
    return {
        "case": case.as_data(),
        "changed": smallest != original,
        "before": size(original) | {"failed": search.needed},
        "after": size(smallest) | {"failed": search.failed},
        "repeat": repeat,
        "replays": search.replays,
        "failing_checks": search.failing_checks,
        "stopped": stopped,
        "model": model_report(client, search.failures),
    }


class _Search:
    def __init__(
        self, case: Case, setting: RecordedRun, client: Client, repeat: int, most: int, progress: Progress | None
    ) -> None:
        self._case, self._setting, self._client, self._repeat, self._most = case, setting, client, repeat, most
        self._progress = progress or (lambda workspace, done, total: None)
        self.best, self.replays = editable(case), 0
        self.failures: list[Failure] = []
        scenario = as_scenarios(case)[0]
        said = self.best.get("turns", [self.best.get("input", [])])
        if (
            scenario.faults
            or scenario.row
            or not isinstance(said, list)
            or any(isinstance(t, dict | list) for t in said)
        ):
            raise TraceEvalError(
                f"{case.id} cannot be replayed: that needs turns of plain text, and no faults or dataset"
            )
        self._checks = [check for check in scenario.checks if check.kind.name != "max_duration"]
        first = self._play([self.best] * repeat)
        failing = Counter(one.outcomes for one in first if one.outcomes and self._is_its_own(one.outcomes))
        self._wanted, self.needed = failing.most_common(1)[0] if failing else ((), 0)
        if self.needed * 2 <= repeat:
            why = next((f" {one.reason}" for one in first if one.reason), "")
            raise NoVerdictError(
                f"the failure of {case.id} showed in only {self.needed} of {repeat} replays with "
                f"{client.config.model}, so it is left as it is.{why}"
            )
        self.failed = self.needed
        self.failing_checks = [c.name for c, mark in zip(self._checks, self._wanted, strict=True) if mark == "failed"]
        self._used_at_first = self._used = frozenset[int]().union(*(one.used for one in first))

    def shrink(self, cut: Cut) -> None:
        """Drops ever shorter stretches of pieces. One replay picks a cut, and fresh replays confirm it."""
        dropped: set[Piece] = set()
        length = len(cut.pieces)
        while length:
            left = [piece for piece in cut.pieces if piece not in dropped]
            runs = [set(left[start : start + length]) for start in range(0, len(left), length)]
            for start in range(0, len(runs), _TRIED_AT_ONCE):
                self._drop_some(cut, dropped, runs[start : start + _TRIED_AT_ONCE])
            length = -(-length // 2) if length > 1 else 0

    def tidied(self) -> Json:
        """Returns the best scenario without the tool results that only dropped turns used.

        Results that nothing used are kept, because a fixed agent may need them.
        """
        gone = self._used_at_first - self._used
        results = [entry for index, entry in enumerate(self.best.get("tool_results") or ()) if index not in gone]
        tidy = {}
        for key, value in (self.best | {"tool_results": results}).items():
            if key == "turns" and len(value) == 1:
                tidy["input"] = value[0]
            elif value or key not in ("history", "tool_results"):
                tidy[key] = value
        return tidy

    def _drop_some(self, cut: Cut, dropped: set[Piece], runs: Sequence[set[Piece]]) -> None:
        tries = [(run, smaller) for run in runs if (smaller := cut.without(dropped | run))]
        played = self._play([smaller for _, smaller in tries])
        promising = [run for (run, _), one in zip(tries, played, strict=True) if self._fails(one)]
        together = set[Piece]().union(*promising)
        if len(promising) > 1 and self._confirm(cut.without(dropped | together)):
            dropped |= together
            return
        for run in promising:
            if self._confirm(cut.without(dropped | run)):
                dropped |= run

    def _confirm(self, scenario: Json | None) -> bool:
        played = self._play([scenario] * self._repeat) if scenario else []
        failed = sum(map(self._fails, played))
        if scenario and failed >= self.needed:
            self.best, self.failed, self._used = scenario, failed, frozenset[int]().union(*(o.used for o in played))
        return failed >= self.needed

    def _is_its_own(self, outcomes: Sequence[str]) -> bool:
        """Returns whether the outcomes show the case's failure, and not just a replay that never reached its tools."""
        is_source = self._setting.run_id == (self._case.source or {}).get("run")
        called = {row.name for row in self._setting.loaded.steps if row.kind == "tool" and is_source}
        failed = [check for check, outcome in zip(self._checks, outcomes, strict=True) if outcome == "failed"]
        if any(check.arguments.get("rules") for check in self._checks):
            return any(check.arguments.get("rules") for check in failed)
        return any(c.kind.name != "tool_called" or not called >= set(c.arguments["tools"]) for c in failed)

    def _fails(self, rehearsal: Rehearsal) -> bool:
        """Returns whether every check has the same outcome as at first. Anything else would be a different failure."""
        return rehearsal.outcomes == self._wanted

    def _play(self, scenarios: Sequence[Json]) -> list[Rehearsal]:
        if self.failures:
            raise _Spent(self.failures[0].reason)
        if self.replays + len(scenarios) > self._most:
            raise _Spent(f"The limit of {self._most} replays was reached.")
        self._progress("Replaying", self.replays, self._most)
        self.replays += len(scenarios)
        unchecked = ({key: value for key, value in one.items() if key != "checks"} for one in scenarios)
        parsed = [parse_scenarios(as_value(one, self._case.path), {}, {})[0] for one in unchecked]
        played = rehearse(self._client, self._setting, parsed, self._checks)
        self.failures += [one.failure for one in played if one.failure]
        return played
