import dataclasses
import json
import subprocess
import sys
import tracemalloc
import weakref
from collections.abc import Mapping

import numpy as np
import pydantic
import pytest
from opentelemetry import trace

import trace_eval
from trace_eval import run, tool

ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
BODY = "a1B2c3D4e5F6g7H8" + "i9J0k1L2m3N4o5P6"
KEY = "sk-" + BODY
pytestmark = pytest.mark.usefixtures("recording")


@tool
def echo(value):
    return value


@tool
def stream(chunks):
    yield from chunks()


def results(traces):
    return [span.attributes[RESULT] for span in traces.spans()]


def test_bytes_are_read_as_text_before_they_are_masked(traces):
    echo(f"HOME=/root\nAZURE_OPENAI_KEY={BODY}\n".encode())
    echo({"stderr": bytearray(b"Error: no such file")})
    echo(bytes(range(32)))
    environment, failure, binary = results(traces)
    assert environment.split("\n")[0] == "HOME=/root"
    assert environment.split("\n")[1].startswith("AZURE_OPENAI_KEY=[masked:api_key #")
    assert (json.loads(failure), binary[:10]) == ({"stderr": "Error: no such file"}, "<32 bytes ")


def test_fields_that_are_kept_out_of_repr_are_kept_out_of_spans(traces):
    @dataclasses.dataclass
    class Login:
        user: str
        word: str = dataclasses.field(repr=False)

    class Inner(pydantic.BaseModel):
        word: str = pydantic.Field(repr=False)

    class Outer(pydantic.BaseModel):
        inner: list[Inner]

    for value in (Login("ann", "swordfish"), Login("ann", "catfish"), Outer(inner=[Inner(word="swordfish")])):
        echo(value)
    one, other, _ = map(json.loads, results(traces))
    assert ("fish" in traces.text(), one["user"], one == other) == (False, "ann", False)


@pytest.mark.parametrize("wrap", [str, str.encode, lambda text: {"choices": [{"delta": text}]}])
@pytest.mark.parametrize("pieces", [["use ", KEY[:9], KEY[9:26], KEY[26:], " now"], ["first", KEY, " now"]])
def test_a_key_in_a_generators_chunks_is_masked(traces, wrap, pieces):
    assert len(list(stream(lambda: map(wrap, pieces)))) == len(pieces)
    (result,) = results(traces)
    assert not [part for part in (BODY[:6], BODY[8:14], BODY[-6:]) if part in result]
    assert ("[masked:api_key #" in result, " now" in result) == (True, True)


def test_a_generator_lets_go_of_what_it_yields(traces):
    class Page:
        pass

    seen = [weakref.ref(page) for page in stream(lambda: (Page() for _ in range(5)))]
    assert [page() for page in seen] == [None] * 5
    tracemalloc.start()
    for make in (lambda n: f"{n:10000}", lambda n: {"page": f"{n:10000}"}):
        assert sum(1 for _ in stream(lambda make=make: map(make, range(5000)))) == 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25_000_000
    assert results(traces)[1].endswith(f"…[cut {50_000_000 - 256_000} characters]")


def test_a_large_array_is_described_and_a_small_one_is_written_out(traces):
    frame = np.zeros((2160, 3840, 3), np.uint8)
    echo(frame)
    frame[1000, 1000, 0] = 1
    echo(frame)
    echo({"box": np.arange(3), "score": np.float32(0.5)})
    first, second, small = results(traces)
    assert ("(2160, 3840, 3) uint8" in first, len(first) < 100, first == second) == (True, True, False)
    assert json.loads(small) == {"box": [0, 1, 2], "score": 0.5}


def test_a_lazy_mapping_is_not_read_in_full(traces):
    reads = []

    class Shelf(Mapping):
        def __getitem__(self, key):
            reads.append(key)
            return key

        def __iter__(self):
            return map(str, range(100_000))

        def __len__(self):
            return 100_000

    echo(Shelf())
    assert (len(reads) < 100, "…[cut " in results(traces)[0]) == (True, True)


def test_a_password_among_a_processs_arguments_is_masked(traces):
    with run():
        trace.get_current_span().set_attribute("process.command_args", ["mysqldump", "--password", "swordfish", "shop"])
    assert ("swordfish" in traces.text(), "shop" in traces.text()) == (False, True)


def test_orders_with_different_secrets_are_no_duplicates_and_stay_one_task(traces):
    @tool
    def place_order(token):
        return "placed"

    for name, tokens in [("different", [BODY, BODY[::-1]]), ("same", [BODY, BODY])]:
        with run(name, input=f"Order with password={tokens[1]}"):
            for token in tokens:
                place_order(token)
    analysis = trace_eval.analyze(traces.folder)
    found = analysis.query("SELECT agent FROM findings JOIN runs USING (run_id) WHERE rule = 'duplicate_change'")
    assert found.values == [("same",)]
    assert analysis.query("SELECT count(DISTINCT task) FROM runs").values == [(1,)]


def test_a_secret_has_one_marker_in_a_project_and_another_elsewhere(traces, tmp_path, monkeypatch):
    program = "import trace_eval as t; t.instrument(); t.tool(lambda: 'password=hunter2', name='read')()"
    for folder in ("state", "state", "other"):
        monkeypatch.setenv("TRACE_EVAL_DIR", str(tmp_path / folder))
        subprocess.run([sys.executable, "-c", program], check=True)
    first, second = results(traces)
    traces.folder = tmp_path / "other" / "traces"
    assert first == second != results(traces)[0]
