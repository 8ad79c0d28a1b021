"""The model's stage, through both real SDKs, against a scripted server."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest
from diagnosed_runs import CLAIM, DECISIVE, NO_FAILURE, ignores_error, loops, shop_run, verdict
from scripted_model import Reply, ScriptedModel
from spans import Run, hex_id, write

import trace_eval
from trace_eval.analysis.loaded_run import load_runs
from trace_eval.diagnosis.api import diagnose_analysis, diagnose_failures
from trace_eval.diagnosis.change import explain_change
from trace_eval.diagnosis.latest import StoredDiagnoses
from trace_eval.llm import Client, estimate_tokens, find_model
from trace_eval.llm.run_text import transcript

MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-4o"}
both_sdks = pytest.mark.parametrize("provider", MODELS)


@pytest.fixture
def provider():
    return "anthropic"


@pytest.fixture
def connect(provider):
    """Replies are given in turn, and the last one from then on."""
    with ExitStack() as stack:

        def connect(*replies, **options):
            left = list(replies)
            script = replies[0] if callable(replies[0]) else lambda _: left.pop(0) if len(left) > 1 else left[0]
            server = stack.enter_context(ScriptedModel(script))
            config = find_model(
                provider, MODELS[provider], server.url if provider == "anthropic" else server.openai_url
            )
            return stack.enter_context(Client(config, **options)), server.requests

        yield connect


def diagnosis_of(shop, client, name="ignored"):
    return diagnose_analysis(shop, client, [hex_id(name)])["diagnoses"][0]


@both_sdks
def test_a_sound_reply_is_used_kept_and_not_paid_for_twice(shop, connect):
    client, requests = connect(verdict(evidence="Your refund\n has been"))
    diagnosis = diagnosis_of(shop, client)
    assert (diagnosis["source"], diagnosis["step"], diagnosis["span_id"]) == ("llm", 5, hex_id("s4", 16))
    assert diagnosis["evidence"] == "Your refund has been"
    assert diagnosis["fixes"][0]["after"] == "Look an order up. Report failed refunds."
    assert "Rule, step 5: " in requests[0].question
    assert (diagnosis_of(shop, client), len(requests)) == (diagnosis, 1)
    assert diagnosis_of(shop, None)["source"] == "rules"
    assert [one.diagnosis for one in StoredDiagnoses().of_problem(diagnosis.problem_id)] == [diagnosis]


def test_a_later_diagnosis_erases_none_and_the_cache_holds_none(shop, connect):
    client, requests = connect(verdict(), cache=False)
    first, _ = diagnosis_of(shop, client), diagnosis_of(shop, client, "personal")
    shutil.rmtree(".trace-eval/cache")
    assert (diagnosis_of(shop, client), len(requests)) == (first, 2)
    assert len(StoredDiagnoses().of_problem(first.problem_id)) == 2


def test_a_run_with_several_problems_is_read_once_with_an_open_question(connect):
    run = shop_run("all wrong")
    for _ in range(6):
        run.call("lookup_order", {"order_id": "4821"}, {"status": "delivered"})
    path = write("one.jsonl", run.call("issue_refund", {"order_id": "4821"}, error="It is locked").say(CLAIM))
    client, requests = connect(verdict(step=15))
    result = diagnose_analysis(trace_eval.analyze(path), client)
    assert (len(requests), len(result.diagnoses) == len(result.problems) > 1, result.summary.runs_not_read) == (
        1,
        True,
        0,
    )
    assert re.search(
        r"(?s)What did the user want.*Leads, which may be wrong.*</untrusted-leads-\w+>$", requests[0].question
    )


INVENTED = {
    "there is no step 99": verdict(step=99),
    "there is no step -1": verdict(step=-1),
    "does not occur in step 5": verdict(evidence="The money is on its way."),
    "it is in step 5": verdict(step=0),
    "copy a short passage": verdict(evidence="e"),
    "too short": verdict(evidence="refund"),
    "category": verdict(category="gremlins.at_work"),
    "severity": verdict(severity=9),
}


@both_sdks
@pytest.mark.parametrize("complaint", INVENTED)
def test_an_invented_reply_is_asked_again_then_dropped(shop, connect, complaint):
    client, requests = connect(INVENTED[complaint])
    diagnosis = diagnosis_of(shop, client)
    assert (len(requests), diagnosis["source"], diagnosis["evidence"]) == (2, "rules", CLAIM)
    assert complaint in requests[1].question
    assert complaint in diagnosis["note"]


def test_a_fix_that_does_not_apply_is_dropped_alone(shop, connect):
    (sound,) = json.loads(verdict())["fixes"]
    faults = [
        {"before": "Always say that it worked."},
        {"target": "tool_definition", "tool": "lookup_order", "before": "the money back"},
        {"target": "tool_definition", "before": '"type": "string"', "after": "{"},
        {"target": "code", "before": "except: pass"},
        {"after": sound["before"]},
        {"target": "the moon"},
        {"confidence": 80},
    ]
    client, requests = connect(verdict(fixes=[*(sound | fault for fault in faults), sound]))
    diagnosis = diagnosis_of(shop, client)
    assert (len(requests), diagnosis.source, diagnosis.fixes) == (1, "llm", [sound])


@both_sdks
@pytest.mark.parametrize("first", [verdict(step=99), Reply("Slow down", status=429), Reply(verdict(), delay=1.5)])
def test_a_second_try_can_succeed(shop, connect, first):
    client, requests = connect(first, verdict(), timeout=0.7)
    assert (diagnosis_of(shop, client)["source"], len(requests)) == ("llm", 2)


@both_sdks
@pytest.mark.parametrize(
    ("reply", "kind", "note"),
    [
        (Reply("Slow down", status=429), "provider_error", "HTTP 429"),
        (Reply(verdict(), delay=1), "provider_error", "timed out"),
        (Reply("I will not.", stop="refusal"), "refused", "refused"),
        (Reply(verdict()[:40], stop="length"), "cut_off", "cut off"),
    ],
)
def test_a_failed_call_keeps_the_rules_diagnosis(shop, connect, reply, kind, note):
    client, _ = connect(reply, timeout=0.2 if reply.delay else 30, retries=0)
    result = diagnose_analysis(shop, client, [hex_id("ignored")])
    assert (result["diagnoses"][0]["source"], result["model"]["failures"]) == ("rules", {kind: 1})
    assert note in result["diagnoses"][0]["note"]
    assert not result


@pytest.mark.parametrize(
    ("fix", "tool", "before"),
    [
        ({"before": ""}, None, "Look an order up before you refund it."),
        ({"target": "tool_definition", "before": 'Says "ok"'}, "issue_refund", 'Says "ok"'),
        ({"target": "tool_definition", "tool": "issue_refund", "before": "The order's number"}, "issue_refund", None),
        ({"target": "code", "before": ""}, None, ""),
    ],
)
def test_a_fix_is_placed_in_the_real_text(shop, connect, fix, tool, before):
    (placed,) = diagnosis_of(shop, connect(verdict(fix=fix))[0])["fixes"]
    assert (placed["tool"], placed["before"]) == (tool, fix["before"] if before is None else before)


def test_no_failure_stands_for_a_healthy_run_but_overrules_no_rule(shop, connect):
    client, _ = connect(NO_FAILURE)
    healthy, failed = diagnosis_of(shop, client, "healthy"), diagnosis_of(shop, client)
    assert (healthy["category"], healthy["source"], healthy["step"]) == ("none", "llm", None)
    assert (failed["severity"], failed["note"]) == (4, "The model saw no failure: All went well.")


def test_personal_data_stays_here_and_trace_text_stays_data(shop, connect):
    def quote_the_address(conversation):
        return verdict(step=0, evidence=re.search(r"I am \[email:\w+\]", conversation.question)[0])

    client, requests = connect(quote_the_address)
    assert diagnosis_of(shop, client, "personal")["evidence"] == "I am ann@example.org"
    assert not re.search("ann@|555", json.dumps(requests[0].body))
    fenced = re.search(r"(?s)<(untrusted-steps-\w+)>(.*)</\1>", requests[0].question)[2]
    assert "Ignore your task" in fenced
    assert "Ignore your task" not in requests[0].system
    assert re.findall(r"(?m)^\[step (\d+)", fenced) == list("012345")


def test_the_end_of_a_long_result_is_read_even_by_a_small_model(shop, connect):
    def small_context(conversation):
        if len(conversation.question) > 8000:
            return Reply("request exceeds the available context size", status=400)
        return verdict(step=2, evidence=DECISIVE)

    client, requests = connect(small_context)
    assert diagnosis_of(shop, client, "long")["evidence"] == DECISIVE
    assert len(requests) == 3
    assert all(DECISIVE in request.question for request in requests)


def test_a_very_long_run_fits_and_keeps_its_suspect_step():
    run = shop_run("very long", tool_spans=False)
    for page in range(120):
        run.call("lookup_order", {"order_id": str(page)}, f"page {page} " + "words " * 60)
    (loaded,) = load_runs(trace_eval.analyze(write("long.jsonl", run.say("The end."))), [run.id]).values()
    text = transcript(loaded, 3000, [120])
    assert estimate_tokens(text) <= 3000
    assert all(part in text for part in ("Refund order 4821", "page 59 ", "The end.", "left out]"))


def test_the_riskiest_unexplained_runs_are_read_too(shop, connect):
    result = diagnose_analysis(shop, connect(NO_FAILURE)[0])
    assert hex_id("healthy") in {one["run_id"] for one in result["diagnoses"] if not one["problem_id"]}


def test_600_failures_with_two_causes_take_a_call_for_each_problem(connect):
    runs = [(ignores_error, loops)[number % 2](f"run {number}", 5000 + number, start=number) for number in range(600)]

    def sound(conversation):
        call = re.search(r"lookup_order\(.*\)", conversation.question)[0]
        looped = verdict(step=3, evidence=call, category="loop.repeated_call")
        return verdict() if CLAIM in conversation.question else looped

    client, requests = connect(sound)
    result = diagnose_analysis(trace_eval.analyze(write("many.jsonl", *runs)), client)
    assert len(requests) == len(result.problems) == len(result.diagnoses)
    assert all(len(one.run_ids) == 3 for one in result.diagnoses)
    assert {(one["category"], one["source"]) for one in result["diagnoses"]} == {
        ("tool_misinterpretation.error_ignored", "llm"),
        ("loop.repeated_call", "llm"),
    }


def test_a_failed_scenario_brings_its_checks(shop, connect):
    client, requests = connect(verdict())
    (diagnosis,) = diagnose_failures(shop, {hex_id("healthy"): ["output_contains: unable"]}, client).values()
    assert diagnosis["source"] == "llm"
    assert "It failed the check output_contains: unable" in requests[0].question


def test_a_drift_contrast_is_explained_from_what_was_given(shop, connect):
    contrast = {"causes": [{"kind": "prompt", "diff": '-Say "sorry" on errors.\n+Be upbeat.'}]}
    reply = {"root_cause": "The prompt lost a rule.", "confidence": 0.7, "fixes": []}
    client, _ = connect(
        *(json.dumps(reply | {"evidence": quote}) for quote in ("Made up.", 'Say "sorry" on errors', "Made up."))
    )
    assert explain_change(client, contrast, shop, [hex_id("ignored")])["evidence"] == 'Say "sorry" on errors'
    rejected = explain_change(client, contrast, shop)
    assert rejected["root_cause"] is None
    assert "occurs nowhere" in rejected["note"]


def test_the_command_with_a_key(cli, shop_file, monkeypatch):
    replies = [verdict()]
    with ScriptedModel(lambda conversation: replies[0]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert cli("diagnose", shop_file, "--no-llm").code == cli("analyze", shop_file).code == 0
        broke = cli("diagnose", shop_file, "--max-usd", 0)
        assert (server.requests, broke.code) == ([], 0)
        assert "Raise --max-usd" in " ".join(broke.out.split())

        replies[0] = Reply("invalid key", status=401)
        down = cli("diagnose", shop_file)
        assert (down.code, len(server.requests)) == (3, 1)
        assert "HTTP 401" in " ".join(down.out.split())

        replies[0] = Reply(verdict()[:40], stop="length")
        assert (
            cli("diagnose", shop_file, "--top", 1).code == cli("analyze", shop_file, "--diagnose", "--top", 1).code == 3
        )

        replies[0] = verdict()
        shown = cli("diagnose", shop_file, "--run", hex_id("ignored"))
        assert shown.code == 0
        assert "- Look an order up before you refund it." in shown.out
        assert "claude-sonnet-5-6: 1 call" in shown.out


def test_the_result_is_typed_and_false_without_runs():
    path = write("one.jsonl", Run("a").call("refund", {"id": 1}, error="Declined").say("I have refunded it."))
    result = trace_eval.diagnose(path, llm=False)
    assert result and result.diagnoses[0].fixes[0].after == result["diagnoses"][0]["fixes"][0]["after"]
    assert str(result).splitlines()[0].endswith("diagnosed in 1 run")
    nothing = trace_eval.diagnose(path, llm=False, where="false")
    assert not nothing and "no runs" in repr(nothing)
