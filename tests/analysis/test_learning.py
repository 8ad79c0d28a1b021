"""`runs.p_failed` is learned from labels, and used only where it ranks unseen tasks better than `risk`."""

import json
from pathlib import Path
from random import Random

import pytest

import trace_eval
from trace_eval.analysis.learning import term_model
from trace_eval.analysis.scoring import add_scores, parse_score
from trace_eval.analysis.views.overview import overview
from trace_eval.analysis.views.run_list import RunQuery, list_runs, usual_sort
from trace_eval.reviewing.sampling import candidates

RUNS, LABELLED = 90, 60


def is_bad(number):
    return number % 3 == 0


def chat(number, failed=None):
    """The replies of bad runs are as long as the others, and no rule finds anything in them."""
    question = f"Where is parcel {number}?" + " Please." * Random(number).randrange(9)
    messages = [("user", question), ("assistant", "Ask the courier." if is_bad(number) else "It comes Monday.")]
    run = {"trace_id": f"r{number}", "messages": [{"role": role, "content": text} for role, text in messages]}
    return run if failed is None else run | {"succeeded": not failed}


def write(runs, name="runs.jsonl"):
    Path(name).write_text("".join(json.dumps(run) + "\n" for run in runs))
    return name


def labelled(label=is_bad, count=LABELLED):
    return write(chat(number, label(number) if number < count else None) for number in range(RUNS))


def chances(analysis):
    rows = analysis.query("SELECT run_id, p_failed FROM runs").values
    return {int(run_id[1:]): chance for run_id, chance in rows}


def test_labels_rank_the_other_runs_and_a_new_run_does_not_train_again(cli, monkeypatch):
    analysis = trace_eval.analyze(labelled())
    learned = chances(analysis)
    assert all((chance > 0.5) == is_bad(number) for number, chance in learned.items())
    figures = overview(analysis)["learning"]
    assert figures | {"risk_auroc": 0} == {
        "labels": 60, "reviews": 0, "failed": 20, "auroc": 1, "risk_auroc": 0, "used": True
    }  # fmt: skip
    assert "learned from 60 labels: AUROC 1.00" in " ".join(cli("analyze", "runs.jsonl").out.split())
    assert "learned from 60 labels" in cli("analyze", "runs.jsonl", "-f", "html").out
    listed = [run["run_id"] for run in list_runs(analysis, RunQuery(sort=usual_sort(analysis)))["runs"]]
    for order in (listed, [run.run_id for run in candidates(analysis)]):
        assert {int(run_id[1:]) for run_id in order[:30]} == set(range(0, RUNS, 3))

    monkeypatch.delattr(term_model, "_fit")
    assert chances(trace_eval.analyze("runs.jsonl", write([chat(300)], "new.jsonl")))[300] > 0.5


def test_a_run_does_not_learn_from_the_labels_of_its_own_task():
    runs = [chat(number, is_bad(number)) for number in range(LABELLED)]
    odd = chat(1)
    odd["messages"][1]["content"] = "It comes by zebra."
    runs += [odd | {"trace_id": f"r{number}", "task": "odd", "succeeded": False} for number in range(100, 108)]
    learned = chances(trace_eval.analyze(write([*runs, odd | {"trace_id": "r200", "task": "its twin"}])))
    assert learned[100] < learned[200] - 0.1


@pytest.mark.parametrize(("label", "count", "is_tried"), [(is_bad, 29, False), (lambda n: n % 2 == 0, 60, True)])
def test_too_few_labels_or_labels_that_nothing_predicts_leave_it_unknown(label, count, is_tried):
    analysis = trace_eval.analyze(labelled(label, count))
    figures = overview(analysis)["learning"]
    assert set(chances(analysis).values()) == {None} and usual_sort(analysis) == "-started"
    assert (figures and figures["used"]) is (False if is_tried else None)


def test_reviews_teach_too_and_labels_given_before_the_replies_do_not_change_the_sample():
    path = write(chat(number) for number in range(RUNS))
    by_risk = [run.run_id for run in candidates(trace_eval.analyze(path))]
    trace_eval.review(path, requests="requests.jsonl", sample=48)
    replies = []
    for request in map(json.loads, Path("requests.jsonl").read_text().splitlines()):
        content = json.dumps({"p_failed": float(is_bad(int(request["custom_id"][1:]))), "issues": []})
        body = {"model": "scripted", "choices": [{"message": {"content": content}}]}
        replies.append({"custom_id": request["custom_id"], "response": {"body": body}})
    add_scores([parse_score(f"r{n}", "good", str(not is_bad(n)).lower(), None) for n in range(40)], [])
    trace_eval.review(path, replies=write(replies, "replies.jsonl"))

    analysis = trace_eval.analyze(path)
    chosen = {run_id for (run_id,) in analysis.query("SELECT run_id FROM reviews WHERE chosen = 'risk'").values}
    assert len(chosen) >= 12 and chosen == set(by_risk[: len(chosen)])
    figures = overview(analysis)["learning"]
    only_reviewed = sum(int(reply["custom_id"][1:]) >= 40 for reply in replies)
    assert (figures["labels"], figures["reviews"], figures["used"]) == (40, only_reviewed, True)
