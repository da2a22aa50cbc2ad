"""A deploy changes a tool's parameters or its key."""

from dataclasses import make_dataclass

import pytest

from harness import process
from workaudit import ArgumentMismatch, Guard, KeyChanged, PossibleRepeat, WorkauditError, current_key, intent_key
from workaudit.guard.keys import renames


@pytest.fixture
def deploy(guard, effects):
    """Guard a charge with these parameters, which returns its key."""

    def deploy(parameters, **options):
        def act():
            effects.append(current_key())
            return current_key()

        return guard.idempotent(name="charge", **options)(eval(f"lambda {parameters}: act()", {"act": act}))

    return deploy


def test_a_renamed_key_parameter_is_refused_until_it_is_mapped(deploy, effects):
    old = deploy("invoice_id, amount", key=["invoice_id"])
    first = old("a", 5)
    with pytest.raises(KeyChanged, match=r"was \(invoice_id\) and is now \(invoice\).*renamed="):
        deploy("invoice, amount", key=["invoice"])("a", 5)
    new = deploy("invoice, cents", key=["invoice"], renamed={"invoice_id": "invoice", "amount": "cents"})
    assert new("a", 5) == first
    assert new("b", 5) == old("b", 5)
    with pytest.raises(PossibleRepeat):
        new("A", 5)
    with pytest.raises(ArgumentMismatch, match="different cents"):
        new("a", 6)
    assert len(effects) == 2


@pytest.fixture
def release(url, effects, monkeypatch):
    """Start a program anew, with these tools in this module, and return the last."""
    guards = []

    def release(module, *tools, **options):
        monkeypatch.setattr(renames, "_declared", set())
        guards.append(Guard(url))
        names = {"__name__": module, "effects": effects, "once": guards[-1].idempotent(**{"key": ["id"], **options})}
        exec(compile("\n".join(f"@once\ndef {tool}" for tool in tools), f"{module}.py", "exec"), names)
        return names[tools[-1].partition("(")[0]]

    yield release
    for guard in guards:
        guard.close()


MAILS = "(id, to): effects.extend(['mail' for _ in [to] if to not in {'x', 'y'}]); return len(effects)"
SHIPS = "(id, to): effects.append('parcel')"


@pytest.mark.parametrize(("module", "body"), [("billing", MAILS), ("billing", SHIPS), ("moved", MAILS)])
def test_a_renamed_function_is_refused_until_it_is_named(release, effects, module, body):
    assert release("billing", f"send{MAILS}")("a", "ana") == 1
    for invoice in ("a", "b"):
        with pytest.raises(KeyChanged, match='name="send", or name="issue"'):
            release(module, f"issue{body}")(invoice, "ana")
    assert release(module, f"issue{body}", name="send")("a", "ana") == 1
    assert effects == ["mail"]
    with pytest.raises(KeyChanged):
        release(module, f"issue{body}")("a", "ana")
    release(module, f"issue{body}", name="issue")("a", "ana")
    release(module, f"issue{body}")("b", "ana")
    assert len(effects) == 3


@pytest.mark.parametrize("before", ["id, to", "id, to, cc=None"])
@pytest.mark.parametrize("gained", ["rush=False", "*, rush=False, note=''"])
def test_so_is_one_that_also_gains_an_optional_parameter(release, effects, before, gained):
    release("billing", f"send({before}): effects.append(id)")("a", "ana")
    with pytest.raises(KeyChanged, match='name="send"'):
        release("billing", f"issue({before}, {gained}): effects.append(rush)")("a", "ana")
    assert effects == ["a"]


def test_a_function_is_not_answered_for_another_of_its_name(release, effects):
    mail, ship = release("mail", f"send{MAILS}"), release("parcels", f"send{SHIPS}")
    mail("a", "ana")
    ship("b", "bo")
    for tool, action in [(ship, ("a", "ana")), (mail, ("b", "bo"))]:
        with pytest.raises(KeyChanged, match="a name= of its own"):
            tool(*action)
    assert release("mail", f"send{SHIPS}")("a", "ana") == 1
    assert release("parcels", f"send{SHIPS}", name="send")("a", "ana") == 1
    release("parcels", f"send{SHIPS}", name="ship")("a", "ana")
    assert effects == ["mail", "parcel", "parcel"]


def test_nor_is_a_script_answered_for_another(url, tmp_path):
    def run(name):
        script = f"import workaudit\n@workaudit.Guard({url!r}).idempotent(key=['id'])\ndef send(id): return {name!r}\n"
        (path := tmp_path / f"{name}.py").write_text(f"{script}print(send(1))")
        return process("python", path)

    assert run("mail").out == run("mail").out == "mail\n"
    assert "KeyChanged" in run("sms").err


def test_a_function_that_only_moves_replays_and_other_tools_run(release, effects):
    assert release("billing", f"send{MAILS}")("a", "ana") == release("moved", f"send{MAILS}")("a", "ana") == 1
    release("billing", f"send{MAILS}", f"beside_it{MAILS}")("a", "ana")
    release("warehouse", f"of_another_service{SHIPS}")("a", "ana")
    release("billing", f"with_another_key{MAILS}", key=["to"])("a", "ana")
    release("billing", "with_other_parameters(id): effects.append(id)")("a")
    assert effects == ["mail", "mail", "parcel", "mail", "a"]


def test_a_parameter_can_move_into_an_object(deploy):
    first = deploy("id, amount", key=["id"])("a", 5)
    moved = deploy("order", key=["order.id"], renamed={"id": "order.id", "amount": "order.amount"})
    assert moved({"id": "a", "amount": 5}) == first
    again = deploy("sale", key=["sale.id"], renamed={"id": "sale.id", "amount": "sale.amount"})
    assert again({"id": "a", "amount": 5}) == first


def test_a_field_that_joins_the_key_is_refused_until_its_old_value_is_given(deploy, effects):
    old = deploy("invoice", key=["invoice"])
    first = old("a")
    parameters, key = "invoice, currency='usd'", ["invoice", "currency"]
    with pytest.raises(KeyChanged, match="added="):
        deploy(parameters, key=key)("a")
    new = deploy(parameters, key=key, added={"currency": "usd"})
    assert new("a") == first
    assert new("a", "eur") == new("a", "eur") == intent_key("charge", {"invoice": "a", "currency": "eur"})
    assert new("b") == old("b") == deploy("invoice", key=["invoice"])("b")
    for currency in ("USD", "EUR"):
        with pytest.raises(PossibleRepeat):
            new("a", currency)
    for options in ({"key": key, "added": {"currency": "eur"}}, {"key": ["invoice"]}):
        with pytest.raises(KeyChanged, match="currency was added to its key"):
            deploy(parameters, **options)("c")
    assert len(effects) == 3


def test_a_parameter_that_had_to_match_can_join_the_key(deploy, effects):
    old = deploy("invoice, currency", key=["invoice"])
    earlier = [old("a", "usd"), old("b", "eur")]
    new = deploy("invoice, currency", key=["invoice", "currency"], added={"currency": "usd"})
    assert [new("a", "usd"), new("b", "eur")] == earlier
    assert new("b", "gbp") not in earlier
    assert len(effects) == 3


def test_a_field_can_leave_the_key(deploy):
    first = deploy("region, invoice", key=["region", "invoice"])("eu", "a")
    with pytest.raises(KeyChanged):
        deploy("invoice", key=["invoice"])("a")
    new = deploy("invoice", key=["invoice"], removed={"region": "eu"})
    assert new("a") == first
    with pytest.raises(PossibleRepeat):
        new("A")


def test_a_new_defaulted_parameter_outside_the_key_replays(deploy, effects):
    old = deploy("invoice, amount", key=["invoice"])
    first = old("a", 5)
    new = deploy("invoice, amount, *more, currency='usd', **extra", key=["invoice"])
    assert new("a", 5) == new("a", 5, currency="usd") == first
    with pytest.raises(ArgumentMismatch, match=r"different currency\."):
        new("a", 5, currency="eur")
    assert new("b", 5) == old("b", 5)
    assert deploy("invoice, amount", key=["invoice"], ignore=["amount"])("a", 6) == first
    with pytest.raises(ArgumentMismatch, match="different amount"):
        deploy("invoice, cents=7", key=["invoice"])("a")
    assert len(effects) == 2


def test_so_does_a_new_defaulted_or_null_field_of_an_argument(deploy):
    tool = deploy("order", key=["order.id"])
    first = tool({"id": "a", "po": None})
    assert tool({"id": "a"}) == tool(make_dataclass("Order", ["id", ("rush", bool, False)])("a")) == first
    tool({"id": "b", "po": 7})
    with pytest.raises(ArgumentMismatch, match=r"order\.po"):
        tool({"id": "b"})


def test_a_tool_whose_actions_are_all_pruned_may_have_any_key(deploy, command, url):
    deploy("a", key=["a"])(1)
    command("guard", "prune", url, "--older-than", "1d")
    with pytest.raises(KeyChanged):
        deploy("b", key=["b"])(1)
    command("guard", "prune", url, "--older-than", "0.000001s")
    assert deploy("b", key=["b"])(1) == intent_key("charge", {"b": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exact": ["b"]}, "not in its key"),
        ({"exact": "a"}, "must be a list"),
        ({"added": ["a"]}, "must be a dict"),
        ({"renamed": {"a": "old"}}, "maps old names to new"),
        ({"removed": {"a": 1}}, "one name"),
        ({"encode": str}, "both encode and decode"),
    ],
)
def test_mistakes_are_refused_when_decorating(local_guard, options, message):
    with pytest.raises(WorkauditError, match=message):
        local_guard.idempotent(key=["a"], name="t", **options)(lambda a, b: None)
