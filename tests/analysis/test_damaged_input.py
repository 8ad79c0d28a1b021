"""Seeded damage to every format: reading never raises, and never loses a span in silence."""

import gzip
import json
import random
import re

import pytest
from spans import PEERS, RECORDINGS
from tool_exports import ENCLOSED, EXPORTS

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.user_csv import load_csv
from trace_eval.base.user_yaml import load_yaml
from trace_eval.conventions.mapper import UNEXPECTED_SHAPE, Mapper
from trace_eval.conventions.rows import ROW_TYPES
from trace_eval.conventions.transcript import transcript_spans
from trace_eval.mask import SecretsByTrace
from trace_eval.read.streams import StreamReader, buffered
from trace_eval.spans.records import RawLog, RawSpan, Skipped, Transcript
from trace_eval.store.columns import to_table
from trace_eval.store.raw_spans import RawRow, raw_row

ROUNDS = 25
ODD_VALUES = [None, True, -1, 0, 1.5, 1e308, 10**30, "", "x", "\0", "{", '{"a": 1}', "[1]", "9" * 30]
ODD_VALUES += [[], [None], [[]], [{}], ["a", "b"], {}, {"": None}, {"type": [], "role": {}}]


def read(data):
    return list(StreamReader().read(buffered(data)))


def lines(path, most=3):
    return [json.loads(line) for line in path.read_text().splitlines()[:most]]


def first_spans(name):
    return {"data": json.loads((PEERS / "phoenix" / name).read_text())["data"][:3]}


DOCUMENTS = {
    **{form: write("t") for form, write in EXPORTS.items()},
    **{path.name: json.loads(path.read_text()) for path in (PEERS / "transcripts").glob("*.json")},
    **{f"kensa {number}": lines(path) for number, path in enumerate(sorted((PEERS / "kensa").rglob("*.jsonl"))[:3])},
    "agenteval": lines(PEERS / "agenteval" / "traces.jsonl"),
    "phoenix": first_spans("phoenix_rest_spans.json"),
    "phoenix otlp": first_spans("phoenix_rest_spans_otlpv1.json"),
    "phoenix dataframe": lines(PEERS / "phoenix" / "phoenix_spans_dataframe.jsonl"),
    "sdk": lines(RECORDINGS / "openinference-openai" / "spans.to_json.jsonl"),
    "otlp": lines(RECORDINGS / "strands-old" / "spans.otlp.jsonl"),
    "otlp logs": lines(RECORDINGS / "otel-openai-v2" / "logs.otlp.jsonl"),
}


def damaged(value, rng):
    """A copy with one value, at any depth and also inside JSON text, replaced or removed."""
    if isinstance(value, str) and value[:2] in ('{"', "[{") and value[-1] in "}]" and rng.random() < 0.8:
        return json.dumps(damaged(json.loads(value), rng))
    if not isinstance(value, dict | list) or not value or rng.random() < 0.08:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value, dict) and rng.random() < 0.08:
        del copy[place]
    else:
        copy[place] = damaged(value[place], rng)
    return copy


def mapped(records):
    """Takes records all the way to Arrow tables, as a worker does."""
    mapper, spans = Mapper(0), []
    for record in records:
        if isinstance(record, RawSpan):
            spans.append(record)
        elif isinstance(record, RawLog):
            assert isinstance(record.name, str)
            mapper.add_log(record)
        elif isinstance(record, Transcript):
            try:
                spans += transcript_spans(record.document)
            except UNEXPECTED_SHAPE:
                continue
    mapper.add_spans(spans)
    to_table([raw_row(0, span) for span in spans], RawRow, SecretsByTrace())
    for name, row_type in ROW_TYPES.items():
        to_table(getattr(mapper.rows, name), row_type, SecretsByTrace())
    assert len(mapper.rows.spans) == len(spans)
    return mapper.rows


@pytest.mark.parametrize("form", DOCUMENTS)
def test_a_wrong_value_costs_no_other_line_and_is_never_silent(form):
    rng, document = random.Random(form), DOCUMENTS[form]
    whole = json.dumps(document).encode()
    sound = read(whole)
    for _ in range(ROUNDS):
        changed = json.dumps(damaged(document, rng)).encode()
        records = read(changed + b"\n" + whole)
        own = records[: -len(sound)]
        assert [type(record) for record in records[-len(sound) :]] == [type(record) for record in sound], changed
        mapped(own)
        # Only damage that took away a whole part of the document can leave fewer records without a word.
        is_whole = len(changed) > 0.97 * len(whole) and not re.search(rb"(?:\[|, )\[\]", changed)
        if is_whole and "langfuse" not in form and form != "agenteval":
            assert len(own) >= len(sound) or any(isinstance(record, Skipped) for record in own), changed


@pytest.mark.parametrize("stack", sorted(folder.name for folder in RECORDINGS.iterdir()))
def test_a_wrong_attribute_costs_no_span(stack):
    rng, spans = random.Random(stack), read((RECORDINGS / stack / "spans.pb").read_bytes())
    changed = []
    for span in rng.choices([span for span in spans if span.attributes], k=2 * ROUNDS):
        copy, key = span.__copy__(), rng.choice(list(span.attributes))
        copy.attributes = span.attributes | {key: damaged(span.attributes[key], rng)}
        changed.append(copy)
    assert [row.span_id for row in mapped(changed).spans] == [span.span_id for span in changed]


def test_damaged_runs_go_through_the_whole_analysis_and_back(cli, tmp_path):
    rng = random.Random(2)
    # An envelope states its trace id and its spans once, so that about half of all damage leaves nothing to read.
    forms = {form: write for form, write in EXPORTS.items() if form not in ENCLOSED}
    documents = [damaged(write(f"{form} {number}"), rng) for form, write in forms.items() for number in range(8)]
    (tmp_path / "damaged.jsonl").write_text("\n".join(map(json.dumps, documents)))
    before = cli("analyze", "damaged.jsonl", "-f", "json").json
    assert before["summary"]["runs"] > 0.8 * len(documents)
    assert before["input"]["skipped"]
    assert cli("export", "damaged.jsonl", "-o", "again.jsonl").code == 0
    assert cli("analyze", "again.jsonl", "-f", "json").json["summary"] == before["summary"]


def scrambled(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.choice([b"", rng.randbytes(1), rng.randbytes(9)]) + data[at + rng.choice([1, 1, 40]) :]


LINES = (RECORDINGS / "strands-old" / "spans.otlp.jsonl").read_bytes()
FILES = {
    "lines": LINES,
    "console": (RECORDINGS / "openinference-openai" / "spans.console.txt").read_bytes(),
    "protobuf": (RECORDINGS / "strands-old" / "spans.pb").read_bytes(),
    "gzip": gzip.compress(LINES, mtime=0),
    "utf-16": LINES.decode().encode("utf-16"),
    "parquet": (PEERS / "phoenix" / "phoenix_spans_dataframe.parquet").read_bytes(),
}


@pytest.mark.parametrize("form", FILES)
def test_damaged_bytes_are_reported(form):
    rng, whole = random.Random(form), FILES[form]
    spans = len(read(whole))
    for number in range(ROUNDS):
        records = read(scrambled(whole, rng))
        mapped(records)
        assert len(records) >= spans or any(isinstance(record, Skipped) for record in records), number


@pytest.mark.parametrize(
    ("text", "load"),
    [
        (b'run_id;name;value\nr1;helpful;"yes; very"\nr2;helpful;no\n', lambda path: load_csv(path, ["run_id"])),
        (b"a: &x {input: 1.10, output: no}\nb: [*x, '2']\nc: |\n  text\n", lambda path: load_yaml(path).mapping()),
    ],
    ids=["csv", "yaml"],
)
def test_a_damaged_user_file_loads_or_is_refused_by_name(text, load, tmp_path):
    rng, path, refusals = random.Random(1), tmp_path / "given", []
    for _ in range(5 * ROUNDS):
        at = rng.randrange(len(text))
        path.write_bytes(text[:at] + bytes(rng.choices(b"\0\xff\n\r\t \"';,:&*!<[{}]-?|%", k=2)) + text[at + 1 :])
        try:
            load(path)
        except TraceEvalError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 5 * ROUNDS
    assert all(str(path) in refusal for refusal in refusals)


def deep(levels):
    return "[" * levels + "1" + "]" * levels


SPAN = '"trace_id": "t", "span_id": "s", "name": "n", "start_time": 1, "end_time": 2'
NESTED = {
    "flat": lambda levels: f'{{{SPAN}, "attributes": {{"a": {deep(levels)}}}}}',
    "dump": lambda levels: f'{{{SPAN}, "span_kind": "TOOL", "attributes": {{"a": {deep(levels)}}}}}',
    "transcript": lambda levels: f'{{"messages": [{{"role": "user", "content": "Hi"}}], "metadata": {deep(levels)}}}',
    "otlp": lambda levels: (
        '{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "t", "spanId": "s", '
        + '"attributes": [{"key": "a", "value": '
        + '{"kvlistValue": {"values": [{"key": "a", "value": ' * levels
        + "{}"
        + "}]}}" * levels
        + "}]}]}]}]}"
    ),
}


@pytest.mark.parametrize("form", NESTED)
def test_the_nesting_limit_is_the_stated_one(form):
    assert mapped(read(NESTED[form](100).encode())).spans
    for levels in (101, 500, 100_000):
        (skipped,) = read(NESTED[form](levels).encode())
        assert "limit of 100 levels" in skipped.reason


def test_yaml_that_a_program_wrote_as_json_keeps_its_emoji(tmp_path):
    written = {"input": "Thanks 😀", "escaped": "\\ud83d\\ude00"}
    (tmp_path / "suite.yaml").write_text(json.dumps(written))
    assert {key: value.text() for key, value in load_yaml(tmp_path / "suite.yaml").mapping().items()} == written


@pytest.mark.parametrize(("text", "sign"), [("```yaml\na: b\n```", "`"), ("a: b\ninput: @desk help", "@")])
def test_yaml_names_a_sign_that_no_value_may_start_with(tmp_path, text, sign):
    (tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(TraceEvalError, match=f"cannot start with {sign}"):
        load_yaml(tmp_path / "suite.yaml")
