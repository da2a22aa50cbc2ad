"""The page doubts a source long before its timeout pages anybody."""

import threading

from live_queues.base import wait_for
from workaudit import Recorder
from workaudit.audit.fetching import fetch
from workaudit.cli.watched import config_to_watch
from workaudit.watch import readers


def test_a_source_is_late_before_it_is_unread(tmp_path, monkeypatch):
    (store := tmp_path / "events").mkdir()
    monkeypatch.setattr(readers, "is_fetched", lambda _: True)
    reading = readers.Readers(config_to_watch(("events", str(store)), "mail"), [], tmp_path / "scratch", timeout=600)
    answers = threading.Event()
    monkeypatch.setattr(readers, "LATE_SECONDS", 0)
    monkeypatch.setattr(readers, "fetch", lambda *_, **__: answers.wait(120) and None)
    answers.set()
    reading.read(120)
    assert reading.late() == []

    answers.clear()
    assert not reading.read(0).unread
    wait_for(lambda: reading.late() == ["mail"], 120)
    answers.set()
    wait_for(lambda: not reading.late(), 120)


def test_a_whole_store_that_came_late_is_not_read_again_before_its_audit(tmp_path, monkeypatch):
    Recorder(tmp_path / "events").published("job")
    config, answers, asked = config_to_watch(("events", str(tmp_path / "events")), "mail"), threading.Event(), []
    monkeypatch.setattr(readers, "fetch", lambda *given: asked.append(answers.wait(120)) or fetch(*given))
    reading = readers.Readers(config, [], tmp_path / "scratch", timeout=600)
    assert reading.read(0).starting == {"mail"}
    answers.set()
    reading.finish(120)
    assert (reading.read(120).fetched.keys(), len(asked)) == ({"mail"}, 1)
    assert (reading.read(120).fetched.keys(), len(asked)) == ({"mail"}, 2)
