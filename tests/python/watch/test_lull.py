"""Which cycles go without an audit."""

from datetime import UTC, datetime, timedelta

import pytest

from live_queues.on_rq import LiveRQ
from workaudit import Recorder
from workaudit.cli.watched import config_to_watch
from workaudit.collect.recorded import log
from workaudit.watch import lull
from workaudit.watch.loop import Watch
from workaudit.watch.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _however_slow_the_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lull, "MOST_SECONDS", 86_400)
    monkeypatch.setattr(log, "LATE", timedelta(0))


def watching(site, *source):
    config = config_to_watch(source, "shop").model_copy(update={"max_age": 86_400})
    return Watch(site.location, config, Settings(every=600, timeout=600, listen=None), {})


def audited(watch, cycles):
    def cycle():
        before = watch.health.audited_at
        watch.cycle(may_rest=True)
        assert not watch.health.failures
        return watch.health.audited_at != before

    return [cycle() for _ in range(cycles)]


def test_an_idle_queue_is_audited_every_fourth_cycle_and_a_purge_at_once(duck, redis_url):
    watch = watching(duck, "rq", redis_url)
    with LiveRQ(redis_url) as queue, watch.started():
        queue.submit()
        assert audited(watch, 6) == [True, False, False, False, True, False]
        queue.redis.delete(queue.queue.key)
        assert audited(watch, 2) == [True, True]


def test_no_audit_is_put_off_while_a_lease_or_a_deadline_runs(duck, tmp_path):
    recorder = Recorder(tmp_path / "events", lease=3600)
    recorder.published("job")
    watch = watching(duck, "events", str(tmp_path / "events"))
    with watch.started():
        assert audited(watch, 3) == [True, True, False]
        recorder._serve("idle", tuple)
        assert audited(watch, 1) == [False]
        with recorder.running("job"):
            assert audited(watch, 3) == [True] * 3
        recorder.published("due", due_at=datetime.now(UTC) + timedelta(hours=1))
        assert audited(watch, 3) == [True] * 3
