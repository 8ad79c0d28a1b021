"""Lets an agent make a change that the recording does not hold, which is what mending a wrong decision takes.

Such a call is told that it worked. A look-up is never answered in this way, since its result would be invented.
"""

import re
from collections.abc import Collection

from msgspec.structs import replace

from trace_eval.analysis import Analysis
from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Step
from trace_eval.base.words import any_of
from trace_eval.replay.recorded_run import RecordedRun
from trace_eval.spans.messages import Ending, ToolCall

DONE = "ok"


def changing_tools(analysis: Analysis, loaded: LoadedRun) -> list[str]:
    """Returns the tools of the run's agents that change state. One that no run has used goes by its name."""
    effects = dict(analysis.query("SELECT name, changes_state FROM tool_effects").values)
    used = analysis.query("SELECT DISTINCT name FROM steps WHERE kind = 'tool' AND NOT failed").values
    called = {name for (name,) in used}
    writes = re.compile(rf"{any_of('writing_verbs')}\b")

    def changes(name: str) -> bool:
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
        return bool(effects.get(name) if name in called else writes.match(words))

    names = [name for setup in loaded.setups(None) for name in setup.tools]
    names += [step.name for step in loaded.steps if step.kind == "tool"]
    return list(filter(changes, dict.fromkeys(names)))


class WithNewChanges(RecordedRun):
    """This is a recording in which any call of these tools succeeds, unless it has a recorded result."""

    def __init__(self, recording: RecordedRun, tools: Collection[str]) -> None:
        vars(self).update(vars(recording))
        self._changing = tools

    def result_of(self, call: ToolCall, used: Collection[int], start: int) -> Step | None:
        recorded = super().result_of(call, used, start)
        if recorded or call.name not in self._changing:
            return recorded
        return replace(self.loaded.steps[start], output=DONE, error=None, failed=False, ending=Ending.OK)
