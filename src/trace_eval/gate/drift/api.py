"""Defines `trace_eval.drift`, and the steps that it shares with the `drift` command."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from trace_eval.analysis import Analysis
from trace_eval.analysis.pipeline import Source, analysis_of
from trace_eval.analysis.selection import PathLike, SelectionOptions
from trace_eval.base.errors import ExitCode, TraceEvalError
from trace_eval.gate.baseline import Snapshot, capture, open_baseline
from trace_eval.gate.drift.comparison import compare
from trace_eval.gate.drift.exact import compare_exactly
from trace_eval.gate.drift.over_time import find_changes
from trace_eval.gate.drift.results import DriftResult
from trace_eval.gate.drift.settings import Settings

if TYPE_CHECKING:
    from trace_eval.gate.drift.checking import Checking, ModelChoice


def drift(
    *source: Source,
    baseline: Analysis | Snapshot | PathLike | None = None,
    baseline_where: str | None = None,
    exact: bool = False,
    over_time: bool = False,
    fail_on: Literal["regressed", "changed"] = "regressed",
    checks: PathLike | None = None,
    alpha: float = Settings.alpha,
    failure_margin: float = Settings.failure_margin,
    margin: float = Settings.margin,
    similarity: float = Settings.similarity,
    provider: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    max_usd: float = 1.0,
    sample: int | None = None,
    **selection: Unpack[SelectionOptions],
) -> DriftResult:
    """Tell whether the agent got worse, and what changed.

    The result is true only if `trace-eval drift` would exit with 0. It is also the dict that `--format json` prints.

    Args:
        source: The result of `analyze`, or paths of spans. With none, this project's traces are read.
        baseline: A saved baseline's name or file, a path of spans, or the result of `analyze`.
        baseline_where: An SQL condition that selects the runs of a baseline that is a path of spans.
        exact: Fail on any change of tool, order or argument, or on an answer below `similarity`.
        over_time: Take no baseline, and find when behaviour changed.
        fail_on: With "changed", any change makes the result false.
        checks: A checks file, whose pass rates are compared too.
        alpha: The highest allowed chance of any false alarm.
        failure_margin: The smallest rise of a failure rate that matters, such as 0.1 for 10 points.
        margin: The smallest relative rise of cost, tokens or latency that matters, such as 0.2 for 20%.
        similarity: The least word overlap, from 0 to 1, that `exact` requires with the baseline's answer.
        provider: The provider of the judge's model. Only judged checks call a model.
        model: The name of the judge's model.
        base_url: The address of the model's API, if it is not the provider's default.
        max_usd: The most that the judge may spend, in dollars.
        sample: Each judged check reads a random sample of this many runs a side.
        selection: `since`, `where` and the other options that select runs, as for `analyze`.

    Raises:
        TraceEvalError: Nothing could be read, or an argument is wrong.
    """
    settings = Settings(alpha, failure_margin, margin, similarity)
    check_mode(baseline is not None, exact, over_time)
    if fail_on not in ("regressed", "changed"):
        raise TraceEvalError(f"fail_on takes one of regressed, changed, not {fail_on!r}")
    checking = load_checking(checks, (provider, model, base_url), max_usd, sample)
    if isinstance(baseline, str | os.PathLike):
        saved = saved_baseline(os.fspath(baseline), baseline_where)
        baseline = saved or analysis_of([baseline], baseline_selection(selection, baseline_where))
    elif baseline_where:
        raise TraceEvalError("baseline_where needs a baseline that is a path of spans")
    if any(isinstance(given, Analysis) for given in source):
        # `prices` and `cluster` are there for reading a baseline of spans, and do not apply to a finished analysis.
        selection.update({"prices": None, "cluster": None})
    current = analysis_of(source, selection)
    result = measure_drift(baseline, current, settings, exact, checking)
    result.fails_on_change = fail_on == "changed"
    return result


def baseline_selection(current: SelectionOptions, where: str | None) -> SelectionOptions:
    """Returns the options for reading a baseline of spans. The current period, `where` and sampling do not apply."""
    return current | {"since": None, "until": None, "where": where, "sample_rate": 1}


def saved_baseline(name_or_path: str, where: str | None) -> Snapshot | None:
    """Opens a saved baseline, or returns None if the argument is a path of spans."""
    saved = open_baseline(name_or_path)
    if saved and where:
        raise TraceEvalError("--baseline-where cannot filter a saved baseline; give --where to `baseline save`")
    return saved


def check_mode(has_baseline: bool, exact: bool, over_time: bool) -> None:
    if over_time and (has_baseline or exact):
        raise TraceEvalError("--over-time compares runs with earlier ones, and takes neither --baseline nor --exact")
    if not (over_time or has_baseline):
        raise TraceEvalError(
            "give --baseline with a name from `trace-eval baseline save` or a path of spans, or use --over-time"
        )


def load_checking(path: PathLike | None, model: "ModelChoice", max_usd: float, sample: int | None) -> "Checking | None":
    if not path:
        return None
    # Checks take a while to import, and most comparisons have none.
    from trace_eval.gate.drift.checking import Checking
    from trace_eval.llm.budget import Budget

    return Checking.load(Path(path), model, Budget(max_usd), sample)


def measure_drift(
    baseline: Analysis | Snapshot | None,
    current: Analysis,
    settings: Settings,
    exact: bool,
    checking: "Checking | None",
) -> DriftResult:
    """Compares the current runs with the baseline, or looks for changes over time if there is no baseline."""
    if exact and checking:
        raise TraceEvalError("--exact does not compare checks; use `trace-eval check` for them")
    if checking:
        return checking.drift(baseline, current, settings)
    if baseline is None:
        return find_changes(current, settings)
    if baseline is current:
        baseline = capture(current)
    # DuckDB releases the GIL, so both sides are read while SciPy loads and the statistical tests run.
    with ThreadPoolExecutor(2) as pool:

        def read(side: Analysis | Snapshot) -> Snapshot:
            return capture(side, pool=pool) if isinstance(side, Analysis) else side

        sides = pool.map(read, (baseline, current))
        if not exact:
            import_module("scipy.special")
        before, after = sides
        return compare_exactly(before, after, settings) if exact else compare(before, after, settings)


def exit_code(result: DriftResult) -> ExitCode:
    if result.failed:
        return ExitCode.FAILED
    return ExitCode.PASSED if result.passed else ExitCode.NO_VERDICT
