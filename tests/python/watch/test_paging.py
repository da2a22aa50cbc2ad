"""Pages that open and close, on mocks of PagerDuty and Opsgenie, and what a message says."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from prometheus_client import generate_latest

from harness import at, cut, write_csv, write_evidence, write_snapshot
from workaudit.cli.watched import config_to_watch
from workaudit.warehouse import open_warehouse
from workaudit.watch import metrics, news, state
from workaudit.watch.health import Health
from workaudit.watch.home import Folder
from workaudit.watch.loop import Watch
from workaudit.watch.news import Problem
from workaudit.watch.notifier import Notifier
from workaudit.watch.settings import Settings
from workaudit.watch.state import MANY_TASKS, MOST_TASKS, Group, Incidents, Kept, Key, State

PAGE = "https://ops.example.com/"


class NoDetails:
    def __getattr__(self, _):
        return lambda *_: []


def state_of(*groups, status="failing", doubt=None, source="shop"):
    row = {"source": source, "status": status, "doubt": doubt, "reason": None}
    row |= {"is_stale": False, "doubt_detail": None, "last_verified_at": at(0)}
    standing = Kept([Group(Key(source, verdict, task), 1, 0, at(0), at(0)) for verdict, task in groups])
    return State([row], standing, [], Kept([]), [], [])


def tell(url, folder, current):
    """As a new process would."""
    notifier = Notifier([url], Folder(folder), PAGE)
    notifier.audited(current, NoDetails())
    notifier.flush()
    assert not notifier.problems


def test_a_storm_opens_a_page_for_each_group_and_each_closes_alone(pager, tmp_path):
    groups = [("MISSING", f"{n:02}{'x' * 300}") for n in range(20)] + [("A_NEW_VERDICT", "")]
    for _ in range(2):
        tell(pager.url, tmp_path, state_of(*groups))
    assert len(pager.pages) == len(pager.open_titles) == 21
    tell(pager.url, tmp_path, state_of(*groups[19:]))
    assert [title[:26] for title in pager.open_titles] == ["1 A_NEW_VERDICT in shop", "1 MISSING in shop, task 19"]
    tell(pager.url, tmp_path, state_of(status="ok"))
    assert (len(pager.pages), pager.open_titles) == (21, [])


@pytest.mark.parametrize("own_key", ["", "?dedup=ours&alias=ours&action=map"])
def test_two_jobs_on_one_pager_close_only_their_own_pages(pager, own_key, tmp_path):
    for job in ("staging", "production"):
        tell(pager.url + own_key, tmp_path / job, state_of(("MISSING", "a"), ("MISSING", "b")))
    tell(pager.url + own_key, tmp_path / "staging", state_of(("MISSING", "b")))
    assert [page.is_open for page in pager.pages] == [False, True, True, True]


def test_no_page_is_left_behind_when_tasks_become_too_many_to_list(pager, tmp_path):
    tell(pager.url, tmp_path, state_of(("MISSING", "a")))
    tell(pager.url, tmp_path, state_of(("MISSING", MANY_TASKS)))
    tell(pager.url, tmp_path, state_of(*(("MISSING", f"t{n}") for n in range(MOST_TASKS))))
    assert pager.open_titles == ["1 MISSING in shop, (many tasks)", "1 MISSING in shop, task a"]
    tell(pager.url, tmp_path, state_of(status="ok"))
    assert (len(pager.pages), pager.open_titles) == (2, [])


def test_a_source_that_returns_with_ids_in_doubt_gets_no_all_clear(pager, hook, tmp_path):
    def after(current):
        for url in (pager.url, hook.url):
            tell(url, tmp_path, current)
        return [(message["title"], message["type"]) for message in hook.take()]

    down = "shop cannot be verified (untrusted_server)"
    assert after(state_of(status="unverifiable", doubt="untrusted_server")) == [(down, "warning")]
    assert after(state_of(("UNVERIFIABLE", ""), status="unverifiable")) == [("1 UNVERIFIABLE in shop", "warning")]
    assert after(state_of(("UNVERIFIABLE", ""), ("MISSING", ""))) == [("1 MISSING in shop", "failure")]
    assert down in pager.open_titles
    assert ("shop can be read again, and is failing", "info") in after(state_of(("MISSING", "")))
    assert pager.open_titles == ["1 MISSING in shop"]
    # Nor does a source that leaves the job close its page.
    after(state_of(status="ok", source="other"))
    assert pager.open_titles == ["1 MISSING in shop"]


def test_the_longest_problem_fits(pager, tmp_path):
    notifier = Notifier([pager.url], Folder(tmp_path), None)
    notifier.has({"audit": Problem("t" * 2000, "<" * 50_000)}.copy)
    notifier.flush()
    assert len(pager.open_titles) == 1


def write(root, seconds, lost):
    ids = {**{f"j{n}": "send mail" for n in range(11)}, "r": "report"}
    folder = write_evidence(
        root / f"s{seconds}",
        [cut(f"s{seconds}", seconds, source="shop")],
        queued=[{"work_id": name, "enqueued_at": at(0)} for name in ids if name not in lost],
    )
    accepted = [{"work_id": k, "accepted_at": at(-9), "task": task, "order_id": f"o-{k}"} for k, task in ids.items()]
    write_csv(folder / "accepted.csv", list(accepted[0]), accepted)


@pytest.mark.slow
def test_new_losses_reach_their_page_and_its_end_closes_it(pager, duck, tmp_path):
    config = {"sources": {"shop": {"evidence": "e"}}, "labels": "order_id", "notify": pager.url, "watch": {"url": PAGE}}
    (path := tmp_path / "workaudit.yml").write_text(yaml.safe_dump(config))
    for seconds, lost in enumerate([["r", "j0", "j1", "j2"], ["r", *(f"j{n}" for n in range(11))], ["r"]]):
        write(tmp_path / "e", seconds, lost)
        duck.audit(path, expect=1)
    mail, _ = pager.pages
    assert mail.title == "3 MISSING in shop, task send mail"
    assert "Ids: j0 (order_id=o-j0), j1" in mail.text
    link = mail.request["links"][0]["href"] if "links" in mail.request else mail.text.splitlines()[-1]
    assert parse_qs(urlsplit(link).query) == {"source": ["shop"], "verdict": ["MISSING"], "task": ["send mail"]}
    [growth] = mail.updates
    assert "8 of them since the last message" in growth
    assert "Ids: j3 (order_id=o-j3), j4" in growth
    assert pager.open_titles == ["1 MISSING in shop, task report"]


@pytest.mark.parametrize("engine", ["duck", "pg"])
@pytest.mark.slow
def test_stuck_work_is_a_warning_and_failed_work_only_a_metric(engine, request, hook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site, old = request.getfixturevalue(engine), at(-7200)

    def audit(seconds, **ledgers):
        accepted = [{"work_id": name, "accepted_at": old, "queue": "q1"} for name in ("waits", "hangs", "fails")]
        write_evidence(tmp_path / "e" / str(seconds), [cut(f"s{seconds}", seconds)], accepted=accepted, **ledgers)
        site.audit(tmp_path / "e", "--notify", hook.url, expect=0)
        return {message["title"].partition(",")[0]: message for message in hook.take()}

    failed = {"work_id": "fails", "outcome": "failed", "recorded_at": old}
    told = audit(
        0,
        queued=[{"work_id": "waits", "enqueued_at": old}],
        leased=[{"work_id": "hangs", "leased_at": old, "lease_expires_at": at(600)}],
        terminal=[failed],
    )
    assert told.keys() == {"Warning: 1 starved in default", "Warning: 1 overdue in default"}
    assert {message["type"] for message in told.values()} == {"warning"}
    assert "Ids: waits\n" in told["Warning: 1 starved in default"]["message"]
    with open_warehouse(site.location, read_only=True) as warehouse:
        health = Health(10, Incidents(warehouse, has_calls=False).state())
    series = generate_latest(metrics.registry_of(health, Notifier([], Folder(tmp_path), None), list)).decode()
    assert 'workaudit_warnings{attention="starved",queue="q1",source="default"} 1.0' in series
    assert 'workaudit_oldest_work_seconds{bucket="queued",queue="q1",source="default"} 7200.0' in series
    assert 'workaudit_unsuccessful_work{outcome="failed",source="default"} 1.0' in series

    done = [{"work_id": name, "outcome": "completed", "recorded_at": at(5)} for name in ("waits", "hangs")]
    assert audit(10, terminal=[failed, *done]).keys() == {
        "No longer starved in default",
        "No longer overdue in default",
    }


def test_a_message_names_the_worker_and_the_release_that_most_ids_share(duck):
    ids = "select range as n, 'j' || range as work_id from range(10)"
    columns = f"""work_id, 'shop' as source, 'MISSING' as verdict, 'open' as state, '' as task, 'no_claim' as reason,
        now() as confirmed_at, null as closed_at, '{json.dumps({"order": "@here"})}' as labels"""
    duck.execute(
        "create table {workaudit__last_run} as select 'shop' as source",
        f"""create table {{workaudit__incidents}} as
            select {columns}, if(n < 8, 'web-1:71', null) as worker_id, 'r' || n % 2 as release from ({ids})""",
    )
    group = Group(Key("shop", "MISSING", ""), 10, 0, at(0), at(0))
    current = State([], Kept([group]), [], Kept([]), [], [])
    with open_warehouse(duck.location) as warehouse:
        [concern] = news.of_audit(current, Incidents(warehouse, has_calls=False), None, (), ())[0].concerns
        text = concern.describe(None)
        assert "\nWorker: web-1:71, for 8 of 10\n" in text
        assert "Release" not in text
        assert r"j0 (order=\x40here)" in text
        warehouse.fetch("update workaudit__incidents set release = 'r1' where work_id = 'j0'")
        [concern] = news.of_audit(current, Incidents(warehouse, has_calls=False), None, (), ())[0].concerns
        assert "\nRelease: r1, for 6 of 10\n" in concern.describe(None)


@pytest.mark.slow
def test_a_missed_deadline_pages_until_the_work_ends_and_an_unserved_queue_warns_once(pager, duck, tmp_path):
    log = [
        {"event": "heartbeat", "worker_id": "web-1", "queue": "mail", "lease_expires_at": at(9000)},
        *({"event": event, "work_id": "hung", "task": "send", "queue": "mail"} for event in ("accepted", "enqueued")),
        *({"event": event, "work_id": "idle", "task": "crop", "queue": "bulk"} for event in ("accepted", "enqueued")),
        *({"event": event, "work_id": "odd"} for event in ("accepted", "enqueued", "started", "stalled", "completed")),
        {"event": "started", "work_id": "hung", "worker_id": "web-1", "release": "1.4", "lease_expires_at": at(9000)},
    ]
    log = [row | {"occurred_at": at(second)} for second, row in enumerate(log)]
    source = {"events": "log.csv", "deadline": {"send": "1m"}, "start_within": "1d"}
    (path := tmp_path / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"shop": source}, "notify": pager.url}))

    def audit(seconds, expect, **row):
        log.append({"event": "heartbeat", "worker_id": "web-1", "queue": "mail", "lease_expires_at": at(9000)})
        log[-1]["occurred_at"] = at(seconds)
        log.extend([row | {"occurred_at": at(seconds - 1)}] if row else [])
        write_csv(tmp_path / "log.csv", sorted({name for row in log for name in row}), log)
        duck.audit(path, "--cutoff", at(seconds).isoformat(), expect=expect)

    warnings = ["Warning: 1 may have run twice in shop", "Warning: 1 unserved in shop, queue bulk"]
    audit(600, 1)
    assert pager.open_titles == ["1 MISSED_DEADLINE in shop, task send", *warnings]
    assert "Ids: hung\nWorker: web-1\nRelease: 1.4\n" in pager.pages[0].text
    assert sorted(page.text.splitlines()[1] for page in pager.pages[1:]) == ["Ids: idle", "Ids: odd"]
    audit(7200, 0, event="completed", work_id="hung")
    assert (len(pager.pages), pager.open_titles) == (3, warnings)


@pytest.mark.slow
def test_standing_incidents_are_read_again_only_when_a_count_moves_or_it_is_time(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(state, "SHARE_OF_TIME", 1e-9)
    monkeypatch.setattr(state, "LONGEST_REUSE_SECONDS", 1e6)
    write_snapshot(tmp_path / "e", "s0", missing=["a"])
    watch = Watch(duck.location, config_to_watch([str(tmp_path / "e")], None), Settings(600, None), {})

    def reading():
        watch.cycle()
        return watch.health.state.standing

    with watch.started():
        first = reading()
        write_snapshot(tmp_path / "e", "s1", 10, missing=["a"])
        assert reading() is first
        write_snapshot(tmp_path / "e", "s2", 20, fine=["ok", "a"], missing=["b"])
        monkeypatch.setattr(state, "LONGEST_REUSE_SECONDS", 0)
        assert (second := reading()) is not first
        assert reading() is not second
    assert watch.health.state.groups[0].newest == at(20)
