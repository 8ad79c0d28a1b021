"""Defines the command `trace-eval review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_eval.base.errors import ExitCode
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, Provider
from trace_eval.cli.output import Format, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs

if TYPE_CHECKING:
    from trace_eval.analysis import Analysis
    from trace_eval.llm import Client
    from trace_eval.reviewing.api import ReviewOptions
    from trace_eval.reviewing.results import ReviewResult

Sample = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Review at most this many runs. Default: all that fit --max-usd.")
]


@selects_runs
def review(
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    sample: Sample = None,
    requests: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the requests as OpenAI's batch input, and send none. Needs no key."),
    ] = None,
    replies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the answers from this file of OpenAI's batch output.")
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the provider's batch API, at half price. Review again for the answers.")
    ] = False,
    group: Annotated[
        bool,
        typer.Option("--group", help="Read no runs. Have the model group issues that were grouped by words alone."),
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Also read the runs that another model has read.")] = False,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many causes to list. JSON has them all.")] = 12,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    read_tokens: Annotated[
        int | None, typer.Option(min=400, metavar="N", help="The most that the model reads of a run. Default: 24000.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.1, metavar="SECONDS", help="How long to wait for one review. Default: 120.")
    ] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Have a model read runs, and say how many fail and why."""
    from trace_eval.llm.usage_report import model_client
    from trace_eval.report.review import review_document
    from trace_eval.reviewing.api import ReviewOptions

    options = ReviewOptions(sample, requests, replies, batch, group, again, model, read_tokens)
    with model_client(provider, model, base_url, max_usd, wanted=options.calls_model, timeout=timeout) as client:
        result, _ = review_with_progress(read_runs(paths, selection), client, options)
    emit(
        result,
        lambda: review_document(result, paths or (), top),
        output_format,
        output,
    )
    if result.no_verdict:
        warn(result.no_verdict)
        raise typer.Exit(ExitCode.NO_VERDICT)


def review_with_progress(
    analysis: "Analysis", client: "Client | None", options: "ReviewOptions"
) -> "tuple[ReviewResult, Analysis]":
    from trace_eval.reviewing.api import review_analysis

    with progress_bar() as bar:
        return review_analysis(analysis, client, options, warn, bar)
