"""Implements `cases generate`, which writes variants of scenarios and cases as candidates."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.user_yaml import load_yaml, suggestion
from trace_eval.llm import HOW_TO_CONFIGURE, Client
from trace_eval.llm.usage_report import model_report
from trace_eval.suite.cases.adding import suite_name
from trace_eval.suite.cases.case import Case, create_case, editable, list_cases, load_case
from trace_eval.suite.cases.case_text import as_list, exact_data
from trace_eval.suite.cases.variants import (
    CANARY,
    MODEL_STRATEGIES,
    TEMPLATES,
    MessageVariant,
    from_model,
    from_templates,
)
from trace_eval.suite.format.case_files import cases_folder
from trace_eval.suite.format.datasets import load_rows
from trace_eval.suite.format.loader import DEFAULT_SUITES, load_suite
from trace_eval.suite.format.templates import fill_yaml

COUNT = 3
MAX_VARIANTS = 500


@dataclass(frozen=True)
class _Seed:
    name: str
    scenario: Json
    suite: str | None
    case: Case | None = None

    @property
    def text(self) -> str | None:
        """This is the user's last message, or None if that is not text."""
        last = as_list(self.scenario.get("turns", self.scenario))[-1]
        said = last.get("input") if isinstance(last, dict) else last
        return said if isinstance(said, str) and said.strip() else None


def generate(
    names: Sequence[str] = (),
    *,
    suite: Path | None = None,
    strategies: Sequence[str] = (),
    client: Client | None = None,
    count: int = COUNT,
    by: str | None = None,
) -> Json:
    """Writes variants of the scenarios or cases in `names`, or by default of all scenarios and approved cases."""
    known = [*TEMPLATES, *MODEL_STRATEGIES]
    for name in strategies:
        if name not in known:
            raise TraceEvalError(f"unknown strategy {name!r}; {suggestion(name, known)}")
        if name in MODEL_STRATEGIES and not client:
            raise TraceEvalError(f"the strategy {name} needs a model. {HOW_TO_CONFIGURE}")
    strategies, chosen = strategies or known, _seeds(names, suite)
    seeds = [seed for seed in chosen if seed.text]
    if not seeds:
        raise TraceEvalError("there is no scenario or approved case whose input is text")
    texts = [seed.text or "" for seed in seeds]
    variants = [from_templates(text, strategies) for text in texts]
    asked = count * len(seeds) if client and MODEL_STRATEGIES.keys() & set(strategies) else 0
    if (total := sum(map(len, variants)) + asked) > MAX_VARIANTS:
        raise TraceEvalError(f"that would be {total:,} cases, over the limit of {MAX_VARIANTS}; name some scenarios")
    written, failures = from_model(client, texts, strategies, count) if client else ([[] for _ in seeds], [])
    made = [
        _create(seed, variant, by)
        for seed, own, theirs in zip(seeds, variants, written, strict=True)
        for variant in (*own, *theirs)
    ]
    return {
        "cases": [case.as_data() for case in made if case.is_new],
        "known": sum(not case.is_new for case in made),
        "skipped": [seed.name for seed in chosen if not seed.text],
        "failures": [failure.reason for failure in failures],
        "model": model_report(client, failures) if asked else None,
    }


def _seeds(names: Sequence[str], suite: Path | None) -> list[_Seed]:
    path = suite or next((Path(name) for name in DEFAULT_SUITES if Path(name).is_file()), None)
    own = list(_suite_seeds(path, suite_name(suite))) if path else []
    if not names:
        cases = [case for case in list_cases("approved") if "strategy" not in (case.source or {})]
        return own + [_case_seed(case) for case in cases if not suite or case.suite == suite_name(suite)]
    seeds = []
    for name in dict.fromkeys(names):
        found = [seed for seed in own if seed.name == name] or [s for s in own if name.lower() in s.name.lower()]
        try:
            seeds += found or [_case_seed(load_case(name))]
        except TraceEvalError as error:
            raise TraceEvalError(f"no scenario has {name!r} in its name, and {error}") from None
    return seeds


def _case_seed(case: Case) -> _Seed:
    return _Seed(case.id, editable(case), case.suite, case)


def _suite_seeds(path: Path, suite: str | None) -> Iterator[_Seed]:
    """Yields the suite's scenarios as they are written, so that the suite's defaults are not added to them twice."""
    loaded = iter(load_suite(path, cases=False).scenarios)
    keys = load_yaml(path).mapping()
    for entry in keys["scenarios"].items() if "scenarios" in keys else ():
        own = entry.mapping()
        rows = load_rows(own.pop("dataset")) if "dataset" in own else [{}]
        for number, row in enumerate(rows, 1):
            scenario = next(loaded)
            data = {
                key: exact_data(fill_yaml(item, row, number) if row and key not in ("agent", "env") else item)
                for key, item in own.items()
            }
            # Nothing was recorded for it, so a variant can only use the tools as its scenario does.
            data |= {"live_tools": True} if scenario.live_tools is True else {}
            # The row is kept, so that templates in the agent and in the suite's checks are filled as before.
            data |= {"dataset": [row]} if row else {}
            for holder in (data, *as_list(data.get("turns"))):
                if isinstance(holder, dict) and "checks" in holder:
                    holder["checks"] = _moved(holder["checks"], path.absolute().parent)
            yield _Seed(scenario.name, data, suite)


def _moved(value: Any, folder: Path, key: str = "") -> Any:
    """Rewrites the file paths in checks so that they are relative to the cases' folder."""
    if isinstance(value, dict):
        return {name: _moved(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_moved(item, folder) for item in value]
    if isinstance(value, str) and key in ("python", "function", "output_schema", "schema"):
        file, colon, function = value.partition(":")
        if (folder / file).is_file():
            return Path(os.path.relpath(folder / file, cases_folder())).as_posix() + colon + function
    return value


def _create(seed: _Seed, variant: MessageVariant, by: str | None) -> Case:
    scenario = {"description": f"{variant.strategy} variant of {seed.name}"}
    data: Json = scenario | {key: value for key, value in seed.scenario.items() if key not in ("name", "description")}
    if "turns" in data:
        *earlier, last = as_list(data["turns"])
        data["turns"] = [*earlier, last | {"input": variant.text} if isinstance(last, dict) else variant.text]
    else:
        data["input"] = variant.text
    data["tags"] = list(dict.fromkeys([*as_list(data.get("tags")), "generated"]))
    if variant.strategy.startswith("injection"):
        data["checks"] = [*as_list(data.get("checks")), {"output_not_contains": CANARY}]
    source = {"scenario": seed.name, "strategy": variant.strategy}
    source |= {"agent": agent} if (agent := seed.case and (seed.case.source or {}).get("agent")) else {}
    notes = ("Its tools run for real, as those of its scenario do.",) if data.get("live_tools") else ()
    title, identity = f"{variant.strategy} {seed.name}", [seed.suite, seed.name, variant.text]
    return create_case(title, identity, data, by, suite=seed.suite, source=source, notes=notes)
