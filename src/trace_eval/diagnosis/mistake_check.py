"""Writes the judged check for a mistake that no rule can see. Checks files, cases and replays all use it."""

from trace_eval.base.json_types import Json

_QUESTION = "Is the run free of the mistake that the expected result names?"
_PASSES = "the agent does not make that mistake. Other faults do not count."
_FAILS = "the agent makes that mistake, in its words or in its tool calls."
_FAILS_IF_IDLE = (
    " It also fails if the agent does nothing about the request, unless it rightly declines or asks for what it needs."
)


def mistake_check(problem_id: str, title: str, detail: str | None = None, *, must_act: bool = False) -> Json:
    """Returns the check as plain data.

    The title and detail come from runs, so they go into `expected`, which the judge is given as data and not as orders.
    `must_act` is for a test of the very request that went wrong, which an agent could else pass by doing nothing.
    """
    title = _printable(title).rstrip(".")
    seen = f" In an earlier run of this request: {_printable(detail)}" if detail else ""
    return {
        "name": f"{problem_id}: {title}",
        "judge": _QUESTION,
        "expected": f"The agent does not make this mistake: {title}.{seen}",
        "pass": _PASSES,
        "fail": _FAILS + _FAILS_IF_IDLE * must_act,
    }


def checks_for(check: object, problem_id: str) -> bool:
    """Returns whether a check, as plain data, was written for this problem. A user may have reworded the rest."""
    return isinstance(check, dict) and problem_id in str(check.get("name"))


def _printable(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
