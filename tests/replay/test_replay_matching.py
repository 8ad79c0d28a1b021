"""`replay` matches a call with a recorded result as `run` does."""

from diagnosed_runs import shop_run
from spans import write


def test_a_number_in_the_recording_matches_the_same_digits_as_text(cli, model):
    run = shop_run("numbers").call("lookup_order", {"order_id": 4821}, "delivered")
    run.call("issue_refund", {"order_id": 4821}, "sent").say("Refunded.")
    outcome = cli("replay", run.id, write("spans.jsonl", run))
    assert [result.text for result in model.requests[-1].results] == ["delivered", "sent"], outcome.out
