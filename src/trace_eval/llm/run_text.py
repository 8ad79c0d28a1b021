"""Renders runs as compact text for a model to read, within a token budget. The judge and diagnosis both use this."""

import difflib
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trace_eval.analysis.agent_setup import Setup, definition_text
from trace_eval.analysis.loaded_run import FINAL_ANSWER, LoadedRun
from trace_eval.analysis.rows import Run, Step
from trace_eval.llm.prompt_text import estimate_tokens, fence, fit
from trace_eval.spans.messages import CallType, Ending

_TOKENS_A_STEP = 90
"""A step needs this many tokens to be useful. If a run is too long for that, whole steps are left out."""
_FEWEST_STEPS = 6
_SHORTEST_PIECE = 24
_FENCE_TOKENS = 35
_SETUP_WEIGHT = 12
_SUSPECT_WEIGHT = 4
_SLOW_S = 10
_LARGE_INPUT_TOKENS = 10_000
_ENDINGS: dict[str | None, str] = {
    Ending.FAILED: "FAILED",
    Ending.PAUSED: "paused for approval",
    Ending.CANCELLED: "cancelled",
    Ending.FILTERED: "stopped by a filter or guardrail",
}


@dataclass(frozen=True)
class TextPiece:
    heading: str
    text: str = ""
    weight: int = 1
    """This sets the piece's share of the token budget when texts must be shortened."""
    step: int | None = None


Section = tuple[str, Sequence[TextPiece]]


class RunText(NamedTuple):
    text: str
    is_whole: bool
    """Nothing was shortened or left out."""
    passages: list[str]
    """These are the texts of the pieces, for checking quotes."""


def transcript(loaded: LoadedRun, max_tokens: int, suspects: Collection[int] = ()) -> str:
    """Render a run's prompts, tools and steps. Long texts lose their middle, and steps near `suspects` lose least."""
    used = {step.name for step in loaded.steps if step.kind == "tool"}
    setups = loaded.setups(next(iter(suspects), None))
    steps = step_pieces(loaded, suspects, max(max_tokens // _TOKENS_A_STEP, _FEWEST_STEPS))
    sections = [*prompt_sections([loaded]), *_tool_sections(setups, used), ("steps", list(steps))]
    return fitted(sections, max_tokens).text


def conversation_text(runs: Sequence[LoadedRun], answer: str, notes: Sequence[TextPiece], max_tokens: int) -> RunText:
    """Render the prompts and every step of these turns of a conversation, then `notes`, then the final answer."""
    pieces: list[TextPiece] = []
    for turn, loaded in enumerate(runs, 1):
        pieces += [TextPiece(f"[turn {turn}]")] if runs[1:] else []
        # A later turn's history only repeats the turns that stand before it.
        pieces += step_pieces(loaded, (), len(loaded.steps), with_history=turn == 1)
        if turn < len(runs) and not loaded.steps and loaded.run.output:
            pieces.append(TextPiece(f"{FINAL_ANSWER}:", loaded.run.output))
    if pieces and pieces[-1].text == answer:
        pieces[-1] = TextPiece(f"{pieces[-1].heading} (the final answer, below)")
    pieces += [*notes, TextPiece("[final answer]", answer, _SUSPECT_WEIGHT)]
    return fitted([*prompt_sections(runs), ("steps", pieces)], max_tokens)


def pieces_text(pieces: Sequence[TextPiece], max_tokens: int) -> RunText:
    return fitted([("record", pieces)], max_tokens)


def setup_text(setup: Setup, max_tokens: int) -> str:
    prompts = [("system-prompt", [TextPiece("", setup.prompt, _SETUP_WEIGHT)])] if setup.prompt else []
    return fitted([*prompts, *_tool_sections([setup], setup.tools)], max_tokens).text


def prompt_sections(runs: Sequence[LoadedRun], *, with_steps: bool = True) -> list[Section]:
    """Render each agent's prompt. One that changes a little between calls, as with a clock, is shown as a diff."""
    first_uses: dict[str, Step | Run] = {}
    for loaded in runs:
        calls: Sequence[Step | Run] = loaded.own_model_calls or [loaded.run]
        for call in calls:
            if prompt := loaded.texts.get(call.prompt_hash):
                first_uses.setdefault(prompt, call)
    if len(first_uses) == 1:
        return [("system-prompt", [TextPiece("", next(iter(first_uses)), _SETUP_WEIGHT)])]
    pieces, latest = [], dict[str | None, str]()
    for prompt, call in first_uses.items():
        heading = f"the prompt of {call.agent!r}" + (
            f", from step {call.step}" if with_steps and isinstance(call, Step) else ""
        )
        changes = _changed_lines(latest[call.agent], prompt) if call.agent in latest else prompt
        latest[call.agent] = prompt
        if len(changes) < len(prompt) / 2:
            pieces.append(TextPiece(f"[{heading}: as before, without the - lines and with the + lines]", changes))
        else:
            pieces.append(TextPiece(f"[{heading}]", prompt, _SETUP_WEIGHT))
    return [("system-prompt", pieces)] if pieces else []


def _changed_lines(before: str, after: str) -> str:
    diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))
    return "\n".join(line for line in diff[2:] if not line.startswith("@@"))


def _tool_sections(setups: Sequence[Setup], used: Collection[str]) -> list[Section]:
    tools = {name: tool for setup in reversed(setups) for name, tool in setup.tools.items()}
    pieces = [TextPiece("", definition_text(tool), 2) for name, tool in tools.items() if name in used]
    if others := [definition_text(tool) for name, tool in tools.items() if name not in used]:
        pieces.append(TextPiece("", f"Not called in this run: {', '.join(name for name in tools if name not in used)}"))
        pieces.append(TextPiece("", "\n".join(others), 3))
    return [("tool-definitions", pieces)] if pieces else []


def step_pieces(
    loaded: LoadedRun, suspects: Collection[int], room: int, *, with_history: bool = True
) -> Iterator[TextPiece]:
    run, count = loaded.run, len(loaded.steps)
    if run.input and not any(step.kind == "user" and step.input == run.input for step in loaded.steps):
        yield TextPiece("[the run's question]", run.input)
    marks = [0, count - 1, *suspects]
    kept = set(range(count))
    if count > room:
        kept = set(sorted(kept, key=lambda number: min(abs(number - mark) for mark in marks))[:room])
    for previous, number in pairwise([-1, *sorted(kept)]):
        if number > previous + 1:
            yield TextPiece(f"[steps {previous + 1} to {number - 1} left out]")
        step = loaded.steps[number]
        yield TextPiece(step_heading(step, run), step=number)
        is_suspect = any(mark - 1 <= number <= mark + 1 for mark in suspects) or number in (0, count - 1)
        for label, text in loaded.passages(number):
            # The model call that asked for a tool already shows the arguments.
            is_shown = label == "call" and step.caused_by in kept
            if not is_shown and (with_history or not label.startswith("earlier ")):
                shown_as = "thinks, unseen by the user" if label == "thinks" else label
                yield TextPiece(f"{shown_as}:", text, _SUSPECT_WEIGHT if is_suspect else 1, number)


def step_heading(step: Step, run: Run) -> str:
    facts = [{"user": "user", "llm": "model"}.get(step.kind, f"{step.kind} {step.name!r}")]
    if step.is_side_call:
        facts.append(f"a side call ({step.purpose}) that the user does not see")
    elif step.agent != run.agent:
        facts.append(f"of the sub-agent {step.agent!r}")
    if step.call_type == CallType.PROVIDER:
        facts.append("run by the provider")
    if step.ending in _ENDINGS:
        facts.append(_ENDINGS[step.ending])
    elif step.kind == "tool" and step.output is None:
        facts.append("no result recorded")
    if step.finish_reason == "length":
        facts.append("cut off at the token limit")
    if (step.duration_s or 0) >= _SLOW_S:
        facts.append(f"{step.duration_s:.0f} s")
    if (step.input_tokens or 0) >= _LARGE_INPUT_TOKENS:
        facts.append(f"{step.input_tokens} tokens in")
    return f"[step {step.step}] {', '.join(facts)}"


def fitted(sections: Sequence[Section], max_tokens: int, joiner: str = "\n") -> RunText:
    """Fence each section, and shorten the longest texts until all fit. `joiner` follows each heading."""
    pieces = [piece for _, listed in sections for piece in listed]
    overhead = sum(estimate_tokens(piece.heading) + 1 for piece in pieces) + _FENCE_TOKENS * len(sections)
    sizes = [(estimate_tokens(_body(piece)), piece.weight) for piece in pieces]
    share = _share(sizes, max_tokens - overhead)

    def shown(piece: TextPiece) -> str:
        text = _body(piece) if share is None else fit(_body(piece), max(int(share * piece.weight), _SHORTEST_PIECE))
        return joiner.join(filter(None, (piece.heading, text if joiner == "\n" else text.lstrip(" "))))

    text = "\n\n".join(fence(name, "\n".join(map(shown, listed))) for name, listed in sections)
    return RunText(text, share is None, [piece.text for piece in pieces])


def _body(piece: TextPiece) -> str:
    """Indent text that is under a heading, so that none of its lines can pass for the heading of another step."""
    return textwrap.indent(piece.text, " ") if piece.heading else piece.text


def _share(sizes: Sequence[tuple[int, int]], room: int) -> float | None:
    """Return the most tokens per unit of weight at which all pieces fit, or None if they fit unshortened.

    Short pieces leave the room that they do not need to long ones.
    """
    weights = sum(weight for _, weight in sizes)
    for size, weight in sorted(sizes, key=lambda entry: entry[0] / entry[1]):
        if size / weight > room / weights:
            return room / weights
        room, weights = room - size, weights - weight
    return None
