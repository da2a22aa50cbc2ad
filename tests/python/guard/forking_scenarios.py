"""Run by test_concurrency.py in a process of their own: pytest's has threads, and is unsafe to fork."""

import json
import multiprocessing
import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from workaudit import CallInProgress, Guard, OutcomeUnknown
from workaudit.guard.stores.locate import store_at

forking = multiprocessing.get_context("fork")


def started(work, *arguments):
    process = forking.Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def kill_race(url, log):
    guard = Guard(url, lease=1, wait=0)
    effects = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    chance = random.Random(6)
    deadly = set(chance.sample(range(1000), 40))

    @guard.idempotent(key=["n"])
    def act(n):
        os.write(effects, b"%d\n" % n)
        if n in deadly:
            # The worst moment, made certain: the effect is done and nothing is stored.
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.001)
        return n * 2

    def work(first):
        # All in one order, so that they contend for each key. The last workers go through every intent.
        for n in range(first, 1000):
            with suppress(CallInProgress, OutcomeUnknown):
                assert act(n) == n * 2

    def frontier():
        return max(0, Path(log).read_bytes().count(b"\n") - 20)

    workers, kills = [started(work, 0) for _ in range(8)], 0
    while any(worker.exitcode != 0 for worker in workers):
        time.sleep(chance.uniform(0, 0.03))
        if kills < 150 and frontier() > 0:
            chance.choice(workers).kill()
        for place, worker in enumerate(workers):
            assert worker.exitcode in (None, 0, -signal.SIGKILL)
            if worker.exitcode == -signal.SIGKILL:
                kills += 1
                workers[place] = started(work, frontier())
    last = started(work, 0)
    last.join()
    assert last.exitcode == 0
    return {"kills": kills}


def fork(url):
    guard = Guard(url, lease=0.06)
    parent_has_closed = forking.Event()
    who = "parent"

    @guard.idempotent(key=["n"])
    def act(n):
        if n == 3:
            store, lease = store_at(url, create=False), "select lease_expires_at - started_at"
            store.sql = {
                **store.sql,
                "lease": f"{lease} from workaudit_guard_attempts where state = 'running'",
            }
            while store.read("lease", {})[0][0] < 100_000:
                time.sleep(0.01)
        return who

    def child():
        nonlocal who
        who = "child"
        assert act(1) == "parent"
        act(2)
        child_has_begun.set()
        parent_has_closed.wait()
        act(3)
        # No orderly close, which would hide a commit that went to a deleted log.
        os._exit(0)

    act(1)
    child_has_begun = forking.Event()
    process = started(child)
    child_has_begun.wait()
    assert act(2) == "child"
    guard.close()
    parent_has_closed.set()
    process.join()
    return {"child_exit": process.exitcode, "replayed": [act(n) for n in (1, 2, 3)]}


def start_together(url):
    start = forking.Barrier(8)

    def work():
        tool = Guard(url).idempotent(key=["n"], name="tool")(lambda n: n)
        start.wait()
        assert tool(1) == 1

    workers = [started(work) for _ in range(8)]
    for worker in workers:
        worker.join()
    return [worker.exitcode for worker in workers]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
