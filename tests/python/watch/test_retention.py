"""What trimming removes, and what it must leave."""

import shutil

import pytest
from redis import Redis
from rq.job import Job

from harness import at, cut, workaudit, write_evidence
from live_queues.on_rq import LiveRQ
from workaudit.audit import forgetting
from workaudit.cli.watched import config_to_watch
from workaudit.warehouse import open_warehouse
from workaudit.watch import retention
from workaudit.watch.loop import Watch
from workaudit.watch.settings import Settings

HOUR = 3600


def write(root, hour, *, done=(), queued=(), lost=()):
    """An id is its task and the hour of its acceptance. `failed-0` stays listed, as a failed job does."""
    done = ["failed-0", *done]
    accepted_at = {name: at(int(name.split("-")[1]) * HOUR - 60) for name in (*done, *queued, *lost)}
    write_evidence(
        root / f"h{hour}",
        [cut(f"h{hour}", hour * HOUR)],
        accepted=[{"work_id": k, "accepted_at": time, "task": k.split("-")[0]} for k, time in accepted_at.items()],
        queued=[{"work_id": name} for name in queued],
        terminal=[{"work_id": name, "outcome": "completed", "recorded_at": accepted_at[name]} for name in done],
    )


@pytest.mark.parametrize("engine", ["duck", pytest.param("pg", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_incidents_and_daily_figures_outlast_their_snapshots(engine, request, tmp_path):
    site, root = request.getfixturevalue(engine), tmp_path / "e"

    def kept_for_good():
        return site.table("workaudit__incidents"), site.table("workaudit__daily")

    write(root, 0, done=["mail-0"])
    write(root, 1, done=["mail-1"], queued=["slow-1", "open-1"], lost=["back-1", "gone-1"])
    write(root, 2, done=["mail-1", "mail-2", "slow-1", "back-1"], queued=["open-1"], lost=["gone-1"])
    write(root, 30, done=["mail-30"], queued=["open-1"])
    write(root, 31, done=["mail-31"], queued=["open-1"])
    site.audit(root, expect=1)
    before = kept_for_good()
    assert site.rows("select sum(accepted) as a, sum(lost) as b, sum(recovered) as c from {workaudit__daily}") == [
        (10, 1, 1)
    ]

    with open_warehouse(site.location) as warehouse:
        forgetting.trim(warehouse, {"default": at(HOUR), "it's another": at(0)}, at(40 * HOUR))
    assert site.rows("select snapshot_id from {workaudit__snapshots} order by 1") == [("h0",), ("h31",)]
    endings = "select work_id from {hist_workaudit__endings} order by 1"
    assert site.rows(endings) == [("back-1",), ("failed-0",), ("mail-0",), ("mail-31",)]
    assert kept_for_good() == before
    assert "MISSING" in site.run("explain", "gone-1").out

    # A forgotten id is listed again, and must not be counted again, now or by the next prune.
    shutil.rmtree(root)
    write(root, 32, done=["mail-2"], queued=["open-1"])
    write(root, 33, queued=["open-1"])
    site.audit(root, expect=1)
    assert kept_for_good() == before
    assert site.run("prune", "--older-than=1d").code == 0
    assert site.rows(endings) == [("back-1",), ("failed-0",)]
    assert kept_for_good() == before


@pytest.mark.slow
def test_a_watch_deletes_only_what_it_wrote(pg, redis_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retention, "CUTS_KEPT", 1)
    LiveRQ(redis_url).submit()
    theirs = tmp_path / "collected" / "mail"
    assert workaudit("collect", "rq", redis_url, "--source=mail", "--once", "--out", theirs).code == 0
    pg.audit(theirs, expect=0)
    [their_cut] = theirs.glob("[!.]*")

    watch = Watch(pg.location, config_to_watch(("rq", redis_url), "mail"), Settings(600, None, keep=0.001), {})
    with watch.started():
        for _ in range(3):
            watch.cycle()
    assert not watch.health.problems
    [its_cut] = theirs.glob(".watch-*/[!.]*")
    kept = [name for (name,) in pg.rows("select snapshot_id from {workaudit__snapshots} order by cutoff_at")]
    assert kept == [their_cut.name, its_cut.name]
    assert their_cut.is_dir()


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["empty", "absent"])
def test_a_cut_that_lacks_a_ledger_is_kept_until_a_person_removes_it(damage, duck, redis_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retention, "CUTS_KEPT", 1)
    LiveRQ(redis_url).submit()
    (tmp_path / "workaudit.yml").write_text(f"sources: {{mail: {{rq: '{redis_url}', once: true}}}}")
    watch = Watch(duck.location, config_to_watch((), None), Settings(600, None, keep=0.001), {})
    [own] = (source.out for source in watch._config.sources.values())
    assert workaudit("collect", "rq", redis_url, "--source=mail", "--once", "--out", own).code == 0
    [ledger] = own.glob("[!.]*/queued.parquet")
    ledger.write_bytes(b"") if damage == "empty" else ledger.unlink()
    with watch.started():
        watch.cycle()
        assert ledger.parent.name in watch.health.problems["cleaning"].detail
        shutil.rmtree(ledger.parent)
        watch.cycle()
    assert not watch.health.problems


@pytest.mark.slow
def test_a_cut_that_cannot_be_read_outlasts_keep_and_is_judged_once_mended(duck, redis_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retention, "CUTS_KEPT", 1)
    queue = LiveRQ(redis_url)
    queue.submit()
    watch = Watch(duck.location, config_to_watch(("rq", redis_url), "mail"), Settings(600, None, keep=0.001), {})
    with watch.started():
        watch.cycle()
        [own] = tmp_path.glob("collected/mail/.watch-*")
        seen_once = queue.submit()
        assert workaudit("collect", "rq", redis_url, "--source=mail", "--once", "--out", own).code == 0
        ledger = max(own.glob("[!.]*")) / "queued.parquet"
        whole = ledger.read_bytes()
        ledger.write_bytes(whole[:-20])
        with Redis.from_url(redis_url) as redis:
            Job.fetch(seen_once, redis).delete()

        for _ in range(2):
            watch._retention._next_trim = 0
            watch.cycle()
        assert [row["status"] for row in watch.health.state.sources] == ["unverifiable"]
        assert ledger.parent.name in watch.health.problems["cleaning"].detail
        assert len(list(own.glob("[!.]*"))) == 2

        ledger.write_bytes(whole)
        watch.cycle()
    assert not watch.health.problems
    assert not ledger.exists()
    assert duck.rows("select work_id from {workaudit__incidents} where closed_at is null") == [(seen_once,)]
