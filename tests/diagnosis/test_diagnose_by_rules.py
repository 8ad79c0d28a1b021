"""Diagnoses with no model: the command, the Python API and the kept results."""

import pytest
from diagnosed_runs import CLAIM, PROMPT, TOOLS, shop_run
from spans import RECORDINGS, hex_id, write

import trace_eval
from trace_eval.analysis.agent_setup import Setup
from trace_eval.analysis.loaded_run import load_runs
from trace_eval.diagnosis.api import diagnose_failures
from trace_eval.diagnosis.results import Fix
from trace_eval.diagnosis.setup_edits import addition, with_fix


def test_a_rule_gives_cause_quote_and_fixes(shop):
    (diagnosis,) = trace_eval.diagnose(shop, run=hex_id("ignored")[:8])["diagnoses"]
    assert (diagnosis["step"], diagnosis["span_id"], diagnosis["evidence"]) == (5, hex_id("s4", 16), CLAIM)
    assert (diagnosis["category"], diagnosis["source"]) == ("tool_misinterpretation.error_ignored", "rules")
    assert "At step 4, issue_refund failed with “order 4821 is locked”" in diagnosis["root_cause"]
    assert "does not say what to do when a tool fails" in diagnosis["root_cause"]
    prompt_fix, tool_fix = diagnosis["fixes"][:2]
    assert prompt_fix["before"] == "Look an order up before you refund it."
    assert prompt_fix["after"].startswith(prompt_fix["before"] + "\nIf a tool returns an error")
    assert (tool_fix["tool"], tool_fix["before"]) == ("issue_refund", 'Says "ok" when done.')


def test_every_quote_and_every_before_really_occurs(shop):
    diagnoses = trace_eval.diagnose(shop)["diagnoses"]
    loaded_runs = load_runs(shop, [one["run_id"] for one in diagnoses])
    assert {"loop.repeated_call", "tool_misinterpretation.error_ignored"} <= {one["category"] for one in diagnoses}
    for one in diagnoses:
        assert any(one["evidence"] in text for text in loaded_runs[one["run_id"]].quotable(one["step"]))
        assert one["fixes"]
        for fix in one["fixes"]:
            described = "".join(tool["description"] for tool in TOOLS if tool["name"] == fix["tool"])
            assert fix["before"] in {"system_prompt": PROMPT, "tool_definition": described, "code": ""}[fix["target"]]


@pytest.mark.parametrize(
    "text", ["One.\nTwo.\n", "Be kind.\n-\nBe kind.", "x" * 500, "Go on. " * 90 + "End.", "a\n\na\n\na"]
)
def test_an_addition_lands_at_the_end(text):
    before, after = addition(text, "New.")
    edited = with_fix(Setup(text), Fix(target="system_prompt", tool=None, before=before, after=after, confidence=1))
    assert edited.prompt.rstrip() == f"{text.rstrip()}\nNew."


def test_a_healthy_run_has_no_failure(shop):
    (diagnosis,) = trace_eval.diagnose(shop, run=hex_id("healthy"))["diagnoses"]
    assert (diagnosis["category"], diagnosis["severity"], diagnosis["fixes"]) == ("none", 0, [])
    assert diagnosis["root_cause"].startswith("No failure")


def test_a_run_without_content_is_not_called_healthy_or_sent():
    spans = RECORDINGS / "openinference-openai-no-content" / "spans.otlp.jsonl"
    analysis = trace_eval.analyze(spans)
    run = analysis.records("SELECT run_id FROM runs")[0]["run_id"]
    result = trace_eval.diagnose(analysis, run=run, base_url="http://127.0.0.1:1/v1", model="any")
    assert "recorded without" in result["diagnoses"][0]["root_cause"]
    assert "no model was asked" in result["diagnoses"][0]["note"]


def test_a_failed_scenario_is_never_no_failure(shop):
    failed = {hex_id("healthy"): ["output_contains: unable"], hex_id("loop"): ["max_tool_calls: 3"]}
    diagnoses = diagnose_failures(shop, failed)
    assert diagnoses[hex_id("loop")]["category"] == "loop.repeated_call"
    assert diagnoses[hex_id("healthy")]["category"] == "unexplained.scored_failed"
    assert "output_contains: unable" in diagnoses[hex_id("healthy")]["root_cause"]


def test_the_command_with_no_key(cli, shop_file):
    text = cli("diagnose", shop_file)
    assert text.code == 0
    assert "+ If a tool returns an error" in text.out
    assert "ANTHROPIC_API_KEY" in text.err
    assert max(len(line) for line in text.out.splitlines() if "trace-eval show" not in line) <= 80

    result = cli("diagnose", shop_file, "--no-llm", "--format", "json", "--top", 1)
    first = result.json["diagnoses"][0]
    assert (result.err, result.json["schema_version"], len(result.json["problems"])) == ("", 1, 1)
    assert result.json["summary"]["problems_left_out"] > 0
    assert "No model has read 5 of 5 runs" in text.out and "trace-eval review" in text.out

    named = cli("diagnose", shop_file, "--problem", first["problem_id"][:6], "-f", "json").json
    assert named["diagnoses"] == result.json["diagnoses"]
    assert (
        cli("diagnose", shop_file, "--problem", "nothing").code == cli("diagnose", shop_file, "--run", "zz").code == 2
    )
    assert cli("diagnose", shop_file, "--where", "false").code == 3

    together = cli("analyze", shop_file, "--diagnose", "--fail-on", 4, "-f", "json")
    assert (together.code, together.json["diagnoses"][0]) == (1, first)
    assert "+ If a tool returns an error" in cli("analyze", shop_file, "--diagnose").out


def test_a_muted_problem_is_diagnosed_only_when_named(cli, shop_file):
    muted = trace_eval.diagnose(shop_file)["problems"][0]["problem_id"]
    assert cli("problems", "mute", muted, shop_file).code == 0
    assert muted not in {one["problem_id"] for one in trace_eval.diagnose(shop_file)["diagnoses"]}
    assert {one["problem_id"] for one in trace_eval.diagnose(shop_file, problem=muted)["diagnoses"]} == {muted}


def test_errors_that_differ_in_an_order_number_get_one_diagnosis():
    errors = ["order 4821 is locked", "order 977 is locked", "HTTP 429 from upstream", "HTTP 500 from upstream"]
    runs = [
        shop_run(error).call("issue_refund", {"order_id": "4821"}, error=error).say("Sorry, I could not do that.")
        for error in errors
    ]
    result = trace_eval.diagnose(write("errors.jsonl", *runs), samples=1)
    assert sorted(problem["runs"] for problem in result["problems"]) == [1, 1, 2]
    assert len(result["diagnoses"]) == 3
