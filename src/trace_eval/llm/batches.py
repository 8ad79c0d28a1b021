"""Asks questions through a provider's batch API, which answers within a day at half the price."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.llm.api import Api
from trace_eval.llm.budget import Budget
from trace_eval.llm.call_errors import call_error, safe
from trace_eval.llm.caller import Caller, most_input_tokens, outcome_of, reply_limit, untraced
from trace_eval.llm.dialect import first_dialect
from trace_eval.llm.messages import Answer, Failure, FailureKind, Question, Request, SubmittedBatch
from trace_eval.llm.pricing import ModelPrice
from trace_eval.llm.privacy import Placeholders
from trace_eval.llm.reading import hidden_request, value_of

# Each body is wrapped with its id and route.
_WRAPPER_BYTES = 200


class Batches:
    def __init__(self, caller: Caller, budget: Budget, placeholders: Placeholders) -> None:
        self._caller, self._budget, self._placeholders = caller, budget, placeholders
        self._config = config = caller.config
        if not config.has_batches:
            raise TraceEvalError(f"Batches need the provider anthropic or openai, not {config.provider}.")
        self._price = ModelPrice(config, batch=True)
        self._dialect = first_dialect(config)

    def submit(
        self, questions: Mapping[str, Question[Any]], expected_usd: Callable[[Question[Any]], float | None]
    ) -> SubmittedBatch:
        """A batch cannot be stopped when the money runs out, so each question counts at the most that it can cost."""
        api = self._caller.api(self._dialect.protocol)
        most_requests, bytes_left = api.most_in_batch
        bodies: dict[str, Json] = {}
        keys: list[str] = []
        most_usd, usd_left = 0.0, self._budget.left()
        reason = "There are no questions to send."
        for key in questions:
            request = hidden_request(questions[key], self._placeholders)
            limit = reply_limit(request, self._dialect)
            body = api.body(request, self._dialect, limit)
            with_this = most_usd + self._price.most(most_input_tokens(body), limit)
            bytes_left -= len(json.dumps(body)) + _WRAPPER_BYTES
            if with_this > usd_left:
                reason = f"A request could cost ${with_this:.4f}, and ${usd_left:.4f} is left. Raise --max-usd."
                break
            if bytes_left < 0 or len(keys) == most_requests:
                reason = "A request is larger than a batch may be."
                break
            bodies[_request_id(len(keys))], most_usd = body, with_this
            keys.append(key)
        if not keys:
            raise TraceEvalError(reason)
        costs = [expected_usd(questions[key]) for key in keys]
        with self._reaching("send"):
            batch_id = api.start_batch(bodies)
        self._budget.hold(batch_id, most_usd)
        expected = None if None in costs else sum(filter(None, costs))
        return SubmittedBatch(batch_id, self._config.provider, self._config.model, keys, expected, most_usd)

    def collect(
        self, batch: SubmittedBatch, questions: Mapping[str, Question[Any]]
    ) -> dict[str, Answer[Any] | Failure] | None:
        api = self._caller.api(self._dialect.protocol)
        with self._reaching("fetch"):
            ended = api.batch_results(batch.id)
        if not ended:
            return None
        self._budget.hold(batch.id, 0)
        results, why_missing = ended
        outcomes = {
            key: self._outcome(api, results.get(_request_id(index), why_missing), questions.get(key))
            for index, key in enumerate(batch.keys)
        }
        return {key: outcome for key, outcome in outcomes.items() if outcome and key in questions}

    def _outcome(self, api: Api, result: Json | str, question: Question[Any] | None) -> Answer[Any] | Failure | None:
        """Record what a result cost, even if its question is no longer asked, and read it."""
        if isinstance(result, str):
            return Failure(FailureKind.PROVIDER_ERROR, f"{self._config} gave no reply: {safe(result, self._config)}.")
        request = hidden_request(question, self._placeholders) if question else Request("", [], 0)
        try:
            turn, failed = api.read(result, request)
        except Exception as error:  # one odd reply must not lose the others
            self._budget.record_call(None, None, 0)
            return Failure(FailureKind.PROVIDER_ERROR, call_error(error, self._config, self._caller.timeout).reason)
        cost, charge = (self._price.cost(turn.usage), self._price.charge(turn.usage)) if turn.usage else (None, 0)
        self._budget.record_call(turn.usage, cost, charge)
        if not question:
            return None
        if isinstance(failure := outcome_of((turn, failed), request, reply_limit(request, self._dialect)), Failure):
            return replace(failure, turn=failure.turn and self._placeholders.restore_turn(failure.turn))
        value = value_of(question, turn.text, self._placeholders)
        if isinstance(value, str):
            return Failure(FailureKind.INVALID, f"The model's reply was unusable: {value}")
        return Answer(value, attempts=1)

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        """Nothing is retried, since a second try could start a second batch. A fetch can simply be run again."""
        try:
            with untraced():
                yield
        except Exception as error:
            reason = call_error(error, self._config, self._caller.timeout).reason
            raise TraceEvalError(f"Cannot {verb} the batch. {reason}") from None


def _request_id(index: int) -> str:
    """Providers allow only short, plain ids, so a request is named after its place in the batch."""
    return f"question-{index}"
