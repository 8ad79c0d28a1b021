"""Turns a question into the request that leaves the machine, and a reply's text into the question's value."""

import re

from trace_eval.base.json_text import as_text, parsed
from trace_eval.llm.messages import Question, Request, Shape
from trace_eval.llm.privacy import Placeholders
from trace_eval.spans.messages import Message


def hidden_request(question: Question[Shape], placeholders: Placeholders) -> Request:
    """Build the request. This also teaches `placeholders` the values that a reply may refer to."""
    asked = Request(question.system, [Message("user", question.prompt)], question.max_tokens, (), question.schema)
    return placeholders.hide_request(asked)


def value_of(question: Question[Shape], reply: str, placeholders: Placeholders) -> Shape | str:
    """Parse and validate a reply. Return its value, or a string that says what is wrong with it."""
    from pydantic import ValidationError

    # Where the server enforces nothing, models think aloud and wrap the object in prose or a code block.
    text = re.sub(r"(?s)^\s*<think>.*?</think>", "", placeholders.restore(reply))
    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        return "it holds no JSON object"
    body = as_text(parsed(text[start : end + 1]))  # This mends a raw line break or half a surrogate pair in a string.
    try:
        value = question.schema.model_validate_json(body)
        return (question.validate and question.validate(value)) or value
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'reply'}: {e['msg']}" for e in error.errors()[:5])
    except Exception as error:  # an invented step number or name can trip the check itself
        return f"checking it raised {type(error).__name__}: {error}"
