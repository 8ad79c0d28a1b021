"""The search for a number's source never raises."""

import random

from trace_eval.analysis.grounding.claims import claims_in
from trace_eval.analysis.grounding.copies import not_in_sources
from trace_eval.analysis.grounding.derivation import not_derived
from trace_eval.analysis.grounding.source_text import SourceText
from trace_eval.analysis.grounding.sources import Sources


def test_any_reply_can_be_held_against_any_source():
    rng = random.Random(0)
    pieces = [
        *"0125.,-()$€%+*/=|\n}",
        " ",
        " ",
        "1e308",
        "1e-320",
        "000",
        "about ",
        '"qty":',
        "total ",
        "9" * 400,
        "５",
    ]
    for _ in range(1500):
        reply, source = ("".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(2))
        claims, sources = claims_in(reply), Sources([SourceText(source)], question=source)
        absent = not_in_sources(reply, claims, sources)
        assert {one.claim for one in not_derived(reply, claims, absent, sources, strict=True)} <= set(absent)
