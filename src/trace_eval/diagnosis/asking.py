"""Puts questions about long texts to a model whose context size and health are unknown."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from trace_eval.diagnosis.replies import RejectedError
from trace_eval.llm import Answer, Client, Failure, FailureKind, Question

Shape = TypeVar("Shape", bound=BaseModel)
Draft = Callable[[int], Question[Shape]]
"""A draft is a function that writes a question whose trace text fits the given number of tokens."""

READ_TOKENS = 12_000
REPLY_TOKENS = 4096
_FEWEST_TOKENS = 400
_FIRST_WAVE = 4


def ask_fitted(
    client: Client,
    drafts: Sequence[Draft[Shape]],
    read_tokens: int | None = None,
    on_done: Callable[[], object] | None = None,
) -> list[Answer[Shape] | Failure]:
    """Asks each question, and asks again with less text if it was too long. Stops early if the server is down."""
    tokens = read_tokens or READ_TOKENS
    outcomes = _ask_shrinking(client, drafts[:_FIRST_WAVE], tokens, on_done)
    rest = drafts[_FIRST_WAVE:]
    if all(is_provider_error(outcome) for outcome in outcomes):
        return outcomes + outcomes[:1] * len(rest)
    return outcomes + _ask_shrinking(client, rest, tokens, on_done)


def is_provider_error(outcome: Answer[Any] | Failure) -> bool:
    return isinstance(outcome, Failure) and outcome.kind is FailureKind.PROVIDER_ERROR


def as_validator(check: Callable[[Shape], object]) -> Callable[[Shape], str | None]:
    def validate(reply: Shape) -> str | None:
        try:
            check(reply)
        except RejectedError as error:
            return str(error)
        return None

    return validate


def _ask_shrinking(
    client: Client, drafts: Sequence[Draft[Shape]], tokens: int, on_done: Callable[[], object] | None
) -> list[Answer[Shape] | Failure]:
    outcomes = client.ask_all([draft(tokens) for draft in drafts], on_done)
    too_long = [index for index, one in enumerate(outcomes) if isinstance(one, Failure) and one.prompt_too_long]
    if too_long and tokens // 3 >= _FEWEST_TOKENS:
        again = _ask_shrinking(client, [drafts[index] for index in too_long], tokens // 3, None)
        for index, outcome in zip(too_long, again, strict=True):
            outcomes[index] = outcome
    return outcomes
