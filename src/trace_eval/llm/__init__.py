"""Asks a language model about runs, within a budget.

    config = find_model(provider, model, base_url)  # the flags; each may be None
    if config is None:
        ...  # go on without a model, and show HOW_TO_CONFIGURE
    question = Question(f"{instructions} {FENCE_NOTICE}", fence("run", fit(transcript, 8000)), Verdict, check)
    with Client(config, max_usd=1.0) as client:
        for outcome in client.ask_all([question]):
            ...  # an Answer, whose .value is a Verdict, or a Failure with .kind and .reason
        batch = client.submit_batch({run_id: question})  # half price; any later process may `collect_batch`
        turn = client.chat([Message("user", "Refund 4821")], system=prompt, tools=[Tool(...)])  # Turn or Failure
    client.spending

Bad configuration raises TraceEvalError, before any call. What goes wrong with one call is returned as a Failure.

Callers work with the real text throughout. Credentials are masked, and e-mail addresses and phone numbers replaced,
on the way out; the latter are put back in a reply before `validate` sees it, so that quotes can be checked. A schema
is sent as it is, so build none from trace content. The SDKs, pydantic and the prices are imported on first use.
"""

from trace_eval.llm.budget import Spending
from trace_eval.llm.client import DEFAULT_MAX_USD, Client
from trace_eval.llm.config import HOW_TO_CONFIGURE, PROVIDERS, ModelConfig, find_model
from trace_eval.llm.messages import Answer, Completion, Failure, FailureKind, Question, SubmittedBatch, Tool, Usage
from trace_eval.llm.prompt_text import FENCE_NOTICE, estimate_tokens, fence, fit

__all__ = [
    "DEFAULT_MAX_USD",
    "FENCE_NOTICE",
    "HOW_TO_CONFIGURE",
    "PROVIDERS",
    "Answer",
    "Client",
    "Completion",
    "Failure",
    "FailureKind",
    "ModelConfig",
    "Question",
    "Spending",
    "SubmittedBatch",
    "Tool",
    "Usage",
    "estimate_tokens",
    "fence",
    "find_model",
    "fit",
]
