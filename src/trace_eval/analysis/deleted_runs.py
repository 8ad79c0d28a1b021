"""Keeps enough of the runs that are being deleted to recognise copies of them afterwards."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trace_eval.analysis.result import Analysis
from trace_eval.base.json_text import parsed
from trace_eval.mask import without_tags

_WORD = re.compile(r"\w+")
_SHORTEST_TEXT = 14
# A text that another customer's run has too is no sign of these runs. A test's run may be a copy of them.
_OWN_TEXTS = """
WITH texts AS NOT MATERIALIZED (SELECT run_id, unnest([input, output]) AS text FROM steps)
SELECT DISTINCT text FROM texts
ANTI JOIN (
    FROM texts SEMI JOIN (FROM runs WHERE origin = 'live' AND run_id NOT IN $1) USING (run_id)
    WHERE text IN (SELECT text FROM texts WHERE run_id IN $1)
) USING (text)
WHERE run_id IN $1 AND text IS NOT NULL
"""


@dataclass(frozen=True)
class DeletedRuns:
    run_ids: set[str]
    trace_ids: set[str]
    starts: list[datetime]
    texts: set[str]
    """These are the words of the messages, arguments and results that no other live run has."""

    @classmethod
    def read(cls, analysis: Analysis, run_ids: set[str], trace_ids: set[str]) -> "DeletedRuns":
        def column(query: str) -> list[object]:
            return [value for (value,) in analysis.connection.execute(query, [list(run_ids)]).fetchall()]

        moments = column("SELECT started_at FROM runs WHERE run_id IN $1")
        starts = [moment.replace(tzinfo=UTC) for moment in moments if isinstance(moment, datetime)]
        texts = {words for text in column(_OWN_TEXTS) if len(words := _words(text)) >= _SHORTEST_TEXT}
        return cls(run_ids, trace_ids, starts, texts)

    def are_in(self, path: Path, names: Sequence[str] = ()) -> bool:
        """Whether a file has one of the runs' ids or texts, or one of these names as a JSON string."""
        try:
            content = path.read_text(encoding="utf-8", errors="replace")
        except OSError:  # What cannot be read may hold them.
            return True
        if any(mark in content for mark in (*self.run_ids, *self.trace_ids, *(f'"{name}"' for name in names))):
            return True
        words = _words(content.split("\n") if path.suffix == ".jsonl" else content)
        return any(text in words for text in self.texts)


def _words(text: object) -> str:
    """Returns the words between spaces, so that a text is found however it was escaped, laid out or masked."""
    words = _WORD.findall(without_tags(" ".join(_leaves([text]))))
    return f" {' '.join(words)} "


def _leaves(values: Iterable[object]) -> Iterator[str]:
    for value in map(parsed, values):
        if isinstance(value, dict):
            yield from _leaves(value[key] for key in sorted(value))
        elif isinstance(value, list):
            yield from _leaves(value)
        else:
            yield str(value)
