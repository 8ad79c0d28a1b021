"""Which tools change state: by annotation, description, behaviour and name, in that order."""

import pytest
from rule_cases import Cases, analysed, findings, tool
from spans import span

LINE = {"line": "L1"}
cases = Cases()
add = cases.add
EFFECTS = {}


def defined(name, basis, description="", **more):
    """A tool that is called once, and changes state on this basis, or else does not."""
    EFFECTS[name] = basis
    add(name, [], tools=[tool(name, description) | more]).call(name, LINE, "L1").say("Here.")


defined("send_probe", None, annotations={"readOnlyHint": True, "destructiveHint": True})
defined("get_ticket", "annotation", "Gets a ticket.", annotations={"readOnlyHint": False})
defined("sweep", "annotation", metadata={"annotations": {"destructive_hint": True}})
defined("run_shell", None, annotations={"readOnlyHint": False})
defined("get_next_case", "description", "Assigns the oldest open case to you.")
defined("reset_guide", None, "Use this tool to fetch the steps for a new password.")
defined("create_draft", None, "Works out a draft. Has no side effects.")
defined("wipe", "description", "Clears the phone. This cannot be undone.")
defined("refund_order", "description", "Checks the order and refunds it.")
defined("web_search", None, "Send a query to the engine.")
defined("lock_file", "description", "Locks a file, which makes it read-only.")
defined("can_send_mms", None)
defined("isBlocked", None)
defined("send_mms", "name")

EFFECTS |= {"get_number": "annotation", "add_up": None}
hinted = {"function_tools": [{"name": "get_number", "metadata": {"annotations": {"readOnlyHint": False}}}]}
run = add("hints in the request", [], tools=[tool("get_number")])
run.call("get_number", LINE, model_request_parameters=hinted).say("Here.")
HINTED_CALL = {
    "openinference.span.kind": "TOOL",
    "tool.name": "add_up",
    "input.value": LINE,
    "metadata": {"readOnlyHint": True},
}

EFFECTS |= {"settle": "behaviour", "refuel": "behaviour", "bystander": None, "send_test": None, "send_code": "name"}
add("acknowledged", [("duplicate_change", 3, 3)]).call("settle", LINE).call("settle", LINE).say("Here.")
EFFECTS |= {"reseat": "behaviour", "forecast": None}
run = add("in words", []).call("reseat", LINE, {"message": "Reseated successfully"})
run.call("forecast", LINE, "Successfully fetched: rain").say("Here.")
for n in range(2):
    run = add(f"altered {n}", []).call("get_line", LINE, "1 GB").call("refuel", LINE, "L1")
    run.call("get_line", LINE, "3 GB").call("bystander", LINE, "L1").call("get_line", LINE, "3 GB").say("Here.")
    run = add(f"answers like a look-up {n}", []).call("send_test", {}, "No").call("send_test", {}, "No")
    run.call("toggle_data", {}, "On").call("send_test", {}, "Yes").say("Here.")
    run = add(f"answers anew {n}", [("duplicate_change", 3, 5)])
    run.call("send_code", LINE, "m1").call("send_code", LINE, "m2").say("Here.")

add("toggled back", []).call("toggle_wifi", {}, "Off").call("toggle_wifi", {}, "On").say("Here.")
run = add("restart after a change", []).call("reboot_phone", {}).call("toggle_wifi", {}, "On")
run.call("reboot_phone", {}).say("Here.")
add("restart for nothing", [("duplicate_change", 3, 5)]).call("reboot_phone", {}).call("reboot_phone", {}).say("Here.")
run = add(
    "idempotent", [("duplicate_change", 3, 2)], tools=[tool("add_tag") | {"annotations": {"idempotentHint": True}}]
)
run.call("add_tag", LINE).call("add_tag", LINE).say("Here.")


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("effects"), *cases.runs.values(), span("hinted", "add_up", HINTED_CALL))


def test_what_tells_that_a_tool_changes_state(analysis):
    bases = dict(analysis.query("SELECT name, basis FROM tool_effects WHERE changes_state").values)
    assert {name: bases.get(name) for name in EFFECTS} == EFFECTS


def test_only_a_change_is_made_twice(analysis):
    assert {name: findings(analysis, name) for name in cases.expected} == cases.expected
