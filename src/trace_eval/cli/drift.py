"""Defines the command `trace-eval drift`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trace_eval.base.errors import EmptyInputError, NoVerdictError, TraceEvalError
from trace_eval.cli.baseline import ChecksFile
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, JudgeSample, MaxUsd, Model, Provider
from trace_eval.cli.output import GateFormat, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs

if TYPE_CHECKING:
    from trace_eval.analysis import Analysis
    from trace_eval.gate.drift import DriftResult
    from trace_eval.llm import Client


@selects_runs
def drift(
    paths: Paths = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="A saved baseline, its file, or other spans.")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Fail on any change of tool, order, argument or answer.")
    ] = False,
    over_time: Annotated[
        bool, typer.Option("--over-time", help="Take no baseline, and find when behaviour changed.")
    ] = False,
    fail_on: Annotated[
        Literal["regressed", "changed"], typer.Option(help="With `changed`, any change exits with 1.")
    ] = "regressed",
    *,
    selection: SelectionFlags,
    baseline_where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Like --where, for a baseline that is a path of spans.")
    ] = None,
    checks: ChecksFile = None,
    failure_margin: Annotated[
        float, typer.Option(metavar="SHARE", help="The rise of a failure rate that matters.")
    ] = 0.1,
    margin: Annotated[
        float, typer.Option(metavar="SHARE", help="The rise of cost, tokens or latency that matters.")
    ] = 0.2,
    alpha: Annotated[float, typer.Option(metavar="CHANCE", help="The most that false alarms may be, in all.")] = 0.05,
    similarity: Annotated[
        float, typer.Option(metavar="SHARE", help="With --exact, the least share of words that answers have in common.")
    ] = 0.8,
    diagnose: Annotated[bool, typer.Option("--diagnose", help="Have a model explain what changed.")] = False,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    sample: JudgeSample = None,
    output_format: GateFormat = "text",
    output: OutputFile = None,
) -> None:
    """Tell whether the agent got worse, and what changed. Exits 0 if it did not, 1 if it did, 3 with no verdict."""
    from trace_eval.analysis import Analysis
    from trace_eval.gate.drift.api import (
        baseline_selection,
        check_mode,
        exit_code,
        load_checking,
        measure_drift,
        saved_baseline,
    )
    from trace_eval.gate.drift.settings import Settings
    from trace_eval.report.document import Document
    from trace_eval.report.drift import drift_document
    from trace_eval.report.drift_junit import drift_suite

    settings = Settings(alpha, failure_margin, margin, similarity)
    check_mode(baseline is not None, exact, over_time)
    if baseline_where and over_time:
        raise TraceEvalError("--baseline-where needs --baseline")
    saved = None if baseline is None else saved_baseline(baseline, baseline_where)
    of_baseline = baseline_selection(selection.options, baseline_where)
    with ExitStack() as stack:
        # The judge and the explanation share the budget.
        checking = load_checking(checks, (provider, model, base_url), max_usd * (0.8 if diagnose else 1), sample)
        left_usd = max_usd - checking.judge.budget.max_usd if checking and checking.judged else max_usd
        client = _client(stack, provider, model, base_url, left_usd) if diagnose else None
        try:
            before = saved or (None if baseline is None else read_runs([baseline], of_baseline))
            current = read_runs(paths, selection)
        except EmptyInputError as error:
            raise NoVerdictError(str(error)) from None
        with progress_bar() as progress:
            result = measure_drift(before, current, settings, exact, checking and checking.showing(progress))
        result.fails_on_change = fail_on == "changed"
        if client and result.changes:
            result.diagnosis = _explanation(client, result, current, before if isinstance(before, Analysis) else None)

    def page(document: Document) -> str:
        from trace_eval.report.html.pages import drift_page

        return drift_page(document, result, before, current)

    emit(result, lambda: drift_document(result), output_format, output, lambda: [drift_suite(result)], page)
    raise typer.Exit(exit_code(result))


def _client(
    stack: ExitStack, provider: str | None, model: str | None, base_url: str | None, max_usd: float
) -> "Client | None":
    from trace_eval.llm import HOW_TO_CONFIGURE
    from trace_eval.llm.usage_report import model_client

    client = stack.enter_context(model_client(provider, model, base_url, max_usd))
    if not client:
        warn(f"--diagnose needs a model, so only the measured causes are given. {HOW_TO_CONFIGURE}")
    return client


def _explanation(
    client: "Client", result: "DriftResult", current: "Analysis", baseline: "Analysis | None"
) -> dict[str, Any]:
    from trace_eval.diagnosis.change import explain_change
    from trace_eval.gate.drift.explaining import material_for_model

    contrast, run_ids, baseline_run_ids = material_for_model(result, current, baseline)
    return explain_change(client, contrast, current, run_ids, baseline, baseline_run_ids)
