"""Defines the command `trace-eval judge calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, Provider
from trace_eval.cli.output import VERDICT_CODES, Format, OutputFile, emit
from trace_eval.cli.reading import SelectionFlags, progress_bar, read_runs

app = typer.Typer(help="Work on LLM judges.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def calibrate(
    given: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[LABELS] [PATH]...",
            help="LABELS is CSV, YAML or JSONL with `label`, and `run_id` or `output`; or a CSV for `score --csv`. "
            "Default: your stored scores.",
        ),
    ] = None,
    checks: Annotated[
        Path | None,
        typer.Option("--checks", "-c", metavar="FILE", help="The file with the judge. Default: checks.yaml."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Which of the file's checks, if it has several judges.")] = None,
    question: Annotated[str | None, typer.Option(help="A judge's question, in place of a file.")] = None,
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which score is the label, if there are several.")
    ] = None,
    min_rate: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Exit 1 if either rate is below this.")
    ] = 0,
    min_kappa: Annotated[
        float | None, typer.Option(min=-1, max=1, metavar="KAPPA", help="Exit 1 if kappa is below this.")
    ] = None,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Measure how well a judge agrees with your labels: true positive and negative rates, and kappa."""
    from trace_eval.analysis.scoring import scores_in_csv
    from trace_eval.gate.judge.calibration import calibration, choose_judge
    from trace_eval.gate.judge.labels import Labelled, holds_labels, holds_scores, load_labels
    from trace_eval.gate.judge.scored_labels import labels_in, stored_scores
    from trace_eval.llm import find_model
    from trace_eval.report.checks import calibration_document

    judge = choose_judge(checks, name, question)
    paths, cases = list(given or ()), list[Labelled]()
    labels = Path(paths.pop(0)) if paths and holds_labels(Path(paths[0])) else None
    if labels and (score or holds_scores(labels)):
        score, cases = labels_in(scores_in_csv(labels), score, judge.name)
    elif labels:
        cases = load_labels(labels)
    config = find_model(provider, model, base_url) if judge.kind.judged else None
    needs_runs = not labels or any(case.run_id for case in cases)
    analysis = read_runs(paths, SelectionFlags(origin="all")) if needs_runs else None
    if analysis and not labels:
        score, cases = labels_in(stored_scores(analysis), score, judge.name)
    with progress_bar() as progress:
        result = calibration(
            judge,
            cases,
            analysis,
            config,
            max_usd=max_usd,
            min_rate=min_rate,
            min_kappa=min_kappa,
            progress=progress,
            score=score,
        )
    emit(result, lambda: calibration_document(result), output_format, output)
    raise typer.Exit(VERDICT_CODES[result["verdict"]])
