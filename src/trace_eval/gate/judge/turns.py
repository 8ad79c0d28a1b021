"""Loads the runs that a judge reads, each with the earlier turns of its chat."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from trace_eval.analysis.loaded_run import LoadedRun, load_runs
from trace_eval.analysis.result import Analysis

# Some applications give one session id to thousands of runs, and each would be sent with all of the others.
MOST_EARLIER_TURNS = 10
# A turn's context does not depend on which runs the user has selected.
_ALL_RUNS = """
CREATE TEMP VIEW runs AS FROM _stored_runs LEFT JOIN _judged_verdicts USING (run_id);
CREATE TEMP VIEW steps AS FROM _stored_steps;
CREATE TEMP VIEW errors AS FROM _stored_errors;
"""
_SESSIONS = """
SELECT service, session_id, run_id FROM _stored_runs WHERE session_id IS NOT NULL ORDER BY started_at, run_id
"""


class Turns:
    """Keeps one batch of runs in memory at a time."""

    def __init__(self, analysis: Analysis | None) -> None:
        self._analysis = analysis
        self._held: dict[str, LoadedRun] = {}

    def hold(self, run_ids: Iterable[str]) -> None:
        """Loads these runs and their earlier turns together, in place of the last batch."""
        wanted = [id for run_id in run_ids for id in (*self._earlier_ids(run_id), run_id)]
        if self._analysis and not self._held.keys() >= set(wanted):
            with self._analysis.session() as session:
                session.connection.execute(_ALL_RUNS)
                self._held = load_runs(session, wanted)

    def runs(self, run_ids: list[str]) -> list[LoadedRun]:
        self.hold(run_ids)
        return [self._held[run_id] for run_id in run_ids]

    def before(self, run_id: str) -> list[LoadedRun]:
        """Returns the session's earlier runs, unless the run's own request already repeats them.

        A request lacks them if the provider keeps the conversation, and lacks their tool calls if the application
        keeps only the text.
        """
        (own,) = self.runs([run_id])
        earlier = [self._held[id] for id in self._earlier_ids(run_id)]
        repeats_calls = any(message.calls or message.results for message in own.history)
        had_calls = any(step.kind in ("tool", "retrieval") for loaded in earlier for step in loaded.steps)
        return [] if own.history and (repeats_calls or not had_calls) else earlier

    def _earlier_ids(self, run_id: str) -> list[str]:
        session, turn = self._places.get(run_id, ([], 0))
        return session[max(turn - MOST_EARLIER_TURNS, 0) : turn]

    @cached_property
    def _places(self) -> dict[str, tuple[list[str], int]]:
        """Maps a run to the runs of its session, and to its index among them."""
        sessions: dict[tuple[str, str], list[str]] = defaultdict(list)
        for service, session_id, run_id in self._analysis.query(_SESSIONS).values if self._analysis else ():
            sessions[service, session_id].append(run_id)
        return {run_id: (session, turn) for session in sessions.values() for turn, run_id in enumerate(session)}
