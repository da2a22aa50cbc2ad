import enum
import sys
import tracemalloc
from collections import OrderedDict
from dataclasses import dataclass, field, make_dataclass
from datetime import datetime
from decimal import Decimal
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workaudit import ResultUnavailable
from workaudit.guard.keys.values import MAX_NESTING
from workaudit.guard.stores.results import MAX_RESULT_BYTES, Results, UnstorableError

T = TypeVar("T")


class Status(enum.Enum):
    PAID = 1


class Point(NamedTuple):
    x: int
    y: Decimal


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    status: Status
    tags: tuple = ()


@dataclass
class Doubling:
    n: int
    derived: list = field(init=False)

    def __post_init__(self):
        self.n *= 2
        self.derived = [self.n]


@attrs.define
class Parcel:
    _weight: int


class Invoice(pydantic.BaseModel, extra="allow"):
    number: str = pydantic.Field(alias="invoiceNumber")
    link: pydantic.HttpUrl | None = None
    anything: Any = None


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


def again(value, declared=None):
    """As another process would read it: with no memory of the classes written."""
    return Results(lambda: declared).decode(Results(lambda: None).encode(value))


@pytest.mark.parametrize(
    "value",
    [
        *(None, 0, False, "", 1.0, float("inf"), 2**80, "\ud800\x00", '{"$":', {"$": "set", "v": []}),
        OrderedDict(b=1, a=2),
        Path("a/b"),
        ip_address("127.0.0.1"),
        datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        Point(1, Decimal("1.50")),
        [Receipt("r", Status.PAID, ("a",))],
        Doubling(2),
        Parcel(3),
        Invoice(invoiceNumber="7", link="https://example.com/7", anything=Point(1, Decimal(2)), more=1),
        pydantic.RootModel([1, 2]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_result_comes_back_in_its_first_type(value):
    assert again(value) == value
    assert repr(again(value)) == repr(value)


hashable = st.one_of(
    *(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(allow_nan=False),
        st.text(),
        st.binary(),
        st.uuids(),
    ),
    *(st.decimals(allow_nan=False), st.datetimes(), st.dates(), st.times(), st.timedeltas()),
)


@given(
    st.recursive(
        hashable,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(hashable, inner),
        max_leaves=8,
    )
)
def test_any_nest_of_built_in_values_comes_back(value):
    assert repr(again(value)) == repr(value)


def test_results_stored_by_the_first_release_still_read():
    stored = '{"$":"record","class":"old.home:Receipt","v":{"id":"r","status":null,"tags":{"$":"tuple","v":[1]}}}'
    assert Results(lambda: Receipt | None).decode(stored) == Receipt("r", None, (1,))


def test_local_and_generic_classes_are_found_through_the_return_type():
    @dataclass
    class Local:
        n: int

    page = Page[Local](items=[Local(1)])
    assert again(page, Page[Local]) == page


def test_a_class_that_gained_a_required_field_is_not_half_built():
    before, after = make_dataclass("Moved", ["a"]), make_dataclass("Moved", ["a", "b"])
    with pytest.raises(UnstorableError, match="no longer fits"):
        again(before(1), after)


@pytest.mark.parametrize("name", ["this:s", "builtins:print", "builtins:int"])
def test_reading_imports_nothing_and_calls_no_other_class(name):
    with pytest.raises(UnstorableError, match="not imported here, or has changed"):
        Results(lambda: None).decode(f'{{"$":"text","class":"{name}","v":"1"}}')
    assert "this" not in sys.modules


def test_a_secret_is_not_stored():
    with pytest.raises(UnstorableError, match="SecretStr"):
        again({"password": pydantic.SecretStr("hunter2")})


def test_nesting_has_a_limit():
    value = 1
    for _ in range(MAX_NESTING):
        value = (value,)
    assert again(value) == value
    with pytest.raises(UnstorableError, match="nested more than 64"):
        again([value])


def test_a_result_of_the_largest_size_is_replayed_and_a_larger_is_not(guard):
    fetch = guard.idempotent(key=["size"], name="fetch")(lambda size: "x" * size)
    fits = MAX_RESULT_BYTES - len('""')
    assert len(fetch(fits)) == len(fetch(fits)) == len(fetch(fits + 1)) - 1
    with pytest.raises(ResultUnavailable, match="larger than 16 MiB"):
        fetch(fits + 1)


def test_a_huge_result_is_refused_without_being_copied():
    huge = ["x" * 2**20] * 10_000
    tracemalloc.start()
    try:
        with pytest.raises(UnstorableError, match="larger than"):
            again(huge)
        assert tracemalloc.get_traced_memory()[1] < MAX_RESULT_BYTES
    finally:
        tracemalloc.stop()


def test_users_can_say_how_to_store_a_stripe_object_or_a_response(local_guard):
    import httpx
    import stripe

    def charge(n):
        return stripe.Charge.construct_from({"id": "ch_1", "object": "charge", "metadata": {"n": n}}, "sk_secret")

    as_dict = {"encode": lambda charge: charge.to_dict(), "decode": lambda d: stripe.Charge.construct_from(d, None)}
    tool = local_guard.idempotent(key=["n"], **as_dict)(charge)
    first, again = tool(1), tool(1)
    assert (type(again), again.id, again.metadata.n) == (stripe.Charge, first.id, 1)

    post = local_guard.idempotent(
        key=["n"],
        name="post",
        encode=lambda response: (response.status_code, response.content),
        decode=lambda parts: httpx.Response(parts[0], content=parts[1]),
    )(lambda n: httpx.Response(201, json={"id": n}))
    assert [(response.status_code, response.json()) for response in (post(1), post(1))] == [(201, {"id": 1})] * 2


def test_encoding_can_begin_end_or_fail_and_nothing_repeats(local_guard, effects):
    def deploy(**options):
        return local_guard.idempotent(key=["n"], name="t", **options)(lambda n: effects.append(n) or n)

    coded = deploy(encode=lambda n: 6 // n, decode=lambda stored: 6 // stored)
    assert [deploy()(2), coded(2), coded(3), coded(3), coded(0)] == [2, 2, 3, 3, 0]
    with pytest.raises(ResultUnavailable, match="encode= raised ZeroDivisionError"):
        coded(0)
    with pytest.raises(ResultUnavailable, match="no decode="):
        deploy()(3)
    assert effects == [2, 3, 0]
