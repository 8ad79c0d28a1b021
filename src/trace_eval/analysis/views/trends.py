"""Counts runs and problems over time, in periods of a round length, and computes what each tool costs."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

from trace_eval.analysis.database import query_text
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.views.overview import overview
from trace_eval.base.json_types import Row

_MOST_PERIODS = 60
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_WIDTHS = (
    *(1, 2, 5, 15, 30),
    *(_MINUTE * minutes for minutes in (1, 2, 5, 15, 30)),
    *(_HOUR * hours for hours in (1, 2, 3, 6, 12)),
    *(_DAY * days for days in (1, 2, 7, 14, 28, 91, 364, 3640)),
)
_NO_RUNS = {"runs": 0, "failing_runs": 0, "judged_runs": 0, "unpriced_calls": 0}
_NO_FIGURES = {"cost_usd": None, "p50_s": None, "p90_s": None}


def trends(analysis: Analysis) -> dict[str, Any]:
    """Return the figures for each period. `periods` is empty if the runs have no times or all start in one second."""
    analysis.connection.execute(query_text("viewer/standings"))
    (result,) = analysis.records(
        "SELECT round(coalesce(sum(weight) FILTER (flagged), 0))::BIGINT AS failing_runs,"
        " round(coalesce(sum(weight) FILTER (flagged IS NOT NULL), 0))::BIGINT AS judged_runs,"
        " epoch(min(started_at)) AS first, epoch(max(started_at)) AS last FROM runs JOIN _standings USING (run_id)"
    )
    first, last = result.pop("first"), result.pop("last")
    if first is None or int(first) == int(last):
        return result | {"width": None, "periods": [], "problems": {}}
    width = next((width for width in _WIDTHS if (last - first) / width < _MOST_PERIODS), _WIDTHS[-1])
    grid = {"origin": first // width * width, "width": width}
    count = int((last - grid["origin"]) // width) + 1
    found = {row["period"]: row for row in analysis.records(query_text("viewer/periods"), grid)}
    start = datetime.fromtimestamp(grid["origin"], UTC).replace(tzinfo=None)
    periods = [
        found.get(number, _NO_RUNS | _NO_FIGURES) | {"start": start + timedelta(seconds=number * width)}
        for number in range(count)
    ]
    problems: dict[str, list[float]] = {}
    for problem_id, period, runs in analysis.query(query_text("viewer/problem_periods"), grid).values:
        problems.setdefault(problem_id, [0] * count)[period] = runs
    return result | {"width": timedelta(seconds=width), "periods": periods, "problems": problems}


def tool_costs(analysis: Analysis) -> dict[str, Row]:
    return {row["name"]: row for row in analysis.records(query_text("viewer/tool_costs"))}


def full_overview(analysis: Analysis, result: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the result of `analyze` with `trends` and each tool's cost added. The costliest tools come first."""
    with analysis.session() as side, ThreadPoolExecutor(1) as pool:
        costs = pool.submit(tool_costs, side)
        full = {**(result or overview(analysis)), "trends": trends(analysis)}
    tools = [tool | costs.result().get(tool["name"], {"cost_usd": None, "unpriced_calls": 0}) for tool in full["tools"]]
    return full | {"tools": sorted(tools, key=lambda row: -(row["cost_usd"] or 0))}
