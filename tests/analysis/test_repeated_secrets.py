"""In spans that another program recorded, a secret that a run has shown once is masked where it stands alone."""

import json
from pathlib import Path

import pytest
from spans import Run, span, write
from stores import in_files, put

from trace_eval import analyze

SECRET = "Zq8" + "Rw3Lm9Tb"
SHOWN = f"password={SECRET}"


def test_a_secret_goes_from_its_run_and_from_no_other():
    echo = f"{SECRET} worked"
    runs = [
        Run("in the question", SHOWN).call("type_text", {"keys": SECRET}).say(echo),
        Run("in the prompt", system=SHOWN).say(echo),
        Run("only later").call("type_text", {"keys": SECRET}).call("read_file", {}, SHOWN).say("Done"),
        Run("by its tool").call("get_secret", {"name": "db"}, SECRET).say(echo),
        stranger := Run("stranger").say(echo),
    ]
    analysis = analyze(write(Path("spans.jsonl"), *runs))
    for table, column in (("steps", "run_id"), ("runs", "run_id"), ("spans", "trace_id")):
        holding = analysis.query(f"SELECT DISTINCT {column} FROM {table} t WHERE t::VARCHAR LIKE '%{SECRET}%'")
        assert holding.values == [(stranger.id,)]


def test_the_receiver_remembers_a_secret_for_the_later_requests_of_its_trace():
    put("store", span("remembered", "first", {"note": SHOWN}))
    put("store", span("remembered", "later", {"note": SECRET}), span("another", "stranger", {"note": SECRET}))
    assert in_files("store", where=f"attributes LIKE '%{SECRET}%'") == ["stranger"]


@pytest.mark.parametrize(
    ("tool", "parameters", "given"),
    [
        ("unlock", {"door": {}, "password": {}}, '{"args": ["front", "swordfish"], "kwargs": {}}'),
        ("unlock", {"properties": {"password": {}}}, "swordfish"),
        ("sign_in", None, '{"args": ["front", "swordfish"], "kwargs": {}}'),
    ],
)
def test_a_password_goes_from_a_tools_positional_arguments(tool, parameters, given):
    attributes = {"tool.name": tool, "input.value": given, "tool.parameters": json.dumps(parameters)}
    put("store", span("positional", "call", attributes))
    (kept,) = in_files("store", "attributes")
    assert ("swordfish" in kept, "front" in kept) == (False, "front" in given)
