"""Lists every kind of check, built-in or from a plugin, and builds their JSON Schema."""

from importlib import import_module
from typing import TYPE_CHECKING

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.gate.checks.kind import BUILT_IN, CheckKind
from trace_eval.gate.checks.parameters import NUMBER, record

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PLUGIN_GROUP = "trace_eval.checks"
OPTIONS: dict[str, Json] = {
    "name": {"type": "string", "description": "What reports call this check."},
    "where": {"type": "string", "description": "Check only runs for which this SQL condition on `runs` holds."},
    "pass_rate": {**NUMBER, "description": "The share of runs that must pass. Default: 1."},
    "scope": {"enum": ["run", "session"], "description": "Check each run, or each conversation as a whole."},
    "field": {"type": "string", "description": "Check this part of the answer: a path in its JSON, or an attribute."},
}
_MODULES = (
    "output",
    "tools",
    "trajectory",
    "budgets",
    "grounding",
    "retrieval",
    "sql_safety",
    "language",
    "custom",
    "judged",
    "faithfulness",
)

for _module in _MODULES:
    import_module(f"trace_eval.gate.checks.kinds.{_module}")


def plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=PLUGIN_GROUP) if point.name not in BUILT_IN}


def plugin_kind(point: "EntryPoint") -> CheckKind:
    from trace_eval.gate.checks.kinds.custom import function_kind

    try:
        return function_kind(point.name, point.load())
    except Exception as error:
        raise TraceEvalError(f"the plugin {point.name} ({point.value}) did not load: {error!r}") from None


def vocabulary(*, with_plugins: bool = True) -> list[CheckKind]:
    """Returns every kind of check. Each has a `name`, a `group`, a one-line `doc` and `parameters`."""
    built_in = sorted(BUILT_IN.values(), key=lambda kind: _MODULES.index(kind.build.__module__.rpartition(".")[2]))
    return built_in + [plugin_kind(point) for point in (plugins().values() if with_plugins else ())]


def checks_schema(*, with_plugins: bool = True) -> Json:
    """Returns the JSON Schema of a list of checks."""
    kinds = vocabulary(with_plugins=with_plugins)
    bare = [kind.name for kind in kinds if not any(p.required for p in kind.parameters.values())]
    return {"type": "array", "items": {"anyOf": [{"enum": bare}, *map(_entry_schema, kinds)]}}


def _entry_schema(kind: CheckKind) -> Json:
    parameters = {name: parameter.reader.schema for name, parameter in kind.parameters.items()}
    forms = [record([], **parameters), *list(parameters.values())[:1]]
    if not any(parameter.required for parameter in kind.parameters.values()):
        forms.append({"enum": [True, None]})
    own = {"description": kind.doc, "anyOf": forms}
    return record([kind.name]) | {"properties": {**parameters, **OPTIONS, kind.name: own}}
