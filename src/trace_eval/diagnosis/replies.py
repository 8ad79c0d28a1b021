"""Defines the reply that a model must give, and the checks that it must pass before anyone sees it."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, WrapValidator, create_model

from trace_eval.analysis.agent_setup import Setup, definition_passages, description_of
from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.taxonomy import NO_FAILURE
from trace_eval.diagnosis.results import Fix
from trace_eval.diagnosis.setup_edits import addition, with_fix
from trace_eval.llm.quotes import is_telling, locate

MAX_FIXES = 3
TOO_SHORT = "the evidence is too short to show anything; copy at least three words"
# A small model can repeat itself without end. Servers that enforce a schema stop it here; a longer text is no error.
Quote = Annotated[str, Field(json_schema_extra={"maxLength": 400})]
Prose = Annotated[str, Field(json_schema_extra={"maxLength": 900})]


class SuggestedFix(BaseModel):
    target: Literal["system_prompt", "tool_definition", "code"]
    tool: Quote | None = None
    before: Prose
    after: Prose
    confidence: float = Field(ge=0, le=1)


def _or_blank(value: object, read: Any) -> SuggestedFix:
    """A malformed fix becomes one that its check drops, so that the rest of the reply is kept."""
    try:
        fix: SuggestedFix = read(value)
    except ValidationError:
        return SuggestedFix(target="code", before="", after="", confidence=0)
    return fix


LenientFix = Annotated[SuggestedFix, WrapValidator(_or_blank)]


class Verdict(BaseModel):
    # A model writes in this order, so the evidence comes before the judgement.
    step: int | None
    evidence: Quote
    cause: Quote = ""
    root_cause: Prose
    category: str
    severity: int = Field(ge=0, le=5)
    confidence: float = Field(ge=0, le=1)
    fixes: list[LenientFix] = Field(json_schema_extra={"maxItems": MAX_FIXES})


class RejectedError(Exception):
    """This is raised when a reply fails a check. The message is written for the model."""


@cache
def verdict_schema(categories: tuple[str, ...]) -> type[Verdict]:
    category: Any = Literal[categories]
    return create_model("Diagnosis", __base__=Verdict, category=(category, ...))


def quoted_run(verdict: Verdict, runs: Sequence[LoadedRun]) -> tuple[int, str]:
    """Returns the index of the first run whose step holds the evidence, and the quote as that step has it."""
    errors = []
    for index, loaded in enumerate(runs):
        try:
            return index, _checked_quote(verdict.step, verdict.evidence, loaded)
        except RejectedError as error:
            errors.append(error)
    raise errors[0]


def usable_fixes(suggested: Sequence[SuggestedFix], setups: Sequence[Setup]) -> list[Fix]:
    """Returns the fixes that can be applied, the surest first. One that cannot says nothing against the diagnosis."""
    fixes = [fix for one in suggested if (fix := _usable_fix(one, setups))]
    return sorted(fixes[:MAX_FIXES], key=lambda fix: -fix.confidence)


def check_verdict(verdict: Verdict, runs: Sequence[LoadedRun]) -> None:
    if not verdict.root_cause.strip():
        raise RejectedError("root_cause is empty")
    if verdict.category != NO_FAILURE:
        if not verdict.severity:
            raise RejectedError(f"severity 0 goes with the category {NO_FAILURE} alone")
        quoted_run(verdict, runs)


def _checked_quote(step: int | None, quote: str, loaded: LoadedRun) -> str:
    if step is None or not 0 <= step < len(loaded.steps):
        raise RejectedError(f"there is no step {step}; the steps are 0 to {len(loaded.steps) - 1}")
    if found := locate(quote, loaded.quotable(step)):
        if not is_telling(found, loaded.quotable(step)):
            raise RejectedError(TOO_SHORT)
        return found
    elsewhere = next((row.step for row in loaded.steps if locate(quote, loaded.quotable(row.step))), None)
    hint = "copy a short passage exactly" if elsewhere is None else f"it is in step {elsewhere}"
    raise RejectedError(f"the evidence does not occur in step {step}; {hint}")


def _usable_fix(suggested: SuggestedFix, setups: Sequence[Setup]) -> Fix | None:
    before, after = suggested.before.strip(), suggested.after.strip()
    if before.split() == after.split():
        return None
    fix = Fix(target=suggested.target, tool=None, before=before, after=after, confidence=suggested.confidence)
    if suggested.target == "code":
        return None if before else fix  # A trace holds no code, so a quote of code is invented.
    for setup in setups:
        if suggested.target == "system_prompt":
            placed = [_placed(fix, [setup.prompt], "\n")]
        else:
            placed = [
                _placed(
                    fix.replace(tool=tool_name), definition_passages(tool) if before else [description_of(tool)], " "
                )
                for tool_name, tool in setup.tools.items()
                if suggested.tool == tool_name or (before and not suggested.tool)
            ]
        if fitting := next((one for one in placed if one and with_fix(setup, one)), None):
            return fitting
    return None


def _placed(fix: Fix, texts: Sequence[str], joiner: str) -> Fix | None:
    """Returns the fix with `before` exactly as the text has it, or None. An addition is anchored to the text's end."""
    if not fix.before:
        before, after = addition(texts[0], fix.after, joiner)
        return fix.replace(before=before, after=after)
    found = locate(fix.before, texts)
    return fix.replace(before=found) if found else None
