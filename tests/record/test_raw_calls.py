"""A sealed tool's function refuses to run, however it is reached, and looks as it did."""

import asyncio
import functools
import inspect

import pytest

from trace_eval.record.raw_calls import refuse_raw_calls


def refuse():
    raise PermissionError


async def read(items):
    return [item async for item in items]


def test_each_kind_of_function_is_refused_before_it_acts_and_keeps_its_looks():
    done = []

    def plain(order: str, /, amount: float = 1, *more, note="", **rest) -> None:
        done.append(order)

    async def coroutine(order):
        done.append(order)

    def generator(order):
        yield done.append(order)

    async def stream(order):
        yield done.append(order)

    def looks(one):
        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        return inspect.signature(one), inspect.getsource(one), [is_kind(one) for is_kind in kinds]

    ways = {plain: bool, coroutine: asyncio.run, generator: list, stream: lambda items: asyncio.run(read(items))}
    for function, finish in ways.items():
        before = looks(function)
        refuse_raw_calls(functools.lru_cache(function), "refund", refuse)
        assert looks(function) == before
        with pytest.raises(PermissionError):
            finish(function("4821"))
    assert done == []


def test_a_function_that_serves_other_tools_too_still_runs_for_those():
    class Endpoint:
        def __call__(self, *args, **keywords):
            return super().__eq__(self), args, keywords

        def refund(self):
            return "refunded"

    def call_api(action, order, *, shop="a"):
        return action, order, shop

    sealed, other = Endpoint(), Endpoint()
    for target in (sealed, sealed.refund, functools.partial(call_api, "refund"), functools.partial(call_api, shop="b")):
        refuse_raw_calls(target, "refund", refuse)
    assert (other(1, b=2), call_api("search", order=7)) == ((True, (1,), {"b": 2}), ("search", 7, "a"))
    for call in (sealed, other.refund, lambda: call_api(order=7, action="refund"), lambda: call_api("", 7, shop="b")):
        with pytest.raises(PermissionError):
            call()
