"""Parses the `trace-eval` command, and prints its results.

Each command imports what it needs only when it runs, which keeps `--help` quick.
"""

import atexit
import gc
import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import typer

from trace_eval.cache.process_tuning import make_lean
from trace_eval.cli.exits import exiting_on_errors, noticing_interrupts
from trace_eval.cli.output import warnings_as_messages
from trace_eval.cli.usage import NegativeArguments, PlainRefusals

# This groups the commands by job, and gives each one's function or group in this package and its line in the help. Only
# the command that is called gets built, since typer takes some milliseconds for each.
_JOBS = {
    "Record runs": {
        "record": ("record.record", "Run a Python agent and record what it does."),
        "doctor": ("doctor.doctor", "Check your set-up and the spans that it recorded."),
    },
    "Find what is failing": {
        "analyze": ("analyze.analyze", "Sum up the runs, and rank their problems by impact."),
        "review": ("review.review", "Have a model read runs, and say how many fail and why."),
        "show": ("analyze.show", "Show one run or session as a timeline."),
        "ui": ("ui.ui", "Look at problems, runs, suites and cases in a browser."),
        "problems": ("problems.app", "List problems over time, and mute, resolve or check for them."),
        "diagnose": ("diagnose.diagnose", "Find the cause of each top problem, and suggest fixes."),
        "scan": ("diagnose.scan", "Find risks in a system prompt and tool definitions."),
        "score": ("score.score", "Add your scores to runs, one at a time or from a CSV file."),
        "sql": ("analyze.sql", "Query the runs, steps and findings with SQL."),
        "export": ("export.export", "Write the tables as Parquet or CSV, or the spans as OTLP."),
    },
    "Gate a pull request": {
        "check": ("check.check", "Apply your checks to recorded runs."),
        "baseline": ("baseline.app", "Save, list or delete the baselines that drift compares with."),
        "drift": ("drift.drift", "Tell whether the agent got worse, and what changed."),
        "judge": ("judge.app", "Measure how well an LLM judge agrees with your labels."),
    },
    "Test an agent with scenarios": {
        "init": ("init.init", "Write a first suite, or skills for a coding agent."),
        "run": ("run.run", "Run a suite's scenarios against an agent, and check them."),
        "results": ("run.results", "Show the result of an earlier `run` again."),
        "validate": ("validate.validate", "Find mistakes in suites and checks without running them."),
        "schema": ("validate.schema", "Print the JSON Schema of a suite, for your editor."),
        "import": ("importing.import_", "Convert a CSV file or another tool's tests into a suite."),
    },
    "Turn a failure into a test and a fix": {
        "replay": ("replay.replay", "Ask the model again, using a run's recorded tool results."),
        "cases": ("cases.app", "Make test cases from failed runs, and approve them."),
        "fix": ("fix.fix", "Have a model edit the agent, and keep what the suite proves."),
    },
    "Run in production": {
        "serve": ("serve.serve", "Receive spans over OTLP, store them, and watch for problems."),
        "store": ("store.app", "Describe a store, compact it, or delete runs from it."),
    },
}
COMMANDS = {name: command for commands in _JOBS.values() for name, command in commands.items()}
_RUNS_ONLY_OUR_CODE = ("analyze", "show", "sql", "export", "problems", "baseline", "drift")
_SERVERS = ("serve", "ui")
"""Their event loops handle Ctrl-C only where nothing else does."""


class _CommandsByJob(PlainRefusals):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])


def build_app(called: str | None) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandsByJob,
        help="Record, analyse and test AI agents from their OpenTelemetry spans.",
        epilog="`trace-eval COMMAND --help` describes a command, and `trace-eval --version` gives the version.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (path, _) in COMMANDS.items():
        if name != called:
            app.command(name)(lambda: None)
            continue
        module, _, attribute = path.partition(".")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # With `record`, everything after the program's name is passed to the recorded program.
            settings = {"allow_interspersed_args": name != "record"}
            app.command(name, cls=NegativeArguments if name == "score" else None, context_settings=settings)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    with exiting_on_errors(), warnings_as_messages():
        if arguments is None:
            arguments = sys.argv[1:]
            # Garbage collection during imports and at exit would take a tenth of a short command's time.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
            if arguments and arguments[0] in _RUNS_ONLY_OUR_CODE:
                make_lean()
        if arguments == ["--version"]:
            from importlib.metadata import version

            typer.echo(f"trace-eval {version('otel-trace-eval')}")
            sys.exit()
        called = next((word for word in arguments if not word.startswith("-")), None)
        with nullcontext() if called in _SERVERS else noticing_interrupts():
            build_app(called)(arguments, prog_name="trace-eval")
