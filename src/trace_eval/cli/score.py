"""Defines the command `trace-eval score`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_eval.base.errors import TraceEvalError
from trace_eval.cli.output import warn


def score(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN NAME VALUE] [PATH]...",
            help="RUN may be a session. VALUE is true or false, a number, or a label. With PATH, each run must be "
            "found there.",
        ),
    ] = None,
    csv: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Scores with the columns run_id, name, value, or run_id and a column a score."
        ),
    ] = None,
    comment: Annotated[str | None, typer.Option(help="Why.")] = None,
) -> None:
    """Add scores to runs or sessions, singly or from CSV."""
    from trace_eval.analysis.scoring import add_scores, parse_score, scores_in_csv
    from trace_eval.record.scores import all_scores_kept
    from trace_eval.report.figures import counted

    paths = words or []
    if csv:
        scores = scores_in_csv(csv)
    elif len(paths) >= 3:
        run, name, value, *paths = paths
        scores = [parse_score(run, name, value.strip(), comment)]
    else:
        raise TraceEvalError("give RUN NAME VALUE, or --csv FILE")
    if not scores:
        raise TraceEvalError(f"{csv}: holds no scores")
    with all_scores_kept():
        unmatched = add_scores(scores, paths)
    typer.echo(f"Added {counted(len(scores), 'score')}.")
    if unmatched:
        warn(
            f"this project's traces have no run for {counted(len(unmatched), 'score')}, such as {unmatched[0].run_id}; "
            "they apply wherever a run with that whole id is read"
        )
