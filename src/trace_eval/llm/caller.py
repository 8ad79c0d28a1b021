"""Sends one request with tracing off, keeps it within the budget, and retries after transient errors."""

import json
import random
import re
import threading
from dataclasses import dataclass, replace

import httpx2
from opentelemetry import context

from trace_eval.base.json_types import Json
from trace_eval.llm.api import Api, Enforcement
from trace_eval.llm.budget import Budget
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import Completion, Failure, FailureKind, NotSentError, Request
from trace_eval.llm.pricing import ModelPrice
from trace_eval.mask import mask_text

FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 60.0
# Providers add instructions of their own for tools and for structured output.
_UNSEEN_TOKENS = 1000
_ABOUT_THE_LENGTH = re.compile(r"context[ _](?:size|length|window)|prompt is too long|too many tokens", re.I)
_ABOUT_THE_FORMAT = re.compile(r"response_format|json_schema|json_object|output_config|structured output", re.I)


@dataclass(frozen=True)
class _CallError:
    reason: str
    passing: bool
    maybe_billed: bool = False
    format_refused: bool = False
    prompt_too_long: bool = False
    affects_all: bool = False
    retry_after: float | None = None


class Caller:
    def __init__(self, config: ModelConfig, budget: Budget, timeout: float, retries: int) -> None:
        self._config, self._budget, self._timeout, self._retries = config, budget, timeout, retries
        self._price = ModelPrice(config)
        self._enforcement = Enforcement.JSON if config.provider == "deepseek" else Enforcement.SCHEMA
        self._api = _open_api(config, timeout)

    def close(self) -> None:
        self._api.http.close()

    def call(self, request: Request, interrupted: threading.Event) -> Completion | Failure:
        retries = 0
        while True:
            enforcement = self._enforcement
            outcome = self._attempt(self._api.body(request, enforcement), request.max_tokens, interrupted)
            if not isinstance(outcome, _CallError):
                return outcome
            if outcome.format_refused and request.schema and enforcement:
                self._enforcement = min(self._enforcement, Enforcement(enforcement - 1))
                continue
            if not outcome.passing or retries == self._retries:
                tries = f" Tried {retries + 1} times." if retries else ""
                return Failure(
                    FailureKind.PROVIDER_ERROR,
                    outcome.reason + tries,
                    None,
                    outcome.prompt_too_long,
                    outcome.affects_all,
                )
            pause = FIRST_PAUSE_S * 2**retries * random.uniform(0.75, 1.25)
            interrupted.wait(min(LONGEST_PAUSE_S, pause if outcome.retry_after is None else outcome.retry_after))
            retries += 1

    def _attempt(self, body: Json, max_tokens: int, interrupted: threading.Event) -> Completion | Failure | _CallError:
        # No tokenizer makes more than one token per byte.
        size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        most = self._price.most(size + _UNSEEN_TOKENS, max_tokens)
        if not self._budget.reserve(most):
            left, limit, option = self._budget.left(), self._budget.max_usd, self._budget.option
            reason = f"The call could cost ${most:.4f}, and ${left:.4f} of ${limit:g} is left. Raise {option}."
            return Failure(FailureKind.OVER_BUDGET, reason)
        untraced = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            if interrupted.is_set():
                raise NotSentError
            return self._send(body, most, max_tokens)
        finally:
            context.detach(untraced)
            self._budget.release(most)

    def _send(self, body: Json, most: float, max_tokens: int) -> Completion | Failure | _CallError:
        unknown_cost = None if most else 0.0
        try:
            turn, failed = self._api.send(body)
        except Exception as error:  # the SDKs do not check replies, so a server's odd one can raise anything
            failure = self._call_error(error)
            if failure.maybe_billed:
                self._budget.record_call(None, unknown_cost, most)
            return failure
        turn = replace(turn, cost_usd=self._price.cost(turn.usage) if turn.usage else unknown_cost)
        self._budget.record_call(turn.usage, turn.cost_usd, self._price.charge(turn.usage) if turn.usage else most)
        if failed is FailureKind.REFUSED:
            return Failure(failed, "The model refused to answer.", turn)
        if failed:
            return Failure(failed, f"The reply was cut off, with a limit of {max_tokens} tokens.", turn)
        return turn

    def _call_error(self, error: Exception) -> _CallError:
        config, cause = self._config, error.__cause__
        if isinstance(response := getattr(error, "response", None), httpx2.Response):
            return self._http_error(response)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return _CallError(f"Cannot connect to {config.host}: {self._safe(str(cause))}.", True, affects_all=True)
        if isinstance(cause, httpx2.TimeoutException):
            return _CallError(f"{config} timed out after {self._timeout:g} s.", True, maybe_billed=True)
        if isinstance(cause, httpx2.TransportError):
            return _CallError(f"The connection to {config.host} broke off.", True, maybe_billed=True)
        detail = self._safe(f"{type(error).__name__}: {error}")
        return _CallError(f"{config} sent no readable reply ({detail}). Check the base URL.", False, maybe_billed=True)

    def _http_error(self, response: httpx2.Response) -> _CallError:
        status, wait = response.status_code, response.headers.get("retry-after", "")
        try:
            detail = str(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            detail = response.text
        reason = f"{self._config} answered HTTP {status}: {self._safe(detail) or response.reason_phrase}."
        if status in (401, 403) and not self._config.api_key:
            reason += " No key was sent; set TRACE_EVAL_API_KEY for this address."
        return _CallError(
            reason,
            passing=status in (408, 409, 429) or status >= 500,
            maybe_billed=status == 504,
            format_refused=status in (400, 422, 500, 501) and bool(_ABOUT_THE_FORMAT.search(response.text)),
            prompt_too_long=bool(_ABOUT_THE_LENGTH.search(detail)),
            affects_all=status in (401, 402, 404),
            retry_after=float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None,
        )

    def _safe(self, text: str) -> str:
        """Mask and shorten a server's error text, since servers echo keys in their errors."""
        if (key := self._config.api_key) and len(key) >= 8:
            text = text.replace(key, "[masked:api_key]")
        printable = "".join(character if character.isprintable() else " " for character in mask_text(text)[:300])
        return " ".join(printable.split()).rstrip(".")


def _open_api(config: ModelConfig, timeout: float) -> Api:
    if config.api == "anthropic":
        from trace_eval.llm.anthropic_api import AnthropicApi

        return AnthropicApi(config, timeout)
    from trace_eval.llm.openai_api import OpenAIApi

    return OpenAIApi(config, timeout)
