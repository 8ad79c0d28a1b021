"""Defines what one diagnosis is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trace_eval.analysis.loaded_run import LoadedRun
from trace_eval.analysis.rows import Finding
from trace_eval.diagnosis.results import Diagnosis


@dataclass(frozen=True)
class Example:
    loaded: LoadedRun
    finding: Finding | None
    known: Diagnosis
    """This is what the rules or the review say of it."""


@dataclass(frozen=True)
class Subject:
    """Holds what one request is about: a problem with a few of its runs, or one run."""

    examples: Sequence[Example]
    failed_checks: Sequence[str] = ()
    is_repeat: bool = False
    """Another request shows the first run whole, so this one shows only a part."""

    @property
    def first(self) -> Example:
        return self.examples[0]

    @property
    def reported(self) -> Finding | None:
        """This is the mistake that a model or a person has reported. A rule's finding is only a lead."""
        finding = self.first.finding
        return finding if finding and finding.source == "llm" else None

    @cached_property
    def runs(self) -> list[LoadedRun]:
        return [example.loaded for example in self.examples]
