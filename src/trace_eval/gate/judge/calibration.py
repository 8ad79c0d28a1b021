"""Measures how well a judge agrees with labels. A pass is the positive class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trace_eval.analysis.result import Analysis
from trace_eval.analysis.views.timeline import resolve, runs_of_session
from trace_eval.base.errors import NoVerdictError, TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.wilson import wilson
from trace_eval.gate.checks import Check, Target, load_checks, parse_checks
from trace_eval.gate.checks.evaluation import Progress
from trace_eval.gate.checks.outcomes import ROUNDING, Verdict
from trace_eval.gate.checks.running import Judge, evaluate_with_model
from trace_eval.gate.judge.labels import Labelled
from trace_eval.llm import DEFAULT_MAX_USD, HOW_TO_CONFIGURE, ModelConfig
from trace_eval.llm.budget import Budget


def choose_judge(path: Path | None, name: str | None, question: str | None) -> Check:
    """Returns the check to calibrate. `name` can select any check, since one without a model may judge just as well."""
    if question:
        if path or name:
            raise TraceEvalError("give --question, or --checks and --name, not both")
        return parse_checks({"judge": question}, Path("--question"))[0]
    checks = load_checks(path or "checks.yaml")
    if name:
        chosen = [c for c in checks if c.name == name] or [c for c in checks if name.lower() in c.name.lower()]
    else:
        chosen = [check for check in checks if check.kind.judged] or checks
    if len(chosen) != 1:
        names = "".join(f"\n  {check.name}" for check in chosen or checks)
        raise TraceEvalError(f"choose one of these checks with --name; a part of its name is enough:{names}")
    return chosen[0]


def calibration(
    judge: Check,
    cases: Sequence[Labelled],
    analysis: Analysis | None,
    config: ModelConfig | None,
    *,
    max_usd: float = DEFAULT_MAX_USD,
    min_rate: float = 0,
    min_kappa: float | None = None,
    progress: Progress | None = None,
    score: str | None = None,
) -> Json:
    if judge.kind.judged and config is None:
        raise NoVerdictError(HOW_TO_CONFIGURE)
    kept, left_out = _independent(judge, cases, analysis)
    targets = [target for _, target in kept]
    evaluation = evaluate_with_model(
        [replace(judge, where=None)], analysis, Judge(config, Budget(max_usd), progress=progress), targets=targets
    )
    marked = [(case, mark) for (case, _), mark in zip(kept, evaluation.checks[0].marks, strict=True)]
    cells = Counter((case.passes, mark.outcome) for case, mark in marked)
    tp, fn, fp, tn = (cells[label, outcome] for label in (True, False) for outcome in ("passed", "failed"))
    result = {
        "check": judge.name,
        "labels": len(cases),
        "score": score,
        "true_positive_rate": _rate(tp, tp + fn),
        "true_negative_rate": _rate(tn, tn + fp),
        "agreement": _rate(tp + tn, tp + fn + fp + tn),
        "kappa": kappa(tp, fn, fp, tn),
        "confusion": {"true_positives": tp, "false_negatives": fn, "false_positives": fp, "true_negatives": tn},
        "disagreements": [
            _entry(case, mark.reason or "the check passed")
            for case, mark in marked
            if mark.outcome == ("failed" if case.passes else "passed")
        ],
        "unjudged": [_entry(case, mark.reason) for case, mark in marked if mark.outcome not in ("passed", "failed")],
        "left_out": left_out,
        "judge": evaluation.judge,
    }
    positives = sum(case.passes for case, _ in marked)
    verdict, reason = _verdict(result, positives, len(marked) - positives, min_rate, min_kappa)
    return {"verdict": verdict, "reason": reason, **result}


def _independent(
    judge: Check, cases: Sequence[Labelled], analysis: Analysis | None
) -> tuple[list[tuple[Labelled, Target]], list[Json]]:
    """Returns the cases to judge and those left out. Duplicates and the judge's examples would inflate its score."""
    examples = [
        *judge.arguments.get("examples", ()),
        *(e for c in judge.arguments.get("criteria", ()) for e in c.examples),
    ]
    shown = {example.output.strip() for example in examples}
    known = {row[0] for row in analysis.query("SELECT run_id FROM runs").values} if analysis else set()
    kept, left_out = [], []
    seen: dict[Any, Labelled] = {}
    for case in cases:
        run_ids = [case.run_id] if case.run_id and case.run_id in known else _runs_of(case, analysis)
        earlier = seen.setdefault(tuple(run_ids) or (case.input, case.output, case.expected), case)
        if earlier.passes != case.passes:
            raise TraceEvalError(f"{case.source}: the same case has the other label at {earlier.source}")
        if earlier is not case:
            left_out.append(_entry(case, f"it is also at {earlier.source}"))
        elif case.output and case.output.strip() in shown:
            left_out.append(_entry(case, "it is one of the judge's own examples"))
        else:
            # The labels file may hold a shortened copy of the answer, so the recorded answer is used.
            output = None if run_ids else case.output
            kept.append((case, Target(case.id, run_ids, output, input=case.input, expected=case.expected)))
    return kept, left_out


def _runs_of(case: Labelled, analysis: Analysis | None) -> list[Any]:
    if not case.run_id or analysis is None:
        return []
    try:
        kind, id = resolve(analysis, case.run_id)
    except TraceEvalError as error:
        raise TraceEvalError(f"{case.source}: {error}") from None
    return [id] if kind == "run" else runs_of_session(analysis, id)


def _entry(case: Labelled, reason: str) -> Json:
    return {"id": case.id, "source": case.source, "label": "pass" if case.passes else "fail", "reason": reason}


def _rate(count: int, of: int) -> Json:
    low, high = wilson(count, of) or (None, None)
    return {"rate": count / of if of else None, "low": low, "high": high, "count": count, "of": of}


def kappa(tp: int, fn: int, fp: int, tn: int) -> float | None:
    by_chance = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
    return 2 * (tp * tn - fn * fp) / by_chance if by_chance else None


def _verdict(
    result: Json, positives: int, negatives: int, min_rate: float, min_kappa: float | None
) -> tuple[Verdict, str]:
    """Returns the verdict and its reason. It fails only if it would even with every unjudged case judged correctly."""
    wrongly_failed, wrongly_passed = (result["confusion"][cell] for cell in ("false_negatives", "false_positives"))
    for name, wrong, total in (("positive", wrongly_failed, positives), ("negative", wrongly_passed, negatives)):
        if total and 1 - wrong / total < min_rate - ROUNDING:
            return "failed", f"The true {name} rate is below {min_rate:g}"
    if not positives or not negatives:
        return "inconclusive", f"No case is labelled {'fail' if positives else 'pass'}, so one rate is unknown"
    best = kappa(positives - wrongly_failed, wrongly_failed, wrongly_passed, negatives - wrongly_passed)
    if min_kappa is not None and best is not None and best < min_kappa - ROUNDING:
        return "failed", f"Kappa is below {min_kappa:g}"
    if result["unjudged"]:
        return "inconclusive", f"{len(result['unjudged']):,} of {positives + negatives:,} cases were not judged"
    agreement = result["agreement"]
    return "passed", f"The judge agrees with {agreement['count']:,} of {agreement['of']:,} labels"
