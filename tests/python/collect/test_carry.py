"""The chain of snapshots, on a model queue with a clock of its own."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workaudit.collect import snapshot
from workaudit.collect.reading import Reading, horizon
from workaudit.collect.run import Collection
from workaudit.collect.snapshot import Cut
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL

KEPT = timedelta(seconds=100)


class ModelQueue:
    """One row for each job, which is pruned 100 s after the job finishes."""

    def __init__(self, out):
        self.out, self.now = out, datetime(2026, 1, 1, tzinfo=UTC)
        self.accepted, self.open, self.finished = {}, set(), {}

    def accept(self, name):
        self.accepted[name] = self.now
        self.open.add(name)

    def finish(self, name):
        self.open.remove(name)
        self.finished[name] = self.now

    def cut(self, after_seconds, source="model"):
        self.now += timedelta(seconds=after_seconds)
        ((self.folder, self.stated),) = Collection(self._read, self.out, source).cuts()

    def _read(self, folder):
        kept = {name: at for name, at in self.finished.items() if at + KEPT > self.now}
        folder.write_rows(ACCEPTED, ({"work_id": n, "accepted_at": self.accepted[n]} for n in [*self.open, *kept]))
        folder.write_rows(QUEUED, ({"work_id": name} for name in self.open))
        folder.write_rows(LEASED, [])
        folder.write_rows(TERMINAL, ({"work_id": n, "outcome": "completed", "recorded_at": kept[n]} for n in kept))
        return Reading(Cut(self.now, terminal_complete_since=horizon(self.now, KEPT.total_seconds())), {"MISSING"})

    def rows(self, ledger):
        return pq.ParquetFile(self.folder.path / f"{ledger}.parquet").read().to_pylist()

    def owed(self):
        """Accepted ids in no bucket: those that the evidence says were not pruned, and the others."""
        since, terminal = self.stated.terminal_complete_since, self.rows("terminal")
        placed = self.open | {row["work_id"] for row in terminal if row["outcome"]}
        absent = {row["work_id"] for row in self.rows("accepted")} - placed
        unsure = {name for name in absent if self.accepted[name] < since}
        unsure |= {row["work_id"] for row in terminal if not row["outcome"]}
        return absent - unsure, unsure


STEP = st.tuples(st.lists(st.sampled_from(["finish", "lose", "wait"]), max_size=4), st.sampled_from([1, 60, 150]))


@settings(max_examples=15)
@given(st.lists(STEP, min_size=3, max_size=5))
def test_lost_work_stays_owed_and_finished_work_is_never_called_lost(steps):
    with tempfile.TemporaryDirectory() as out:
        queue, lost, unsure = ModelQueue(Path(out)), set(), set()
        for number, (fates, gap) in enumerate(steps):
            for name, fate in zip(sorted(queue.open, reverse=True), fates, strict=False):
                if fate == "finish":
                    queue.finish(name)
                elif fate == "lose":
                    queue.open.remove(name)
                if fate != "wait" and gap > 100:
                    unsure.add(name)
                elif fate == "lose":
                    lost.add(name)
            for letter in "abc":
                queue.accept(f"{number}{letter}")
            queue.cut(gap)
            assert queue.owed() == (lost, unsure)


def test_only_lost_work_is_carried_for_ever(tmp_path):
    queue = ModelQueue(tmp_path / "a [strange] folder's name*")
    for name in ("lost", "finished", "unsure"):
        queue.accept(name)
    queue.cut(1)
    queue.open.remove("lost")
    queue.finish("finished")
    queue.cut(1)
    queue.finish("unsure")
    queue.cut(3600)
    assert {row["work_id"] for row in queue.rows("accepted")} == {"lost", "finished", "unsure"}
    queue.cut(25 * 3600)
    assert [row["work_id"] for row in queue.rows("accepted")] == ["lost"]
    assert queue.owed() == ({"lost"}, set())


def test_sources_with_like_names_are_kept_apart(tmp_path):
    queue = ModelQueue(tmp_path)
    queue.accept("1")
    queue.cut(1, source="a/b")
    queue.open.clear()
    queue.cut(1, source="a:b")
    assert queue.rows("accepted") == []


@pytest.mark.parametrize("relation", ["snapshots", "accepted", "terminal", "absent"])
def test_a_damaged_previous_snapshot_is_not_skipped(tmp_path, relation):
    queue = ModelQueue(tmp_path)
    queue.cut(1)
    (queue.folder.path / f"{relation}.parquet").write_text("damaged")
    with pytest.raises(WorkauditError, match="cannot carry evidence over"):
        queue.cut(1)
    assert list(tmp_path.iterdir()) == [queue.folder.path]


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    queue = ModelQueue(tmp_path)
    with monkeypatch.context() as later_release:
        later_release.setattr(snapshot, "FORMAT_VERSION", 99)
        queue.cut(1)
    with pytest.raises(WorkauditError, match="newer workaudit"):
        queue.cut(1)


def test_a_clock_that_went_back_is_refused(tmp_path):
    queue = ModelQueue(tmp_path)
    queue.cut(1)
    with pytest.raises(WorkauditError, match="Check the clock"):
        queue.cut(-1)
