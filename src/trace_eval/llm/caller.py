"""Sends one request with tracing off, keeps it within the budget, and retries after transient errors."""

import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

from opentelemetry import context

from trace_eval.base.json_types import Json
from trace_eval.base.web_client import web_client
from trace_eval.llm.api import Api, Reply
from trace_eval.llm.budget import Budget
from trace_eval.llm.call_errors import CallError, call_error
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.dialect import Dialect, Protocol, first_dialect
from trace_eval.llm.messages import Completion, Failure, FailureKind, NotSentError, Request
from trace_eval.llm.pricing import ModelPrice
from trace_eval.llm.prompt_text import likely_tokens

FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 60.0
# Providers add instructions of their own for tools and for structured output.
_UNSEEN_TOKENS = 1000
_SHORT_REPLY_TOKENS = 1024
_APIS = {
    Protocol.MESSAGES: ("anthropic_api", "AnthropicApi"),
    Protocol.RESPONSES: ("responses_api", "ResponsesApi"),
    Protocol.CHAT: ("chat_api", "ChatApi"),
    Protocol.OLLAMA: ("ollama_api", "OllamaApi"),
}


class _StillThinking(Failure):
    """The model used up its limit before it had written its reply."""


class Caller:
    def __init__(self, config: ModelConfig, budget: Budget, timeout: float, retries: int) -> None:
        self.config, self.timeout, self._budget, self._retries = config, timeout, budget, retries
        self.dialect = first_dialect(config)
        self._price = ModelPrice(config)
        self._http = web_client(config.base_url, timeout)
        self._apis: dict[Protocol, Api] = {}
        self._opening = threading.Lock()

    def close(self) -> None:
        self._http.close()

    def api(self, protocol: Protocol) -> Api:
        with self._opening, untraced():
            if protocol not in self._apis:  # importing an SDK takes seconds, and one of them is an extra
                module, name = _APIS[protocol]
                api = getattr(import_module(f"trace_eval.llm.{module}"), name)
                self._apis[protocol] = api(self.config, self._http)
            return self._apis[protocol]

    def call(self, request: Request, interrupted: threading.Event) -> Completion | Failure:
        retries, dialect = 0, self.dialect
        while True:
            outcome = self._attempt(request, dialect, interrupted)
            if reworded := _reworded(dialect, request, outcome):
                dialect = reworded
                # A prompt that leaves no room to think says nothing about the next prompt.
                if not (isinstance(outcome, CallError) and outcome.prompt_too_long and outcome.status):
                    self.dialect = dialect
                continue
            if not isinstance(outcome, CallError):
                return outcome
            if not outcome.passing or retries == self._retries:
                reason = outcome.reason + (f" Tried {retries + 1} times." if retries else "")
                return Failure(FailureKind.PROVIDER_ERROR, reason, None, outcome.prompt_too_long, outcome.affects_all)
            pause = FIRST_PAUSE_S * 2**retries * random.uniform(0.75, 1.25)
            interrupted.wait(min(LONGEST_PAUSE_S, pause if outcome.retry_after is None else outcome.retry_after))
            retries += 1

    def _attempt(
        self, request: Request, dialect: Dialect, interrupted: threading.Event
    ) -> Completion | Failure | CallError:
        """Make one call. Near the budget's end, its reply is limited to what the remaining money buys."""
        api, wanted = self.api(dialect.protocol), reply_limit(request, dialect)
        sent = most_input_tokens(api.body(request, dialect, wanted))
        most, least = (self._price.most(sent, tokens) for tokens in (wanted, min(wanted, self._least_limit(request))))
        if (reserved := self._budget.reserve(most, least)) is None:
            left, limit, option = self._budget.left(), self._budget.max_usd, self._budget.option
            reason = f"The call could cost ${least:.4f}, and ${left:.4f} of ${limit:g} is left. Raise {option}."
            return Failure(FailureKind.OVER_BUDGET, reason)
        try:
            if interrupted.is_set():
                raise NotSentError
            limit = wanted if reserved == most else self._price.output_tokens_for(reserved, sent)
            reply = self._send(api, request, api.body(request, dialect, limit), reserved)
        finally:
            self._budget.release(reserved)
        if isinstance(reply, CallError):
            return reply
        turn, failed = reply
        if failed is FailureKind.CUT_OFF and limit < wanted and _reached(turn, limit):
            reason = (
                f"The reply was cut off at the {limit} tokens that the budget had left. Raise {self._budget.option}."
            )
            return Failure(FailureKind.OVER_BUDGET, reason)
        return outcome_of(reply, request, limit)

    def _least_limit(self, request: Request) -> int:
        """Return the lowest limit that is worth paying for, which is somewhat above the replies so far."""
        spending = self._budget.spending
        usual = round(1.25 * spending.output_tokens / max(1, spending.calls))
        return request.max_tokens if request.exact_limit else max(usual, min(request.max_tokens, _SHORT_REPLY_TOKENS))

    def _send(self, api: Api, request: Request, body: Json, reserved: float) -> Reply | CallError:
        unknown_cost = None if reserved else 0.0
        try:
            with untraced():
                turn, failed = api.read(api.send(body), request)
        except Exception as error:  # nothing checks a server's replies, so an odd one can raise anything
            failure = call_error(error, self.config, self.timeout)
            if failure.maybe_billed:
                self._budget.record_call(None, unknown_cost, reserved)
            return failure
        turn = replace(turn, cost_usd=self._price.cost(turn.usage) if turn.usage else unknown_cost)
        self._budget.record_call(turn.usage, turn.cost_usd, self._price.charge(turn.usage) if turn.usage else reserved)
        return turn, failed


@contextmanager
def untraced() -> Iterator[None]:
    token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    try:
        yield
    finally:
        context.detach(token)


def reply_limit(request: Request, dialect: Dialect) -> int:
    return request.max_tokens + (0 if request.exact_limit else dialect.thinking_tokens)


def most_input_tokens(body: Json) -> int:
    # No tokenizer makes more than one token per byte.
    return len(json.dumps(body, ensure_ascii=False).encode(errors="replace")) + _UNSEEN_TOKENS


def outcome_of(reply: Reply, request: Request, limit: int) -> Completion | Failure:
    turn, failed = reply
    if failed is FailureKind.REFUSED:
        return Failure(failed, "The model refused to answer.", turn)
    if failed is FailureKind.CUT_OFF:
        written = likely_tokens(turn.text + "".join(call.arguments or "" for call in turn.tool_calls))
        if _reached(turn, limit) and written < request.max_tokens and not request.exact_limit:
            return _StillThinking(failed, f"The model's thinking used up its limit of {limit} tokens.")
        return Failure(failed, f"The reply was cut off, with a limit of {limit} tokens.", turn)
    return Failure(failed, "The provider marked the reply as malformed or unfinished.") if failed else turn


def _reached(turn: Completion, limit: int) -> bool:
    """A reply is also cut off when the context is full, and a higher limit would not help then."""
    return turn.usage is not None and turn.usage.output_tokens >= 0.95 * limit


def _reworded(dialect: Dialect, request: Request, outcome: Completion | Failure | CallError) -> Dialect | None:
    """Return the wording for another attempt, if this outcome shows that a different one may succeed."""
    if isinstance(outcome, _StillThinking):
        return dialect.with_more_thinking()
    if not isinstance(outcome, CallError):
        return None
    if outcome.cut_by_ollama:
        return dialect.speaking(Protocol.OLLAMA)
    reworded = dialect.after_refusal(outcome.status, outcome.text, has_schema=bool(request.schema))
    return reworded or (None if request.exact_limit else dialect.with_less_thinking(outcome.status, outcome.text))
