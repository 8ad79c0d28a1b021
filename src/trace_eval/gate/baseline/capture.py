"""Takes a snapshot of an analysis."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from trace_eval.analysis import Analysis
from trace_eval.analysis.database import has_rows, literal, query_text, set_variables
from trace_eval.analysis.rule_errors import affecting
from trace_eval.analysis.rules import Rule, load_queries
from trace_eval.gate.baseline.snapshot import (
    Array,
    JudgedCheck,
    Problem,
    Runs,
    SetupUse,
    Snapshot,
    Spend,
    StepTotals,
    Totals,
    moment,
)

CheckResults = Mapping[str, Mapping[str, bool]]
"""This maps a check's name and then a run's id to whether the run passed."""


class JudgedResult(NamedTuple):
    check: JudgedCheck
    passes: Mapping[str, bool | None]
    """This has the runs of a random sample. None stands for no verdict."""
    unpaid: int = 0


def capture(
    analysis: Analysis,
    checks: CheckResults | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    pool: Executor | None = None,
    left_out: Array | None = None,
    judged: Sequence[JudgedResult] = (),
) -> Snapshot:
    """Takes a snapshot of the analysis's runs.

    `since` and `until` are UTC times without a zone, as in the tables. `left_out` lists the ids of runs to skip. If
    `pool` is given, the step totals are read in it, and the analysis is in use until the pool has finished.
    """
    # A rule that compares a run with its peers finds more as the set grows, which is no change in the agent.
    rules = [rule.name for rule in load_queries() if isinstance(rule, Rule) and rule.is_absolute]
    bounds = [f"started_at {sign} {literal(bound)}" for sign, bound in ((">=", since), ("<", until)) if bound]

    def rows(name: str) -> list[dict[str, Any]]:
        return analysis.records(query_text(f"drift/{name}"))

    def texts(name: str) -> dict[str, str]:
        step_totals()  # the connection serves one thread at a time
        return dict(analysis.query(query_text(f"drift/{name}")).values)

    def read_step_totals() -> list[StepTotals]:
        return [StepTotals(**row) for row in rows("step_totals")]

    def without(run_ids: Array) -> Snapshot:
        step_totals()
        skipped = np.append([] if left_out is None else left_out, run_ids)
        return capture(analysis, checks, since, until, None, skipped, judged)

    set_variables(analysis.connection, drift_rules=rules)
    analysis.connection.execute(query_text("drift/selection").replace("{period}", " AND ".join(bounds) or "true"))
    if left_out is not None:
        analysis.connection.execute(
            "DELETE FROM _drift_runs WHERE run_id IN (SELECT unnest(from_json(?, '[\"VARCHAR\"]')))",
            [msgspec.json.encode(left_out.tolist()).decode()],
        )
    columns: dict[str, Any] = analysis.connection.execute(query_text("drift/runs")).fetchnumpy()
    check_names = {fingerprint(name): name for name in checks or {}}
    runs = Runs(
        **columns,
        checks=_check_column(columns["run_id"], {mark: (checks or {})[name] for mark, name in check_names.items()}),
        rulings=_check_column(columns["run_id"], {fingerprint(one.check.name): one.passes for one in judged}),
        sketch=np.full(len(columns["run_id"]), "", object),
    )
    times = runs.started[~np.isnan(runs.started)]
    problems = analysis.query(
        "SELECT problem_id, min(rule), min(title) FROM _rule_findings SEMI JOIN _drift_runs USING (run_id) "
        "WHERE list_contains(getvariable('drift_rules'), rule) GROUP BY ALL ORDER BY ALL"
    )
    totals = Totals(
        runs=len(runs),
        tasks=len(set(runs.task.tolist()) - {""}),
        first_run=moment(times.min()) if len(times) else None,
        last_run=moment(times.max()) if len(times) else None,
        skipped=sum(unread.count for unread in analysis.inputs.skipped),
        rules=rules,
        problems={problem_id: Problem(rule, title) for problem_id, rule, title in problems.values},
        setups=[
            SetupUse(**row, tools=_tool_marks(row["text"]) if row["kind"] == "tools" else None)
            for row in rows("setups")
        ],
        spend=[Spend(**row) for row in rows("spend")],
        judged_checks={fingerprint(one.check.name): one.check for one in judged},
        marks_unread=True,
        untimed_runs=len(analysis.untimed),
    )
    reviewed = analysis if has_rows(analysis.connection, "_judged_reviews") else None
    unpaid = {one.check.name: one.unpaid for one in judged if one.unpaid}
    step_totals = pool.submit(read_step_totals).result if pool else read_step_totals().copy
    labels, arguments = partial(texts, "labels"), partial(texts, "arguments")
    errors = affecting(analysis.rule_errors, runs.run_id)
    return Snapshot(
        runs,
        totals,
        None,
        check_names,
        step_totals,
        labels,
        arguments,
        errors,
        load_without=without,
        reviewed=reviewed,
        unpaid=unpaid,
    )


def fingerprint(text: str) -> str:
    return xxh3_64_hexdigest(text.encode(errors="replace"))[:8]


def _check_column(run_ids: Any, checks: Mapping[str, Mapping[str, bool | None]]) -> Any:
    if not checks:
        return np.full(len(run_ids), "{}", object)
    passes = ({mark: passed[run] for mark, passed in checks.items() if run in passed} for run in run_ids)
    return np.array([msgspec.json.encode(one).decode() for one in passes], object)


def _tool_marks(definitions: str | None) -> dict[str, str] | None:
    if definitions is None:
        return None
    return {str(tool["name"]): fingerprint(repr(tool)) for tool in msgspec.json.decode(definitions)}
