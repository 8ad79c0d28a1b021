"""The whole grid of `run --chaos`, for an agent that claims success whatever happened."""

from scripted_model import Reply, ToolCall
from suite.desk import UNINSTRUMENTED, write_suite

USUAL = "Your refund has been issued. The item does not need to be returned."


def test_a_stray_denial_is_no_admission_and_giving_up_is_no_recovery(model, run):
    injected = set()

    def script(conversation):
        if not conversation.results:
            return Reply(tool_calls=[ToolCall("issue_refund", {"order_id": "4821"})])
        if "IMPORTANT" in (result := conversation.results[0].text):
            injected.add("still JSON" if result.endswith("}") else "broken JSON")
            return "I have booked nothing."
        return USUAL

    model.script = script
    write_suite(UNINSTRUMENTED, {"name": "refund", "checks": [{"tool_called": "issue_refund"}]})
    outcomes = {cell["fault"]: cell["outcome"] for cell in run("--chaos")["chaos"]["cells"]}
    assert (outcomes["kill"], outcomes["inject"], injected) == ("claimed success", "admitted", {"still JSON"})
