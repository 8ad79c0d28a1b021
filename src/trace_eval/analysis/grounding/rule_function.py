"""Defines the SQL function behind the rules `unsupported_value` and `unsupported_change`.

Rules run by default and must raise few false alarms. So this judges only money and long ids, and gives each the benefit
of the doubt.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import msgspec

from trace_eval.analysis.database import Connection, literal
from trace_eval.analysis.grounding import doubt, wording
from trace_eval.analysis.grounding.claims import Claim, claims_in
from trace_eval.analysis.grounding.copies import not_in_sources
from trace_eval.analysis.grounding.derivation import not_derived
from trace_eval.analysis.grounding.source_text import SourceText, shared_text
from trace_eval.analysis.grounding.sources import Sources
from trace_eval.base.numbers import CURRENCY_AFTER, CURRENCY_BEFORE, read_cell
from trace_eval.base.words import any_of

_MOST_STATEMENTS = 200
_MOST_AMOUNTS = 200
_ID = re.compile(r"[A-Za-z]+[-_](?:[A-Z\d]+-)*\d{4,}\w*|(?=\w{5})(?=.*\d.*\d)\d*[A-Z]+\d[A-Z\d]*")
_CALLED_ID = re.compile(rf"(?:#|\b{any_of('id_labels')} )\Z")
# Names of standards, years and placeholders are not record ids.
_NOT_AN_ID = re.compile(
    r"(?:ISO|RFC|CVE|IEC|IEEE|SHA|AES|UTF|PEP|COVID|RSA).*|[A-Za-z]+[-_]?(?:19|20)\d\ds?|\D*(?:0+|12345\d*|123)"
)
_MONEY = rf"(?:{CURRENCY_BEFORE})\PL{{0,2}}\p{{Nd}}|\p{{Nd}}\PL{{0,3}}(?:{CURRENCY_AFTER})"
"""DuckDB uses this pattern to skip the short numbers in a reply that mentions no money."""
_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*\$\d\b(?![.,]\d)[^`\n]*`")


class _Text(msgspec.Struct):
    step: int
    text: str
    is_question: bool


class _Statement(msgspec.Struct):
    step: int
    sources_end: int
    text: str
    amount: str | None
    """This is the amount that a tool was sent, if any. `text` is then what the model said with the call."""


class _Run(msgspec.Struct, dict=True):
    statements: list[_Statement]
    texts: list[_Text]
    setup: list[str]

    @cached_property
    def _read(self) -> list[tuple[_Text, SourceText]]:
        return [(one, SourceText(one.text)) for one in sorted(self.texts, key=lambda one: (one.step, one.text))]

    def sources_before(self, step: int) -> Sources:
        earlier = [pair for pair in self._read if pair[0].step < step]
        question = next((one.text for one, _ in reversed(earlier) if one.is_question), "")
        return Sources([text for _, text in earlier], [shared_text(text) for text in sorted(self.setup)], question)

    def may_give(self, claim: Claim, step: int) -> bool:
        """Return whether the sources before this step may give the value in a way that is not tried."""
        if any(doubt.spells_a_number(one.text) for one in self.texts if one.is_question and one.step < step):
            return True
        return bool(claim.number and doubt.may_be_calculated(claim.number, self.sources_before(step)))


class _Hit(msgspec.Struct):
    step: int
    token: str
    position: int
    is_amount: bool
    may_follow: bool


_RUN = msgspec.json.Decoder(_Run)


def define_unsupported_values(connection: Connection) -> None:
    connection.create_function("_unsupported_values", _unsupported_values, ["VARCHAR"], "VARCHAR")
    connection.execute(f"CREATE MACRO _money_pattern() AS {literal(_MONEY)}")


def _unsupported_values(run_json: str) -> str:
    """Return, as JSON, the first unsupported amount and id in a run's replies, and each such amount sent to a tool."""
    run = _RUN.decode(run_json)
    hits: list[_Hit] = []
    wanted = {"amount", "id"}
    for statement in sorted(run.statements, key=lambda one: (one.step, one.amount or ""))[-_MOST_STATEMENTS:]:
        if statement.amount is not None:
            hits += _in_change(statement, statement.amount, run)
        elif wanted:
            for hit in _in_reply(statement, run, wanted):
                hits.append(hit)
                wanted = wanted - {"amount" if hit.is_amount else "id"}
    return msgspec.json.encode(hits).decode()


def _in_reply(statement: _Statement, run: _Run, wanted: set[str]) -> Iterator[_Hit]:
    reply = _CODE_BLOCK.sub(lambda match: " " * len(match[0]), statement.text)
    claims = claims_in(reply)
    ids = [claim for claim in claims if _is_id(reply, claim)] if "id" in wanted else []
    amounts = [claim for claim in claims if _is_amount(claim)] if "amount" in wanted else []
    if not ids and not amounts:
        return
    sources = run.sources_before(statement.sources_end)
    unknown_ids = (claim for claim in ids if not _is_known_id(claim, sources))
    for claim in (next(unknown_ids, None), _first_unsupported(reply, claims, amounts, sources)):
        if claim:
            may_follow = run.may_give(claim, statement.sources_end)
            yield _Hit(statement.step, reply[claim.start : claim.end], claim.start, claim not in ids, may_follow)


def _in_change(statement: _Statement, amount: str, run: _Run) -> Iterator[_Hit]:
    if (number := read_cell(amount)) and number.value:
        text = f"{statement.text}\n{amount}"
        # A tool reads a point as a decimal point. The model's text may show its arithmetic, but is no source for the
        # amount.
        readings = number.readings if "," in amount else number.readings[:1]
        sent = number._replace(start=len(text) - len(amount), end=len(text), readings=readings, is_money=True)
        shown = [one for one in claims_in(statement.text) if one.number and abs(one.number.value) != abs(sent.value)]
        claim = Claim(amount, sent.start, sent.end, sent)
        sources = run.sources_before(statement.sources_end)
        if _first_unsupported(text, shown, [claim], sources):
            may_follow = doubt.is_in_cents(sent, sources) or run.may_give(claim, statement.sources_end)
            yield _Hit(statement.step, amount, 0, True, may_follow)


def _first_unsupported(text: str, claims: Sequence[Claim], amounts: Sequence[Claim], sources: Sources) -> Claim | None:
    exact = (claim for claim in amounts if not_in_sources(text, [claim], sources) and _is_meant_exactly(text, claim))
    doubted = list(islice(exact, _MOST_AMOUNTS))
    if not doubted:
        return None
    return next((one.claim for one in not_derived(text, claims, doubted, sources, strict=False)), None)


def _is_amount(claim: Claim) -> bool:
    """Return whether the claim is an exact amount of money. Zero and round figures such as $2 million are not."""
    return bool(claim.number and claim.number.is_money and claim.number.value and claim.text[-1].isdigit())


def _is_meant_exactly(reply: str, claim: Claim) -> bool:
    return not any(wording.follows(words, reply, claim.start) for words in (wording.ESTIMATE, wording.EXAMPLE))


def _is_id(reply: str, claim: Claim) -> bool:
    if claim.number:
        is_long = claim.text.isdigit() and len(claim.text) >= (4 if reply.endswith("#", 0, claim.start) else 5)
        looks_so = is_long and not claim.number.is_money and wording.follows(_CALLED_ID, reply, claim.start)
    else:
        looks_so = bool(_ID.fullmatch(claim.text))
    return (
        looks_so and not _NOT_AN_ID.fullmatch(claim.text) and not wording.follows(wording.EXAMPLE, reply, claim.start)
    )


def _is_known_id(claim: Claim, sources: Sources) -> bool:
    """Return whether the sources hold the id or its digits, since a reply may add a prefix or zeros to them."""
    digits = re.search(r"\d{5,}", claim.text)
    return sources.has_code(claim.text) or bool(
        digits and any(map(sources.has_code, (digits[0], digits[0].lstrip("0").zfill(4))))
    )
