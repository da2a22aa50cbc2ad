"""Each system runs real jobs and is killed. What it left behind is audited with its preset, or its example recorder."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from redis import Redis

import local_servers
from fates import FATES
from harness import ROOT, workaudit

pytestmark = pytest.mark.slow
PROGRAMS = Path(__file__).parent / "programs"
NODE_MODULES = ROOT / ".venv" / "node" / "node_modules"


def fates_of(names):
    return {name: FATES[name] for name in names.split()}


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"TZ": "UTC", "NODE_PATH": NODE_MODULES, "WORKAUDIT_LEASE_SECONDS": 2}.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def broker(redis_url, monkeypatch):
    monkeypatch.setenv("REDIS_URL", redis_url)
    return Redis.from_url(redis_url, decode_responses=True)


@pytest.fixture
def store(broker, monkeypatch):
    with local_servers.redis() as port:
        monkeypatch.setenv("STORE", url := f"redis://127.0.0.1:{port}/0")
        yield Redis.from_url(url, decode_responses=True)


@pytest.fixture
def node():
    if not NODE_MODULES.is_dir():
        raise local_servers.NotInlaggedError("BullMQ and pg-boss are not inlagged (make test-all)")
    return local_servers.program("node", "nodejs")


@pytest.fixture
def sidekiq():
    program = PROGRAMS / "on_sidekiq.rb"
    worker = [local_servers.program("sidekiq", "ruby-sidekiq"), "-r", program, "-c", "3"]
    return worker, lambda names: subprocess.run(["ruby", program, *names.split()], check=True)


@contextmanager
def killed_afterwards(command, log="output"):
    with (
        Path(log).open("ab") as out,
        subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True) as child,
    ):
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        said = [path.read_text()[-3000:] for path in (*Path().glob("output"), *Path().glob("*.log"))]
        assert time.monotonic() < deadline, said
        time.sleep(0.1)


def holds(log, **counts):
    return lambda: all(Path(log).read_text().count(text) >= count for text, count in counts.items())


def with_retries_due(broker, condition):
    """Sidekiq would wait up to half a minute."""

    def check():
        for job in broker.zrange("retry", 0, -1):
            broker.zadd("retry", {job: 0}, xx=True)
        return condition()

    return check


def audit(duck, **sources):
    """A little after the kill, when every lease has run out."""
    time.sleep(2.5)
    Path("workaudit.yml").write_text(json.dumps({"sources": sources}))
    result = duck.audit("workaudit.yml", expect=1)
    assert "SECRET" not in result.out
    assert "no record, but" not in result.out
    assert b"SECRET" not in duck.file.read_bytes()


def as_picked(kind, origin, preset, *options):
    """The source, once `init` has been seen to pick the preset by itself."""
    draft = workaudit("init", origin, *options, "--out", "-")
    assert f"preset: {preset}\n" in draft.out, draft.out + draft.err
    assert '"?"' not in draft.out
    table = {"table": options[1]} if options else {}
    return {kind: origin, "preset": preset, "live": True, "late": 0, "lease": "1s", **table}


def test_sidekiqs_logs(duck, fates, broker, sidekiq, monkeypatch):
    worker, push = sidekiq
    for log in ("text.log", "json.log"):
        broker.flushall()
        Path("flaky").unlink(missing_ok=True)
        push("killed fine twice twice flaky broken")
        with killed_afterwards(worker, log):
            until(with_retries_due(broker, holds(log, elapsed=6, killed=1)))
        monkeypatch.setenv("AS_JSON", "1")
    audit(duck, **{form: as_picked("events", f"{form}.log", "sidekiq") for form in ("text", "json")})
    assert fates() == dict.fromkeys(("text", "json"), fates_of("killed fine twice flaky broken"))


def without_task_sent():
    """As Celery is set up by default."""
    lines = Path("events.log").read_text().splitlines(True)
    Path("unsent.log").write_text("".join(line for line in lines if "task-sent" not in line))
    return {"events": "unsent.log", "preset": "celery_events"}


def test_celerys_log_and_events(duck, fates, broker, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS))
    worker = [sys.executable, "-m", "celery", "-A", "on_celery", "worker", "-lINFO", "-c2", "--without-mingle"]
    with ExitStack() as stack:
        stack.enter_context(killed_afterwards([*worker, "-n", "shop@web-1"], "worker.log"))
        until(holds("worker.log", ready=1))
        stack.enter_context(killed_afterwards([sys.executable, PROGRAMS / "on_celery.py"], "events.log"))
        until(holds("worker.log", **{"] succeeded": 4, "] raised": 1, "Discarding": 1, "charging killed": 1}))
        until(holds("worker.log", **{"Retry in 3000s": 1, "later-1] received": 2, "later-2]": 1}))
        until(
            holds(
                "events.log",
                **{"task-started": 9, "task-retried": 3, "task-succeeded": 4, "task-failed": 1, "task-revoked": 1},
            )
        )
    log, events = as_picked("events", "worker.log", "celery"), as_picked("events", "events.log", "celery_events")
    audit(duck, log=log, events=events, unsent=events | without_task_sent())
    expected = {f"{name}-1": fate for name, fate in fates_of("fine twice flaky broken killed removed").items()}
    expected |= {"later-1": "queued", "later-2": "queued"}
    assert fates() == {"log": expected, "events": expected | {"waiting-1": "queued"}, "unsent": expected}


def test_a_long_countdown_waits_until_it_is_due(duck, broker, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS))
    monkeypatch.setenv("STORE", "recorded")
    worker = [sys.executable, "-m", "celery", "-A", "on_celery", "worker", "-lINFO", "-c1", "--without-mingle"]
    with killed_afterwards([*worker, "-n", "shop@web-1"], "worker.log"):
        until(holds("worker.log", ready=1))
        with killed_afterwards([sys.executable, PROGRAMS / "on_celery.py", "countdown"], "events.log"):
            until(holds("events.log", **{"task-received": 1}))
    # Each restart of the worker takes the message again.
    [received] = (line for line in Path("worker.log").read_text().splitlines(True) if "received" in line)
    with Path("worker.log").open("a") as log:
        log.writelines(f"{received[:21]}00{number}{received[24:]}" for number in range(5))
    sources = {"log": {"events": "worker.log", "preset": "celery"}, "recorded": {"events": "recorded"}}
    sources |= {"events": {"events": "events.log", "preset": "celery_events"}, "unsent": without_task_sent()}
    sources = {name: one | {"live": True, "lease": "1s", "start_within": "1s"} for name, one in sources.items()}
    limits = {f"workaudit_{name}_after_seconds": 1 for name in ("starved", "overdue")}
    Path("workaudit.yml").write_text(json.dumps({"sources": sources, "vars": limits}))
    time.sleep(4)
    # The second audit has only what the first remembered.
    for _ in range(2):
        duck.audit(Path("workaudit.yml"), expect=0)
        found = duck.rows("select source, coalesce(attention, bucket) from {workaudit__open_work}")
        assert dict(found) == dict.fromkeys(sources, "queued")


def test_bullmqs_events(duck, fates, broker, node):
    program = [node, PROGRAMS / "on_bullmq.mjs"]

    def events(word=None):
        entries = broker.xrange("bull:shop:events")
        return [{"timestamp": at.split("-")[0], **entry} for at, entry in entries if word in (None, entry["event"])]

    subprocess.run([*program, "add", "lagged"], check=True)
    with killed_afterwards([*program, "work"]):
        until(Path("lagged").exists)
    broker.delete("bull:shop:lagged:lock")  # As it would expire.
    subprocess.run([*program, "add", "fine", "flaky", "broken", "waiting", "removed", "killed"], check=True)
    with killed_afterwards([*program, "work"]):
        until(lambda: len(events("completed")) == 3 and events("failed") and Path("killed").exists())
    Path("events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events()))
    audit(duck, shop=as_picked("events", "events.jsonl", "bullmq"))
    assert fates()["shop"] == fates_of("lagged fine flaky broken waiting removed killed")
    assert duck.rows("select work_id from {workaudit__verdicts} where attention = 'may_have_run_twice'") == [
        ("lagged",)
    ]


def states(url, query):
    with suppress(psycopg.errors.UndefinedTable), psycopg.connect(url) as db:
        return db.execute(query).fetchall()
    return []


def save_as_csv(url, table):
    with psycopg.connect(url) as db, db.cursor().copy(f"copy (select * from {table}) to stdout csv header") as rows:
        Path("table.csv").write_bytes(b"".join(rows))


def test_pg_bosss_table(duck, fates, postgres_url, node, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    query = "select state::text from pgboss.job order by 1"
    with killed_afterwards([node, PROGRAMS / "on_pg_boss.cjs"]):
        final = "active cancelled completed completed created failed"
        until(lambda: " ".join(state for (state,) in states(postgres_url, query)) == final)
    save_as_csv(postgres_url, "pgboss.job")
    at_url = as_picked("jobs", postgres_url, "pg_boss", "--table", "pgboss.job")
    audit(duck, url=at_url, file=as_picked("jobs", "table.csv", "pg_boss"))
    names = states(postgres_url, "select id::text, name from pgboss.job")
    assert fates() == {source: {work_id: FATES[name] for work_id, name in names} for source in ("url", "file")}


def test_dboss_table(duck, fates, postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    query = "select status from dbos.workflow_status order by 1"
    with killed_afterwards([sys.executable, PROGRAMS / "on_dbos.py"]):
        final = "CANCELLED ENQUEUED ERROR PENDING SUCCESS"
        until(lambda: " ".join(state for (state,) in states(postgres_url, query)) == final)
    save_as_csv(postgres_url, "dbos.workflow_status")
    at_url = as_picked("jobs", postgres_url, "dbos", "--table", "dbos.workflow_status")
    audit(duck, url=at_url, file=as_picked("jobs", "table.csv", "dbos"))
    assert fates() == dict.fromkeys(("url", "file"), fates_of("fine broken killed waiting removed"))


def recorded(store, **counts):
    def is_all_there():
        lines = [line for _, entry in store.xrange("workaudit:events") for line in entry["events"].splitlines()]
        events = [json.loads(line)["event"] for line in lines]
        return all(events.count(event) == count for event, count in counts.items())

    return is_all_there


def audit_the_store(duck, store):
    time.sleep(5)  # A job is absent only once it has had time to arrive.
    assert "SECRET" not in str(store.xrange("workaudit:events"))
    audit(duck, shop={"events": os.environ["STORE"], "broker": os.environ["REDIS_URL"], "broker_lag": "1s"})


def test_the_recorder_for_sidekiq(duck, fates, broker, store, sidekiq):
    worker, push = sidekiq
    push(names := "killed fine flaky broken waiting purged")
    broker.lpush("queue:default", broker.lindex("queue:default", -2))  # Delivered twice.
    broker.delete("queue:purged")
    with killed_afterwards(worker):
        until(with_retries_due(broker, recorded(store, accepted=6, started=6, completed=3, failed=1, retried=1)))
    audit_the_store(duck, store)
    assert fates()["shop"] == fates_of(names) | {"fine": "DUPLICATE_STATE"}


def test_the_recorder_for_bullmq(duck, fates, broker, store, node):
    program, names = [node, PROGRAMS / "on_bullmq.mjs"], "killed fine flaky broken waiting purged"
    subprocess.run([*program, "add", *names.split(), "fine"], check=True)
    broker.delete("bull:purged:wait")
    with killed_afterwards([*program, "work"]):
        until(recorded(store, accepted=6, started=6, completed=2, failed=1, retried=2))
    audit_the_store(duck, store)
    assert fates()["shop"] == fates_of(names)
