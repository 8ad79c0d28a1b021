"""Enforces a spending limit, however many calls run at once."""

import threading
from dataclasses import dataclass, replace

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm.messages import Usage


@dataclass(frozen=True)
class Spending:
    calls: int = 0
    """This counts the requests that were or may have been billed, but not those that the provider rejected."""
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    """This is only a lower bound if there are unpriced calls."""
    unpriced_calls: int = 0
    budget_used_usd: float = 0.0
    """This is the cost plus what the unpriced calls may have cost."""


class Budget:
    """A call reserves the most that it can cost before it starts, and settles for the real figure afterwards."""

    option = "--max-usd"
    """Messages name this as the way to raise the limit."""

    def __init__(self, max_usd: float) -> None:
        if not max_usd >= 0:
            raise TraceEvalError(f"{self.option} must be 0 or more, not {max_usd}.")
        self.max_usd = max_usd
        self.spending = Spending()
        self._reserved: list[float] = []
        self._held: dict[str, float] = {}
        self._changed = threading.Condition()

    def reserve(self, most: float, least: float) -> float | None:
        """Reserve `most`, waiting if running calls may leave enough. Failing that, reserve all that is left.

        Return the amount, or None if not even `least` is left.
        """
        with self._changed:
            while self._reserved and most and most + sum(self._reserved) > self.left() >= least:
                self._changed.wait()
            if least > self.left():
                return None
            self._reserved.append(min(most, self.left()))
            return self._reserved[-1]

    def hold(self, batch_id: str, usd: float) -> None:
        """Set how much a batch may still cost. No call waits for that money, as a batch takes hours."""
        with self._changed:
            self._held[batch_id] = usd
            self._changed.notify_all()

    def left(self) -> float:
        with self._changed:
            return max(0.0, self.max_usd - self.spending.budget_used_usd - sum(self._held.values()))

    def release(self, reserved: float) -> None:
        with self._changed:
            self._reserved.remove(reserved)
            self._changed.notify_all()

    def record_call(self, usage: Usage | None, cost: float | None, charge: float) -> None:
        """Record what a call cost. Call this before `release`, so that the money is always either reserved or spent."""
        with self._changed:
            so_far = self.spending
            self.spending = replace(
                so_far,
                calls=so_far.calls + 1,
                input_tokens=so_far.input_tokens + (usage.input_tokens if usage else 0),
                output_tokens=so_far.output_tokens + (usage.output_tokens if usage else 0),
                cost_usd=so_far.cost_usd + (cost or 0),
                unpriced_calls=so_far.unpriced_calls + (cost is None),
                budget_used_usd=so_far.budget_used_usd + charge,
            )

    def record_cache_hit(self) -> None:
        with self._changed:
            self.spending = replace(self.spending, cached=self.spending.cached + 1)
