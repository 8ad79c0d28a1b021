"""Runs checks on spans and returns the verdict. A model is called only if a check needs one."""

import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from trace_eval.analysis import Analysis
from trace_eval.analysis.pipeline import Source, analysis_of
from trace_eval.analysis.selection import SelectionOptions
from trace_eval.base.errors import EmptyInputError, TraceEvalError
from trace_eval.gate.checks.evaluation import Evaluator, Progress
from trace_eval.gate.checks.parsing import Check, load_checks, needs_model, parse_checks
from trace_eval.gate.checks.results import Evaluation
from trace_eval.gate.checks.stored_rulings import StoredRulings
from trace_eval.gate.checks.subject import Target
from trace_eval.llm import DEFAULT_MAX_USD, Client, ModelConfig, find_model
from trace_eval.llm.budget import Budget

if TYPE_CHECKING:
    from trace_eval.analysis.verdict_log import VerdictLog


@dataclass(frozen=True)
class Judge:
    """Says which model decides judged checks, and how much it reads."""

    config: ModelConfig | None
    budget: Budget
    sample: int | None = None
    progress: Progress | None = None
    log: "VerdictLog | None" = None
    """Rulings are stored here. By default, each evaluation begins a file."""

    def __post_init__(self) -> None:
        if self.sample is not None and not (isinstance(self.sample, int) and self.sample >= 1):
            raise TraceEvalError(f"sample must be a number of runs, 1 or more, not {self.sample!r}")


def check(
    *paths: Source,
    checks: Any = "checks.yaml",
    provider: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    max_usd: float = DEFAULT_MAX_USD,
    sample: int | None = None,
    **selection: Unpack[SelectionOptions],
) -> Evaluation:
    """Apply checks to recorded runs.

    The result is true only if its `verdict` is "passed".

    Args:
        paths: Paths of spans, or the result of `analyze`. With none, this project's traces are read.
        checks: The path of a checks file, or a list such as `[{"tool_called": "lookup_order"}, {"python": function}]`.
        provider: The provider of the judge's model. Only judged checks call a model.
        model: The name of the judge's model.
        base_url: The address of the model's API, if it is not the provider's default.
        max_usd: The most that the judge may spend, in dollars.
        sample: Each judged check reads a random sample of this many runs. It can then pass only with a `pass_rate`.
        selection: `since`, `where` and the other options that select runs, as for `analyze`.

    Raises:
        TraceEvalError: A check is wrongly written, or the input cannot be read.
    """
    listed = load_checks(checks) if isinstance(checks, str | os.PathLike) else parse_checks(checks)
    if not listed:
        raise TraceEvalError("there are no checks")
    judge = Judge(find_model(provider, model, base_url) if needs_model(listed) else None, Budget(max_usd), sample)
    try:
        analysis = analysis_of(paths, selection)
    except EmptyInputError:
        analysis = None
    return evaluate_with_model(listed, analysis, judge)


def evaluate_with_model(
    checks: Sequence[Check],
    analysis: Analysis | None,
    judge: Judge,
    *,
    run_ids: Collection[str] | None = None,
    targets: Sequence[Target] | None = None,
) -> Evaluation:
    """Evaluates the checks on `targets` if they are given, and otherwise on runs. Rulings are stored as they come."""
    with ExitStack() as stack:
        client = stack.enter_context(Client(judge.config, budget=judge.budget)) if judge.config else None
        stored = None
        if client and analysis:
            from trace_eval.analysis.verdict_log import VerdictLog

            stored = StoredRulings(
                analysis, stack.enter_context(judge.log or VerdictLog(analysis)), client.config.model
            )
        evaluator = Evaluator(analysis, client, judge.progress, stored)
        if targets is None:
            evaluation = evaluator.evaluate(checks, run_ids=run_ids, sample=judge.sample)
        else:
            (evaluation,) = evaluator.evaluate_all([(checks, targets)])
    if not client:
        return evaluation
    spending = replace(client.spending, cached=client.spending.cached + (stored.reused if stored else 0))
    return replace(evaluation, judge={"model": client.config.model, **asdict(spending)})
