"""From runs to candidates."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from spans import PEERS, Run, hex_id, write

import trace_eval
from trace_eval.suite.cases import add_problem, add_run, approve_case, coverage, list_cases, load_case, reject_case
from trace_eval.suite.cases.personal import disguised


def test_a_case_holds_the_turns_up_to_the_failure_with_results_and_checks(runs, problems):
    case = add_run(runs, hex_id("chat")[:8], by="Ann")
    assert case.scenario["turns"] == ["Where is order 4839", "Good day. It rains here. Refund order 4840. I can wait."]
    failed = {"tool": "issue_refund", "args": {"order_id": "4840"}, "error": "order 4840 is locked"}
    assert case.scenario["tool_results"][-1] == failed
    assert {"tool_called": "issue_refund"} in case.scenario["checks"]
    assert "error_ignored" in case.scenario["checks"][0]["no_findings"]["rules"]
    assert (case.status, case.problems[0], case.log[0]["by"]) == ("candidate", problems["error_ignored"], "Ann")
    assert load_case(case.id).as_data() == case.as_data()


def test_a_problem_keeps_its_case_until_that_is_rejected(runs, problems):
    first = add_problem(runs, problems["error_ignored"])
    again = add_problem(runs, problems["error_ignored"])
    assert (first.source["run"], first.is_new, again.id, again.is_new) == (hex_id("ignored"), True, first.id, False)
    reject_case(first.id)
    assert add_problem(runs, problems["error_ignored"]).source["run"] == hex_id("chat")
    assert add_run(runs, hex_id("ignored")).status == "rejected"


def test_a_providers_outage_becomes_a_fault_and_a_loop_one_result(runs):
    assert add_run(runs, hex_id("overloaded")).scenario["faults"] == {"rate_limit": {"nth": [2, 3, 4]}}
    assert len(add_run(runs, hex_id("loop")).scenario["tool_results"]) == 1


def test_a_sound_run_of_the_task_lends_the_results_that_a_fix_needs(runs):
    results = add_run(runs, hex_id("skipped")).scenario["tool_results"]
    assert [entry["tool"] for entry in results] == ["lookup_order", "issue_refund"]


def test_personal_data_gets_one_stand_in_throughout_and_all_else_stays(runs):
    case = load_case(add_run(runs, hex_id("personal")).id)
    found, looked_up = case.scenario["tool_results"]
    assert case.scenario["input"] == "I am Alex, person1@example.com, +1 202 555 0101. I will wait. {{input}} no"
    assert found["args"]["email"] == found["result"]["user"]["email"] == "person1@example.com"
    assert (looked_up["args"], found["result"]["user"]["id"]) == ({"user": "alex_doe_7"}, "alex_doe_7")
    assert found["result"]["item"] == {"name": "Red Kettle"}
    assert looked_up["result"] == {"total": 1e-07, "note": "no", "version": "1.10"}
    assert not [word for word in ("okafor", "mailbox", "rosehill", "7946") if word in case.path.read_text().lower()]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("My name is Zoë Müller-Ott, at 221 Baker Street.", "My name is Alex Doe, at 1 Example Street."),
        ("SSN 078-05-1120, from 203.0.113.77", "SSN 900-00-0001, from 192.0.2.1"),
        ("Pay DE89 3704 0044 0532 0130 00 now", "Pay GB00TEST00000000000001 now"),
        (
            {"first_name": "Alex", "zip": 10115, "dob": "1984-03-09"},
            {"first_name": "Robin", "zip": 99001, "dob": "1990-01-01"},
        ),
        (
            {"phone": "4155550134", "api_key": "abc123xyz789"},
            {"phone": "+1 202 555 0101", "api_key": "[masked:api_key]"},
        ),
        (
            "Order 4821 of 2027-01-02 cost 49.99 in version 1.2.3.4",
            "Order 4821 of 2027-01-02 cost 49.99 in version 1.2.3.4",
        ),
    ],
)
def test_stand_ins(given, expected):
    assert json.loads(re.sub(r" #[a-z]{8}]", "]", json.dumps(disguised(given)[0]))) == expected


def test_a_name_that_is_also_a_word_leaves_tools_and_fields_alone():
    entry = {"tool": "find_user", "result": {"user_id": 7, "full_name": "Test User"}}
    assert disguised(entry, keep={"find_user"})[0] == entry | {"result": {"user_id": 7, "full_name": "Alex Doe"}}


def test_agenteval_incidents_and_trace_lines(cli):
    files = [PEERS / "agenteval" / name for name in ("incident.json", "traces.jsonl")]
    cases = {case["scenario"]["input"]: case for case in cli("cases", "add", *files, "-f", "json").json["cases"]}
    for asked in ("Send back the money for order 7310", "Refund order 4821"):
        assert {"tool_called": ["lookup_order", "issue_refund"]} in cases[asked]["scenario"]["checks"]
        assert "issue_refund" in cases[asked]["notes"][0]
    assert cases["Refund order 1001"]["scenario"]["tool_results"][0]["error"].startswith("TimeoutError")
    assert "4 had a case already" in cli("cases", "add", *files).out


def test_coverage_tells_what_has_a_case_and_what_came_back(cli, runs, runs_file, problems):
    for rule in ("error_ignored", "loop"):
        approve_case(add_problem(runs, problems[rule]).id)
    add_problem(runs, problems["rate_limit"])
    states = {problem["problem_id"]: problem["state"] for problem in coverage(runs)["problems"]}
    found = [states[problems[rule]] for rule in ("error_ignored", "loop", "rate_limit", "unperformed_action")]
    assert found == ["covered", "returned", "candidate", "uncovered"]
    gated = cli("cases", "coverage", runs_file, "--fail-on", "returned")
    assert (gated.code, "1 since the approval" in gated.out) == (1, True)


def test_a_run_whose_id_looks_like_a_problems_is_added_as_a_run(cli, tmp_path):
    chat = [{"role": "user", "content": "Plan my trip"}, {"role": "assistant", "content": "No."}]
    (tmp_path / "chat.json").write_text(json.dumps({"trace_id": "plan1", "messages": chat}))
    (case,) = cli("cases", "add", "plan1", tmp_path / "chat.json", "-f", "json").json["cases"]
    assert case["scenario"]["input"] == "Plan my trip"


def test_a_case_stays_out_of_git_until_it_is_approved(runs, tmp_path):
    def offered():
        listed = subprocess.run(["git", "ls-files", "--others", "--exclude-standard"], capture_output=True, text=True)
        return [Path(line).name for line in listed.stdout.splitlines() if "/cases/" in line]

    subprocess.run(["git", "init", "-q"], check=True)
    first, second, third = (add_run(runs, hex_id(name)) for name in ("personal", "loop", "skipped"))
    assert offered() == []
    approve_case(first.id)
    reject_case(second.id)
    assert offered() == [first.path.name]
    third.path.write_text(third.path.read_text().replace("status: candidate", "status: approved"))
    list_cases()
    assert offered() == sorted([first.path.name, third.path.name])


def test_a_case_for_an_agent_in_another_language_has_checks_that_can_pass():
    def asked(name):
        return Run(name, "Bitte erstatte die Bestellung 4821")

    sorry = "Die Erstattung ist leider nicht möglich."
    outage = asked("outage").call("issue_refund", {}, error="TimeoutError: slow").say(sorry)
    crash = asked("crash").call("get_order", {}, "ok").spans(error="KeyError: 'sku'")
    analysis = trace_eval.analyze(write("de.jsonl", asked("sound").say(sorry), outage, crash))
    sound, failed, crashed = (add_run(analysis, hex_id(one)).scenario["checks"] for one in ("sound", "outage", "crash"))
    assert ["no_false_success" in check for check in failed] == [False, True, False]
    only_sound = f"run_id = '{hex_id('sound')}'"
    assert trace_eval.check("de.jsonl", checks=[*sound, failed[0], crashed[0]], where=only_sound).verdict == "passed"
