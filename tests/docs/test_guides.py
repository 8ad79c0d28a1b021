"""Follows the quick start and each guide as a reader would, in one shell."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from doc_pages import ROOT, code_blocks

pytestmark = pytest.mark.slow

GUIDES = [ROOT / "docs" / "quickstart.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
PORTS = ("8099", "4318")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def shell_line(line):
    """A reader waits for a server to start, and a comment tells them which exit code to expect."""
    if line.endswith("&"):
        port = next(port for port in PORTS if port in line)
        return f"{line}\nuntil (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do kill -0 $!; sleep 0.1; done"
    if expected := re.fullmatch(r"(.*?) +# exits (\d)", line):
        return f"code=0; {expected[1]} || code=$?; test $code = {expected[2]}"
    return line


def script_of(page):
    """YAML is saved under the name in its first line. A block of text is output that must appear."""
    for language, code in code_blocks(page):
        if language == "sh":
            yield from map(shell_line, code.splitlines())
        elif language == "python":
            yield f"python -c {shlex.quote(code)}"
        elif language == "yaml":
            yield f"printf %s {shlex.quote(code)} > {code.splitlines()[0].removeprefix('# ')}"


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_the_page_works_as_written(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "clone" / "examples")
    script = "\n".join(script_of(page))
    for port in PORTS:
        script = re.sub(rf"\b{port}\b", free_port(), script)
    monkeypatch.delenv("TRACE_EVAL_DIR")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with (log := tmp_path / "output").open("w") as output:
        command = ["bash", "-euo", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd="clone", stdout=output, stderr=output, start_new_session=True)
        try:
            shell.wait(300)
        finally:
            # The servers that the page started are in the shell's process group.
            subprocess.run(["kill", f"-{signal.SIGTERM:d}", "--", f"-{shell.pid}"], capture_output=True)
    assert shell.returncode == 0, log.read_text()
    printed = " ".join(log.read_text().split())
    shown = [line for language, code in code_blocks(page) if language == "text" for line in code.splitlines()]
    assert [line for line in shown if " ".join(line.split()) not in printed] == []
