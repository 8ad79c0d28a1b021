"""Holds the options that say what to watch and where to send alerts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from trace_eval.base.addresses import is_web_url
from trace_eval.base.errors import TraceEvalError

WebhookFormat: TypeAlias = Literal["plain", "slack", "discord"]


@dataclass(frozen=True)
class WatchOptions:
    checks: Path | None = None
    baseline: str | None = None
    webhook: str | None = field(default=None, repr=False)
    """Whoever has the URL can post to it, so it is never shown or stored."""
    webhook_format: WebhookFormat | None = None
    public_url: str | None = None
    every_s: float = 30
    severity: int = 2
    silence_s: float | None = None
    model: tuple[str | None, str | None, str | None] = (None, None, None)
    """This holds the options `--provider`, `--model` and `--base-url`."""
    daily_usd: float = 1
    judge_share: float = 1
    review_share: float = 1

    @property
    def is_asked_for(self) -> bool:
        return bool(self.checks or self.baseline or self.webhook or self.silence_s)

    def __post_init__(self) -> None:
        for option, url in (("--webhook", self.webhook), ("--public-url", self.public_url)):
            if url is not None and not (is_web_url(url) and url.isprintable() and set(url).isdisjoint(" <>|")):
                raise TraceEvalError(f"{option} must be a URL that starts with https:// or http://")
