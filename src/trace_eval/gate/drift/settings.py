"""Defines how large a worsening must be to matter, and how the error budget is spent."""

from dataclasses import dataclass

from trace_eval.base.errors import TraceEvalError

# These are shares of alpha. The rest is held back, since the tests are approximate for few, skewed or clustered runs.
WORSENING_SHARE = 0.62
IMPROVEMENT_SHARE = 0.06
BEHAVIOUR_SHARE = 0.10
# The reviewed failure rate has a share of its own, so that reviewing widens no other interval.
REVIEWS_SHARE = 0.12

LEAST_RUNS = 5


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.05
    """This is the highest allowed chance of any false alarm, over all the tests of one comparison."""
    failure_margin: float = 0.10
    """This is the smallest rise of a failure rate that matters, as a fraction of all runs."""
    margin: float = 0.20
    """This is the smallest relative rise of cost, tokens or latency that matters."""
    similarity: float = 0.8
    """In an exact comparison, an answer fails if its similarity to the baseline's answer is below this."""

    def of_statistics(self) -> dict[str, float]:
        """Returns the settings that a statistical comparison uses, as its result lists them."""
        return {"alpha": self.alpha, "failure_margin": self.failure_margin, "margin": self.margin}

    def __post_init__(self) -> None:
        limits = {
            "alpha": (1e-12 <= self.alpha <= 0.5, "above 0 and at most 0.5, such as 0.05"),
            "failure_margin": (0 < self.failure_margin < 1, "between 0 and 1, such as 0.1 for 10 points"),
            "margin": (0 < self.margin < 5, "between 0 and 5, such as 0.2 for 20%"),
            "similarity": (0 <= self.similarity <= 1, "from 0 to 1, such as 0.8"),
        }
        for name, (holds, wanted) in limits.items():
            if not holds:
                raise TraceEvalError(f"the {name.replace('_', ' ')} must be {wanted}; it is {getattr(self, name):g}")
