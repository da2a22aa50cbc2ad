"""`workaudit guard` and `workaudit collect guard`."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import duckdb
import pyarrow.parquet as pq
import pydantic
import pytest

from workaudit import ArgumentMismatch, CallFailed, ResultUnavailable, intent_key

WHO = ("--by", "ana", "--reason", "checked the ledger")
ERRORS = {"timed-out": TimeoutError, "broke": OSError, "declined": ValueError, "busy": ConnectionRefusedError}


@dataclass
class Receipt:
    id: str
    on: date


def key(invoice):
    return intent_key("charge", {"invoice": invoice})


@pytest.fixture
def charge(guard):
    @guard.idempotent(
        key=["invoice"],
        ignore=["error"],
        final=[ValueError],
        harmless=[ConnectionRefusedError],
        receipt=lambda receipt: receipt.id,
    )
    def charge(invoice, amount=500, password="hunter2", error=None) -> Receipt:
        if error:
            raise error("hunter2 was in this message" if error is not ValueError else "declined")
        return Receipt(f"r-{invoice}", date(2026, 7, 27))

    return charge


@pytest.fixture
def history(charge, sql):
    """One key in each state. Its invoice id says which."""
    for invoice, error in (
        *ERRORS.items(),
        ("busy", ConnectionRefusedError),
        ("retried", ConnectionRefusedError),
    ):
        with suppress(error):
            charge(invoice, error=error)
    for invoice in ("paid", "retried", "crashed", "running"):
        charge(invoice)
    for invoice in ("paid", "timed-out"):
        with suppress(ArgumentMismatch):
            charge(invoice, 900)
    for invoice, lease in (("crashed", 0), ("running", 3_600_000_000)):
        sql(
            "update workaudit_guard_attempts set state = 'running', ended_at = null, result = null, "
            f"receipt_id = null, lease_expires_at = started_at + {lease} where key = '{key(invoice)}'"
        )


def invoices(attempts):
    return sorted({json.loads(attempt["label"].removeprefix("invoice=")) for attempt in attempts})


def test_list_shows_unknown_calls_and_exits_1(history, command, url, listed):
    code, text = command("guard", "list", url)
    assert code == 1
    assert f'{key("timed-out")[:16]}  unknown  charge invoice="timed-out"' in text
    assert all(part in text for part in ("TimeoutError", "its lease lapsed", "3 unknown calls"))
    assert invoices(listed("unknown")) == ["broke", "crashed", "timed-out"]
    assert command("guard", "list", url, "--state", "running")[0] == 0


def test_list_shows_only_ids_and_keeps_them_text(guard, command, url):
    tool = guard.idempotent(key=["id", "api_key", "pin", "note"], name="t")(lambda id, api_key, pin, note: 1)
    tool("a\x1b[2J\u202e", "hunter2", pydantic.SecretStr("hunter2"), "dear hunter2")
    _, text = command("guard", "list", url, "--state", "all")
    assert r't id="a\u001b[2J\u202e" api_key=… pin=… note=…' in text


def test_resolving_as_completed_gives_the_result_in_the_tools_type(history, charge, command, url, listed):
    result = ("--result", '{"id": "r-9", "on": "2026-01-02"}', "--receipt", "r-9")
    assert command("guard", "resolve", url, key("crashed")[:8], "--as", "completed", *result, *WHO)[0] == 0
    assert charge("crashed") == Receipt("r-9", date(2026, 1, 2))
    (resolved,) = (attempt for attempt in listed() if attempt["resolved_by"])
    assert (resolved["resolved_by"], resolved["reason"], resolved["receipt_id"]) == (WHO[1], WHO[3], "r-9")


def test_the_other_resolutions(history, charge, command, url):
    for invoice, resolution in {"crashed": "completed", "broke": "failed", "timed-out": "no-effect"}.items():
        assert command("guard", "resolve", url, key(invoice), "--as", resolution, *WHO)[0] == 0
    with pytest.raises(ResultUnavailable, match="resolved without one"):
        charge("crashed")
    with pytest.raises(CallFailed):
        charge("broke")
    assert charge("timed-out").id == "r-timed-out"
    assert command("guard", "list", url) == (0, "0 unknown calls\n")


def test_resolve_refuses_mistakes_and_changes_nothing(history, command, url, listed):
    before = listed()
    for arguments, message in (
        ((key("running"), "--as", "no-effect", *WHO), "is running"),
        ((key("paid"), "--as", "no-effect", *WHO), "is completed"),
        ((key("absent"), "--as", "no-effect", *WHO), "no keys start with"),
        (("ab", "--as", "no-effect", *WHO), "first 8 digits"),
        ((key("broke"), "--as", "no-effect", "--by", " ", "--reason", "x"), "cannot be blank"),
        ((key("broke"), "--as", "no-effect", "--result", "1", *WHO), "only with --as completed"),
        ((key("broke"), "--as", "completed", "--result", "{id: 1}", *WHO), "must be JSON"),
    ):
        code, text = command("guard", "resolve", url, *arguments)
        assert code == 2
        assert message in text
    assert listed() == before


def test_prune_forgets_only_what_is_finished_and_old(history, command, url, listed):
    before = listed()
    assert command("guard", "prune", url, "--older-than", "1d") == (0, "Pruned 0 finished keys.\n")
    assert command("guard", "prune", url, "--older-than", "0.000001s", "--dry-run")[1].startswith("Would prune 4 ")
    assert command("guard", "prune", url, "--older-than", "30")[0] == 2
    assert listed() == before
    assert command("guard", "prune", url, "--older-than", "0.000001s") == (0, "Pruned 4 finished keys.\n")
    assert invoices(listed()) == ["broke", "crashed", "running", "timed-out"]


def test_no_command_makes_a_store_where_there_is_none(command, url, tmp_path):
    for arguments in (("guard", "list", url), ("collect", "guard", url, "--out", tmp_path / "out")):
        code, text = command(*arguments)
        assert code == 2
        assert "cannot use the guard's store" in text
        assert "no such file" in text or "no guard tables" in text
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def collected(command, url, tmp_path):
    def collected(relation):
        code, text = command("collect", "guard", url, "--out", tmp_path / "out")
        assert code == 0, text
        return pq.read_table(f"{text.splitlines()[0]}/{relation}.parquet").to_pylist()

    return collected


def test_tool_calls_have_a_status_and_comparable_arguments(history, collected):
    calls = sorted(collected("tool_calls"), key=lambda call: call["started_at"])
    expected = {
        "timed-out": ["timeout", "refused"],
        "broke": ["unknown"],
        "declined": ["error"],
        "busy": ["no_effect", "no_effect"],
        "retried": ["no_effect", "completed"],
        "paid": ["completed", "refused"],
        "crashed": ["unknown"],
        "running": ["running"],
    }
    of = {invoice: [call for call in calls if call["idempotency_key"] == key(invoice)] for invoice in expected}
    assert {invoice: [call["status"] for call in of[invoice]] for invoice in of} == expected
    assert of["paid"][0]["receipt_id"] == "r-paid"
    paid, refused = (json.loads(call["arguments"]) for call in of["paid"])
    assert set(paid) == {"invoice", "amount", "password"}
    assert [name for name in paid if paid[name] != refused[name]] == ["amount"]
    assert paid["amount"].startswith("number:")


@pytest.mark.parametrize("ledger", ["accepted", "leased", "terminal"])
def test_the_tool_is_the_task(history, collected, ledger):
    assert {row["task"] for row in collected(ledger)} == {"charge"}


def test_no_argument_reaches_the_store_the_log_or_the_evidence(history, collected, sql, tmp_path, caplog):
    collected("snapshots")
    evidence = str([pq.read_table(file).to_pylist() for file in (tmp_path / "out").glob("*/*")])
    logged = [record.getMessage() for record in caplog.get_records("setup")]
    ((salt,),) = sql("select salt from workaudit_guard_store")
    assert logged
    assert "hunter2" not in f"{evidence} {logged} {sql('select * from workaudit_guard_attempts')}"
    assert salt not in evidence


def test_a_clock_that_was_set_back_hides_no_call(history, collected, sql):
    hour = 3_600_000_000
    sql(f"update workaudit_guard_attempts set started_at = started_at + {hour}, ended_at = ended_at + {hour}")
    latest = max(row["accepted_at"] for row in collected("accepted"))
    assert latest <= collected("snapshots")[0]["cutoff_at"]


@pytest.mark.slow
def test_the_audit_gives_each_state_its_verdict(history, charge, sql, collected, command, tmp_path):
    for error in (ConnectionRefusedError, None):
        with suppress(ConnectionRefusedError):
            charge("twice", error=error)
    # As a result that arrives after its attempt was released leaves it.
    sql(f"update workaudit_guard_attempts set state = 'completed' where key = '{key('twice')}'")
    collected("snapshots")
    warehouse = tmp_path / "audit.duckdb"
    assert command("audit", tmp_path / "out", "--warehouse", warehouse)[0] == 1
    with duckdb.connect(warehouse) as connection:
        (schema,) = connection.sql(
            "select table_schema from information_schema.tables where table_name = 'workaudit__verdicts'"
        ).fetchone()
        rows = connection.sql(
            f"select work_id, verdict, bucket, attention from {schema}.workaudit__verdicts"
        ).fetchall()
    assert {work_id: tuple(rest) for work_id, *rest in rows} == {
        **{key(invoice): ("EXPIRED_LEASE", None, None) for invoice in ("timed-out", "broke", "crashed")},
        **{key(invoice): ("CONSERVED", "terminal", None) for invoice in ("paid", "retried", "busy")},
        key("declined"): ("CONSERVED", "terminal", "failed"),
        key("twice"): ("DUPLICATE_STATE", None, None),
        key("running"): ("CONSERVED", "leased", None),
    }
