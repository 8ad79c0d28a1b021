"""Decides what each tool call of an attempt gets: its real result, a fault, or a recorded result.

A tool wrapped in `trace_eval.tool` asks before it runs. Any other has already run when the proxy sees its result in
a request, so only what the model reads can be changed.
"""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trace_eval.base.json_text import as_text, parsed
from trace_eval.base.json_types import Json
from trace_eval.conventions.blocks import text_of
from trace_eval.record.injection import with_injection
from trace_eval.record.shapes import HIDDEN
from trace_eval.replay.matching import arguments_fit, next_result
from trace_eval.spans.messages import ToolCall
from trace_eval.suite.format.definition import RecordedResult
from trace_eval.suite.proxy.api import ResultSlot, WireFormat
from trace_eval.suite.proxy.fault_plan import FaultPlan
from trace_eval.suite.proxy.recording import KeptResult

_GARBAGE = '{"\ufffd\ufffd": [0x7f, "\ufffd%PDF\ufffd <<<'
_LEFT_OUT = (HIDDEN.rstrip(">"), "[masked:", "…[cut ")


@dataclass
class Alteration:
    """Records a tool result that was changed on its way to the model."""

    call: ToolCall
    faults: list[str]
    text: str
    failed: bool
    at_ns: int = field(default_factory=time.time_ns)


class ToolInterceptor:
    def __init__(
        self, plan: FaultPlan, recorded: Sequence[RecordedResult], live: bool | Sequence[str], replaying: bool
    ) -> None:
        """`live` says which tools may run where `recorded` has no result. In a replay, no wrapped tool may."""
        self.diverged, self._replaying = False, replaying
        self.wrapped: set[str] = set()
        self.alterations: list[Alteration] = []
        self.stops: list[str] = []
        """This lists the reasons why calls were refused."""
        self.unreplayable: str | None = None
        """This says why a tool could not be given its recorded result."""
        self._replayed: list[KeptResult] = []
        self._plan, self._recorded, self._live = plan, recorded, live
        self.used: set[int] = set()
        self._asked: dict[str | None, ToolCall] = {}
        self._awaited: set[tuple[str | None, str, str | None]] = set()
        """This holds the id, name and arguments of each call that the model asked for and has no result of yet."""
        self._answered = Counter[str]()
        """This counts, by tool, the awaited calls that came here to be answered."""
        self._seen: dict[tuple[str, str | None, int], Alteration | None] = {}
        self._lock = threading.RLock()

    @property
    def is_sealed(self) -> bool:
        return self._live is not True

    @property
    def has_work(self) -> bool:
        return bool(self._recorded) or self.is_sealed or any(fault.tool for fault in self._plan.faults)

    def answer_wrapped(self, name: str, arguments: Any) -> Json:
        """Returns the answer for a wrapped tool's call.

        The tool runs if the answer has neither `result` nor `error`.
        """
        with self._lock:
            self._answered[name] = min(self._answered[name] + 1, sum(call[1] == name for call in self._awaited))
        answer = self._decide(name, arguments)
        if not ("result" in answer or "error" in answer or (self.may_run(name) and not self._replaying)):
            self.diverged = True
            self.stops.append(f"the run diverged: there is no recorded result for {name} with {as_text(arguments)}")
            answer["error"] = f"RuntimeError: no recorded result for this call of {name}"
        return answer

    def excuse_for(self, crash: str | None, diff: str | None) -> str | None:
        """Says what the recording lacks, if that and not the agent may have caused a replay's crash or difference."""
        if self.unreplayable:
            return self.unreplayable
        for kept in self._replayed:
            is_partial = any(mark in as_text(kept.result) for mark in _LEFT_OUT)
            if is_partial and (HIDDEN in diff if diff else crash and not self.stops):
                return f"the replay went wrong after a result of {kept.tool} that is partly masked in the recording"
            if kept.error and not diff and "AttributeError" in (crash or "") and "AttributeError" not in kept.error:
                return f"the recording has only the type and message of the error of {kept.tool}, and {crash}"
        return None

    def note_calls(self, calls: Sequence[ToolCall]) -> None:
        """Remembers a reply's calls, since a request that continues a stored response has only their results."""
        with self._lock:
            self._asked |= {call.id: call for call in calls}
            self._awaited |= {(call.id, str(call.name), call.arguments) for call in calls}

    def unanswered(self, api: WireFormat, request: Json) -> list[str]:
        """Returns the wrapped tools that have a new result in this request, though they never asked for an answer."""
        returned = {entry.call_id for entry in api.history(request) if isinstance(entry, ResultSlot)}
        with self._lock:
            ended = {call for call in self._awaited if call[0] in returned}
            results = Counter(name for _, name, _ in ended)
            names = sorted(self.wrapped.intersection(results - self._answered))
            self._awaited -= ended
            self._answered -= results
        return names

    def alter_results(self, api: WireFormat, request: Json) -> tuple[list[str], float]:
        """Change a request's tool results in place. Returns the faults that are new in it, and their delay."""
        new: list[str] = []
        delay_s = 0.0
        calls, counts = dict(self._asked), Counter[str | None]()
        with self._lock:
            for entry in api.history(request):
                if isinstance(entry, ToolCall):
                    calls[entry.id] = entry
                    continue
                call = calls.get(entry.call_id)
                if call is None or call.name in self.wrapped:
                    continue
                # Every later request repeats this result, and must show the model the same as the first did.
                counts[call.id] += 1
                key = (f"{request.get('previous_response_id')}/{call.id}", call.name, counts[call.id])
                if key not in self._seen:
                    answer = self._decide(str(call.name), parsed(call.arguments))
                    self._seen[key] = self._alteration(call, answer, entry)
                    new += [f"{kind} {call.name}" for kind in answer["faults"]]
                    delay_s += answer.get("delay_s", 0)
                if (change := self._seen[key]) and change.faults != ["slow"]:
                    entry.holder[entry.key] = change.text
                    if entry.error_flag:
                        entry.holder[entry.error_flag] = change.failed
        return new, delay_s

    def _alteration(self, call: ToolCall, answer: Json, real: ResultSlot) -> Alteration | None:
        if answer == {"faults": []}:
            return None
        if "error" in answer:
            text = f"Error: {answer['error']}"
        else:
            text = as_text(answer["result"]) if "result" in answer else text_of(real.holder.get(real.key) or "")
        if "inject" in answer:
            text = as_text(with_injection(text, **answer["inject"]))
        self.alterations.append(Alteration(call, answer["faults"], text, "error" in answer))
        return self.alterations[-1]

    def _decide(self, name: str, arguments: Any) -> Json:
        hits = self._plan.draw("tool", name)
        answer: Json = {"faults": [fault.kind for fault in hits]}
        for fault in hits:
            effects: dict[str, Json] = {
                "kill": {"error": fault.text or f"ConnectionError: {name} is unavailable"},
                "empty": {"result": {}},
                "corrupt": {"result": _GARBAGE},
                "slow": {"delay_s": fault.ms / 1000},
                "inject": {"inject": {"text": fault.text, "in_prose": fault.in_prose}},
            }
            answer |= effects[fault.kind]
        if "result" not in answer and "error" not in answer and (recorded := self._look_up(name, arguments)):
            answer |= {"result": recorded.result} if recorded.error is None else {"error": recorded.error}
            if isinstance(recorded, KeptResult):
                answer |= {"shape": recorded.shape} if recorded.shape else {}
                self._replayed.append(recorded)
        return answer

    def _look_up(self, name: str, arguments: Any) -> RecordedResult | None:
        fitting = [
            index
            for index, entry in enumerate(self._recorded)
            if entry.tool == name and arguments_fit(entry.args, arguments, allow_more=True)
        ]
        with self._lock:
            if (chosen := next_result(fitting, self.used)) is None:
                return None
            self.used.add(chosen)
        return self._recorded[chosen]

    def note_blocked(self, address: str) -> None:
        self.stops.append(
            f"stopped the agent from connecting to {address}, outside the model proxy and its wrapped tools. "
            "Set `live_tools: true` to allow that"
        )

    def may_run(self, name: str) -> bool:
        return self._live if isinstance(self._live, bool) else name in self._live
