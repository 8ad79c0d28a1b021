"""Reads the annotations with which an MCP server says whether a tool changes anything."""

from functools import lru_cache
from typing import Any

from trace_eval.base.json_text import canonical, parsed
from trace_eval.conventions.rows import Rows

# Libraries write `readOnlyHint`, `read_only_hint` or `read_only`.
_HINTS = {"readonly": "readOnlyHint", "destructive": "destructiveHint", "idempotent": "idempotentHint"}


def hints_of(tool: Any) -> dict[str, bool]:
    """Return a definition's hints under MCP's names. Frameworks keep them in `annotations`, `metadata`, or both."""
    if type(tool) is not dict:
        return {}
    own = {
        hint: value
        for key, value in tool.items()
        if type(value) is bool and (hint := _HINTS.get(str(key).replace("_", "").lower().removesuffix("hint")))
    }
    return hints_of(tool.get("metadata")) | hints_of(tool.get("annotations")) | own


def keep_hints(name: str, holder: Any, rows: Rows) -> None:
    """Keep hints that were recorded apart from the tool's definition. `shared/tool_kinds.sql` finds them by name."""
    if hints := hints_of(holder):
        rows.keep_once(canonical({"hints": hints, "name": name}))


def keep_request_hints(parameters: str, rows: Rows) -> None:
    """Keep the hints in Pydantic AI's parameters of a request, which its tool definitions leave out."""
    for tool in _annotated_tools(parameters):
        keep_hints(str(tool.get("name")), tool, rows)


@lru_cache(maxsize=64)
def _annotated_tools(parameters: str) -> list[dict[str, Any]]:
    data = parsed(parameters)
    tools = data.get("function_tools") if type(data) is dict else None
    return list(filter(hints_of, tools)) if type(tools) is list else []
