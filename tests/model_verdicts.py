"""Stores reviews as `review` would, and scripts a judge. Both take a run whose answer is WRONG for a failure."""

import json
from contextlib import contextmanager

from scripted_model import ScriptedModel

from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.reviewing.records import Details, Issue, Record, save_draw
from trace_eval.reviewing.sampling import candidates, draws, reading_order

ISSUE = Issue(
    cause="Is wrong.", category="other", severity=4, problem_id="pwrong00", title="Answers wrongly", grouped_by="model"
)


def review(analysis, count, model="reader", issue=ISSUE):
    wrong = {run_id for (run_id,) in analysis.query("SELECT run_id FROM runs WHERE output = 'WRONG'").values}
    runs = candidates(analysis)
    read = reading_order(runs)[:count]
    with VerdictLog() as log:
        for run in read:
            failed = run.run_id in wrong
            Record(run.key, "review", Details(issues=[issue] * failed, model=model), float(failed)).save(log)
        for draw in draws(runs, {run.run_id for run in read}):
            save_draw(log, *draw)


@contextmanager
def judge(monkeypatch):
    def rule(conversation):
        verdict = "fail" if "WRONG" in conversation.question else "pass"
        return json.dumps({"reasoning": "Read.", "quote": "", "verdict": verdict})

    with ScriptedModel(rule) as scripted:
        monkeypatch.setenv("TRACE_EVAL_BASE_URL", scripted.openai_url)
        monkeypatch.setenv("TRACE_EVAL_MODEL", "gpt-4o-mini")
        yield scripted
