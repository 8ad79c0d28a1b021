"""Writes JSON schemas in the forms that providers accept."""

from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from trace_eval.base.json_types import Json

_SCHEMAS = {"items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties"}
_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_GOOGLE_KEYWORDS = {
    **{f"{end}_{what}": end + what.title() for end in ("min", "max") for what in ("items", "length", "properties")},
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "property_ordering": "propertyOrdering",
}


@lru_cache(maxsize=64)
def strict_format(shape: type[BaseModel]) -> Json:
    """Describe a reply for OpenAI's strict mode. This needs no SDK, so that a file of requests needs none."""
    return {"name": "reply", "strict": True, "schema": shape.model_json_schema(schema_generator=_Strict)}


class _Strict(GenerateJsonSchema):
    """Strict mode wants every key required, no other keys and no defaults. Titles would only cost tokens."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: Any) -> Json:
        return super().model_schema(schema) | {"additionalProperties": False}

    def model_field_schema(self, schema: Any) -> Json:
        # The field's description is added to this, and nothing may stand beside a `$ref`.
        field = super().model_field_schema(schema)
        return {"anyOf": [field]} if "$ref" in field else field


def tool_parameters(recorded: Json) -> Json:
    """Return a tool's recorded parameters as JSON Schema. Google's SDKs record them in a dialect of their own."""
    return {"type": "object", "properties": {}} | dict(_standard(recorded))


def _standard(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_standard(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    standard: Json = {}
    for key, value in schema.items():
        name = str(_GOOGLE_KEYWORDS.get(key, key))
        if name == "propertyOrdering" or (value is None and name not in ("default", "const")):
            continue
        if name in _NAMED_SCHEMAS and isinstance(value, dict):
            standard[name] = {member: _standard(one) for member, one in value.items()}
        else:
            standard[name] = _standard(value) if name in _SCHEMAS else value
    if isinstance(kind := standard.get("type"), str) and kind != kind.lower():
        kind = standard["type"] = kind.lower().removeprefix("type.")
        if kind == "type_unspecified":
            del standard["type"]
        elif standard.pop("nullable", False):
            standard["type"] = [kind, "null"]
    if kind == "array" and "prefixItems" not in standard:
        standard.setdefault("items", {})  # OpenAI refuses an array without it.
    return standard
