"""A cut costs what has changed, and holds the same rows as one that starts from nothing."""

import shutil
from collections import Counter
from contextlib import closing

import duckdb
import pytest
from rq import Queue, SimpleWorker

from bench.measure import bytes_stored
from live_queues.on_celery import LiveCelery
from live_queues.on_rq import LiveRQ
from workaudit.collect import sharing
from workaudit.collect.celery import stream as celery_stream
from workaudit.collect.kinds import KINDS
from workaudit.evidence import cells, readers
from workaudit.evidence.schema import LEDGERS
from workaudit.evidence.walk import walk
from workaudit.record.stores.redis import STREAM


@pytest.fixture(autouse=True)
def _small_ledgers_are_shared(monkeypatch):
    monkeypatch.setattr(sharing, "FROM_ROWS", 100)
    monkeypatch.setattr(celery_stream, "FROM_ENTRIES", 100)


def rows_of(path):
    (folder,), rows = walk(path).folders, Counter()
    with closing(duckdb.connect()) as db:
        cells.prepare(db)
        for ledger in LEDGERS:
            query = readers.select(db, ledger, folder.files[ledger.name]).sql
            found = db.sql(f"select columns(* exclude (snapshot_id, file_number))::text from ({query})").fetchall()
            rows.update((ledger.name, *row) for row in found)
    return rows


class Cuts:
    def __init__(self, kind, queue, out):
        self.out, self._queue = out, queue
        self._collection = KINDS[kind](queue.url, source=kind, once=True, max_skew=0.001)

    def take(self):
        """Calls by command, for a cut that is then compared with one that has no past."""
        self._queue.redis.config_resetstat()
        ((folder, _),) = self._collection.cuts(self.out)
        calls = {name[8:]: stats["calls"] for name, stats in self._queue.redis.info("commandstats").items()}
        ((afresh, _),) = self._collection.cuts(self.out.with_name("afresh"))
        assert rows_of(folder.path) == rows_of(afresh.path)
        shutil.rmtree(afresh.out)
        return Counter(calls)


@pytest.mark.slow
def test_rq(redis, redis_url, evidence):
    with LiveRQ(redis_url) as live:
        live.fill(3000)
    queue, at_once, cuts = live.queue, Queue(connection=redis, is_async=False), Cuts("rq", live, evidence.path)
    worker = SimpleWorker([queue], connection=redis)
    done = [at_once.enqueue("os.getcwd", result_ttl=-1) for _ in range(210)]
    first, stored = cuts.take(), bytes_stored(evidence.path)

    # It leaves the registry as it was.
    queue.enqueue_job(done[0], at_front=True)
    for _ in range(10):
        worker.execute_job(queue.fetch_job(queue.pop_job_id()), queue)
        live.submit()
    lost, erased, moved = queue.job_ids[1000:1003]
    queue.remove(lost)
    queue.fetch_job(erased).delete()
    queue.remove(moved)
    queue.enqueue_job(queue.fetch_job(moved))
    redis.delete(done[1].key)
    redis.zrem(queue.finished_job_registry.key, done[1].id)
    assert cuts.take().total() < first.total() / 10
    # At this size it is mostly the files' headers.
    assert bytes_stored(evidence.path) - stored < stored / 5

    (cursor,) = evidence.path.glob(".cursor-*")
    cursor.write_bytes(cursor.read_bytes()[:-9] + b"damaged..")
    assert cuts.take()["hmget"] > 3000
    redis.execute_command("ACL", "SETUSER", "default", "resetkeys", "~rq:*")
    assert cuts.take()["hmget"] > 3000

    # No cut needs an earlier one, audited or not. One that has lost its base is not believed.
    shutil.rmtree(evidence.folders()[0])
    shutil.rmtree(evidence.folders()[0] / ".base")
    audit = evidence.audit()
    assert [snapshot["reason"] for snapshot in audit.snapshots if not snapshot["is_coherent"]] == ["row_count_differs"]
    assert audit.reasons("rq") == {done[0].id: "DUPLICATE_STATE finished_twice", lost: "MISSING stranded"}


@pytest.mark.slow
def test_celery(redis, redis_url, evidence):
    with LiveCelery(redis_url) as live:
        live.fill(2000)
        cuts = Cuts("celery", live, evidence.path)
        first = cuts.take()
        for _ in range(20):
            live.submit()
        redis.lpush("celery", "no task")
        assert cuts.take()["xrange"] < first["xrange"] / 4
        redis.xtrim(STREAM, maxlen=2000, approximate=False)
        assert cuts.take()["xrange"] < first["xrange"] / 4
        redis.xdel(STREAM, redis.xrange(STREAM, count=9)[-1][0])
        cuts.take()
        # As after a failover that lost the last entries, whose ids come again.
        entries = redis.xrange(STREAM)
        redis.delete(STREAM)
        for name, fields in [*entries[:-1], (entries[-1][0], entries[0][1])]:
            redis.xadd(STREAM, fields, name)
        cuts.take()
        redis.flushall()
        live.submit()
        cuts.take()
    assert not list(evidence.path.glob(".cursor-*"))


def test_a_ledger_is_stored_whole_where_it_cannot_be_shared(redis_url, evidence, monkeypatch):
    with LiveRQ(redis_url) as live:
        live.fill(200)
    cuts = Cuts("rq", live, evidence.path)

    def shared():
        cuts.take()
        return {file.name.partition(".")[0] for file in evidence.folders()[-1].glob(".base/*")}

    assert shared() == set()
    (evidence.folders()[-1] / "queued.parquet").write_bytes(b"damaged")
    assert shared() == {"accepted"}
    live.fill(50)
    assert shared() == set()
    assert shared() == {"accepted", "queued"}

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.hardlink_to", refuse)
    assert shared() == set()
