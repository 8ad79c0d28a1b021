"""These checks are user-defined: an SQL condition, a Python function, or a plugin."""

import importlib
import inspect
import re
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from trace_eval.base.errors import TraceEvalError, error_line
from trace_eval.base.user_yaml import Value
from trace_eval.gate.checks.evidence import READS_FINDINGS, Raised
from trace_eval.gate.checks.kind import BadParametersError, CheckKind, Test, kind
from trace_eval.gate.checks.outcomes import OUTCOMES, Mark, failed, failed_unless, passed_unless, raised, unmeasurable
from trace_eval.gate.checks.parameters import Reader, Text, read_text
from trace_eval.gate.checks.plain_data import FunctionNode
from trace_eval.gate.checks.subject import NO_SPANS, Subject

Function = Callable[..., Any]
_SESSIONS = """(
    FROM sessions UNION ALL BY NAME
    SELECT run_id AS session_id, 1 AS runs, service, user_id, started_at, duration_s,
        COLUMNS('^(llm|tool|failed_tool)_calls$|_tokens$'), cost_usd, outcome, risk, complete
    FROM runs WHERE session_id IS NULL
) AS sessions"""
_WITH_REPLY = "(SELECT * REPLACE ($reply AS output) FROM runs WHERE run_id = $run) AS runs"


@kind("your own")
def sql(condition: Text) -> Test:
    """This SQL condition on `runs`, or on `sessions` for that scope, is true. NULL is not measurable."""
    holds = f"(\n{condition}\n)"
    of_runs, of_sessions = f"SELECT run_id, {holds} FROM runs", f"SELECT session_id, {holds} FROM {_SESSIONS}"
    reads_output = re.search(r"(?i)\boutput\b", condition)
    reads_content = re.search(r"(?i)\b(?:steps|findings|risk|p_failed|input|output)\b", condition)
    reads_findings = READS_FINDINGS.search(condition)

    def test(subject: Subject) -> Mark:
        evidence, target = subject.evidence, subject.target
        if not subject.runs:
            return unmeasurable(NO_SPANS)
        if subject.is_session:
            answers = [evidence.answers(of_sessions, "sql", by_session=True).get(subject.id)]
        else:
            by_run = evidence.answers(of_runs, "sql")
            answers = [by_run.get(run.run_id) for run in subject.runs]
            if reads_output and target and target.output is not None:
                given = {"reply": target.output, "run": subject.runs[-1].run_id}
                answers[-1] = evidence.rows(f"SELECT {holds} FROM {_WITH_REPLY}", given)[0][0]
        if not all(isinstance(answer, bool | Raised | None) for answer in answers):
            raise TraceEvalError("sql failed: expected a condition that is true or false, such as cost_usd < 0.1")
        if False in answers:
            return failed_unless(subject.gap, "the condition is false")
        for answer in answers:
            if isinstance(answer, Raised):
                return raised(answer.error)
        if None in answers:
            return unmeasurable("the condition is NULL: a value that it needs is unknown")
        gap = subject.content_gap if reads_content else subject.gap
        return passed_unless(gap or (subject.findings_gap() if reads_findings else None))

    return test


def _read_function(value: Value) -> Function:
    if isinstance(value.node, FunctionNode):
        return value.node.function
    home, _, name = read_text(value).strip().rpartition(":")
    if not home:
        value.fail("expected module:function, or file.py:function")
    folder = value.path.parent.resolve()
    sys.path.extend(place for place in dict.fromkeys(map(str, (folder, Path.cwd()))) if place not in sys.path)
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(folder / home)) if home.endswith(".py") else vars(importlib.import_module(home))
    except (Exception, SystemExit) as error:
        value.fail(f"{home} did not load: {type(error).__name__}: {error}")
    function: Function | None = names.get(name)
    return function if callable(function) else value.fail(f"{home} has no function {name!r}")


def _read_arguments(value: Value) -> dict[str, Any]:
    return {key: item.data() for key, item in value.mapping().items()}


@kind("your own")
def python(
    function: Annotated[Function, Reader(_read_function, {"type": "string"})],
    args: Annotated[dict[str, Any] | None, Reader(_read_arguments, {"type": "object"})] = None,
) -> Test:
    """Your function, `module:name` or `file.py:name`, returns true for the run."""
    try:
        inspect.signature(function).bind(None, **(args or {}))
    except TypeError as error:
        raise BadParametersError(f"the function must take the run and `args`: {error}") from None

    def test(subject: Subject) -> Mark:
        subject.were_findings_read = False
        try:
            # What the function prints goes to standard error, so that standard output holds only the result.
            with redirect_stdout(sys.stderr):
                returned = function(subject, **(args or {}))
                if inspect.iscoroutine(returned):
                    returned = _awaited(returned)
        except AssertionError as error:
            returned = False, str(error) or "an assertion failed"
        except SystemExit as error:
            return Mark("crashed", f"the function exited with {error.code!r}")
        except TraceEvalError:
            raise
        except Exception as error:
            return Mark("crashed", error_line(error))
        return _as_mark(returned, subject)

    return test


def _awaited(coroutine: Any) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    # It runs in a new thread, because a notebook or an async test already runs an event loop in this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def _as_mark(returned: Any, subject: Subject) -> Mark:
    """Converts what a user's function returned into a mark.

    A `Mark` is kept as it is. A plain True becomes not measurable if part of the run was not recorded.
    """
    if isinstance(returned, Mark) and returned.outcome in OUTCOMES:
        return returned
    holds, reason = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
    if holds is None:
        return unmeasurable(str(reason) or "the function returned None")
    if type(holds).__name__ not in ("bool", "bool_"):
        return Mark("crashed", f"the function returned {returned!r:.80}, not True, False or None")
    if not holds:
        return failed(str(reason) or "the function returned False")
    has_only_a_reply = not subject.runs and subject.output is not None
    gap = None if has_only_a_reply else subject.content_gap
    return passed_unless(gap or (subject.findings_gap() if subject.were_findings_read else None))


def function_kind(name: str, function: Function) -> CheckKind:
    """Turns a plugin's function into a kind of check. The parameters after the run become the check's parameters."""

    @wraps(function)
    def build(**arguments: Any) -> Test:
        return python(function, arguments)

    signature = inspect.signature(function)
    named = [p for p in list(signature.parameters.values())[1:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    build.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    return CheckKind(name, "plugins", build)
