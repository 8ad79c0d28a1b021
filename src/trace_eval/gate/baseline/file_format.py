"""Reads and writes baseline files. They are JSON with one run or total on each line, in a stable order."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, structs
from xxhash import xxh3_64_intdigest

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.user_files import MAX_BYTES, read_text
from trace_eval.gate.baseline.answers import SKETCH_PATTERN, sketch_of
from trace_eval.gate.baseline.snapshot import (
    Array,
    Runs,
    Snapshot,
    StepTotals,
    Totals,
    factorize,
    id_fingerprint,
    rounded,
)
from trace_eval.gate.random_order import sample_rank
from trace_eval.mask import mask_text

FORMAT = "trace-eval baseline"
VERSION = 1
_MARK = re.compile(rb'"format"\s*:\s*"%b"' % FORMAT.encode())
_LEAST_FOR_AN_AGENT = 200
_FIGURES = ("failed", "cost_usd", "tokens", "latency_s", "steps")
_FLAGS = ("crashed", "has_content", "whole")
_MAPPINGS = ("problems", "scores", "checks", "rulings")
_Amount = Annotated[float, Meta(ge=0)] | None
_Weight = Annotated[float, Meta(gt=0)]
_encode = msgspec.json.encode


class _Run(msgspec.Struct, array_like=True):
    """One run is written as a JSON list. Values at its end that equal their defaults are left out."""

    task: str
    failed: Annotated[int, Meta(ge=0, le=1)] | None
    cost_usd: _Amount
    tokens: _Amount
    latency_s: _Amount
    steps: _Amount
    path: str
    """This is a key of the file's `paths`."""
    arguments: str
    sketch: Annotated[str, Meta(pattern=SKETCH_PATTERN)]
    scores: dict[str, bool | float] = {}
    problems: dict[str, int] = {}
    session: str = ""
    checks: dict[str, bool] = {}
    has_content: bool = True
    crashed: bool = False
    whole: bool = True
    weight: _Weight = 1.0
    answer: str = ""
    rulings: dict[str, bool | None] = {}
    unread: list[str] = []


class _Agent(msgspec.Struct):
    each_stands_for: _Weight
    runs: list[_Run]


class _Header(msgspec.Struct):
    format: str
    schema_version: int


class BaselineFile(_Header):
    content: bool
    totals: Totals
    step_totals: list[StepTotals] = msgspec.field(name="places")
    paths: dict[str, list[tuple[str, str]]]
    columns: list[str]
    agents: dict[str, _Agent]
    texts: dict[str, str]
    id_fingerprints: str = ""
    """This holds the fingerprints of the kept runs' ids, sorted and joined by spaces."""

    @property
    def kept_runs(self) -> int:
        return sum(len(agent.runs) for agent in self.agents.values())


def to_file(snapshot: Snapshot, content: bool, max_runs: int) -> BaselineFile:
    paths: dict[str, list[tuple[str, str]]] = {}
    agents = {}
    kept_ids: list[str] = []
    names, codes = factorize(snapshot.runs.agent)
    for code, name in enumerate(names):
        own = snapshot.runs.take(codes == code)
        quota = max(round(max_runs * len(own) / len(snapshot.runs)), min(_LEAST_FOR_AN_AGENT, max_runs))
        kept = own.take(np.argsort(np.array([sample_rank(run_id) for run_id in own.run_id], np.uint64))[:quota])
        kept_ids += kept.run_id.tolist()
        runs = sorted((_to_run(kept, row, paths, content) for row in range(len(kept))), key=_encode)
        agents[name] = _Agent(round(len(own) / len(kept), 6), runs)
    wanted = {mark for agent in agents.values() for run in agent.runs for mark in (run.task, *run.arguments.split())}
    known = snapshot.labels | snapshot.argument_texts if content else {}
    texts = {mark: mask_text(text) for mark, text in known.items() if mark in wanted}
    step_totals = [structs.replace(one, example=None) for one in snapshot.step_totals]
    columns = list(_Run.__struct_fields__)
    return BaselineFile(
        FORMAT,
        VERSION,
        content,
        structs.replace(_shareable(snapshot.totals, content), reviews=snapshot.reviews),
        step_totals,
        _sorted(paths),
        columns,
        agents,
        _sorted(texts),
        " ".join(sorted(map(id_fingerprint, filter(None, kept_ids)))),
    )


def without_content(file: BaselineFile) -> BaselineFile:
    """Returns the baseline as it would have been saved without `--content`."""

    def sketched(run: _Run) -> _Run:
        # Reading has made floats of whole numbers, which would change every line of the file.
        figures = {name: rounded(value) for name in _FIGURES if (value := getattr(run, name)) is not None}
        return structs.replace(run, answer="", sketch=run.sketch or sketch_of(run.answer), **figures)

    agents = {
        name: _Agent(agent.each_stands_for, sorted(map(sketched, agent.runs), key=_encode))
        for name, agent in file.agents.items()
    }
    return structs.replace(file, content=False, totals=_shareable(file.totals, False), agents=agents, texts={})


def _to_run(runs: Runs, row: int, paths: dict[str, list[tuple[str, str]]], content: bool) -> _Run:
    path = ""
    if runs.calls[row] != "null":
        path = f"{xxh3_64_intdigest(runs.calls[row].encode()):016x}"[:8]
        paths[path] = msgspec.json.decode(runs.calls[row])
    values: dict[str, Any] = {name: rounded(getattr(runs, name)[row]) for name in _FIGURES}
    values |= {name: bool(getattr(runs, name)[row]) for name in _FLAGS}
    values |= {name: _sorted(msgspec.json.decode(getattr(runs, name)[row])) for name in _MAPPINGS}
    if runs.weight[row] != 1:
        values["weight"] = rounded(runs.weight[row])
    if content and runs.answer[row]:
        values["answer"] = mask_text(runs.answer[row])
    sketch = "" if content else sketch_of(runs.answer[row])
    return _Run(
        task=runs.task[row],
        session=runs.session[row],
        path=path,
        arguments=runs.arguments[row],
        sketch=sketch,
        unread=msgspec.json.decode(runs.unread[row]),
        **values,
    )


def _sorted(mapping: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(mapping.items()))


def _shareable(totals: Totals, content: bool) -> Totals:
    def shown(text: str | None) -> str | None:
        return mask_text(text) if content and text else None

    return structs.replace(
        totals,
        problems={key: structs.replace(one, title=shown(one.title)) for key, one in totals.problems.items()},
        judged_checks={
            key: structs.replace(one, name=mask_text(one.name)) for key, one in totals.judged_checks.items()
        },
        setups=[structs.replace(one, text=shown(one.text), example=None) for one in totals.setups],
    )


def to_text(file: BaselineFile) -> str:
    def block(value: Any, depth: int, indent: str) -> str:
        """Formats JSON with one item on each line down to `depth`. A deeper container is written on one line."""
        if not depth or not value or not isinstance(value, dict | list):
            return msgspec.json.encode(value).decode()
        inner = indent + " "
        if isinstance(value, list):
            return "[\n" + ",\n".join(inner + block(item, depth - 1, inner) for item in value) + f"\n{indent}]"
        depths = {"places": 1, "paths": 1, "columns": 0, "totals": 2} if not indent else {}
        lines = (
            f"{inner}{block(key, 0, inner)}: {block(item, depths.get(key, depth - 1), inner)}"
            for key, item in value.items()
        )
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    plain = msgspec.json.decode(_encode(file))
    defaults = [one.default_factory() if callable(one.default_factory) else one.default for one in structs.fields(_Run)]
    for run in (run for agent in plain["agents"].values() for run in agent["runs"]):
        while run[-1] == defaults[len(run) - 1]:
            run.pop()
    return block(plain, 4, "") + "\n"


def is_baseline(path: Path) -> bool:
    with path.open("rb") as file:
        # A formatter that sorts keys moves the mark from the top of the file to its middle.
        start = file.read(MAX_BYTES if path.suffix.lower() == ".json" else 100)
    return bool(_MARK.search(start.replace(b"\0", b"")))


def read_file(path: Path) -> BaselineFile:
    text = read_text(path)
    try:
        header = msgspec.json.decode(text, type=_Header)
        if (header.format, header.schema_version) != (FORMAT, VERSION):
            raise TraceEvalError(
                f"{path}: this is version {header.schema_version} of the format {header.format!r}, and trace-eval "
                f"reads version {VERSION} of {FORMAT!r}; upgrade trace-eval, or save the baseline again"
            )
        file = msgspec.json.decode(text, type=BaselineFile)
    except msgspec.DecodeError as error:
        cause = "it holds a merge conflict" if "\n<<<<<<< " in text else str(error)
        raise TraceEvalError(f"{path}: not a readable baseline: {cause}; restore it or save it again") from None
    for run in (run for agent in file.agents.values() for run in agent.runs):
        if (run.path and run.path not in file.paths) or len(file.paths.get(run.path, ())) != len(run.arguments.split()):
            raise TraceEvalError(
                f"{path}: a run does not match the entry {run.path!r} of `paths`; restore the file or save it again"
            )
    return file


def to_snapshot(file: BaselineFile, name: str) -> Snapshot:
    held = [(agent_name, agent, run) for agent_name, agent in file.agents.items() for run in agent.runs]
    paths = {key: _encode(path).decode() for key, path in file.paths.items()}

    def column(name: str, kind: type) -> Array:
        return np.array([getattr(run, name) for _, _, run in held], kind)

    def json_column(name: str) -> Array:
        return np.array([_encode(getattr(run, name)).decode() for _, _, run in held], object)

    runs = Runs(
        run_id=np.full(len(held), "", object),
        started=np.full(len(held), np.nan),
        agent=np.array([agent_name for agent_name, _, _ in held], object),
        weight=np.array([agent.each_stands_for * run.weight for _, agent, run in held], float),
        calls=np.array([paths.get(run.path, "null") for _, _, run in held], object),
        **{name: column(name, object) for name in ("task", "session", "arguments", "answer", "sketch")},
        **{name: column(name, float) for name in _FIGURES},
        **{name: column(name, bool) for name in _FLAGS},
        **{name: json_column(name) for name in (*_MAPPINGS, "unread")},
    )
    loaders = file.step_totals.copy, file.texts.copy, file.texts.copy
    return Snapshot(runs, file.totals, name, {}, *loaders, id_fingerprints=frozenset(file.id_fingerprints.split()))
