"""Presents a recorded run for replay: its conversation, and the results and inputs that the model received."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from trace_eval.analysis import Analysis
from trace_eval.analysis.agent_setup import Definition, Setup
from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.analysis.rows import Step
from trace_eval.base.errors import TraceEvalError
from trace_eval.replay.history import earlier_turns
from trace_eval.replay.matching import arguments_fit, next_result
from trace_eval.spans.messages import CallType, Ending, Message, ToolCall, ToolResult, call_arguments

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


class NotReplayableError(TraceEvalError):
    """This is raised when too little of a run was recorded to replay it."""


class RecordedRun:
    """Holds the conversation of the top agent, or of the sub-agent that ran `within` a tool step.

    The calling agent sees a sub-agent as the tool call that started it. Guardrails and other side calls are left out.
    """

    def __init__(self, loaded: LoadedRun, within: int | None = None) -> None:
        self.loaded, self.run_id = loaded, loaded.run_id
        self.steps = [step for step in loaded.steps if step.parent_step == within and not step.is_side_call]
        self.model_calls = [step for step in self.steps if step.kind == "llm"]
        self.user_turns = [step for step in self.steps if step.kind == "user"]
        self._tool_calls = [step for call in self.model_calls for step in self._asked_at(call)]
        if not self.model_calls:
            raise NotReplayableError(f"run {self.run_id} cannot be replayed: it has no recorded model call")
        if not any(step.input for step in (*self.user_turns, *self.model_calls)):
            raise NotReplayableError(
                f"run {self.run_id} cannot be replayed: it was recorded without message content. "
                "Switch on content capture where it is recorded"
            )
        self.history = earlier_turns(loaded.history) if within is None else []
        self.last_calls = {step.step for step in self._asked_at(self.model_calls[-1])}
        """This holds the steps of the tool calls that no model call followed."""
        stops = [row for row in loaded.findings if row.source == "rules" and row.category.startswith("premature_stop.")]
        self.was_cut_short = bool(self.last_calls and stops)
        """This is true if the agent ran out of model calls. A replay then gets no extra calls either."""

    def around(self, step: int) -> "RecordedRun":
        """Returns the conversation that holds this step.

        For a sub-agent's step, that is the sub-agent's conversation.
        """
        within = self._step(step).parent_step
        has_own_calls = any(call.parent_step == within for call in self.loaded.own_model_calls)
        return RecordedRun(self.loaded, within) if within is not None and has_own_calls else self

    def model_call_for(self, step: int) -> Step:
        """Returns the step if it is a model call, the call that answers it if it is a user's, or else the call before
        it.
        """
        if self._step(step).kind == "user":
            return self.next_model_call(step) or self.model_calls[-1]
        return next((call for call in reversed(self.model_calls) if call.step <= step), self.model_calls[0])

    def next_model_call(self, after: int) -> Step | None:
        return next((call for call in self.model_calls if call.step > after), None)

    def next_user_turn(self, after: int) -> Step | None:
        return next((turn for turn in self.user_turns if turn.step > after), None)

    def conversation(self, step: int) -> list[Message]:
        """Returns the messages that the model had been sent at that step, without the `history` of earlier runs."""
        end = self.model_call_for(step).step
        messages: list[Message] = []
        for row in self.steps:
            if row.step > end:
                break
            if row.kind == "user":
                messages.append(Message("user", row.input or ""))
            elif row.kind == "llm":
                if fed := self.fed_to(row):
                    messages = [*([] if self.starts_afresh(row) else messages), Message("user", fed)]
                if row.step < end and not row.failed:
                    messages += self._exchange(row)
        return messages

    def fed_to(self, call: Step) -> str | None:
        """Returns the input that the agent's code gave a model call, such as the output of code that the
        model wrote.
        """
        before = next((r for r in reversed(self.steps) if r.step < call.step and r.kind in ("user", "llm")), None)
        if before is None:
            return call.input
        if before.input == call.input and (before.kind == "user" or before.failed):
            return None
        written = [row for row in self.loaded.calls_asked_at(before.step) if row.call_type == CallType.TEXT]
        return call.input or "\n".join(filter(None, (row.output or row.error for row in written))) or None

    def starts_afresh(self, call: Step) -> bool:
        """Returns whether the call starts a new conversation, as a later stage of a pipeline with another
        prompt does.
        """
        earlier = [row for row in self.model_calls if row.step < call.step]
        return bool(earlier) and earlier[-1].prompt_hash != call.prompt_hash

    def next_stage(self, after: int) -> tuple[Step, Step] | None:
        """Returns the next text reply of this turn that the agent's code acted on, and the model call that
        followed it.
        """
        turn = self.next_user_turn(after)
        for reply, call in pairwise(self.model_calls):
            in_turn = reply.step >= after and (not turn or call.step < turn.step)
            is_text = not self._asked_at(reply) and not reply.failed
            if in_turn and is_text and (self.fed_to(call) or call.prompt_hash != reply.prompt_hash):
                return reply, call
        return None

    def provider_calls(self, call: Step) -> list[Step]:
        """Returns the tool calls that the provider ran within this model call. Their steps come just before it."""
        start = max((row.step for row in self.model_calls if row.step < call.step), default=-1)
        return [row for row in self.steps if start < row.step < call.step and row.call_type == CallType.PROVIDER]

    def result_of(self, call: ToolCall, used: Collection[int], start: int) -> Step | None:
        """Returns the recorded step that answers this call, and prefers the first unused one after the step `start`."""
        same = [
            row.step
            for row in self._tool_calls
            if self.tool_name(row) == call.name
            and _has_result(row)
            and (row.kind == "handoff" or arguments_fit(call_arguments(row.input), call.parsed_arguments))
        ]
        chosen = next_result(same, {*used, *range(start + 1)})
        return None if chosen is None else self.loaded.steps[chosen]

    def tool_name(self, step: Step) -> str:
        """Returns the tool name that the model used for a step.

        A handoff's span names only the agent that took over.
        """
        if step.kind != "handoff":
            return step.name
        target = re.sub(r"\W+", "_", step.name.removeprefix("handoff to ")).lower()
        offered = self.loaded.setup_at(step.caused_by).tools
        return next((name for name in offered if name.lower().endswith(f"_{target}")), f"transfer_to_{target}")

    def setup_for(self, call: Step) -> Setup:
        setup = self.loaded.setup_of(call)
        return setup if setup.tools else replace(setup, tools=self._inferred_tools(call.agent))

    def _step(self, number: int) -> Step:
        if not 0 <= number < len(self.loaded.steps):
            raise TraceEvalError(f"run {self.run_id} has no step {number}; its last is {len(self.loaded.steps) - 1}")
        return self.loaded.steps[number]

    def _asked_at(self, call: Step) -> list[Step]:
        return [row for row in self.loaded.calls_asked_at(call.step) if row.is_function_call]

    def _inferred_tools(self, agent: str | None) -> dict[str, Definition]:
        properties: dict[str, dict[str, Any]] = {}
        for row in (row for call in self.model_calls if call.agent == agent for row in self._asked_at(call)):
            known, arguments = properties.setdefault(self.tool_name(row), {}), call_arguments(row.input)
            known |= {key: _schema(value) for key, value in arguments.items()} if isinstance(arguments, dict) else {}
        return {
            name: {"name": name, "parameters": {"type": "object", "properties": properties[name]}}
            for name in properties
        }

    def _exchange(self, row: Step) -> list[Message]:
        asked = self._asked_at(row)
        if missing := next((tool for tool in asked if not _has_result(tool)), None):
            raise NotReplayableError(
                f"run {self.run_id} cannot be replayed past step {missing.step}: "
                f"the result of {missing.name} was not recorded"
            )
        # Recorded ids may be missing or used twice, which providers refuse.
        calls = [ToolCall(f"call_{tool.step}", self.tool_name(tool), tool.input) for tool in asked]
        results = [result_message(tool, call.id) for tool, call in zip(asked, calls, strict=True)]
        return [Message("assistant", row.output or "", calls), *results]


def load_recordings(analysis: Analysis, run_ids: Iterable[str]) -> list[RecordedRun]:
    return [RecordedRun(loaded) for loaded in load_runs(analysis, run_ids).values()]


def result_message(tool: Step, call_id: str | None) -> Message:
    text = tool.output
    if text is None:
        text = f"Error: {tool.error or 'the call failed'}" if tool.failed else f"The call was {tool.ending}."
    return Message("tool", results=[ToolResult(call_id, text=text, ending=Ending(tool.ending or Ending.OK))])


def _has_result(tool: Step) -> bool:
    return tool.output is not None or tool.ending not in (None, Ending.OK)


def _schema(value: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _JSON_TYPES[type(value)]} if type(value) in _JSON_TYPES else {}
    if isinstance(value, list):
        schema["items"] = _schema(value[0]) if value else {}
    elif isinstance(value, dict):
        schema["properties"] = {key: _schema(item) for key, item in value.items()}
    return schema
