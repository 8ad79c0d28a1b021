"""Defines the commands under `trace-eval problems`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from trace_eval.base.errors import EmptyInputError, ExitCode, NoVerdictError
from trace_eval.cli.output import VERDICT_CODES, Format, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, read_runs, selects_runs

app = typer.Typer(help="List, mute, resolve and check for problems.", no_args_is_help=True, rich_markup_mode=None)

ProblemId = Annotated[str, typer.Argument(metavar="PROBLEM", help="A problem's id, or the start of it.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")]


@app.command("list")
@selects_runs
def list_(
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    everything: Annotated[bool, typer.Option("--all", help="Muted and resolved problems too.")] = False,
    fail_on: Annotated[
        int | None,
        typer.Option(
            min=1, max=5, metavar="SEVERITY", help="Exit 1 on a problem this severe, unless muted or resolved."
        ),
    ] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """List the problems by impact, with when each was first and last seen."""
    from trace_eval.analysis.views.overview import overview, severity_gate
    from trace_eval.analysis.views.problems import list_problems
    from trace_eval.report.problems import list_document

    try:
        analysis = read_runs(paths, selection)
    except EmptyInputError as error:
        raise (NoVerdictError(str(error)) if fail_on else error) from None
    result = list_problems(analysis, everything=everything)
    if fail_on:
        result["gate"] = severity_gate(overview(analysis), fail_on)
    emit(result, lambda: list_document(result, paths or ()), output_format, output)
    if not result["runs"]:
        warn("no run matches")
        raise typer.Exit(ExitCode.NO_VERDICT)
    if fail_on:
        raise typer.Exit(VERDICT_CODES[result["gate"]["verdict"]])


@app.command()
@selects_runs
def show(
    problem: ProblemId,
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Show one problem: its evidence and fix, its runs, and its share of each day and version."""
    from trace_eval.analysis.views.problems import describe_problem
    from trace_eval.report.problems import problem_document

    result = describe_problem(read_runs(paths, selection), problem)
    emit(result, lambda: problem_document(result, paths or ()), output_format, output)


@app.command()
def check(
    problem: ProblemId,
    paths: Paths = None,
    checks: Annotated[Path, typer.Option("--checks", "-c", metavar="FILE", help="The file to add it to.")] = Path(
        "checks.yaml"
    ),
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Add a judged check for a problem that a review found. No model is called."""
    from trace_eval.report.cases import check_document
    from trace_eval.suite.cases.problem_check import add_check

    result = add_check(read_runs(paths, SelectionFlags(origin="all")), problem, checks)
    emit(result, lambda: check_document(result, paths or ()), output_format, output)


@app.command()
def mute(problem: ProblemId, paths: Paths = None, note: Note = None) -> None:
    """Accept a problem: it leaves the list, and no longer fails --fail-on."""
    _decide(problem, paths, "muted", note)


@app.command()
def resolve(problem: ProblemId, paths: Paths = None, note: Note = None) -> None:
    """Mark a problem as fixed. It comes back as "returned" if a later run has it."""
    _decide(problem, paths, "resolved", note)


@app.command()
def reopen(problem: ProblemId) -> None:
    """Undo mute or resolve."""
    from trace_eval.analysis.views import problems

    typer.echo(f"Reopened {problems.reopen(problem)}.")


def _decide(prefix: str, paths: list[str] | None, status: Literal["muted", "resolved"], note: str | None) -> None:
    from trace_eval.analysis.views.problems import decide
    from trace_eval.report.figures import one_line, printable

    problem = decide(read_runs(paths, SelectionFlags(origin="all")), prefix, status, note)
    typer.echo(f"{status.capitalize()} {problem['problem_id']}: {printable(one_line(problem['title']))}")
