"""Has a model find the root cause of each problem, and keeps only the answers that the trace supports."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from trace_eval.analysis.rows import Finding
from trace_eval.analysis.taxonomy import FROM_SCORES, NO_FAILURE, UNEXPLAINED, load_taxonomy
from trace_eval.diagnosis.asking import READ_TOKENS, REPLY_TOKENS, as_validator, ask_fitted
from trace_eval.diagnosis.by_rules import failed_scores
from trace_eval.diagnosis.new_findings import RULE
from trace_eval.diagnosis.replies import MAX_FIXES, Verdict, check_verdict, quoted_run, usable_fixes, verdict_schema
from trace_eval.diagnosis.results import Diagnosis
from trace_eval.diagnosis.subjects import Example, Subject
from trace_eval.llm import FENCE_NOTICE, Answer, Client, Failure, Question, fence, fit
from trace_eval.llm.run_text import fitted, setup_text, step_pieces, transcript

FIX_INSTRUCTIONS = f"""\
- fixes: up to {MAX_FIXES} small changes that would prevent it in any run, each with its own confidence. For the \
target system_prompt or tool_definition (name the tool), `before` is a passage copied exactly from it and `after` \
replaces that passage; leave `before` empty to add text. For the target code, leave `before` empty and describe the \
change in `after`."""

_INSTRUCTIONS = f"""\
You find the root cause of an AI agent's mistakes, for the team that owns it. You are given a run, and perhaps parts \
of others that seem to have the same problem. Tool results are what really happened; the agent's words are only claims.
Leads may be wrong, harmless, or a symptom of an earlier mistake. If nothing went wrong, give the category \
{NO_FAILURE}, severity 0, a null step and no fixes.

- step: the number of the step of the first run that made the mistake. For a bad tool call, that is the model step \
that asked for it.
- evidence: a phrase of at least three words, or a call, copied exactly from that step, without a label or an ellipsis.
- cause: the habit behind it, in at most 12 plain English words that begin with a verb. Example: "Cancels the whole \
order when asked to cancel one item".
- root_cause: in two or three sentences, what went wrong, and what in the prompt, the tools or the code leads to it. \
Use no names, ids or amounts in it or in `cause`.
- severity: 1 harmless or recovered, 2 wasteful or unusual, 3 the task is in doubt, 4 it failed or the user was \
misled, 5 harm done.
- confidence: from 0 to 1.
{FIX_INSTRUCTIONS}

{FENCE_NOTICE}

Categories:
"""
_OPEN_QUESTION = (
    "What did the user want, was each request done, was each change allowed, and does what the agent said match the "
    "results? Explain the mistake that mattered most, if there was one."
)
_CAUSE_QUESTION = "A review reported this mistake:\n{}\nWhy does the agent make it, and what change would stop it?"
_MAX_LEADS = 8
_LEAD_TOKENS = 120
_EXCERPT_STEPS = 12


def question_digest(subject: Subject, model: str, read_tokens: int | None) -> str:
    """Identifies the question, so that a stored answer to it can be used again."""
    asked = [model, _system(), _prompt(subject, read_tokens or READ_TOKENS)]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:24]


def diagnose_by_model(
    client: Client,
    subjects: Sequence[Subject],
    read_tokens: int | None = None,
    on_done: Callable[[], object] | None = None,
) -> list[Diagnosis | Failure]:
    """Asks one question about each subject."""
    system, schema = _system(), verdict_schema(tuple(_categories()))

    def question(subject: Subject, tokens: int) -> Question[Verdict]:
        check = as_validator(partial(check_verdict, runs=subject.runs))
        return Question(system, _prompt(subject, tokens), schema, check, REPLY_TOKENS)

    outcomes = ask_fitted(client, [partial(question, subject) for subject in subjects], read_tokens, on_done)
    return [
        _diagnosis(subject, outcome.value) if isinstance(outcome, Answer) else outcome
        for subject, outcome in zip(subjects, outcomes, strict=True)
    ]


def _categories() -> dict[str, str]:
    return {name: description for name, description in load_taxonomy() if name not in FROM_SCORES}


def _system() -> str:
    return _INSTRUCTIONS + "\n".join(f"{name}: {description}" for name, description in _categories().items())


def _prompt(subject: Subject, tokens: int) -> str:
    first, *others = subject.examples
    loaded, for_others = first.loaded, tokens // 3 if others else 0
    if subject.is_repeat:
        parts = [setup_text(loaded.setup_at(first.known.step), tokens // 3), _excerpt(first, tokens // 3)]
    else:
        marked = [first.known.step, *(row.step for row in _findings(subject)), *(row.step for row in loaded.contrasts)]
        suspects = [step for step in dict.fromkeys(marked) if step is not None and 0 <= step < len(loaded.steps)]
        parts = [transcript(loaded, tokens - for_others, suspects)]
    for number, other in enumerate(others, 2):
        parts.append(f"Run {number}, in part:\n{_excerpt(other, for_others // len(others))}")
    if subject.reported:
        parts.append(_CAUSE_QUESTION.format(fence("mistake", fit(subject.reported.title, _LEAD_TOKENS))))
    elif loaded.run.outcome == "failed" or subject.failed_checks:
        parts.append(f"The first run is known to have failed. {_OPEN_QUESTION}")
    else:
        parts.append(_OPEN_QUESTION)
    if leads := [fit(lead, _LEAD_TOKENS) for lead in _leads(subject)]:
        parts.append("Leads, which may be wrong:\n" + fence("leads", "\n".join(leads)))
    return "\n\n".join(parts)


def _excerpt(example: Example, tokens: int) -> str:
    step, count = example.known.step, len(example.loaded.steps)
    # A person's note names no step, so any may hold the mistake.
    room = _EXCERPT_STEPS * (3 if step is None else 1)
    pieces = step_pieces(example.loaded, [count - 1 if step is None else step], room)
    return fitted([("steps", list(pieces))], tokens).text


def _findings(subject: Subject) -> list[Finding]:
    own = subject.first.finding
    rest = [] if subject.reported else [row for row in subject.first.loaded.findings if row.rule != RULE]
    listed = [own, *(row for row in rest if row is not own)] if own else rest
    return [row for row in listed if row.source == "llm" or row.category != UNEXPLAINED][:_MAX_LEADS]


def _leads(subject: Subject) -> Iterator[str]:
    loaded = subject.first.loaded
    yield from (f"It failed the check {check}" for check in subject.failed_checks[:_MAX_LEADS])
    yield from failed_scores(loaded)
    yield from map(_described, _findings(subject))
    yield from (f"Other runs of this task, {_place(row.step)}: {row.evidence}" for row in loaded.contrasts)
    for number, other in enumerate(subject.examples[1:], 2):
        yield from [f"In run {number}: {_described(other.finding)}"] if other.finding else []


def _described(finding: Finding) -> str:
    is_rule = finding.source == "rules"
    fix = None if is_rule or not finding.fix else f"Its fix: {finding.fix}"
    facts = (finding.category, finding.title, finding.detail, finding.evidence, fix)
    return f"{'Rule' if is_rule else 'Review'}, {_place(finding.step)}: " + ": ".join(filter(None, facts))


def _place(step: int | None) -> str:
    return "whole run" if step is None else f"step {step}"


def _diagnosis(subject: Subject, verdict: Verdict) -> Diagnosis:
    """Returns the diagnosis as the model gave it, with the quote as the run has it and the fixes that apply."""
    index, evidence = (0, None) if verdict.category == NO_FAILURE else quoted_run(verdict, subject.runs)
    quoted = subject.examples[index]
    judged = quoted.known.replace(
        source="llm", confidence=verdict.confidence, category=verdict.category, root_cause=verdict.root_cause.strip()
    )
    if others := [example.known.place for example in subject.examples if example is not quoted]:
        judged.other_runs = others
    if verdict.category == NO_FAILURE:
        return judged.replace(step=None, span_id=None, severity=0, evidence=None, fixes=[])
    if cause := " ".join(verdict.cause.split()):
        judged.cause = cause
    setups = [*quoted.loaded.setups(verdict.step), *subject.first.loaded.setups(None)]
    return judged.replace(
        step=verdict.step,
        span_id=quoted.loaded.steps[verdict.step or 0].span_id,
        severity=verdict.severity,
        evidence=evidence,
        fixes=usable_fixes(verdict.fixes, setups),
    )
