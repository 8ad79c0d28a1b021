"""Two receivers, an S3 server and a Dask cluster, all on loopback, each with a state folder of its own."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import s3fs
from broken_rules import POISON, break_query
from moto.s3.exceptions import PreconditionFailed
from moto.server import ThreadedMotoServer
from receiver_process import Receiver
from spans import Run
from stores import put, tables_of
from traffic import FORMS, Settings, generate

import trace_eval
from trace_eval.analysis.store_admin import compact_store, delete_runs
from trace_eval.store import layout, remote_folder
from trace_eval.store.durable import create_store, open_store

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    name = f"traces-{os.urandom(4).hex()}"
    s3fs.S3FileSystem(client_kwargs={"region_name": "eu-west-1"}).mkdir(name)
    yield f"s3://{name}"
    server.stop()


@contextmanager
def dask(name, *arguments):
    with Path(f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
            env=os.environ | {"TRACE_EVAL_DIR": name, "DASK_TEMPORARY_DIRECTORY": "scratch"},
            stderr=log,
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


def wait_until(is_ready):
    deadline = time.monotonic() + 120
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_two_receivers_s3_and_two_workers_give_the_result_of_one_machine(bucket, monkeypatch, cli):
    monkeypatch.setenv("TRACE_EVAL_MASK_KEY", "one for all machines")
    store = f"{bucket}/production"
    bodies = [FORMS["genai-pb"](run, number % 5 > 0) for number, run in enumerate(generate(Settings(runs=120)))]
    Path("all.pb").write_bytes(b"".join(bodies))
    batches = [b"".join(bodies[start::8]) for start in range(8)]
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", "scheduler.json"))
        for name in ("worker-1", "worker-2"):
            stack.enter_context(
                dask(name, "worker", "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1")
            )
        with ThreadPoolExecutor(2) as pool:
            started = pool.map(lambda name: Receiver(store, "--workers", 1, env={"TRACE_EVAL_DIR": name}), "ab")
            receivers = [stack.enter_context(receiver) for receiver in started]
        for number, batch in enumerate([*batches, batches[0]]):
            assert receivers[number % 3 % 2].post(batch).status == 200
            if number == 4:
                compact_store(open_store(store))
        for receiver in receivers:
            receiver.kill()
        expected = tables_of(trace_eval.analyze("all.pb"))

        wait_until(lambda: all("Registered to" in Path(f"worker-{n}.log").read_text() for n in (1, 2)))
        address = json.loads(Path("scheduler.json").read_text())["address"]
        with monkeypatch.context() as patch:
            patch.setattr("trace_eval.analysis.link.linking.BATCH_SPANS", 300)
            patch.setattr("trace_eval.cache.stored_segments._ALONE_WEIGHT", 100)
            patch.setattr(layout, "TARGET_WEIGHT", 100)
            # Only this process loses these, so the work has to be done by the workers.
            patch.delattr("trace_eval.analysis.batches.build_batch")
            patch.delattr("trace_eval.cache.segment_builder.fill_segment")
            analysis = trace_eval.analyze(store, cluster=address)
            assert len(analysis.links.batches) > 2
            assert tables_of(analysis) == expected
        assert all(Path(name, "cache").is_dir() for name in ("worker-1", "worker-2"))
        spread = cli("analyze", store, "--cluster", address, "-f", "json").json
        assert spread["summary"] == cli("analyze", "all.pb", "-f", "json").json["summary"]

        break_query(monkeypatch, "loop")
        odd = put("odd", Run("bad", POISON).say("Hi"), Run("good").say("Hello"))
        with monkeypatch.context() as patch:
            patch.delattr("trace_eval.analysis.batches.build_batch")
            gated = cli("analyze", odd.location, "--cluster", address, "--fail-on", 5)
        assert gated.code == 3 and "the rule loop could not run on 1 run" in gated.err


def test_a_remote_store_is_locked_by_a_lease_that_runs_out(bucket, monkeypatch):
    store = put(f"{bucket}/store", Run("a").say("Hi"), Run("b").say("Hello"))
    with store.folder.lock(0), pytest.raises(TimeoutError), store.folder.lock(0):
        pass
    with monkeypatch.context() as patch:
        patch.setattr(remote_folder, "_LEASE_S", -1)
        store.folder.write(".lock", remote_folder._lease())
    assert delete_runs(store, [Run("a").id], []).deleted == {"runs": 1, "spans": 2, "logs": 0}
    assert [file.rows for file in store.files()] == [2]


def test_a_lease_runs_out_where_the_servers_refusal_names_no_condition(bucket, monkeypatch):
    # SeaweedFS refuses like this, and s3fs then raises no FileExistsError.
    monkeypatch.setattr(PreconditionFailed, "condition", property(lambda _: "", lambda *_: None), raising=False)
    folder = put(f"{bucket}/store", Run("a").say("Hi")).folder
    for left_behind in (b"1000.5", b"", b"99999999999"):
        folder.write(".lock", left_behind)
        with folder.lock(1), pytest.raises(TimeoutError), folder.lock(0):
            pass


def test_a_missing_store_bucket_or_scheduler_is_named(bucket, cli, monkeypatch):
    assert "is not a store" in cli("analyze", f"{bucket}/nothing").err
    refused = cli("serve", "--store", f"{bucket}-missing/store", "--port", 0)
    assert (refused.code, "-missing" in refused.err) == (2, True)
    monkeypatch.setattr("trace_eval.cache.cluster._CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert (
            "cannot reach a Dask scheduler" in cli("analyze", create_store("store").location, "--cluster", address).err
        )
