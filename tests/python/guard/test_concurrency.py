"""Threads, event loops, forks, and processes that are killed."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from workaudit import Completed, OutcomeUnknown
from workaudit.guard.call import Call
from workaudit.guard.run import Run


def scenario(name, *arguments):
    script = Path(__file__).with_name("forking_scenarios.py")
    return json.loads(subprocess.check_output([sys.executable, script, name, *map(str, arguments)], timeout=300))


@pytest.mark.slow
def test_eight_processes_killed_at_random_never_repeat_an_effect(url, tmp_path, listed, wait_until):
    log = tmp_path / "effects"
    report = scenario("kill_race", url, log)
    wait_until(lambda: not listed("running"))
    attempts = listed()
    states = {int(attempt["label"].removeprefix("n=")): attempt["state"] for attempt in attempts}
    effects = Counter(map(int, log.read_text().split()))

    assert report["kills"] >= 40
    assert set(effects.values()) == {1}
    assert len(attempts) == len(states) == 1000
    assert set(states.values()) == {"completed", "unknown"}
    assert all(n in effects for n, state in states.items() if state == "completed")
    assert Counter(states.values())["unknown"] <= report["kills"]


def test_a_child_of_fork_keeps_its_own_claims_and_leases(url):
    assert scenario("fork", url) == {"child_exit": 0, "replayed": ["parent", "child", "child"]}


def test_processes_that_start_together_make_one_store(url, sql):
    assert scenario("start_together", url) == [0] * 8
    assert len(sql("select * from workaudit_guard_store")) == 1


def test_threads_and_loops_share_one_execution(guard, effects):
    @guard.idempotent(key=["n"], name="tool")
    def blocking(n):
        effects.append(n)
        return os.urandom(8)

    @guard.idempotent(key=["n"], name="tool")
    async def awaitable(n):
        effects.append(n)
        await asyncio.sleep(0)
        return os.urandom(8)

    async def all_at_once():
        return await asyncio.gather(*map(awaitable, range(50)))

    start = threading.Barrier(8)

    def race(thread):
        start.wait()
        return asyncio.run(all_at_once()) if thread % 2 else [blocking(n) for n in range(50)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(race, range(8)))
    assert results == [results[0]] * 8
    assert sorted(effects) == list(range(50))


def test_cancelling_the_body_leaves_it_unknown_until_reconciled(guard):
    answers = iter([None, Completed("found")])

    async def reconcile(n):
        return next(answers)

    async def main():
        started = asyncio.Event()

        @guard.idempotent(key=["n"], reconcile=reconcile)
        async def tool(n):
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(tool(1))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        with pytest.raises(OutcomeUnknown):
            await tool(1)
        return await tool(1)

    assert asyncio.run(main()) == "found"


@pytest.mark.parametrize(("during", "states"), [("act", ["released", "completed"]), ("returned", ["completed"])])
def test_cancelling_a_write_loses_nothing(guard, effects, listed, wait_until, monkeypatch, during, states):
    entered, may_go_on = threading.Event(), threading.Event()
    owner = Call if during == "act" else Run
    write = getattr(owner, during)

    def slow_write(*arguments):
        entered.set()
        may_go_on.wait()
        return write(*arguments)

    monkeypatch.setattr(owner, during, slow_write)

    @guard.idempotent(key=["n"])
    async def tool(n):
        effects.append(n)
        return "ok"

    async def cancel():
        task = asyncio.create_task(tool(1))
        await asyncio.to_thread(entered.wait)
        task.cancel()

    asyncio.run(cancel())
    may_go_on.set()
    wait_until(lambda: listed(states[0]))
    assert asyncio.run(tool(1)) == "ok"
    assert effects == [1]
    assert [attempt["state"] for attempt in listed()] == states


OUTLIVES_MAIN = """
import asyncio, sys, threading
from workaudit import Guard
began = threading.Event()

@Guard(sys.argv[1]).idempotent(key=["order"])
async def send(order):
    began.set()
    threading.main_thread().join()
    return "sent"

threading.Thread(target=lambda: print(asyncio.run(send(1)))).start()
began.wait()
"""


def test_an_async_tool_that_outlives_the_main_thread_keeps_its_result(url, listed):
    ended = subprocess.run([sys.executable, "-c", OUTLIVES_MAIN, url], capture_output=True, text=True, timeout=120)
    assert (ended.stdout, ended.stderr) == ("sent\n", "")
    assert [call["state"] for call in listed()] == ["completed"]
