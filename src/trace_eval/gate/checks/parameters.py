"""Defines the types of check parameters. Each type has a YAML reader and a JSON Schema."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from trace_eval.base.json_types import Json
from trace_eval.base.user_yaml import Value, suggestion

Read = TypeVar("Read")
LABELS = dict.fromkeys(("pass", "passed", "true", "yes", "y", "1", "1.0", "good"), True)
LABELS |= dict.fromkeys(("fail", "failed", "false", "no", "n", "0", "0.0", "bad"), False)


@dataclass(frozen=True)
class Reader:
    read: Callable[[Value], Any]
    schema: Json


def read_text(value: Value) -> str:
    if value.is_null or not value.text().strip():
        value.fail("a value is missing here; put quotes around text that starts with # or is the word null")
    return value.text()


def read_fraction(value: Value) -> float:
    if percent := re.fullmatch(r"(100|\d?\d(?:\.\d+)?) ?%", value.text()):
        return float(percent[1]) / 100
    return value.number(0, 1)


def read_label(value: Value) -> bool:
    label = LABELS.get(value.text().strip().lower())
    return value.fail(f"expected the label pass or fail, not {value.text()!r}") if label is None else label


def several(read: Callable[[Value], Read]) -> Callable[[Value], list[Read]]:
    """Returns a reader of one or more values. It rejects an empty list, since a check of nothing would always pass."""
    return lambda value: [read(item) for item in value.items()] or value.fail("expected at least one value")


def one_or_more(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "array", "items": schema, "minItems": 1}]}


def record(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def choice(*names: str) -> Reader:
    def read(value: Value) -> str:
        name = value.text().strip().lower().replace("-", "_").replace(" ", "_")
        return name if name in names else value.fail(f"unknown value {value.text()!r}; {suggestion(name, names)}")

    return Reader(read, {"enum": list(names)})


TEXT: Json = {"type": ["string", "number", "boolean"]}
# A number may be written as text: "$0.05", "95%", or a dataset's "{{column}}".
NUMBER: Json = {"type": ["number", "string"]}

Text = Annotated[str, Reader(read_text, TEXT)]
OptionalText = Annotated[str | None, Reader(read_text, TEXT)]
Texts = Annotated[tuple[str, ...], Reader(lambda value: tuple(several(read_text)(value)), one_or_more(TEXT))]
Flag = Annotated[bool, Reader(Value.flag, {"type": "boolean"})]
OptionalFlag = Annotated[bool | None, Reader(Value.flag, {"type": "boolean"})]
Number = Annotated[float, Reader(Value.number, NUMBER)]
Amount = Annotated[float, Reader(lambda value: value.number(0), NUMBER)]
Count = Annotated[int, Reader(lambda value: value.integer(0), NUMBER)]
OptionalCount = Annotated[int | None, Reader(lambda value: value.integer(0), NUMBER)]
Fraction = Annotated[float, Reader(read_fraction, NUMBER)]
DATA = Reader(Value.data, {})
