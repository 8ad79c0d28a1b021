"""From paths to tables, through the three phases. Each phase's result is cached by its input and its code."""

import errno
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import duckdb

from trace_eval.analysis.batches import BatchJob, build_batches
from trace_eval.analysis.database import connecting_ahead
from trace_eval.analysis.inputs import read_inputs, read_scores
from trace_eval.analysis.link.linking import Batch, link, model_version
from trace_eval.analysis.link.logged_calls import logged_folders
from trace_eval.analysis.population import judge
from trace_eval.analysis.prices import Prices, load_listed_prices, load_prices
from trace_eval.analysis.result import Analysis
from trace_eval.analysis.rules import load_queries
from trace_eval.analysis.selection import Moment, PathLike, Selection, SelectionOptions, select
from trace_eval.base.errors import IncompleteFindingsWarning, TraceEvalError
from trace_eval.base.project import state_dir
from trace_eval.cache.cluster import connect_cluster
from trace_eval.cache.entries import cache_section, holding, key_of
from trace_eval.cache.eviction import NoRoomError, evict_unheld
from trace_eval.cache.file_cache import Progress
from trace_eval.cache.holds import Hold
from trace_eval.read.paths import STDIN

Source = Analysis | PathLike | Iterable[PathLike]

_ATTEMPTS = 3


def analyze(
    *paths: PathLike | Iterable[PathLike],
    since: Moment = None,
    until: Moment = None,
    where: str | None = None,
    origin: str | Sequence[str] | None = None,
    prices: PathLike | None = None,
    progress: Progress | None = None,
    cluster: str | None = None,
    sample_rate: float = 1,
) -> Analysis:
    """Analyse span files, folders, globs or stores; with none, this project's own traces and store.

    Args:
        since: Keep runs that started at or after this time: a datetime, ISO 8601 text, or a time ago such as "24h".
        until: Keep runs that started before this time.
        where: Keep runs for which this SQL condition over the `runs` table holds.
        origin: "live", "scenario", "replay", several of them, or "all". The project's own traces default to "live".
        prices: A YAML file of your own prices, in place of `.trace-eval/prices.yaml`.
        progress: Called with a stage's name, the work done and the work in all.
        cluster: The address of a Dask scheduler, whose workers then read a store's files and build the runs.
        sample_rate: The share of runs that sampling kept, for runs whose trace state does not say.

    Raises:
        TraceEvalError: Nothing could be read, or an argument is wrong.

    Warns:
        IncompleteFindingsWarning: A rule could not run on some runs. The result's `rule_errors` lists them.
    """
    named = [os.fspath(p) for given in paths for p in ([given] if isinstance(given, str | os.PathLike) else given)]
    report = progress or (lambda stage, done, total: None)
    selection = select(since, until, where, origin or (None if named else "live"), sample_rate)
    price_list = load_prices(Path(prices) if prices else None)
    has_pipes = any(path == STDIN or Path(path).is_fifo() for path in named)
    phases = partial(_run_phases, named, selection, price_list, report, cluster)
    try:
        analysis = _outlasting_deletions(phases, attempts=1 if has_pipes else _ATTEMPTS)
    except (OSError, duckdb.Error) as failure:
        # DuckDB gives the cause only as text.
        if os.strerror(errno.ENOSPC) not in str(failure):
            raise
        evict_unheld()
        raise NoRoomError(f"the disk of {state_dir()} is too full for the cache; TRACE_EVAL_DIR moves it") from None
    for error in analysis.rule_errors:
        warnings.warn(str(error), IncompleteFindingsWarning, stacklevel=2)
    return analysis


def _outlasting_deletions(phases: Callable[[Hold], Analysis], attempts: int) -> Analysis:
    """Starts again where runs, or the cache itself, were deleted under the analysis."""
    for _ in range(attempts):
        with holding() as hold:
            try:
                analysis = phases(hold)
            except Exception:
                if not hold.is_revoked:
                    raise
            if not hold.is_revoked:
                return analysis
        # What it built meanwhile may quote the deleted runs, or lack rows.
        evict_unheld(among=hold.names)
    raise TraceEvalError("the cache was emptied during the analysis, by a deletion or for a full disk; run it again")


def _run_phases(
    named: Sequence[str], selection: Selection, price_list: Prices, report: Progress, cluster: str | None, hold: Hold
) -> Analysis:
    rules = load_queries()
    run_rules = [rule for rule in rules if not rule.across_runs]

    with connect_cluster(cluster) as workers, connecting_ahead(), ThreadPoolExecutor(1) as side:
        inputs = read_inputs(named, report, selection.since, workers)
        if inputs.bytes_read:
            side.submit(import_module, "trace_eval.analysis.run_tables")
            side.submit(load_listed_prices)
        folders = inputs.folders
        report("Linking spans", 0, 1)
        logged = logged_folders(inputs.segments)
        links_entry, links = link(inputs.segments, folders, logged)

        jobs = []
        # With no runs, an empty batch still gives every table its columns.
        for batch in links.batches or [Batch(0, "empty", frozenset())]:
            entry = cache_section("batches") / key_of(model_version(), batch.fingerprint, price_list, run_rules)
            own, own_logged = ([f for f in listed if f.name in batch.segments] for listed in (folders, logged))
            jobs.append(BatchJob(entry, links_entry, batch.number, own, own_logged, price_list, run_rules))
        build_batches(jobs, report, workers)
        entries = [job.entry for job in jobs]

        report("Comparing runs", 0, 1)
        judged = judge(entries, inputs.scored_folders, selection, [rule for rule in rules if rule.across_runs])
        return Analysis(inputs, links_entry, links, entries, judged, selection, report, hold)


def with_new_scores(analysis: Analysis) -> Analysis:
    """Return the analysis of the same spans, with the scores and reviews that the project has gained since."""
    with holding() as hold:
        hold.add(analysis.hold.names)
        inputs = replace(analysis.inputs, score_segments=read_scores((), analysis.progress)[0], bytes_read=0)
        rules = [rule for rule in load_queries() if rule.across_runs]
        judged = judge(analysis.batches, inputs.scored_folders, analysis.selection, rules)
        parts = analysis.links_entry, analysis.links, analysis.batches
        return Analysis(inputs, *parts, judged, analysis.selection, analysis.progress, hold)


def analysis_of(sources: Sequence[Source], selection: SelectionOptions, default_origin: str | None = None) -> Analysis:
    """For a function that takes either paths with selection options, or a finished analysis."""
    if unknown := selection.keys() - SelectionOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    paths = [source for source in sources if not isinstance(source, Analysis)]
    ready = [source for source in sources if isinstance(source, Analysis)]
    if not ready:
        return analyze(*paths, **selection | {"origin": selection.get("origin") or default_origin})
    if len(sources) > 1 or any(selection.values()):
        raise TraceEvalError("give an analysis alone, since it is used as it is; give paths and filters to analyze()")
    return ready[0]
