"""A suite as pytest's tests, one for each scenario and entry of the matrix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from trace_eval import suite as suites
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.user_yaml import load_yaml
from trace_eval.ci.failure import fail_with
from trace_eval.report.document import Document, Paragraph
from trace_eval.report.suite import trouble_blocks
from trace_eval.suite.format.definition import Scenario, Variant

_OWN_MARKS = ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout")


def is_suite(path: Path) -> bool:
    """Other plugins collect YAML files too."""
    try:
        return "scenarios" in load_yaml(path).mapping()
    except TraceEvalError:
        return False


class SuiteCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.suite = suites.load_suite(self.path)
        except TraceEvalError as error:
            raise self.CollectError(str(error)) from None
        if not self.suite.scenarios:
            raise self.CollectError(f"{self.path}: there is no scenario to run")
        for scenario in self.suite.scenarios:
            for variant in self.suite.variants:
                name = f"{scenario.name} [{variant.name}]" if variant.name else scenario.name
                yield ScenarioTest.from_parent(self, name=name, scenario=scenario, variant=variant)

    def result_for(self, test: "ScenarioTest") -> Json | TraceEvalError:
        """The first test runs all that were selected, side by side. A worker of xdist cannot know which are its own."""
        if not hasattr(self.config, "workerinput") and test in self._unreported:
            self._unreported.remove(test)
            return self._shared_result
        return self._run([test])

    @cached_property
    def _unreported(self) -> set["ScenarioTest"]:
        """A test that is run a second time, as by pytest-rerunfailures, gets a run of its own."""
        return set(self._selected)

    @cached_property
    def _selected(self) -> list["ScenarioTest"]:
        own = [item for item in self.session.items if isinstance(item, ScenarioTest) and item.parent is self]
        return [test for test in own if not test.get_closest_marker("skip")]

    @cached_property
    def _shared_result(self) -> Json | TraceEvalError:
        return self._run(self._selected)

    def _run(self, tests: Sequence["ScenarioTest"]) -> Json | TraceEvalError:
        from trace_eval.llm.usage_report import model_client

        scenarios = {test.scenario.name: test.scenario for test in tests}
        variants = {test.variant.name: test.variant for test in tests}
        chosen = [replace(self.suite, scenarios=tuple(scenarios.values()), variants=tuple(variants.values()))]
        given = self.config.option
        options = suites.Options(mode=given.trace_eval_mode, repeat=given.trace_eval_repeat)
        try:
            wanted = suites.needs_judge(chosen, options)
            with model_client(None, None, None, given.trace_eval_max_usd, wanted=wanted) as client:
                return suites.run_suites(chosen, options, client)
        except TraceEvalError as error:
            return error


class ScenarioTest(pytest.Item):
    def __init__(self, *, scenario: Scenario, variant: Variant, **node: Any) -> None:
        super().__init__(**node)
        self.scenario, self.variant = scenario, variant
        for mark in ("trace_eval", *(re.sub(r"\W+", "_", tag).strip("_") for tag in scenario.tags)):
            if mark and mark not in _OWN_MARKS:
                if (line := f"{mark}: scenarios of trace-eval") not in self.config.getini("markers"):
                    self.config.addinivalue_line("markers", line)
                self.add_marker(mark)

    def runtest(self) -> None:
        """No verdict is a failure, since a skip would show as green."""
        assert isinstance(self.parent, SuiteCollector)
        result = self.parent.result_for(self)
        if isinstance(result, TraceEvalError):
            pytest.fail(str(result), pytrace=False)
        own = next(
            one
            for one in result["results"]
            if (one["name"], one["variant"] or "") == (self.scenario.name, self.variant.name)
        )
        self.user_properties += [("trace_eval_result", result["id"]), ("cost_usd", own["cost_usd"])]
        if own["verdict"] != "passed":
            title = own["reason"] if own["verdict"] == "failed" else "No verdict"
            fail_with(Document(title, list(trouble_blocks([own], verbose=True))))
        for budget in (budget for budget in result["budgets"] if budget["verdict"] != "passed"):
            how = "is over" if budget["verdict"] == "failed" else "is not known to be within"
            fail_with(Document(f"The suite {how} its max_total_cost", [Paragraph("The scenario itself passed.")]))
        if own["flaky"]:
            self.warn(pytest.PytestWarning(f"{self.name} is flaky: it failed some of its tries"))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return super().repr_failure(excinfo, style or "short")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.scenario.path, self.scenario.line - 1, self.name
