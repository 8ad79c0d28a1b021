"""Finds the cases, recordings, results and baselines that still hold some of the runs that were deleted."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from trace_eval.analysis.deleted_runs import DeletedRuns
from trace_eval.base.project import state_dir
from trace_eval.suite.format.case_files import case_files

_RECORDING_NAME = re.compile(r".*-[0-9a-f]{8}\.json")
_NEVER_OURS = ("node_modules", "site-packages", "__pycache__")


def files_quoting(deleted: DeletedRuns) -> list[str]:
    """These files decide whether a build passes, so only their owner can say what should take their place."""
    state = state_dir()
    cases = [path for path in case_files() if deleted.are_in(path)]
    # A case has stand-ins for personal data, so what it has led to is found by the case's name too.
    names = [path.stem for path in cases]
    results = sorted(state.glob("results/*/result.json"))
    made = [*_recordings(Path.cwd()), *results, *sorted(state.glob("baselines/*.json"))]
    holding = [path for path in made if deleted.are_in(path, names)]
    used = {mark.stem for path in holding if path in results for mark in path.parent.glob("*.used")}
    spans = [path for name in sorted(used) for path in sorted((state / "traces" / name).rglob("*.jsonl"))]
    return [str(path) for path in (*cases, *holding, *(path for path in spans if deleted.are_in(path, names)))]


def _recordings(project: Path) -> Iterator[Path]:
    """A suite can be anywhere in the project, and can keep its recordings in any folder."""
    for parent, folders, files in os.walk(project):
        folders[:] = sorted(name for name in folders if _may_hold_recordings(Path(parent, name)))
        yield from (Path(parent, name) for name in sorted(files) if _RECORDING_NAME.fullmatch(name))


def _may_hold_recordings(folder: Path) -> bool:
    is_hidden = folder.name.startswith(".") and folder != state_dir()
    is_for_spans = folder.parent == state_dir() and folder.name in ("cache", "store", "traces")
    return not (is_hidden or is_for_spans or folder.name in _NEVER_OURS or os.path.ismount(folder))
