"""Keeps secrets and identifying personal data out of what is sent to a model."""

import hmac
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trace_eval.base.json_text import canonical
from trace_eval.llm.messages import Completion, ModelTurn, Request, Tool
from trace_eval.mask import mask_value
from trace_eval.mask.patterns import Hit, joined, replaced
from trace_eval.mask.personal import IDENTIFIERS, find_personal, kind_of_field
from trace_eval.spans.messages import Message, ToolCall, ToolResult

_PLACEHOLDER = re.compile(r"(\[)?((?:email|phone|account|id_number):[0-9a-f]{8}(?:~[0-9a-f]{3})?)(?(1)\])")
_NUMBER = re.compile(r"[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*")
_PHONE_DIGITS = 9
"""Only the last digits are the same with and without a country's code."""


class Placeholders:
    """Swaps personal data for markers such as `[email:5c1f09ab]`, and back.

    A marker is a keyed hash. It is the same in every request of a project, and nobody can test a guess against it
    without the key. Other spellings of one value share the hash, and are told apart after a `~`.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._originals: dict[str, str] = {}

    def hide(self, text: str) -> str:
        text = self._masked(text.encode(errors="replace").decode())
        hits = find_personal(text, IDENTIFIERS)
        return replaced(text, joined([*hits, *_repeats(text, hits)]), self._marker)

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._originals.get(match[2], match[0]), text)

    def hide_request(self, request: Request) -> Request:
        return replace(
            request,
            system=self.hide(request.system),
            messages=[self._hide_message(message) for message in request.messages],
            tools=[Tool(t.name, self.hide(t.description), self._hide_value(t.parameters)) for t in request.tools],
        )

    def restore_turn(self, turn: Completion) -> Completion:
        calls = [ToolCall(c.id, c.name, canonical(self._restore_value(c.parsed_arguments))) for c in turn.tool_calls]
        return replace(turn, text=self.restore(turn.text), tool_calls=calls)

    def _hide_message(self, message: Message) -> Message:
        calls = [
            ToolCall(call.id, call.name, canonical(self._hide_value(self._masked(call.parsed_arguments))))
            for call in message.calls
        ]
        results = [ToolResult(one.call_id, one.name, self.hide(one.text or ""), one.ending) for one in message.results]
        if isinstance(message, ModelTurn):  # Its original still has the placeholders that the model wrote.
            return ModelTurn(message.role, self.hide(message.content), calls, original=message.original)
        return Message(message.role, self.hide(message.content), calls, results)

    def _masked(self, value: object) -> Any:
        return mask_value("", value, lambda: self._key)

    def _hide_value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.hide(name): self._hide_value(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._hide_value(item, key) for item in value]
        if (kind := kind_of_field(key, value)) and kind in IDENTIFIERS:
            return self._marker(kind, str(value))
        return self.hide(value) if isinstance(value, str) else value

    def _restore_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.restore(name): self._restore_value(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._restore_value(item) for item in value]
        return self.restore(value) if isinstance(value, str) else value

    def _marker(self, kind: str, original: str) -> str:
        plain = re.sub(r"\D", "", original)[-_PHONE_DIGITS:] if kind == "phone" else original.replace(" ", "").lower()
        name = f"{kind.replace(' ', '_')}:{self._digest(plain)[:8]}"
        name += f"~{self._digest(original)[:3]}" if original != plain else ""
        self._originals[name] = original
        return f"[{name}]"

    def _digest(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()


def _repeats(text: str, hits: Sequence[Hit]) -> Iterator[Hit]:
    """A number that its label gave away once is as personal where it stands alone."""
    kinds = {text[start:end]: kind for start, end, kind in hits if kind != "email"}
    for match in _NUMBER.finditer(text) if kinds else ():
        if kind := kinds.get(match[0]):
            yield match.start(), match.end(), kind
