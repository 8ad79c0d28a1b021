"""From span files to the verdict: `drift` never passes on runs that it has set aside."""

import json
import math
import random
from pathlib import Path

import pytest
from spans import AGENT, Run, span, write

import trace_eval


def answered(number, version="1", start=0):
    run = Run(
        f"{version}-{number}", f"Order {number % 10}?", start=start + number, resource={"service.version": version}
    )
    return run.say("It is on its way.", tokens=(100 + number % 7, 10))


def crashed(number):
    run = Run(f"crash{number}", f"Question {number}?", start=10_000 + number).say("Let me see.", tokens=(100, 10))
    return run.spans(error="KeyError: 'order'")


def save_as_version_0_1(cli, *arguments):
    path = Path(cli("baseline", "save", "main", *arguments, "-f", "json").json["path"])
    saved = json.loads(path.read_text())
    del saved["id_fingerprints"]
    path.write_text(json.dumps(saved))


@pytest.mark.parametrize("baseline", ["saved", "sampled", "version 0.1", "sampled by version 0.1", "spans"])
def test_the_baselines_own_runs_do_not_hide_new_crashes(cli, baseline):
    Path("traces").mkdir()
    old = write("traces/old.jsonl", *map(answered, range(100)))
    sample = ("--max-runs", 30) if "sampled" in baseline else ()
    if "0.1" in baseline:
        save_as_version_0_1(cli, old, *sample)
    else:
        cli("baseline", "save", "main", old, *sample)
    write("traces/new.jsonl", *map(crashed, range(90)))
    result = trace_eval.drift("traces", baseline=old if baseline == "spans" else "main")
    assert result["verdict"] == "regressed"
    (errors,) = [one for one in result.measures if one.measure == "error_rate"]
    assert (errors.before, errors.after, result.current.runs) == (0, pytest.approx(1), 90)
    assert "already holds them: 100 of the 190" in result.notes[0]
    with pytest.raises(AssertionError, match="regressed: worse than the baseline"):
        assert result


def test_the_baselines_own_runs_alone_give_no_verdict(cli):
    old = write("old.jsonl", *map(answered, range(100)))
    cli("baseline", "save", "main", old)
    result = trace_eval.drift(old, baseline="main")
    assert (bool(result), result.verdict, result.runs_needed) == (False, "inconclusive", None)
    assert "nothing new to compare" in result.reason
    assert cli("drift", old, "--baseline", "main", "-f", "html").code == 3


def test_other_runs_of_the_baselines_time_are_compared_and_give_the_causes(cli):
    both = write("both.jsonl", *(answered(number, version) for version in "12" for number in range(100)))
    cli("baseline", "save", "main", both, "--where", "version = '1'")
    result = trace_eval.drift(both, baseline="main")
    assert result, result
    assert (result.current.runs, result.spend.change) == (100, pytest.approx(0))
    assert [cause.summary for cause in result.causes] == ["The version changed from 1 to 2"]


def test_over_time_crashes_beside_stock_questions_are_no_pass(cli):
    stock = [answered(number, start=10_000 * (number >= 150)) for number in range(260)]
    outcome = cli(
        "drift", write("all.jsonl", *stock, *(crashed(150 + n) for n in range(90))), "--over-time", "-f", "markdown"
    )
    assert outcome.code == 3 and "Error rate, unpaired runs" in outcome.out


def test_a_regression_is_false_in_an_assert():
    old = write("old.jsonl", *(answered(number) for number in range(40)))
    again = (answered(number, start=100).spans(error="KeyError: 'order'") for number in range(40, 80))
    result = trace_eval.drift(write("new.jsonl", *again), baseline=old)
    assert (result["verdict"], bool(result)) == ("regressed", False)


def bare(name, question, start, **details):
    return span(name, "agent", AGENT | {"input.value": question, "output.value": "Done."}, start=start, **details)


def test_crashes_among_one_off_questions_are_no_pass(cli):
    def traffic(start, error):
        stock = [bare(f"stock {start + n}", f"Order {n % 10}?", start + n) for n in range(300)]
        one_off = [bare(f"one {start + n}", f"Question {start + n}?", start + n, error=error) for n in range(200)]
        return write(f"{start}.jsonl", *stock, *one_off)

    outcome = cli("drift", traffic(1000, "KeyError: 'order'"), "--baseline", traffic(0, None), "-f", "json")
    assert (outcome.json["verdict"], outcome.code) == ("inconclusive", 3)


def test_over_time_the_hour_of_the_day_is_no_change(cli):
    rng, day = random.Random(0), 24 * 3600

    def run(start):
        took = 5 * math.exp(0.7 * math.sin(2 * math.pi * start / day) + rng.gauss(0, 0.1))
        return bare(f"run {start}", f"Question {start}?", start, took=took)

    path = write("week.jsonl", *map(run, range(0, 7 * day, 1000)))
    assert cli("drift", path, "--over-time", "-f", "json").json["verdict"] == "unchanged"
