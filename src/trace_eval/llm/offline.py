"""Writes requests and reads replies for a model that someone else runs. It needs no configuration, key or SDK."""

from trace_eval.base.json_types import Json
from trace_eval.llm.cache import placeholder_key
from trace_eval.llm.messages import THINKING_TOKENS, Question, Shape
from trace_eval.llm.privacy import Placeholders
from trace_eval.llm.reading import hidden_request, value_of


def request_body(question: Question[Shape], model: str) -> Json:
    """Return a body for OpenAI's chat completions, with secrets and personal data hidden as in any call."""
    from trace_eval.llm.schemas import strict_format

    request = hidden_request(question, Placeholders(placeholder_key()))
    system = [{"role": "system", "content": request.system}] if request.system else []
    return {
        "model": model,
        "messages": [*system, {"role": "user", "content": request.messages[0].text}],
        "max_completion_tokens": request.max_tokens + THINKING_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": strict_format(question.schema)},
    }


def read_reply(question: Question[Shape], text: str) -> Shape | str:
    """Return the reply's value, or a string that says what is wrong with it. Any process of the project can do this."""
    placeholders = Placeholders(placeholder_key())
    hidden_request(question, placeholders)
    return value_of(question, text, placeholders)
