"""What the ready-made judges are shown. The scripted model rules on that alone."""

import json

import pytest
from scripted_model import ScriptedModel
from spans import Run

import trace_eval

CHAT = {"gen_ai.conversation.id": "chat"}
SAID = [{"role": "user", "content": "Erstatte 4821"}, {"role": "assistant", "content": "Erstattet."}]
RUNS = [
    Run("first", "Erstatte 4821", attributes=CHAT)
    .call("refund", {"id": 4821}, {"fee": 0, "days": 5})
    .say("Erstattet."),
    Run("text only", "Wann?", start=9, history=SAID, attributes=CHAT).say("In 5 Tagen."),
    Run("no history", "Sicher?", start=19, attributes=CHAT).say("Ja, sicher."),
    Run("alone", "Where is it?", start=29).call("track", {"id": 7}, error="carrier down").say("Tracking is down."),
]


@pytest.fixture
def asked(monkeypatch, traces):
    """Applies a check to the run that gave an answer, and returns the judge's prompt."""
    with ScriptedModel(lambda _: json.dumps({"reasoning": "Read.", "quote": "", "verdict": "pass"})) as model:
        monkeypatch.setenv("TRACE_EVAL_BASE_URL", model.openai_url)
        monkeypatch.setenv("TRACE_EVAL_MODEL", "gpt-4o-mini")

        def ask(check, analysis, answer):
            assert trace_eval.check(analysis, checks=[{check: True, "where": f"output = '{answer}'"}])
            return model.requests[-1].question

        yield ask


@pytest.mark.parametrize("check", ["no_false_success", "request_met", "no_refusal", "no_frustration", "faithful"])
def test_a_turn_is_judged_with_the_calls_of_earlier_turns_and_no_later_one(analysis, asked, check):
    prompt = asked(check, analysis, "In 5 Tagen.")
    assert all(text in prompt for text in ("Erstatte 4821", 'refund({"id":4821})', "Wann?", "whatever language"))
    assert "Sicher?" not in prompt


def test_earlier_turns_are_shown_even_if_they_are_not_selected(analysis, traces, asked):
    prompt = asked("request_met", trace_eval.analyze(traces, since="2026-01-01T00:00:15"), "Ja, sicher.")
    assert all(text in prompt for text in ("Erstatte 4821", "In 5 Tagen.", "the last turn alone"))
    assert "the last turn alone" not in asked("request_met", analysis, "Tracking is down.")


def test_faithful_reads_the_keys_and_errors_of_tool_results(analysis, asked):
    assert '"days":5' in asked("faithful", analysis, "Erstattet.").replace(" ", "")
    assert 'track({"id":7}) failed: carrier down' in asked("faithful", analysis, "Tracking is down.")
