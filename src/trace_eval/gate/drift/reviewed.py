"""Compares the failure rates that reviews found. It is a measure apart, so that reviewing moves no other."""

from dataclasses import replace

import numpy as np

from trace_eval.gate.baseline.reviews import AgentReviews, Reviews
from trace_eval.gate.drift.contrast import Contrast
from trace_eval.gate.drift.intervals import Estimate, combine
from trace_eval.gate.drift.measures import Measure
from trace_eval.gate.drift.results import Change
from trace_eval.gate.drift.settings import IMPROVEMENT_SHARE, REVIEWS_SHARE, WORSENING_SHARE, Settings
from trace_eval.gate.drift.worsening import Test

NAME = "reviewed_failure_rate"
_LEAST_SIZE = 20
_LEAST_COVERAGE = 0.9
_LEAST_COMPARED = 0.8


def reviewed_change(contrast: Contrast, settings: Settings) -> Change | None:
    """Returns the measure's row, or None if neither side was reviewed.

    Few sets of reviews are large enough to rule a worsening out. That leaves the rate not measured, rather than the
    comparison without a verdict, or else reviewing some runs would block a change that passes without reviews.
    """
    before, after = contrast.before.reviews, contrast.after.reviews
    if not (before or after):
        return None
    for reviews, side in ((before, contrast.before_name), (after, "the current runs")):
        if reason := _unusable(reviews, side):
            return _not_measured(reason)
    assert before and after
    if not (estimate := _like_for_like(contrast, before, after)):
        return _not_measured("the reviews of the two sides are mostly of different agents")
    sizes = [round(estimate.draws_before, 1), round(estimate.draws_after, 1)]
    if min(sizes) < _LEAST_SIZE:
        reason = (
            f"too few reviews: those of one side are worth {min(sizes):.0f} random runs, and it takes {_LEAST_SIZE}"
        )
        return _not_measured(reason).replace(effective_runs=sizes)
    alpha = settings.alpha * REVIEWS_SHARE
    measure = Measure(NAME, "rate", (np.empty(0), np.empty(0)), 0)
    test = Test(measure, settings.failure_margin, alpha, alpha * IMPROVEMENT_SHARE / WORSENING_SHARE)
    row = test.result(estimate).replace(effective_runs=sizes, coverage=after.coverage)
    is_worse = row.status == "regressed" or test.is_likely_past_margin(estimate)
    if models_differ(before, after):
        old, new = (" and ".join(side.models) for side in (before, after))
        row.reason = f"the sides were read by different models, whose rates may differ: {old}, then {new}"
    elif row.status != "inconclusive":
        return row
    elif is_worse:
        row.reason = "it seems to have risen past the margin; review more runs on both sides"
    else:
        row.reason = "too few reviews to rule out a worsening that matters"
    row.status = "inconclusive" if is_worse else "not_measured"
    return row


def models_differ(*sides: Reviews | None) -> bool:
    return len({model for side in sides if side for model in side.models}) > 1


def _unusable(reviews: Reviews | None, side: str) -> str | None:
    if reviews is None:
        return f"none of {side} was reviewed"
    if reviews.coverage < _LEAST_COVERAGE:
        return f"the reviews stand for only {reviews.coverage:.0%} of {side}"
    return None


def _not_measured(reason: str) -> Change:
    return Change(measure=NAME, status="not_measured", reason=reason)


def _like_for_like(contrast: Contrast, before: Reviews, after: Reviews) -> Estimate | None:
    """Gives each agent the same weight on both sides, that of its current runs. Reviews are too few to pair tasks."""
    old, new = ({one.agent: one for one in side.agents} for side in (before, after))
    pairs = [(old.get(stratum.former_name), new.get(stratum.agent)) for stratum in contrast.strata]
    estimate = combine([_of_agent(was, now) for was, now in pairs if was and now])
    if not estimate or estimate.weight < _LEAST_COMPARED * sum(one.weight for one in after.agents):
        return None
    # An agent whose few reviews all agree shows no variance of its own, which must not narrow the interval.
    sides = ((estimate.before, estimate.draws_before), (estimate.after, estimate.draws_after))
    return replace(estimate, variance=sum(rate * (1 - rate) / size for rate, size in sides), dof=1e6)


def _of_agent(was: AgentReviews, now: AgentReviews) -> Estimate:
    return Estimate(was.failure_rate, now.failure_rate, 0, 1, was.size, now.size, now.weight)
