import pytest
from order_desk import WHOLE_ORDER, WRONG_DAY, order_run, reviewer
from scripted_model import ScriptedModel
from spans import write


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("trace_eval.llm.caller.FIRST_PAUSE_S", 0.001)


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(reviewer) as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield scripted


@pytest.fixture
def desk(tmp_path):
    """Ten runs, of which three cancel too much and one makes up a day."""
    causes = [WHOLE_ORDER] * 3 + [WRONG_DAY] + [None] * 6
    return write(tmp_path / "desk.jsonl", *(order_run(f"r{at}", cause, at * 10) for at, cause in enumerate(causes)))
