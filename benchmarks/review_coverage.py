"""Measures how often the interval of `review` covers the true rate, with a scripted model that knows the truth."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import fmean

import trace_eval

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from scripted_model import Conversation, ScriptedModel

WRONG = "Your whole order is cancelled."
# The true rate, whether failures are the risky runs, and the sizes of the reviews that follow one another.
SETTINGS = [(0.3, True, [150]), (0.5, False, [150]), (0.05, True, [150]), (0.3, True, [50, 50, 50])]


def knowing(conversation: Conversation) -> str:
    return json.dumps({"p_failed": float(WRONG in conversation.question), "issues": []})


def trial(seed: int, rate: float, follows_risk: bool, samples: list[int], runs: int, url: str) -> tuple[float, ...]:
    """Return the true rate, the estimate, and the interval's ends."""
    rng = Random(seed)
    failed = [rng.random() < rate for _ in range(runs)]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRACE_EVAL_DIR"] = str(Path(folder, "state"))
        with (path := Path(folder, "runs.jsonl")).open("w") as file:
            for has_failed in failed:
                # A long conversation has a higher risk.
                question = f"Cancel item {rng.random()}." + " Please." * rng.randrange(
                    20 + 60 * (has_failed and follows_risk)
                )
                messages = [("user", question), ("assistant", WRONG if has_failed else "The item is cancelled.")]
                print(json.dumps({"messages": [{"role": role, "content": text} for role, text in messages]}), file=file)
        for sample in samples:
            found = trace_eval.review(path, sample=sample, model="scripted", base_url=url).failure_rate
    return fmean(failed), found.estimate, *found.interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--runs", type=int, default=2000)
    options = parser.parse_args()
    for number, (rate, follows_risk, samples) in enumerate(SETTINGS):
        with ScriptedModel(knowing) as model:
            seeds = range(number * options.trials, (number + 1) * options.trials)
            trials = [trial(seed, rate, follows_risk, samples, options.runs, model.openai_url) for seed in seeds]
        widths = [100 * (high - low) for *_, low, high in trials]
        print(
            f"rate {rate}, follows risk {follows_risk}, read {samples}: "
            f"covered {sum(low <= true <= high for true, _, low, high in trials)} of {len(trials)}, "
            f"width {fmean(widths):.1f} points (at most {max(widths):.1f}), "
            f"bias {100 * fmean(estimate - true for true, estimate, *_ in trials):+.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
