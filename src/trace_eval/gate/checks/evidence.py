"""Loads the data that checks read from an analysis. Each part is fetched for all runs when it is first needed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

import msgspec

from trace_eval.analysis.database import query_text
from trace_eval.analysis.isolation import culprits, raised_by, seeing_only
from trace_eval.analysis.loaded_run import rows_by_run
from trace_eval.analysis.result import Analysis, single_statement
from trace_eval.analysis.rows import Finding, Step
from trace_eval.base.json_text import parsed
from trace_eval.gate.judge.turns import Turns

READS_FINDINGS = re.compile(r"(?i)\b(?:findings|problems|risk|p_failed|contrasts|tool_effects)\b")
"""Finds the tables and columns that rules make, in a user's SQL."""


class RunFacts(msgspec.Struct, gc=False):
    """Holds the columns of `runs` that most checks need. They are few, because they are read for every run."""

    run_id: str
    session_id: str | None
    input: str | None
    output: str | None
    cost_usd: float | None
    priced_usd: float | None
    tokens: int | None
    duration_s: float | None
    llm_calls: int | None
    tool_calls: int | None
    prompt_hash: str | None
    has_content: bool
    gap: str | None
    """This says why some of the run's steps may be missing."""
    finished: bool
    turn: int
    """This is the run's index in its session, counted from 0."""
    weight: float = 1
    ending: str = "ok"


class ToolUse(msgspec.Struct, gc=False):
    """Describes one tool call."""

    name: str
    input: str | None
    failed: bool | None
    ending: str | None

    @property
    def args(self) -> Any:
        return parsed(self.input)


class Raised(NamedTuple):
    """Stands in for the answer when a user's SQL raised an error on the data of a run."""

    error: str


class Evidence:
    def __init__(self, analysis: Analysis | None) -> None:
        self.analysis = analysis
        self.rule_errors = analysis.rule_errors if analysis else []
        self.turns = Turns(analysis)
        self._answers: dict[str, dict[str, Any]] = {}

    def rows(self, query: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        return self.analysis.connection.execute(query, parameters).fetchall() if self.analysis else []

    @cached_property
    def runs(self) -> dict[str, RunFacts]:
        """Maps ids to runs, in the order in which the runs started."""
        return {run.run_id: run for run in starmap(RunFacts, self.rows(query_text("checks/runs")))}

    @cached_property
    def session_sizes(self) -> dict[str, int]:
        """Counts the runs of each session, including those that the user's filters leave out."""
        return dict(self.rows("SELECT session_id, count(*) FROM _stored_runs GROUP BY ALL"))

    @cached_property
    def calls(self) -> dict[str, list[ToolUse]]:
        calls = defaultdict(list)
        for run_id, *call in self.rows(
            "SELECT run_id, name, input, failed, ending FROM steps WHERE kind = 'tool' ORDER BY step"
        ):
            calls[run_id].append(ToolUse(*call))
        return calls

    @cached_property
    def steps(self) -> dict[str, list[Step]]:
        return rows_by_run(self.analysis, Step) if self.analysis else {}

    @cached_property
    def results(self) -> dict[str, list[Step]]:
        """Returns each run's tool and retrieval steps. Embedding calls are left out, as they retrieve nothing."""
        wanted = "kind = 'tool' OR kind = 'retrieval' AND model IS NULL"
        return rows_by_run(self.analysis, Step, wanted) if self.analysis else {}

    @cached_property
    def texts(self) -> dict[str | None, str]:
        """Maps each hash to its system prompt or tool definitions."""
        return dict(self.rows("SELECT hash, text FROM texts"))

    @cached_property
    def sources(self) -> dict[str, tuple[list[str] | None, str | None, str]]:
        return {row[0]: row[1:] for row in self.rows(query_text("checks/sources"))}

    @cached_property
    def sessions(self) -> dict[str, list[RunFacts]]:
        """Groups the runs by session. A run with no session forms a group by itself."""
        sessions: dict[str, list[RunFacts]] = {}
        for run in self.runs.values():
            sessions.setdefault(run.session_id or run.run_id, []).append(run)
        return sessions

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """Returns the rules' findings. With a review's, a check would fail more often the more runs were reviewed."""
        return rows_by_run(self.analysis, Finding, table="_rule_findings") if self.analysis else {}

    @cached_property
    def unread(self) -> dict[str, list[str]]:
        """Lists for each run why the rules could not read it. `Subject.content_gap` reports missing content."""
        return dict(self.rows("SELECT run_id, list(reason) FROM unread WHERE reason <> 'no content' GROUP BY run_id"))

    def lookup(self, query: str) -> dict[str, Any]:
        """Runs a query once, and returns a dict from its first column to its second."""
        if query not in self._answers:
            self._answers[query] = dict(self.rows(query))
        return self._answers[query]

    def answers(self, query: str, what: str, *, by_session: bool = False) -> dict[str, Any]:
        """Works like `lookup` for a query that contains a user's SQL. `what` names that SQL in error messages.

        A run or session on which the query raises an error gets a `Raised` as its answer.
        """
        if query not in self._answers:
            self._answers[query] = self._ask(self.analysis, query, what, by_session) if self.analysis else {}
        return self._answers[query]

    def _ask(self, analysis: Analysis, query: str, what: str, by_session: bool) -> dict[str, Any]:
        # A mistake in the text shows when the query is bound, before it meets any data.
        with analysis.explained(what, query):
            bound = analysis.connection.sql(single_statement(query))
        answers: dict[str, Any] = {}
        if not (error := raised_by(lambda: answers.update(bound.fetchall()))):
            return answers
        groups = self.sessions if by_session else {run_id: [run] for run_id, run in self.runs.items()}

        def ask(ids: Sequence[str]) -> dict[str, Any]:
            with seeing_only(analysis.connection, query, [run.run_id for id in ids for run in groups[id]]) as cursor:
                return dict(cursor.execute(query).fetchall())

        lost = dict.fromkeys(culprits(list(groups), ask), Raised(error))
        if raised_by(lambda: answers.update(ask([id for id in groups if id not in lost]))):
            return dict.fromkeys(groups, Raised(error))
        return answers | lost

    def matching(self, condition: str) -> dict[str, Any]:
        """Maps each run that meets the condition to True, and each run on which it raises an error to a `Raised`."""
        return self.answers(f"SELECT run_id, true FROM runs WHERE (\n{condition}\n)", "where")
