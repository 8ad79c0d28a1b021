"""Runs replays, stores them, and has the rules judge them. A mistake that no rule can see goes to a judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trace_eval.analysis import analyze
from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.analysis.rows import Finding
from trace_eval.analysis.rule_errors import RuleError, affecting, findings_gap
from trace_eval.analysis.rules import Rule, load_queries
from trace_eval.analysis.unread import unread_gap
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.project import private_dir
from trace_eval.gate.checks import Check, Mark, evaluate
from trace_eval.llm import Client
from trace_eval.replay.player import Plan, Replay, play_all
from trace_eval.replay.recorded_run import RecordedRun
from trace_eval.replay.spans import is_copied, write_replays

_FOREIGN = "SELECT run_id, list(reason) FROM unread WHERE reason = 'language' GROUP BY run_id"
_NOT_THE_MODELS = ("outage.", "wasted_cost.")
"""These are not the model's mistakes: a replay's outages are recorded, and its cost and time are not the agent's."""


class MistakeJudge(NamedTuple):
    client: Client
    check: Check
    """This check fails on a run that makes the mistake."""


@dataclass(frozen=True)
class Judged:
    replay: Replay
    loaded: LoadedRun | None
    """This is the replay, loaded as a run. It is None if the model never answered."""
    rule_errors: Sequence[RuleError] = ()
    unread: Sequence[str] = ()
    """These are the reasons why the rules could not read all of it."""
    ruling: Mark | None = None
    """This is the mark of a `MistakeJudge`, if one was asked."""

    @property
    def reason(self) -> str | None:
        """Says why the replay may have no verdict."""
        if self.ruling and self.ruling.outcome not in ("passed", "failed"):
            return self.ruling.reason
        return self.replay.reason or findings_gap(self.rule_errors) or unread_gap(self.unread)

    @property
    def findings(self) -> list[Finding]:
        """Lists the findings in the replayed steps. Those in steps copied from the recording are left out."""
        if not self.loaded:
            return []
        own = [row for row in self.loaded.findings if not is_copied(row.span_id)]
        ends_by_design = self.is_whole and self.replay.exchanges[-1].turn.tool_calls
        return [row for row in own if not (ends_by_design and row.category.startswith("premature_stop."))]

    @property
    def mistakes(self) -> list[Finding]:
        return [row for row in self.findings if is_mistake(row)]

    @property
    def is_whole(self) -> bool:
        return self.replay.status == "completed"

    @property
    def tools_called(self) -> set[str]:
        return {call.name or "" for exchange in self.replay.exchanges for call in exchange.turn.tool_calls}

    def verdict(self, found: bool) -> bool | None:
        """Returns `found`, or None if the replay cannot tell.

        It cannot tell if it diverged or broke off, or if nothing was found but it was stopped or the rules could not
        read all of it.
        """
        if (self.rule_errors or self.unread) and not found:
            return None
        return found if self.is_whole or (self.replay.status == "stopped" and found) else None

    def shows(self, problem_id: str) -> bool | None:
        """Returns whether the replay has the problem, or None if it cannot tell.

        Any new problem of the same category counts, because a problem's id can depend on a model's name or an error's
        text. Only the judge can tell of a problem that a review found.
        """
        original = self.replay.plan.recording.loaded.findings
        if any(row.problem_id == problem_id and row.source == "llm" for row in original):
            outcome = self.ruling and self.ruling.outcome
            return True if outcome == "failed" else False if outcome == "passed" and self.is_whole else None
        known = {row.problem_id: row.category for row in original}
        alike = {row.problem_id for row in self.findings if row.severity > 1 and row.category == known.get(problem_id)}
        return self.verdict(bool(alike - (known.keys() - {problem_id})))


def is_mistake(finding: Finding) -> bool:
    """Returns whether it is a mistake that the rules would also find in a replay."""
    return finding.source == "rules" and bool(finding.severity > 1 and can_be_replayed(finding.rule, finding.category))


def can_be_replayed(rule_name: str, category: str) -> bool:
    """Returns whether a replay can show this finding. It cannot if the rule needs the run's peers or scores."""
    absolute = any(rule.name == rule_name and isinstance(rule, Rule) and rule.is_absolute for rule in load_queries())
    return absolute and not category.startswith(_NOT_THE_MODELS)


def around_problem(recording: RecordedRun, problem_id: str, earliest: int | None = None) -> Plan:
    """Plans a replay from the step of the mistake, or from `earliest` if that is earlier, to the end of its turn."""
    own = [row for row in recording.loaded.findings if row.problem_id == problem_id]
    # A judge also reads the steps that are copied, so they must not hold an earlier instance of the mistake.
    steps = [row.step for row in sorted(own, key=lambda row: row.step or 0 if row.source == "llm" else 0)]
    if not steps:
        raise TraceEvalError(f"run {recording.run_id} does not have the problem {problem_id}")
    if steps[0] is None:
        return Plan(recording)
    start = steps[0] if earliest is None else min(steps[0], earliest)
    return Plan(recording.around(start), start, steps[0])


def replay_and_judge(client: Client, plans: Sequence[Plan], judge: MistakeJudge | None = None) -> list[Judged]:
    """Replays the plans, stores the replays among the project's traces, and judges them.

    Pass many plans at once, because one analysis judges them all.
    """
    replays = play_all(client, plans)
    loaded_runs, errors, unread = {}, [], dict[str, list[str]]()
    rulings: dict[str, Mark] = {}
    if answered := [replay for replay in replays if replay.exchanges]:
        analysis = analyze(write_replays(answered, private_dir("traces")))
        loaded_runs = load_runs(analysis, [one.run_id for one in answered])
        errors = analysis.rule_errors
        unread = dict(analysis.query(_FOREIGN).values)
        if judge and (ended := [one.run_id for one in answered if one.status in ("completed", "stopped")]):
            (result,) = evaluate([judge.check], analysis, run_ids=ended, client=judge.client).checks
            rulings = dict(zip(result.ids, result.marks, strict=True))
    return [
        Judged(
            one,
            loaded_runs.get(one.run_id),
            affecting(errors, [one.run_id]),
            unread.get(one.run_id, ()),
            rulings.get(one.run_id),
        )
        for one in replays
    ]
