"""Chooses the model that replays a run."""

from contextlib import suppress

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm import HOW_TO_CONFIGURE, ModelConfig, find_model


def replay_model(
    recorded: str | None, provider: str | None = None, model: str | None = None, base_url: str | None = None
) -> ModelConfig:
    """Returns the run's recorded model if its provider is configured, and otherwise the configured model.

    A provider or address that the user chose always holds, so a replay goes nowhere that other calls would not.
    """
    own = None
    with suppress(TraceEvalError):
        own = find_model(provider, recorded, base_url) if recorded else None
    if own and own.has_providers_name:
        return own
    try:
        config = find_model(provider, model, base_url)
    except TraceEvalError:
        if not own:
            raise
        config = own  # A server was named but no model, so it probably serves the run's model.
    if not config:
        raise TraceEvalError(f"a replay needs a model. {HOW_TO_CONFIGURE}")
    return config
