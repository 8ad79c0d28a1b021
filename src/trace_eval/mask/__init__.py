"""Finds secrets and personal data in text, and replaces them.

A secret becomes a marker such as `[masked:api_key #kdrtbnsh]`.
"""

from trace_eval.mask.known import KnownSecrets, SecretsByTrace
from trace_eval.mask.markers import could_be, tag_of, without_tags
from trace_eval.mask.replacing import mask_id, mask_pieces, mask_text, mask_value
from trace_eval.mask.sources import learn_tagged, mask_result, remember_environment
from trace_eval.mask.tool_calls import TOOL_NAMES, mask_tool_call

__all__ = [
    "TOOL_NAMES",
    "KnownSecrets",
    "SecretsByTrace",
    "could_be",
    "learn_tagged",
    "mask_id",
    "mask_pieces",
    "mask_result",
    "mask_text",
    "mask_tool_call",
    "mask_value",
    "remember_environment",
    "tag_of",
    "without_tags",
]
