"""A call belongs to the run that asked for it, or to none. It never lands in the run that first used a worker."""

import asyncio
import queue
import threading
from multiprocessing.pool import ThreadPool

import openai
import pytest
from opentelemetry import trace

import trace_eval
from trace_eval import run

HEAD = """
import multiprocessing, trace_eval
from concurrent.futures import ProcessPoolExecutor

@trace_eval.tool
def serve(user):
    return user

def as_sub_agent(user):
    with trace_eval.run("helper"):
        return serve(user)

def serve_for_ever(jobs):
    while True:
        jobs.send(serve(jobs.recv()))

if __name__ == "__main__":
    trace_eval.instrument(quiet=True)
    processes = multiprocessing.get_context(METHOD)
"""
POOLS = """
    executor = ProcessPoolExecutor(1, processes)
    with trace_eval.run(user="ann"):
        pool = processes.Pool(1)
        executor.submit(serve, "ann").result()
        pool.apply(serve, ["ann"])
    with trace_eval.run(user="bob"):
        list(executor.map(as_sub_agent, ["bob"]))
        pool.map(func=serve, iterable=["bob"])
        list(pool.imap_unordered(serve, ["bob"]))
    executor.submit(serve, "nobody").result()
    pool.starmap(serve, [["nobody"]])
    pool.terminate()
"""
PROCESS = """
    ours, theirs = processes.Pipe()
    with trace_eval.run(user="ann"):
        processes.Process(target=serve_for_ever, args=[theirs], daemon=True).start()
        ours.send("ann"), ours.recv()
    with trace_eval.run(user="bob"):
        ours.send("nobody"), ours.recv()
"""
ELSEWHERE = """
import multiprocessing, subprocess, sys, trace_eval
serve = trace_eval.tool("serve")(lambda user: user)
if sys.argv[1:]:
    serve(sys.argv[1])
    sys.exit()
trace_eval.instrument(quiet=True)
ours, theirs = multiprocessing.Pipe()
multiprocessing.get_context("fork").Process(target=lambda: theirs.send(serve(theirs.recv()))).start()
with trace_eval.run(user="bob"):
    ours.send("nobody"), ours.recv()
with trace_eval.run(user="ann"):
    subprocess.run([sys.executable, __file__, "ann"], env={})
"""
LOKY = """
    import loky
    for user in ("ann", "bob"):
        with trace_eval.run(user=user):
            loky.get_reusable_executor(1).submit(lambda user: trace_eval.tool(str, name="serve")(user), user).result()
"""
LANGCHAIN = """
    from langchain_core.runnables import RunnableLambda
    executor = ProcessPoolExecutor(1, processes)
    for user in ("ann", "bob"):
        RunnableLambda(lambda user: executor.submit(serve, user).result(), name=user).invoke(user)
    executor.submit(serve, "nobody").result()
"""


@trace_eval.tool
def serve(user):
    return user


def owners(traces, incomplete=()):
    """For each call of `serve`, whom it served and whose run it is in."""
    spans = traces.spans()
    calls = [span for span in spans if span.name == "execute_tool serve"]
    users = {span.trace: span.attributes.get("user.id", span.name) for span in spans if not span.parent}
    users |= {span.trace: "nobody" for span in calls if not span.parent}
    known = {"", *(span.id for span in spans)}
    assert [users[span.trace] for span in spans if span.parent not in known] == list(incomplete)
    return sorted((call.attributes["gen_ai.tool.call.result"], users[call.trace]) for call in calls)


def rightly(*users):
    return sorted((user, user) for user in users)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_task_of_a_process_pool_is_in_the_run_that_gave_it(traces, python, method):
    python(HEAD.replace("METHOD", repr(method)) + POOLS)
    assert owners(traces) == rightly(*["ann"] * 2, *["bob"] * 3, *["nobody"] * 2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_leaves_the_run_that_started_it_when_that_ends(traces, python, method):
    python(HEAD.replace("METHOD", repr(method)) + PROCESS)
    assert owners(traces, incomplete=["bob"]) == rightly("ann", "nobody")


def test_a_subprocess_joins_its_run_and_a_call_that_cannot_be_placed_leaves_its_run_incomplete(traces, python):
    python(ELSEWHERE)
    assert owners(traces, incomplete=["bob"]) == rightly("ann", "nobody")


@pytest.mark.parametrize(("kind", "owner"), [(queue.Queue, "ann"), (queue.SimpleQueue, "nobody")])
def test_a_standing_workers_call_is_in_the_run_that_asked_or_leaves_it_incomplete(traces, recording, kind, owner):
    jobs = kind()
    worker = threading.Thread(target=lambda: serve(jobs.get()))
    worker.start()
    with run(user="ann"):
        jobs.put(owner)
        worker.join()
    assert owners(traces, incomplete=["ann"] if owner == "nobody" else []) == rightly(owner)


def test_a_forked_pool_follows_a_frameworks_runs(traces, python):
    python(HEAD.replace("METHOD", "'fork'") + LANGCHAIN)
    assert owners(traces) == rightly("ann", "bob", "nobody")


def test_lokys_pool_follows_the_runs(traces, python):
    python(HEAD.replace("METHOD", "None") + LOKY)
    assert owners(traces) == rightly("ann", "bob")


def test_a_pool_of_threads_follows_the_runs(traces, recording):
    with run(user="ann"):
        pool = ThreadPool(1)
    with pool, run(user="bob"):
        pool.map(serve, ["bob"])
    assert owners(traces) == rightly("bob")


class Service:
    """Starts its worker when it is first used."""

    def __init__(self, wait):
        self.jobs, self.worker, self.wait = asyncio.Queue(), None, wait

    async def work(self):
        while True:
            user, done = await self.wait(self.jobs.get())
            done.set_result(await asyncio.to_thread(serve, user))

    async def ask(self, user):
        self.worker = self.worker or asyncio.create_task(self.work())
        done = asyncio.get_running_loop().create_future()
        await self.jobs.put((user, done))
        await done

    async def in_a_run(self, user):
        async with run(user=user):
            await self.ask(user)
            await self.ask(user)


@pytest.mark.parametrize("wait", [lambda get: get, lambda get: asyncio.wait_for(get, 30)], ids=["get", "wait_for"])
def test_an_asyncio_worker_serves_each_run_in_turn_and_side_by_side(traces, recording, wait):
    async def main():
        service = Service(wait)
        await asyncio.gather(*map(service.in_a_run, ["ann", "bob", "cy"]))
        await service.in_a_run("di")
        await service.ask("nobody")

    asyncio.run(main())
    assert owners(traces) == rightly(*["ann", "bob", "cy", "di"] * 2, "nobody")


def test_a_thread_serves_another_run_while_its_first_is_open(traces, recording):
    jobs = queue.Queue()

    def work():
        for user in iter(jobs.get, None):
            serve(user)
            jobs.task_done()

    def ask(user):
        jobs.put(user)
        jobs.join()

    is_started = threading.Event()
    other = threading.Thread(target=lambda: is_started.wait() and run(user="bob")(ask)("bob"))
    other.start()
    with run(user="ann"):
        threading.Thread(target=work).start()
        ask("ann")
        is_started.set()
        other.join()
        ask("ann")
    jobs.put(None)
    assert owners(traces) == rightly("ann", "ann", "bob")


@pytest.mark.parametrize("is_framework", [False, True], ids=["run", "framework"])
def test_a_task_that_outlives_its_run_adds_nothing_to_it(traces, recording, model, is_framework):
    tracer = trace.get_tracer("framework")

    @trace_eval.tool
    def ask_model():
        openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])

    async def late(is_over):
        await is_over.wait()
        ask_model()
        ask_model.__wrapped__()
        tracer.start_span("chat", attributes={"gen_ai.operation.name": "chat"}).end()

    async def main():
        is_over = asyncio.Event()
        agent = {"gen_ai.operation.name": "invoke_agent"}
        with tracer.start_as_current_span("agent", attributes=agent) if is_framework else run():
            task = asyncio.create_task(late(is_over))
        is_over.set()
        await task

    asyncio.run(main())
    first, call_in_tool, tool, call, chat = traces.spans()
    assert len({span.trace for span in (first, tool, call, chat)}) == 4
    assert call_in_tool.parent == tool.id


def test_a_task_of_a_sub_agent_stays_in_the_outer_run(traces, recording):
    async def main():
        with run(user="ann"):
            with run("helper"):
                task = asyncio.create_task(asyncio.to_thread(serve, "ann"))
            await task

    asyncio.run(main())
    assert owners(traces) == rightly("ann")


def test_resources_permits_and_events_on_a_queue_carry_no_run(traces, recording):
    connections, permits, events = asyncio.Queue(), asyncio.Queue(2), asyncio.Queue()

    async def use(user):
        await permits.put(None)
        await asyncio.sleep(0)
        connections.put_nowait(await connections.get())
        await permits.get()
        if user == "bob":
            await events.get()
        serve(user)

    async def in_a_run(user):
        async with run(user=user):
            if user == "ann":
                connections.put_nowait("connection")
                events.put_nowait("news")
            await asyncio.gather(use(user))
            await everyone.wait()

    async def main():
        await asyncio.gather(*map(in_a_run, ["ann", "cy", "bob"]))

    everyone = asyncio.Barrier(3)
    asyncio.run(main())
    assert owners(traces) == rightly("ann", "bob", "cy")
