"""Asks many questions at once, and loses no outcome that was paid for."""

import sys
import threading
from collections.abc import Callable, Iterable
from typing import Generic

from trace_eval.llm.messages import Answer, Failure, FailureKind, NotSentError, Question, Shape

_MOST_ERRORS_IN_A_ROW = 8


class FanOut(Generic[Shape]):
    """Workers take the questions and deliver the outcomes, one worker at a time.

    The calling thread only waits. Python raises Ctrl-C in that thread, so it can never cut a delivery short.
    """

    def __init__(
        self,
        ask: Callable[[Question[Shape], threading.Event], Answer[Shape] | Failure],
        questions: Iterable[Question[Shape]],
        on_outcome: Callable[[int, Answer[Shape] | Failure], object],
        *,
        stop_over_budget: bool,
    ) -> None:
        self._ask, self._questions, self._on_outcome = ask, enumerate(questions), on_outcome
        self._stop_over_budget = stop_over_budget
        self._turn = threading.Lock()
        self._interrupted = threading.Event()
        self._warm = threading.Event()
        """A call has ended, so the provider has cached the prefix that the questions share."""
        self._ended: list[threading.Event] = []
        self._errors_in_a_row = 0
        self._stopped_by: Failure | None = None
        self._raised: BaseException | None = None

    def run(self, jobs: int) -> Failure | None:
        """Return the failure that stopped the asking, if one did."""
        try:
            for number in range(jobs):
                ended = threading.Event()
                # A daemon thread does not hold up the exit after a second Ctrl-C.
                threading.Thread(target=self._work, args=(number, ended), name="trace-eval-llm", daemon=True).start()
                self._ended.append(ended)
            self._wait()
        except KeyboardInterrupt:
            self._interrupted.set()
            print("Waiting for the model calls that have started. Press Ctrl-C again to leave.", file=sys.stderr)
            self._wait()
            raise
        finally:
            self._interrupted.set()
            self._on_outcome = lambda *_: None
        if self._raised:
            raise self._raised
        return self._stopped_by

    def _wait(self) -> None:
        for ended in self._ended:
            while not ended.wait(0.2):  # On Windows, Ctrl-C does not end a wait that has no limit.
                pass

    def _work(self, number: int, ended: threading.Event) -> None:
        try:
            if number:
                self._warm.wait()
            while taken := self._take():
                self._deliver(taken[0], self._ask(taken[1], self._interrupted))
        except NotSentError:
            pass
        except BaseException as error:
            self._raised = self._raised or error
            self._interrupted.set()
        finally:
            self._warm.set()
            ended.set()

    def _take(self) -> tuple[int, Question[Shape]] | None:
        with self._turn:
            return None if self._stopped_by or self._interrupted.is_set() else next(self._questions, None)

    def _deliver(self, index: int, outcome: Answer[Shape] | Failure) -> None:
        with self._turn:
            self._on_outcome(index, outcome)
            if isinstance(outcome, Answer) and not outcome.attempts:
                return  # It came from the reply cache, which says nothing about the server.
            failure = outcome if isinstance(outcome, Failure) else None
            is_error = failure and failure.kind is FailureKind.PROVIDER_ERROR and not failure.prompt_too_long
            self._errors_in_a_row = self._errors_in_a_row + 1 if is_error else 0
            if failure and (
                failure.affects_all
                or self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW
                or (failure.kind is FailureKind.OVER_BUDGET and self._stop_over_budget)
            ):
                self._stopped_by = self._stopped_by or failure
            self._warm.set()
