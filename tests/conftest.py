import json
import os
import sys
from typing import NamedTuple

import pytest

from trace_eval.cli import main

_SETTINGS = (
    "TRACE_EVAL_",
    "OTEL_",
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "DEEPSEEK_",
    "GOOGLE_",
    "CLOUD_ML_",
    "OLLAMA_",
    "LANGSMITH_",
    "LANGCHAIN_",
)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a folder and a state of its own, and none of the developer's keys or settings."""
    for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRACE_EVAL_DIR", str(tmp_path / ".trace-eval"))
    if known := sys.modules.get("trace_eval.mask.known"):  # It remembers the secrets of earlier tests.
        monkeypatch.setattr(known.OF_ENVIRONMENT, "secrets", {})
        monkeypatch.setattr(known.OF_ENVIRONMENT, "signs", "")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs `trace-eval` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(int(ended.value.code or 0), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def analyze_once(tmp_path_factory):
    """`analyze` for fixtures that many tests share, which run before a test has its own state."""

    def run(*paths, **options):
        from trace_eval import analyze

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRACE_EVAL_DIR", str(tmp_path_factory.mktemp("state")))
            return analyze(*paths, **options)

    return run
