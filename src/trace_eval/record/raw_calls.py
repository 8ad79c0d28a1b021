"""Refuses a call that goes around a sealed tool's wrapper, as when a dispatcher kept the function from before.

Such a caller holds the function object itself, so the check is put into that object, in place of its code.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

_ENTRY = "_trace_eval_checked_call"
# Frameworks ask a function for its kind, so the new code is of the same one.
_BODIES = {
    inspect.CO_COROUTINE: ("async ", "return await {}"),
    inspect.CO_GENERATOR: ("", "return (yield from {})"),
    inspect.CO_ASYNC_GENERATOR: ("async ", "async for _trace_eval_item in {}: yield _trace_eval_item"),
}


class _Ban(NamedTuple):
    """Covers the calls that have these first arguments and keywords, since one function may serve several tools."""

    args: tuple[Any, ...]
    keywords: Mapping[str, Any]
    refuse: Callable[[], None]

    def covers(self, call: inspect.BoundArguments) -> bool:
        named = call.arguments | call.kwargs
        pairs = [*zip(self.args, call.args, strict=False), *((one, named.get(k)) for k, one in self.keywords.items())]
        return all(one is other or (isinstance(one, str | int) and repr(one) == repr(other)) for one, other in pairs)


class _Checked(NamedTuple):
    function: FunctionType
    """This keeps the function alive, so that no other gets its id."""
    original: FunctionType
    bans: list[_Ban]


_checked: dict[int, _Checked] = {}


def refuse_raw_calls(function: Any, name: str, refuse: Callable[[], None]) -> None:
    """Makes the function call `refuse` before it runs, whoever calls it. A built-in one cannot be changed."""
    _ban(function, name, _Ban((), {}, refuse))


def _ban(target: Any, name: str, ban: _Ban) -> None:
    if isinstance(target, functools.partial):
        _ban(target.func, name, _Ban((*target.args, *ban.args), {**target.keywords, **ban.keywords}, ban.refuse))
    elif isinstance(target, MethodType):
        _ban(target.__func__, name, ban._replace(args=(target.__self__, *ban.args)))
    elif isinstance(target, FunctionType):
        # A function that has the tool's name is that tool, whichever object it is called on.
        _with_check(target).bans.append(_Ban((), {}, ban.refuse) if target.__name__ == name else ban)
    elif isinstance(getattr(target, "__call__", None), MethodType):  # noqa: B004
        _ban(target.__call__, name, ban)
    if not isinstance(target, MethodType) and (inner := inspect.getattr_static(target, "__wrapped__", None)):
        _ban(inner, name, ban)


def _with_check(function: FunctionType) -> _Checked:
    if id(function) not in _checked:
        original = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        _checked[id(function)] = _Checked(function, original, [])
        function.__globals__[_ENTRY] = _checked_call
        function.__code__ = _forwarding_code(original, id(function))
    return _checked[id(function)]


def _forwarding_code(original: FunctionType, key: int) -> CodeType:
    """Compiles code with the same parameters, closure and place in the source, which hands its arguments on."""
    code = original.__code__
    prefix, body = next((one for flag, one in _BODIES.items() if code.co_flags & flag), ("", "return {}"))
    cells = ", ".join(code.co_freevars)
    source = (
        f"def outer({cells}):\n"
        f" {prefix}def inner{inspect.signature(original)}:\n"
        f"  {f'nonlocal {cells}' if cells else 'pass'}\n"
        f"  {body.format(f'{_ENTRY}({key}, locals())')}"
    )
    inner = _first_function(_first_function(compile(source, code.co_filename, "exec")))
    return inner.replace(co_name=code.co_name, co_qualname=code.co_qualname, co_firstlineno=code.co_firstlineno)


def _first_function(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _checked_call(key: int, values: Mapping[str, Any]) -> Any:
    checked = _checked[key]
    signature = inspect.signature(checked.original)
    call = signature.bind_partial()
    call.arguments.update({name: values[name] for name in signature.parameters})
    for ban in checked.bans:
        if ban.covers(call):
            ban.refuse()
    return checked.original(*call.args, **call.kwargs)
