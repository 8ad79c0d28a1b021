"""Runs the loop of `fix`: run the suites, edit, run them again, and keep the edits that are proven to help."""

import difflib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.fix import asking, proof
from trace_eval.fix.editable_files import EditableFiles, find_limits
from trace_eval.fix.git import Repository
from trace_eval.fix.proof import Key, SuiteOutcome
from trace_eval.fix.source import Source
from trace_eval.fix.worktree_runner import WorktreeRunner
from trace_eval.gate.checks.evaluation import Progress
from trace_eval.llm import Client, Failure, FailureKind
from trace_eval.llm.usage_report import model_report
from trace_eval.mask import mask_text
from trace_eval.suite.format.definition import Suite

MAX_ATTEMPTS = 3
REPEAT = 3
_REPEAT_IF_FLAKY = 12
_NO_USE_GOING_ON = (FailureKind.PROVIDER_ERROR, FailureKind.OVER_BUDGET)


def fix(
    suites: Sequence[Suite],
    client: Client,
    *,
    max_attempts: int | None = None,
    repeat: int = REPEAT,
    branch: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    say: Callable[[str], None] = lambda message: None,
) -> Json:
    """Tries edits, and returns the result of `trace-eval fix`.

    The branch is made last, so an error or an interrupt before that leaves nothing behind.
    """
    repository = fixable_repository(suites)
    branch = branch or f"trace-eval-fix/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    repository.refuse_branch(branch)
    most = max_attempts or max(suite.fix.max_attempts or MAX_ATTEMPTS for suite in suites if suite.fix)
    with repository.worktree() as worktree:
        limits = find_limits(suites, worktree)
        notes = list(_notes(suites, repository, limits))
        runner = WorktreeRunner(suites, worktree, limits.editable, client, jobs, progress)
        search = _Search(runner, limits.sources, client, repeat)
        while search.current.failing and len(search.attempts) < most and not search.is_stuck:
            say(f"attempt {len(search.attempts) + 1} of {most}; scenarios that fail: {len(search.current.failing)}")
            search.attempt()
        kept = [attempt for attempt in search.attempts if attempt["outcome"] == "kept"]
        scenarios = proof.table(search.first, search.current)
        commit = diff = None
        if edited := search.edited(search.sources):
            commit, diff = worktree.commit(edited, _message(kept, scenarios), branch)
    spent = [result["summary"] for one in runner.rounds for result in one.results]
    costs = [one["cost_usd"] for one in spent if one["cost_usd"] is not None]
    was_never_asked = bool(search.attempts) and all(attempt["outcome"] == "no_answer" for attempt in search.attempts)
    return {
        "verdict": "inconclusive" if was_never_asked else search.current.verdict,
        "branch": commit and branch,
        "title": commit and _title(kept),
        "commit": commit,
        "base_commit": repository.head,
        "diff": diff and mask_text(diff),
        "scenarios": scenarios,
        "attempts": search.attempts,
        "results": {"before": _ids(search.first), "after": _ids(search.current)},
        "notes": notes,
        "agent": {"cost_usd": sum(costs) if costs else None}
        | {
            "runs": sum(one["attempts"] for one in spent),
            "unpriced_calls": sum(one["unpriced_calls"] for one in spent),
        },
        "model": model_report(client, search.failures),
        "pull_request": None,
    }


def fixable_repository(suites: Sequence[Suite]) -> Repository:
    if not any(suite.fix for suite in suites):
        raise TraceEvalError(
            f"{suites[0].path}: list the files that may be edited, as in `fix: {{files: [prompt.md]}}`"
        )
    return Repository.around([suite.folder for suite in suites])


class _Search:
    def __init__(self, runner: WorktreeRunner, sources: Mapping[str, Source], client: Client, repeat: int) -> None:
        self._runner, self._client, self._repeat = runner, client, repeat
        self._original = self.sources = sources
        self.first = self.current = runner.run({}, repeat)
        self.attempts: list[Json] = []
        self.failures: list[Failure] = []
        self.is_stuck = False
        self._undone: list[Mapping[str, Source]] = []

    def edited(self, sources: Mapping[str, Source]) -> dict[str, bytes]:
        return {name: one.stored.encode() for name, one in sources.items() if one != self._original[name]}

    def attempt(self) -> None:
        answer = self._client.ask(asking.question(self.sources, self.current, self.attempts))
        entry: Json = {"number": len(self.attempts) + 1, "summary": None, "cause": None, "diff": ""}
        if isinstance(answer, Failure):
            self.failures.append(answer)
            self.is_stuck = answer.kind in _NO_USE_GOING_ON
            outcome, reason = "no_answer" if self.is_stuck else "refused", answer.reason
        else:
            proposal = answer.value
            sources = asking.applied(proposal, self.sources, self.current)
            said = {"summary": proposal.summary, "cause": proposal.cause}
            entry |= {key: mask_text(" ".join(text.split())) for key, text in said.items()}
            entry["diff"] = mask_text(_diff(self.sources, sources))
            self.is_stuck = not proposal.edits
            outcome, reason = (
                self._try(sources) if proposal.edits else ("no_edit", "The model sees no fix in these files.")
            )
        self.attempts.append(entry | {"outcome": outcome, "reason": reason})

    def _try(self, sources: Mapping[str, Source]) -> tuple[str, str]:
        if sources in self._undone:
            return "no_gain", "The same edit was tried before."
        self._undone.append(sources)
        # A single run rejects most bad edits. Since that run selected the edit, only fresh runs can confirm it.
        for repeat, when in ((1, "With it"), (self._repeat, "On fresh repeats")):
            try:
                after = self._runner.run(self.edited(sources), repeat)
            except TraceEvalError as error:
                return "broke", f"{when}, the suite did not run: {error}"
            if harm := next(proof.harms(self.current, after), None):
                return "broke", f"{when}, {harm}"
            if not (gained := proof.gains(self.current, after)):
                key = self.current.failing[0]
                return "no_gain", f"{when}, “{proof.label(key)}” still does not pass: {after.scenarios[key]['reason']}"
        if not self._is_no_luck(gained, sources, after):
            return "no_gain", f"“{proof.label(gained[0])}” passes at times without the edit too, and about as often."
        self.sources, self.current = sources, after
        return "kept", f"Now passing: {', '.join(map(proof.label, gained))}."

    def _is_no_luck(self, gained: Sequence[Key], sources: Mapping[str, Source], after: SuiteOutcome) -> bool:
        """Returns whether a gain is beyond chance.

        If that is unclear, it runs more repeats with and without the edit.
        """
        if any(proof.beyond_chance([self.current.scenarios[key]], [after.scenarios[key]]) for key in gained):
            return True
        repeat = max(self._repeat, _REPEAT_IF_FLAKY)
        old, new = (self._runner.run(self.edited(side), repeat, gained).scenarios for side in (self.sources, sources))
        return any(
            new[key]["verdict"] == "passed"
            and proof.beyond_chance([self.current.scenarios[key], old[key]], [after.scenarios[key], new[key]])
            for key in gained
        )


def _notes(suites: Sequence[Suite], repository: Repository, limits: EditableFiles) -> Iterator[str]:
    def some(names: Sequence[str]) -> str:
        return ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)

    tests = {path.resolve() for suite in suites for path in (suite.path, *(one.path for one in suite.scenarios))}
    uncommitted = repository.uncommitted()
    if limits.withheld:
        yield f"Listed, but part of the tests or the set-up, so not editable: {some(limits.withheld)}."
    if used := [name for name in uncommitted if repository.root / name in tests]:
        yield f"These tests were used as they are in your folder. Commit them, or the branch lacks them: {some(used)}."
    if others := [name for name in uncommitted if name not in used and ".trace-eval/" not in name]:
        yield f"The agent ran as of the last commit, without your changes to {some(others)}."
    if any(suite.replay for suite in suites):
        yield "The suite's recordings were not used. After an edit, renew them with `trace-eval run --record`."


def _diff(old: Mapping[str, Source], new: Mapping[str, Source]) -> str:
    return "\n".join(
        line
        for name in new
        for line in difflib.unified_diff(
            old[name].text.splitlines(), new[name].text.splitlines(), name, name, lineterm=""
        )
    )


def _title(kept: Sequence[Json]) -> str:
    return str(kept[0]["summary"][:100] if len(kept) == 1 else "") or "Fix failing scenarios"


def _message(kept: Sequence[Json], scenarios: Sequence[Json]) -> str:
    """Writes the commit message, with the pass counts.

    The model's account of the cause may quote a run, so is omitted.
    """
    lines = [_title(kept), "", *([*(f"- {attempt['summary']}" for attempt in kept), ""] if kept[1:] else [])]
    lines.append("Runs that passed:\n\nBefore  After   Scenario")
    for row in scenarios:
        before, after = (f"{row[side]['passed']}/{row[side]['repeats']}" for side in ("before", "after"))
        lines.append(f"{before:8}{after:8}{proof.label((row['suite'], row['name'], row['variant']))}")
    return "\n".join(lines).replace("\0", "") + "\n"


def _ids(one: SuiteOutcome) -> list[str]:
    return [result["id"] for result in one.results]
