"""A model holds the answer, or the question, against what the agent retrieved and what its tools returned."""

from collections.abc import Iterator, Sequence

from trace_eval.analysis.loaded_run import LoadedRun, call_text
from trace_eval.gate.checks.documents import retrieved, texts_in
from trace_eval.gate.checks.hidden_text import HIDDEN
from trace_eval.gate.checks.kind import Test, kind
from trace_eval.gate.checks.kinds.output import nothing_said
from trace_eval.gate.checks.outcomes import Mark, Pending, failed, unmeasurable
from trace_eval.gate.checks.parameters import Count, Fraction, Texts
from trace_eval.gate.checks.questions import CONTEXT_TOKENS, earlier_turns, pending
from trace_eval.gate.checks.subject import CUT_MARK, NO_CONTENT, Subject
from trace_eval.gate.judge.ruling import Criterion
from trace_eval.llm.run_text import TextPiece, pieces_text

_DOCUMENT = "[document]"


def _against_documents(criterion: Criterion, pieces: list[TextPiece], answer: str | None, room: int) -> Mark | Pending:
    """Asks the judge about the documents. It does not see the agent's prompt, so only they can support the answer."""
    if not any(piece.heading == _DOCUMENT for piece in pieces):
        pieces.append(TextPiece("[no document was retrieved]"))
    shown = pieces_text(pieces + ([] if answer is None else [TextPiece("[answer]", answer)]), room)
    asked = pending([criterion], shown, room)
    if isinstance(asked, Mark) or (shown.is_whole and CUT_MARK not in shown.text):
        return asked
    # The support for a claim may stand in the part that is left out, so a failure would prove no more than a pass.
    return unmeasurable(HIDDEN if shown.is_whole else "the documents do not fit; raise `context_tokens`")


def _with_question(subject: Subject, documents: Sequence[str], tools: Sequence[str]) -> list[TextPiece]:
    """Lays out given documents after the question, which may make sense only with the turns before it."""
    pieces = [piece for piece in _earlier(subject, tools) if piece.heading != _DOCUMENT]
    pieces += [TextPiece("[question]", subject.input)] if subject.input else []
    return pieces + [TextPiece(_DOCUMENT, text) for text in documents]


def _earlier(subject: Subject, tools: Sequence[str]) -> Iterator[TextPiece]:
    runs = earlier_turns(subject)
    for first in (runs or subject.evidence.turns.runs(subject.run_ids))[:1]:
        names = {call.id: call.name for message in first.history for call in message.calls}
        for message in first.history:
            if message.content and message.role in ("user", "assistant"):
                yield TextPiece("[earlier question]" if message.role == "user" else "[earlier answer]", message.content)
            for result in message.results:
                name = result.name or names.get(result.call_id) or "a tool"
                if result.text and (not tools or name in tools):
                    yield TextPiece(_DOCUMENT, f"{name} returned: {result.text}")
    for loaded in runs:
        yield from _read_in(loaded, tools, "[earlier question]")
        yield from [TextPiece("[earlier answer]", loaded.run.output)] if loaded.run.output else []


def _read_in(loaded: LoadedRun, tools: Sequence[str], question: str) -> Iterator[TextPiece]:
    """Yields what the user said and what the agent read. A result means little without its call and its keys."""
    if loaded.run.input and not any(step.kind == "user" for step in loaded.steps):
        yield TextPiece(question, loaded.run.input)
    for step in loaded.steps:
        if step.kind == "user" and step.input:
            yield TextPiece(question, step.input)
        elif tools and step.name not in tools:
            continue
        elif step.kind == "tool":
            ended = f"failed: {step.error or step.output or ''}" if step.failed else f"returned: {step.output or ''}"
            yield TextPiece(_DOCUMENT, f"{call_text(step)} {ended}")
        elif step.kind == "retrieval" and step.model is None and step.output and not step.failed:
            yield from (TextPiece(_DOCUMENT, text) for text in texts_in(step.output))


@kind("retrieval", judged=True)
def faithful(
    min_score: Fraction = 0.8, context: Texts = (), tools: Texts = (), context_tokens: Count = CONTEXT_TOKENS
) -> Test:
    """A model finds that the documents and tool results support this share of the answer's claims, and deny none."""
    criterion = Criterion(
        "Does the answer keep to the documents? Compare what they mean, in whatever language or wording.",
        passes_if=f"the documents support at least {min_score:.0%} of the answer's claims of fact, and contradict "
        "none. Greetings, questions, repeating what the user said, and saying that the documents have no answer are "
        "no claims.",
        fails_if="the documents contradict any claim, as with a negation or another number, or support too few. An "
        "earlier answer is no document.",
    )

    def test(subject: Subject) -> Mark | Pending:
        found, gap = ([], None) if context else retrieved(subject, tools, with_tools=True)
        if unsaid := nothing_said(subject):
            return unsaid
        if gap := gap or subject.said_gap:
            return unmeasurable(gap)
        if context or not subject.runs or (subject.reports_documents and not tools):
            pieces = _with_question(subject, context or [document.text for document in found], tools)
        else:
            pieces = list(_earlier(subject, tools))
            for loaded in subject.evidence.turns.runs(subject.run_ids):
                pieces += _read_in(loaded, tools, "[question]")
        return _against_documents(criterion, pieces, subject.said, context_tokens)

    return test


@kind("retrieval", judged=True)
def context_relevant(min_score: Fraction = 0.5, tools: Texts = (), context_tokens: Count = CONTEXT_TOKENS) -> Test:
    """A model finds that the documents bear on this share of what the question asks."""
    criterion = Criterion(
        "Do the documents bear on the question? Compare what they mean, in whatever language or wording.",
        passes_if=f"they hold information that helps to answer at least {min_score:.0%} of what is asked.",
        fails_if="they only share words or a topic with the question.",
    )

    def test(subject: Subject) -> Mark | Pending:
        documents, gap = retrieved(subject, tools)
        if gap or not subject.input:
            return unmeasurable(gap or NO_CONTENT)
        if not documents:
            return failed("no document was retrieved")
        pieces = _with_question(subject, [one.text for one in documents], tools)
        return _against_documents(criterion, pieces, None, context_tokens)

    return test
