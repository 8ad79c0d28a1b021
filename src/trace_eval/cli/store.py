"""Defines the commands under `trace-eval store`."""

from typing import Annotated

import typer

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.project import state_dir
from trace_eval.cli.output import Format, OutputFile, emit

app = typer.Typer(help="Describe a store, compact it, or delete from it.", no_args_is_help=True, rich_markup_mode=None)

StoreLocation = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A folder, or a URL such as s3://bucket/traces. Default: this project's."),
]


def location_or_own(store: str | None) -> str:
    return store or str(state_dir() / "store")


@app.command()
def info(store: StoreLocation = None, output_format: Format = "text", output: OutputFile = None) -> None:
    """Describe what a store holds."""
    from trace_eval.analysis.store_admin import describe_store
    from trace_eval.report.store import store_document
    from trace_eval.store.durable import open_store

    result = describe_store(open_store(location_or_own(store)))
    emit(result, lambda: store_document(result), output_format, output)


@app.command()
def compact(store: StoreLocation = None, output_format: Format = "text", output: OutputFile = None) -> None:
    """Merge small files now. A running server does this by itself."""
    from trace_eval.analysis.store_admin import compact_store
    from trace_eval.store.durable import open_store

    compact_store(open_store(location_or_own(store)))
    info(store, output_format, output)


@app.command()
def delete(
    store: StoreLocation = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="A run's whole id. Repeatable.")] = None,
    session: Annotated[list[str] | None, typer.Option(metavar="ID", help="A session's whole id. Repeatable.")] = None,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="The files that hold nothing since then: 30d, 2027-01-31.")
    ] = None,
    output_format: Format = "text",
    output: OutputFile = None,
) -> None:
    """Delete runs, sessions or old files for good, from the store and from this project's span files and cache."""
    from trace_eval.analysis.selection import parse_moment
    from trace_eval.analysis.store_admin import delete_before, delete_runs
    from trace_eval.gate.baseline.library import remove_text_of
    from trace_eval.report.store import deletion_document
    from trace_eval.store.durable import is_store, open_store
    from trace_eval.suite.quoting import files_quoting

    if bool(run or session) == bool(before):
        raise TraceEvalError("say what to delete: either --run and --session, or --before")
    location = location_or_own(store)
    if moment := parse_moment(before or None):
        deletion = delete_before(open_store(location), moment)
    else:
        opened = open_store(location) if store or is_store(location) else None
        deletion = delete_runs(opened, run or (), session or ())
    rewritten, still_in = list[str](), deletion.still_in
    if deletion.runs:
        rewritten, unreadable = remove_text_of(deletion.runs)
        still_in = list(dict.fromkeys([*files_quoting(deletion.runs), *unreadable, *still_in]))
    result = {"deleted": deletion.deleted, "rewritten": rewritten, "still_in": still_in}
    emit(result, lambda: deletion_document(result), output_format, output)
