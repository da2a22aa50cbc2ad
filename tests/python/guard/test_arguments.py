"""What a tool declares, and how its arguments are bound."""

import functools
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from workaudit import (
    ArgumentMismatch,
    InvalidArgument,
    OutcomeUnknown,
    UnstableKeyWarning,
    WorkauditError,
    current_key,
    intent_key,
)


@dataclass
class Order:
    id: str
    amount: int
    note: str = ""


def place(order: Order, channel="web"):
    return current_key()


async def ask():
    pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": []}, "is empty"),
        ({"key": "order"}, "must be a list"),
        ({"key": ["ordr"]}, "no parameter 'ordr'; it has: order, channel"),
        ({"key": ["order"], "ignore": ["chanel"]}, "no parameter 'chanel'"),
        ({"key": ["order.idd"]}, "no field 'idd'"),
        ({"key": ["order"], "ignore": ["order"]}, "both in the key and ignored"),
        ({"key": ["order"], "ignore": ["order.note"]}, "both in the key and ignored"),
        ({"key": ["order"], "harmless": [Exception]}, "can come after the effect"),
        ({"key": ["order"], "harmless": [ConnectionError]}, "can come after the effect"),
        ({"key": ["order"], "final": ["ValueError"]}, "exception classes"),
        ({"key": ["order"], "reconcile": ask}, "is not async"),
        ({"key": ["order"], "resend_within": 5}, "above the lease"),
    ],
)
def test_mistakes_are_refused_when_decorating(local_guard, options, message):
    with pytest.raises(WorkauditError, match=message):
        local_guard.idempotent(**options)(place)


def test_generators_and_nameless_functions_are_refused(local_guard):
    def stream(n):
        yield n

    for function, message in (
        (stream, "generator"),
        (lambda n: n, "name="),
        (functools.partial(abs), "name="),
    ):
        with pytest.raises(WorkauditError, match=message):
            local_guard.idempotent(key=["n"])(function)


def test_two_functions_of_one_name_do_not_share_results(local_guard):
    def other(order):
        pass

    other.__name__ = "place"
    local_guard.idempotent(key=["order"])(place)
    with pytest.raises(WorkauditError, match="would share keys"):
        local_guard.idempotent(key=["order"])(other)


def test_work_that_is_handed_back_undone_is_not_called_completed(local_guard):
    lazy = local_guard.idempotent(key=["n"], name="lazy")(lambda n: ask())
    with pytest.raises(WorkauditError, match="returned a coroutine"):
        lazy(1)
    with pytest.raises(OutcomeUnknown):
        lazy(1)


def test_fields_of_an_argument_have_roles(local_guard):
    tool = local_guard.idempotent(key=["order.id"], ignore=["order.note"])(place)
    key = intent_key("place", {"order.id": "a"})
    assert tool(Order("a", 5, "one")) == tool({"id": "a", "amount": 5.0, "note": "two"}) == key
    with pytest.raises(ArgumentMismatch, match=r"different order\.amount\."):
        tool(Order("a", 6))
    with pytest.raises(InvalidArgument, match=r"needs 'order\.id'"):
        tool({"amount": 5})


def test_a_method_must_say_what_self_means(local_guard):
    def send(self, n):
        return self.account

    with pytest.raises(WorkauditError, match="is a method"):
        local_guard.idempotent(key=["n"])(send)
    tool = local_guard.idempotent(key=["self.account", "n"], ignore=["self"])(send)
    assert [tool(SimpleNamespace(account=name), 1) for name in "ab"] == ["a", "b"]


def test_every_kind_of_parameter(local_guard, effects):
    @local_guard.idempotent(key=["first", "ref"], ignore=["trace"])
    def tool(first, /, *rest, flag=False, **extra):
        effects.append(extra)

    tool(1, 2, ref="r", trace=object(), a=1, b=2)
    tool(1, 2, b=2, a=1, flag=False, ref="r")
    for args, kwargs, name in (((1, 3), {"a": 1, "b": 2}, "rest"), ((1, 2), {"a": 1}, "extra")):
        with pytest.raises(ArgumentMismatch, match=name):
            tool(*args, ref="r", **kwargs)
    assert [set(extra) for extra in effects] == [{"ref", "trace", "a", "b"}]


def test_a_wrong_call_claims_nothing(local_guard):
    tool = local_guard.idempotent(key=["order"])(place)
    for args, kwargs in (((), {}), (("a", "web", 3), {}), (("a",), {"order": "a"}), (("a",), {"x": 1})):
        with pytest.raises(TypeError):
            tool(*args, **kwargs)
    with pytest.raises(InvalidArgument, match="'channel'"):
        tool("a", object())
    assert tool("a") == intent_key("place", {"order": "a"})


def test_the_body_may_change_its_arguments_and_the_caller_its_result(local_guard):
    @local_guard.idempotent(key=["items"])
    def drain(items):
        return [items.pop()]

    drain([1, 2]).append("mine")
    assert drain([1, 2]) == [2]


def test_scopes_nest_and_tell_identical_actions_apart(local_guard):
    tool = local_guard.idempotent(scoped=True)(place)
    with local_guard.scope("acme"):
        for work_id in (1, 2):
            with local_guard.scope(work_id):
                assert tool("a") == intent_key("place", {}, scope=("acme", work_id))
    with pytest.raises(InvalidArgument, match=r"inside guard\.scope"):
        tool("a")


def test_an_unstable_key_warns_at_the_call(local_guard):
    with pytest.warns(UnstableKeyWarning, match="'order', which holds the current time") as caught:
        local_guard.idempotent(key=["order"])(place)(time.time())
    assert caught[0].filename == __file__


def test_there_is_no_key_outside_a_tool(local_guard):
    local_guard.idempotent(key=["order"])(place)("a")
    with pytest.raises(WorkauditError, match="only inside"):
        current_key()
