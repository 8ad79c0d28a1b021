"""Implements the `grounded` check, which compares an answer with everything that the agent was given."""

from collections.abc import Sequence
from itertools import islice

from trace_eval.analysis.database import query_text
from trace_eval.analysis.grounding import wording
from trace_eval.analysis.grounding.claims import Claim, claims_in
from trace_eval.analysis.grounding.copies import at_stated_scale, is_all_copied, not_in_sources
from trace_eval.analysis.grounding.derivation import Unsupported, not_derived
from trace_eval.analysis.grounding.source_text import SourceText, shared_text
from trace_eval.analysis.grounding.sources import Sources
from trace_eval.gate.checks.outcomes import Mark, failed_unless, listed, passed_unless, unmeasurable
from trace_eval.gate.checks.subject import CUT_MARK, Subject
from trace_eval.spans.messages import decode_messages, labelled_texts

# Only recent turns count. If all traffic shared one session id, a slow search would find any number somewhere.
_EARLIER_RUNS = 50
_EARLIER_REPLIES = 20
_MOST_REPORTED = 50


def mark_grounded(subject: Subject, allow: Sequence[str], *, arithmetic: bool) -> Mark:
    said = subject.said
    read = subject.evidence.sources.get(subject.run_ids[-1], (None,))[0] if subject.runs else None
    if is_all_copied(said, "\n".join(read or ())) or not (claims := claims_in(said)):
        return passed_unless(subject.said_gap)
    sources = _sources(subject, allow)
    claims = [at_stated_scale(claim, sources) for claim in claims]
    left = _unsupported(said, claims, sources, arithmetic)
    if left and arithmetic and (worked_out := _sound_earlier_replies(subject, sources)):
        sources = Sources([*sources.texts, *worked_out], sources.setup, sources.question)
        still_absent = not_in_sources(said, [one.claim for one in left], sources)
        left = left if len(left) == len(still_absent) else _unsupported(said, claims, sources, arithmetic)
    if not left:
        return passed_unless(subject.said_gap)
    if wrong := list(dict.fromkeys(one.claim.text for one in left if not one.may_follow)):
        is_cut = any(CUT_MARK in source.text for source in (*sources.texts, *sources.setup))
        gap = subject.content_gap or ("a tool's result is not on record in full" if is_cut else None)
        return failed_unless(gap, f"in no input or tool result: {listed(wrong)}", wrong)
    totals = listed([one.claim.text for one in left])
    return unmeasurable(f"the answer does not show how it got {totals}, and among so many numbers some sum always fits")


def _unsupported(said: str, claims: Sequence[Claim], sources: Sources, arithmetic: bool) -> list[Unsupported]:
    doubted = [
        claim
        for claim in not_in_sources(said, claims, sources)
        if claim.number or not wording.follows(wording.EXAMPLE, said, claim.start)
    ]
    if arithmetic and doubted:
        return list(islice(not_derived(said, claims, doubted, sources, strict=True), _MOST_REPORTED))
    return [Unsupported(claim, may_follow=False) for claim in doubted[:_MOST_REPORTED]]


def _sound_earlier_replies(subject: Subject, sources: Sources) -> list[SourceText]:
    """Returns the numbers that earlier replies of the run derived correctly. The last answer may repeat them."""
    if subject.is_session:
        return []
    by_run = subject.evidence.lookup(query_text("checks/earlier_replies"))
    replies = [reply for run_id in subject.run_ids for reply in by_run.get(run_id, ())]
    sound: list[SourceText] = []
    for reply in replies[-_EARLIER_REPLIES:]:
        known = Sources([*sources.texts, *sound], sources.setup, sources.question)
        claims = [at_stated_scale(claim, known) for claim in claims_in(reply)]
        left = {one.claim for one in _unsupported(reply, claims, known, arithmetic=True)}
        if len(left) < _MOST_REPORTED:
            worked_out = [claim for claim in not_in_sources(reply, claims, known) if claim.number and claim not in left]
            sound += [SourceText(reply[claim.start : claim.end]) for claim in worked_out]
    return sound


def _sources(subject: Subject, allow: Sequence[str]) -> Sources:
    """Collects everything that the agent was given, including in earlier turns of its session."""
    evidence, runs = subject.evidence, subject.runs
    if runs and (turn := runs[0].turn):
        runs = [*evidence.sessions[runs[0].session_id or ""][max(turn - _EARLIER_RUNS, 0) : turn], *runs]
    texts, hashes = [subject.input], []
    for run in runs:
        read, history, setup = evidence.sources.get(run.run_id) or (None, None, "")
        # The history of a later turn holds the very answers that are being checked.
        earlier = decode_messages(history if run is subject.runs[0] else None)
        texts += [run.input, *(text for _, text in labelled_texts(earlier)), *(read or ())]
        hashes += setup.split()
    return Sources(
        [SourceText(text) for text in dict.fromkeys([*texts, *allow]) if text],
        [shared_text(text) for text in map(evidence.texts.get, dict.fromkeys(hashes)) if text],
        subject.input or "",
    )
