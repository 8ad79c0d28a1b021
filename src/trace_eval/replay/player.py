"""Plays one recording against a model."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Literal

from trace_eval.analysis.agent_setup import Definition, Setup, description_of
from trace_eval.analysis.rows import Step
from trace_eval.base.json_text import as_text
from trace_eval.conventions.model_call import ANSWER_TOOLS
from trace_eval.diagnosis.results import Fix
from trace_eval.diagnosis.setup_edits import with_fix
from trace_eval.llm import Client, Completion, Failure, FailureKind, Tool
from trace_eval.replay.recorded_run import RecordedRun, result_message
from trace_eval.spans.messages import Message

Status = Literal["completed", "diverged", "stopped", "error"]
"""`stopped` means that the limit on model calls was reached. `error` means that the provider or the budget failed."""

_JOBS = 4
_SPARE_CALLS = 8
_CALL_SHOWN = 200


@dataclass(frozen=True)
class SetupEdit:
    prompt: str | None = None
    """This replaces the system prompt."""
    tools: Mapping[str, Definition] = field(default_factory=dict)
    """These replace the definitions of the same name, and any others are added."""
    fixes: Sequence[Fix] = ()

    def applied(self, setup: Setup) -> Setup:
        setup = Setup(setup.prompt if self.prompt is None else self.prompt, {**setup.tools, **self.tools})
        for fix in self.fixes:
            setup = fixed(setup, fix) or setup
        return setup


def fixed(setup: Setup, fix: Fix) -> Setup | None:
    """Applies a fix, or returns None. An addition applies even if the text now ends differently, such as in a date."""
    if (edited := with_fix(setup, fix)) or not fix.after.startswith(fix.before):
        return edited
    return with_fix(setup, fix.replace(before="", after=fix.after.removeprefix(fix.before).strip()))


@dataclass(frozen=True)
class Plan:
    recording: RecordedRun
    start: int = 0
    """The model is asked again from this step. What came before is sent as recorded."""
    through: int | None = None
    """The replay ends with the turn that holds this step. By default it runs through all of the user's turns."""
    edit: SetupEdit = field(default_factory=SetupEdit)
    messages: Sequence[Message] | None = None
    """This replaces `recording.conversation(start)` if it is given."""

    @property
    def recorded_model(self) -> str | None:
        """Names the model that the run used at the step where the replay starts."""
        return self.recording.model_call_for(self.start).model


@dataclass(frozen=True)
class ReplayedCall:
    """Holds one model call of a replay, and the results that its tool calls got."""

    model: str
    setup: Setup
    sent: Sequence[Message]
    turn: Completion
    started_ns: int
    ended_ns: int
    cut_off: bool
    results: list[Message] = field(default_factory=list)


@dataclass
class Replay:
    plan: Plan
    first_call: Step
    history: Sequence[Message]
    copied: Sequence[Message]
    run_id: str = field(default_factory=lambda: secrets.token_hex(16))
    exchanges: list[ReplayedCall] = field(default_factory=list)
    status: Status = "completed"
    reason: str | None = None
    failure: Failure | None = None


def play(client: Client, plan: Plan) -> Replay:
    return _Player(client, plan).play()


def play_all(client: Client, plans: Iterable[Plan]) -> list[Replay]:
    pool = ThreadPoolExecutor(_JOBS, thread_name_prefix="trace-eval-replay")
    try:
        return list(pool.map(lambda plan: play(client, plan), plans))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Player:
    def __init__(self, client: Client, plan: Plan) -> None:
        self._client, self._plan, self._recording = client, plan, plan.recording
        first = self._recording.model_call_for(plan.start)
        copied = self._recording.conversation(plan.start) if plan.messages is None else plan.messages
        history = self._recording.history
        self._replay = Replay(plan, first, history, copied)
        self._messages = [*history, *copied]
        self._call = first
        """This is the recorded model call that the replay has reached. It supplies the prompt and the model."""
        self._used: set[int] = set()

    def play(self) -> Replay:
        replay = self._replay
        left = sum(call.step >= self._call.step for call in self._recording.model_calls)
        limit = left if self._recording.was_cut_short else left + _SPARE_CALLS
        for _ in range(limit):
            exchange = self._ask()
            if not exchange or not (self._answer(exchange) if exchange.turn.tool_calls else self._go_on(exchange.turn)):
                return replay
        self._end("stopped", f"The model was still calling tools after {limit} calls.")
        return replay

    def _ask(self) -> ReplayedCall | None:
        if hosted := self._recording.provider_calls(self._call):
            ran = f"At step {hosted[0].step} the provider ran {hosted[0].name} itself, which a replay does not allow."
            self._end("diverged", ran)
            return None
        setup, client = self._recording.setup_for(self._call), self._client.for_model(self._call.model)
        # A whole new prompt is meant for the agent at which the replay starts, not one that it hands over to.
        is_first_agent = self._call.agent == self._replay.first_call.agent
        setup = (self._plan.edit if is_first_agent else SetupEdit(fixes=self._plan.edit.fixes)).applied(setup)
        tools = [
            Tool(name, description_of(tool), tool.get("parameters") or Tool(name).parameters)
            for name, tool in setup.tools.items()
        ]
        # Only a reply that reached the agent's limit on tokens shows what that limit was.
        limit = self._call.finish_reason == "length" and self._call.output_tokens
        started = time.time_ns()
        outcome = client.chat(self._messages, system=setup.prompt, tools=tools, max_tokens=limit or None)
        if not isinstance(outcome, Failure):
            turn, cut_off = outcome, False
        elif outcome.turn:
            turn, cut_off = replace(outcome.turn, tool_calls=(), original=None), outcome.kind is FailureKind.CUT_OFF
        else:
            self._replay.failure = outcome
            self._end("error", outcome.reason)
            return None
        exchange = ReplayedCall(
            client.config.model,
            setup,
            list(self._messages),
            _with_answer_as_text(turn),
            started,
            time.time_ns(),
            cut_off,
        )
        self._replay.exchanges.append(exchange)
        self._messages.append(exchange.turn.message)
        return exchange

    def _answer(self, exchange: ReplayedCall) -> bool:
        for call in exchange.turn.tool_calls:
            recorded = self._recording.result_of(call, self._used, self._replay.first_call.step)
            if not recorded:
                asked = f"{call.name}({(call.arguments or '')[:_CALL_SHOWN]})"
                return self._end("diverged", f"The recording has no result for {asked}.")
            self._used.add(recorded.step)
            exchange.results.append(result_message(recorded, call.id))
            turn = self._recording.next_user_turn(self._call.step)
            following = self._recording.next_model_call(recorded.step)
            if following and following.step > self._call.step and (not turn or following.step < turn.step):
                self._call = following
        self._messages += exchange.results
        # The agent ends on some calls by design, such as a hand-over to a person.
        return self._recording.was_cut_short or not self._recording.last_calls & self._used

    def _go_on(self, turn: Completion) -> bool:
        """Continues after a text reply with input from the agent's code or the user.

        Returns False if the replay ends.
        """
        if stage := self._recording.next_stage(self._call.step):
            reply, self._call = stage
            if turn.text.split() != (reply.output or "").split():
                return self._end(
                    "diverged",
                    f"The agent's own code acted on the reply at step {reply.step}, and this one differs.",
                )
            kept = [] if self._recording.starts_afresh(self._call) else self._messages
            if fed := self._recording.fed_to(self._call):
                self._messages = [*kept, Message("user", fed)]
            else:  # The reply only chose the next agent, which is asked the same question.
                self._messages.pop()
            return True
        user = self._recording.next_user_turn(self._call.step)
        call = user and self._recording.next_model_call(user.step)
        if not (user and call) or (self._plan.through is not None and user.step > self._plan.through):
            return False
        said = [row.input or "" for row in self._recording.user_turns if user.step <= row.step < call.step]
        self._messages += [Message("user", text) for text in said]
        self._call = call
        return True

    def _end(self, status: Status, reason: str) -> bool:
        self._replay.status, self._replay.reason = status, reason
        return False


def _with_answer_as_text(turn: Completion) -> Completion:
    """Turns a call of an answer tool into a text reply. Some frameworks use such a tool, and never run it."""
    if len(turn.tool_calls) != 1 or turn.tool_calls[0].name not in ANSWER_TOOLS:
        return turn
    given = turn.tool_calls[0].parsed_arguments
    answer = next(iter(given.values())) if isinstance(given, dict) and len(given) == 1 else given
    return replace(turn, text=as_text(answer), tool_calls=(), original=None)
