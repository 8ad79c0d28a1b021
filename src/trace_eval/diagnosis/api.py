"""Diagnoses the problems of an analysis, or chosen runs."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from trace_eval.analysis import Analysis
from trace_eval.analysis.database import query_text
from trace_eval.analysis.pipeline import Source, analysis_of, with_new_scores
from trace_eval.analysis.rule_errors import errors_as_data
from trace_eval.analysis.selection import SelectionOptions
from trace_eval.analysis.unread import unread_account
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.analysis.views.timeline import resolve_run
from trace_eval.base.errors import TraceEvalError
from trace_eval.cache.file_cache import Progress
from trace_eval.diagnosis.diagnoser import Diagnoser
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.diagnosis.results import DiagnoseResult, DiagnoseSummary, Diagnosis
from trace_eval.diagnosis.sampling import (
    SAMPLES,
    TOP,
    Reading,
    count_not_read,
    named_problems,
    open_problems,
    problem_readings,
    problem_samples,
    problems_with_ids,
    risky_runs,
)
from trace_eval.llm import DEFAULT_MAX_USD, Client
from trace_eval.llm.usage_report import model_client, model_report


def diagnose(
    *source: Source,
    run: str | Sequence[str] = (),
    problem: str | Sequence[str] = (),
    top: int = TOP,
    samples: int = SAMPLES,
    llm: bool = True,
    provider: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    max_usd: float = DEFAULT_MAX_USD,
    read_tokens: int | None = None,
    **selection: Unpack[SelectionOptions],
) -> DiagnoseResult:
    """Find the category and root cause of each top problem, and suggest fixes.

    The result is true only if `trace-eval diagnose` would exit with 0. It is also the dict that `--format json` prints.

    Args:
        source: The result of `analyze`, or paths of spans. With none, this project's traces are read.
        run: The ids of runs to diagnose instead of the top problems. The start of an id is enough.
        problem: The ids of problems to diagnose instead of the top problems.
        top: How many problems to diagnose.
        samples: How many runs of each problem to show as evidence.
        llm: If false, only what the rules and reviews found is used, even if a model is configured.
        provider: The provider of the model that diagnoses.
        model: The name of that model.
        base_url: The address of the model's API, if it is not the provider's default.
        max_usd: The most that model calls may cost, in dollars.
        read_tokens: The most tokens that the model reads of one run.
        selection: `since`, `where` and the other options that select runs, as for `analyze`.

    Raises:
        TraceEvalError: Nothing could be read, or an argument is wrong.
    """
    runs, problems = ([given] if isinstance(given, str) else given for given in (run, problem))
    with model_client(provider, model, base_url, max_usd, wanted=llm) as client:
        analysis = analysis_of(source, selection, default_origin="all" if runs else None)
        return diagnose_analysis(analysis, client, runs, problems, top=top, samples=samples, read_tokens=read_tokens)


def diagnose_analysis(
    analysis: Analysis,
    client: Client | None,
    runs: Sequence[str] = (),
    problems: Sequence[str] = (),
    *,
    top: int = TOP,
    samples: int = SAMPLES,
    read_tokens: int | None = None,
    progress: Progress | None = None,
) -> DiagnoseResult:
    """Returns the result of `diagnose`. Without a client, the diagnoses come from the findings alone."""
    if min(top, samples) < 1:
        raise TraceEvalError("top and samples must be 1 or more")
    candidates = named_problems(analysis, problems) if runs or problems else open_problems(analysis)
    listed = candidates if problems else candidates[:top]
    order = [row["problem_id"] for row in listed]
    if client:
        readings = problem_readings(analysis, listed, samples)
    else:
        chosen = problem_samples(analysis, order, samples)
        readings = [Reading(name, [one.run_id for one in chosen if one.problem_id == name]) for name in order]
    if client and not (runs or problems):
        taken = {run_id for reading in readings for run_id in reading.run_ids}
        risky = [Reading(None, [run_id]) for run_id in risky_runs(analysis) if run_id not in taken]
        readings = [*readings[: len(listed)], *risky, *readings[len(listed) :]][: top * samples]
    readings += [Reading(None, [run_id]) for run_id in dict.fromkeys(resolve_run(analysis, given) for given in runs)]

    stored = StoredDiagnoses(analysis)
    with VerdictLog(analysis) as log:
        diagnoser = Diagnoser(analysis, client, read_tokens, progress, (stored, log))
        diagnoses = diagnoser.diagnose(readings)
    unlisted = [one.problem_id for one in diagnoses if one.problem_id and one.problem_id not in order]
    listed = listed + problems_with_ids(with_new_scores(analysis) if diagnoser.opened else analysis, unlisted)
    ranks = {row["problem_id"]: rank for rank, row in enumerate(listed)}
    diagnoses.sort(key=lambda one: (ranks.get(one.problem_id, len(ranks)), one.source != "llm", -one.severity))
    (totals,) = analysis.records("SELECT count(*) AS runs, count(*) FILTER (NOT has_content) AS blind FROM runs")
    summary = DiagnoseSummary(
        runs=totals["runs"],
        runs_without_content=totals["blind"],
        runs_not_read=count_not_read(analysis, stored.runs_read() | diagnoser.runs_read),
        problems_left_out=max(len(candidates) - len(order), 0),
        answers=diagnoser.answers,
    )
    return DiagnoseResult(
        diagnoses=diagnoses,
        problems=listed,
        rule_errors=errors_as_data(analysis.rule_errors),
        unread=unread_account(analysis.records(query_text("reports/unread"))),
        summary=summary,
        model=model_report(client, diagnoser.failures),
    )


def diagnose_failures(
    analysis: Analysis, failed_checks: Mapping[str, Sequence[str]], client: Client | None = None
) -> dict[str, Diagnosis]:
    """Diagnoses failed scenarios. `failed_checks` maps each run's id to a line about each check that it failed."""
    readings = [Reading(None, [run_id]) for run_id in failed_checks]
    return dict(zip(failed_checks, Diagnoser(analysis, client).diagnose(readings, failed_checks), strict=True))
