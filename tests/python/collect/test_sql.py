import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.measure import WORKAUDIT
from live_queues.base import wait_for
from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate
from workaudit.cli.collect import collect
from workaudit.collect.kinds import KINDS
from workaudit.collect.options import Options
from workaudit.collect.postgres import collector as postgres
from workaudit.collect.postgres import queries

QUERIES = """\
-- The jobs table.
-- name: accepted
select id as work_id, at as accepted_at, payload from jobs;
-- name: queued
select id as work_id from jobs where status = 'queued'; -- 100% of them
-- name: leased
select id as work_id, 'infinity'::timestamptz as lease_expires_at from jobs where status = 'running';
-- name: terminal
select id as work_id, status as outcome, at as recorded_at from jobs where status in ('completed', 'failed')
"""


@pytest.fixture
def sql(db, postgres_url, tmp_path):
    """The arguments that collect from a plain jobs table, through the given queries."""
    db.execute("create table jobs (id text, status text, at timestamptz default now(), payload text default 'SECRET')")

    def arguments(text=QUERIES, url=postgres_url):
        (tmp_path / "jobs.sql").write_text(text)
        return "sql", url, "--queries", tmp_path / "jobs.sql"

    return arguments


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=30))
def test_ids_arrive_as_exact_text(db, sql, evidence, monkeypatch, ids):
    monkeypatch.setattr(postgres, "CHUNK_BYTES", 1)
    ids = ["\ufeffbom", "007", "", "null", "\\.", 'a,"b"\r\nc', None, *ids]
    db.execute("truncate jobs")
    db.execute("insert into jobs select unnest(%s::text[]), 'queued'", [ids])
    evidence.collect(*sql())
    assert [row["work_id"] for row in evidence.rows("queued")] == ids


def test_a_reader_sees_one_instant_while_jobs_move(db, sql, evidence, postgres_url):
    db.execute("insert into jobs values ('moves', 'queued')")
    db.execute("select pg_advisory_lock(1)")
    held_up = QUERIES.replace("from jobs;", "from jobs where pg_advisory_xact_lock(1)::text = '';")
    with ThreadPoolExecutor(1) as pool:
        collection = pool.submit(evidence.collect, *sql(held_up))
        wait_for(lambda: collection.done() or db.execute("select 1 from pg_locks where not granted").fetchone())
        assert [path.name[0] for path in evidence.path.iterdir()] == ["."]
        db.execute("update jobs set status = 'completed'; select pg_advisory_unlock(1)")
        collection.result()
    assert (len(evidence.rows("queued")), evidence.rows("terminal")) == (1, [])


def test_times_are_utc_and_never_after_the_cutoff(db, sql, evidence):
    db.execute("insert into jobs values ('fast clock', 'completed', now() + interval '1 hour')")
    evidence.collect(*sql(QUERIES.replace("at as accepted_at", "timestamp '2020-01-01 12:00' as Accepted_At")))
    (snapshot,) = evidence.rows("snapshots")
    assert evidence.rows("accepted")[0]["accepted_at"] == datetime(2020, 1, 1, 12, tzinfo=UTC)
    assert evidence.rows("terminal")[0]["recorded_at"] == snapshot["cutoff_at"] == snapshot["queued_read_at"]
    assert (snapshot["max_skew_seconds"], snapshot["terminal_rows"]) == (0, 1)
    assert snapshot["watermark"].count(":") == 2
    assert not evidence.holds("SECRET")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-- name: leased", "-- name: leases", "'-- name: leases' is not one of"),
        ("-- name: leased", "-- name: queued", "appears twice"),
        ("-- name: leased", "", "has no query for leased"),
        ("-- The jobs table.", "set search_path = x;", "only comments may come before"),
        ("as lease_expires_at", "as expires", "the leased query must return lease_expires_at"),
        ("from jobs;", "from work;", 'the accepted query failed: relation "work" does not exist'),
        ("at as recorded_at", "payload as recorded_at", "the terminal query failed: InvalidDatetimeFormat"),
        ("from jobs;", "from jobs where nextval('ids') > 0;", "read-only transaction"),
        ("id as work_id", "id\xa0as work_id", "no-break space"),
        ("from jobs;", "from jobs; select 1;", "syntax error"),
    ],
)
def test_a_bad_query_file_is_explained(db, sql, evidence, old, new, message):
    db.execute("create sequence ids; insert into jobs values ('1', 'completed')")
    output = evidence.refuse(*sql(QUERIES.replace(old, new)))
    assert message in output
    assert "SECRET" not in output


def test_a_slow_query_times_out(db, sql, evidence):
    db.execute("insert into jobs values ('1', 'queued')")
    slow = QUERIES.replace("from jobs;", "from jobs, pg_sleep(600);")
    assert "Raise --timeout" in evidence.refuse(*sql(slow), "--timeout", 0.3)


def test_a_query_file_may_be_saved_on_windows(tmp_path):
    saved = "\ufeff" + QUERIES.replace("-- name: queued", "  --NAME : Queued ").replace("\n", "\r\n")
    (tmp_path / "saved.sql").write_bytes(saved.encode())
    assert queries.from_file(tmp_path / "saved.sql") == queries.parse(QUERIES, "")


def test_rows_hidden_by_a_policy_are_an_error(db, sql, evidence, read_only, postgres_url):
    db.execute("alter table jobs enable row level security")
    assert "row-level security" in evidence.refuse(*sql(url=read_only(postgres_url)))


@pytest.mark.parametrize("password", ["SECRET", "a@SECRET", "SECRET/a", "%SECRET", "1/SECRET"])
def test_no_error_shows_a_password(evidence, postgres_port, password):
    url = f"postgresql://localhost:{password}@127.0.0.1:{postgres_port}/absent"
    assert "SECRET" not in evidence.refuse("pgqueuer", url)


@pytest.mark.parametrize("kind", ["pgqueuer", "procrastinate"])
def test_a_database_without_the_library_is_refused(evidence, postgres_url, kind):
    assert "Check the database, the schema" in evidence.refuse(kind, postgres_url)


def test_pgqueuer_under_a_schema_and_prefix(db, postgres_url, evidence):
    with LivePgQueuer(postgres_url) as queue:
        work_id = queue.submit()
    db.execute(
        """alter schema public rename to jobs;
        alter table jobs.pgqueuer rename to eu_pgqueuer;
        alter table jobs.pgqueuer_log rename to eu_pgqueuer_log"""
    )
    evidence.collect("pgqueuer", postgres_url, "--schema", "jobs", "--prefix", "EU_")
    assert [row["work_id"] for row in evidence.rows("queued")] == [work_id]


def test_pgqueuer_jobs_outlive_a_cleared_log(postgres_url, evidence):
    with LivePgQueuer(postgres_url) as queue:
        before = queue.submit()
        queue.call(lambda queries: queries.clear_queue_log())
        after = queue.submit()
    evidence.collect("pgqueuer", postgres_url)
    assert {row["work_id"] for row in evidence.rows("accepted")} == {before, after}


def test_procrastinate_retry_by_hand_is_no_duplicate(postgres_url, evidence):
    with LiveProcrastinate(postgres_url) as queue:
        work_id = int(queue.submit())
        for status in ("doing", "failed"):
            queue.sql.execute("update procrastinate_jobs set status = %s", [status])
        evidence.collect("procrastinate", postgres_url)
        queue.app.job_manager.retry_job_by_id(work_id, datetime.now(UTC))
    evidence.collect("procrastinate", postgres_url)
    assert (len(evidence.rows("queued")), evidence.rows("terminal")) == (1, [])


def test_a_query_may_state_facts_of_an_id_but_no_payload(db, sql, evidence):
    db.execute("insert into jobs values ('1', 'queued')")
    facts = "id as work_id, to_jsonb(payload) as task, 'mail' as queue, 'inf'::float as retention_seconds from"
    command = [WORKAUDIT, "collect", *sql(QUERIES.replace("id as work_id from", facts)), "--out", evidence.path]
    subprocess.run(command, check=True, capture_output=True)
    (row,) = evidence.rows("queued")
    assert (row["task"], row["queue"], row["retention_seconds"]) == (None, "mail", 1e9)


def test_each_kind_takes_its_options_as_keywords(db, sql, evidence, postgres_url):
    for name, kind in KINDS.items():
        keywords = {*inspect.signature(kind).parameters, *inspect.signature(Options).parameters} - {"shared"}
        assert keywords == {option.name for option in collect.commands[name].params} - {"out"}
    ((_, cut),) = KINDS["sql"](postgres_url, queries=str(sql()[-1]), remember=2).cuts(evidence.path)
    assert evidence.rows("snapshots")[0]["reuse_after_seconds"] == cut.reuse_after_seconds == 7200


@pytest.mark.parametrize(
    "arguments",
    [
        ["rq", "redis://127.0.0.1:1/0", "{}"],
        ["{}"],
        ["rq", "--url={}"],
        ["rq", "-{}"],
        ["rq", "unused", "--accepted-ur={}"],
        ["rq", "unused", "--accepted-query", "{}"],
        ["rq", "unused", "--retention", "{}"],
        ["rq", "unused", "--once={}"],
        ["sql", "unused", "--queries", "{}"],
        ["guard", "unused", "{}"],
    ],
)
def test_no_surplus_or_mistyped_argument_shows_a_password(evidence, arguments):
    for url in ("postgresql://auditor:SECRET@127.0.0.1:1/app", "redis://:SECRET@127.0.0.1:1", "host=x password=SECRET"):
        assert "SECRET" not in evidence.refuse(*(argument.format(url) for argument in arguments))


@pytest.mark.parametrize(("kind", "module", "extra"), [("pgqueuer", "psycopg", "postgres"), ("rq", "redis", "redis")])
def test_an_absent_extra_is_named(evidence, monkeypatch, kind, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"its `{extra}` extra" in evidence.refuse(kind, "unused")
