"""A store that the first release wrote, and that its programs go on using."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from workaudit import KeyChanged, PossibleRepeat, StoreUnavailable, intent_key
from workaudit.collect.guard import _calls
from workaudit.guard.stores import upgrade
from workaudit.guard.stores.locate import store_at

ROOT = Path(__file__).parents[3]
RELEASE = "7d561a5"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this checkout lacks the history that holds the first release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


class Program:
    def __init__(self, process):
        self._process = process

    def start(self, expression):
        print(expression, file=self._process.stdin, flush=True)

    def answer(self):
        return eval(self._process.stdout.readline())

    def __call__(self, expression):
        self.start(expression)
        return self.answer()


@pytest.fixture
def program(released, url, tmp_path):
    with ExitStack() as stack:

        def program(*, is_new):
            command = [sys.executable, Path(__file__).with_name("busy_program.py"), url, tmp_path / "effects"]
            path = {"PYTHONPATH": str(ROOT / "src" if is_new else released)}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            started = Program(stack.enter_context(subprocess.Popen(command, env=os.environ | path, **pipes)))
            assert started.answer() is is_new
            return started

        yield program


@pytest.fixture
def charge(guard, effects):
    return guard.idempotent(key=["customer", "invoice"], name="charge")(
        lambda customer, invoice, amount=500: effects.append(invoice)
    )


@pytest.mark.slow
def test_it_is_upgraded_while_old_and_new_programs_race(program, sql, tmp_path):
    old, new = [program(is_new=False) for _ in range(2)], [program(is_new=True) for _ in range(2)]
    every = "all(charge(42, f'inv-{n}') == {'receipt': f'r-inv-{n}'} for n in range(%d))"
    assert old[0](every % 100)
    assert len(sql("select * from workaudit_guard_store")[0]) == 2
    for each in (*old, *new):
        each.start(every % 400)
    assert [each.answer() for each in (*old, *new)] == [True] * 4
    assert sql("select written_format from workaudit_guard_store") == [(2,)]
    # As after a rollback.
    assert program(is_new=False)(every % 410)
    assert Counter((tmp_path / "effects").read_text().splitlines()) == {f"42 'inv-{n}'": 1 for n in range(410)}


def test_what_drift_in_old_rows_is_caught(program, guard, charge, effects):
    old = program(is_new=False)
    old("charge('42', 'INV-7'), charge(2**63 + 1, 'big'), charge('Acme Ltd', 'inv-8')")
    old("guard.scope('job')(charge)(42, 'scoped')")
    with pytest.raises(KeyChanged, match=r"was \(customer, invoice\)"):
        guard.idempotent(key=["customer", "id"], name="charge")(lambda customer, id: None)("42", "INV-7")
    assert charge("Acme Ltd", "inv-8") == {"receipt": "r-inv-8"}
    charge(42, "new")
    old("charge(42, 'after-the-upgrade')")
    for arguments in ((42, "inv-7 "), (str(2**63 + 1), "big"), (42, "scoped"), ("42", "after-the-upgrade")):
        with pytest.raises(PossibleRepeat):
            charge(*arguments)
    # The documented limit: the old row holds only a digest of text with a space in it.
    charge("ACME LTD", "inv-8")
    assert effects == ["new", "inv-8"]


def test_an_interrupted_upgrade_goes_on(program, guard, charge, effects, monkeypatch):
    program(is_new=False)("[charge(42, n) for n in range(10)]")
    monkeypatch.setattr(upgrade, "ROWS_AT_ONCE", 3)
    write_many, writes = guard._store.write_many, []

    def fail_once(*arguments):
        writes.append(arguments)
        if len(writes) == 4:
            raise StoreUnavailable("gone")
        write_many(*arguments)

    monkeypatch.setattr(guard._store, "write_many", fail_once)
    with pytest.raises(StoreUnavailable):
        charge("42", 9)
    for n in range(10):
        with pytest.raises(PossibleRepeat):
            charge("42", n)
    assert effects == []


def test_the_commands_leave_it_as_it_is_and_evidence_shows_its_lookalikes(
    program, guard, command, url, sql, tmp_path, listed
):
    program(is_new=False)("charge('42', 'a'), charge(42, 'A'), charge(42, 'b')")

    def likenesses():
        assert command("collect", "guard", url, "--out", tmp_path / "out")[0] == 0
        with closing(store_at(url, create=False)) as store, store.frozen() as frozen:
            calls = [dict(zip(names, row, strict=True)) for names, rows in _calls(store, frozen) for row in rows]
        return {call["idempotency_key"]: call["likeness"] for call in calls}

    def key(customer, invoice):
        return intent_key("charge", {"customer": customer, "invoice": invoice})

    before = likenesses()
    assert before[key("42", "a")] == before[key(42, "A")] != before[key(42, "b")]
    assert command("guard", "prune", url, "--older-than", "1d")[0] == 0
    assert len(listed()) == 3
    assert len(sql("select * from workaudit_guard_store")[0]) == 2

    exact = guard.idempotent(key=["customer", "invoice"], name="charge", exact=["invoice"])
    exact(lambda customer, invoice: None)(42, "B")
    assert likenesses() == before | {key(42, "B"): None}
