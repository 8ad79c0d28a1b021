"""Describes what went wrong with a request, safely and in a way that says what to do next."""

import re
from dataclasses import dataclass

import httpx2

from trace_eval.llm.api import PromptCutError
from trace_eval.llm.config import ModelConfig
from trace_eval.mask import mask_text

_ABOUT_THE_LENGTH = re.compile(
    r"context[ _](?:size|length|window|limit)|(?:prompt|input) is too long|too many tokens|input token count", re.I
)


@dataclass(frozen=True)
class CallError:
    reason: str
    passing: bool = False
    maybe_billed: bool = False
    prompt_too_long: bool = False
    affects_all: bool = False
    retry_after: float | None = None
    status: int = 0
    text: str = ""
    """This is the server's whole answer. It may hold secrets, so it is never shown."""
    cut_by_ollama: bool = False


def call_error(error: Exception, config: ModelConfig, timeout: float) -> CallError:
    cause = error.__cause__
    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        return _http_error(response, config)
    if isinstance(error, PromptCutError):
        reason = f"{config} cut the prompt to {error.context_tokens:,} tokens. Use a model with a larger context."
        return CallError(reason, maybe_billed=True, prompt_too_long=True, cut_by_ollama=error.by_ollama)
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        return CallError(f"Cannot connect to {config.host}: {safe(str(cause), config)}.", True, affects_all=True)
    if isinstance(cause, httpx2.TimeoutException):
        return CallError(f"{config} timed out after {timeout:g} s.", True, maybe_billed=True)
    if isinstance(cause, httpx2.TransportError):
        return CallError(f"The connection to {config.host} broke off.", True, maybe_billed=True)
    detail = safe(f"{type(error).__name__}: {error}", config)
    return CallError(f"{config} sent no readable reply ({detail}). Check the base URL.", maybe_billed=True)


def safe(text: str, config: ModelConfig) -> str:
    """Mask and shorten a server's error text, since servers echo keys in their errors."""
    if (key := config.api_key) and len(key) >= 8:
        text = text.replace(key, "[masked:api_key]")
    printable = "".join(character if character.isprintable() else " " for character in mask_text(text)[:300])
    return " ".join(printable.split()).rstrip(".")


def _http_error(response: httpx2.Response, config: ModelConfig) -> CallError:
    status, wait = response.status_code, response.headers.get("retry-after", "")
    try:
        error = response.json()["error"]
        detail = error if isinstance(error, str) else str(error["message"])
    except (ValueError, LookupError, TypeError):
        detail = response.text
    reason = f"{config} answered HTTP {status}: {safe(detail, config) or response.reason_phrase}."
    if status in (401, 403) and not (config.api_key or config.account):
        reason += " No key was sent; set TRACE_EVAL_API_KEY for this address."
    # Bedrock says "too many tokens" when it throttles.
    too_long = status != 429 and bool(_ABOUT_THE_LENGTH.search(detail))
    return CallError(
        reason,
        passing=(status in (408, 409, 429) or status >= 500) and not too_long,
        maybe_billed=status == 504,
        prompt_too_long=too_long,
        # AWS refuses credentials with 403. Elsewhere that may be a firewall's answer to one prompt.
        affects_all=status in (401, 402, 404) or (status == 403 and bool(config.account)),
        retry_after=float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None,
        status=status,
        text=response.text,
    )
