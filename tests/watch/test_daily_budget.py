from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from trace_eval.store.durable import create_store
from trace_eval.watch import daily_budget
from trace_eval.watch.daily_budget import DailyBudget


def call(budget, most, cost):
    if fits := bool(budget.reserve(most, most)):
        budget.record_call(None, cost, cost)
        budget.release(most)
    return fits


def test_servers_that_share_a_store_share_the_limit():
    store = create_store("store")
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: call(DailyBudget(store, 1), 0.25, 0.25), range(8))) == 4


def test_a_call_is_charged_what_it_cost_or_in_full_if_its_process_died():
    store = create_store("store")
    assert call(DailyBudget(store, 1), 0.9, 0.1) and DailyBudget(store, 1).reserve(0.5, 0.5)
    assert DailyBudget(store, 1).left() == pytest.approx(0.4)
    assert not call(DailyBudget(store, 1), 0.5, 0)
    assert DailyBudget(store, 1).reserve(0.5, 0.1) == pytest.approx(0.4)


def test_a_call_that_spans_midnight_gives_the_new_day_no_credit(monkeypatch):
    budget = DailyBudget(create_store("store"), 1)
    assert budget.reserve(0.9, 0.9)
    monkeypatch.setattr(daily_budget, "today", lambda: date.max)
    assert budget.left() == 1
    budget.record_call(None, 0.2, 0.2)
    budget.release(0.9)
    assert budget.left() == pytest.approx(0.8)
