"""Keys that are read in steps. A small --max-block-ms makes a few hundred jobs a backlog."""

import itertools
import json
import random
from collections import Counter
from contextlib import contextmanager

import pytest
from rq import Queue, Retry, SimpleWorker

from live_queues.on_celery import LiveCelery
from live_queues.on_rq import LiveRQ
from workaudit.collect.redis.cut import take_cut
from workaudit.collect.redis.server import Server
from workaudit.record.event import Event, as_lines, now
from workaudit.record.stores.redis import STREAM

SMALL_STEPS = ("--max-block-ms", 4, "--max-skew", 0.1)


@contextmanager
def before_each_script(act):
    def run(server, name, *arguments, run=Server.run, **keys):
        act(name)
        return run(server, name, *arguments, **keys)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "run", run)
        yield


def envelope(name, size=0):
    return json.dumps({"body": "x" * size, "headers": {"id": str(name)}, "properties": {}})


@pytest.mark.parametrize("holding", ["ids", "messages"])
def test_a_list_that_moves_is_cut_as_it_stood(redis, redis_url, holding):
    are_ids = holding == "ids"
    stored, name_of = (str, str) if are_ids else (envelope, lambda item: json.loads(item)[0])
    push, put_back, pop = (redis.rpush, redis.lpush, redis.lpop) if are_ids else (redis.lpush, redis.rpush, redis.rpop)
    exact = 0
    for seed in range(24):
        chance, numbers, model, stood = random.Random(seed), itertools.count(), [], []
        redis.delete("list")
        model += [str(next(numbers)) for _ in range(1500 if are_ids else 250)]
        for _ in range(4):
            model.insert(chance.randrange(len(model)), chance.choice(model))
        push("list", *map(stored, model))
        throughout, moves = Counter(model), [[], ["push", "pop"], ["push", "pop", "put back", "remove"]][seed % 3]

        def traffic(script, chance=chance, numbers=numbers, model=model, stood=stood, moves=moves, kept=throughout):
            for _ in range(chance.choice([0, 1, 1, 2]) if moves else 0):
                move, many = chance.choice(moves), chance.choice([1, 1, 1, 2, 2, 3, 3, 150 if are_ids else 12])
                new = [str(next(numbers)) for _ in range(many)]
                if move == "push":
                    model += new
                    push("list", *map(stored, new))
                elif move == "put back":
                    model[:0] = new[::-1]
                    put_back("list", *map(stored, new))
                elif move == "pop":
                    del model[:many]
                    pop("list", many)
                else:
                    gone = chance.choice(model)
                    model[:] = [name for name in model if name != gone]
                    redis.lrem("list", 0, stored(gone))
                kept &= Counter(model)
            if script == "cut":
                stood[:] = model

        server = Server(redis_url, 60, 2)
        with before_each_script(traffic), server.session():
            contents = take_cut(server, ["list"], holding)
        held, passing = ([name_of(item) for item in part("list", "list")] for part in (contents.held, contents.passing))
        assert "read in steps" in contents.cut.notes[0]
        assert throughout <= Counter(held) <= Counter(stood), seed
        assert not set(held) & set(passing)
        assert moves or held == stood
        exact += held == stood
    assert 8 < exact < 24


def test_a_message_that_is_restored_and_delivered_again_counts_once(redis, redis_url, evidence):
    def deliver(tag):
        redis.hset("unacked", tag, f'[{envelope(tag)}, "", "celery"]')
        redis.zadd("unacked_index", {tag: now().timestamp()})

    def around_the_cut(script):
        if script == "cut":
            redis.hdel("unacked", 7)
            redis.zrem("unacked_index", 7)
            redis.rpush("celery", envelope(7))
        elif redis.delete("celery"):
            deliver(7)

    for tag in range(300):
        deliver(tag)
    with before_each_script(around_the_cut):
        assert "2 large key(s)" in evidence.collect("celery", redis_url, "--once", *SMALL_STEPS)
    assert [row["work_id"] for row in evidence.rows("queued")] == ["7"]
    assert {row["work_id"] for row in evidence.rows("leased")} == {str(tag) for tag in range(300) if tag != 7}


def test_large_messages_are_read_a_few_at_a_time(redis, redis_url, evidence):
    """Also where they are few among many, and where a worker holds them."""
    sizes = [0] * 3000 + [500_000] * 60 + [0] * 3000
    redis.lpush("celery", *(envelope(number, size) for number, size in enumerate(sizes)))
    for tag in range(40):
        redis.hset("unacked", tag, f'[{envelope(f"held {tag}", 500_000)}, "", "celery"]')
        redis.zadd("unacked_index", {tag: now().timestamp()})
    evidence.collect("celery", redis_url, "--once")
    assert [row["work_id"] for row in evidence.rows("queued")] == [str(number) for number in range(len(sizes))]
    assert {row["work_id"] for row in evidence.rows("leased")} == {f"held {tag}" for tag in range(40)}

    server, large = Server(redis_url, 60, 50), []
    for start in range(2990, 3060, 10):
        items, _, _ = server.run("step", server.budget, "messages", "list", start, keys=["celery"])
        large.append(sum(sizes[start : start + len(items)]))
    assert 0 < max(large) <= 2_500_000
    assert len(server.run("step", server.budget, "messages", "hash", 0, keys=["unacked"])[0]) / 2 < 20


def busy_rq(url, evidence):
    with LiveRQ(url) as live:
        live.fill(900)
        live.fill(400, delay=3600)
    queue, redis, chance = live.queue, live.redis, random.Random(1)
    worker, scheduled = SimpleWorker([queue], connection=redis), queue.scheduled_job_registry
    finishes_at_once = Queue(connection=redis, is_async=False)
    for _ in range(150):
        finishes_at_once.enqueue("os.getcwd")

    def traffic(_):
        move = chance.randrange(8)
        if move < 2:
            worker.execute_job(queue.fetch_job(queue.pop_job_id()), queue)
        elif move == 2:
            live.cancel(chance.choice(queue.job_ids))
        elif move == 3:
            scheduled.requeue(chance.choice(scheduled.get_job_ids(cleanup=False)), at_front=chance.random() < 0.5)
        elif move == 4:
            queue.enqueue("os.absent", retry=Retry(1, interval=chance.choice([0, 60])), at_front=True)
        elif move == 5:
            live.submit(delay=chance.choice([0, 3700]))

    with before_each_script(traffic):
        assert "3 large key(s)" in evidence.collect("rq", url, "--source", "rq", *SMALL_STEPS)
    lost, twice, also_scheduled = queue.job_ids[400:403]
    redis.lrem(queue.key, 1, lost)
    redis.linsert(queue.key, "after", queue.job_ids[600], twice)
    redis.zadd(scheduled.key, {also_scheduled: now().timestamp() + 3800})
    with before_each_script(lambda _: live.cancel(queue.job_ids[200]) if chance.random() < 0.2 else None):
        evidence.collect("rq", url, "--source", "rq", *SMALL_STEPS)
    return {lost: "MISSING", twice: "DUPLICATE_STATE", also_scheduled: "DUPLICATE_STATE"}


def busy_celery(url, evidence):
    with LiveCelery(url) as live:
        live.fill(600)
        redis, chance = live.redis, random.Random(1)

        def deliver():
            message = redis.rpop("celery")
            tag = json.loads(message)["properties"]["delivery_tag"]
            redis.hset("unacked", tag, b'[%s, "", "celery"]' % message)
            redis.zadd("unacked_index", {tag: now().timestamp()})

        def settle(tag, is_restored):
            message = json.loads(redis.hget("unacked", tag))[0]
            redis.hdel("unacked", tag)
            redis.zrem("unacked_index", tag)
            if is_restored:
                redis.rpush("celery", json.dumps(message))
            else:
                events = [Event(name, now(), message["headers"]["id"]) for name in ("started", "completed")]
                redis.xadd(STREAM, {"events": as_lines(events)})

        def traffic(_):
            move = chance.randrange(8)
            if move < 2:
                deliver()
            elif move < 5:
                settle(chance.choice(sorted(redis.hkeys("unacked"))), is_restored=move == 4)
            elif move == 5:
                live.submit()

        for _ in range(200):
            deliver()
        with before_each_script(traffic):
            assert "large key(s)" in evidence.collect("celery", url, "--source", "celery", *SMALL_STEPS)
    lost, twice = redis.lrange("celery", 100, 101)
    redis.lrem("celery", 1, lost)
    redis.linsert("celery", "after", redis.lindex("celery", 200), twice)
    evidence.collect("celery", url, "--source", "celery", *SMALL_STEPS)
    return {json.loads(lost)["headers"]["id"]: "MISSING", json.loads(twice)["headers"]["id"]: "DUPLICATE_STATE"}


@pytest.mark.slow
def test_movement_in_a_backlog_raises_no_alarm_and_hides_no_fault(redis_url, evidence):
    expected = {"rq": busy_rq(redis_url, evidence), "celery": busy_celery(redis_url[:-1] + "1", evidence)}
    audit = evidence.audit()
    for source, findings in expected.items():
        assert audit.confirmed(source) == [{}, {}, {}, findings]
    # Hundreds moved. One that left a key and came back to it within one cut may be pending for that cut.
    assert len({row["work_id"] for row in audit.findings} - {*expected["rq"], *expected["celery"]}) <= 2
