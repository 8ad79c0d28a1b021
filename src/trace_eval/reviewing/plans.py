"""Keeps how a sample was drawn while its requests are away, as the runs may have changed when the replies come."""

import time
from collections.abc import Collection, Sequence
from typing import Literal

import msgspec

from trace_eval.base.errors import FileError
from trace_eval.base.project import private_dir, state_dir
from trace_eval.base.whole_files import write_whole
from trace_eval.reviewing.records import RunKey
from trace_eval.reviewing.sampling import Draw

_FOLDER = "samples"
_MOST_KEPT = 20


class _Plan(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    asked: list[RunKey]
    draws: list[Draw]
    """These are the draws that hold once the replies are in. Runs that were read before may be among them."""


def save_plan(asked: Sequence[RunKey], draws: Sequence[Draw]) -> None:
    folder = private_dir(_FOLDER)
    plan = _Plan(asked=list(asked), draws=list(draws))
    write_whole(folder / f"{time.time_ns()}.json", msgspec.json.encode(plan), private=True)
    for path in sorted(folder.glob("*.json"))[:-_MOST_KEPT]:
        path.unlink()


def planned_draws(answered: Collection[RunKey]) -> list[Draw]:
    """Return the draws of the plan that fits these runs best. It is the latest of equals, and must hold them all."""
    plans = []
    for path in sorted((state_dir() / _FOLDER).glob("*.json"), reverse=True):
        try:
            plans.append(msgspec.json.decode(path.read_bytes(), type=_Plan))
        except msgspec.DecodeError as error:
            raise FileError(path, f"{error}; delete the file") from None
    fitting = [plan for plan in plans if answered and set(plan.asked).issuperset(answered)]
    return min(fitting, key=lambda plan: len(plan.asked)).draws if fitting else []
