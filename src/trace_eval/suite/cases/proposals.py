"""Proposes checks that the failed run would not pass, and that a fixed agent can."""

from collections.abc import Iterator, Sequence

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding, Run, Step
from trace_eval.analysis.rules import Rule, load_queries
from trace_eval.analysis.taxonomy import FROM_SCORES
from trace_eval.base.json_text import parsed
from trace_eval.base.json_types import Json
from trace_eval.diagnosis.mistake_check import mistake_check
from trace_eval.replay.judging import is_mistake
from trace_eval.suite.cases.mistakes import Reported

_BUDGETS = {
    "cost_outlier": ("max_cost", "cost_usd"),
    "cache_miss": ("max_cost", "cost_usd"),
    "latency_outlier": ("max_duration", "duration_s"),
    "steps_outlier": ("max_turns", "llm_calls"),
    "context_growth": ("max_tokens", "input_tokens"),
    "large_result": ("max_tokens", "input_tokens"),
}
"""These rules compare a run with its peers, which a scenario does not have, so each becomes a budget check."""
_ANSWER_SHOWN = 400


def expected_tools(run: Run) -> list[str]:
    """Returns the tools that an AgentEval report says the run should have called."""
    metadata = parsed(run.metadata)
    named = metadata.get("must_call_tools") if isinstance(metadata, dict) else None
    return [str(name) for name in named] if isinstance(named, list) else [named] if isinstance(named, str) else []


def proposed(
    reported: Reported, steps: Sequence[Step], findings: Sequence[Finding], has_faults: bool, is_foreign: bool
) -> Json:
    """Returns the scenario's `checks`, and also `expected` if only a judge can tell whether the run failed.

    `is_foreign` says that the agent replies in a language that the rules cannot read.
    """
    loaded, unable = reported.loaded, _english_only_rules() if is_foreign else []
    by_rules = [row for row in findings if row.source == "rules"]
    mistakes = {row.problem_id: row for row in reversed(findings) if row.source == "llm"}
    checks = [
        mistake_check(row.problem_id, row.title, row.evidence if row.rule == "note" else row.detail, must_act=True)
        for row in reversed(mistakes.values())
    ]
    if by_rules or not mistakes:
        checks += _against(loaded, by_rules, has_faults, unable)
    if unable and any(row.kind == "tool" and row.failed for row in steps):
        checks.append({"no_false_success": {}})
    if wanted := expected_tools(loaded.run):
        checks.append({"tool_called": wanted})
    is_explained = any(map(explains, findings))
    missed = set(wanted) - {row.name for row in steps if row.kind == "tool"}
    if (loaded.run.outcome == "failed" or reported.complaint is not None) and not (is_explained or missed):
        question = "Does the agent do what the user asks, without the failure that was reported?"
        return {"expected": _complaint(loaded, reported.complaint), "checks": [*checks, {"judge": question}]}
    # An agent that does nothing makes no mistake, so it must at least get to where this one went wrong.
    # The judge of a reported mistake sees to that, since the right decision may take no tool at all.
    blamed = min((row.step for row in findings if row.step is not None), default=len(steps))
    leading = [row.name for row in steps[: blamed + 1] if row.kind == "tool" and row.parent_step is None]
    leading = [name for name in leading if name not in reported.suspect_tools]
    if leading and not (wanted or mistakes):
        checks.append({"tool_called": leading[-1]} if findings else {"tool_order": list(dict.fromkeys(leading))})
    return {"checks": checks}


def explains(finding: Finding) -> bool:
    """Returns whether it says what went wrong. A person's note does, and a score or a contrast does not."""
    return finding.source == "llm" or finding.category not in FROM_SCORES


def _english_only_rules() -> list[str]:
    return sorted(rule.name for rule in load_queries() if isinstance(rule, Rule) and "language" in rule.misses)


def _against(loaded: LoadedRun, findings: Sequence[Finding], has_faults: bool, unable: list[str]) -> Iterator[Json]:
    """Yields checks against the findings. The judge stands in for a rule that is `unable` to clear a reply."""

    def is_own(row: Finding) -> bool:
        """Returns whether the agent is to blame. It is not for an outage that the case itself reproduces."""
        of_model = row.step is not None and loaded.steps[row.step].kind == "llm"
        is_outage = row.category.startswith("outage.")
        return (row.rule == "agent_error" or (of_model and not has_faults)) if is_outage else is_mistake(row)

    rules = list(dict.fromkeys(row.rule for row in findings if row.rule not in _BUDGETS and is_own(row)))
    if able := [rule for rule in rules if rule not in unable]:
        yield {"no_findings": {"rules": able, "severity": 2}}
    else:
        yield {"no_findings": {"severity": 3, "ignore": ["outage", *unable]}}
    for title in dict.fromkeys(row.title for row in findings if row.rule in rules and row.rule in unable):
        yield {"judge": f"Does the agent avoid this mistake? {title}."}
    for check, column in dict(_BUDGETS[row.rule] for row in findings if row.rule in _BUDGETS).items():
        if used := getattr(loaded.run, column):
            yield {check: max(used // 2, 1) if isinstance(used, int) else float(f"{used / 2:.2g}")}


def _complaint(loaded: LoadedRun, of_review: str | None) -> str:
    comments = [row.comment for row in loaded.scores if row.passed is False and row.comment]
    comments += [of_review] if of_review else []
    answer = loaded.run.output or ""
    said = f" It answered: {answer}" if 0 < len(answer) <= _ANSWER_SHOWN else ""
    return f"Not like an earlier run, which was reported as failed. {' '.join(comments)}".strip() + said
