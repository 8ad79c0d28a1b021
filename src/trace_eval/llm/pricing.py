"""Computes what a model call costs, at the prices that analysis uses."""

import time

from trace_eval.analysis.prices import HALF_HOUR_S, Rate, load_prices
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import Usage

_SELLERS = {"bedrock": "aws", "vertex": "google"}
_BATCH_SHARE = 0.5
# Providers cache no prefix that is shorter than this.
_FEWEST_CACHED_TOKENS = 1024
_FREE = Rate(0, 0, 0, 0, 0, 0, 0)
_ASSUMED = _FREE._replace(input=15, output=75, cache_read=15, cache_write=15)
"""A hosted model with no known price counts against the budget at these rates, which are an expensive model's."""


class ModelPrice:
    def __init__(self, config: ModelConfig, *, batch: bool = False) -> None:
        self._config, self._prices = config, load_prices()
        self._share = _BATCH_SHARE if batch else 1.0

    def cost(self, usage: Usage) -> float | None:
        """Return the cost in dollars, or None if the price is unknown."""
        rate = self._rate(usage.input_tokens)
        return self._share * _at(rate, usage) if rate else None

    def charge(self, usage: Usage) -> float:
        return self._share * _at(self._rate(usage.input_tokens) or _ASSUMED, usage)

    def expected(
        self, prefix_tokens: int, other_tokens: int, output_tokens: int, *, prefix_cached: bool
    ) -> float | None:
        """Return the likely cost of a call that reads its prefix from the provider's cache, or else writes it there."""
        kept = prefix_tokens if prefix_tokens >= _FEWEST_CACHED_TOKENS else 0
        read, written = (kept, 0) if prefix_cached else (0, kept)
        return self.cost(Usage(prefix_tokens + other_tokens, output_tokens, read, written))

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """Return the most that a call can cost. Writing to the prompt cache can cost more than plain input."""
        return max(self.charge(Usage(input_tokens, output_tokens, 0, written)) for written in (0, input_tokens))

    def output_tokens_for(self, usd: float, input_tokens: int) -> int:
        """Return the longest reply with which a call surely costs no more than `usd`."""
        prompt = self.most(input_tokens, 0)
        return int((usd - prompt) / (self.most(input_tokens, 1) - prompt))

    def _rate(self, input_tokens: int) -> Rate | None:
        config = self._config
        seller = config.run_by or _SELLERS.get(config.provider, config.provider)
        half_hour = int(time.time()) // HALF_HOUR_S
        if tiers := self._prices.rates(config.model, seller, None, half_hour):
            return max(tier for tier in tiers if tier.from_tokens <= input_tokens)
        if config.provider == "ollama":
            return None if config.model.endswith("cloud") else _FREE
        return _FREE if config.runs_here else None


def _at(rate: Rate, usage: Usage) -> float:
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    return float(rate.cost(max(0, usage.input_tokens - read - written), usage.output_tokens, read, written))
