"""`audit --notify`, which words its messages as a watch does."""

from contextlib import closing

import pytest

from harness import at, cut, write_csv, write_evidence
from webhook import TOKEN
from workaudit.watch.home import Home
from workaudit.watch.state import MOST_TASKS

HOSTILE = "<!channel> @here\nOver: {x} it's"


def write(root, seconds, lost, *, leased=(), source="shop", **stated):
    """`lost` and `leased` give the task of each id. The leases have expired."""
    tasks = {"ok": None, **{f"j{n}": "mail" for n in range(20)}, **lost, **dict(leased)}
    write_evidence(
        root / f"{source}{seconds}",
        [cut(f"{source}{seconds}", seconds, source=source, **stated)],
        accepted=[{"work_id": k, "accepted_at": at(-600), "task": task, "queue": "q1"} for k, task in tasks.items()],
        queued=[{"work_id": name} for name in tasks if name not in lost and name not in leased],
        leased=[{"work_id": name, "lease_expires_at": at(-5)} for name in leased],
    )


@pytest.mark.parametrize("engine", ["duck", pytest.param("pg", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_each_change_is_told_once(engine, request, tmp_path, hook, monkeypatch):
    site, root = request.getfixturevalue(engine), tmp_path / "e"
    monkeypatch.chdir(tmp_path)

    def audit(expect):
        result = site.audit(root, "--notify", hook.url, expect=expect)
        assert TOKEN not in result.out + result.err
        return {message["title"]: message["message"] for message in hook.take()}, result.err

    mails = {f"j{n}": "mail" for n in range(20)}
    crowd = {f"c{n}": f"task{n}" for n in range(MOST_TASKS + 1)}
    write(root, 0, mails | {HOSTILE: HOSTILE}, leased={"held": "report"})
    write(root, 0, crowd, source="crowd")
    hook.is_dead = True
    assert "Messages do not reach channel 1" in audit(1)[1]
    hook.is_dead = False
    told, _ = audit(1)
    hostile = r"\x3c!channel> \x40here\nOver: {x} it's"
    assert told.keys() == {
        "51 MISSING in crowd, (many tasks)",
        "20 MISSING in shop, task mail",
        f"1 MISSING in shop, task {hostile}",
        "1 EXPIRED_LEASE in shop, task report",
    }
    for part in ("20 ids since 2026-07-27T00:00:00Z", "Queue: q1", "j0, j1, j2, j3, j4, and 15 more", "\nNext: "):
        assert part in told["20 MISSING in shop, task mail"]
    assert f"Ids: {hostile}\n" in told[f"1 MISSING in shop, task {hostile}"]

    assert site.run("resolve", HOSTILE, "--by=ada", "--why=sent by hand").code == 0
    write(root, 10, {"held": "report"})
    write(root, 10, {"c0": "task0"}, source="crowd")
    write(root, 20, crowd, source="crowd", queued_read_at=None)
    told, _ = audit(1)
    assert "20 back in the queue" in told.pop("Over: MISSING in shop, task mail")
    assert "1 resolved by ada (sent by hand)" in told.pop(f"Over: MISSING in shop, task {hostile}")
    # An id that only changed its verdict is no all-clear.
    assert "Still open in this source: 1 MISSING report" in told.pop("No longer EXPIRED_LEASE in shop, task report")
    assert told.keys() == {"1 MISSING in shop, task report", "crowd cannot be verified (ledger_not_read)"}


@pytest.mark.slow
def test_a_repeated_effect_is_told_too(duck, tmp_path, hook):
    write(tmp_path / "e", 0, {})
    call = {"tool_name": "pay", "started_at": at(0), "status": "completed", "idempotency_key": "k"}
    calls = [call | {"call_id": attempt, "arguments_digested": True} for attempt in "ab"]
    write_csv(tmp_path / "e" / "shop0" / "tool_calls.csv", list(calls[0]), calls)
    duck.audit(tmp_path / "e", "--notify", hook.url, expect=1)
    [message] = hook.received
    assert message["title"].startswith("1 CONFIRMED in ")
    assert "two_completions" in message["message"]


def test_an_audit_that_breaks_says_so_once_and_leaves_speaking_to_a_watch(duck, tmp_path, hook):
    absent = tmp_path / "absent"
    with closing(Home(duck.location, absent)) as home:
        assert home.claim()
        duck.audit(absent, "--notify", hook.url, expect=2)
    assert not hook.received
    for _ in range(2):
        duck.audit(absent, "--notify", hook.url, expect=2)
    [message] = hook.received
    assert message["title"].endswith("The audit fails")
    assert "is not a folder" in message["message"]
