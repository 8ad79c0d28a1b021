"""Builds the judge's prompt for one yes-or-no question about one run, and defines the form of its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from trace_eval.llm import FENCE_NOTICE, Question, fence
from trace_eval.llm.quotes import locate
from trace_eval.llm.run_text import RunText

if TYPE_CHECKING:
    from pydantic import BaseModel

_INSTRUCTIONS = f"""You review the record of an AI agent's work and answer one question about it.

Judge only by the record. What tools returned is what really happened; the agent's own words are only claims. Length \
and confidence earn nothing.

Reply with:
- reasoning: a few sentences.
- quote: the passage of the record that decides it, copied exactly and at most 200 characters long; or an empty \
string if what decides it is that something is absent.
- verdict: "pass" if the answer to the question is yes, "fail" if it is no, "unsure" if the record cannot settle it.

{FENCE_NOTICE}"""
_ONE_TURN = (
    "The record is a turn of a longer chat. The question is about the last turn alone. The earlier turns and messages "
    "show what it refers to and what was already done; a fault in them does not count against it."
)
_REPLY_TOKENS = 2048


class Example(NamedTuple):
    output: str
    passes: bool
    critique: str | None = None
    input: str | None = None


@dataclass(frozen=True)
class Criterion:
    question: str
    weight: float = 1
    passes_if: str | None = None
    fails_if: str | None = None
    examples: Sequence[Example] = ()


def question_for(
    criterion: Criterion, record: RunText, expected: str | None, *, is_turn: bool = False
) -> "Question[Any]":
    asked = [f"Question: {criterion.question}"]
    asked += [f"It passes when: {criterion.passes_if}"] if criterion.passes_if else []
    asked += [f"It fails when: {criterion.fails_if}"] if criterion.fails_if else []
    asked += [f"The expected result, for reference:\n{fence('expected', expected)}"] if expected else []
    for example in criterion.examples:
        shown = (f"[user] {example.input}\n" if example.input else "") + f"[final answer] {example.output}"
        why = f"\nWhy: {example.critique}" if example.critique else ""
        verdict = "pass" if example.passes else "fail"
        asked.append(f"An example from another run, whose verdict is {verdict}:\n{fence('example', shown)}{why}")
    asked += [_ONE_TURN] if is_turn else []
    asked += [f"The record:\n{record.text}", f"The question again: {criterion.question}"]

    def check_quote(ruling: Any) -> str | None:
        pieces = [piece for piece in ruling.quote.replace("…", "...").split("...") if piece.strip()]
        if all(locate(piece, [record.text, *record.passages]) for piece in pieces):
            return None
        return "the quote is not in the record; copy it exactly, or leave it empty"

    return Question(_INSTRUCTIONS, "\n\n".join(asked), _ruling(), check_quote, _REPLY_TOKENS)


@cache
def _ruling() -> "type[BaseModel]":
    from pydantic import BaseModel

    class Ruling(BaseModel):
        reasoning: str
        quote: str
        verdict: Literal["pass", "fail", "unsure"]

    return Ruling
