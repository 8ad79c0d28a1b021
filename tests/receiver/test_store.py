import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from spans import RECORDINGS, START_S, Run, body_of, chat, hex_id, otlp_attributes, span, write
from stores import holding, in_files, put, tables_of

import trace_eval
from trace_eval.analysis import database
from trace_eval.analysis.recorded_spans import query_recorded_spans
from trace_eval.cache import stored_segments
from trace_eval.receiver import store_jobs
from trace_eval.receiver.commit import commit
from trace_eval.receiver.exports import Export
from trace_eval.store import compaction, layout
from trace_eval.store.durable import Store, create_store
from trace_eval.store.local_folder import LocalFolder

DAY = 24 * 3600
VERSION_1 = Path(__file__).parent.parent / "data" / "store-v1"


def answered(name, **settings):
    return Run(name, f"Question of {name}", **settings).call("lookup", {"id": name}).say(f"Answer to {name}")


def score(run, start):
    one = span(f"score of {run.name}", "trace_eval.score", start=start)
    about = {
        "trace_eval.run_id": run.id,
        "gen_ai.evaluation.score.value": False,
        "gen_ai.evaluation.explanation": run.name,
    }
    body_of(one)["events"] = [{"name": "gen_ai.evaluation.result", "attributes": otlp_attributes(about)}]
    return one


def add_log(store, run):
    log = {
        "traceId": run.id,
        "spanId": hex_id("s0", 16),
        "eventName": "gen_ai.choice",
        "body": {"stringValue": run.name},
    }
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}).encode()
    commit(store, [Export("logs", body, is_json=True)], 1 << 20)


def test_a_store_of_format_1_stays_readable_and_is_what_is_written():
    analysis = trace_eval.analyze(VERSION_1)
    assert analysis.query("SELECT llm_calls, tool_calls, output IS NOT NULL FROM runs").values == [(3, 2, True)]
    store = put("store", answered("a"))
    add_log(store, answered("a"))
    for signal in layout.SIGNALS:
        old, new = (pq.read_schema(next(folder.glob(f"{signal}/*/*.parquet"))) for folder in (VERSION_1, Path("store")))
        assert old == new


@pytest.mark.parametrize("form", ["spans.pb", "spans.otlp.jsonl", "spans.to_json.jsonl", "store"])
def test_kind_flags_and_scope_version_come_out_as_they_went_in(cli, form):
    def marks(text):
        groups = [group for line in text.splitlines() for group in json.loads(line)["resourceSpans"]]
        scopes = [scoped for group in groups for scoped in group["scopeSpans"]]
        return [(one, scoped["scope"].get("version", "")) for scoped in scopes for one in scoped["spans"]]

    recording = RECORDINGS / "openinference-openai"
    commit(create_store("store"), [Export("spans", (recording / "spans.pb").read_bytes())], 1 << 20)
    exported = marks(cli("export", form if form == "store" else recording / form).out)
    if "to_json" in form:
        assert {one["kind"] for one, _ in exported} == {1}
        return
    sent = marks((recording / "spans.otlp.jsonl").read_text())
    given, kept = ({(o["spanId"], o["kind"], o["flags"], version) for o, version in side} for side in (sent, exported))
    assert kept == given
    assert any(all(entry) for entry in kept)


def test_a_later_format_is_refused(cli):
    put("store", answered("a")).folder.write(layout.MARKER, b'{"format": 2}')
    assert "store format 2" in cli("analyze", "store").err
    assert "store format 2" in cli("serve", "--store", "store", "--port", 0).err


def test_secrets_never_reach_the_disk():
    key = "sk-" + "a1B2c3D4e5F6g7H8i9J0k1L2"
    attributes = {"db.password": "hunter2", "note": json.dumps({"card": "4242 4242 4242 4242"})}
    one = span("t", f"name {key}", attributes, error=key, scope=key, resource={"x": key})
    body_of(one)["events"] = body_of(one)["links"] = [{"name": key, "attributes": otlp_attributes({"x": key})}]
    add_log(put("store", one), Run(key))
    text = repr([in_files("store", "*"), in_files("store", "*", signal="logs")])
    assert "[masked:api_key #" in text
    assert not any(secret in text for secret in (key, "hunter2", "4242 4242"))


def test_odd_values_cannot_make_a_file_unreadable():
    odd = span("odd", "chat\0", chat(tokens=(10**30, float("nan"))) | {"gen_ai.input.messages": "[" * 5000}, took=2e9)
    body_of(odd)["events"] = [{"name": "like a card", "timeUnixNano": "4242424242424242"}]
    put("store", odd, answered("a"))
    analysis = trace_eval.analyze("store")
    assert (analysis.links.spans, analysis.inputs.skipped) == (5, [])


def test_resent_and_late_spans_give_the_result_of_one_file_beside_the_projects_traces(tmp_path):
    late, other = answered("late"), answered("other", start=9)
    own = tmp_path / ".trace-eval"
    write(own / "traces/a.jsonl", other)
    put(own / "store", late.spans()[:2])
    early = trace_eval.analyze()
    store = put(own / "store", late)
    store_jobs.sweep(store, None)
    put(own / "store", late)
    expected = tables_of(trace_eval.analyze(write("all.jsonl", late, other)))
    assert tables_of(trace_eval.analyze()) == expected
    assert tables_of(trace_eval.analyze(own / "traces", own / "store" / layout.MARKER)) == expected
    # The file that this analysis read has since been compacted away.
    assert early.query(f"SELECT count(*) FROM spans WHERE run_id = '{late.id}'").values == [(2,)]


def test_a_calls_logs_may_be_spread_over_files(monkeypatch):
    monkeypatch.setattr(stored_segments, "_ALONE_WEIGHT", 100)
    recording, store = RECORDINGS / "otel-openai-v2", create_store("store")
    commit(store, [Export("spans", (recording / "spans.pb").read_bytes())], 1 << 20)
    logs = ExportLogsServiceRequest.FromString((recording / "logs.pb").read_bytes()).resource_logs
    records = [log for group in logs for scoped in group.scope_logs for log in scoped.log_records]
    for start in range(0, len(records), 4):
        part = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records[start : start + 5]}]}])
        commit(store, [Export("logs", part.SerializeToString())], 1 << 20)
    expected = trace_eval.analyze(recording / "spans.pb", recording / "logs.pb")
    assert tables_of(trace_eval.analyze("store")) == tables_of(expected)


def test_since_reads_only_the_files_it_needs_and_keeps_runs_whole(cli):
    old, straddling, new = (
        answered("old"),
        answered("straddling", start=5 * DAY - 0.7),
        answered("new", start=5 * DAY + 9),
    )
    store = put("store", old, straddling, new, score(new, 9 * DAY))
    store_jobs.sweep(store, None)
    (oldest,) = Path("store/spans/2026-01-01").iterdir()
    oldest.write_bytes(b"damaged")
    recent = trace_eval.analyze("store", since="2026-01-06")
    assert recent.query("SELECT run_id, outcome FROM runs").values == [(new.id, "failed")]
    assert (recent.inputs.files, recent.inputs.skipped) == (3, [])
    assert "no run matches" in cli("analyze", "store", "--since", "2026-06-01").err
    whole = cli("analyze", "store", "--fail-on", 5)
    assert (whole.code, "the file is damaged" in whole.err) == (3, True)


@pytest.mark.parametrize("crash_at", range(6))
def test_a_compaction_cut_short_at_any_step_is_finished_by_the_next(monkeypatch, crash_at):
    # Settled files are not merged again, so only the journal can undo a repeat.
    monkeypatch.setattr(layout, "TARGET_WEIGHT", 100)
    for name in "ab":
        store = put("store", span(name, f"{name}1"), span(name, f"{name}2", start=DAY))

    def crashing(change, arguments):
        def changed(folder, *given):
            for one in arguments(*given):
                if next(steps) == crash_at:
                    raise KeyboardInterrupt
                change(folder, *one)

        return changed

    for _ in ("compaction", "its recovery"):
        steps = iter(range(99))
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(LocalFolder, "write", crashing(LocalFolder.write, lambda *given: [given]))
            patch.setattr(
                LocalFolder, "remove", crashing(LocalFolder.remove, lambda paths: [[[path]] for path in paths])
            )
            compaction.compact_all(store)
    assert query_recorded_spans(["store"], "SELECT count(*) FROM spans").values == [(4,)]
    compaction.compact_all(store)
    assert in_files("store") == ["a1", "a2", "b1", "b2"]
    assert [file.partition for file in store.files()] == ["2026-01-01", "2026-01-02"]


def test_compaction_leaves_a_damaged_file_and_yields_to_another_compactor():
    for name in "abc":
        store = put("store", span(name, name))
    damaged = Path("store", store.files()[1].path)
    damaged.write_bytes(damaged.read_bytes().replace(hex_id("b").encode(), hex_id("x").encode())[:-1])
    with store.folder.lock(0):
        assert store_jobs.sweep(Store("store"), None) is None
    assert [file.rows for file in store_jobs.sweep(store, None)] == [2]
    assert damaged.exists()


def test_a_reader_follows_files_that_are_compacted_under_it(monkeypatch):
    store, list_files = put("store", answered("a")), Store.files

    def list_then_compact(self, since_s=None):
        listed = list_files(self, since_s)
        compaction.compact_all(store)
        return listed

    monkeypatch.setattr(Store, "files", list_then_compact)
    assert trace_eval.analyze("store").links.spans == 4


def test_a_settled_file_is_prepared_once_and_never_rewritten(monkeypatch):
    monkeypatch.setattr(layout, "TARGET_WEIGHT", 100)
    monkeypatch.setattr(stored_segments, "_ALONE_WEIGHT", 100)
    store = put("store", answered("a"))
    (first,) = store_jobs.sweep(store, None)
    store_jobs.prepare_for_readers(store, first)
    (second,) = store_jobs.sweep(put("store", answered("b")), None)
    analysis = trace_eval.analyze("store")
    assert store.files() == [first, second]
    assert analysis.inputs.bytes_read == Path("store", second.path).stat().st_size
    assert analysis.query("SELECT count(*) FROM spans WHERE run_id = trace_id").values == [(8,)]


def test_retention_is_off_unless_asked_for(cli):
    recent = datetime.now(UTC).timestamp() - START_S - 3 * DAY
    timeless = span("t", "timeless")
    body_of(timeless).update(startTimeUnixNano="0", endTimeUnixNano="0")
    store = put("store", span("t", "old"), span("t", "recent", start=recent), timeless)
    store_jobs.sweep(store, None)
    assert in_files("store") == ["old", "recent", "timeless"]
    store_jobs.sweep(store, timedelta(days=7))
    assert in_files("store") == ["recent", "timeless"]
    assert cli("store", "delete", "--store", "store", "--before", "2d", "-f", "json").json["deleted"]["spans"] == 1
    assert cli("store", "info", "--store", "store", "-f", "json").json["spans"] == 1


def test_deleted_runs_leave_no_trace_in_the_store_or_the_cache(cli, tmp_path):
    joined, kept = answered("doomed-joined", rooted=False), answered("kept", start=50)
    turns = [answered(f"doomed-{turn}", start=100 + turn * DAY, attributes={"session.id": "chat"}) for turn in (1, 2)]
    store = put("store", joined, kept, turns[0], score(joined, 5 * DAY), score(kept, 5 * DAY))
    store_jobs.sweep(store, None)
    add_log(put("store", turns[1]), turns[1])
    assert cli("sql", "FROM spans", "store").code == 0

    refused = cli("store", "delete", "--store", "store", "--run", joined.id, "--run", kept.id[:8])
    assert (refused.code, "Nothing was deleted" in refused.err) == (2, True)
    deleted = cli("store", "delete", "--store", "store", "--run", joined.id, "--session", "chat", "-f", "json")
    assert deleted.json["deleted"] == {"runs": 3, "spans": 12, "logs": 1}
    for path in [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.whole")]:
        assert "doomed" not in repr(pq.read_table(path).to_pylist()), path
    assert trace_eval.analyze("store").query("SELECT run_id, outcome FROM runs").values == [(kept.id, "failed")]


def test_a_query_of_recorded_columns_needs_no_analysis_and_agrees_with_one():
    put("store", answered("a"), span("health", "GET /"))
    put("store", answered("a"))
    query = "SELECT * EXCLUDE (logs, run_id, kind) FROM spans ORDER BY trace_id, span_id"
    assert query_recorded_spans(["store"], query) == trace_eval.analyze("store").query(query)
    for needs_analysis in ("FROM spans", "SELECT count(*) FROM spans WHERE kind IS NULL", "FROM runs", "SHOW TABLES"):
        assert query_recorded_spans(["store"], needs_analysis) is None
    put("store", span("health", "GET /", {"fuller": True}))
    assert query_recorded_spans(["store"], query) is None


def test_a_phase_that_does_not_fit_its_memory_runs_again_without_the_bound(monkeypatch):
    monkeypatch.setattr(database, "_LEAST_MEMORY_MB", 2)
    monkeypatch.setattr(database, "_MEMORY_A_CORE_MB", 0)
    attempts = []

    @database.in_bounded_memory
    def phase():
        with database.connect() as connection:
            attempts.append(connection)
            return connection.execute("SELECT len(list(range)) FROM range(1_000_000)").fetchone()

    assert (phase(), len(attempts)) == ((1_000_000,), 2)


def test_a_store_inside_a_folder_or_copied_elsewhere_is_found(cli):
    put("store", answered("a"))
    shutil.move("store", Path("backup [1]/store"))
    assert cli("analyze", "backup [1]", "-f", "json").json["summary"]["runs"] == 1


def test_a_deletion_reaches_the_cache_of_another_state_folder(cli, monkeypatch):
    doomed = answered("doomed")
    store = put("store", doomed, answered("kept"))
    with monkeypatch.context() as server:
        server.setenv("TRACE_EVAL_DIR", "server")
        shown = trace_eval.analyze("store")
    assert cli("store", "delete", "--store", "store", "--run", doomed.id).code == 0
    monkeypatch.setenv("TRACE_EVAL_DIR", "server")
    store_jobs.compact(store)
    assert shown.hold.is_revoked and holding("doomed", "server") == []
