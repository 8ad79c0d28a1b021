"""Results do not depend on arrival order, file boundaries, repeats or the size of batches and slices."""

import json
import random

import pytest
from spans import PEERS, RECORDINGS, write

from trace_eval import analyze
from trace_eval.analysis.assembly import slices
from trace_eval.analysis.link import linking
from trace_eval.cache import file_cache
from trace_eval.store import columns

pytestmark = pytest.mark.slow

TABLES = ("runs", "steps", "findings", "problems", "sessions", "scores")
SOURCES = [*sorted(RECORDINGS.glob("*/*.otlp.jsonl")), *sorted((PEERS / "kensa").rglob("*.jsonl"))]


def single_spans(line):
    request = json.loads(line)
    if "resourceSpans" not in request:
        return [request]
    return [
        {"resourceSpans": [group | {"scopeSpans": [scoped | {"spans": [span]}]}]}
        for group in request["resourceSpans"]
        for scoped in group["scopeSpans"]
        for span in scoped["spans"]
    ]


@pytest.fixture(scope="module")
def expected(analyze_once):
    analysis = analyze_once([*SOURCES, PEERS / "transcripts"])
    return {table: getattr(analysis, table).rows() for table in TABLES}


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_splitting_and_repeating_change_nothing(expected, seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    items = [one for path in SOURCES for line in path.read_text().splitlines() for one in single_spans(line)]
    items += [json.loads(path.read_text()) for path in (PEERS / "transcripts").iterdir()]
    items += rng.choices(items, k=rng.randrange(len(items)))
    rng.shuffle(items)
    cuts = [0, *sorted(rng.sample(range(1, len(items)), rng.randrange(12))), len(items)]
    for number in range(len(cuts) - 1):
        write(tmp_path / "spans" / f"{rng.random()}.jsonl", items[cuts[number] : cuts[number + 1]])
    monkeypatch.setattr(file_cache, "_SEGMENT_BYTES", rng.choice([100_000, 400_000, 1 << 24]))
    monkeypatch.setattr(linking, "BATCH_SPANS", rng.choice([150, 10_000]))
    monkeypatch.setattr(slices, "SLICE_SPANS", [40, 100, 10_000][seed % 3])
    if seed % 2:
        monkeypatch.setattr(columns, "_GROUP_BYTES", 1)
        monkeypatch.setattr("trace_eval.cache.segment_builder._ROWS_AT_A_TIME", 50)

    analysis = analyze(tmp_path / "spans")

    assert len(expected["runs"]) > 50
    for table in TABLES:
        assert getattr(analysis, table).rows() == expected[table], table
