"""Defines the commands under `trace-eval cases`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from trace_eval.base.errors import EmptyInputError, ExitCode, NoVerdictError
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, Provider
from trace_eval.cli.output import Format, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs

app = typer.Typer(help="Turn failures into tests.", no_args_is_help=True, rich_markup_mode=None)

CaseId = Annotated[str, typer.Argument(metavar="CASE", help="A case's id, or the start or end of it.")]
CaseIds = Annotated[list[str], typer.Argument(metavar="CASE...", help="Ids of cases, or the start or end of each.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who does this. Default: git's user.name.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")]
SuiteFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The suite. Default: trace-eval.yaml.")]


@app.command()
@selects_runs
def add(
    source: Annotated[
        str,
        typer.Argument(
            metavar="RUN|PROBLEM|FILE", help="An id or the start of one, or a file of AgentEval incidents or traces."
        ),
    ],
    paths: Paths = None,
    suite: SuiteFile = None,
    *,
    selection: SelectionFlags,
    by: By = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Make a candidate from a run or a problem, or from each failed run of a file."""
    from trace_eval.report.cases import added_document
    from trace_eval.suite import cases

    if source == "-" or Path(source).exists() or "/" in source or re.search(r"\.jsonl?$", source):
        added = cases.add_reports(read_runs([source, *(paths or ())], selection), suite=suite, by=by)
    else:
        every_run = read_runs(paths, selection.of_any_origin())
        # A run from an exported file can have an id that looks like a problem's id.
        is_run = every_run.query("FROM runs WHERE run_id = ?", [source]).values
        if re.fullmatch(r"p[0-9a-z]{1,7}", source.lower()) and not is_run:
            live = every_run if paths else read_runs(paths, selection)
            added = [cases.add_problem(live, source, suite=suite, by=by)]
        else:
            added = [cases.add_run(every_run, source, suite=suite, by=by)]
    result = {"cases": [case.as_data() | {"is_new": case.is_new, "text": case.text} for case in added]}
    emit(result, lambda: added_document(result), output_format, output)


@app.command("list")
def list_(
    status: Annotated[Literal["candidate", "approved", "rejected"] | None, typer.Option(help="Only these.")] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """List the cases, with who approved each."""
    from trace_eval.report.cases import list_document
    from trace_eval.suite.cases import list_cases

    result = {"cases": [case.as_data() for case in list_cases(status)]}
    emit(result, lambda: list_document(result), output_format, output)


@app.command()
def show(case: CaseId, output_format: Format = "text", output: OutputFile = None) -> None:
    """Show one case: its scenario, and what was done to it."""
    from trace_eval.report.cases import case_document
    from trace_eval.suite.cases import load_case

    found = load_case(case)
    result = found.as_data() | {"text": found.text}
    emit(result, lambda: case_document(result), output_format, output)


@app.command()
def minimize(
    case: CaseId,
    paths: Paths = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Replays that confirm each cut.")] = 3,
    max_replays: Annotated[int, typer.Option(min=1, metavar="N", help="Stop after this many replays.")] = 200,
    words: Annotated[bool, typer.Option("--words", help="Drop single words too, not only sentences.")] = False,
    provider: Provider = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model to ask. Default: the run's own.")] = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    by: By = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Drop turns and text while replays still fail. No tool runs. Exits 3 if the failure does not come back."""
    from trace_eval.llm import Client
    from trace_eval.replay import replay_model
    from trace_eval.report.cases import minimized_document
    from trace_eval.suite.cases import load_case, minimizing
    from trace_eval.suite.cases.rehearsal import setting_of

    found = load_case(case)
    setting = setting_of(found, read_runs(paths, SelectionFlags(origin="all")))
    config = replay_model(None if model else setting.model_calls[0].model, provider, model, base_url)
    with Client(config, max_usd=max_usd) as client, progress_bar() as progress:
        result = minimizing.minimize(
            found, setting, client, repeat=repeat, max_replays=max_replays, words=words, by=by, progress=progress
        )
    emit(result, lambda: minimized_document(result), output_format, output)
    if result["changed"] and found.status == "approved":
        warn(f"{found.id} has changed, and is left out of `run` until you approve it again")


@app.command()
def approve(
    cases: CaseIds, by: By = None, note: Note = None, output_format: Format = "text", output: OutputFile = None
) -> None:
    """Make cases part of `run`."""
    _decide("approved", cases, by, note, output_format, output)


@app.command()
def reject(
    cases: CaseIds, by: By = None, note: Note = None, output_format: Format = "text", output: OutputFile = None
) -> None:
    """Keep cases out of `run`, and from being proposed again."""
    _decide("rejected", cases, by, note, output_format, output)


@app.command()
@selects_runs
def coverage(
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    fail_on: Annotated[
        Literal["returned", "uncovered"] | None,
        typer.Option(help="Exit 1 if a problem came back; with uncovered, also if one has no approved case."),
    ] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Tell which problems have a case, and which came back."""
    from trace_eval.cli.output import VERDICT_CODES
    from trace_eval.report.cases import coverage_document
    from trace_eval.suite import cases

    try:
        result = cases.coverage(read_runs(paths, selection), fail_on)
    except EmptyInputError as error:
        raise (NoVerdictError(str(error)) if fail_on else error) from None
    emit(result, lambda: coverage_document(result, paths or ()), output_format, output)
    if not result["summary"]["runs"]:
        raise NoVerdictError("no run matches")
    if fail_on:
        raise typer.Exit(VERDICT_CODES[result["gate"]["verdict"]])


@app.command()
def generate(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Scenarios or cases. Default: all scenarios and approved cases."),
    ] = None,
    suite: SuiteFile = None,
    strategy: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Only these: injection_after,typos,reworded.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=20, metavar="N", help="Variants that the model writes of each.")] = 3,
    no_llm: Annotated[bool, typer.Option("--no-llm", help="Use the templates alone.")] = False,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    by: By = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Write adversarial and reworded variants, as candidates."""
    from trace_eval.llm.usage_report import model_client
    from trace_eval.report.cases import generated_document
    from trace_eval.suite.cases import generating

    strategies = re.findall(r"[^,\s]+", ",".join(strategy or ()))
    with model_client(provider, model, base_url, max_usd, wanted=not no_llm) as client:
        result = generating.generate(names or (), suite=suite, strategies=strategies, client=client, count=count, by=by)
    emit(result, lambda: generated_document(result), output_format, output)
    if result["failures"] and not (result["cases"] or result["known"]):
        raise typer.Exit(ExitCode.NO_VERDICT)


def _decide(
    status: str, given: list[str], by: str | None, note: str | None, output_format: str, output: Path | None
) -> None:
    from trace_eval.report.cases import decided_document
    from trace_eval.suite.cases import approve_case, load_case, reject_case

    ids = dict.fromkeys(load_case(name).id for name in given)
    decide = approve_case if status == "approved" else reject_case
    result = {"cases": [decide(name, by=by, note=note).as_data() for name in ids]}
    emit(result, lambda: decided_document(result, status), output_format, output)
