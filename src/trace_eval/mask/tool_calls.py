"""Masks the secrets in a tool's span that only another of its attributes gives away."""

import json
from collections.abc import Mapping
from typing import Any

from trace_eval.base.json_text import parsed
from trace_eval.mask.arguments import secret_arguments
from trace_eval.mask.markers import Key
from trace_eval.mask.patterns import matcher
from trace_eval.mask.replacing import mask_hits
from trace_eval.mask.sources import STEM, mask_result

# A tool's name, arguments and result, as OpenTelemetry, OpenInference and OpenLLMetry record them.
_KEYS = {
    "gen_ai.tool.name": ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    "tool.name": ("input.value", "output.value"),
    "traceloop.entity.name": ("traceloop.entity.input", "traceloop.entity.output"),
}
TOOL_NAMES = frozenset(_KEYS)


def mask_tool_call(attributes: Mapping[str, Any], key: Key) -> Mapping[str, Any]:
    """Returns the same object if nothing changes. The attributes still need the usual masking."""
    for name, (arguments, result) in _KEYS.items():
        if name not in attributes:
            continue
        tool, given = str(attributes[name]), attributes.get(arguments)
        if result in attributes:
            masked = mask_result(tool, given, attributes[result], key)
            attributes = attributes if masked is attributes[result] else {**attributes, result: masked}
        if isinstance(given, str) and (not given.startswith("{") or '"args"' in given):
            masked = _masked_by_position(tool, attributes.get("tool.parameters"), given, key)
            attributes = attributes if masked is given else {**attributes, arguments: masked}
    return attributes


def _masked_by_position(tool: str, schema: object, given: str, key: Key) -> str:
    data = parsed(given)
    values = data.get("args") if isinstance(data, dict) else data if isinstance(data, list) else [given]
    parameters = _parameters(schema)
    # Bare text is an argument only if the tool takes no other.
    if not isinstance(values, list) or (not isinstance(data, dict | list) and len(parameters) != 1):
        return given
    secrets = list(secret_arguments(tool, parameters, values))
    for index, hit in secrets:
        values[index] = mask_hits(values[index], [hit], key)
    if not secrets:
        return given
    return json.dumps(data, ensure_ascii=False) if isinstance(data, dict | list) else str(values[0])


def _parameters(schema: object) -> list[str]:
    """Returns the names in a JSON schema or a plain mapping, if any of them may announce a secret."""
    data = parsed(schema) if matcher(STEM)(str(schema).encode(errors="replace")) else None
    data = data.get("properties", data) if isinstance(data, dict) else None
    return list(data) if isinstance(data, dict) else []
