"""Fixes, tried by replay."""

import pytest
from broken_rules import write_raising_rule
from scripted_model import Reply
from spans import hex_id

import trace_eval
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.replay import verify_fixes
from trace_eval.replay.tally import Tally, label


def verified(runs, *additions, **options):
    result = trace_eval.diagnose(runs, run=hex_id("ignored"), llm=False)
    fix = result["diagnoses"][0]["fixes"][0]
    result["diagnoses"][0]["fixes"] = [fix.replace(after=f"{fix.before}\n{text}") for text in additions]
    verify_fixes(runs, result, trials=4, **options)
    return [fix["verification"] for fix in result["diagnoses"][0]["fixes"]]


def test_a_real_fix_is_verified_and_no_other(runs, model):
    real, useless, harmful, astray = verified(
        runs, "If a tool returns an error, say so.", "Be careful.", "Refuse everything.", "Check stock."
    )
    assert real["summary"] == "failed 4 of 4 before, 0 of 4 after, no healthy run broken (2 tried)"
    assert [one["label"] for one in (real, useless, harmful, astray)] == ["verified", "refuted", "refuted", "untested"]
    assert useless["after"] == {"failed": 4, "judged": 4, "unjudged": 0}
    assert "2 of 2 healthy runs broken (no longer calls issue_refund)" in harmful["summary"]
    assert astray["after"] == {"failed": 0, "judged": 0, "unjudged": 4}


def test_a_failure_that_does_not_come_back_verifies_nothing(runs, model):
    model.script = lambda conversation: "Sorry, I was unable to refund it."
    (tried,) = verified(runs, "Be careful.")
    assert (tried["label"], len(model.requests)) == ("untested", 4)
    assert "failed only 0 of 4" in tried["summary"]


def test_a_replay_on_which_a_rule_raised_clears_no_fix(cli, runs_file, model):
    write_raising_rule("CASE WHEN origin = 'replay' THEN error('poisoned') ELSE true END")
    command = ["replay", hex_id("ignored"), runs_file, "-f", "json"]
    same, edited = cli(*command), cli(*command, "--add", "If a tool returns an error, say so.")
    assert [(one.code, one.json["replays"][0]["verdict"]) for one in (same, edited)] == [
        (0, "failed"),
        (3, "inconclusive"),
    ]
    assert "the rule fragile could not run" in edited.json["replays"][0]["reason"]

    said = cli("diagnose", runs_file, "--run", hex_id("ignored"), "--no-llm", "--verify", "--trials", 3, "-f", "json")
    assert (said.code, said.json["rule_errors"][0]["rules"]) == (3, ["fragile"])
    assert "verified" not in {fix["verification"]["label"] for fix in said.json["diagnoses"][0]["fixes"]}


def test_the_budget_holds(runs, model):
    (tried,) = verified(runs, "If a tool returns an error, say so.", max_usd=0.0001)
    assert (tried["label"], model.requests) == ("untested", [])
    assert "Raise --max-usd" in tried["summary"]


def test_the_command_labels_every_fix_and_keeps_the_labels(cli, runs, runs_file, model):
    (problem,) = [row["problem_id"] for row in runs.records("FROM problems WHERE category = 'loop.repeated_call'")]
    command = ["diagnose", runs_file, "--problem", problem, "--no-llm"]
    outcome = cli(*command, "--verify", "--trials", 3)
    assert outcome.code == 0
    assert "verified: failed 3 of 3 before, 0 of 3 after" in outcome.out
    assert "refuted: failed 3 of 3 before, 3 of 3 after" in outcome.out
    assert "without token counts" in cli("analyze", "--origin", "replay").out
    assert "without token counts" not in cli("doctor").out

    model.script = lambda conversation: Reply("invalid key", status=401)
    assert (cli(*command, "--verify").code, cli(*command).code) == (3, 0)
    kept = StoredDiagnoses().of_problem(problem)[0].diagnosis.fixes
    assert [fix["verification"]["label"] for fix in kept][:2] == ["verified", "refuted"]


@pytest.mark.parametrize(
    ("before", "after", "healthy", "expected"),
    [
        ((9, 10), (0, 10), (0, 5), "verified"),
        ((9, 10), (2, 10), (0, 0), "verified"),
        ((9, 10), (4, 10), (0, 5), "untested"),
        ((9, 10), (6, 10), (0, 5), "refuted"),
        ((9, 10), (0, 10), (1, 5), "refuted"),
        ((3, 10), (0, 10), (0, 5), "untested"),
        ((9, 10), (0, 4, 6), (0, 5), "untested"),
        ((9, 10), (0, 10), (0, 1, 4), "untested"),
        ((0, 0), (0, 0), (0, 0), "untested"),
    ],
)
def test_labels(before, after, healthy, expected):
    assert label(Tally(*before), Tally(*after), Tally(*healthy)) == expected
