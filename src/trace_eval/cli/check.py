"""Defines the command `trace-eval check`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_eval.base.errors import EmptyInputError
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, JudgeSample, MaxUsd, Model, Provider
from trace_eval.cli.output import VERDICT_CODES, GateFormat, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs


@selects_runs
def check(
    paths: Paths = None,
    checks: Annotated[Path, typer.Option("--checks", "-c", metavar="FILE", help="The checks, as YAML.")] = Path(
        "checks.yaml"
    ),
    *,
    selection: SelectionFlags,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    sample: JudgeSample = None,
    examples: Annotated[int, typer.Option(min=0, help="How many reasons to show for each check.")] = 3,
    passes: Annotated[bool, typer.Option("--all", help="In JSON, list the runs that passed too.")] = False,
    output_format: GateFormat = "text",
    output: OutputFile = None,
) -> None:
    """Apply checks to recorded runs. Exits 0 if all pass, 1 if one fails, 3 with no verdict."""
    from trace_eval.gate.checks import load_checks, needs_model
    from trace_eval.gate.checks.running import Judge, evaluate_with_model
    from trace_eval.llm import find_model
    from trace_eval.llm.budget import Budget
    from trace_eval.report.checks import checks_document, checks_suites
    from trace_eval.report.document import Document

    listed = load_checks(checks)
    config = find_model(provider, model, base_url) if needs_model(listed) else None
    try:
        analysis = read_runs(paths, selection)
    except EmptyInputError as error:
        warn(str(error))
        analysis = None
    with progress_bar() as progress:
        evaluation = evaluate_with_model(listed, analysis, Judge(config, Budget(max_usd), sample, progress))
    result = evaluation.as_data(passes=passes) if output_format == "json" else None

    def page(document: Document) -> str:
        from trace_eval.report.html.pages import check_page

        return check_page(document, evaluation, analysis)

    emit(
        result,
        lambda: checks_document(evaluation, examples),
        output_format,
        output,
        lambda: checks_suites(evaluation),
        page,
    )
    raise typer.Exit(VERDICT_CODES[evaluation.verdict])
