"""Reads the span of one tool call."""

import re
from typing import Any

from trace_eval.base.json_text import parsed
from trace_eval.conventions.google_adk import EVENT_ID, MERGED_TOOLS
from trace_eval.conventions.langsmith import LANGSMITH_KIND, unwrapped_input
from trace_eval.conventions.messages import parse_message
from trace_eval.conventions.model_call import ANSWER_TOOLS
from trace_eval.conventions.reading import Reading
from trace_eval.conventions.rows import Rows, SpanRow, digest
from trace_eval.conventions.tool_hints import keep_hints
from trace_eval.conventions.tool_values import tool_arguments, tool_result
from trace_eval.conventions.usage import count
from trace_eval.spans.messages import Ending, ToolResult

_SPAN_NAME = re.compile(r"^(?:execute_tool |running tool: |Tool: |tools/call )|\.(?:tool|run)$")


def read_tool(reading: Reading, rows: Rows) -> None:
    row, fields, attributes = reading.row, reading.fields, reading.span.attributes
    row.name = f"{fields.tool_name}" if fields.tool_name else _SPAN_NAME.sub("", str(fields.label or row.name))
    if row.name in MERGED_TOOLS:
        row.kind = "chain"
        return
    # LangChain's MCP adapter puts a tool's annotations into the metadata of each call.
    if fields.metadata and "Hint" in str(fields.metadata):
        keep_hints(row.name, parsed(fields.metadata), rows)
    if fields.call_id:
        row.call_id = str(fields.call_id)
    arguments = fields.input if fields.arguments is None else fields.arguments
    result = fields.output if fields.result is None else fields.result
    if arguments is None and fields.input_messages:
        arguments = _in_messages(fields.input_messages)
    if result is None and fields.output_messages:
        result = _in_messages(fields.output_messages)
    if arguments is not None:
        if LANGSMITH_KIND in attributes:
            arguments = unwrapped_input(arguments)
        row.input = tool_arguments(arguments)
        row.input_digest = digest(row.input)
    if result is not None and not (row.error is not None and result == "{}"):
        _read_result(row, tool_result(result, row.error == ""))
    if not row.ending and 400 <= (count(fields.http_status) or 0) < 600:
        row.ending, row.error = Ending.FAILED, f"HTTP {fields.http_status}"
    if (result is None or result == "{}") and EVENT_ID in attributes:
        row.unjudged = True
    if row.name in ANSWER_TOOLS and row.error is None:
        row.kind = "chain"
    elif row.name.startswith("handoff to "):
        row.kind = "handoff"


def _read_result(row: SpanRow, result: ToolResult) -> None:
    """Read a tool's result. The span's stated ending wins over the result's, unless it is a failure with no message."""
    row.output = result.text
    if result.ending is not Ending.OK and (not row.ending or row.error == ""):
        row.ambiguous = (result.ambiguous and not row.ending) or None
        row.ending, row.error = result.ending, result.error


def _in_messages(messages: Any) -> Any:
    """Extract a tool's arguments or result, for libraries that record them as a message."""
    messages = parsed(messages)
    if type(messages) is not list or not messages:
        return None
    message = parse_message(messages[-1])
    if message.calls:
        return message.calls[0].arguments
    return message.results[0].text if message.results else message.text or None
