"""Stores that are absent, misnamed, newer, restarted or full."""

import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import local_servers
from workaudit import Guard, StoreUnavailable, WorkauditError


def echo(guard, effects):
    return guard.idempotent(key=["n"], name="echo")(lambda n: effects.append(n) or n)


def test_an_unreachable_store_runs_nothing_and_shows_no_password(tmp_path, effects):
    (tmp_path / "notes.txt").write_text("not a database, and long enough to have a header")
    down = f"postgresql://me:hunter2@127.0.0.1:{local_servers.free_port()}/db?password=hunter2"
    for place in (tmp_path / "absent" / "guard.db", tmp_path / "notes.txt", down):
        guard = Guard(place)
        with pytest.raises(StoreUnavailable) as refusal:
            echo(guard, effects)(1)
        assert "hunter2" not in f"{refusal.value} {guard!r}"
    assert effects == []


@pytest.mark.parametrize(
    "place",
    [
        *("", ":memory:", "sqlite:///:memory:", "sqlite://guard.db", "sqlite:guard.db"),
        "postgresql+psycopg://me:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
        "postgresql://me:a@hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/a@127.0.0.1/db",
        "postgresql://me:hunter2%@127.0.0.1/db",
    ],
)
def test_a_place_that_is_no_store_is_refused_at_once(place):
    with pytest.raises(WorkauditError) as refusal:
        Guard(place)
    assert "hunter2" not in str(refusal.value)


def test_a_relative_path_is_fixed_at_the_start_and_the_file_is_private(tmp_path, monkeypatch, effects):
    monkeypatch.chdir(tmp_path)
    with Guard("sqlite:///a b?#%.db") as guard:
        monkeypatch.chdir(tmp_path.parent)
        echo(guard, effects)(1)
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == {f"a b?#%.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm")}


def test_a_guard_for_tests_needs_no_file_and_shares_nothing(tmp_path, monkeypatch, effects):
    monkeypatch.chdir(tmp_path)
    for guard in (Guard.in_memory(), Guard.in_memory()):
        with guard, ThreadPoolExecutor(4) as pool:
            assert list(pool.map(echo(guard, effects), [1] * 8)) == [1] * 8
        assert echo(guard, effects)(1) == 1
    assert (effects, list(tmp_path.iterdir())) == ([1, 1], [])


def test_a_newer_store_is_refused(guard, url, sql, effects, command):
    echo(guard, effects)(1)
    sql("update workaudit_guard_store set format_version = 4")
    with pytest.raises(StoreUnavailable, match="Upgrade workaudit"):
        echo(Guard(url), effects)(2)
    assert command("guard", "list", url)[0] == 2


def test_a_store_written_by_the_first_release_replays(tmp_path):
    import sqlite3

    connection = sqlite3.connect(tmp_path / "old.db")
    connection.executescript(Path(__file__).with_name("store_v1.sql").read_text())
    connection.close()
    with Guard(tmp_path / "old.db") as guard:
        charge = guard.idempotent(key=["invoice_id"], name="charge")(lambda invoice_id, amount: "ran again")
        assert charge("inv-7", 500) == ("r-1", 500)


def test_a_store_that_vanishes_is_not_made_anew(guard, sql, effects):
    tool = echo(guard, effects)
    tool(1)
    guard.close()
    sql("drop table workaudit_guard_attempts")
    sql("drop table workaudit_guard_store")
    with pytest.raises(StoreUnavailable, match="no guard tables"):
        tool(1)
    assert effects == [1]


def test_an_outcome_that_the_store_missed_is_written_when_it_is_back(url, sql, listed, wait_until):
    with Guard(url, lease=0.06) as guard:

        @guard.idempotent(key=["n"])
        def tool(n):
            sql("alter table workaudit_guard_attempts rename to away")
            return "done"

        assert tool(1) == "done"
        sql("alter table away rename to workaudit_guard_attempts")
        wait_until(lambda: listed("completed"))
        assert tool(1) == "done"


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_connections_that_the_server_ended_are_replaced(guard, sql):
    @guard.idempotent(key=["n"])
    def tool(n):
        others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        return sql(f"select count(pg_terminate_backend(pid, 30000)) from {others}")[0][0]

    assert tool(1) == tool(1) >= 1


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_server_that_commits_lazily_is_overruled(url, sql, effects):
    sql(f"alter database {url.rpartition('/')[2]} set synchronous_commit = off")
    with Guard(url) as guard:
        echo(guard, effects)(1)
        sql("alter table workaudit_guard_attempts add mode text default current_setting('synchronous_commit')")
        echo(guard, effects)(2)
    assert sql("select mode from workaudit_guard_attempts where label = 'n=2'") == [("on",)]
