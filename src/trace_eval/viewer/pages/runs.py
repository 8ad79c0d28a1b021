"""Serves the list of runs, the page of one run or session, and a step's full texts and raw spans."""

from dataclasses import asdict, fields, replace

from trace_eval.analysis.loaded_run import load_few_runs
from trace_eval.analysis.views.raw_spans import raw_spans
from trace_eval.analysis.views.run_list import (
    STATES,
    RunQuery,
    facets,
    list_runs,
    prepare_search,
    relatives,
    usual_sort,
)
from trace_eval.base.errors import TraceEvalError
from trace_eval.diagnosis.shown import run_diagnoses
from trace_eval.report.html.run_layout import PageLimits, lay_out_run
from trace_eval.viewer.visit import Page, Visit

_RUN_BOUNDS = PageLimits(steps=400, characters=6000)
_TURNS_A_PAGE = 20


def runs_page(visit: Visit) -> Page:
    usual = RunQuery(sort=usual_sort(visit.analysis))
    query = replace(usual, **{one.name: visit.text(one.name) for one in fields(RunQuery) if visit.text(one.name)})
    if query.q.strip():
        visit.result(prepare_search)
    given = {name: value for name, value in asdict(query).items() if value != getattr(RunQuery, name)}
    if usual.sort != RunQuery.sort:
        given["sort"] = query.sort
    given.pop("page", None)
    listing = list_runs(visit.analysis, query)
    visit.revision.result(prepare_search)  # The search is prepared now, so that it is ready once a word is typed.
    return Page(
        "runs.html", {**listing, "query": query, "given": given, "facets": visit.result(facets), "states": STATES}
    )


def run_page(visit: Visit) -> Page:
    analysis, kind, name = visit.find(visit.text("run"))
    if kind == "session":
        query = RunQuery(session=name, sort="started", page=visit.text("page") or "1")
        listing = list_runs(analysis, query, _TURNS_A_PAGE)
        run_ids = [run["run_id"] for run in listing["runs"]]
        if listing["total"] > 1:
            (totals,) = analysis.records("FROM sessions WHERE session_id = ?", [name])
            turns = load_few_runs(analysis, run_ids)
            return Page("session.html", {**listing, "session": totals, "turns": turns, "page_size": _TURNS_A_PAGE})
        (name,) = run_ids
    (loaded,) = load_few_runs(analysis, [name])
    layout = lay_out_run(
        loaded, _RUN_BOUNDS, visit.number("step"), run_diagnoses(analysis, loaded), visit.text("q").strip()
    )
    return Page("one_run.html", {"layout": layout, **relatives(analysis, loaded.run)})


def step_page(visit: Visit) -> Page:
    analysis, _, run_id = visit.find_run("run")
    (loaded,), step = load_few_runs(analysis, [run_id]), visit.number("step") or 0
    if step >= len(loaded.steps):
        raise TraceEvalError(f"this run has no step {step}")
    return Page("step.html", {"run_id": run_id, "step": step, "passages": loaded.passages(step)})


def spans_page(visit: Visit) -> Page:
    analysis, _, run_id = visit.find_run("run")
    return Page("spans.html", {"run_id": run_id, "spans": raw_spans(analysis, run_id, visit.text("span") or None)})
