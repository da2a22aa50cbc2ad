"""A real watch process, on real servers."""

import json
import os
import re
import resource
import signal
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psycopg
import pytest
import yaml
from redis import Redis
from rq import Queue

import local_servers
from harness import ROOT, process, workaudit
from live_queues.base import wait_for
from live_queues.on_rq import LiveRQ
from recorded_queues.application import Application
from watcher import PATIENCE_SECONDS, watcher
from webhook import TOKEN

pytestmark = pytest.mark.slow
TEN_MINUTES = timedelta(minutes=10)


def soon(condition):
    wait_for(condition, PATIENCE_SECONDS, pause=0.3)


@contextmanager
def prometheus(folder, target):
    """Yield a function that gives the alerts which fire. The rules are those shipped, less their waits."""
    (folder / "alerts.yml").write_text(
        re.sub(r" +(keep_firing_)?for: .*\n", "", (ROOT / "deploy/alerts.yml").read_text())
    )
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["alerts.yml"],
        "scrape_configs": [{"job_name": "workaudit", "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{local_servers.free_port()}"
    command = [local_servers.program("prometheus", "prometheus"), "--config.file=prometheus.yml"]
    command += [f"--web.listen-address={address}", "--storage.tsdb.path=tsdb"]

    def firing():
        try:
            with build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/alerts") as response:
                alerts = json.load(response)["data"]["alerts"]
        except OSError:
            return None
        return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}

    with local_servers.process_group(command, {}, folder / "prometheus.log"):
        yield firing


def test_a_loss_is_told_once_and_so_is_its_end(redis_url, hook, tmp_path):
    port, stored = local_servers.free_port(), ["--warehouse", tmp_path / "workaudit.duckdb"]
    arguments = ["rq", redis_url, "--source=mail", "--every=2s", "--notify", hook.url]
    with LiveRQ(redis_url) as queue, prometheus(tmp_path, port) as firing:
        queue.start_worker()
        with watcher(tmp_path, *arguments, port=port) as watch:
            with queue.under_load():
                watch.wait_for_cycles(3)
            soon(lambda: firing() == set())
            assert not hook.received
            assert watch.get("/healthz") == (200, "ok\n")
            assert watch.get("/", "POST")[0] == 405

            lost = [Queue("idle", connection=queue.redis).enqueue("mail.send").id for _ in range(20)]
            watch.wait_for_cycles(2)  # A cut that had listed only some of them would tell of the loss in two parts.
            queue.redis.delete("rq:queue:idle")
            soon(lambda: hook.received)
            assert min(lost) in hook.received[0]["message"]
            soon(lambda: firing() == {"WorkauditIncidents"})
            assert watch.metric("workaudit_open_incidents", source="mail", verdict="MISSING", task="mail.send") == 20
            assert watch.metric("workaudit_source_status", status="failing") == 1
            shipped = "".join(path.read_text() for path in (ROOT / "deploy").iterdir())
            assert all(watch.metric(name) is not None for name in set(re.findall(r"workaudit_\w+", shipped)))

            assert "MISSING" in watch.get(f"/explain?id={lost[0]}")[1]
            assert "MISSING" in workaudit("explain", lost[0], *stored).out
            assert workaudit("export", "--out", tmp_path / "export", *stored).code == 0
            assert workaudit("acknowledge", lost[0], "--by=ada", "--why=mine", "--for=1h", *stored).code == 0
            assert workaudit("resolve", lost.pop(), "--by=ada", "--why=sent by hand", *stored).code == 0
            soon(lambda: watch.metric("workaudit_open_incidents") == 18)
        # That was kill -9.
        soon(lambda: firing() == {"WorkauditWatchDown", "WorkauditIncidents"})

        with watcher(tmp_path, *arguments, port=port) as watch:
            watch.wait_for_cycles(2)
            assert hook.titles == ["20 MISSING in mail, task mail.send"]
            assert "is running on these sources" in process("workaudit", "watch", *arguments, cwd=tmp_path).err
            queue.redis.rpush("rq:queue:idle", *lost)
            soon(lambda: len(hook.received) > 1)
            watch.process.terminate()
            assert watch.process.wait(PATIENCE_SECONDS) == 0
    assert hook.titles[1:] == ["Over: MISSING in mail, task mail.send"]
    assert "19 back in the queue or running; 1 resolved by ada" in hook.received[1]["message"]
    assert not re.search(f"Traceback|{TOKEN}", watch.log.read_text())
    assert len(list(tmp_path.glob("collected/mail/.watch-*/[!.]*"))) < 8


def test_it_comes_through_outages_and_says_so(hook, tmp_path, postgres_url):
    def told(title):
        soon(lambda: any(re.search(title, one) for one in hook.titles))
        return next(message["message"] for message in hook.received if re.search(title, message["title"]))

    with ExitStack() as stack, psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute("create table jobs as select 'a' as id, 'done' as status, now() as created_at")
        port = local_servers.free_port()
        command = [local_servers.program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
        other = f"redis://127.0.0.1:{stack.enter_context(local_servers.redis())}/0"

        def start_redis():
            stack.enter_context(local_servers.process_group(command, {}, tmp_path / "redis.log"))
            local_servers.wait_for(port, 60)

        start_redis()
        LiveRQ(other).submit()
        LiveRQ(url := f"redis://127.0.0.1:{port}/0").submit()
        sources = {"mail": {"rq": url, "max_skew": 1}, "imports": {"jobs": postgres_url, "table": "jobs", "live": True}}
        sources["slow"] = {"rq": other, "max_skew": 1}
        config = {"sources": sources, "notify": hook.url, "watch": {"every": "2s", "timeout": "5s"}}
        (tmp_path / "workaudit.yml").write_text(yaml.safe_dump(config))
        watch = stack.enter_context(watcher(tmp_path))
        soon(lambda: watch.metric("workaudit_source_status", status="ok") == 3)

        os.kill(hung := Redis.from_url(other).info()["process_id"], signal.SIGSTOP)
        # The client's own limit may come first.
        assert re.search("has not answered|Timeout", told("^slow cannot be verified"))
        verified = watch.metric("workaudit_source_last_verified_timestamp_seconds", source="imports")
        soon(lambda: watch.metric("workaudit_source_last_verified_timestamp_seconds", source="imports") > verified)
        os.kill(hung, signal.SIGCONT)
        told("^Over: slow is verified again")

        hook.is_dead = True
        Redis.from_url(url).shutdown(save=True)
        soon(lambda: "Messages do not reach channel 1" in watch.get("/healthz")[1])
        soon(lambda: "Messages do not reach channel 1" in watch.get("/")[1])
        assert watch.metric("workaudit_unsent_messages")
        start_redis()
        hook.is_dead = False
        soon(lambda: any("could not be reached" in message["message"] for message in hook.received))
        told("^mail cannot be verified")
        told("^Over: mail is verified again")

        # A real full disk needs root. With this limit, too, no file can grow.
        usual = resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        told("^workaudit on .*: The audit fails")
        assert watch.get("/healthz")[0] == 503
        assert watch.metric("workaudit_auditing") == 0
        assert watch.metric("workaudit_source_status") is None
        resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, usual)
        told("^Over: workaudit on .*: The audit fails")
        soon(lambda: watch.metric("workaudit_source_status", status="ok") == 3)
        soon(lambda: watch.get("/healthz")[0] == 200)
        assert watch.metric("workaudit_open_incidents") == 0


def test_a_purge_is_told_when_a_recorders_broker_is_named(redis_url, hook, tmp_path):
    with Application("celery", redis_url, tmp_path / "app") as app:
        lost = app.publish()
        app.call("purge", queue="celery")
    with watcher(tmp_path, "events", app.events, "--broker", redis_url, "--every=1s", "--notify", hook.url):
        soon(lambda: any(title.startswith("1 MISSING") for title in hook.titles))
    assert any(lost in message["message"] for message in hook.received)


def test_a_hung_celery_task_pages_until_it_ends_and_a_queue_with_no_worker_warns_once(redis_url, hook, tmp_path):
    with Application("celery", redis_url, tmp_path / "app") as app:
        app.start_worker("--without-mingle")
        hung = app.hold(app.publish("long"))
        # It takes five minutes for a queue to count as unserved, so this job is written as published before that.
        idle = {
            "work_id": "idle",
            "task": "other",
            "queue": "idle",
            "occurred_at": str(datetime.now(UTC) - TEN_MINUTES),
        }
        rows = (json.dumps(idle | {"event": event}) + "\n" for event in ("accepted", "enqueued"))
        Path(app.events, "earlier.jsonl").write_text("".join(rows))
        source = {"events": app.events, "deadline": {"default": "2s", "other": "1d"}, "start_within": "1d"}
        (tmp_path / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"shop": source}}))
        with watcher(tmp_path, "--every=1s", "--notify", hook.url) as watch:
            soon(lambda: any(title.startswith("1 MISSED_DEADLINE") for title in hook.titles))
            assert any(hung in message["message"] for message in hook.received)
            told = len(hook.received)
            app.release(hung)
            soon(lambda: watch.metric("workaudit_open_incidents") == 0 and len(hook.received) > told)
    assert [title for title in hook.titles if "unserved" in title] == ["Warning: 1 unserved in shop, queue idle"]


def test_the_live_demo_opens_and_closes_an_incident(tmp_path):
    result = process("workaudit", "demo", "--live", cwd=tmp_path, timeout=2 * PATIENCE_SECONDS)
    assert result.code == 0
    steps = [
        "page is at http://127.0.0.1:",
        "SIGKILL",
        "EXPIRED_LEASE in billing",
        "invoice-1041",
        "Over: EXPIRED_LEASE",
    ]
    assert re.search(".*".join(steps), result.err, re.DOTALL), result.err
    assert not list(tmp_path.iterdir())
