"""Seeded agents whose true change is known, as snapshots for the comparison or as spans for the command."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from trace_eval.gate.baseline.file_format import to_file, to_snapshot
from trace_eval.gate.baseline.snapshot import Problem, Runs, Snapshot, Totals, moment

START_S = 1_767_225_600
_TOOLS = ("lookup", "search", "refund")
_PATHS = [[tool for bit, tool in enumerate(_TOOLS) if mask >> bit & 1] for mask in range(8)]
_CALLS = np.array([json.dumps([[tool, "0"] for tool in path]) for path in _PATHS], object)
_PRICE_A_TOKEN = 0.15e-6


@dataclass(frozen=True)
class World:
    """What is the same on both sides."""

    repeats: int = 4
    paired: bool = True
    pool: int = 0
    """If set, each run draws its task from this many, the first far more often."""
    agents: int = 1
    spread: float = 0.5
    """Of a run's tokens and latency, on a log scale."""
    task_spread: float = 0.0
    """Added to that, between tasks."""
    uneven_failures: bool = True
    """Some tasks fail far more often than others."""
    copies: bool = False
    """The repeats of a task share their luck, as with a cache or a fixed seed."""
    chats: bool = False
    """What would be repeats are the turns of a session, each with an input of its own."""
    stated: bool = True
    """Otherwise a failure shows only as an error."""
    spikes: float = 0.0
    """The share of runs that cost 20 times as much."""
    one_off: float = 0.0
    """The share of runs whose question is asked only once. The others are as the fields above say."""
    daily_swing: float = 0.0
    """How far latency rises and falls with the hour of the day, on a log scale."""


@dataclass(frozen=True)
class Conduct:
    """What may differ between the sides."""

    failure_rate: float = 0.05
    tokens: float = 1.0
    hard_tasks: float = 1.0
    """How much more often the costlier half of a pool's tasks is drawn."""
    kept_passes: float = 1.0
    """The share of passing runs that sampling keeps. Failures are all kept."""
    latency: float = 1.0
    of_one_off: "Conduct | None" = None
    """How the agent does on one-off questions, where that differs."""


def simulate(world: World, conduct: Conduct, runs: int, seed: int, side: int) -> Snapshot:
    if world.one_off:
        count = round(runs * world.one_off)
        stock = simulate(replace(world, one_off=0), conduct, runs - count, seed, side)
        unique = replace(world, one_off=0, pool=0, repeats=1, paired=False)
        return joined(stock, simulate(unique, conduct.of_one_off or conduct, count, seed + 10**9, side))
    rng = np.random.default_rng([seed, side, 1])
    of_tasks = np.random.default_rng([seed, 0 if world.paired else side, 2])
    runs = round(runs / conduct.kept_passes)
    tasks = world.pool or -(-runs // world.repeats)
    size = of_tasks.normal(0, world.task_spread, tasks)
    difficulty = of_tasks.gamma(1, 1, tasks).clip(0, 4) if world.uneven_failures else np.ones(tasks)
    agent = of_tasks.integers(world.agents, size=tasks)
    if world.pool:
        chances = np.where(size > 0, conduct.hard_tasks, 1) / np.arange(1, tasks + 1) ** 0.7
        task = rng.choice(tasks, runs, p=chances / chances.sum())
    else:
        task = rng.permutation(np.arange(runs) // world.repeats)

    def luck(draw):
        return draw(size=tasks)[task] if world.copies else draw(size=runs)

    failed = luck(rng.random) < conduct.failure_rate * difficulty[task] / difficulty.mean()
    scale = 3.0 ** agent[task] * np.exp(size[task]) * np.where(luck(rng.random) < world.spikes, 20, 1)
    tokens = np.round(2000 * scale * conduct.tokens * np.exp(world.spread * luck(rng.normal)))
    started = START_S + 1000.0 * (side * 100_000 + np.arange(runs))
    rhythm = world.daily_swing * np.sin(2 * np.pi * started / 86_400)
    latency = 3 * scale * conduct.latency * np.exp(world.spread * luck(rng.normal) + rhythm)
    path = (rng.random((runs, 3)) < 0.6) @ [1, 2, 4]
    phrases = rng.integers(4, size=(runs, 2)).tolist()
    prefix = "t" if world.paired else f"s{side}-"
    columns = {
        "run_id": [f"{seed:012x}{side:04x}{number + 1:016x}" for number in range(runs)],
        "agent": [f"agent{number}" for number in agent[task].tolist()],
        "task": [f"{prefix}{number}" for number in task.tolist()],
        "session": [""] * runs,
        "calls": _CALLS[path],
        "arguments": [" ".join(_PATHS[one]) for one in path.tolist()],
        "problems": ['{"p1":4}' if one and not world.stated else "{}" for one in failed],
        "scores": np.where(failed, '{"ok":false}', '{"ok":true}') if world.stated else ["{}"] * runs,
        "checks": ["{}"] * runs,
        "answer": [
            f"Order {number} is phrase{a} and word{b}" for number, (a, b) in zip(task.tolist(), phrases, strict=True)
        ],
        "sketch": [""] * runs,
        "rulings": ["{}"] * runs,
        "unread": ["[]"] * runs,
    }
    if world.chats:
        columns |= {"session": columns["task"], "task": columns["run_id"]}
    table = Runs(
        **{name: np.array(values, object) for name, values in columns.items()},
        weight=np.where(failed, 1, 1 / conduct.kept_passes),
        started=started,
        failed=failed.astype(float) if world.stated else np.full(runs, np.nan),
        cost_usd=tokens * _PRICE_A_TOKEN,
        tokens=tokens,
        latency_s=latency,
        steps=np.array([len(one) + 1.0 for one in _PATHS])[path],
        crashed=failed & (not world.stated),
        has_content=np.ones(runs, bool),
        whole=np.ones(runs, bool),
    ).take(failed | (rng.random(runs) < conduct.kept_passes))
    problems = {"p1": Problem("agent_error")}
    first, last = moment(table.started.min()), moment(table.started.max())
    return Snapshot(table, Totals(len(table), tasks, first, last, 0, ["agent_error"], problems, [], []))


def joined(*snapshots: Snapshot) -> Snapshot:
    columns = {one.name: np.concatenate([getattr(side.runs, one.name) for side in snapshots]) for one in fields(Runs)}
    runs = Runs(**columns)
    first, last = moment(runs.started.min()), moment(runs.started.max())
    return Snapshot(runs, structs.replace(snapshots[0].totals, runs=len(runs), first_run=first, last_run=last))


def as_saved(snapshot: Snapshot, max_runs: int = 2000, with_ids: bool = True) -> Snapshot:
    """The snapshot as it comes back from a baseline file. Version 0.1 saved no fingerprints of ids."""
    file = to_file(snapshot, False, max_runs)
    return to_snapshot(file if with_ids else structs.replace(file, id_fingerprints=""), "main")


def write_spans(snapshot: Snapshot, path: Path) -> Path:
    """The same runs as OTLP/JSON."""
    with path.open("w") as file:
        for at in range(len(snapshot.runs)):
            spans = _spans(snapshot.runs, at)
            file.write(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")
    return path


def _spans(runs: Runs, at: int) -> list[dict]:
    def span(number: int, name: str, start: float, end: float, attributes: dict) -> dict:
        return {
            "traceId": runs.run_id[at],
            "spanId": f"{number + 1:016x}",
            "parentSpanId": f"{1:016x}" if number else "",
            "name": name,
            "startTimeUnixNano": str(int(runs.started[at]) * 10**9 + round(start * runs.latency_s[at] * 1e9)),
            "endTimeUnixNano": str(int(runs.started[at]) * 10**9 + round(end * runs.latency_s[at] * 1e9)),
            "attributes": _attributes(attributes),
        }

    about = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": runs.agent[at]}
    spans = [span(0, "run", 0, 1, about)]
    if runs.crashed[at]:
        spans[0]["status"] = {"code": 2, "message": "RuntimeError: gave up"}
    if not np.isnan(runs.failed[at]):
        score = {"gen_ai.evaluation.name": "ok", "gen_ai.evaluation.score.value": not runs.failed[at]}
        spans[0]["events"] = [{"name": "gen_ai.evaluation.result", "attributes": _attributes(score)}]
    for number, (tool, _) in enumerate(json.loads(runs.calls[at]), 1):
        call = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.arguments": json.dumps({"full": True}),
            "gen_ai.tool.call.result": "found",
        }
        spans.append(span(number, tool, number / 10, (number + 0.5) / 10, call))
    reply = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": int(runs.tokens[at]) - 1,
        "gen_ai.usage.output_tokens": 1,
        "gen_ai.input.messages": json.dumps([{"role": "user", "content": f"Where is order {runs.task[at]}?"}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": runs.answer[at]}]),
    }
    return [*spans, span(9, "chat", 0.5, 0.9, reply)]


def _attributes(attributes: dict) -> list[dict]:
    kinds = {bool: "boolValue", int: "intValue", str: "stringValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in attributes.items()]
