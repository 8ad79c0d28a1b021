"""Defines the commands `trace-eval run` and `results`."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from trace_eval.base.errors import TraceEvalError
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, Provider
from trace_eval.cli.output import VERDICT_CODES, GateFormat, OutputFile, emit, warn
from trace_eval.cli.reading import progress_bar

Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="List every scenario, and every failure in full.")]


def run(
    suites: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SUITE]...", help="Suite files or folders. Default: trace-eval.yaml."),
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tags", "-t", metavar="TAGS", help="Scenarios with any of these tags: a,b.")
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--scenario", "-k", metavar="NAME", help="Scenarios whose name has this in it.")
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=1, max=10_000, metavar="N", help="Run each scenario N times.")
    ] = None,
    retries: Annotated[int | None, typer.Option(min=0, metavar="N", help="Try a failed run again, N times.")] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Runs at once. Default: 8.")
    ] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Start no more scenarios after a failure.")] = False,
    models: Annotated[
        list[str] | None, typer.Option("--models", metavar="NAMES", help="Compare the agent on these models: a,b.")
    ] = None,
    chaos: Annotated[bool, typer.Option("--chaos", help="Also try each fault on each tool that is used.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Decides which calls a fault hits.")] = None,
    record: Annotated[bool, typer.Option("--record", help="Keep the model's replies, for --replay.")] = False,
    replay: Annotated[bool, typer.Option("--replay", help="Answer from the recordings: no key, no cost.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Call the model, though the suite says `replay`.")] = False,
    baseline: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="Fail on a regression against it.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="With --baseline: fail on any change of behaviour.")] = False,
    save_baseline: Annotated[str | None, typer.Option(metavar="NAME", help="Keep these runs as a baseline.")] = None,
    recheck: Annotated[
        str | None, typer.Option(metavar="ID|last", help="Check a kept result again, and run no agent.")
    ] = None,
    no_cases: Annotated[bool, typer.Option("--no-cases", help="Leave out the approved failure cases.")] = False,
    diagnose: Annotated[bool, typer.Option("--diagnose", help="Have the judge's model diagnose failures.")] = False,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    verbose: Verbose = False,
    output_format: GateFormat = "text",
    output: OutputFile = None,
) -> None:
    """Run scenarios against an agent, and check them. Exits 0 if all pass, 1 if one fails, 3 with no verdict.

    --provider, --model, --base-url and --max-usd are the judge's. --models is the agent's.
    """
    from trace_eval import suite
    from trace_eval.llm.usage_report import model_client

    if record + replay + live > 1:
        raise TraceEvalError("give only one of --record, --replay and --live")
    options = suite.Options(
        tags=_listed(tags),
        names=names or (),
        repeat=repeat,
        retries=retries,
        jobs=jobs,
        seed=seed,
        models=_listed(models),
        mode="record" if record else "replay" if replay else "live" if live or recheck else None,
        fail_fast=fail_fast,
        chaos=chaos,
        baseline=baseline,
        exact=exact,
        save_baseline=save_baseline,
        diagnose=diagnose,
    )
    loaded = suite.load_suites(suites or (), cases=not no_cases)
    wanted = diagnose or suite.needs_judge(loaded, options)
    with (
        model_client(provider, model, base_url, max_usd, wanted=wanted) as client,
        progress_bar() as progress,
        unwinding_on_signals(),
    ):
        if recheck:
            result = suite.recheck(suite.load_result(recheck), loaded, options, client, progress, warn)
        else:
            result = suite.run_suites(loaded, options, client, progress, warn)
    _emit(result, verbose, output_format, output)
    raise typer.Exit(VERDICT_CODES[result["verdict"]])


def results(
    result_id: Annotated[str, typer.Argument(metavar="[ID]", help="Its start is enough. Default: the last.")] = "last",
    listing: Annotated[bool, typer.Option("--list", help="List the latest 50 results instead.")] = False,
    verbose: Verbose = False,
    output_format: GateFormat = "text",
    output: OutputFile = None,
) -> None:
    """Report a kept result of `run` again, in any format."""
    from trace_eval.report.suite import results_document
    from trace_eval.suite import list_results, load_result

    if not listing:
        return _emit(load_result(result_id), verbose, output_format, output)
    kept = list_results(50)
    return emit({"results": kept}, lambda: results_document(kept), output_format, output)


def _emit(result: dict[str, Any], verbose: bool, output_format: str, output: Path | None) -> None:
    from trace_eval.report.document import Document
    from trace_eval.report.suite import suite_document, suite_junit

    def page(document: Document) -> str:
        from trace_eval.report.html.pages import suite_page

        return suite_page(document, result)

    emit(result, lambda: suite_document(result, verbose), output_format, output, lambda: suite_junit(result), page)


def _listed(given: Sequence[str] | None) -> list[str]:
    return [name.strip() for names in given or () for name in names.split(",") if name.strip()]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Exits cleanly on SIGTERM or SIGHUP. Agents run in separate process groups, and would otherwise
    outlive the job.
    """
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # `timeout` sends two signals, and the second would cut the clean-up short.
            sys.exit(128 + number)

    before = {number: signal.signal(number, unwind) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
