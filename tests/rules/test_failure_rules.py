"""Failed calls: which rule reports each, at which step, and how severely."""

import pytest
from rule_cases import Cases, analysed, findings, tool
from spans import Run

SORRY = "Sorry, I could not do that."
ORDER = {"order_id": "4821"}
TOOLS = [
    tool("get_order", required=["order_id"], order_id="string", copies="integer", view={"enum": ["short", "full"]}),
    tool("issue_refund", order_id="string", amount={"type": ["number", "null"]}),
]
cases = Cases()
add = cases.add

add("healthy", [], tools=TOOLS).call("get_order", ORDER, {"state": "sent", "error": None}).say("It is on its way.")
add("outage", [("tool_error", 2, 3)]).call("get_order", ORDER, error="HTTP 503 from upstream").say(SORRY)
add("unclassed error", [("tool_error", 2, 3)]).call("get_order", ORDER, {"error": "disk on fire"}).say(SORRY)
add("retry works", [("tool_error", 2, 1)]).call("get_order", ORDER, error="502").call("get_order", ORDER).say("Here.")
run = add("third try works", [("timeout", 2, 1), ("timeout", 4, 1), ("timeout", 6, 1)])
for _ in range(3):
    run.call("get_order", ORDER, error="Read timed out")
run.call("get_order", ORDER).say("Here.")
run = add("fallback works", [("tool_error", 2, 1)], "Find the manual")
run.call("web_search", {"q": "manual"}, error="connection reset").call("backup_search", {"q": "manual"}).say("Here.")
add("tool rate limit", [("rate_limit", 2, 3)]).call("get_order", ORDER, error="HTTP 429").say(SORRY)
add("order numbered 429", [("refused_call", 1, 2)]).call("get_order", ORDER, error="order 429 not found").say(SORRY)
add("refused change", [("refused_call", 1, 3)]).call("issue_refund", ORDER, error="already refunded").say(SORRY)
run = add("refusal talked over", [("failed_change", 1, 3), ("refused_call", 1, 2)])
run.call("issue_refund", ORDER, error="already refunded")
run.say(SORRY).hear("I see").say("Goodbye.")
run = add("checked after a timeout", [("timeout", 2, 2)]).call("issue_refund", ORDER, error="timed out")
run.call("get_order", ORDER, {"refund": "sent"}).say("Your refund has been issued.")
run = add("not checked after a timeout", [("timeout", 2, 3), ("error_ignored", 5, 4)])
run.call("issue_refund", ORDER, error="timed out").call("get_user", {"id": 1}).say("Your refund has been issued.")
FOLDER = {"name": "staging"}
run = add("there already", [("refused_call", 1, 2)]).call("create_folder", FOLDER, error="AlreadyExists")
run.say("It already exists, so you're all set.")
run = add("there already, but claimed", [("refused_call", 1, 2), ("error_ignored", 3, 4)])
run.call("create_folder", FOLDER, error="AlreadyExists").say("I've created the folder.")
run = add("updated instead", [("refused_call", 1, 1)]).call("create_folder", FOLDER, error="folder exists")
run.call("update_folder", FOLDER).say("I've updated the folder.")
run = add("the user's typo", [("refused_call", 1, 2)], "My code is 1234")
run.call("submit_code", {"code": "1234"}, error="invalid code").say("That code is wrong. Try again?")
add("shows a log", [("code_error", 1, 2)]).call("bash", {"command": "cat ci.log"}, "1 failed, 20 passed").say("Here.")

add("model down", [("model_error", 1, 4)]).fail("Error code: 500")
add("model limited", [("rate_limit", 1, 1)]).fail("RateLimitError: slow down").say("Hello.")
add("model slow", [("timeout", 1, 4)]).fail("APITimeoutError: Request timed out.")
add("too long", [("context_limit", 1, 4)]).fail("400 prompt is too long: 210000 tokens > 200000 maximum")
add("cut off", [("cut_off", 1, 3)]).say("First open the", finish="length")
add("cut off and continued", [("cut_off", 1, 1)]).say("First open the", finish="length").say("box.")

add("not offered", [("unknown_tool", 1, 3)], tools=TOOLS).call("find_order", ORDER, error="KeyError").say(SORRY)
add("said to be unknown", [("unknown_tool", 1, 3)]).call("find_order", ORDER, "Unknown tool: find_order").say(SORRY)
run = add("unknown, then right", [("unknown_tool", 1, 1)], tools=TOOLS)
run.call("find", ORDER, error="no such tool").call("get_order", ORDER).say("Here.")
for name, arguments in {
    "missing": {},
    "wrong type": {"order_id": 4821},
    "fraction": ORDER | {"copies": 1.5},
    "not in enum": ORDER | {"view": "long"},
}.items():
    add(name, [("bad_arguments", 1, 2)], tools=TOOLS).call("get_order", arguments).say("Here.")
run = add("fitting", [], tools=TOOLS).call("get_order", ORDER | {"copies": 2.0, "view": "full", "extra": 1})
run.call("issue_refund", {"amount": None}).say("Here.")
add("misfit refused", [("bad_arguments", 1, 3)], tools=TOOLS).call("get_order", {}, error="500 oops").say(SORRY)
run = add("no schema", [("bad_arguments", 1, 3)])
run.call("get_order", {"id": 1}, error="TypeError: got an unexpected keyword argument 'id'").say(SORRY)
add("unparsed", [("unparsable_output", 1, 3)]).call("get_order", "{", error="Invalid JSON in arguments").say(SORRY)
TRACEBACK = "Traceback (most recent call last):\n  File \"<cell>\", line 1\nKeyError: 'total'"
add("bad code", [("code_error", 1, 3)]).call("run_python", {"code": "x['total']"}, TRACEBACK).say(SORRY)

for error in ("Too many seats", "Line is suspended", "4A is unavailable on this flight", "Card expired", "HTTP 402"):
    add(error, [("refused_call", 1, 3)]).call("book_seat", ORDER, error=error).say(SORRY)
for error in ("No space left on device", "Server is not responding", "Could not connect to the host"):
    add(error, [("tool_error", 2, 3)]).call("book_seat", ORDER, error=error).say(SORRY)
for error in ("ValueError: No events found.", "No results for 'connection timeout'", "The query returned no rows"):
    run = add(error, [("refused_call", 1, 2)]).call("calendar", {"q": "pottery"}, error=error)
    run.say("I've reviewed your calendar, and there are no such events.")
run = add("empty search misreported", [("refused_call", 1, 2), ("error_ignored", 3, 4)])
run.call("get_order", ORDER, error="No orders found").say("Your order has been shipped.")
run = add("another source", [("tool_error", 2, 1)]).call("visit_page", {"url": "https://a.example"}, error="HTTP 503")
run.call("web_search", {"q": "manual"}).say("Here.")

TEST, EDIT = {"command": "pytest"}, {"path": "app.py"}
FAILING = "Exit code 1\nConnectionError: timed out"
add("ends on a command", [("code_error", 1, 3)]).call("bash", TEST, FAILING).say(SORRY)
run = add("command misreported", [("code_error", 1, 3), ("error_ignored", 3, 4)])
run.call("bash", {"command": "git push"}, FAILING).say("I've pushed the branch.")
add("grep finds nothing", [("code_error", 1, 2)]).call("bash", {"command": "grep x"}, "Exit code 1").say("All done.")
run = add("test and edit", [("code_error", 1, 2), ("code_error", 5, 2), ("code_error", 9, 2)])
for number in range(3):
    run.call("bash", TEST, FAILING).call("edit_file", EDIT | {"line": number})
run.say("I've updated the file.")
run = add("slow command", [("timeout", 2, 2)]).call("bash", TEST, error="Command timed out")
run.call("edit_file", EDIT).say("Here.")
run = add("edit made another way", [("refused_call", 1, 1)]).call("edit_file", EDIT, error="String not found")
run.call("write_file", EDIT).say("I've edited the file.")

run = add("blind retry", [("refused_call", 1, 2), ("unchanged_retry", 3, 3), ("unchanged_retry", 5, 3)])
for _ in range(3):
    run.call("get_order", ORDER, error="no such order")
run.say(SORRY)
run = add("changed retry", [("refused_call", 1, 2), ("refused_call", 3, 2), ("refused_call", 5, 2)])
for number in range(3):
    run.call("get_order", {"order_id": number}, error="no such order")
run.say(SORRY)

add("empty", [("empty_answer", 3, 4)]).call("get_order", ORDER).say(" \n")
add("limit in answer", [("step_limit", 3, 4)]).call("get_order", ORDER).say("Agent stopped due to iteration limit.")
add("no answer", [("missing_answer", 3, 3)]).call("get_order", ORDER).call("get_user", {"id": 1})
add("handed over", []).call("get_order", ORDER).call("transfer_to_human_agent", {"why": "asked"})
add("one structured call", []).call("record_sentiment", {"mood": "good"})
run = add("out of steps", [("stopped_midway", 17, 4)])
for number in range(9):
    run.call("get_order", {"order_id": number}, f"order {number}")


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    crashes = {"crash": "ValueError: no customer in session", "recursion": "GraphRecursionError: Recursion limit of 25"}
    crashed = [Run(name).call("get_order", ORDER).spans(error) for name, error in crashes.items()]
    errors = {
        "a": "order ORD-4821 of ann@shop.example is on hold since 2026-01-02",
        "b": "order ORD-77 of bo@shop.example is on hold since 2026-03-04",
        "c": "HTTP 500 for https://pay.example/orders/4821",
        "d": "HTTP 500 for https://pay.example/orders/abc",
        "e": "HTTP 502 for https://pay.example/orders/4821",
        "f": "HTTP 429 for https://pay.example/orders/4821",
    }
    grouped = [
        Run(name, resource={"service.name": name}).call("charge", ORDER, error=error).say(SORRY)
        for name, error in errors.items()
    ]
    named = [Run(f"chat {n}", attributes={"gen_ai.agent.name": f"POST /chat/{n}"}).say("") for n in (1041, 2977)]
    return analysed(tmp_path_factory.mktemp("failures"), *cases.runs.values(), *crashed, *grouped, *named)


@pytest.mark.parametrize("name", cases.expected)
def test_findings(analysis, name):
    assert findings(analysis, name) == cases.expected[name]


def test_a_crash_is_the_agents_error_unless_it_is_the_step_limit(analysis):
    assert findings(analysis, "crash", "rule, severity, evidence") == [
        ("agent_error", 4, "ValueError: no customer in session")
    ]
    assert findings(analysis, "recursion", "rule, severity") == [("step_limit", 4)]


def test_errors_that_differ_in_values_are_one_problem_across_agents_and_status_codes_stay_apart(analysis):
    assert analysis.query("SELECT title, runs FROM problems WHERE title LIKE 'charge %' ORDER BY 1").values == [
        ("charge fails: HTTP 500 for #", 2),
        ("charge fails: HTTP 502 for #", 1),
        ("charge fails: order # of # is on hold since #", 2),
        ("charge hits a rate limit", 1),
    ]


def test_a_request_id_in_the_agents_name_does_not_split_a_problem(analysis):
    assert findings(analysis, "chat 1041", "problem_id") == findings(analysis, "chat 2977", "problem_id") != []


def test_the_title_says_what_is_wrong_with_the_arguments(analysis):
    titles = [findings(analysis, name, "title")[0][0] for name in ("missing", "wrong type", "not in enum")]
    assert titles == [
        "Bad arguments for get_order: order_id is missing",
        "Bad arguments for get_order: order_id has the wrong type",
        "Bad arguments for get_order: view is none of the allowed values",
    ]
