import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from broken_rules import POISON, write_raising_rule
from receiver_process import JSON, Receiver
from spans import Run, write

from trace_eval.receiver.store_jobs import sweep
from trace_eval.watch import rounds
from trace_eval.watch.alerts import Alert
from trace_eval.watch.webhook import format_of, payload


def good(name, start=0, tokens=(100, 10)):
    run = Run(name, f"Where is order {name}?", start=start).call("lookup_order", {"id": name}, "shipped", tokens=tokens)
    return run.say("It has shipped.", tokens=tokens)


def crashed(name, error="KeyError: 'sku'", start=0):
    return good(name, start).spans(error=error)


def test_a_rule_that_raises_is_told_once_and_the_others_still_find(watch):
    write_raising_rule()
    assert watch.round(Run("a", POISON).say("Hello."), crashed("b")) == ["problem_new", "rule_not_run"]
    assert watch.hook.accepted[-1]["rules"] == ["fragile"] and "poisoned" not in json.dumps(watch.hook.accepted)
    assert watch.round(Run("c", POISON, start=5).say("Hello.")) == []
    assert sum("poisoned" in line for line in watch.log) == 2


def test_problems_from_first_sight_to_their_return(watch, cli):
    watch.send(crashed("before", "ValueError: known already"))
    watch.started_s = time.time()
    assert watch.round(crashed("a", "ValueError: known already", 5), crashed("b", start=6)) == ["problem_new"]
    (event,) = watch.hook.accepted
    assert "KeyError" in event["title"]
    assert event["link"] == f"https://traces.example/problems/{event['problem_id']}"

    sweep(watch.store, None)
    assert cli("problems", "resolve", event["problem_id"], "store").code == 0
    assert watch.round(crashed("b", start=6)) == []
    assert watch.round(crashed("c", start=100)) == ["problem_returned"]
    assert watch.round() == []


def test_a_run_is_checked_once_it_is_whole_and_only_once(watch):
    Path("checks.yaml").write_text("checks:\n  - tool_called: lookup_order\n")
    watch.options = replace(watch.options, checks=Path("checks.yaml"))
    first, *rest = good("slow").spans()
    assert watch.round([first]) == []
    assert watch.round(rest) == []
    lazy = Run("lazy").say("No idea.")
    assert watch.round(lazy, lazy) == ["check_failed"]
    assert watch.hook.accepted[0]["link"].endswith(f"/runs/{lazy.id}")
    assert watch.hook.accepted[0]["runs"] == 1
    assert "No idea" not in json.dumps(watch.hook.accepted)


def test_drift_is_confirmed_on_a_second_set_of_runs(watch, cli):
    write("main.jsonl", *(good(f"m{n}", n, (100 + n % 20, 10)) for n in range(60)))
    assert cli("baseline", "save", "main", "main.jsonl").code == 0
    watch.options = replace(watch.options, baseline="main")
    wordy = [good(f"w{n}", n, (200 + n % 20, 10)) for n in range(200)]
    assert watch.round(*wordy[:100]) == []
    assert watch.round(*wordy[100:]) == ["drift"]
    assert {"cost", "tokens"} == {change["measure"] for change in watch.hook.accepted[0]["changes"]}


def test_events_outlast_an_outage_of_the_webhook_and_go_nowhere_else(watch, listen):
    elsewhere = listen()
    watch.hook.replies = [(503, {}), (307, {"location": elsewhere.url}), (404, {}), (429, {"retry-after": "1"})]
    assert watch.round(crashed("a")) + watch.round() + watch.round() + watch.round() == []
    assert rounds.deliver(watch.store, watch.options, 0) == []
    time.sleep(1)
    assert watch.round() + watch.round() == ["problem_new"]
    assert len({request["idempotency-key"] for request in watch.hook.requests}) == 1
    assert not elsewhere.requests
    assert "secret" not in "".join(watch.log) + Path("store/watch/state.json").read_text()


def test_a_refused_message_holds_up_no_other(watch):
    watch.hook.replies = [(400, {})]
    assert watch.round(crashed("a"), crashed("b", "OSError: no disk")) == ["problem_new"]
    assert any("dropped" in line for line in watch.log)


def test_a_watcher_that_keeps_failing_says_so_once(watch):
    for _ in range(5):
        rounds.note_failure(watch.store, watch.options, 0, "checks.yaml:1: unknown check")
    rounds.deliver(watch.store, watch.options, 0)
    assert watch.hook.events() == ["watch_failed"]


def test_text_from_spans_stays_text_in_a_chat():
    text = "<!channel> <@U1> @everyone <https://evil.example|click> *bold* ``` [a](https://evil.example)"
    event = Alert("problem_new", text, text, "/")
    slack, discord = (payload(form, event, "https://traces.example/?a&b") for form in ("slack", "discord"))
    section, footer = slack["blocks"]
    assert section["text"]["type"] == "plain_text" and not slack["mrkdwn"]
    assert "<" not in slack["text"] + section["text"]["text"]
    assert footer["elements"][0]["text"].startswith("<https://traces.example/?a&amp;b|")
    assert discord["allowed_mentions"] == {"parse": []}
    _, quoted, after = discord["content"].split("```")
    assert "@everyone" in quoted and "evil" not in after


def test_the_format_follows_the_host():
    hosts = ("hooks.slack.com", "discord.com", "notslack.com", "slack.com.example")
    assert [format_of(f"https://{host}/x") for host in hosts] == ["slack", "discord", "plain", "plain"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--webhook", "hooks.example/secret"], "--webhook must be a URL"),
        (["--checks", "judged.yaml"], "judged.yaml:1: this check needs a model"),
        (["--baseline", "mian"], "no baseline, file or folder named mian"),
    ],
)
def test_bad_options_stop_the_server_before_it_starts(cli, options, cause):
    Path("judged.yaml").write_text("- judge: Is it kind?\n")
    result = cli("serve", "--port", 0, "--store", "store", *options)
    assert result.code == 2 and cause in result.err and "secret" not in result.err
    assert not Path("store").exists()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_server_keeps_its_events_over_a_kill_and_takes_spans_while_a_check_kills_the_watcher(listen, export):
    hook = listen()
    hook.replies = [(503, {})] * 1000
    options = ("--workers", 1, "--watch-every", "1s", "--webhook", hook.url)
    with Receiver("store", *options) as server:
        assert server.post(export(crashed("a")), JSON).status == 200
        until(lambda: hook.requests)
    hook.replies = []
    Path("fatal.py").write_text("import os\n\ndef check(run):\n    os._exit(1)\n")
    Path("checks.yaml").write_text("- python: fatal.py:check\n")
    with Receiver("store", *options, "--checks", "checks.yaml", "--silence", "1s") as server:
        until(lambda: len(hook.accepted) == 2)
        assert server.post(export(crashed("b")), JSON).status == 200
        until(lambda: any("its process died" in line for line in server.log))
        assert server.post(export(good("c")), JSON).status == 200
        assert server.stop() == 0
    assert hook.events() == ["problem_new", "traffic_stopped"]
    assert hook.accepted[0]["link"].startswith(f"{server.url}/problems/")


@pytest.mark.parametrize(
    ("damaged", "events"), [("state.json", ["problem_new"]), ("state*.json", ["problem_new", "problem_new"])]
)
def test_a_damaged_state_is_told_and_no_run_goes_unwatched(watch, damaged, events):
    assert watch.round(crashed("a", "ValueError: told already")) == ["problem_new"]
    for path in Path("store/watch").glob(damaged):
        path.write_bytes(b'{"began_s": \xff')
    assert watch.round(crashed("b", start=5)) + watch.round() == ["watch_failed", *events]
    assert [path.read_bytes() for path in Path("store/watch").glob("*damaged*")] == [b'{"began_s": \xff']
