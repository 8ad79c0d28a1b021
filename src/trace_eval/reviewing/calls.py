"""Has a model read runs and group their issues, call by call."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trace_eval.base.plurals import counted
from trace_eval.cache.file_cache import Progress
from trace_eval.llm import Answer, Client, Failure, FailureKind, Question
from trace_eval.llm.client import LIKELY_REPLY_TOKENS
from trace_eval.reviewing.question import Reply, RunToReview
from trace_eval.reviewing.reviewer import Reviewer

_RUNS_TO_FORECAST_FROM = 16
_READING_SHARE = 0.95
"""The rest of the budget is kept for grouping the issues."""
_FEWEST_TOKENS = 1000


def likely_cost(reviewer: Reviewer, client: Client, run_ids: Sequence[str], *, batch: bool = False) -> float | None:
    """Estimate what reading one of these runs costs, or return None if the model's price is unknown."""
    questions = [asked.question for asked in reviewer.to_review(run_ids[:_RUNS_TO_FORECAST_FROM])]
    # A prefix is cached only if runs share it, which they do not where each prompt holds the time or a user's name.
    is_shared = len({question.system for question in questions}) <= len(questions) / 2
    costs = [client.expected_usd(one, LIKELY_REPLY_TOKENS, prefix_cached=is_shared, batch=batch) for one in questions]
    return None if None in costs else sum(cost or 0 for cost in costs) / max(len(costs), 1)


def forecast(reviewer: Reviewer, client: Client, run_ids: Sequence[str], *, batch: bool = False) -> tuple[int, str]:
    """Return about how many of the runs the budget will cover, and a sentence that says what that will cost."""
    each = likely_cost(reviewer, client, run_ids, batch=batch)
    reads, limit = f"{client.config.model} will read", f"${client.usd_left:,.2f}"
    total, runs = len(run_ids), counted(len(run_ids), "run")
    if each is None:
        return total, f"{reads} up to {runs}. Its price is unknown; the limit is {limit}."
    if not each:
        return total, f"{reads} {runs}, at no cost."
    if each * total <= _READING_SHARE * client.usd_left:
        return total, f"{reads} {runs}, for about ${each * total:,.2f}."
    count = int(_READING_SHARE * client.usd_left / each)
    rest = f"All would cost about ${each * total:,.2f}; --max-usd raises the limit."
    return count, f"{reads} about {count:,} of {runs}, for at most {limit}. {rest}"


def read_runs(reviewer: Reviewer, client: Client, run_ids: Sequence[str], expected: int, progress: Progress) -> None:
    """Read the runs in order until the budget ends. One that is too long for the model is asked again, shortened."""
    most_usd = client.spending.budget_used_usd + _READING_SHARE * client.usd_left
    in_flight: dict[int, RunToReview] = {}
    too_long: list[RunToReview] = []

    def questions(runs: Iterator[RunToReview]) -> Iterator[Question[Reply]]:
        for index, asked in enumerate(runs):
            if client.spending.budget_used_usd > most_usd:
                reviewer.work.stopped_by = "The budget is used up. Raise --max-usd, or review again."
                reviewer.is_over_budget = True
                return
            in_flight[index] = asked
            yield asked.question

    def take(index: int, outcome: Answer[Reply] | Failure) -> None:
        asked = in_flight.pop(index)
        if isinstance(outcome, Answer):
            reviewer.keep(asked, outcome.value, client.config.model)
        elif outcome.prompt_too_long and asked.read_tokens // 2 >= _FEWEST_TOKENS:
            too_long.append(replace(asked, read_tokens=asked.read_tokens // 2))
        elif outcome.kind is not FailureKind.OVER_BUDGET:
            reviewer.give_up(asked.loaded.run_id, outcome.reason)
        done = reviewer.work.read + len(reviewer.work.unanswered)
        progress("Reading runs", done, max(expected, done))

    stopped_by = client.ask_each(questions(reviewer.to_review(run_ids)), take)
    while too_long and not stopped_by:
        again, too_long = too_long, []
        stopped_by = client.ask_each(questions(iter(again)), take)
    if stopped_by:
        reviewer.work.stopped_by = stopped_by.reason
        reviewer.is_over_budget = stopped_by.kind is FailureKind.OVER_BUDGET


def group_issues(reviewer: Reviewer, client: Client | None, *, regroup: bool = False) -> None:
    """Group the waiting issues by meaning, or by their words where no model answers."""
    for grouping in reviewer.groupings(regroup=regroup):
        outcome = client.ask(grouping.question) if client else None
        if isinstance(outcome, Answer):
            grouping.by_model(outcome.value)
        elif regroup and outcome:
            reviewer.give_up(None, outcome.reason)
            return
        else:
            grouping.by_words()
        reviewer.save_groups(grouping)
