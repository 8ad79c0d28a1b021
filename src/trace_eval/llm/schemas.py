"""Writes JSON schemas in the forms that providers accept."""

from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from trace_eval.base.json_types import Json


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
