"""The cache stays in proportion to its input, keeps what is being read, and rebuilds what is damaged."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from spans import Run, write
from stores import put

from trace_eval import TraceEvalError, analyze
from trace_eval.analysis import pipeline
from trace_eval.store.compaction import compact_all

pytestmark = pytest.mark.slow

CACHE = Path(".trace-eval/cache")


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def runs(first, count=1):
    return [Run(number, start=number).say(f"Answer {number}") for number in range(first, first + count)]


def append(path, more):
    with Path(path).open("a") as file:
        file.writelines(json.dumps(one) + "\n" for run in more for one in run.spans())


@pytest.mark.parametrize("source", ["spans.jsonl", "store"])
def test_looking_again_and_again_at_growing_input_takes_under_three_times_one_look(source):
    largest, shown = 0, None
    for look in range(8):
        more = runs(1000 + look) if look else runs(0, 500)
        store = put(source, *more) if source == "store" else append(source, more)
        if store and look % 4 == 0:
            compact_all(store)
        # Like a viewer, this reads the earlier analysis until the next is ready.
        shown = analyze(source)
        largest = max(largest, size_of(CACHE))
    assert len(shown.runs) == 507
    shutil.rmtree(CACHE)
    analyze(source)
    assert largest < 3 * size_of(CACHE)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def swap_a_word(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Answer", b"Ansver").replace(b'"spans":4', b'"spans":5'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(("source", "damage"), [("a.jsonl", cut), ("a.jsonl", swap_a_word), ("store", Path.unlink)])
def test_a_damaged_entry_is_built_again(source, damage, cli):
    def look():
        outcome = cli("analyze", source, "-f", "json")
        assert outcome.code == 0, outcome.err
        result, analysis = outcome.json, analyze(source)
        del result["input"]["new_bytes"]
        return result, analysis.steps.rows(), analysis.spans.rows()

    put(source, *runs(0, 2)) if source == "store" else write(Path(source), *runs(0, 2))
    expected = look()
    for path in list(CACHE.glob("*/*/**/*.*")):
        if path.name != "seal.json":
            damage(path)
    assert look() == expected


def test_a_stores_damaged_file_counts_again_once_it_is_restored():
    put("store", *runs(0))
    path = Path("store", put("store", *runs(1)).files()[-1].path)
    whole = path.read_bytes()
    cut(path)
    assert len(analyze("store").inputs.skipped) == 1
    path.write_bytes(whole)
    assert len(analyze("store").runs) == 2


def test_the_cache_can_be_deleted_under_an_analysis(monkeypatch):
    link, deletions = pipeline.link, [CACHE]

    def link_after_deletion(*arguments):
        if deletions:
            shutil.rmtree(deletions.pop())
        return link(*arguments)

    monkeypatch.setattr(pipeline, "link", link_after_deletion)
    analysis = analyze(write(Path("a.jsonl"), *runs(0, 2)))
    assert len(analysis.runs) == 2
    shutil.rmtree(CACHE)
    with pytest.raises(TraceEvalError, match="analyse again"):
        analysis.sql("FROM steps")


def test_an_analysis_that_fills_the_disk_says_so_and_gives_the_room_back(monkeypatch):
    def link_on_a_full_disk(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(pipeline, "link", link_on_a_full_disk)
    with pytest.raises(TraceEvalError, match="too full for the cache"):
        analyze(write(Path("a.jsonl"), *runs(0)))
    assert not list(CACHE.rglob("*.parquet"))
