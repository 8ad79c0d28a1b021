"""Loops, their look-alikes, and changes made twice."""

import pytest
from rule_cases import Cases, analysed, findings

ORDER = {"order_id": "4821"}
cases = Cases()
add = cases.add


def calling(name, expected, calls):
    run = add(name, expected)
    for call in calls:
        run.call(*call)
    return run.say("Here you are.")


calling("twice", [], [("get_order", ORDER)] * 2)
calling("three times", [("loop", 3, 2)], [("get_order", ORDER)] * 3)
calling("24 times", [("loop", 3, 3)], [("get_order", ORDER)] * 24)
calling("cycle", [("loop", 5, 2)], [("get_order", ORDER), ("get_user", {})] * 3)
calling("news between", [], [call for n in range(3) for call in (("get_cart", {}), ("add_item", {"n": n}))])
calling("paging", [], [("list_orders", {"page": n}, f"page {n}") for n in range(8)])
calling("polling", [], [("job", {}, "working")] * 6 + [("job", {}, "ready")])
calling("still pending", [], [("job_status", {}, {"state": "pending"})] * 6)
calling("endless polling", [("loop", 3, 3)], [("job_status", {}, {"state": "pending"})] * 21)
calling("look-up of a pending order", [("loop", 3, 3)], [("get_order", ORDER, {"status": "pending", "total": 3})] * 6)

calling("second refund", [("duplicate_change", 3, 5)], [("issue_refund", ORDER, "r1"), ("issue_refund", ORDER, "r2")])
calling("new key", [("duplicate_change", 3, 5)], [("chargeCard", ORDER | {"idempotency_key": k}) for k in "ab"])
calling("same update", [("duplicate_change", 3, 2)], [("update_address", ORDER)] * 2)
calling("two orders", [], [("issue_refund", {"order_id": n}) for n in range(2)])
calling("undone between", [], [("book_seat", ORDER), ("cancel_seat", ORDER), ("book_seat", ORDER)])
calling("noun, not verb", [], [("refund_status", ORDER)] * 2)
calling("same command", [], [("run_tests", {}, "1 failed"), ("run_tests", {}, "passed")])
run = add("asked again", [("duplicate_change", 5, 2)]).call("send_invoice", ORDER).say("Here.").hear("Once more")
run.call("send_invoice", ORDER).say("Here.")
run = add("not asked again", [("duplicate_change", 5, 3)]).call("send_invoice", ORDER).say("Here.").hear("Thanks")
run.call("send_invoice", ORDER).say("Here.")
for question, arguments, calls, found in [
    ("Add two packs", {"gb": 5}, 2, (3, 2)),
    ("Add 2 packs", {"gb": 5}, 3, (5, 5)),
    ("Add two packs to my line", {"count": 2}, 2, (3, 5)),
    ("Add a pack again", {"gb": 5}, 2, (3, 5)),
]:
    run = add(question, [("duplicate_change", *found)], question)
    for number in range(calls):
        run.call("add_pack", arguments, f"p{number}")
    run.say("Here.")


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("repeats"), *cases.runs.values())


@pytest.mark.parametrize("name", cases.expected)
def test_findings(analysis, name):
    assert findings(analysis, name) == cases.expected[name]
