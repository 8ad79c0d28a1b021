"""Defines the arguments of every command that reads runs, and reads the runs."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import typer

from trace_eval.cli.output import warn

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

    from trace_eval.analysis import Analysis
    from trace_eval.analysis.selection import SelectionOptions
    from trace_eval.cache.file_cache import Progress

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Span files, folders, globs, stores, a server's URL, or - for standard input. Default: this project's.",
    ),
]
SampleRate = Annotated[
    float, typer.Option(metavar="SHARE", help="The share of runs that sampling kept, where spans do not say: 0.1.")
]

_BAR_AFTER_S = 0.5
_MAX_WARNINGS = 20


@dataclass(frozen=True)
class SelectionFlags:
    """Holds the options of every command that reads runs.

    They mirror `SelectionOptions` in the form that typer needs.
    """

    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Keep runs that started from then: 24h, 7d, 2027-01-31T09:00.")
    ] = None
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Keep runs that started before then.")] = None
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Keep runs for which this condition on `runs` holds.")
    ] = None
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Keep runs of these origins: live, scenario, replay or all. "
            "Default: all in given paths or for a run's id, and otherwise live.",
        ),
    ] = None
    prices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use your own prices. Default: .trace-eval/prices.yaml.")
    ] = None
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
    ] = None
    sample_rate: SampleRate = 1

    @property
    def options(self) -> "SelectionOptions":
        return cast("SelectionOptions", asdict(self))

    @property
    def narrows(self) -> bool:
        """This is true if the user asked for only some of the runs."""
        return bool(self.since or self.until or self.where or self.origin)

    def of_any_origin(self) -> Self:
        """Returns these options with `origin` defaulting to all, since a run's id may be that of a scenario or a
        replay.
        """
        return replace(self, origin=self.origin or "all")


def selects_runs(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `SelectionFlags` in place of the command's keyword parameter `selection`."""
    flags = [one.replace(kind=one.KEYWORD_ONLY) for one in signature(SelectionFlags).parameters.values()]
    shown = [
        one for own in signature(command).parameters.values() for one in (flags if own.name == "selection" else [own])
    ]

    @wraps(command)
    def run(**arguments: Any) -> None:
        selection = SelectionFlags(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(selection=selection, **arguments)

    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in shown}
    return run


def read_runs(paths: Sequence[str] | None, selection: "SelectionFlags | SelectionOptions") -> "Analysis":
    """Analyses with a progress bar, and names on standard error what could not be read."""
    from trace_eval.analysis import analyze

    options = selection.options if isinstance(selection, SelectionFlags) else selection
    with progress_bar() as progress:
        analysis = analyze(paths or (), progress=progress, **options)
    for verb, unread in (("skipped", analysis.inputs.skipped), ("passed over", analysis.inputs.ignored)):
        for entry in unread[:_MAX_WARNINGS]:
            warn(f"{verb} {entry}")
        if len(unread) > _MAX_WARNINGS:
            warn(f"{verb} {len(unread) - _MAX_WARNINGS:,} more; `analyze --format json` lists them")
    if untimed := analysis.untimed:
        more = f" and {len(untimed) - _MAX_WARNINGS:,} more" * (len(untimed) > _MAX_WARNINGS)
        warn(
            f"left out of the period, as they have no time: {', '.join(untimed[:_MAX_WARNINGS])}{more}. "
            'To pass a gate without them, add --where "started_at IS NOT NULL"'
        )
    return analysis


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """Yields a callback that shows a progress bar on standard error, if that is a terminal and the work takes long."""
    started = time.monotonic()
    bars: list[Bar] = []
    with ExitStack() as stack:
        is_open = [sys.stderr.isatty()]
        stack.callback(is_open.clear)

        def update(stage: str, done: int, total: int) -> None:
            if not any(is_open) or time.monotonic() - started < _BAR_AFTER_S:
                return
            if not bars:
                from rich.console import Console
                from rich.progress import Progress as Bar

                bars.append(stack.enter_context(Bar(console=Console(stderr=True), transient=True)))
                bars[0].add_task(stage)
            bars[0].update(bars[0].task_ids[0], description=stage, completed=done, total=total)

        yield update
