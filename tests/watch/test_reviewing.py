"""`serve --review` reads a share of new runs, within a daily limit that lasts over restarts."""

import json
from pathlib import Path

import pytest
from order_desk import WHOLE_ORDER, order_run, reviewer
from scripted_model import Reply, ScriptedModel

import trace_eval
from trace_eval.receiver.commit import commit
from trace_eval.receiver.exports import Export
from trace_eval.store.durable import create_store
from trace_eval.watch import reviewing
from trace_eval.watch.options import WatchOptions


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr("trace_eval.llm.caller.FIRST_PAUSE_S", 0.001)
    with ScriptedModel(reviewer) as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield scripted


@pytest.fixture
def look(export):
    store = create_store("store")

    def after_sending(*runs, **options):
        if runs:
            commit(store, [Export("spans", export(*runs), is_json=True)], 1 << 26)
        return reviewing.look(store, WatchOptions(every_s=0, **options), 0)

    return after_sending


def rows(query):
    return trace_eval.analyze("store").query(query).values


def test_a_share_is_read_once_and_a_cause_keeps_its_id_after_its_runs_are_out_of_view(model, look):
    assert look(*(order_run(f"r{at}", WHOLE_ORDER, at) for at in range(20)), review_share=0.5, daily_usd=50) == []
    ((read, chance),) = rows("SELECT count(*), chance FROM reviews GROUP BY ALL")
    assert 4 < read < 16 and chance == 0.5 and len(model.requests) == read + 1
    reviewing._queue.cache_clear()
    assert look(review_share=0.5, daily_usd=50) == [] and len(model.requests) == read + 1

    model.script = lambda one: reviewer(one).replace(f'"cause": "{WHOLE_ORDER}"', '"cause": "Cancels too much"')
    look(order_run("much later", WHOLE_ORDER, 10**8), daily_usd=50)
    assert rows("SELECT title, runs FROM problems") == [(WHOLE_ORDER, read + 1)]
    assert trace_eval.analyze("store").links.other_traces == 0


def test_the_limit_holds_over_a_restart(model, look):
    model.script = lambda one: Reply(reviewer(one), input_tokens=3000, output_tokens=8000)
    for restart in range(3):
        reviewing._queue.cache_clear()
        look(*(order_run(f"r{restart}-{at}", start=at) for at in range(10)), daily_usd=0.5)
    ((read,),) = rows("SELECT count(*) FROM reviews")
    assert 0 < read < 20 and json.loads(Path("store/watch/budget/spent.json").read_text())["usd"] <= 0.5


def test_a_run_waits_for_a_model_that_is_down(model, look):
    model.script = lambda _: Reply("Overloaded", status=529)
    assert "1 run could not be reviewed" in look(order_run("one"))[0]
    model.script = reviewer
    assert look() == [] and rows("SELECT count(*) FROM reviews") == [(1,)]
