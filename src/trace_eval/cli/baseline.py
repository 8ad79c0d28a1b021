"""Defines the commands `trace-eval baseline save`, `list` and `delete`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_eval.base.errors import EmptyInputError, NoVerdictError
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, JudgeSample, MaxUsd, Model, Provider
from trace_eval.cli.output import Format, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs

app = typer.Typer(
    help="Keep what `drift` needs of a set of runs, in a file to commit.", no_args_is_help=True, rich_markup_mode=None
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The baseline's name.")]
ChecksFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Include the pass rates of these checks.")]


@app.command()
@selects_runs
def save(
    name: Name,
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    checks: ChecksFile = None,
    content: Annotated[
        bool, typer.Option("--content", help="Add the masked prompts, arguments and answers that diffs need.")
    ] = False,
    max_runs: Annotated[int, typer.Option(min=10, metavar="N", help="Of more runs, keep a sample this large.")] = 2000,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    sample: JudgeSample = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Save these runs as a baseline, in place of any with that name."""
    from trace_eval.gate.baseline import capture
    from trace_eval.gate.baseline.library import baseline_path, save_baseline
    from trace_eval.gate.drift.api import load_checking
    from trace_eval.report.baselines import saved_document

    baseline_path(name)
    checking = load_checking(checks, (provider, model, base_url), max_usd, sample)
    try:
        analysis = read_runs(paths, selection)
    except EmptyInputError as error:
        raise NoVerdictError(str(error)) from None
    with progress_bar() as progress:
        snapshot = checking.showing(progress).snapshot(analysis) if checking else capture(analysis)
    for note in checking.spending_notes() if checking else ():
        warn(note)
    result = save_baseline(name, snapshot, content, max_runs)
    emit(result, lambda: saved_document(result), output_format, output)
    for check, count in snapshot.unpaid.items():
        warn(f"--max-usd did not reach {count:,} runs for {check}, so the baseline has the rulings of a random sample")
    if analysis.inputs.skipped:
        warn("the baseline lacks whatever was in the input that could not be read")


@app.command("list")
def list_(output_format: Format = "text", output: OutputFile = None) -> None:
    """List the saved baselines."""
    from trace_eval.gate.baseline import list_baselines
    from trace_eval.report.baselines import baselines_document

    result = {"baselines": list_baselines()}
    emit(result, lambda: baselines_document(result["baselines"]), output_format, output)


@app.command()
def delete(name: Name) -> None:
    """Delete a baseline."""
    from trace_eval.gate.baseline import delete_baseline

    typer.echo(f"Deleted {delete_baseline(name)}")
