"""How calls and runs ended. Only a failure is a fault of the tool, the model or the agent."""

import pytest
from spans import AGENT, Run, chat, hex_id, span, write

import trace_eval

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
ARTICLE = "the server could not give you the page. Here is what to do about it."
RESULTS = {
    "exit code in a tag": ("run_shell", "<returncode>2</returncode>\n<output>\nno such file\n</output>", "failed"),
    "exit code in the last line": ("run_shell", "3 failed\n[Command finished with exit code 1]", "failed"),
    "exit code in a field": ("run_shell", {"stdout": "", "stderr": "denied", "exitCode": 126}, "failed"),
    "success that prints an error": ("run_shell", "<returncode>0</returncode>\nError: in an old log", "ok"),
    "decline": ("charge_card", {"status": "declined", "amount": 12}, "failed"),
    "decline that was looked up": ("get_payment", {"status": "declined", "amount": 12}, "ok"),
    "HTTP status": ("post_order", {"status_code": 503, "body": "later"}, "failed"),
    "HTTP success": ("post_order", {"status_code": 201, "body": "made"}, "ok"),
    "a report about errors": ("get_metrics", "Error rate is 2% today", "ok"),
    "nested HTTP status": ("put_object", {"ResponseMetadata": {"HTTPStatusCode": 403}}, "failed"),
    "error under other names": ("send", {"errcode": 40001, "errmsg": "invalid credential"}, "failed"),
    "error code of zero": ("send", {"errcode": 0, "errmsg": "sent"}, "ok"),
    "list of errors": ("create_lead", [{"errorCode": "INVALID_FIELD", "message": "No such column"}], "failed"),
    "list of records": ("send_all", [{"error": "bounced", "to": "a"}, {"error": None, "to": "b"}], "ok"),
    "wrapped exception": ("run_sql", "(sqlite3.OperationalError) no such table: x", "failed"),
    "error of a client": ("call_api", "Client error '404 Not Found' for url 'https://shop.example'", "failed"),
    "result code": ("charge_card", {"resultCode": "Refused", "refusalReason": "No balance"}, "failed"),
    "deed not done": ("issue_refund", {"refunded": False, "reason": "card expired"}, "failed"),
    "field of a new record": ("create_order", {"id": 7, "total": 5, "paid": False}, "ok"),
    "meant to reject": ("reject_expense", {"id": 1, "status": "rejected"}, "ok"),
    "says that it worked": ("decide", {"id": 1, "status": "denied", "success": True}, "ok"),
    # The argument of each call is the name of its case, so this one asks for the state that it gets.
    "declined": ("set_decision", {"id": 1, "status": "declined"}, "ok"),
    "failed job that was looked up": ("get_job", {"id": "j1", "status": "failed", "error": "OOM"}, "ok"),
    "look-up that failed": ("get_job", {"job": "j1", "error": "not found"}, "failed"),
    "lines of a log": ("search_logs", "ERROR 2026-01-02 db timeout\nINFO 2026-01-02 ok", "ok"),
    "exit code in a file": ("read_file", "build.log:\nProcess exited with code 1", "ok"),
    "a page that was found": ("web_search", f"Error 404: {ARTICLE}", "ok"),
    "a page on the 503 asked about": ("searchDocs", f"HTTP 503 explained: {ARTICLE}", "ok"),
    "a search that is down": ("web_search", f"Error 503: {ARTICLE}", "failed"),
    "a search with no index": ("web_search", "Error 404: no such index", "failed"),
    "a page that is missing": ("fetch_page", f"Error 404: {ARTICLE}", "failed"),
    "a proxy's error page": ("issue_refund", "<html><head><title>502 Bad Gateway</title></head></html>", "failed"),
    "a page with a number": ("fetch_page", "<html><title>500 recipes for two</title></html>", "ok"),
    "a mutation's errors": (
        "refund",
        {"data": {"make": {"refund": None, "userErrors": [{"message": "No"}]}}},
        "failed",
    ),
    "a mutation with none": ("refund", {"data": {"make": {"refund": {"id": 1}, "userErrors": []}}}, "ok"),
    "a tally of tests": ("bash", "FAILED test_a.py::test_x\n=== 2 failed, 10 passed in 0.4s ===", "failed"),
    "a clean tally": ("bash", "Tests: 0 failed, 10 passed", "ok"),
    "a closing diagnostic": ("bash", " ! [rejected] main\nerror: failed to push some refs\nhint: Pull.", "failed"),
    "a diagnostic in a file": ("read_file", "build.log:\nerror: no such target", "ok"),
    "a person said no": ("issue_refund", "The user rejected the tool call.", "cancelled"),
    "waiting": ("issue_refund", {"status": "pending_approval"}, "paused"),
}
CLAIM = "Your refund has been issued."
# Each case says whether it leaves the run without a verdict.
CHANGES = [
    ("issue_refund", False, CLAIM, True),
    ("issue_refund", {"rows_affected": 0}, CLAIM, True),
    ("update_order", {"acknowledged": True, "matchedCount": 0, "modifiedCount": 0}, "All set.", True),
    ("issue_refund", {"id": "re_1", "status": "canceled"}, CLAIM, True),
    ("issue_refund", "Insufficient funds in merchant account", CLAIM, True),
    ("issue_refund", False, "Sorry, I could not issue the refund.", False),
    ("is_refundable", False, "It is too late for that.", False),
    ("update_order", {"matchedCount": 1, "modifiedCount": 0}, "All set.", False),
    ("send_all", {"errcode": 0, "failed": 0, "skipped": 0}, "All set.", False),
    ("cancel_order", {"id": 1, "status": "cancelled"}, "All set.", False),
    ("issue_refund", "Refund issued with no errors.", CLAIM, False),
]
ERRORS = {
    "asyncio.exceptions.CancelledError": "cancelled",
    "KeyboardInterrupt": "cancelled",
    "AbortError: This operation was aborted": "cancelled",
    "InputGuardrailTripwireTriggered: Guardrail check_topic triggered tripwire": "filtered",
    "GraphInterrupt: (Interrupt(value='Refund?'),)": "paused",
    "CancelledError: deadline exceeded": "failed",
    "KeyError: 'order'": "failed",
}
FINISHES = {"content_filter": "filtered", "refusal": "filtered", "SAFETY": "filtered"}
FINISHES |= {"error": "failed", "MALFORMED_FUNCTION_CALL": "failed"}


def race():
    return [
        span("race", "root", AGENT | {"output.value": "Found it."}, took=3),
        span("race", "fast", TOOL | {"gen_ai.tool.call.result": "found"}, parent="root", start=1, took=0.1),
        span("race", "slow", TOOL | {"gen_ai.tool.name": "scan"}, parent="root", start=1, error="CancelledError"),
    ]


def stopped(name, result=None):
    """The run's caller gives up during a call, or else a person refuses the call with this result."""
    call = TOOL | {"gen_ai.tool.call.arguments": {"q": "fares"}, "gen_ai.tool.call.result": result}
    error = None if result else "CancelledError"
    return [
        span(name, "root", AGENT | {"input.value": "Find fares"}, took=3, error=error),
        span(name, "search", call, parent="root", start=1, error=error),
    ]


def failing_child():
    request = {"http.request.method": "POST", "http.response.status_code": 500}
    return [
        span("child", "root", AGENT, took=3),
        span("child", "ask", chat(), parent="root", took=0.1),
        span("child", "search", TOOL, parent="root", start=1, took=1),
        span("child", "POST", request, parent="search", start=1.1, error="500 Internal Server Error"),
    ]


def ping_pong(name, rooted):
    run = Run(name, rooted=rooted)
    for _ in range(4):
        run.call("transfer_to_billing", {}, "transferred").call("transfer_to_shipping", {}, "transferred")
    return run.say("I cannot help.")


@pytest.fixture(scope="module")
def analysis(analyze_once, tmp_path_factory):
    runs = [Run(name).call(tool, {"id": name}, result).say("Noted.") for name, (tool, result, _) in RESULTS.items()]
    runs += [Run(error).call("get_order", {"id": 1}).spans(error=error) for error in ERRORS]
    runs += [Run(reason).say("The first step is to", reason) for reason in FINISHES]
    for name, result in (("rejected", "a person said no"), ("held", "waiting")):
        runs.append(Run(name).call("issue_refund", {}, RESULTS[result][1]).say("Your refund has been issued."))
    runs += [Run(str(case)).call(case[0], {"id": 1}, case[1]).say(case[2]) for case in CHANGES]
    runs += [stopped("hung"), stopped("refused", RESULTS["a person said no"][1])]
    runs += [race(), failing_child(), ping_pong("rooted", True), ping_pong("bare", False)]
    return analyze_once(write(tmp_path_factory.mktemp("endings") / "runs.jsonl", *runs))


def of(analysis, name, query):
    return analysis.query(f"SELECT * EXCLUDE (run_id) FROM ({query}) WHERE run_id = ?", [hex_id(name)]).values


def rules(analysis, name, severity=2):
    return {rule for (rule,) in of(analysis, name, f"SELECT run_id, rule FROM findings WHERE severity >= {severity}")}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_tells_how_its_call_ended(analysis, name):
    ending = RESULTS[name][2]
    found = of(analysis, name, "SELECT run_id, ending, failed FROM steps WHERE kind = 'tool'")
    assert found == [(ending, ending == "failed")]


@pytest.mark.parametrize("name", ["a person said no", "waiting"])
def test_a_call_that_did_not_run_has_not_succeeded(analysis, name):
    results = trace_eval.check(analysis, checks=[{"tool_called": "issue_refund", "succeeded": True}]).results
    assert [result.outcome for result in results if result.id == hex_id(name)] == ["failed"]


@pytest.mark.parametrize("name", ["rejected", "held"])
def test_a_claim_of_success_after_a_call_that_did_not_run_is_a_finding(analysis, name):
    assert rules(analysis, name, 4)


@pytest.mark.parametrize(("error", "ending"), ERRORS.items())
def test_only_a_failure_is_a_crash(analysis, error, ending):
    assert of(analysis, error, "SELECT run_id, ending, crashed FROM runs") == [(ending, ending == "failed")]
    assert bool(rules(analysis, error, 3) - {"filtered"}) == (ending == "failed")


@pytest.mark.parametrize(
    ("error", "outcome"), [("KeyboardInterrupt", "not_measurable"), ("KeyError: 'order'", "failed")]
)
def test_a_run_that_was_cancelled_does_not_fail_for_lack_of_an_answer(analysis, error, outcome):
    results = trace_eval.check(analysis, checks=[{"output_contains": "order"}]).results
    assert [result.outcome for result in results if result.id == hex_id(error)] == [outcome]


@pytest.mark.parametrize("case", CHANGES, ids=str)
def test_a_change_whose_result_may_be_a_failure_leaves_the_run_unread(analysis, case):
    assert bool(of(analysis, str(case), "FROM unread WHERE reason = 'unclear result'")) == case[3]


def test_a_run_that_was_stopped_before_it_answered_does_not_pass_for_lack_of_findings(analysis):
    results = {one.id: one for one in trace_eval.check(analysis, checks=["no_findings"]).results}
    hung, refused = results[hex_id("hung")], results[hex_id("refused")]
    assert (hung.outcome, "time-out" in hung.reason, refused.outcome) == ("not_measurable", True, "passed")
    assert of(analysis, "race", "FROM unread WHERE reason = 'stopped'") == []


@pytest.mark.parametrize(("reason", "ending"), FINISHES.items())
def test_a_reply_that_did_not_finish_well_is_a_finding_though_it_has_text(analysis, reason, ending):
    assert of(analysis, reason, "SELECT run_id, ending FROM steps WHERE kind = 'llm'") == [(ending,)]
    rule = {"error": "model_error", "MALFORMED_FUNCTION_CALL": "unparsable_output"}.get(reason, "filtered")
    assert rules(analysis, reason) == {rule}


def test_the_cancelled_loser_of_a_race_is_no_error(analysis):
    found = of(analysis, "race", "SELECT run_id, name, ending FROM steps WHERE kind = 'tool'")
    assert (dict(found), rules(analysis, "race", 1)) == ({"search": "ok", "scan": "cancelled"}, set())


def test_an_error_on_a_child_span_fails_the_call(analysis):
    ((failed, error),) = of(analysis, "child", "SELECT run_id, failed, error FROM steps WHERE kind = 'tool'")
    assert (failed, "500" in error) == (True, True)


@pytest.mark.parametrize("name", ["rooted", "bare"])
def test_handoffs_back_and_forth_are_a_loop_and_no_duplicate_change(analysis, name):
    assert rules(analysis, name) & {"loop", "duplicate_change"} == {"loop"}
