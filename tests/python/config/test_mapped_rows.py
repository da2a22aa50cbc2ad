"""From a user's headings to our columns. No dbt runs here."""

import gzip
import json
import os
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import psycopg
import pytest

from workaudit.config import read_config
from workaudit.errors import WorkauditError
from workaudit.evidence import load as ledgers
from workaudit.evidence.mapped import parts
from workaudit.evidence.mapped.load import load_source
from workaudit.warehouse import Location, open_warehouse

NOON = datetime(2026, 7, 27, 12, tzinfo=UTC)
OURS = "columns(name -> name not like 'workaudit%')"


@pytest.fixture
def load(here):
    def load(source, sql=f"select {OURS} from {{rows}} order by all", labels=()):
        config = read_config(here("workaudit.yml", f"sources: {{one: {{{source}}}}}\nlabels: {list(labels)}"))
        with open_warehouse(Location()) as warehouse:
            entry, _ = load_source(warehouse, "one", config.sources["one"], labels, may_link=True)
            promises = entry.get("accepted", {}).get("from")
            return warehouse.query(sql.format(rows=entry.get("jobs") or entry["events"], promises=promises))

    return load


def test_usual_headings_need_no_mapping_and_no_other_column_is_stored(here, load):
    here("jobs.csv", "Status\n\nJob ID;State;Created At;Tenant;payload\n007;None;27.07.2026 12:00;acme;secret\n")
    row = {"work_id": "007", "status": "None", "accepted_at": NOON, "tenant": "acme"}
    assert load("jobs: jobs.csv", labels=["tenant"]) == [row]


def test_a_list_is_a_composite_id_or_else_the_first_value(here, load):
    here(
        "runs.csv",
        "repo,run,status,conclusion,created_at,attempt\na,1,completed,failure,,9\n,2,queued,NULL,,9\n,,x,,,9\n",
    )
    rows = load("jobs: runs.csv, columns: {work_id: [repo, run], status: [conclusion, status], attempt_id: null}")
    assert [tuple(row.values()) for row in rows] == [
        ("/2", "queued", None),
        ("a/1", "failure", None),
        (None, "x", None),
    ]


@pytest.mark.parametrize("start", ["", "\ufeff", "\n"])
def test_a_file_with_no_header_loses_no_row(here, load, start):
    Path("sacct.psv").write_text(
        f"{start}1|a,b,c,d|RUNNING|2026-07-27T14:00:00\n2|b|FAILED|2026-07-27T12:00:00+00:00\n"
    )
    rows = load("jobs: sacct.psv, header: [JobID, JobName, State, Submit], timezone: Europe/Berlin")
    assert [(row["work_id"], row["accepted_at"]) for row in rows] == [("1", NOON), ("2", NOON)]


def test_a_folder_or_glob_is_all_its_rotated_parts_with_nested_fields(here, load):
    def line(number):
        return json.dumps({"ts": NOON.timestamp(), "msg": {"id": number, "event": "started"}}) + "\n"

    for number, name in enumerate(["app.log", "app.log.1", "old/app.log-20260726", ".app.log.swp"]):
        here(f"logs/{name}", line(number))
    here("logs/README.md", "About these")
    here("logs/just-opened.log", "")
    Path("logs/app.log.2.gz").write_bytes(gzip.compress(line(4).encode()))
    mapping = "columns: {work_id: msg.id, event: msg.event}"
    assert [row["work_id"] for row in load(f"events: logs, {mapping}")] == ["0", "1", "2", "4"]
    assert [row["work_id"] for row in load(f"events: 'logs/*app.log*', {mapping}")] == ["0", "1", "4"]


def test_large_parquet_stays_where_it_lies(here, load, monkeypatch):
    monkeypatch.setattr(ledgers, "LINK_FROM_BYTES", 1)
    duckdb.sql("copy (select 5 as job_id, 'done' as event, timestamp '2026-07-27 14:00' as ts) to 'log.parquet'")
    kind = "select table_type from information_schema.tables where table_name = '{rows}'"
    rows = load("events: log.parquet, timezone: Europe/Berlin", f"select {OURS}, ({kind}) as t from {{rows}}")
    assert rows == [{"work_id": "5", "event": "done", "occurred_at": NOON, "t": "VIEW"}]


@pytest.mark.parametrize("kind", ["events", "jobs"])
def test_every_row_of_large_parquet_is_checked(here, load, monkeypatch, kind):
    monkeypatch.setattr(ledgers, "LINK_FROM_BYTES", 1)

    def write(odd_id):
        rows = f"select if(n = 150000, '{odd_id}', md5(n::text)) as job_id, 'done' as state, now() as created_at"
        duckdb.sql(f"copy ({rows} from range(200000) as t (n)) to 'big.parquet' (row_group_size 20000)")

    write("1.23457E+15")
    with pytest.raises(WorkauditError, match=r"big\.parquet, row 150001, column job_id: .* was rounded"):
        load(f"{kind}: big.parquet")
    write("sound")
    groups = "select data_page_offset from parquet_metadata('big.parquet') where column_id = 0 order by 1"
    with Path("big.parquet").open("r+b") as file:
        file.seek(duckdb.sql(groups).fetchall()[-2][0])
        file.write(bytes(1000))
    with pytest.raises(WorkauditError, match=r"big\.parquet: is not a whole Parquet file"):
        load(f"{kind}: big.parquet")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_only_the_files_of_a_log_that_changed_are_read_again(here, monkeypatch, suffix):
    monkeypatch.setattr(ledgers, "LINK_FROM_BYTES", 1)
    monkeypatch.setattr(parts, "SETTLED_AFTER_SECONDS", -1)
    Path("log").mkdir()
    source, facts = read_config(here("workaudit.yml", "sources: {one: {events: log}}")).sources["one"], {}

    def write(name, work_id, more=""):
        rows = f"select '{work_id}' as job_id, 'done' as event, timestamp '2026-07-27 12:00' as ts {more}"
        duckdb.sql(f"copy ({rows}) to 'log/{name}.{suffix}' (use_tmp_file false)")

    def loaded():
        """The ids that were handed over, and whether they are only a part of the log."""
        with open_warehouse(Location()) as warehouse:
            new = parts.Bookmark("", facts.get("bookmark"))
            entry, _ = load_source(warehouse, "one", source, [], may_link=True, bookmark=new)
            facts.update(entry["facts"])
            rows = warehouse.query(f"select work_id from {entry['events']} order by 1")
        return "".join(row["work_id"] for row in rows), facts["is_partial"]

    write("1", "a")
    write("2", "b")
    assert loaded() == ("ab", False)
    assert loaded() == ("", True)
    write("3", "c")
    assert loaded() == ("c", True)
    # The same size, and dated as before.
    before = Path(f"log/1.{suffix}").stat()
    write("1", "x")
    os.utime(f"log/1.{suffix}", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path(f"log/2.{suffix}").unlink()
    assert loaded() == ("x", True)
    write("4", "d", ", 1 as attempt")
    assert loaded() == ("d", True)
    Path(f"log/4.{suffix}").unlink()
    assert loaded() == ("", True)


GOOD = "id,state,created_at\n1,done,2026-07-27T12:00:00Z\n"
FAULTS = {
    GOOD + "2,done,01/02/2026\n": r'b\.csv, line 3, column created_at: "01/02/2026" could be day/month',
    GOOD + "1.23457E+15,done,\n": r"b\.csv, line 3, column id: .* was rounded",
    GOOD + "2,done\n": r"b\.csv, line 3, .* has 2 cells",
    "Bad Gateway\n": r"b\.csv, line 1: lacks the column id",
    "id,created_at\n": r"b\.csv, line 1: lacks the column state",
    "id,ID,state,created_at\n": r"b\.csv, line 1: two headings",
    "id,job_id,state,created_at\n": r"which column is work_id: job_id or id\?",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_in_one_part_refuses_the_source_and_is_placed(here, load, text):
    here("parts/a.csv", GOOD)
    here("parts/b.csv", text)
    with pytest.raises(WorkauditError, match=FAULTS[text]):
        load("jobs: parts")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("jobs: absent.csv", "does not exist"),
        ("jobs: 'x/*.csv'", "matches no file"),
        ("jobs: empty.csv", "is empty"),
        ("jobs: a.csv, columns: {status: stat}", 'a.csv has no column "stat". Did you mean state?'),
    ],
)
def test_what_is_not_there_is_named(here, load, source, said):
    here("a.csv", GOOD)
    here("empty.csv", "")
    with pytest.raises(WorkauditError, match=said):
        load(source)


def test_tables_at_a_url_are_read_without_their_payloads(here, load, postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(f"""
            create type state as enum ('done');
            create schema app;
            create table app."Jobs" as
                select 9007199254740993 as id, 'done'::state as state, timestamptz '{NOON}' as "createdAt",
                    '{{"who": "acme"}}'::jsonb as meta, 'secret' as payload;
            create table orders as select 7 as job_id, '{NOON}'::text as created_at, 'soon' as due;
            create role {(role := postgres_url.rpartition("/")[2])} login;
            grant usage on schema app to {role}; grant select on app."Jobs", orders to {role}""")
    url = postgres_url.replace("postgres@", f"{role}:hunter2@")
    source = f"jobs: '{url}', table: app.Jobs, columns: {{who: meta.who}}, accepted: {{table: orders}}"
    sql = "select *, (select work_id from {promises}) as promised from {rows}"
    row = {"work_id": "9007199254740993", "status": "done", "accepted_at": NOON, "who": "acme", "promised": "7"}
    assert load(source, sql, ["who"]) == [row]
    assert b"secret" not in Path("workaudit.duckdb").read_bytes()

    with psycopg.connect(postgres_url) as db:
        db.execute('alter table app."Jobs" enable row level security')
    for mapping, said in {
        f"jobs: '{url}', table: app.Jobs": "row-level security",
        f"jobs: '{url}', table: jobs": "Did you mean app.Jobs?",
        f"jobs: '{url}', table: 'orders; drop table orders'": "has no table",
        f"jobs: '{url}', table: orders, columns: {{status: due, accepted_at: due}}": 'column due: "soon" is not a time',
        f"jobs: '{url}x', table: jobs": "does not exist",
    }.items():
        with pytest.raises(WorkauditError, match=said) as raised:
            load(mapping)
        assert "hunter2" not in str(raised.value)
