"""Has a model explain what `drift` measured, from the measurements and example runs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from trace_eval.analysis import Analysis
from trace_eval.analysis.agent_setup import Setup
from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.diagnosis.asking import REPLY_TOKENS, as_validator, ask_fitted
from trace_eval.diagnosis.by_model import FIX_INSTRUCTIONS
from trace_eval.diagnosis.replies import TOO_SHORT, LenientFix, RejectedError, usable_fixes
from trace_eval.llm import FENCE_NOTICE, Client, Failure, Question, fence, fit
from trace_eval.llm.quotes import is_telling, locate
from trace_eval.llm.run_text import transcript
from trace_eval.llm.usage_report import model_report

_MAX_EXAMPLES = 2
_INSTRUCTIONS = f"""\
An AI agent behaves differently from its baseline. You are given what was measured, what differs in its setup, and \
example runs. Say which difference most likely brought the change about, and how. Use no figure that you were not given.

- evidence: a phrase of at least three words, copied exactly from what you were given, without an ellipsis.
- root_cause: two or three sentences.
- confidence: from 0 to 1.
{FIX_INSTRUCTIONS} Fixes are to the current prompt and tools.

{FENCE_NOTICE}"""


class Explanation(BaseModel):
    evidence: str
    root_cause: str
    confidence: float = Field(ge=0, le=1)
    fixes: list[LenientFix]


def explain_change(
    client: Client,
    contrast: Mapping[str, Any],
    current: Analysis,
    run_ids: Sequence[str] = (),
    baseline: Analysis | None = None,
    baseline_run_ids: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns the model's `root_cause`, `evidence`, `confidence` and `fixes`, together with `note` and `model`.

    The evidence and fixes are checked as in a diagnosis. `contrast` is any plain data, such as drift's `changes` and
    `causes`. If the model gave no usable answer, `root_cause` is None and `note` says why.
    """
    now = list(load_runs(current, run_ids[:_MAX_EXAMPLES]).values())
    then = list(load_runs(baseline, baseline_run_ids[:1]).values()) if baseline else []
    measured = json.dumps(contrast, ensure_ascii=False, default=str)
    setups = [setup for loaded in now for setup in loaded.setups(None)] or [Setup()]
    passages = [measured, *_strings(contrast), *(text for loaded in (*now, *then) for text in _passages(loaded))]

    def checked(reply: Explanation) -> dict[str, Any]:
        if not (quote := locate(reply.evidence, passages)):
            raise RejectedError("the evidence occurs nowhere in what you were given; copy a short passage exactly")
        if not is_telling(quote, passages):
            raise RejectedError(TOO_SHORT)
        fixes = usable_fixes(reply.fixes, setups)
        return {"root_cause": reply.root_cause, "evidence": quote, "confidence": reply.confidence, "fixes": fixes}

    def question(tokens: int) -> Question[Explanation]:
        each = tokens // (1 + len(now) + len(then))
        parts = [fence("measurements", fit(measured, each))]
        parts += [f"A baseline run:\n{transcript(loaded, each)}" for loaded in then]
        parts += [f"A current run:\n{transcript(loaded, each)}" for loaded in now]
        return Question(_INSTRUCTIONS, "\n\n".join(parts), Explanation, as_validator(checked), REPLY_TOKENS)

    (outcome,) = ask_fitted(client, [question])
    if isinstance(outcome, Failure):
        unknown: dict[str, Any] = {"root_cause": None, "evidence": None, "confidence": None, "fixes": []}
        return unknown | {"note": outcome.reason, "model": model_report(client, [outcome])}
    return checked(outcome.value) | {"note": None, "model": model_report(client)}


def _passages(loaded: LoadedRun) -> list[str]:
    of_steps = [text for step in loaded.steps for text in loaded.quotable(step.step)]
    return of_steps + [text for setup in loaded.setups(None) for text in setup.passages()]


def _strings(value: Any) -> list[str]:
    if isinstance(value, Mapping | list | tuple):
        return [text for item in (value.values() if isinstance(value, Mapping) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
