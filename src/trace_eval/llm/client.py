"""Asks a model for validated, structured answers, or for plain chat turns."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm.budget import Budget, Spending
from trace_eval.llm.cache import ReplyCache, placeholder_key
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.fan_out import FanOut
from trace_eval.llm.messages import (
    DEFAULT_MAX_TOKENS,
    Answer,
    Completion,
    Failure,
    FailureKind,
    Question,
    Request,
    Shape,
    SubmittedBatch,
    Tool,
)
from trace_eval.llm.pricing import ModelPrice
from trace_eval.llm.privacy import Placeholders
from trace_eval.llm.prompt_text import likely_tokens
from trace_eval.llm.reading import hidden_request, value_of
from trace_eval.spans.messages import Message

if TYPE_CHECKING:
    from trace_eval.llm.batches import Batches
    from trace_eval.llm.caller import Caller

DEFAULT_MAX_USD = 1.0
_PACKAGES = {"anthropic": "anthropic", "openai": "openai", "bedrock": "boto3", "vertex": "google-auth"}
LIKELY_REPLY_TOKENS = 1000


class Client:
    """Calls one model within one budget. Threads may share it, and at most `jobs` calls run at once."""

    def __init__(
        self,
        config: ModelConfig,
        *,
        max_usd: float = DEFAULT_MAX_USD,
        budget: Budget | None = None,
        jobs: int = 4,
        timeout: float | None = None,
        retries: int = 2,
        cache: bool = True,
        choose_model: Callable[[str | None], ModelConfig] | None = None,
    ) -> None:
        """`for_model` calls `choose_model` with the model that a run used, to get the model to ask instead."""
        if extra := config.missing_extra:
            raise TraceEvalError(f"The provider {config.provider} needs a package: `pip install {_PACKAGES[extra]}`.")
        if jobs < 1:
            raise TraceEvalError(f"--jobs must be 1 or more, not {jobs}.")
        self.config = config
        self._jobs, self._timeout, self._retries, self._use_cache = jobs, timeout or config.timeout, retries, cache
        self._budget = budget or Budget(max_usd)
        self._cache = ReplyCache(config)
        self._placeholders = Placeholders(placeholder_key())
        self._slots = threading.Semaphore(jobs)
        self._opening = threading.Lock()
        self._closed = threading.Event()
        self._caller: Caller | None = None
        self._choose_model = choose_model
        self._others: dict[str, Client] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in (self, *self._others.values()):
            client._closed.set()
            if client._caller:
                client._caller.close()

    def for_model(self, recorded: str | None) -> "Client":
        """Return the client for a step that used this model. It spends from the same budget."""
        return self._sibling(self._choose_model(recorded) if self._choose_model and recorded else self.config)

    def _sibling(self, config: ModelConfig) -> "Client":
        if config == self.config:
            return self
        with self._opening:
            if config.model not in self._others:
                other = Client(config, timeout=self._timeout, retries=self._retries, cache=self._use_cache)
                other._budget, other._slots = self._budget, self._slots
                self._others[config.model] = other
            return self._others[config.model]

    @property
    def usd_left(self) -> float:
        return self._budget.left()

    @property
    def spending(self) -> Spending:
        return self._budget.spending

    def expected_usd(
        self, question: Question[Shape], reply_tokens: int, *, prefix_cached: bool, batch: bool = False
    ) -> float | None:
        """Estimate what asking costs, or return None if the price is unknown. `reply_tokens` includes thinking."""
        from trace_eval.llm.schemas import strict_format

        prefix = question.system + json.dumps(strict_format(question.schema))
        price = self._batch_price if batch else self._price
        tokens = likely_tokens(prefix), likely_tokens(question.prompt), reply_tokens
        return price.expected(*tokens, prefix_cached=prefix_cached)

    def ask(self, question: Question[Shape]) -> Answer[Shape] | Failure:
        """Ask one question. If the reply breaks the schema or fails `validate`, ask once more and give the reason."""
        return self._ask(question, self._closed)

    def ask_each(
        self,
        questions: Iterable[Question[Shape]],
        on_outcome: Callable[[int, Answer[Shape] | Failure], object],
        *,
        stop_over_budget: bool = True,
    ) -> Failure | None:
        """Ask in order, `jobs` at a time, and pass each outcome to `on_outcome` with its question's index.

        The first call goes alone, so that the others find its prefix cached. No more questions are taken once one is
        over budget or the server is plainly unusable, and that failure is returned. After Ctrl-C, the calls that have
        started are still delivered. `questions` and `on_outcome` run in other threads, but only one at a time.
        """
        return FanOut(self._ask, questions, on_outcome, stop_over_budget=stop_over_budget).run(self._jobs)

    def ask_all(
        self, questions: Iterable[Question[Shape]], on_done: Callable[[], object] | None = None
    ) -> list[Answer[Shape] | Failure]:
        """Ask in parallel and return the outcomes in order. The first questions get the budget first."""
        asked = list(questions)
        outcomes: dict[int, Answer[Shape] | Failure] = {}

        def keep(index: int, outcome: Answer[Shape] | Failure) -> None:
            outcomes[index] = outcome
            if on_done:
                on_done()

        # A later question may be cached or cheaper, so one that is over budget does not stop the rest.
        if unusable := FanOut(self._ask, asked, keep, stop_over_budget=False).run(self._jobs):
            for index, question in list(enumerate(asked))[len(outcomes) :]:
                keep(index, self._cached(question, hidden_request(question, self._placeholders)) or unusable)
        return [outcomes[index] for index in range(len(asked))]

    def submit_batch(
        self, questions: Mapping[str, Question[Shape]], reply_tokens: int = LIKELY_REPLY_TOKENS
    ) -> SubmittedBatch:
        """Send the leading questions that fit the budget and one batch. `reply_tokens` is for the expected cost.

        This raises TraceEvalError if the provider has no batches, if no question fits, or if the batch is refused.
        """
        expected = partial(self.expected_usd, reply_tokens=reply_tokens, prefix_cached=False, batch=True)
        return self._batches().submit(questions, expected)

    def collect_batch(
        self, batch: SubmittedBatch, questions: Mapping[str, Question[Shape]]
    ) -> dict[str, Answer[Shape] | Failure] | None:
        """Return an outcome for each key that is in both the batch and `questions`, or None while the batch runs.

        This raises TraceEvalError if the provider cannot be reached. The batch can then be collected later.
        """
        if batch.provider != self.config.provider:
            raise TraceEvalError(
                f"The batch {batch.id} was sent to {batch.provider}. Give --provider {batch.provider}."
            )
        return self._sibling(replace(self.config, model=batch.model))._batches().collect(batch, questions)

    def chat(
        self,
        messages: Sequence[Message],
        *,
        system: str = "",
        tools: Sequence[Tool] = (),
        max_tokens: int | None = None,
    ) -> Completion | Failure:
        """Return the model's next turn. It is never cached, since callers ask again to take another sample.

        A given `max_tokens` includes the thinking. To go on, append the turn's `message`, which keeps its reasoning.
        """
        request = Request(system, messages, max_tokens or DEFAULT_MAX_TOKENS, tools, exact_limit=bool(max_tokens))
        turn = self._call(self._placeholders.hide_request(request), self._closed)
        return self._restored(turn) if isinstance(turn, Failure) else self._placeholders.restore_turn(turn)

    def _ask(self, question: Question[Shape], interrupted: threading.Event) -> Answer[Shape] | Failure:
        first = request = hidden_request(question, self._placeholders)
        if kept := self._cached(question, first):
            return kept
        for attempt in (1, 2):
            turn = self._call(request, interrupted)
            if isinstance(turn, Failure):
                if turn.kind is FailureKind.INVALID and attempt == 1:
                    continue
                return self._restored(turn)
            value = value_of(question, turn.text, self._placeholders)
            if not isinstance(value, str):
                if self._use_cache:
                    self._cache.put(first, turn.text)
                return Answer(value, attempt)
            complaint = self._placeholders.hide(f"That reply cannot be used: {value}\nSend the whole reply, corrected.")
            exchange = [Message("assistant", turn.text or "(nothing)"), Message("user", complaint)]
            request = replace(first, messages=[*first.messages, *exchange])
        return Failure(FailureKind.INVALID, f"The model's reply was unusable twice: {value}")

    def _cached(self, question: Question[Shape], request: Request) -> Answer[Shape] | None:
        if self._use_cache and (kept := self._cache.get(request)):
            value = value_of(question, kept, self._placeholders)
            if not isinstance(value, str):
                self._budget.record_cache_hit()
                return Answer(value, attempts=0)
        return None

    def _call(self, request: Request, interrupted: threading.Event) -> Completion | Failure:
        caller = self._open_caller()
        with self._slots:
            return caller.call(request, interrupted)

    def _batches(self) -> "Batches":
        from trace_eval.llm.batches import Batches

        return Batches(self._open_caller(), self._budget, self._placeholders)

    def _open_caller(self) -> "Caller":
        with self._opening:
            if not self._caller:  # these imports take time, which cached answers need not pay
                from trace_eval.llm.caller import Caller

                self._caller = Caller(self.config, self._budget, self._timeout, self._retries)
            return self._caller

    def _restored(self, failure: Failure) -> Failure:
        return replace(failure, turn=self._placeholders.restore_turn(failure.turn)) if failure.turn else failure

    @cached_property
    def _price(self) -> ModelPrice:
        return ModelPrice(self.config)

    @cached_property
    def _batch_price(self) -> ModelPrice:
        return ModelPrice(self.config, batch=True)
