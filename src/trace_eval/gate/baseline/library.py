"""Saves, opens, lists and deletes the project's named baselines."""

import json
import re
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from trace_eval.analysis.deleted_runs import DeletedRuns
from trace_eval.analysis.rule_errors import findings_gap
from trace_eval.base.errors import NoVerdictError, TraceEvalError
from trace_eval.base.project import state_dir
from trace_eval.base.whole_files import write_whole
from trace_eval.gate.baseline.file_format import (
    BaselineFile,
    is_baseline,
    read_file,
    to_file,
    to_snapshot,
    to_text,
    without_content,
)
from trace_eval.gate.baseline.snapshot import Snapshot, id_fingerprint

MAX_RUNS = 2000
_ROUNDING = timedelta(seconds=1)
_NAME = re.compile(r"\w[\w.@+-]{0,99}")


def _folder() -> Path:
    return state_dir() / "baselines"


def baseline_path(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise TraceEvalError(f"{name!r} cannot name a baseline; use up to 100 letters, digits and . _ - + @")
    return _folder() / f"{name.removesuffix('.json')}.json"


def save_baseline(name: str, snapshot: Snapshot, content: bool = False, max_runs: int = MAX_RUNS) -> dict[str, Any]:
    """Writes the baseline, replacing any of the same name, and returns a description of it."""
    path = baseline_path(name)
    if not len(snapshot.runs):
        raise NoVerdictError("there are no runs to save, so no baseline was written")
    if gap := findings_gap(snapshot.rule_errors):
        # Every later comparison would take the missing findings for new failures.
        raise NoVerdictError(f"no baseline was written, since {gap}. --where can leave runs out")
    for key, check in snapshot.totals.judged_checks.items():
        rulings = [passes[key] for passes in map(json.loads, set(snapshot.runs.rulings)) if key in passes]
        if set(rulings) <= {None} and (rulings or check.name in snapshot.unpaid):
            cause = f"the judge gave no verdict for {check.name}"
            raise NoVerdictError(f"no baseline was written, since {cause}; `trace-eval check` shows why")
    file = to_file(snapshot, content, max_runs)
    replaced = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, to_text(file).encode())
    return _described(path, file) | {"replaced": replaced}


def open_baseline(name_or_path: str) -> Snapshot | None:
    """Opens the baseline with this name or path. Returns None if the argument is a path of spans instead."""
    given = Path(name_or_path).expanduser()
    is_name = _NAME.fullmatch(name_or_path)
    if is_name and baseline_path(name_or_path).is_file():
        return to_snapshot(read_file(baseline_path(name_or_path)), name_or_path)
    if given.is_file() and is_baseline(given):
        return to_snapshot(read_file(given), given.stem)
    if is_name and not given.exists():
        raise _unknown(name_or_path, "baseline, file or folder")
    return None


def baseline_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.json"))


def list_baselines() -> list[dict[str, Any]]:
    listed = []
    for path in sorted(_folder().glob("*.json")):
        try:
            listed.append(_described(path, read_file(path)))
        except TraceEvalError as error:
            listed.append({"name": path.stem, "path": str(path), "error": str(error)})
    return listed


def remove_text_of(deleted: DeletedRuns) -> tuple[list[str], list[str]]:
    """Writes each baseline that may quote these runs again with no text at all, and with the same figures.

    Returns the paths of those that were written, and of those that could not be.
    """
    rewritten, left = [], []
    for path in sorted(_folder().glob("*.json")):
        try:
            if _may_quote(file := read_file(path), deleted):
                write_whole(path, to_text(without_content(file)).encode())
                rewritten.append(str(path))
        except (TraceEvalError, OSError):  # A damaged file, such as one with a merge conflict, keeps its text.
            left.append(str(path))
    return rewritten, left


def _may_quote(file: BaselineFile, deleted: DeletedRuns) -> bool:
    held, first, last = set(file.id_fingerprints.split()), file.totals.first_run, file.totals.last_run
    if not file.content or not held.isdisjoint(map(id_fingerprint, deleted.run_ids)):
        return file.content
    # An old baseline names no runs. A sample names only its own, and its totals may quote any other of its time.
    is_of_its_time = not (first and last and deleted.starts) or any(
        first - _ROUNDING <= start <= last + _ROUNDING for start in deleted.starts
    )
    return len(held) < file.totals.runs and is_of_its_time


def delete_baseline(name: str) -> Path:
    path = baseline_path(name)
    if not path.is_file():
        raise _unknown(name, "baseline")
    path.unlink()
    return path


def _unknown(name: str, what: str) -> TraceEvalError:
    near = get_close_matches(name, baseline_names(), 1)
    hint = f"did you mean {near[0]}?" if near else "`trace-eval baseline list` shows the saved ones"
    return TraceEvalError(f"there is no {what} named {name}; {hint}")


def _described(path: Path, file: BaselineFile) -> dict[str, Any]:
    return {
        "name": path.stem,
        "path": str(path),
        "bytes": path.stat().st_size,
        "runs": file.totals.runs,
        "kept_runs": file.kept_runs,
        "tasks": file.totals.tasks,
        "agents": list(file.agents),
        "first_run": file.totals.first_run,
        "last_run": file.totals.last_run,
        "content": file.content,
    }
