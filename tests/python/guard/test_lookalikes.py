"""A call whose key is new, but which is an earlier action in another spelling."""

import asyncio
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import field, make_dataclass
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from workaudit import (
    CallInProgress,
    Guard,
    InvalidArgument,
    OutcomeUnknown,
    PossibleRepeat,
    StoreUnavailable,
    intent_key,
)
from workaudit.guard.call import Call

WHO = ("--by", "ana", "--reason", "two customers")
Order = make_dataclass("Order", ["id"])
GrownOrder = make_dataclass("Order", ["id", ("currency", str, "usd"), ("tags", list, field(default_factory=list))])


@pytest.fixture
def make(guard, effects):
    def make(name="charge", on=guard, **options):
        return on.idempotent(key=["v"], name=name, **options)(lambda v, amount=5: effects.append(v) or len(effects))

    return make


ALIKE = [
    ("42", 42),
    ("INV-7", "inv-7 "),
    (["a", "b"], ["b", "a"]),
    ({"id": 1, "po": None}, {"id": 1}),
    ({"id": 1, "po": ""}, {"ID": "1", "po": "null"}),
    ("Straße", "STRASSE"),
    ("a", "\u00a0a\n"),
    (Decimal("19.90"), "19.90"),
    (2**63 + 1, str(2**63 + 1)),
    (1e-7, "0.0000001"),
    (True, "true"),
    (UUID(int=0xABC), str(UUID(int=0xABC)).upper()),
    (datetime(2020, 1, 2, tzinfo=UTC), "2020-01-02T00:00:00Z"),
    ([{"sku": "A", "n": 1}, {"sku": "b"}], '[{"sku": "B"}, {"n": "1", "sku": "a"}]'),
    (Order("a"), GrownOrder("a")),
]
UNLIKE = [
    ("07", 7),
    ("1e3", 1000),
    ("a b", "ab"),
    (["a", "a"], ["a"]),
    (["a,b"], ["a", "b"]),
    ({"from": 1, "to": 2}, {"from": 2, "to": 1}),
    ({"id": 1, "po": 0}, {"id": 1}),
    (2**63, 2**63 + 1),
    ("[not json", "[" * 5000),
    ("[NaN]", "[1e999999999999999999999]"),
    (Order("a"), GrownOrder("a", "eur")),
]


def test_another_spelling_is_refused_in_either_order(make, effects):
    pairs = [*ALIKE, *(pair[::-1] for pair in ALIKE)]
    for number, (first, second) in enumerate(pairs):
        charge = make(f"charge{number}")
        result = charge(first)
        with pytest.raises(PossibleRepeat, match="completed, differs from this one only in how v is written"):
            charge(second)
        assert charge(first) == result
    assert len(effects) == len(pairs)


def test_other_actions_run(make, effects):
    for number, pair in enumerate(UNLIKE):
        charge = make(f"charge{number}")
        assert len({charge(value) for value in pair}) == 2
    assert make("refund")("07") == len(effects)


def test_no_scope_is_like_any_scope_and_two_scopes_are_two_actions(guard, make, effects):
    charge = make()
    charge("outside first")
    for scope in ("job-1", "JOB-1", 2):
        with guard.scope(scope):
            charge("inside first")
            with pytest.raises(PossibleRepeat, match="only in its scope"):
                charge("outside first")
    with pytest.raises(PossibleRepeat, match="only in how v is written and its scope"):
        charge("Inside first")
    with guard.scope("2"), pytest.raises(PossibleRepeat):
        charge("inside first")
    assert effects == ["outside first", *["inside first"] * 3]


def test_an_exact_field_tells_actions_apart_and_the_others_still_do_not(guard, effects):
    def send(customer, video):
        effects.append(video)

    guard.idempotent(key=["customer", "video"])(send)(42, "aB")
    exact = guard.idempotent(key=["customer", "video"], exact=["video"])(send)
    for video in ("aB", "Ab", "AB", "Ab"):
        exact(42, video)
    with pytest.raises(PossibleRepeat, match="how customer is written"):
        exact("42", "Ab")
    assert effects == ["aB", "Ab", "AB"]


def test_a_normalised_field_replays_as_do_actions_from_before_it_was(make, effects):
    assert make()("inv-1") == 1
    charge = make(normalise={"v": lambda text: text.strip().upper().replace("-", "")})
    assert [charge(v) for v in ("inv-1", "INV-7", " inv7")] == [1, 2, 2]
    with pytest.raises(InvalidArgument, match="normalising its argument 'v' raised AttributeError"):
        charge(7)
    with pytest.raises(PossibleRepeat):
        make(normalise={"v": str.lower})("INV-7")
    assert effects == ["inv-1", "INV-7"]


def test_a_person_can_let_one_refused_call_run(make, command, url, listed):
    charge = make()
    charge("aB")
    for _ in range(2):
        with pytest.raises(PossibleRepeat) as refusal:
            charge("Ab")
    assert "Ab" not in str(refusal.value)
    (refused,) = listed("refused")
    assert refused["error"] == f"it looks like {intent_key('charge', {'v': 'aB'})[:16]}"
    assert command("guard", "resolve", url, intent_key("charge", {"v": "aB"}), "--as", "distinct", *WHO)[0] == 2
    advice = str(refusal.value).split("`")[1].replace("URL", url).split()
    assert command(*advice[1:], *WHO)[0] == 0
    assert [charge("Ab"), charge("Ab"), charge("aB")] == [2, 2, 1]
    with pytest.raises(PossibleRepeat):
        charge("AB")


def test_only_an_attempt_that_may_have_acted_counts(guard):
    @guard.idempotent(key=["v"], ignore=["error"], harmless=[ConnectionRefusedError])
    def charge(v, error):
        raise error

    with pytest.raises(ConnectionRefusedError):
        charge("42", ConnectionRefusedError)
    with pytest.raises(TimeoutError):
        charge(42, TimeoutError)
    with pytest.raises(PossibleRepeat, match="may have taken effect"):
        charge("42", AssertionError)


def test_spellings_that_race_have_one_effect(url, make, effects):
    start = threading.Barrier(4)

    def race(spell, scope):
        with Guard(url) as guard, ExitStack() as stack:
            charge = make(on=guard)
            if scope:
                stack.enter_context(guard.scope(scope))
            for n in range(60):
                start.wait(60)
                with suppress(PossibleRepeat):
                    charge(spell(n))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(race, [int, str, " {}".format, int], [None, None, "job", "job"]))
    assert sorted(map(int, effects)) == list(range(60))


@pytest.mark.parametrize("fails", [True, False])
def test_a_tool_that_changes_its_own_key_has_one_effect(guard, effects, fails):
    @guard.idempotent(key=["to"])
    def send(to):
        to.append("audit@example.com")
        effects.append(list(to))
        if fails:
            raise TimeoutError

    to = ["ana@example.com"]
    with suppress(TimeoutError):
        send(to)
    for retried in (to, json.loads(json.dumps(to))):
        with pytest.raises(PossibleRepeat, match="changes that the tool itself made"):
            send(retried)
    with suppress(OutcomeUnknown):
        send(["ana@example.com"])
    assert effects == [to]
    with guard.scope("job"), suppress(TimeoutError):
        send(["bo@example.com"])
    with guard.scope("another job"), suppress(TimeoutError):
        send(["bo@example.com", "audit@example.com"])
    assert len(effects) == 3


def test_a_retry_while_the_tool_still_holds_the_changed_object_waits(url, effects):
    async def main(guard):
        changed = asyncio.Event()

        @guard.idempotent(key=["order.id"], ignore=["order"])
        async def place(order):
            order.id += "-sent"
            effects.append(order.id)
            changed.set()
            await asyncio.Event().wait()

        order = SimpleNamespace(id="a")
        first = asyncio.create_task(place(order))
        await changed.wait()
        with pytest.raises(CallInProgress):
            await place(order)
        first.cancel()
        with pytest.raises((CallInProgress, PossibleRepeat)):
            await place(order)

    with Guard(url, wait=0.02) as guard:
        asyncio.run(main(guard))
    assert effects == ["a-sent"]


def test_a_waiting_retry_is_refused_though_the_tool_changes_the_object_again(guard, effects, monkeypatch):
    changed, is_waiting, pause = threading.Event(), threading.Event(), Call.pause
    monkeypatch.setattr(Call, "pause", lambda call: is_waiting.set() or pause(call))

    @guard.idempotent(key=["to"])
    def send(to):
        effects.append(to.append("audit"))
        changed.set()
        is_waiting.wait(60)
        to.append("legal")

    with ThreadPoolExecutor() as pool:
        pool.submit(send, to := ["ana"])
        changed.wait(60)
        with pytest.raises(PossibleRepeat, match="changes that the tool itself made"):
            send(to)
    assert len(effects) == 1


def test_a_changed_key_is_refused_though_the_store_was_away_when_the_tool_ended(guard, effects, monkeypatch):
    def unreachable(*_):
        raise StoreUnavailable("away")

    @guard.idempotent(key=["to"])
    def send(to):
        effects.append(to.append("audit"))
        outage.setattr(guard._store, "write", unreachable)
        raise TimeoutError

    with monkeypatch.context() as outage, suppress(TimeoutError):
        send(["ana"])
    with pytest.raises(PossibleRepeat, match="changes that the tool itself made"):
        send(["ana", "audit"])
    assert len(effects) == 1


# Each action is drawn in its plainest spelling, so two that are unequal are distinct.
ids = st.integers(0, 12) | st.sampled_from(["07", "007", "inv-7", "inv-8", "inv 7", "é", "a,b", "1e1"])
parts = st.recursive(
    ids,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: sorted(items, key=lambda v: json.dumps(v, sort_keys=True)))
        | st.dictionaries(st.sampled_from(["po", "sku"]), inner, max_size=2)
    ),
    max_leaves=4,
)
actions = st.tuples(ids, parts, st.sampled_from(["job-1", "job-2"]))
names = itertools.count()


def respell(value, chance):
    if isinstance(value, list):
        return [respell(item, chance) for item in chance.sample(value, len(value))]
    if isinstance(value, dict):
        return chance.choice([{}, {"note": None}]) | {name: respell(part, chance) for name, part in value.items()}
    text = str(value)
    retyped = [float(value), Decimal(value)] if isinstance(value, int) else []
    return chance.choice([value, text, text.upper(), f" {text.title()}\t", *retyped])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(actions, min_size=1, max_size=5, unique_by=lambda a: json.dumps(a, sort_keys=True)), st.randoms())
@pytest.mark.slow
def test_each_action_has_one_effect_however_it_is_rewritten(local_guard, drawn, chance):
    done = []
    declare = {"name": f"tool{next(names)}", "ignore": ["action"], "scope": []}

    def before(a, b, action):
        done.append(action)
        return action

    def after(first, b, action, currency="usd", retries=3):
        return before(first, b, action)

    deploys = [
        local_guard.idempotent(key=["a", "b"], **declare)(before),
        local_guard.idempotent(
            key=["first", "b", "currency"], renamed={"a": "first"}, added={"currency": "usd"}, **declare
        )(after),
    ]

    def call(action, *, in_scope):
        a, b, scope = drawn[action]
        with ExitStack() as stack:
            if in_scope:
                stack.enter_context(local_guard.scope(scope))
            return chance.choice(deploys)(respell(a, chance), respell(b, chance), action)

    for action in range(len(drawn)):
        assert call(action, in_scope=True) == action
        for _ in range(4):
            earlier = chance.randint(0, action)
            with suppress(PossibleRepeat):
                assert call(earlier, in_scope=chance.random() < 0.7) == earlier
    assert done == list(range(len(drawn)))
