"""Record, analyse and test AI agents from their OpenTelemetry spans."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trace_eval.base import distribution as _distribution

if TYPE_CHECKING:
    from trace_eval.analysis import Analysis as Analysis
    from trace_eval.analysis import analyze as analyze
    from trace_eval.base.errors import IncompleteFindingsWarning as IncompleteFindingsWarning
    from trace_eval.base.errors import TraceEvalError as TraceEvalError
    from trace_eval.diagnosis.api import diagnose as diagnose
    from trace_eval.gate.checks.running import check as check
    from trace_eval.gate.drift import drift as drift
    from trace_eval.record import instrument as instrument
    from trace_eval.record import run as run
    from trace_eval.record import score as score
    from trace_eval.record import tool as tool
    from trace_eval.reviewing.api import review as review

# Loaded on first use, so that an agent never pays for DuckDB, nor the command line for OpenTelemetry.
_HOMES = {
    "Analysis": "analysis",
    "IncompleteFindingsWarning": "base.errors",
    "TraceEvalError": "base.errors",
    "analyze": "analysis",
    "check": "gate.checks.running",
    "diagnose": "diagnosis.api",
    "drift": "gate.drift",
    "instrument": "record",
    "review": "reviewing.api",
    "run": "record",
    "score": "record",
    "tool": "record",
}
__all__ = [name for name, home in _HOMES.items() if _distribution.HAS_WHOLE_TOOL or home in ("record", "base.errors")]

if not _distribution.HAS_WHOLE_TOOL:
    _distribution.explain_absent_packages()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trace_eval' has no attribute {name!r}")
    if name not in __all__:
        raise AttributeError(_distribution.needs_whole_tool(f"trace_eval.{name}"))
    value = globals()[name] = getattr(import_module(f"trace_eval.{_HOMES[name]}"), name)
    return value
