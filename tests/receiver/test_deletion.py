"""What is deleted or has expired is gone from everywhere that we keep it, and nothing else is."""

import gzip
import inspect
import json
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from spans import AGENT, START_S, Run, body_of, otlp_attributes, span, write
from starlette.testclient import TestClient
from stores import holding, in_files, put, request

from trace_eval import analyze
from trace_eval.receiver.guard import Access
from trace_eval.store.removal import expire
from trace_eval.viewer.app import make_site
from trace_eval.viewer.server import create_app

DAY = 24 * 3600
TRACES = Path(".trace-eval/traces")


def answered(name, **details):
    return Run(name, f"Question of {name}").say(f"Answer to {name}", **details)


def test_a_span_that_ends_years_ahead_keeps_nothing_past_retention(cli):
    now, years = time.time() - START_S, 3650 * DAY
    old = [span("t", "old", start=now - 40 * DAY), span("t", "endless", start=now - 40 * DAY, took=years)]
    long = span("t", "just ended", start=now - 40 * DAY, took=39 * DAY)
    store = put("store", *old, long, span("t", "new", start=now - 9, took=years), span("t", "ahead", start=now + years))
    assert cli("store", "compact", "--store", "store").code == 0
    assert cli("store", "delete", "--store", "store", "--before", "30d").code == 0
    assert in_files("store") == ["ahead", "just ended", "new"]
    assert expire(store, datetime.now(UTC) + timedelta(hours=2))["spans"] == 3
    assert store.days("spans") == []


def test_a_deleted_run_leaves_the_projects_files_while_an_agent_appends_to_them(cli):
    doomed, kept = answered("doomed", gen_ai__response__id="reply-1"), answered("kept", gen_ai__response__id="reply-2")
    about = {"trace_eval.origin": "replay", "trace_eval.metadata": {"replay_of": doomed.id}}
    write(TRACES / "replay-1.jsonl", span("again", "replay", AGENT | about | {"input.value": "Question of doomed"}))
    evaluator = span("evaluator", "evaluate")
    body_of(evaluator)["events"] = [
        {
            "name": "gen_ai.evaluation.result",
            "attributes": otlp_attributes({"gen_ai.response.id": reply, "gen_ai.evaluation.explanation": name}),
        }
        for reply, name in (("reply-1", "doomed"), ("reply-2", "kept"))
    ]
    put(".trace-eval/store", doomed, evaluator)
    path = write(TRACES / "spans-1.jsonl", doomed, evaluator)
    (TRACES / "batched.jsonl").write_bytes(request(doomed, kept) + b"\n")
    elsewhere = analyze(write(Path("other.jsonl"), answered("other")))
    for run in (doomed, kept):
        assert cli("score", run.id, "fine", "no", "--comment", f"Said of {run.name}").code == 0
    assert cli("sql", "FROM spans").code == 0

    with path.open("a") as agent:
        deleted = cli("store", "delete", "--run", doomed.id, "-f", "json")
        agent.writelines(json.dumps(one) + "\n" for one in answered("later").spans())
    assert holding("doomed", ".trace-eval") == []
    assert (deleted.json["deleted"]["runs"], deleted.json["still_in"]) == (2, [])
    after = analyze()
    assert (sorted(after.runs["output"]), after.inputs.skipped) == (["Answer to kept", "Answer to later"], [])
    assert set(after.scores["comment"]) == {"Said of kept", "kept"}
    assert len(elsewhere.steps) == 2


def test_runs_are_deleted_with_no_store_and_files_that_are_not_ours_to_change_are_named(cli):
    doomed = answered("doomed")
    packed, case = TRACES / "copy.jsonl.gz", Path(".trace-eval/cases/refund.yaml")
    packed.write_bytes(gzip.compress(write(TRACES / "spans-1.jsonl", doomed).read_bytes()))
    case.parent.mkdir()
    case.write_text(f"case:\n  source: {{run: {doomed.id}}}\n")
    result = cli("store", "delete", "--run", doomed.id, "-f", "json").json
    assert result["deleted"] == {"runs": 1, "spans": 2, "logs": 0}
    assert result["still_in"] == [str(case.absolute()), str(packed.resolve())]


def test_a_baseline_loses_a_deleted_runs_text_and_keeps_its_figures(cli):
    doomed = Run("doomed", "Question of doomed", start=60).call("find", {"who": "doomed"}).say("Answer to doomed")
    other = write(TRACES / "spans-1.jsonl", *(answered(f"kept {number}") for number in range(11)))
    assert cli("baseline", "save", "earlier", "--content", "--max-runs", 10).code == 0
    write(other.with_name("spans-2.jsonl"), doomed)
    assert cli("baseline", "save", "figures").code == cli("baseline", "save", "texts", "--content").code == 0
    earlier, figures, texts = sorted(Path(".trace-eval/baselines").absolute().glob("*.json"))
    result = cli("store", "delete", "--run", doomed.id, "-f", "json").json
    assert (result["rewritten"], result["still_in"], holding("doomed", ".trace-eval")) == ([str(texts)], [], [])
    assert texts.read_text() == figures.read_text() and "kept" in earlier.read_text()


def test_the_recordings_that_hold_a_deleted_runs_text_are_named_and_stay(cli):
    stock, said = "Is there anything else?", 'I am "Zoë Doomed".\nWhere is it?'
    write(TRACES / "spans-1.jsonl", doomed := Run("doomed", said).say(stock), Run("kept").say(stock))
    (folder := Path("app/tapes").absolute()).mkdir(parents=True)
    for name, text in (("theirs", said), ("other", stock)):
        request = {"messages": [{"role": "user", "content": text}]}
        (folder / f"{name}-0123abcd.json").write_text(json.dumps({"model_calls": [{"request": request}]}))
    result = cli("store", "delete", "--run", doomed.id)
    assert ["Deleted in part" in result.out, "theirs-" in result.out, "other-" in result.out] == [True, True, False]
    assert len(list(folder.iterdir())) == 2


def test_an_open_viewer_stops_showing_a_deleted_run_at_once(cli, monkeypatch):
    doomed, kept = answered("doomed"), answered("kept")
    put("store", doomed, kept)
    site = make_site(["store"], partial(analyze, "store"), may_write=False)
    # With many runs, pages come from the revision at hand.
    monkeypatch.setattr(inspect.getmodule(site.runs), "_FEW_RUNS", 0)
    site.runs.catch_up()
    with TestClient(create_app(site, Access()), base_url="http://localhost") as browser:
        assert "Question of doomed" in browser.get("/runs").text
        assert cli("store", "delete", "--store", "store", "--run", doomed.id).code == 0
        listed = browser.get("/runs").text
        assert "doomed" not in listed and "Question of kept" in listed
        assert [browser.get(f"/runs/{run.id}").status_code for run in (doomed, kept)] == [404, 200]


@pytest.mark.parametrize("doomed", ["4242424242424242", "sk-" + "Ab3dEf6hIj" * 3], ids=["card", "key"])
def test_sessions_whose_ids_look_like_secrets_stay_apart_and_can_be_deleted(cli, doomed):
    sessions = [doomed, "4000000000024242"]
    put("store", *(Run(name, start=n, attributes={"session.id": name}).say("Hi") for n, name in enumerate(sessions)))
    deleted = cli("store", "delete", "--store", "store", "--session", sessions[0], "-f", "json")
    assert (deleted.err, deleted.code) == ("", 0) and deleted.json["deleted"]["runs"] == 1
    assert analyze("store").query("SELECT session_id FROM runs").values == [(sessions[1],)]
