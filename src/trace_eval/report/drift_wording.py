"""Puts drift's measures and changes into words."""

from trace_eval.gate.drift.results import Change, Difference
from trace_eval.report import figures as f

_LABELS = {
    "failure_rate": "Failure rate",
    "error_rate": "Error rate",
    "severe_error_rate": "Severe error rate",
    "check_failure_rate": "Check failure rate",
    "judged_failure_rate": "Failure rate of {}",
    "reviewed_failure_rate": "Reviewed failure rate",
    "content_rules": "Content rules",
    "cost": "Cost",
    "tokens": "Tokens",
    "latency": "Latency",
    "mean_cost": "Mean cost",
    "mean_tokens": "Mean tokens",
    "mean_latency": "Mean latency",
    "problem_rate": "Problem “{}”",
    "pass_rate": "Pass rate of {}",
    "score": "Score {}",
    "steps": "Steps a run",
    "tool_use": "Runs that call {}",
    "tool_calls": "Calls of {} a run",
    "tool_order": "Runs that call {}",
    "tool_arguments": "Runs that give {} its usual argument names",
    "answer_similarity": "Likeness of answers",
    "argument_similarity": "Likeness of tool arguments",
    "agent_mix": "Mix of agents: the share of {}",
    "task_mix": "Mix of tasks",
}


def label(row: Change) -> str:
    return _LABELS[row.measure].format(f.one_line(row.subject, 120))


def figure(name: str, value: float | None, is_rate: bool = False) -> str:
    if value is None:
        return f.UNKNOWN
    if is_rate:
        return f"{value:.1%}"
    if "cost" in name:
        return f.dollars(value)
    if "latency" in name:
        return f.seconds(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def level(row: Change, value: float | None) -> str:
    return figure(row.measure, value, row.unit == "rate")


def _signed(value: float, unit: str) -> str:
    if unit == "absolute":
        return f"{value:+.3g}"
    digits = 1 if unit == "rate" and abs(value) < 0.2 else 0
    return f"{round(value * 100, digits) + 0.0:+,.{digits}f}" if abs(value) < 1000 else "∞"


def _suffix(row: Change) -> str:
    return {"rate": " pt", "relative": "%", "absolute": ""}[row.unit]


def change(row: Change) -> str:
    return f.UNKNOWN if row.change is None else _signed(row.change, row.unit) + _suffix(row)


def interval(row: Change) -> str:
    if not row.interval:
        return f.UNKNOWN
    return " to ".join(_signed(bound, row.unit) for bound in row.interval)


def sentence(row: Change | Difference) -> str:
    """Describes one change or measure in one line."""
    if isinstance(row, Difference):
        return row.summary
    if row.measure == "task_mix":
        return f"{label(row)}: {row.change or 0:.0%} of runs moved to other tasks"
    if row.before is None:
        return f"{label(row)}: {row.reason}"
    spread = f" ({interval(row)}{_suffix(row)})" if row.interval else ""
    return f"{label(row)}: {level(row, row.before)} → {level(row, row.after)}{spread}"
