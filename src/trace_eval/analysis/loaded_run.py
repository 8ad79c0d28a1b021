"""Loads everything that is known about a run, for the code that shows, judges, diagnoses or replays it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from trace_eval.analysis.agent_setup import Setup, parse_tools
from trace_eval.analysis.database import literal, parquet
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rows import AgentError, ContrastRow, Finding, Review, Run, Score, Step
from trace_eval.spans.messages import CallType, Message, decode_messages, labelled_texts

_Row = TypeVar("_Row", bound=Struct)
_TABLES: dict[type[Struct], tuple[str, str]] = {
    Run: ("runs", "run_id"),
    Step: ("steps", "step"),
    Finding: ("findings", "severity DESC, step, rule"),
    Score: ("scores", "scored_at, name"),
    Review: ("_judged_reviews", "run_id"),
    AgentError: ("errors", "step"),
    ContrastRow: ("contrasts", "compared_with <> 'passing runs', step"),
}
FINAL_ANSWER = "the run's final answer"


@dataclass(frozen=True)
class LoadedRun:
    run: Run
    steps: list[Step]
    findings: list[Finding]
    """The most severe come first, and then the earliest."""
    scores: list[Score]
    errors: list[AgentError]
    contrasts: list[ContrastRow]
    """These say where the run differs from other runs of its task. Comparisons with passing runs come first."""
    texts: dict[str | None, str]
    """This maps hashes to system prompts and tool definitions."""
    review: Review | None = None

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @cached_property
    def history(self) -> list[Message]:
        """The turns of the conversation that came before this run."""
        return decode_messages(next((step.history for step in self.steps if step.history), None))

    @cached_property
    def _asked(self) -> dict[int | None, list[Step]]:
        asked = defaultdict(list)
        for step in self.steps:
            if step.kind in ("tool", "handoff"):
                asked[step.caused_by].append(step)
        return asked

    def calls_asked_at(self, step: int) -> list[Step]:
        """Return the tool calls and handoffs that a model step asked for."""
        return self._asked.get(step, [])

    @cached_property
    def own_model_calls(self) -> list[Step]:
        """The model calls of the agent and its sub-agents, without guardrails and other side calls."""
        return [step for step in self.steps if step.kind == "llm" and not step.is_side_call]

    def setup_of(self, call: Step | Run) -> Setup:
        return Setup(self.texts.get(call.prompt_hash, ""), parse_tools(self.texts.get(call.tools_hash)))

    def setup_at(self, step: int | None) -> Setup:
        """Return the prompt and tools of the model call at this step, or of the call that led to the step.

        If there is no such call, return the run's prompt and tools.
        """
        if step is None or not 0 <= step < len(self.steps):
            return self.setup_of(self.run)
        own = self.steps[step]
        if own.kind == "llm":
            return self.setup_of(own)
        earlier = (call for call in reversed(self.own_model_calls) if call.step < step)
        return self.setup_of(next((call for call in earlier if call.parent_step == own.parent_step), self.run))

    def setups(self, first: int | None) -> list[Setup]:
        """Return the setup at step `first`, then the run's other setups, such as those of sub-agents."""
        calls = {(call.prompt_hash, call.tools_hash): call for call in self.own_model_calls}
        leading = self.setup_at(first)
        return [leading, *(setup for call in calls.values() if (setup := self.setup_of(call)) != leading)]

    def passages(self, number: int) -> list[tuple[str, str]]:
        """Return a step's texts as (label, text) pairs. A quote from the step must occur in one of them."""
        step = self.steps[number]
        earlier = labelled_texts(self.history) if step.history else ()
        found: list[tuple[str, str | None]] = [(f"earlier {label}", text) for label, text in earlier]
        if step.kind == "user":
            found.append(("says", step.input))
        elif step.kind == "llm":
            follows_user = number > 0 and self.steps[number - 1].kind == "user"
            found += [("is sent", None if follows_user else step.input), ("thinks", step.reasoning)]
            found.append(("replies" if step.is_side_call else "says", step.output))
            # A call that was written as text is already part of the reply.
            calls = [call for call in self.calls_asked_at(number) if call.call_type != CallType.TEXT]
            found += [("calls", call_text(call)) for call in calls]
        else:
            found += [("call", call_text(step)), ("result", step.output)]
        if step.error and step.error not in (step.output or ""):
            found.append(("error", step.error))
        found += [("the agent raises", row.error) for row in self.errors if (row.step or 0) == number]
        if number == len(self.steps) - 1 and all(row.output != self.run.output for row in self.steps):
            found.append((FINAL_ANSWER, self.run.output))
        return [(label, text) for label, text in found if text]

    def quotable(self, number: int) -> list[str]:
        return [text for _, text in self.passages(number)]


def call_text(step: Step) -> str:
    return f"{step.name}({step.input or ''})"


def rows_by_run(
    analysis: Analysis, row_type: type[_Row], where: str = "true", parameters: Sequence[object] = (), table: str = ""
) -> dict[str, list[_Row]]:
    """Return the rows of one table in their natural order, grouped by run id."""
    usual, order = _TABLES[row_type]
    query = f"SELECT {', '.join(row_type.__struct_fields__)} FROM {table or usual} WHERE {where} ORDER BY {order}"
    rows = defaultdict(list)
    for values in analysis.query(query, list(parameters)).values:
        rows[values[0]].append(row_type(*values))
    return rows


def load_runs(analysis: Analysis, run_ids: Iterable[str]) -> dict[str, LoadedRun]:
    """Load these runs with one query for each table, however many runs there are."""
    wanted = list(dict.fromkeys(run_ids))
    if not wanted:
        return {}

    def own(row_type: type[_Row]) -> dict[str, list[_Row]]:
        return rows_by_run(analysis, row_type, "run_id IN (SELECT unnest(?::VARCHAR[]))", [wanted])

    runs, steps, findings = own(Run), own(Step), own(Finding)
    scores, errors, contrasts, reviews = own(Score), own(AgentError), own(ContrastRow), own(Review)
    rows: list[Run | Step] = [row for run_id in wanted for row in (*runs[run_id], *steps[run_id])]  # type: ignore[misc]
    hashes = list({digest for row in rows for digest in (row.prompt_hash, row.tools_hash) if digest})
    stored = analysis.query("SELECT hash, text FROM texts WHERE hash IN (SELECT unnest(?::VARCHAR[]))", [hashes])
    texts = {row[0]: row[1] for row in stored.values}
    return {
        run: LoadedRun(
            runs[run][0], steps[run], findings[run], scores[run], errors[run], contrasts[run], texts, *reviews[run][:1]
        )
        for run in wanted
    }


def load_few_runs(analysis: Analysis, run_ids: Sequence[str]) -> list[LoadedRun]:
    """Load a few runs out of many. This is quicker than `load_runs`, as it reads only the steps of their batches."""
    with analysis.session() as session:
        query = f"SELECT batch FROM {parquet([analysis.links_entry / 'runs.parquet'])} WHERE list_contains(?, run_id)"
        numbers = {number for (number,) in session.query(query, [list(run_ids)]).values}
        files = zip(analysis.links.batches, analysis.files["_stored_steps"], strict=True)
        own = parquet(path for batch, path in files if batch.number in numbers)
        wanted = ", ".join(map(literal, run_ids))
        session.connection.execute(f"CREATE TEMP VIEW steps AS FROM {own} WHERE run_id IN ({wanted})")
        return list(load_runs(session, run_ids).values())
