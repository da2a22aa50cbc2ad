"""An action that may be done again after a while, and replays that say what they are."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from workaudit import OutcomeUnknown, PossibleRepeat, WorkauditError, current_key, intent_key, was_replayed


@pytest.fixture
def reset(guard, effects):
    @guard.idempotent(key=["email"], ignore=["error"], expires_after=600, harmless=[ConnectionRefusedError])
    def reset(email, language="en", error=None):
        if error:
            raise error
        effects.append(current_key())
        return len(effects)

    return reset


@pytest.fixture
def later(sql):
    def later(seconds):
        earlier = ", ".join(f"{name} = {name} - {seconds * 10**6}" for name in ("started_at", "ended_at", "expired_at"))
        sql(f"update workaudit_guard_attempts set {earlier}")

    return later


def test_it_replays_until_it_expires_and_then_has_a_key_of_its_own(reset, later, effects, listed):
    assert (reset("ana"), was_replayed()) == (1, False)
    later(300)
    assert (reset("ana"), was_replayed()) == (1, True)
    with pytest.raises(PossibleRepeat):
        reset("Ana")
    assert not was_replayed()
    later(301)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(reset, ["ana"] * 8, ["de"] * 8)) == {2}
    later(601)
    assert reset("ana") == 3
    assert effects[0] == intent_key("reset", {"email": "ana"})
    assert [call["sent_as"] or call["key"] for call in listed("completed")] == effects == list(dict.fromkeys(effects))
    later(601)
    assert reset("Ana") == 4


def test_an_unknown_outcome_never_expires(reset, later):
    with suppress(TimeoutError):
        reset("ana", error=TimeoutError)
    later(10**7)
    with pytest.raises(OutcomeUnknown):
        reset("ana")
    with pytest.raises(PossibleRepeat):
        reset("Ana")


@pytest.mark.slow
@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_the_audit_takes_neither_for_a_repeat(reset, later, command, url, tmp_path):
    for error in (None, None, ConnectionRefusedError):
        with suppress(ConnectionRefusedError):
            reset("ana", error=error)
        later(601)
    command("collect", "guard", url, "--out", tmp_path / "out")
    code, printed = command("audit", tmp_path / "out", "--warehouse", tmp_path / "audit.duckdb")
    assert code == 0, printed


def test_each_task_learns_of_its_own_replay(local_guard):
    @local_guard.idempotent(key=["n"])
    async def tool(n):
        await asyncio.sleep(0)

    async def call(n):
        await tool(n)
        await asyncio.sleep(0)
        return was_replayed()

    async def main():
        return sorted(await asyncio.gather(*map(call, [1, 1, 1, 2])))

    assert asyncio.run(main()) == [False, False, True, True]


def test_pruning_can_pick_a_tool(guard, reset, command, url, listed):
    reset("ana")
    guard.idempotent(key=["n"], name="refund")(lambda n: n)(1)
    assert "Pruned 1 " in command("guard", "prune", url, "--older-than", "0.000001s", "--tool", "reset")[1]
    assert [call["tool"] for call in listed()] == ["refund"]


@pytest.mark.parametrize("options", [{"expires_after": 0}, {"expires_after": "10m"}, {"scope": "tenant"}])
def test_mistakes_are_refused_when_decorating(local_guard, options):
    with pytest.raises(WorkauditError, match=f"{next(iter(options))} of t must be"):
        local_guard.idempotent(key=["n"], name="t", **options)(lambda n: n)
