"""What the cache removes, and what it no longer trusts."""

import os
import subprocess
import sys
from pathlib import Path

from spans import Run, write

from trace_eval import analyze
from trace_eval.cache import eviction, seals


def runs(count):
    return [Run(number).say("Hi") for number in range(count)]


def test_what_is_open_here_or_in_another_process_stays_until_it_is_let_go():
    program = "import trace_eval; a = trace_eval.analyze('a.jsonl'); print(flush=True); input(); print(len(a.steps))"
    write(Path("a.jsonl"), *runs(2))
    own, connection = (analyze(write(Path(f"{name}.jsonl"), *runs(3))) for name in "bc")
    connection = connection.connection
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as other:
        other.stdout.readline()
        eviction.evict_unheld()
        assert other.communicate("\n")[0] == "4\n"
    assert (len(own.steps), len(own.spans), len(connection.execute("FROM steps").fetchall())) == (6, 6, 6)

    del own, connection
    eviction.evict_unheld()
    assert not list(Path(".trace-eval/cache").rglob("*.parquet"))


def test_damage_that_leaves_no_mark_on_a_files_times_is_found_after_a_while(monkeypatch):
    entry = analyze(write(Path("a.jsonl"), *runs(1))).inputs.folders[0]
    os.truncate(entry / "spans.parquet", 100)
    (entry / seals.SEAL).touch()
    monkeypatch.setattr(seals, "_TRUSTED_S", 0)
    assert not seals.is_sound(entry)


def test_the_oldest_replies_of_models_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(eviction, "_PAID_BYTES", 25)
    for age in range(4):
        (tmp_path / f"{age}.txt").write_text("0123456789")
        os.utime(tmp_path / f"{age}.txt", (100 - age, 100 - age))
    eviction.trim_paid(tmp_path.glob("*.txt"))
    assert sorted(path.stem for path in tmp_path.glob("*.txt")) == ["0", "1"]
