"""A watch that starts with an empty cache goes on from where the last one was in a recorder's store."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from workaudit.cli.watched import config_to_watch
from workaudit.collect.recorded import log
from workaudit.record.event import Event, as_lines
from workaudit.record.stores import store_at
from workaudit.watch.loop import Watch
from workaudit.watch.settings import Settings

DONE = "accepted enqueued started completed"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_a_new_host_reads_only_what_came_after_the_kept_place(engine, request, tmp_path, monkeypatch):
    site, store = request.getfixturevalue(engine), store_at(tmp_path / "events")
    config = config_to_watch(("events", store.name), "shop")

    def write(work_id, events, minutes_ago):
        at = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        rows = (Event(one, at + timedelta(milliseconds=place), work_id) for place, one in enumerate(events.split()))
        store.append(as_lines(list(rows)))

    def on_a_new_host():
        shutil.rmtree(log._cache_of(store), ignore_errors=True)
        return Watch(site.location, config, Settings(every=600, timeout=600, listen=None), {})

    def cycle(watch):
        watch.cycle()
        assert not watch.health.failures
        reading = watch._readers._readers["shop"].last.fetched.log
        return bool(reading.since), {group.key.verdict: group.open for group in watch.health.state.groups}

    monkeypatch.chdir(tmp_path)
    for work_id in ("once", "twice"):
        write(work_id, DONE, 60)
    write("dies", "accepted enqueued", 1)
    with (first := on_a_new_host()).started():
        assert cycle(first) == (False, {})
        # Too soon for another place to be kept, so the next host is given these rows again.
        write("seen by both", DONE, 0.6)
        assert cycle(first) == (True, {})
    write("twice", "started completed", 0.5)
    write("dies", "started abandoned", 0.5)
    found = {"DUPLICATE_STATE": 1, "MISSING": 1}
    with (second := on_a_new_host()).started():
        assert cycle(second) == (True, found)

    # A place says nothing of a history that has never seen the rows before it.
    if engine == "duck":
        site.location.file.unlink()
        with (third := on_a_new_host()).started():
            assert cycle(third) == (False, found)
