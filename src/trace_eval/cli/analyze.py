"""Defines the commands `trace-eval analyze`, `show` and `sql`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trace_eval.base.errors import ExitCode, TraceEvalError
from trace_eval.cli.diagnose import model_outcome
from trace_eval.cli.model_options import DEFAULT_MAX_USD, BaseUrl, MaxUsd, Model, NoLlm, Provider
from trace_eval.cli.output import VERDICT_CODES, Format, OutputFile, destination, emit, warn
from trace_eval.cli.reading import Paths, SelectionFlags, read_runs, selects_runs
from trace_eval.cli.review import Sample, review_with_progress

if TYPE_CHECKING:
    from trace_eval.report.document import Document


@selects_runs
def analyze(
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add figures for each value of this column of `runs`.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many problems to list. JSON has them all.")] = 10,
    fail_on: Annotated[
        int | None, typer.Option(min=1, max=5, metavar="SEVERITY", help="Exit 1 on a finding this severe, from 1 to 5.")
    ] = None,
    diagnose: Annotated[
        bool, typer.Option("--diagnose", help="Add root causes and fixes, as `diagnose` does.")
    ] = False,
    review: Annotated[bool, typer.Option("--review", help="First have a model read runs, as `review` does.")] = False,
    sample: Sample = None,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    max_usd: MaxUsd = DEFAULT_MAX_USD,
    no_llm: NoLlm = False,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Sum up the runs and their tools, and rank their problems by impact."""
    from trace_eval.analysis.views.overview import overview, severity_gate

    if review and no_llm:
        raise TraceEvalError("--review needs a model, which --no-llm forbids")
    if sample and not review:
        raise TraceEvalError("--sample says how many runs --review reads; give that too")
    analysis, reviewed, got_no_answer = read_runs(paths, selection), None, False
    if review or diagnose:
        from trace_eval.llm.usage_report import model_client

        with model_client(provider, model, base_url, max_usd, wanted=not no_llm) as client:
            if review:
                from trace_eval.reviewing.api import ReviewOptions

                reviewed, analysis = review_with_progress(analysis, client, ReviewOptions(sample))
            result = overview(analysis, by)
            result |= {"work": reviewed.work, "model": reviewed.model} if reviewed is not None else {}
            if diagnose and result["summary"]["runs"]:
                from trace_eval.diagnosis.api import diagnose_analysis

                diagnosed = diagnose_analysis(analysis, client, top=top)
                result |= {"diagnoses": diagnosed.diagnoses, "model": diagnosed.model}
                got_no_answer = diagnosed.got_no_answer
    else:
        result = overview(analysis, by)
    if fail_on:
        result["gate"] = severity_gate(result, fail_on)
        if result["gate"]["verdict"] == "passed" and reviewed is not None and reviewed.work.unanswered:
            missing = f"requests of the review that got no usable answer: {len(reviewed.work.unanswered):,}"
            result["gate"] = {"verdict": "inconclusive", "reason": missing}

    def layout() -> "Document":
        from trace_eval.report.overview import overview_document

        return overview_document(result, paths or (), top)

    def page(document: "Document") -> str:
        from trace_eval.report.html.pages import analyze_page

        return analyze_page(document, result, analysis, top)

    emit(result, layout, output_format, output, page=page)
    if not result["summary"]["runs"]:
        warn("no run matches" if selection.narrows else "no runs: no trace has model, tool or agent work")
        raise typer.Exit(ExitCode.NO_VERDICT)
    code = model_outcome(result["model"], got_no_answer) if diagnose and not no_llm else ExitCode.PASSED
    code = VERDICT_CODES[result["gate"]["verdict"]] if fail_on else code
    if reviewed is not None and reviewed.no_verdict:
        warn(reviewed.no_verdict)
        code = code or ExitCode.NO_VERDICT
    raise typer.Exit(code)


@selects_runs
def show(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="The id of a run, a trace or a session, or the start of one.")
    ],
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    full: Annotated[bool, typer.Option("--full", help="Show texts whole.")] = False,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Show one run or session as a timeline, with its findings in place."""
    from trace_eval.analysis.views.timeline import timeline
    from trace_eval.report.timeline import timeline_document

    result = timeline(read_runs(paths, selection.of_any_origin()), run)
    emit(result, lambda: timeline_document(result, full=full), output_format, output)


@selects_runs
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL, or the path of a .sql file.")],
    paths: Paths = None,
    *,
    selection: SelectionFlags,
    output_format: Annotated[
        Literal["text", "json", "markdown", "csv"], typer.Option("--format", "-f", help="How to write the rows.")
    ] = "text",
    output: OutputFile = None,
) -> None:
    """Query the tables: spans, steps, runs, findings, problems, scores, reviews and sessions."""
    from trace_eval.analysis.recorded_spans import query_recorded_spans
    from trace_eval.base.user_files import read_text
    from trace_eval.report.data_formats import write_csv
    from trace_eval.report.rows import rows_document

    if query.lower().endswith(".sql") and (len(query.split()) == 1 or Path(query).is_file()):
        query = read_text(Path(query))
    rows = None if selection.narrows else query_recorded_spans(paths or (), query)
    if rows is None:
        rows = read_runs(paths, selection).query(query)
    if output_format == "csv":
        with destination(output) as file:
            write_csv(rows.columns, rows.values, file)
    else:
        result = rows.records() if output_format == "json" else None
        emit(result, lambda: rows_document(*rows, narrow=output_format == "text"), output_format, output)
