"""Under `trace-eval run`, a wrapped tool first asks the runner, which may answer with a fault or a recorded result."""

import asyncio
import dataclasses
import functools
import inspect
import itertools
import json
import os
import subprocess
import sys
import time
import types
import typing
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

import msgspec
import wrapt
from opentelemetry import trace

from trace_eval.record.injection import with_injection
from trace_eval.record.raw_calls import refuse_raw_calls
from trace_eval.record.settings import TOOL_HOOK
from trace_eval.record.shapes import CannotRebuild, loaded_class, rebuilt, split
from trace_eval.record.values import as_text

FAULT = "trace_eval.fault"
_LONGEST_MESSAGE = 8_000_000  # This is far more than a span keeps, since a replay hands the result back to the agent.


def standing_in(function: Any, name: str, name_arguments: Callable[[Any, Any], dict[str, Any]]) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(standing_in(function.__func__, name, name_arguments))
    if _tell("wrapped", {"tool": name})["is_held_back"]:
        refuse_raw_calls(function, name, functools.partial(_refuse_raw_call, name))
    _follow_into_subprocesses()

    def plain(*args: Any, **kwargs: Any) -> Any:
        call = _Call(function, name, name_arguments(args, kwargs))
        time.sleep(call.delay_s)
        with call.real() as is_real:
            call.result = function(*args, **kwargs) if is_real else call.result
        return call.outcome()

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        call = _Call(function, name, name_arguments(args, kwargs))
        await asyncio.sleep(call.delay_s)
        with call.real() as is_real:
            call.result = await function(*args, **kwargs) if is_real else call.result
        return call.outcome()

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        call = _Call(function, name, name_arguments(args, kwargs))
        time.sleep(call.delay_s)
        with call.real() as is_real:
            call.result = list(function(*args, **kwargs)) if is_real else call.result
        yield from _items(call.outcome())

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        call = _Call(function, name, name_arguments(args, kwargs))
        await asyncio.sleep(call.delay_s)
        with call.real() as is_real:
            call.result = [item async for item in function(*args, **kwargs)] if is_real else call.result
        for item in _items(call.outcome()):
            yield item

    kinds: list[tuple[bool, Callable[..., Any]]] = [
        (inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function)), coroutine),
        (inspect.isgeneratorfunction(function), generator),
        (inspect.isasyncgenfunction(function), async_generator),
    ]
    return functools.wraps(function)(next((wrapper for is_kind, wrapper in kinds if is_kind), plain))


def _refuse_raw_call(name: str) -> None:
    _tell("raw_call", {"tool": name})
    raise RuntimeError(f"trace-eval: {name} may not run for real in this scenario")


@functools.cache
def _follow_into_subprocesses() -> None:
    """Gives the runner's address to a child with an environment of its own, where the tool would else run for real."""
    signature = inspect.signature(subprocess.Popen)

    def start(popen: Any, _: Any, args: Any, kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs)
        if given.arguments.get("env") is not None and TOOL_HOOK in os.environ:
            given.arguments["env"] = {**given.arguments["env"], TOOL_HOOK: os.environ[TOOL_HOOK]}
        return popen(*given.args, **given.kwargs)

    wrapt.wrap_function_wrapper(subprocess.Popen, "__init__", start)


class _Call:
    def __init__(self, function: Any, name: str, arguments: dict[str, Any]) -> None:
        self._function, self._named = function, json.loads(as_text({"tool": name, "args": arguments}, _LONGEST_MESSAGE))
        self._answer = _tell("call", self._named)
        self.delay_s, self.result = self._answer.get("delay_s", 0), self._answer.get("result")
        if faults := self._answer["faults"]:
            trace.get_current_span().set_attribute(FAULT, ", ".join(f"{kind} {name}" for kind in faults))

    @contextmanager
    def real(self) -> Iterator[bool]:
        """Yields whether the real tool should run. If it does, the runner is told its result or error."""
        if "result" in self._answer or "error" in self._answer:
            yield False
            return
        try:
            yield True
        except Exception as error:
            kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
            message = error.args[0] if isinstance(error, KeyError) and error.args else error
            _tell("result", self._named | {"error": f"{kind}: {message}"})
            raise
        data, shape = split(self.result)
        _tell("result", self._named | {"shape": shape, "result": data})

    def outcome(self) -> Any:
        if "error" in self._answer:
            raise _exception(self._answer["error"])
        result = self._typed_result() if "result" in self._answer else self.result
        return with_injection(result, **self._answer["inject"]) if "inject" in self._answer else result

    def _typed_result(self) -> Any:
        if "shape" not in self._answer:  # The result is from a suite, a fault or a recording of version 0.1.0.
            return _as_declared(self.result, self._function)
        try:
            return rebuilt(self.result, self._answer["shape"])
        except CannotRebuild as error:
            reason = f"{self._named['tool']} cannot be replayed: its result held {error}"
            _tell("unreplayable", {"reason": reason})
            raise RuntimeError(f"trace-eval: {reason}") from None


def _tell(what: str, message: dict[str, Any]) -> dict[str, Any]:
    url = urlsplit(os.environ[TOOL_HOOK])
    with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.request("POST", f"{url.path}/{what}", as_text(message, _LONGEST_MESSAGE).encode())
        answer: dict[str, Any] = json.load(connection.getresponse())
    return answer


def _items(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _exception(error: str) -> Exception:
    """Builds the exception that a text such as `TimeoutError: too slow` names, so that the agent's handlers
    catch it.
    """
    name, _, message = error.partition(": ")
    # A class that is defined in a function or in another class has dots in its name.
    splits = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "."]
    places = [*(place for place in reversed(splits) if place[0] in sys.modules), ("builtins", name.split(".")[-1])]
    kind = next(filter(None, itertools.starmap(loaded_class, places)), None)
    if not (kind and issubclass(kind, Exception)):
        return RuntimeError(error)
    raised = kind.__new__(kind)  # Its constructor may want more than a message.
    raised.args = (message,)
    return raised


def _as_declared(value: Any, function: Any) -> Any:
    """Converts JSON data to the tool's annotated return type, if the data fits that type."""
    with suppress(Exception):
        declared = typing.get_type_hints(function)["return"]
        base = typing.get_origin(declared) or declared
        if base in (str, bytes, list) and value == {}:
            return base()
        if base is str:
            return as_text(value)
        if base is bytes:
            return as_text(value).encode()
        if hasattr(base, "model_validate"):
            return base.model_validate(value)
        if dataclasses.is_dataclass(base) or base in (tuple, set, list):
            return msgspec.convert(value, declared)
        if base is dict:  # JSON has turned its keys into text.
            return msgspec.convert(value, types.GenericAlias(dict, (typing.get_args(declared)[0], Any)), str_keys=True)
    return value
