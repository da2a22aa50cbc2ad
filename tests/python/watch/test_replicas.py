"""Several hosts, each with an empty disk, on one Postgres warehouse."""

import hashlib
import os
import shutil
import signal
import socket
from contextlib import ExitStack, closing

import psycopg
import pytest
import yaml

from harness import CASES, workaudit, write_snapshot
from live_queues.base import wait_for
from watcher import PATIENCE_SECONDS, watcher
from workaudit.cli.watched import config_to_watch
from workaudit.errors import WorkauditError
from workaudit.warehouse import Location
from workaudit.watch import loop, shared
from workaudit.watch.home import Home
from workaudit.watch.settings import Settings


def soon(condition):
    wait_for(condition, PATIENCE_SECONDS, pause=0.3)


def end_sessions(url):
    with psycopg.connect(url) as db:
        db.execute("""select pg_terminate_backend(pid, 60000) from pg_stat_activity
            where application_name = 'workaudit watch' and datname = current_database()""")


@pytest.fixture
def home_on(postgres_url, tmp_path):
    with ExitStack() as stack:

        def home(host, *names, lease=None):
            (tmp_path / host).mkdir()
            sources = {name: {"rq": "redis://127.0.0.1:9/0"} for name in names}
            (path := tmp_path / host / "workaudit.yml").write_text(yaml.safe_dump({"sources": sources}))
            location = Location(tmp_path / host / "w.duckdb", url=f"{postgres_url}?schema=It's%25")
            return stack.enter_context(closing(Home(location, config_to_watch([str(path)], None), lease)))

        yield home


def test_a_leader_that_falls_silent_is_replaced_and_can_write_no_more(home_on):
    first, second = home_on("a", "mail", lease=600), home_on("b", "mail")
    assert first.claim()
    assert not second.claim()
    first.save("told", b"1")
    first.shared._values["lease_ms"] = "50"
    first.shared._run("limits")
    soon(second.claim)
    with pytest.raises(WorkauditError):
        first.save("told", b"2")
    assert first.term is None
    assert second.load("told", int) == 1


def test_the_leader_is_the_first_to_lead_after_an_outage(home_on, postgres_url, monkeypatch):
    monkeypatch.setattr(shared, "HEAD_START_SECONDS", 600)
    leader, standby = home_on("a", "mail"), home_on("b", "mail")
    assert (leader.claim(), standby.claim()) == (True, False)
    end_sessions(postgres_url)
    assert (standby.claim(), leader.claim()) == (False, True)


def test_other_sources_are_another_job_and_an_added_source_forgets_nothing(home_on):
    mail, other, more = home_on("a", "mail"), home_on("b", "other"), home_on("c", "mail", "new")
    assert all(home.claim() for home in (mail, other, more))
    mail.save("told", b"1")
    assert (other.load("told", int), more.load("told", int)) == (None, 1)
    mail.save("told", b"2")
    assert more.load("told", int) == 1


def test_a_frozen_server_is_not_waited_for(home_on, monkeypatch):
    home = home_on("a", "mail")
    assert home.claim()
    monkeypatch.setattr(shared, "ANSWER_SECONDS", 0.2)
    monkeypatch.setitem(shared._SQL, "write", "select pg_sleep(60)")
    with pytest.raises(WorkauditError):
        home.save("told", b"1")
    assert home.term is None


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_what_was_told_on_disk_is_not_told_again(engine, request, hook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = request.getfixturevalue(engine)
    write_snapshot(root := tmp_path / "e", "s0", missing=["a", "b"], phantom=["p"])
    (folder := Home(site.location, root).folder).mkdir(parents=True)
    # A day after it was told, a reminder would be due.
    told = (CASES / "told_on_disk.json").read_text().replace("2027-01-02T", "2999-01-02T")
    (folder / f"told-{hashlib.sha256(hook.url.encode()).hexdigest()[:16]}.json").write_text(told)
    site.audit(root, "--notify", hook.url, expect=1)
    assert [message["title"] for message in hook.take()] == ["1 PHANTOM in default"]

    if engine == "pg":
        shutil.rmtree(folder)
    write_snapshot(root, "s1", 10, fine=["ok", "a", "b"], phantom=["p"])
    site.audit(root, "--notify", hook.url, expect=1)
    assert hook.titles == ["No longer MISSING in default"]


def test_a_warehouse_out_of_reach_is_told_once(hook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loop, "LEAST_LEASE_SECONDS", 0)
    write_snapshot(tmp_path / "e", "s0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://ada:PASSW0RD@127.0.0.1:{closed.getsockname()[1]}/x"
        watch = loop.Watch(Location(url=url), config_to_watch(["e"], None), Settings(600, None, notify=[hook.url]), {})
        with watch.started():
            watch.cycle()
            soon(lambda: hook.received)
            assert "cannot be reached" in watch._unhealthy()[0]
        assert workaudit("audit", "e", "--warehouse", url, "--notify", hook.url).code == 2
    [message] = hook.received
    assert message["title"].endswith("The warehouse cannot be reached")
    assert "PASSW0RD" not in message["message"]


@pytest.mark.slow
def test_a_standby_takes_over_and_repeats_nothing(postgres_url, hook, tmp_path):
    config = {"sources": {"shop": {"evidence": str(tmp_path / "e")}}, "max_age": "off", "notify": hook.url}

    def replica(host):
        (tmp_path / host).mkdir()
        (tmp_path / host / "workaudit.yml").write_text(yaml.safe_dump(config))
        return stack.enter_context(watcher(tmp_path / host, "--warehouse", postgres_url, "--every=30s"))

    def export(name, seconds, **ids):
        write_snapshot(tmp_path, name, seconds, **ids).rename(tmp_path / "e" / name)

    def has_saved():
        with psycopg.connect(postgres_url) as db:
            rows = db.execute("select content from workaudit.workaudit_watch__memory").fetchall()
        return any(b"MISSING" in content and b'"unsent":[]' in content for (content,) in rows)

    (tmp_path / "e").mkdir()
    export("s0", 0, missing=["a"])
    with ExitStack() as stack:
        first = replica("first")
        soon(lambda: hook.received and has_saved())
        second = replica("second")
        soon(lambda: second.metric("workaudit_standby") == 1)
        assert second.get("/livez") == second.get("/healthz") == (200, "ok\n")
        assert second.metric("workaudit_auditing") is None
        soon(lambda: "MISSING" in second.get("/")[1])

        os.kill(first.process.pid, signal.SIGKILL)
        soon(lambda: second.metric("workaudit_open_incidents") == 1)
        assert hook.titles == ["1 MISSING in shop"]

        # As when the server restarts. It leads again, and audits without waiting for the next cycle.
        export("s1", 10, fine=["ok", "a"])
        end_sessions(postgres_url)
        soon(lambda: len(hook.received) > 1)
    assert set(hook.titles[1:]) == {"Over: MISSING in shop"}
