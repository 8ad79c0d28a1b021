"""Runs the user's suites against the worktree's code, and makes sure that the agent runs no other copy."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trace_eval.base.errors import TraceEvalError
from trace_eval.fix.git import Worktree
from trace_eval.fix.proof import Key, SuiteOutcome
from trace_eval.gate.checks.evaluation import Progress
from trace_eval.llm import Client
from trace_eval.suite.format.agent import Agent
from trace_eval.suite.format.definition import Suite
from trace_eval.suite.format.templates import fill_text
from trace_eval.suite.plan import Options, plan_jobs
from trace_eval.suite.runner import run_suites

_LONG_AGO_NS = 10**18
_NAME_AN_ENVIRONMENT = ("PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")


class WorktreeRunner:
    """Runs suites in the worktree.

    Suites, cases and checks always come from the user's folder, which no edit reaches.
    """

    def __init__(
        self,
        suites: Sequence[Suite],
        worktree: Worktree,
        editable: Sequence[str],
        client: Client,
        jobs: int | None,
        progress: Progress | None,
    ) -> None:
        if any(job.agent.http and not job.agent.start for job in plan_jobs(suites, Options())):
            raise TraceEvalError("a server that is running already would not run the edited code; give it `start:`")
        self._worktree, self._editable, self._client, self._progress = worktree, editable, client, progress
        # Variables such as PWD and GITHUB_WORKSPACE would lead the agent back into the user's folder.
        inherited = {name: value for name, value in os.environ.items() if name not in _NAME_AN_ENVIRONMENT}
        self._variables = {name: moved for name, value in inherited.items() if (moved := self._moved(value)) != value}
        self._suites = [self._moved_suite(suite) for suite in suites if suite.scenarios]
        # Without UV_NO_SYNC, `uv run` would point the user's environment at the worktree.
        env = {"PYTHONPATH": os.pathsep.join(dict.fromkeys(self._import_roots())), "UV_NO_SYNC": "1"}
        env |= {name: self._moved(os.environ.get(name, "")) for name in _NAME_AN_ENVIRONMENT}
        is_inside = Path.cwd().resolve().is_relative_to(worktree.repository.root)
        env["PWD"] = env["OLDPWD"] = str(worktree.counterpart(Path.cwd()) if is_inside else worktree.root)
        self._options = Options(mode="live", jobs=jobs, env={name: value for name, value in env.items() if value})
        self.rounds: list[SuiteOutcome] = []

    def run(self, edited: Mapping[str, bytes], repeat: int, only: Collection[Key] = ()) -> SuiteOutcome:
        """Applies the edited files, and runs each scenario at least `repeat` times."""
        self._worktree.set_to(edited)
        listed = [self._worktree.root / name for name in self._editable]
        is_watched = not self.rounds and _forget_reads(listed)
        results = []
        for suite in self._suites:
            own = [one for one in suite.scenarios if not only or (suite.name, one.name) in {key[:2] for key in only}]
            if not own:
                continue
            scenarios = tuple(replace(one, repeat=max(one.repeat, repeat)) for one in own)
            share = sum(one.repeat for one in scenarios) / sum(one.repeat for one in suite.scenarios)
            limit = None if only or suite.max_total_cost is None else suite.max_total_cost * share
            folder = self._worktree.counterpart(suite.folder)
            folder.mkdir(parents=True, exist_ok=True)
            ready, options = (
                replace(suite, scenarios=scenarios, max_total_cost=limit),
                replace(self._options, workdir=folder),
            )
            results.append(run_suites([ready], options, self._client, self._progress))
        self.rounds.append(SuiteOutcome(results))
        if is_watched and self.rounds[0].failing and not any(map(_was_read, listed)):
            first = self.rounds[0].scenarios[self.rounds[0].failing[0]]
            raise TraceEvalError(
                f"the agent read none of the listed files in the worktree ({', '.join(self._editable[:3])}), so no "
                "edit could reach it. It may run an installed or built copy, or need a file that is not committed. "
                f"Its first failure: {first['reason']}"
            )
        return self.rounds[-1]

    def _import_roots(self) -> Iterator[str]:
        """Yields the folders for PYTHONPATH. They take precedence over an installed copy or an editable install."""
        root = self._worktree.root
        for entry in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
            yield self._moved(entry)
        for name in self._editable:
            folders = [root / folder for folder in Path(name).parents]
            packages = [folder for folder in folders[:-1] if (folder / "__init__.py").is_file()]
            sources = [folder for folder in folders if folder.name == "src" and folder not in packages]
            yield from (str(folder) for folder in (*(package.parent for package in packages[-1:]), *sources[:1]))
        own = [entry for entry in sys.path if not Path(entry).is_relative_to(sys.prefix)]
        yield from (moved for entry in own if (moved := self._moved(entry)) != entry)

    def _moved_suite(self, suite: Suite) -> Suite:
        def moved(one: Any) -> Any:
            return replace(one, agent=self._moved_agent(one.agent), env=self._moved(one.env))

        return replace(
            suite,
            agent=self._moved_agent(suite.agent),
            scenarios=tuple(replace(one, env=self._variables | dict(one.env)) for one in map(moved, suite.scenarios)),
            variants=tuple(map(moved, suite.variants)),
            between_runs=self._moved(tuple(fill_text(word, {"python": sys.executable}) for word in suite.between_runs)),
        )

    def _moved_agent(self, agent: Agent | None) -> Agent | None:
        names = ("command", "python", "cwd", "start", "init")
        return agent and replace(agent, **{name: self._moved(getattr(agent, name)) for name in names})

    def _moved(self, value: Any) -> Any:
        """Rewrites absolute paths into the user's folder to the worktree, unless the file is only in the former."""
        if isinstance(value, Mapping):
            return {key: self._moved(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(self._moved, value))
        if not isinstance(value, str):
            return value

        def counterpart(match: re.Match[str]) -> str:
            path = self._worktree.root / (match[1] or "").lstrip("/")
            is_new = not os.path.exists(match[0]) and os.path.exists(path.parent)  # noqa: PTH110
            return str(path) if is_new or os.path.exists(path) else match[0]  # noqa: PTH110

        return re.sub(
            rf"(?<![^=:]){re.escape(str(self._worktree.repository.root))}(/[^:]*)?(?![^:])", counterpart, value
        )


def _forget_reads(paths: Sequence[Path]) -> bool:
    """Sets access times back, so that any later read shows. Returns False if the file system does not record them."""

    def forget() -> None:
        for path in paths:
            os.utime(path, ns=(_LONG_AGO_NS, path.stat().st_mtime_ns))

    forget()
    paths[0].read_bytes()
    is_kept = _was_read(paths[0])
    forget()
    return is_kept


def _was_read(path: Path) -> bool:
    return not path.exists() or path.stat().st_atime_ns != _LONG_AGO_NS
