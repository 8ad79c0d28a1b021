"""Opens the model that a command's options name, and reports what the command spent on it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from trace_eval.base.results import Result
from trace_eval.llm.client import Client
from trace_eval.llm.config import find_model
from trace_eval.llm.messages import Failure


class ModelUsage(Result):
    """Says which model a command asked, and what that cost. The figures are those of `llm.budget.Spending`."""

    provider: str
    name: str
    calls: int
    cached: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    unpriced_calls: int
    budget_used_usd: float
    failures: dict[str, int]
    """This counts the failed calls by kind."""

    @property
    def never_answered(self) -> bool:
        return set(self.failures) == {"provider_error"} and not (self.output_tokens or self.cached)


@contextmanager
def model_client(
    provider: str | None,
    model: str | None,
    base_url: str | None,
    max_usd: float,
    *,
    wanted: bool = True,
    timeout: float | None = None,
) -> Iterator[Client | None]:
    """Opens a model client, or yields None if no model is wanted or configured."""
    if wanted and (config := find_model(provider, model, base_url)):
        with Client(config, max_usd=max_usd, timeout=timeout) as client:
            yield client
    else:
        yield None


def model_report(client: Client | None, failures: Sequence[Failure] = ()) -> ModelUsage | None:
    return model_usage(client, failures) if client else None


def model_usage(client: Client, failures: Sequence[Failure] = ()) -> ModelUsage:
    kinds = dict(Counter(failure.kind.value for failure in failures))
    return ModelUsage(
        provider=client.config.provider, name=client.config.model, **asdict(client.spending), failures=kinds
    )
