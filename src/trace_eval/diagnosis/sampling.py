"""Chooses the runs to diagnose. Their number grows with the number of problems, not with the number of runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from trace_eval.analysis import Analysis
from trace_eval.analysis.taxonomy import UNEXPLAINED
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Row

TOP = 10
SAMPLES = 3
_RISKY_RUNS = 5
_PROBLEM_COLUMNS = "problem_id, title, rule, category, agent, severity, runs, cost_usd, unpriced_calls, source"

# Runs with content come first, then the more severe ones, then those of a task that has not been chosen yet.
_SAMPLES = """
WITH hits AS (
    SELECT problem_id, run_id, max(severity) AS severity FROM findings
    WHERE problem_id IN (SELECT unnest($problems::VARCHAR[])) GROUP BY ALL
),
ranked AS (
    SELECT problem_id, run_id, severity, has_content, started_at, risk,
        row_number() OVER (PARTITION BY problem_id, task ORDER BY severity DESC, started_at DESC, run_id) AS repeat
    FROM hits JOIN runs USING (run_id)
)
SELECT problem_id, run_id, row_number() OVER (
    PARTITION BY problem_id ORDER BY has_content DESC, severity DESC, repeat, started_at DESC, risk DESC, run_id
) AS turn
FROM ranked QUALIFY turn <= $count
ORDER BY turn, list_position($problems::VARCHAR[], problem_id)
"""
# What an earlier diagnosis found does not count here, or else each would go on to pay for five more runs.
_RISKY = """
SELECT run_id FROM runs
WHERE has_content AND finished AND outcome IS NULL AND run_id NOT IN (SELECT run_id FROM reviews)
    AND run_id NOT IN (SELECT run_id FROM findings WHERE severity > 1 AND rule <> 'diagnosis')
ORDER BY risk DESC, steps DESC, run_id LIMIT ?
"""
_NOT_READ = """
SELECT count(*) FROM runs ANTI JOIN reviews USING (run_id) WHERE run_id NOT IN (SELECT unnest(?::VARCHAR[]))
"""


class Sample(NamedTuple):
    run_id: str
    problem_id: str | None


class Reading(NamedTuple):
    """Says which runs one request shows. The first is shown whole, unless another request does that."""

    problem_id: str | None
    run_ids: list[str]
    is_repeat: bool = False


def open_problems(analysis: Analysis) -> list[Row]:
    """Returns the open problems in order of impact. Harmless, muted and resolved ones are left out."""
    return analysis.records(
        f"SELECT {_PROBLEM_COLUMNS} FROM problems WHERE severity > 1 AND status IN ('open', 'returned')"
    )


def named_problems(analysis: Analysis, given: Sequence[str]) -> list[Row]:
    """Returns the problems with these ids. The start of an id is enough."""
    problems = analysis.records(f"SELECT {_PROBLEM_COLUMNS} FROM problems") if given else []
    found = {}
    for name in given:
        matches = [row for row in problems if row["problem_id"].startswith(name.strip().lower())]
        if len(matches) != 1:
            many = f"{len(matches):,} problems have" if matches else "no problem has"
            raise TraceEvalError(f"{many} an id that starts with {name!r}; `trace-eval problems list` shows them")
        found[matches[0]["problem_id"]] = matches[0]
    return list(found.values())


def problems_with_ids(analysis: Analysis, ids: Sequence[str]) -> list[Row]:
    query = f"SELECT {_PROBLEM_COLUMNS} FROM problems WHERE problem_id IN (SELECT unnest(?::VARCHAR[]))"
    return analysis.records(query, [list(ids)]) if ids else []


def problem_samples(analysis: Analysis, problem_ids: Sequence[str], count: int) -> list[Sample]:
    """Returns the first run of each problem, then the second, so that a tight budget still reaches every problem."""
    rows = analysis.records(_SAMPLES, {"problems": list(problem_ids), "count": count})
    return [Sample(row["run_id"], row["problem_id"]) for row in rows]


def problem_readings(analysis: Analysis, problems: Sequence[Row], count: int) -> list[Reading]:
    """Gives each problem one request with up to `count` runs, and shows no run twice where that can be helped.

    Runs that were only scored as failed need not share a cause, so each of them gets a request of its own.
    """
    ranked = problem_samples(analysis, [row["problem_id"] for row in problems], count * len(problems))
    candidates = {
        row["problem_id"]: [one.run_id for one in ranked if one.problem_id == row["problem_id"]] for row in problems
    }
    given: dict[str, list[str]] = {problem_id: [] for problem_id in candidates}
    taken: set[str] = set()
    for _ in range(count):
        for problem_id, run_ids in candidates.items():
            if fresh := next((run_id for run_id in run_ids if run_id not in taken), None):
                given[problem_id].append(fresh)
                taken.add(fresh)
    firsts, later = [], []
    for row in problems:
        problem_id, own = row["problem_id"], given[row["problem_id"]]
        if not own:
            firsts.append(Reading(problem_id, candidates[problem_id][:count], is_repeat=True))
        elif row["category"] == UNEXPLAINED and row["source"] == "rules":
            firsts.append(Reading(problem_id, own[:1]))
            later += [Reading(problem_id, [run_id]) for run_id in own[1:]]
        else:
            firsts.append(Reading(problem_id, own))
    return firsts + later


def risky_runs(analysis: Analysis) -> list[str]:
    """Returns the riskiest runs that have no finding, no outcome and no review."""
    return [run_id for (run_id,) in analysis.query(_RISKY, [_RISKY_RUNS]).values]


def count_not_read(analysis: Analysis, diagnosed: Collection[str]) -> int:
    return int(analysis.query(_NOT_READ, [list(diagnosed)]).values[0][0])
