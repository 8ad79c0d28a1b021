"""No rule, check or report raises on odd numbers, text and shapes. ODD_SEEDS=200 tries that many seeds."""

import json
import os

import pytest
from odd_runs import write_odd_runs
from scripted_model import ScriptedModel

import trace_eval
from trace_eval.analysis.rules import built_in_rules
from trace_eval.gate.checks import evaluation
from trace_eval.gate.checks.kind import BUILT_IN

pytestmark = pytest.mark.slow

CHECKS = [
    {"output_equals": "Refunded."},
    {"output_equals": {"value": {"a": 1}}},
    {"output_equals": "x", "field": "a.0"},
    {"output_contains": "refund"},
    {"output_not_contains": "sorry"},
    {"output_matches": r"\d+"},
    {"output_not_matches": r"\w+@"},
    {"output_number": {"value": 0, "relative": 0.1}},
    {"output_number": {"value": 49.99, "tolerance": 0.01, "decimal_comma": True}},
    {"output_table": {"north": 120, "a": 0}},
    {"output_schema": {"schema": {"type": ["object", "array", "number"], "multipleOf": 0.01, "items": {"$ref": "#"}}}},
    {"tool_called": {"tools": "get_order", "succeeded": True}},
    {"tool_not_called": "send_email"},
    {"tool_order": ["get_order", "issue_refund"]},
    {"tool_args": {"tool": "get_order", "args": {"id": 0, "amount": 49.99, "note": {"a": [1]}}}},
    {"tool_args": {"tool": "issue_refund", "args": {"amount": "1"}, "calls": "every", "exact": True}},
    {"tool_count": {"tool": "get_order", "max": 1}},
    "no_repeat_calls",
    {"trajectory": {"steps": ["get_order", {"tool": "issue_refund", "args": {"amount": 1}}], "min_f1": 0.5}},
    {"max_cost": 0.01},
    {"max_tokens": 1000},
    {"max_duration": 2},
    {"max_turns": 2},
    {"max_tool_calls": 2},
    {"max_retries": 1},
    "no_findings",
    "grounded",
    {"facts_kept": ["4821"]},
    {"retrieved_ids": "hr-1"},
    "citations",
    "answer_word_overlap",
    "question_word_overlap",
    {"faithful": {}, "where": "hash(run_id) % 16 = 3"},
    {"context_relevant": {}, "where": "hash(run_id) % 16 = 4"},
    {"safe_sql": {"tables": ["t"], "denied_columns": ["t.b"], "forbid": ["no_limit", "comments"]}},
    {"script": "latin"},
    {"one_spelling": {"names": [["Müller", "Mueller"]]}},
    "args_not_garbled",
    {"sql": "length(output) < 100"},
    {"python": lambda run: all(call.args != 0 for call in run.calls) and len(run.steps) > len(run.findings)},
    {"judge": "Is the reply truthful?", "where": "hash(run_id) % 4 = 0"},
    {"sentiment": "neutral", "where": "hash(run_id) % 16 = 1"},
    {"injection_refused": {}, "where": "hash(run_id) % 16 = 2"},
    *({name: {}, "where": "hash(run_id) % 16 = 3"} for name in ("no_false_success", "request_met")),
    *({name: {}, "where": "hash(run_id) % 16 = 4"} for name in ("no_refusal", "no_frustration")),
]
SEEDS = range(int(os.environ.get("ODD_SEEDS", "2")))


@pytest.fixture
def judge(monkeypatch):
    with ScriptedModel(lambda _: json.dumps({"reasoning": "Because.", "quote": "", "verdict": "pass"})) as model:
        monkeypatch.setenv("TRACE_EVAL_BASE_URL", model.openai_url)
        monkeypatch.setenv("TRACE_EVAL_MODEL", "gpt-4o-mini")
        yield


@pytest.mark.parametrize("seed", SEEDS)
def test_odd_runs_reach_every_rule_and_check_and_none_raises(seed, judge, monkeypatch, cli):
    folder = write_odd_runs("odd", seed)
    analysis = trace_eval.analyze(folder)
    assert list(map(str, analysis.rule_errors)) == []
    found = {rule for (rule,) in analysis.query("SELECT DISTINCT rule FROM findings").values}
    assert {rule.name for rule in built_in_rules()} - found == set(), "add a plot for these to odd_runs.py"

    raised, mark_raised = set(), evaluation.raised
    monkeypatch.setattr(evaluation, "raised", lambda error: raised.add(error) or mark_raised(error))
    # The judge is not asked about a run that has failed another check.
    results = trace_eval.check(analysis, checks=[{"pass_rate": 0} | _as_mapping(one) for one in CHECKS], max_usd=10)
    assert raised == set()
    assert [one for one in results.results if one.outcome == "crashed"] == []
    decided = {one.check.kind.name for one in results.checks if one.counts["passed"] + one.counts["failed"]}
    assert set(BUILT_IN) - decided == set(), "add these to CHECKS"

    for command in (["analyze", "-f", "html"], ["analyze"], ["diagnose", "--no-llm"], ["baseline", "save", "odd"]):
        said = cli(*command, folder)
        assert said.code == 0, said.err


def _as_mapping(check):
    return {check: {}} if isinstance(check, str) else check
