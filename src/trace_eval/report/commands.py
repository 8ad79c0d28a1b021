"""Writes the commands that a report suggests as next steps."""

import shlex
from collections.abc import Sequence

from trace_eval.report.figures import short_id


def command_line(words: str, paths: Sequence[str]) -> str:
    return f"trace-eval {words} {shlex.join(paths) if len(paths) <= 2 else 'PATH...'}".strip()


def show_command(run_id: str, paths: Sequence[str]) -> str:
    return command_line(f"show {shlex.quote(short_id(run_id))}", paths)
