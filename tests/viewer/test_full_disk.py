import shutil
from functools import partial
from pathlib import Path

from spans import Run
from stores import put

from trace_eval import analyze
from trace_eval.analysis.views.following import Follower


def test_a_viewer_leaves_the_last_of_the_disk_to_the_store(monkeypatch):
    put("store", Run("a").say("Hi"))
    follower = Follower(["store"], partial(analyze, "store"))
    follower.catch_up()
    put("store", Run("b").say("Hi"))
    disk = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk._replace(free=1 << 20))
    follower.catch_up()
    assert (follower.revision.runs, len(list(Path(".trace-eval/cache").glob("batches/*")))) == (1, 1)
    assert "leaves the remaining space to the store" in str(follower.trouble)
