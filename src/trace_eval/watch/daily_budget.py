"""Limits what a server spends on model calls in a day, over restarts and across the servers that share a store.

with Client(config, budget=DailyBudget(store, daily_usd)) as client:
    ...  # a call that does not fit is a Failure of the kind OVER_BUDGET
"""

from datetime import UTC, date, datetime

import msgspec

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm.budget import Budget
from trace_eval.store.durable import Store

_FILE = "spent.json"
_LOCK_WAIT_S = 60


class _Ledger(msgspec.Struct):
    day: date
    usd: float = 0


def today() -> date:
    return datetime.now(UTC).date()


class DailyBudget(Budget):
    """Writes down the most that a call can cost before it starts, and corrects that afterwards.

    So a process that dies leaves its running calls charged in full, and never uncharged. Days begin at midnight UTC.
    """

    option = "--daily-usd"

    def __init__(self, store: Store, daily_usd: float) -> None:
        super().__init__(daily_usd)
        # A separate folder has a separate lock, so a call never waits for a look or for compaction.
        self._folder = Store(f"{store.location}/watch/budget").folder
        self._running: list[tuple[float, date]] = []
        self._charged = 0.0

    def left(self) -> float:
        return max(0.0, self.max_usd - self._ledger().usd)

    def reserve(self, most: float, least: float) -> float | None:
        with self._changed:
            while not (call := self._take(most, most if self._running else least) if most else (0.0, today())):
                if not self._running:
                    return None
                self._changed.wait()
            self._running.append(call)
            return call[0]

    def release(self, reserved: float) -> None:
        with self._changed:
            usd, day = call = next(call for call in self._running if call[0] == reserved)
            self._running.remove(call)
            self._changed.notify_all()
            if usd or self.spending.budget_used_usd > self._charged:
                with self._folder.lock(_LOCK_WAIT_S):
                    ledger = self._ledger()
                    ledger.usd += self.spending.budget_used_usd - self._charged - (usd if day == ledger.day else 0)
                    self._folder.write(_FILE, msgspec.json.encode(ledger))
                self._charged = self.spending.budget_used_usd

    def _take(self, most: float, least: float) -> tuple[float, date] | None:
        """Charges as much of `most` as fits, unless that is under `least`. Returns the amount and its day."""
        with self._folder.lock(_LOCK_WAIT_S):
            ledger = self._ledger()
            if (usd := min(most, self.max_usd - ledger.usd)) < least:
                return None
            ledger.usd += usd
            self._folder.write(_FILE, msgspec.json.encode(ledger))
            return usd, ledger.day

    def _ledger(self) -> _Ledger:
        try:
            ledger = msgspec.json.decode(self._folder.read([_FILE])[0], type=_Ledger)
        except FileNotFoundError:
            return _Ledger(today())
        except msgspec.DecodeError as error:
            raise TraceEvalError(
                f"{self._folder.location}/{_FILE} is damaged ({error}); delete it to count today's spending from 0"
            ) from None
        # Another server's clock may already be in the next day. Starting again would forget what it has spent.
        return ledger if ledger.day >= today() else _Ledger(today())
