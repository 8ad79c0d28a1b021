"""Tests fixes by replaying a problem's runs, and some healthy runs, with and without each fix."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from itertools import cycle, islice
from typing import Any

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import load_runs
from trace_eval.analysis.pipeline import with_new_scores
from trace_eval.analysis.rows import Step
from trace_eval.analysis.rule_errors import RuleError, errors_as_data, merged
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.base.json_types import Row
from trace_eval.cache.file_cache import Progress
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.diagnosis.mistake_check import mistake_check
from trace_eval.diagnosis.new_findings import RULE
from trace_eval.diagnosis.results import DiagnoseResult, Diagnosis, Fix
from trace_eval.diagnosis.sampling import problem_samples
from trace_eval.gate.checks import parse_checks
from trace_eval.llm import DEFAULT_MAX_USD, Client, Failure, ModelConfig
from trace_eval.llm.budget import Budget
from trace_eval.llm.usage_report import ModelUsage, model_usage
from trace_eval.replay.judging import Judged, MistakeJudge, around_problem, can_be_replayed, replay_and_judge
from trace_eval.replay.model_choice import replay_model
from trace_eval.replay.new_changes import WithNewChanges, changing_tools
from trace_eval.replay.player import Plan, SetupEdit, fixed
from trace_eval.replay.recorded_run import NotReplayableError, RecordedRun
from trace_eval.replay.tally import FEWEST_FAILURES, Tally, label, summary

TRIALS = 10
_FIXES_A_PROBLEM = 4
# This selects healthy runs of the same agent. Those that use the same tools are the likeliest to be affected by the
# fix.
_HEALTHY = """
WITH own AS (FROM runs WHERE run_id = $run),
overlap AS (
    SELECT run_id, count(DISTINCT name) AS shared FROM steps
    WHERE kind = 'tool' AND name IN (SELECT name FROM steps WHERE run_id = $run AND kind = 'tool') GROUP BY run_id
)
SELECT r.run_id
FROM runs r JOIN own ON r.agent = own.agent AND r.service IS NOT DISTINCT FROM own.service
LEFT JOIN overlap o ON o.run_id = r.run_id
WHERE r.has_content AND r.finished AND r.origin <> 'replay' AND r.outcome IS DISTINCT FROM 'failed'
    AND r.run_id NOT IN (SELECT run_id FROM findings WHERE severity > 1)
    AND r.run_id NOT IN (SELECT run_id FROM reviews WHERE failed)
ORDER BY r.prompt_hash IS DISTINCT FROM own.prompt_hash, o.shared DESC NULLS LAST, r.started_at DESC, r.run_id
LIMIT $count
"""
_NO_RULE = "no rule can tell this failure in a replay"
_NOT_TRIED = {
    "code": "a replay runs no code",
    "advice": "it is advice, not an edit; with a model, `diagnose` writes edits and judges their replays",
}


class _Account(Budget):
    """Counts what one model spends, of a limit that all `accounts` share. Their calls must not overlap."""

    def __init__(self, max_usd: float, accounts: list[Budget]) -> None:
        super().__init__(max_usd)
        self._accounts = accounts
        accounts.append(self)

    def left(self) -> float:
        return max(0.0, self.max_usd - sum(account.spending.budget_used_usd for account in self._accounts))


def verify_fixes(
    analysis: Analysis,
    result: DiagnoseResult,
    *,
    choose_model: Callable[[str | None], ModelConfig] = replay_model,
    judge: ModelConfig | None = None,
    max_usd: float = DEFAULT_MAX_USD,
    trials: int = TRIALS,
    progress: Progress | None = None,
) -> None:
    """Tests the fixes in a result of `diagnose`, and sets each fix's `verification` and the result's `replay_models`.

    `choose_model` is given the model that a run used. `judge` reads the replays of a mistake that no rule can see.
    What the diagnoses cost counts against `max_usd`.
    """
    if any(problem["rule"] == RULE for problem in result.problems):
        analysis = with_new_scores(analysis)
    left = max(max_usd - (result.model.budget_used_usd if result.model else 0), 0)
    accounts: list[Budget] = []
    reports: list[ModelUsage] = []
    result.replay_models, no_rulings = reports, 0
    with Client(judge, budget=_Account(left, accounts)) if judge else nullcontext() as judge_client:
        for done, problem in enumerate(result.problems):
            if progress:
                progress("Verifying fixes", done, len(result.problems))
            own = [one for one in result.diagnoses if one.problem_id == problem["problem_id"]]
            if not (edits := [fix for one in own for fix in one.fixes if fix.is_edit]):
                continue
            verifications, why = {}, _why_not_try(problem, judge_client)
            if not why and (trial := _Trial(analysis, problem, own, trials, judge_client)).failing:
                config = choose_model(trial.failing[0].recorded_model)
                distinct = list({_key(fix): fix for fix in edits}.values())
                with Client(config, budget=_Account(left, accounts), choose_model=choose_model) as client:
                    verifications = trial.run(client, distinct[:_FIXES_A_PROBLEM])
                why = f"only a problem's first {_FIXES_A_PROBLEM} fixes are tried"
                reports.append(model_usage(client, trial.failures))
                result.rule_errors += errors_as_data(trial.rule_errors)
                no_rulings += trial.no_rulings
            untested = _untested(why or "no run of this problem can be replayed")
            for fix in edits:
                fix.verification = verifications.get(_key(fix), untested)
    if judge_client and (judge_client.spending.calls or judge_client.spending.cached or no_rulings):
        result.judge_model = model_usage(judge_client).replace(failures={"no_ruling": no_rulings} if no_rulings else {})
    for fix in (fix for one in result.diagnoses for fix in one.fixes):
        fix.verification = fix.verification or _untested(_NOT_TRIED.get(fix.target, _NO_RULE))
    _keep(analysis, result.diagnoses)


def _why_not_try(problem: Row, judge: Client | None) -> str | None:
    if problem["source"] == "llm":
        return None if judge else "only a judge can tell this mistake in a replay, and no model was given"
    return None if can_be_replayed(problem["rule"], problem["category"]) else _NO_RULE


def _keep(analysis: Analysis, diagnoses: Sequence[Diagnosis]) -> None:
    """Stores the diagnoses whose fixes were tried, since replays cost money even where the rules wrote the fix."""
    if not (tried := [one for one in diagnoses if any(fix.was_tried for fix in one.fixes)]):
        return
    stored, runs = StoredDiagnoses(analysis), load_runs(analysis, [one.run_id for one in tried])
    with VerdictLog(analysis) as log:
        for diagnosis in tried:
            stored.update(log, runs[diagnosis.run_id].run, diagnosis)


class _Trial:
    """Holds the runs on which one problem's fixes are tested, and replays them."""

    def __init__(
        self, analysis: Analysis, problem: Row, diagnoses: Sequence[Diagnosis], trials: int, judge: Client | None
    ) -> None:
        self._problem_id = problem_id = problem["problem_id"]
        self._judge = None
        if judge and problem["source"] == "llm":
            (check,) = parse_checks([mistake_check(problem_id, problem["title"], must_act=True)])
            self._judge = MistakeJudge(judge, check)
        self.no_rulings = 0
        """This counts the replays on which the judge's call failed."""
        self.failures: list[Failure] = []
        self.rule_errors: list[RuleError] = []
        blamed = {one.run_id: one.step for one in diagnoses}
        others = [sample.run_id for sample in problem_samples(analysis, [problem_id], trials)]

        def plan_for(recording: RecordedRun) -> Plan:
            plan = around_problem(recording, problem_id, blamed.get(recording.run_id))
            if not self._judge:
                return plan
            return replace(plan, recording=WithNewChanges(plan.recording, changing_tools(analysis, recording.loaded)))

        self.failing = list(islice(cycle(_plans(analysis, [*blamed, *others], plan_for)), trials))
        healthy = analysis.records(_HEALTHY, {"run": diagnoses[0].run_id, "count": -(-trials // 2)})
        self._healthy = list(_plans(analysis, [row["run_id"] for row in healthy], _busiest_turn))

    def run(self, client: Client, fixes: Sequence[Fix]) -> dict[tuple[str | None, ...], dict[str, Any]]:
        before = self._replay(client, self.failing, self._judge)
        tally = Tally.of([one.shows(self._problem_id) for one in before])
        if tally.failed < FEWEST_FAILURES:
            why = f"without the fix, {client.config.model} failed only {tally.failed} of {tally.judged} replays"
            if tally.unjudged:
                reason = next((one.reason for one in before if one.reason), "")
                why = f"{why}; {tally.unjudged} more gave no verdict. {reason}"
            return {_key(fix): _untested(why) | {"before": asdict(tally)} for fix in fixes}
        controls = self._replay(client, self._healthy)
        return {_key(fix): self._try(client, fix, before, controls) for fix in fixes}

    def _try(self, client: Client, fix: Fix, before: list[Judged], controls: list[Judged]) -> dict[str, Any]:
        """Tests one fix. Only runs whose prompt or tool the fix applies to are counted, both before and after."""
        before, controls = ([one for one in side if _fits(fix, one.replay.plan)] for side in (before, controls))
        plans = [replace(one.replay.plan, edit=SetupEdit(fixes=[fix])) for one in before + controls]
        if self._judge:  # Healthy runs are held to the rules alone, both with the fix and without.
            with_fix = self._replay(client, plans[: len(before)], self._judge) + self._replay(
                client, plans[len(before) :]
            )
        else:
            with_fix = self._replay(client, plans)
        after, healthy = with_fix[: len(before)], with_fix[len(before) :]
        harms = [_harm(control, one) for control, one in zip(controls, healthy, strict=True)]
        tallies = (
            Tally.of([one.shows(self._problem_id) for one in before]),
            Tally.of([self._still_fails(one) for one in after]),
            Tally.of([None if harm is None else bool(harm) for harm in harms]),
        )
        causes = [f" ({harm})" for harm in harms if harm]
        causes += [
            f". {one.reason}"
            for one in with_fix
            if one.reason and (one.replay.failure or one.rule_errors or one.ruling)
        ]
        sides = {"before": before, "after": after, "healthy": healthy}
        return {
            "label": label(*tallies),
            "summary": summary(*tallies) + "".join(causes[:1]),
            "model": client.config.model,
            **{name: asdict(tally) for name, tally in zip(sides, tallies, strict=True)},
            "replays": {name: [one.replay.run_id for one in side if one.loaded] for name, side in sides.items()},
        }

    def _still_fails(self, judged: Judged) -> bool | None:
        """Returns whether the replay still has the problem, or has a new serious mistake instead."""
        known = {row.rule for row in judged.replay.plan.recording.loaded.findings}
        is_new = any(row.severity > 2 and row.rule not in known for row in judged.mistakes)
        shows = judged.shows(self._problem_id)
        return None if shows is None and not is_new else judged.verdict(is_new or bool(shows))

    def _replay(self, client: Client, plans: Sequence[Plan], judge: MistakeJudge | None = None) -> list[Judged]:
        judged = replay_and_judge(client, plans, judge)
        self.no_rulings += sum(one.ruling.outcome == "crashed" for one in judged if one.ruling)
        self.failures += [one.replay.failure for one in judged if one.replay.failure]
        self.rule_errors = merged([*self.rule_errors, *(error for one in judged for error in one.rule_errors)])
        return judged


def _plans(analysis: Analysis, run_ids: Sequence[str], plan_for: Callable[[RecordedRun], Plan]) -> Iterator[Plan]:
    for loaded in load_runs(analysis, run_ids).values():
        with suppress(NotReplayableError):
            plan = plan_for(RecordedRun(loaded))
            yield replace(plan, messages=plan.recording.conversation(plan.start))


def _busiest_turn(recording: RecordedRun) -> Plan:
    """Plans a replay of the turn with the last successful tool call, which is where a run does its work."""
    work = _last_action(recording) or recording.model_calls[-1]
    start = max((turn.step for turn in recording.user_turns if turn.step <= work.step), default=0)
    return Plan(recording, start, work.step)


def _last_action(recording: RecordedRun) -> Step | None:
    calls = [row for row in recording.steps if row.kind == "tool"]
    return next((row for row in reversed(calls) if not row.failed), None)


def _harm(control: Judged, with_fix: Judged) -> str | None:
    """Returns how the fix broke a healthy run, "" if it did not, or None if that is unknown."""
    if control.verdict(bool(control.mistakes)) is not False or with_fix.verdict(bool(with_fix.mistakes)) is None:
        return None
    if with_fix.mistakes:
        return str(with_fix.mistakes[0].title)
    # An agent that no longer does anything makes no mistake that a rule could find.
    action = _last_action(control.replay.plan.recording)
    skipped = action and action.name in control.tools_called - with_fix.tools_called
    return f"no longer calls {action.name}" if action and skipped else ""


def _fits(fix: Fix, plan: Plan) -> bool:
    return fixed(plan.recording.setup_for(plan.recording.model_call_for(plan.start)), fix) is not None


def _key(fix: Fix) -> tuple[str | None, ...]:
    """Returns a key that identifies a fix. Additions of the same words share a key, whatever text they follow."""
    is_addition = fix.after.startswith(fix.before)
    change = ("", fix.after.removeprefix(fix.before).strip()) if is_addition else (fix.before, fix.after)
    return (fix.target, fix.tool, *change)


def _untested(why: str) -> dict[str, Any]:
    return {"label": "untested", "summary": why}
