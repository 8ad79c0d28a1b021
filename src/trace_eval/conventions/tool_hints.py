"""Reads the annotations with which an MCP server says whether a tool changes anything."""

from typing import Any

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
