import enum
import hashlib
import json
import subprocess
import sys
import time
import unicodedata
import uuid
import warnings
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath

import pydantic
import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from workaudit import InvalidArgument, UnstableKeyWarning, WorkauditError, intent_key
from workaudit.guard.keys.values import MAX_NESTING, canonical_text, kind, stand_in


class Colour(enum.StrEnum):
    RED = "red"


@dataclass
class Line:
    sku: str
    quantity: int


class LineModel(pydantic.BaseModel):
    quantity: int
    sku: str


# Users store keys. If one of these changes, every action they have guarded runs again.
GOLDEN = [
    (
        {"invoice_id": "inv-7", "customer_id": 42},
        (),
        '{"fields":{"customer_id":42,"invoice_id":"inv-7"},"scheme":1,"scope":[],"tool":"charge"}',
        "8d0bab2e40a84b00d612e197b2026b1b22a6eab2954c6d14a4bb1e349138507e",
    ),
    (
        {"id": 2**63 + 1, "amount": Decimal("19.90"), "name": "Zoe\u0308"},
        ("acme", 7),
        '{"fields":{"amount":19.9,"id":{"$number":"9223372036854775809e0"},"name":"Zoë"},'
        '"scheme":1,"scope":["acme",7],"tool":"charge"}',
        "16ea87f82e5ef1dcdd5808770d5683e29d2afbf920a160a645f94f3dc9276cea",
    ),
    (
        {
            "at": datetime(2020, 1, 2, 5, 30, tzinfo=timezone(timedelta(hours=5, minutes=30))),
            "parts": [date(2020, 1, 2), timedelta(seconds=1), b"\x00\xff", {"b", "a"}, None, True, {"$x": 1}],
        },
        (),
        '{"fields":{"at":"2020-01-02T00:00:00+00:00","parts":["2020-01-02",{"$microseconds":1000000},'
        '{"$bytes":"00ff"},["a","b"],null,true,{"$$x":1}]},"scheme":1,"scope":[],"tool":"charge"}',
        "e87718a24e5b94eeb157d3a8892fe77e5ba9d7cbcc20eb4991f91e8d9b34ca7e",
    ),
]


@pytest.mark.parametrize(("params", "scope", "hashed", "key"), GOLDEN)
def test_golden_keys(params, scope, hashed, key):
    assert intent_key("charge", params, scope=scope) == key == hashlib.sha256(hashed.encode()).hexdigest()


def test_golden_stand_in():
    assert stand_in("500", b"salt") == "number:5263177a1c0ad2e624901f60"


texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="$"), max_size=6).map(
    lambda text: unicodedata.normalize("NFC", text)
)
numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-(2.0**53) + 1, 2.0**53 - 1)
plain_json = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.filterwarnings("ignore::workaudit.UnstableKeyWarning")
@given(st.dictionaries(texts, plain_json, max_size=3))
def test_a_key_is_sha256_of_what_the_rfc8785_package_writes(params):
    whole = rfc8785.dumps({"scheme": 1, "scope": ["s"], "tool": "t", "fields": params})
    assert intent_key("t", params, scope="s") == hashlib.sha256(whole).hexdigest()


def test_names_sort_by_utf16():
    value = {"\uff5e": 1, "\U0001f600": 2}
    assert canonical_text(value).encode() == rfc8785.dumps(value)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_is_the_decimal_that_was_written(number):
    assert canonical_text(number) == canonical_text(Decimal(repr(number)))


@given(st.integers(-(10**40), 10**40), st.integers(-30, 5))
def test_neighbouring_numbers_stay_apart(digits, exponent):
    assert canonical_text(digits) == canonical_text(Decimal(f"{digits}.000")) != canonical_text(digits + 1)
    assert canonical_text(Decimal(f"{digits}e{exponent}")) != canonical_text(Decimal(f"{digits + 1}e{exponent}"))


@pytest.mark.parametrize(
    "alike",
    [
        (500, 500.0, Decimal("500.00"), Decimal("5E+2")),
        (0, -0.0, Decimal("-0.00")),
        (10**22, 1e22),
        ("é", "e\u0301"),
        ("red", Colour.RED),
        ([1, 2], (1, 2), {2, 1}),
        (uuid.UUID(int=1), str(uuid.UUID(int=1))),
        ("a/b", PurePosixPath("a/b"), pydantic.SecretStr("a/b")),
        ({"sku": "a", "quantity": 2.0}, Line("a", 2), LineModel(sku="a", quantity=2)),
        ({1: "a"}, {"1": "a"}),
    ],
)
def test_one_meaning_has_one_key(alike):
    assert len({intent_key("t", {"v": value}) for value in alike}) == 1


@pytest.mark.parametrize(
    "unlike",
    [
        (500, "500", [500]),
        (1, True, "true"),
        (2**63, 2**63 + 1, {"$number": "9223372036854775808e0"}),
        ("10²", "102"),
        (b"a", "a", "61", {"$bytes": "61"}),
        (["a", "b"], ["b", "a"], ["a,b"], "ab"),
        ({1: "a"}, {True: "a"}),
        (pydantic.SecretStr("a"), pydantic.SecretStr("b")),
    ],
)
def test_other_meanings_have_other_keys(unlike):
    assert len({intent_key("t", {"v": value}) for value in unlike}) == len(unlike)


def test_scope_parts_are_not_joined():
    assert intent_key("t", {}, scope=("a-b", "c")) != intent_key("t", {}, scope=("a", "b-c"))


def nested(levels, wrap=lambda value: [value]):
    value = 1
    for _ in range(levels):
        value = wrap(value)
    return value


cycle = []
cycle.append(cycle)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (object(), "type object has no stable form"),
        (float("nan"), "NaN"),
        (Decimal("Infinity"), "infinity"),
        ("\ud800", "not valid Unicode"),
        ({1: "a", "1": "b"}, "spelled alike"),
        (cycle, "nested more than 64"),
        (nested(MAX_NESTING + 1), "nested more than 64"),
        (nested(MAX_NESTING + 1, lambda value: frozenset([value])), "nested more than 64"),
        (nested(2000, lambda value: Line("a", value)), "nested more than 64"),
    ],
    ids=range(9),
)
def test_a_value_with_no_stable_form_is_refused_by_name(value, cause):
    with pytest.raises(InvalidArgument, match=f"'order'.*{cause}"):
        intent_key("t", {"order": value})


def test_nesting_up_to_the_limit_is_kept():
    assert json.loads(canonical_text(nested(MAX_NESTING))) == nested(MAX_NESTING)


@pytest.mark.parametrize("params", [{}, {"id": None}, {"id": "", "other": None}])
def test_an_empty_key_is_refused(params):
    with pytest.raises(InvalidArgument, match="empty"):
        intent_key("t", params)


@pytest.mark.parametrize("part", [None, "", 1.5])
def test_a_scope_is_made_of_ids(part):
    with pytest.raises(WorkauditError, match="must be an id"):
        intent_key("t", {"id": 1}, scope=["acme", part])


@pytest.mark.parametrize(
    ("make", "warning"),
    [
        (lambda: {"at": datetime.now(UTC)}, "'at', which holds the current time"),
        (lambda: {"at": datetime.now().isoformat()}, "current time"),  # noqa: DTZ005
        (lambda: {"at": time.time()}, "current time"),
        (lambda: {"at": time.time_ns()}, "current time"),
        (lambda: {"order": {"lines": [{"at": int(time.time())}]}}, "'order.lines.at'"),
        (
            lambda: {"body": "Dear customer, please find attached the invoice for the month of May."},
            "free text",
        ),
        (lambda: {"tool_call_id": "call_1"}, "an id of the attempt"),
    ],
)
def test_a_value_that_defeats_the_key_is_named(make, warning):
    with pytest.warns(UnstableKeyWarning, match=warning) as caught:
        intent_key("t", make())
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "value",
    [uuid.UUID(int=7), date.today(), "2020-01-01T00:00:00Z", "2020-13-45 99:99", 1600000000, "Acme Ltd"],  # noqa: DTZ011
)
def test_business_values_raise_no_warning(value):
    with warnings.catch_warnings(action="error"):
        assert len(intent_key("t", {"v": value})) == 64


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        (
            "timestamp",
            ["2026-07-27T10:00:00.123Z", "2026-07-27 10:00", 1785146400, 1785146400.5, 1785146400123456000],
        ),
        (
            "random_id",
            ["6f1c2a9e-1b7d-4c55-9d0e-2f6a8b3c4d5e", "req_8fK2mQ9xLp4Zt7Wn", "01ARZ3NDEKTSV4RRFFQ69G5FAV"],
        ),
        ("free_text", ["Your invoice is attached", "請求書を添付いたしましたのでご確認ください"]),
        ("number", [500, -0.5, 2**63]),
        ("text", ["INV-2026-001", "2026-07-27", "a@example.com", ""]),
        ("other", [None, True, [1], {"a": 1}]),
    ],
)
def test_kinds(expected, values):
    assert [kind(canonical_text(value)) for value in values] == [expected] * len(values)


def test_using_the_guard_imports_nothing_heavy(tmp_path):
    program = """
import sys, workaudit
assert "workaudit.guard.core" not in sys.modules
workaudit.Guard(sys.argv[1]).idempotent(key=["n"], name="t")(lambda n: n)(1)
print(sorted({"dbt", "duckdb", "pandas", "pyarrow", "pydantic", "psycopg"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "g.db"], text=True) == "[]\n"
