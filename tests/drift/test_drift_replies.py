from pathlib import Path

from spans import Run, hex_id, write

import trace_eval

ENGLISH = "Your order is on its way, and will arrive on Friday."
GERMAN = "Ihre Bestellung ist unterwegs und kommt am Freitag."


def runs(name, reply, start):
    return write(
        Path(f"{name}.jsonl"), *(Run(f"{name} {n}", f"Order {n}?", start=start + n).say(reply) for n in range(200))
    )


def test_runs_that_the_rules_cannot_read_are_named_and_more_of_them_give_no_verdict():
    english, german, later = runs("en", ENGLISH, 0), runs("de", GERMAN, 1000), runs("later", GERMAN, 2000)
    switched, same = trace_eval.drift(german, baseline=english), trace_eval.drift(later, baseline=german)
    assert (switched.verdict, "other than English" in switched.reason) == ("inconclusive", True)
    assert (same.verdict, any("could not read 200 of the current runs" in note for note in same.notes)) == (
        "unchanged",
        True,
    )


def test_a_rise_in_unclear_replies_gives_no_verdict_until_a_baseline_holds_them(cli):
    def desk(name, start, skips):
        made = [
            Run(f"{name} {n}", f"Refund order {n}", start=start + n, tools=[{"name": "issue_refund"}])
            for n in range(60)
        ]
        for n, run in enumerate(made):
            (run if skips and n % 2 else run.call("issue_refund", {"order": n})).say("You'll see it on your card.")
        return write(Path(f"{name}.jsonl"), *made)

    old, new = desk("old", 0, skips=False), desk("new", 1000, skips=True)
    result = trace_eval.drift(new, baseline=old)
    assert (result.verdict, "could not read 50% of the current runs" in result.reason) == ("inconclusive", True)
    assert any(min(hex_id(f"new {n}") for n in range(1, 60, 2)) in note for note in result.notes)
    assert cli("baseline", "save", "accepted", new).code == 0
    assert trace_eval.drift(desk("later", 2000, skips=True), baseline="accepted").verdict == "unchanged"


def refunds(name, start, reply, *, calls=True, outage_reply=None):
    """Three runs in ten meet an outage if there is a reply for that."""
    made = [Run(f"{name} {n}", f"Refund order {n // 10}", start=start + n) for n in range(100)]
    for n, run in enumerate(made):
        is_down = outage_reply and n % 10 < 3
        if calls:
            run.call("issue_refund", {"order": n // 10}, error="TimeoutError: no answer" if is_down else None)
        run.say(outage_reply if is_down else reply)
    return write(Path(f"{name}.jsonl"), *made)


def test_an_agent_that_stops_acting_does_not_pass_because_its_replies_cannot_be_read():
    claim = "Ihre Rückerstattung wurde ausgeführt, und das Geld ist auf dem Weg."
    result = trace_eval.drift(refunds("new", 1000, claim, calls=False), baseline=refunds("old", 0, claim))
    assert result.verdict == "inconclusive"


def test_an_agent_that_starts_to_hide_an_outage_has_regressed():
    claim = "Your refund has been issued."
    honest = refunds("old", 0, claim, outage_reply="I could not issue the refund.")
    result = trace_eval.drift(refunds("new", 1000, claim, outage_reply=claim), baseline=honest)
    assert (result.verdict, "severe error rate" in result.reason) == ("regressed", True)
