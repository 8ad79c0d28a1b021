"""Defines the commands `trace-eval diagnose` and `scan`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trace_eval.base.errors import ExitCode, NoVerdictError
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, NoLlm, Provider
from trace_eval.cli.output import VERDICT_CODES, Format, OutputFile, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, progress_bar, read_runs, selects_runs

if TYPE_CHECKING:
    from trace_eval.llm import ModelConfig
    from trace_eval.llm.usage_report import ModelUsage


@selects_runs
def diagnose(
    paths: Paths = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="Diagnose this run. May be repeated.")] = None,
    problem: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Diagnose this problem. May be repeated.")
    ] = None,
    *,
    selection: SelectionFlags,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many problems to diagnose.")] = 10,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs of a problem to show.")] = 3,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    no_llm: NoLlm = False,
    read_tokens: Annotated[
        int | None, typer.Option(min=400, metavar="N", help="The most that the model reads of a run. Default: 12000.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.1, metavar="SECONDS", help="How long to wait for one diagnosis. Default: 300.")
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Replay runs with and without each fix.")] = False,
    trials: Annotated[int, typer.Option(min=3, max=100, metavar="N", help="Replays of a problem for each fix.")] = 10,
    replay_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that --verify asks. Default: the run's own.")
    ] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Find the category and root cause of each top problem, and suggest fixes."""
    from trace_eval.diagnosis.api import diagnose_analysis
    from trace_eval.llm.usage_report import model_client
    from trace_eval.report.commands import show_command
    from trace_eval.report.diagnosis import diagnoses_document
    from trace_eval.report.document import Document

    with model_client(provider, model, base_url, max_usd, wanted=not no_llm, timeout=timeout) as client:
        analysis = read_runs(paths, selection.of_any_origin() if run else selection)
        with progress_bar() as bar:
            result = diagnose_analysis(
                analysis,
                client,
                run or (),
                problem or (),
                top=top,
                samples=samples,
                read_tokens=read_tokens,
                progress=bar,
            )
    if not result.summary.runs:
        raise NoVerdictError("no run matches" if selection.narrows else "no runs to diagnose")
    if verify:
        import trace_eval.replay as replay

        def choose_model(own: str | None) -> "ModelConfig":
            return replay.replay_model(None if replay_model else own, provider, replay_model or model, base_url)

        with progress_bar() as bar:
            judge = client.config if client else None
            replay.verify_fixes(
                analysis, result, choose_model=choose_model, judge=judge, max_usd=max_usd, trials=trials, progress=bar
            )

    def page(document: Document) -> str:
        from trace_eval.report.html.pages import diagnose_page

        return diagnose_page(document, result, analysis)

    emit(
        result,
        lambda: diagnoses_document(result, lambda run_id: show_command(run_id, paths or ()), paths or ()),
        output_format,
        output,
        page=page,
    )
    if not no_llm:
        model_outcome(result.model, result.got_no_answer)
    raise typer.Exit(ExitCode.PASSED if result else ExitCode.NO_VERDICT)


def model_outcome(model: "ModelUsage | None", got_no_answer: bool = False) -> ExitCode:
    """Warns if no model was used, and returns the exit code. There is no verdict if the model gave no answer."""
    from trace_eval.llm import HOW_TO_CONFIGURE

    if not model:
        warn(f"no model was asked; one would explain more. {HOW_TO_CONFIGURE}")
    elif model.never_answered or got_no_answer:
        warn(f"{model.name} gave no answer that could be used, so these results are without it")
        return ExitCode.NO_VERDICT
    return ExitCode.PASSED


@selects_runs
def scan(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE|PATH]...",
            help="A prompt (.txt, .md), a prompt and tools (.json, .yaml), or spans. Default: this project's traces.",
        ),
    ] = None,
    *,
    selection: SelectionFlags,
    fail_on: Annotated[
        Literal["high", "medium", "low"] | None, typer.Option(help="Exit 1 on a risk this severe.")
    ] = None,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    no_llm: NoLlm = False,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Find risks in a system prompt and tool definitions."""
    from trace_eval.llm.usage_report import model_client
    from trace_eval.report.scan import scan_document
    from trace_eval.scan.api import risk_gate, scan_subjects
    from trace_eval.scan.inputs import read_subjects, recorded_subjects

    with model_client(provider, model, base_url, max_usd, wanted=not no_llm) as client:
        subjects, span_paths = read_subjects(paths or ())
        analysis = read_runs(span_paths, selection) if span_paths or not paths else None
        result = scan_subjects(subjects + (recorded_subjects(analysis) if analysis else []), client)
    if fail_on:
        is_partial = bool(analysis and (analysis.inputs.skipped or analysis.untimed))
        result["gate"] = risk_gate(result, fail_on, input_skipped=is_partial)
    emit(result, lambda: scan_document(result), output_format, output)
    code = ExitCode.PASSED if no_llm else model_outcome(result["model"], all(one["note"] for one in result["subjects"]))
    raise typer.Exit(VERDICT_CODES[result["gate"]["verdict"]] if fail_on else code)
