"""A password reaches no message, path or stored file, whichever argument it came in."""

import os
import socket
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from harness import workaudit, write_snapshot
from workaudit.warehouse import Location, open_warehouse

SECRET = "s3cr3t"
URL = f"postgresql://app:{SECRET}@127.0.0.1:1/jobs"


def assert_nowhere(result, *folders):
    assert SECRET not in result.out + result.err
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        assert SECRET not in path.name
        assert path.is_dir() or SECRET.encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    "arguments",
    [
        [URL],
        ["audit", URL],
        ["audit", "s", URL],
        ["audit", "s", f"app:{SECRET}@localhost/jobs"],
        ["audit", "s", f"postgresql://app:two '{SECRET}' words@localhost"],
        ["audit", "s", f"redis://:a@b/{SECRET}@localhost"],
        ["audit", "s", f"host=localhost password='a {SECRET}'"],
        ["audit", "s", "--source", URL],
        ["audit", "s", "--cutoff", URL],
        ["audit", "s", "--max-age", URL],
        ["audit", "s", "--target", URL],
        ["audit", "s", "--vars", f"{{anything: '{URL}'}}"],
        ["audit", "s", "--warehouse", URL.replace("postgresql", "mysql")],
        ["audit", "s", "--warehouse", URL.removeprefix("postgresql://")],
        ["audit", "s", "--warehouse", f"host=localhost password={SECRET}"],
        ["audit", "s", "--warehouse", f"postgresql://app:a/{SECRET}@127.0.0.1:1/jobs"],
        ["audit", "s", "--warehouse", f"postgresql://app:a?{SECRET}@127.0.0.1:1/jobs"],
        ["audit", "s", "--warehouse", f"postgresql://app:a@{SECRET}@127.0.0.1:1/jobs"],
        ["effects", URL],
        ["report", "--out", URL],
        ["collect", "pgqueuer", URL, URL],
        ["collect", "rq", "redis://127.0.0.1:1", "--out", URL],
        ["collect", URL],
    ],
    ids=lambda arguments: " ".join(arguments).replace(SECRET, "x"),
)
def test_a_password_in_the_wrong_place(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    write_snapshot(tmp_path, "s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = workaudit(*(text.replace("0.1:1", f"0.1:{closed.getsockname()[1]}") for text in arguments))
    assert refused.code == 2
    assert "Traceback" not in refused.err
    assert_nowhere(refused, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


def test_a_password_that_a_profile_gets_wrong(pg, tmp_path):
    profile = pg.folder / "profiles.yml"
    profile.write_text(profile.read_text().replace("password: ''", f"password: [{SECRET}]"))
    refused = pg.run("load", write_snapshot(tmp_path, "s"))
    assert (refused.code, "password has the wrong type" in refused.err) == (2, True), refused.err
    assert_nowhere(refused)


@pytest.mark.slow
def test_a_postgres_url_is_a_warehouse(postgres_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    password, database = f"{SECRET} {{{{ 1 / 0 }}}} @%", postgres_url.rpartition("/")[2]
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"create role {database} login password '{password}'")
        server.execute(f"grant create on database {database} to {database}")
        [(rules,)] = server.execute("show hba_file")
        Path(rules).write_text(f"host all {database} 127.0.0.1/32 scram-sha-256\n{Path(rules).read_text()}")
        server.execute("select pg_reload_conf(), pg_sleep(0.2)")
    url = postgres_url.replace("postgres@", f"{database}:{quote(password, safe='')}@") + "?sslmode=disable&schema=mine"
    before = dict(os.environ)

    audit = workaudit("audit", write_snapshot(tmp_path, "s", missing=["lost"]), "--warehouse", url)
    assert (audit.code, "lost" in audit.out) == (1, True), audit.err
    assert {
        name: value for name, value in os.environ.items() if name.startswith(("PG", "WORKAUDIT", "DBT_E"))
    }.items() <= before.items()
    with psycopg.connect(postgres_url) as server:
        assert server.execute("select work_id from mine.workaudit__findings").fetchall() == [("lost",)]

    monkeypatch.setenv("WORKAUDIT_WAREHOUSE", url.replace("postgresql", "postgresql+psycopg"))
    explained = workaudit("explain", "lost")
    assert "MISSING" in explained.out, explained.err
    wrong = workaudit("explain", "lost", "--warehouse", url.replace(SECRET, SECRET * 2))
    assert (wrong.code, "password authentication failed" in wrong.err) == (2, True)
    for result in (audit, explained, wrong):
        assert_nowhere(result, tmp_path, os.environ["XDG_CACHE_HOME"])
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


def test_a_warehouse_url_does_not_steer_a_source_that_connects_meanwhile(postgres_url):
    with open_warehouse(Location(url=f"{postgres_url}?sslmode=disable")) as warehouse:
        assert [name for name in warehouse.target.environment if name.startswith("PG")] == ["PGOPTIONS"]
