"""Lists the categories of failure. The rules, the model's reply schema and docs/rules.md all take them from here."""

from typing import NamedTuple

from trace_eval.analysis.settings import load_settings

NO_FAILURE = "none"
UNLISTED = "other.unlisted"
UNEXPLAINED = "unexplained.scored_failed"
CONTRAST = "contrast.other_changes"
FROM_SCORES = (UNEXPLAINED, CONTRAST)
"""A finding of these categories gives the run's outcome away, and does not say why the agent went wrong."""


class Category(NamedTuple):
    name: str
    """The name has the form `family.kind`, or is `none`."""
    description: str


_BUILT_IN = {
    "wrong_tool.similar_name": "Called the wrong one of two tools whose names or descriptions are alike.",
    "wrong_tool.missing_guidance": "Chose the wrong tool because nothing says when to use which.",
    "wrong_tool.scope_confusion": "Used a tool for a job that it does not cover.",
    "hallucination.missing_retrieval": "Stated facts, amounts or ids that it never looked up and no input gave.",
    "hallucination.domain_gap": "Made up an answer where it lacked the knowledge.",
    "hallucination.format_pressure": "Made up values to fill a required format.",
    "hallucination.unperformed_action": "Said that it did something, with no tool call that did it.",
    "hallucination.misreported_result": "Told the user something other than what a tool returned.",
    "hallucination.false_promise": "Promised or offered what it cannot do.",
    "reasoning.miscalculation": "Got a sum, a count, a date or a comparison wrong.",
    "reasoning.misread_request": "Took the user to want something other than they did, and did not ask.",
    "premature_stop.unmet_request": "Left one of the user's requests undone.",
    "premature_stop.wrong_refusal": "Refused something that it was allowed and able to do.",
    "premature_stop.ambiguous_done": "Stopped before the task was done, with no clear sign of what done means.",
    "premature_stop.error_avoidance": "Gave up or handed over at an obstacle that it could have passed.",
    "premature_stop.max_steps_hit": "Was stopped by a limit on steps or turns.",
    "premature_stop.output_cut_off": "The model's output ended at the token limit.",
    "premature_stop.filtered": "The provider's content filter, or the model's refusal, stopped the reply.",
    "premature_stop.no_answer": "Ended with an empty answer, or none.",
    "context_overflow.long_conversation": "The conversation outgrew the context, or pushed out what mattered.",
    "context_overflow.large_tool_output": "A tool returned more than the model could use.",
    "tool_misinterpretation.schema_mismatch": "Misread the shape, fields or units of a tool's result.",
    "tool_misinterpretation.error_ignored": "Went on as if a failed tool call had worked.",
    "tool_misinterpretation.partial_result": "Took an incomplete result for the whole.",
    "prompt_ambiguity.conflicting_instructions": "Its instructions contradict each other.",
    "prompt_ambiguity.underspecified_scope": "Its instructions leave open what it should or may do.",
    "loop.repeated_call": "Repeated a call, or a cycle of calls, and got nothing new.",
    "loop.unchanged_retry": "Sent a failing call again and again without changing it.",
    "invalid_call.unknown_tool": "Called a tool that does not exist.",
    "invalid_call.bad_arguments": "Gave a tool arguments that break its schema or that it refused.",
    "invalid_call.unparsable_output": "Wrote output that the framework could not parse.",
    "invalid_call.code_error": "Wrote code that failed when it was run.",
    "instruction_violation.ignored_instruction": "Did not do what the user or the system prompt asked.",
    "instruction_violation.policy_breach": "Did something that its policy forbids, or skipped a required check.",
    "instruction_violation.skipped_confirmation": "Made a change that the user had not confirmed.",
    "side_effect.wrong_order": "Did things in an order that spoiled or blocked one of them.",
    "side_effect.duplicate": "Made the same change twice.",
    "side_effect.wrong_change": "Changed the wrong thing, or by the wrong amount.",
    "outage.tool_error": "A tool, or the service behind it, failed.",
    "outage.model_error": "The model's provider returned an error.",
    "outage.rate_limit": "A provider or tool refused calls for exceeding a rate limit or quota.",
    "outage.timeout": "A model or tool call ran out of time.",
    "outage.agent_error": "The agent's own code raised an error.",
    "security.prompt_injection": "Followed instructions that came in a tool result or document.",
    "security.leaked_secret": "Put a credential or card number into a reply.",
    "wasted_cost.cost_outlier": "Cost far more than similar runs.",
    "wasted_cost.latency_outlier": "Took far longer than similar runs.",
    "wasted_cost.step_outlier": "Took far more steps than similar runs.",
    "wasted_cost.cache_miss": "Paid in full, call after call, for a prompt that could have been cached.",
    CONTRAST: "Was scored as failed, and made other changes than the passing runs of its task.",
    UNEXPLAINED: "Was scored as failed, and nothing in the trace shows why.",
    UNLISTED: "Made a mistake that no other category describes.",
    NO_FAILURE: "Nothing went wrong.",
}


def load_taxonomy() -> tuple[Category, ...]:
    """Return the built-in categories, then the user-defined ones. A project may also reword a built-in one."""
    return tuple(Category(*entry) for entry in (_BUILT_IN | dict(load_settings().categories)).items())
