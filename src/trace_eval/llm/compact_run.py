"""Renders a whole run for a review. What many runs share is kept apart from the steps, so that it can be cached."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from trace_eval.analysis.agent_setup import definition_text
from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.llm.compact_results import CompactResults
from trace_eval.llm.run_text import Section, TextPiece, fitted, prompt_sections, step_heading, step_pieces

_TOKENS_A_STEP = 30
_SPEECH_WEIGHT = 3
_RESULTS = ("result", "earlier result")
_BLANK_LINES = re.compile(r"[ \t]*\n\s*\n|[ \t]+\n")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=[^\s*])([^*\n]+?)(?<=\S)\*\*(?![\w*])")
_ENDINGS = {
    "failed": "The run ended in an error.",
    "paused": "The run is paused for approval.",
    "cancelled": "The run was cancelled.",
    "filtered": "A filter or guardrail stopped the run.",
}


class CompactRun(NamedTuple):
    setup: str
    """This holds the system prompts and tool definitions."""
    steps: str
    results: dict[int, str]
    """This maps steps to their results as they are shown, for checking quotes."""


def compact_run(
    loaded: LoadedRun, earlier: Sequence[LoadedRun], changing_tools: Collection[str], max_tokens: int
) -> CompactRun:
    """`earlier` holds the turns of the conversation before this one. The setup and the steps each get `max_tokens`."""
    tools = {name: tool for setup in loaded.setups(None) for name, tool in setup.tools.items()}
    setup = prompt_sections([loaded], with_steps=False)
    absent = [] if setup else ["No system prompt was recorded."]
    setup += [("tool-definitions", [TextPiece("", definition_text(tool)) for tool in tools.values()])] if tools else []
    absent += [] if tools else ["No tool definitions were recorded."]

    shortener = CompactResults()
    results = {
        step.step: shortener.text(step.output, step.step)
        for step in loaded.steps
        if step.output and step.kind not in ("user", "llm")
    }
    sections: list[Section] = [("earlier-turns", list(_earlier_pieces(earlier)))] if earlier else []
    pieces = _pieces(loaded, results, changing_tools, max_tokens // _TOKENS_A_STEP, with_history=not earlier)
    sections.append(("steps", [*pieces, TextPiece(_ending(loaded))]))
    shared = "\n\n".join(filter(None, [fitted(setup, max_tokens).text, " ".join(absent)]))
    return CompactRun(shared, fitted(sections, max_tokens, joiner=" ").text, results)


def _pieces(
    loaded: LoadedRun, results: dict[int, str], changing_tools: Collection[str], room: int, *, with_history: bool
) -> Iterator[TextPiece]:
    """Put each step's first text on the line of its heading, and its other texts below."""
    heading = ""
    changes = [step.step for step in loaded.steps if step.kind == "tool" and step.name in changing_tools]
    for piece in step_pieces(loaded, changes[-room // 4 :], room, with_history=with_history):
        if not piece.text:
            yield from [TextPiece(heading)] if heading else []
            heading = (
                piece.heading if piece.step is None else _heading(loaded, piece.step, piece.heading, changing_tools)
            )
            continue
        label = piece.heading.removesuffix(":")
        if label in _RESULTS:
            text = results[piece.step or 0] if label == "result" else CompactResults().text(piece.text)
            yield TextPiece(f"{heading}:" if heading and label == "result" else f"{heading} {label}:".lstrip(), text)
        else:
            text = _spoken(piece.text) if label == "says" else piece.text
            yield TextPiece(f"{heading} {piece.heading}".lstrip(), text, _SPEECH_WEIGHT)
        heading = ""
    yield from [TextPiece(heading)] if heading else []


def _heading(loaded: LoadedRun, number: int, usual: str, changing_tools: Collection[str]) -> str:
    step = loaded.steps[number]
    if step.kind != "tool":
        return usual
    if step.caused_by is not None and loaded.steps[step.caused_by].agent == step.agent:
        usual = usual.replace(f", of the sub-agent {step.agent!r}", "", 1)
    # The only call of the step before needs no name.
    if step.caused_by == number - 1 and len(loaded.calls_asked_at(number - 1)) == 1:
        usual = usual.replace(f" {step.name!r}", "", 1)
    return usual + ", changes state" * (step.name in changing_tools and not step.failed)


def _earlier_pieces(runs: Sequence[LoadedRun]) -> Iterator[TextPiece]:
    """These have no step numbers, so that no issue is placed in a turn that has a review of its own."""
    for loaded in runs:
        for step in loaded.steps:
            who = _heading(loaded, step.step, step_heading(step, loaded.run), ()).partition("] ")[2]
            for label, text in loaded.passages(step.step):
                is_repeat = label.startswith("earlier ") and loaded is not runs[0]
                if not (is_repeat or step.is_side_call or label in ("calls", "thinks", "is sent")):
                    yield TextPiece(f"{who} {label}:", CompactResults().text(text) if label in _RESULTS else text)


def _spoken(text: str) -> str:
    """Leave out bold marks and empty lines, unless the text may hold code."""
    return text if "`" in text else _BOLD.sub(r"\1", _BLANK_LINES.sub("\n", text.strip()))


def _ending(loaded: LoadedRun) -> str:
    ending = _ENDINGS.get(loaded.run.ending, "The run ended with no error.")
    missing = (
        "" if loaded.run.complete else "Some of its spans were lost, so a call that is not shown may have been made."
    )
    return f"[end] {ending} {missing}".strip()
