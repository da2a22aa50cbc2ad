"""Stores that earlier releases wrote, and their programs that are still running."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from workaudit import KeyChanged, PossibleRepeat, intent_key
from workaudit.guard.stores import upgrade

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module", params=["7d561a5", "c5abc13"])
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", request.param, "src"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this checkout lacks the history that holds that release")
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


def test_an_old_program_starts_nothing_after_the_upgrade_and_finishes_what_it_began(program, charge, effects, tmp_path):
    old = program(is_new=False)
    old("charge(42, 'early')")
    assert old("charge(42, 'slow')") == "started"
    assert charge(42, "early") == {"receipt": "r-early"}
    charge(42, "new")
    assert old("go on") == charge(42, "slow") == {"receipt": "r-slow"}
    for each in (old, program(is_new=False)):
        assert each("refused(42, 'new'), refused('42', 'NEW'), refused(42, 'other')") == (True, True, True)
    assert effects == ["new"]
    assert (tmp_path / "effects").read_text() == "42 'early'\n42 'slow'\n"


def test_what_drifts_from_old_rows_is_caught_even_after_a_failed_upgrade(program, guard, charge, effects, monkeypatch):
    old = program(is_new=False)
    old("charge('42', 'INV-7'), charge(2**63 + 1, 'big'), charge('Acme Ltd', 'inv-8')")
    old("guard.scope('job')(charge)(42, 'scoped')")
    monkeypatch.setattr(upgrade, "ROWS_AT_ONCE", 3)
    with monkeypatch.context() as broken:
        broken.setattr(upgrade, "bytes", None, raising=False)
        with pytest.raises(AttributeError):
            charge(42, "new")
    assert old("charge(42, 'late')") == {"receipt": "r-late"}
    with pytest.raises(KeyChanged, match=r"was \(customer, invoice\)"):
        guard.idempotent(key=["customer", "id"], name="charge")(lambda customer, id: None)("42", "INV-7")
    assert charge("Acme Ltd", "inv-8") == {"receipt": "r-inv-8"}
    for arguments in ((42, "inv-7 "), (str(2**63 + 1), "big"), (42, "scoped"), ("42", "late")):
        with pytest.raises(PossibleRepeat):
            charge(*arguments)
    assert effects == []


def test_the_commands_leave_it_as_it_is(program, command, url, tmp_path, listed):
    old = program(is_new=False)
    old("charge(42, 'a')")
    assert command("collect", "guard", url, "--out", tmp_path / "out")[0] == 0
    assert command("guard", "prune", url, "--older-than", "1d", "--tool", "charge")[0] == 0
    assert [call["key"] for call in listed()] == [intent_key("charge", {"customer": 42, "invoice": "a"})]
    assert old("refused(42, 'b')") is False
