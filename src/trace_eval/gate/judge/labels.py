"""Reads a file of cases that are labelled as passing or failing."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.user_csv import NoHeaderError, load_csv
from trace_eval.base.user_files import read_text
from trace_eval.base.user_yaml import Value
from trace_eval.gate.checks.parameters import read_label
from trace_eval.gate.checks.plain_data import as_value, load_data, parse_json

# These are the column names that kensa and AgentEval use, and other obvious ones.
_ALIASES = {
    **dict.fromkeys(("human_label", "passed"), "label"),
    **dict.fromkeys(("candidate_answer", "answer"), "output"),
    **dict.fromkeys(("prompt", "question"), "input"),
    **dict.fromkeys(("run", "trace_id", "session_id"), "run_id"),
    "ground_truth": "expected",
}
_KEYS = ("label", "run_id", "output", "input", "expected", "id", "critique", "comment")
_KEYS_OF_RUNS = {"resourceSpans", "spanId", "span_id", "observations", "messages", "traj", "trajectory"}
_PEEKED_BYTES = 1 << 16


@dataclass(frozen=True)
class Labelled:
    id: str
    source: str
    passes: bool
    run_id: str | None
    output: str | None
    input: str | None
    expected: str | None


def holds_labels(path: Path) -> bool:
    """Tells a file of labels or scores from a path of spans."""
    suffix = path.suffix.lower()
    if not path.is_file():
        return suffix in (".csv", ".yaml", ".yml")
    if suffix in (".csv", ".tsv", ".txt", ".yaml", ".yml"):
        return True
    with path.open("rb") as file:
        start = file.read(_PEEKED_BYTES).decode(errors="replace")
    if suffix not in (".json", ".jsonl", ".ndjson"):
        return "label" in start.partition("\n")[0].lower() and "{" not in start.partition("\n")[0]
    # Spans and transcripts have a label only beside keys of their own.
    keys = set(re.findall(r'(?<!\\)"(\w+)"\s*:', start))
    return not keys.isdisjoint({"label", "human_label", "passed"}) and keys.isdisjoint(_KEYS_OF_RUNS)


def holds_scores(path: Path) -> bool:
    """Tells a CSV file for `score --csv` from a file of labels, which has a column `label`."""
    if path.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl", ".ndjson"):
        return False
    try:
        rows = load_csv(path, ["label"], _ALIASES)
    except NoHeaderError:
        return True
    return any({"name", "value"} <= row.cells.keys() for row in rows[:1])


def load_labels(path: Path) -> list[Labelled]:
    cases = [_case(entry) for entry in _entries(path)]
    if not cases:
        raise TraceEvalError(f"{path}: holds no labels")
    return cases


def _entries(path: Path) -> Iterator[Value]:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        root = load_data(path)
        for listed in root.mapping(["labels", "examples"]).values() if root.is_mapping else [root]:
            yield from listed.items()
    elif path.suffix.lower() in (".jsonl", ".ndjson"):
        lines = enumerate(read_text(path).split("\n"), 1)
        yield from (parse_json(line, path, number) for number, line in lines if line.strip())
    else:
        # A spreadsheet often has extra columns for the person who labelled it, and they are ignored.
        for row in load_csv(path, ["label"], _ALIASES):
            yield as_value({name: cell for name, cell in row.cells.items() if name in _KEYS}, path, row.line)


def _case(entry: Value) -> Labelled:
    keys = {_ALIASES.get(name, name): value for name, value in entry.mapping([*_KEYS, *_ALIASES]).items()}
    texts = {
        name: json.dumps(value.data(), ensure_ascii=False) if value.is_mapping or value.is_list else value.text()
        for name, value in keys.items()
        if not value.is_null
    }
    id, run_id, output, input, expected = (
        texts.get(n) or None for n in ("id", "run_id", "output", "input", "expected")
    )
    if not texts.get("label"):
        entry.fail("the label is missing; write pass or fail")
    if not (run_id or output):
        entry.fail("give the `run_id` of a recorded run, or the `output` to judge")
    name = id or run_id or f"line {entry.line}"
    return Labelled(name, f"{entry.path}:{entry.line}", read_label(keys["label"]), run_id, output, input, expected)
