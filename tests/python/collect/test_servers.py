"""Servers that cannot be believed: replicas, wipes, eviction and crashes."""

import os
import signal
from contextlib import closing, suppress

import psycopg
import pytest
from redis import Redis
from rq import Queue

import local_servers
from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from live_queues.on_pgqueuer import LivePgQueuer
from workaudit.collect.postgres import standby as postgres_standby


def wipe_of(audit, source):
    (name,) = (name for name in audit.reasons(source) if name.startswith("wipe:"))
    return {name: "UNVERIFIABLE wiped"}


def test_redis_that_cannot_be_believed_is_never_green(redis, redis_url, evidence, tmp_path):
    def collect(source, url=redis_url, kind="rq"):
        return evidence.collect(kind, url, "--source", source, "--max-skew", 0.1)

    assert "has no RQ keys" in collect("wrong database")
    waiting = Queue(connection=redis).enqueue("os.getcwd").id
    collect("flushed")

    redis.config_set("repl-diskless-sync-delay", 0)
    port = str(redis.get_connection_kwargs()["port"])
    with local_servers.redis("--replicaof", "127.0.0.1", port, "--dir", str(tmp_path)) as replica_port:
        url = f"redis://127.0.0.1:{replica_port}/0"
        with closing(Redis.from_url(url)) as replica:
            wait_for(lambda: replica.info("replication")["master_link_status"] == "up")
            collect("replica", url)
            for server in (redis, replica):
                server.execute_command("ACL SETUSER old on >old ~* +@read +@connection +time +eval_ro")
            assert "+info" in collect("primary, no INFO", redis_url.replace("//", "//old:old@"))
            assert "+info" in collect("replica, no INFO", url.replace("//", "//old:old@"))
            replica.config_set("masterauth", "wrong")
            redis.client_kill_filter(_type="replica")
            wait_for(lambda: replica.info("replication")["master_link_status"] == "down")
            assert "link to its primary is down" in collect("replica cut off", url)

    Queue(connection=redis, is_async=False).enqueue("os.getcwd")
    redis.config_set("maxmemory-policy", "volatile-lru", "maxmemory", 1)
    wait_for(lambda: not redis.info("keyspace")["db0"]["expires"])
    redis.config_set("maxmemory", 0)
    assert "evicted 2 key(s) under volatile-lru" in collect("evicts finished jobs")
    redis.config_set("maxmemory-policy", "allkeys-lru")
    collect("evicts anything")
    redis.config_set("maxmemory-policy", "noeviction")

    redis.flushall()
    collect("flushed")
    with LiveCelery(redis_url, task_acks_late=False, task_track_started=False) as celery:
        celery.submit()
    redis.delete(*redis.keys("workaudit:*"))
    assert ".celery(app)" in collect("celery on its defaults", kind="celery")

    audit = evidence.audit()
    assert audit.status == {
        "wrong database": "unverifiable",
        "flushed": "failing",
        "replica": "ok",
        "primary, no INFO": "ok",
        "replica, no INFO": "unverifiable",
        "replica cut off": "unverifiable",
        "evicts finished jobs": "ok",
        "evicts anything": "unverifiable",
        "celery on its defaults": "unverifiable",
    }
    assert audit.reasons("flushed") == {waiting: "MISSING vanished", **wipe_of(audit, "flushed")}
    assert all(cause in " ".join(audit.output.split()) for cause in ("has no RQ keys", "link to its primary is down"))


def url_of(port, database="postgres"):
    return f"postgresql://postgres@127.0.0.1:{port}/{database}"


def ask(url, query):
    with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(query).fetchone()[0]


def crash(url):
    """Postgres answers a killed backend as it does a power cut."""
    reset = "select stats_reset from pg_stat_bgwriter"
    with psycopg.connect(url, autocommit=True) as connection:
        before = ask(url, reset)
        os.kill(connection.info.backend_pid, signal.SIGKILL)
    wait_for(lambda: ask(url, reset) not in (None, before))


@pytest.mark.slow
def test_postgres_that_cannot_be_believed_is_never_green(evidence, read_only, monkeypatch):
    def collect(source, url):
        return evidence.collect("pgqueuer", url, "--source", source)

    monkeypatch.setattr(postgres_standby, "CATCH_UP_SECONDS", 1)
    unlogged = {"volatile": ["pgqueuer", "pgqueuer_log"], "balanced": ["pgqueuer_log"], "durable": []}
    with local_servers.postgres("fsync=off") as port:
        for name, tables in unlogged.items():
            with psycopg.connect(url_of(port), autocommit=True) as connection:
                connection.execute(f"create database {name}")
            with LivePgQueuer(url_of(port, name)) as queue:
                for table in tables:
                    queue.sql.execute(f"alter table {table} set unlogged")
                queue.submit()
                collect(name, queue.url)
                queue.submit()
        crash(url_of(port))
        for name in unlogged:
            with LivePgQueuer(url_of(port, name), install=False) as queue:
                assert (queue.submit() == "1") == (name == "volatile")
            collect(name, queue.url)

        auditor = read_only(url_of(port, "durable"))
        with local_servers.postgres("fsync=off", standby_of=port) as standby_port:
            standby, auditor = url_of(standby_port), auditor.replace(f":{port}/", f":{standby_port}/")
            wait_for(
                lambda: ask(standby, "select pg_last_wal_replay_lsn() >= latest_end_lsn from pg_stat_wal_receiver")
            )
            collect("standby", auditor)
            ask(standby, "select pg_wal_replay_pause()")
            wait_for(lambda: ask(standby, "select pg_get_wal_replay_pause_state() = 'paused'"))
            with LivePgQueuer(url_of(port, "durable"), install=False) as queue:
                queue.submit()
            wait_for(lambda: ask(standby, "select pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()"))
            assert "behind" in collect("standby behind", auditor)
            with psycopg.connect(standby, autocommit=True) as connection:
                connection.execute("alter system set primary_conninfo = ''")
                connection.execute("select pg_reload_conf(), pg_wal_replay_resume()")
            wait_for(lambda: ask(standby, "select count(*) = 0 from pg_stat_wal_receiver"))
            assert "not streaming" in collect("standby cut off", auditor)

    audit = evidence.audit()
    healthy, doubted = ["balanced", "durable", "standby"], ["volatile", "standby behind", "standby cut off"]
    assert audit.status == dict.fromkeys(healthy, "ok") | dict.fromkeys(doubted, "unverifiable")
    # It may have finished just before the crash. The new job with its id does not answer for it.
    assert audit.reasons("volatile") == {"1": "UNVERIFIABLE left_the_evidence", **wipe_of(audit, "volatile")}
