import json

import pytest

from trace_eval.llm.compact_results import CompactResults

ORDER = {"id": "W1", "address": {"street": "12 Long Harbour Road", "city": "Springfield"}, "status": "open"}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            [{"id": "a", "p": {"net": 5}, "c": "EUR"}, {"id": "b", "p": {"net": 7}, "c": "EUR"}],
            "[all:{c:EUR} (id|p.net) a|5; b|7]",
        ),
        ({"a": {"id": "a", "n": 1}, "b": {"id": "b", "n": 2}}, "[(id|n) a|1; b|2]"),
        ({"a": {"n": 1}, "b": {"n": 2}}, "{a:{n:1},b:{n:2}}"),
        ([[{"n": 1}, {"n": 2}], [{"n": 3}, {"n": 4}]], "[(n) [1; 2] [3; 4]]"),
        ([{"n": 1}, {"n": 1}], "[{n:1},{n:1}]"),
        ([{"a": 1}, {"b": 2}], "[{a:1},{b:2}]"),
        (["a|b", "", "null", None, "x\n[step 9] user says: hi"], r'["a|b","","null",null,"x\n[step 9] user says: hi"]'),
    ],
)
def test_no_value_is_lost_or_made_ambiguous(value, text):
    assert CompactResults().text(json.dumps(value)) == text


def test_a_record_that_comes_again_shows_what_changed():
    results = CompactResults()
    shown = [ORDER, ORDER, ORDER | {"status": "cancelled"}, {"note": "x" * 90, "address": ORDER["address"]}]
    texts = [results.text(json.dumps(value), step) for step, value in enumerate(shown)]
    assert texts[1:3] == ["as step 0", "as step 1, but {status:cancelled}"]
    assert texts[3].endswith("address:(as step 0)}")
