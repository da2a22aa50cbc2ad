"""The quick way with plain values gives what the general way gives."""

import enum
import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from workaudit.guard.keys.plain import plain_json, quick_canonical_text
from workaudit.guard.keys.values import canonical_text, text_if_any

Colour = enum.StrEnum("Colour", "RED")
texts = st.text(st.characters(max_codepoint=127), max_size=4) | st.sampled_from(["1.0,", "$", "e\u0301", Colour.RED])
numbers = st.integers() | st.floats() | st.floats(-1e4, 1e4) | st.integers(-9, 9).map(float)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4) | st.tuples(inner),
    max_leaves=6,
)


@settings(max_examples=500)
@given(values)
@example([-0.0, 1.0])
@example({"a": 5.0, "b": "5.0,", "c.0}": 1e-4})
@example([1e15, 2**53, 9.999e-5, {1: 2}])
@example([float("nan")])
def test_it_agrees(value):
    value = [value]
    if text_if_any(value) is not None:
        assert quick_canonical_text(value) == canonical_text(value)
    if (text := plain_json(value)) is not None:
        assert repr(json.loads(text)) == repr(value)


def test_order_lines_take_it():
    lines = [{"sku": f"sku-{n}", "quantity": n, "price": n / 4} for n in range(100)]
    assert json.loads(plain_json(lines)) == lines
    assert quick_canonical_text(lines) == canonical_text(lines)
