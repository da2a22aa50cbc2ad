"""The commands, the example and plain dbt. Runs share their settings where they can, which spares dbt a parse."""

from contextlib import suppress

import pytest
import yaml

from harness import ROOT, process, workaudit, write_csv, write_snapshot
from workaudit import Guard

TOOL = "--tool=send_invoice=customer_id,invoice_id"
NAMES = ["tool_name", "call_id", "started_at", "status", "arguments", "idempotency_key"]
TABLES = "select table_name from information_schema.tables"


def write_calls(path, *statuses, tool="send_invoice"):
    arguments = '{"customer_id": 42, "invoice_id": "inv-7"}'
    rows = [(tool, f"{tool}{n}", "2026-07-27T00:00:00Z", status, arguments, "") for n, status in enumerate(statuses)]
    write_csv(path, NAMES, [dict(zip(NAMES, row, strict=True)) for row in rows])
    return path


@pytest.mark.slow
def test_the_invoice_example():
    result = process("python", ROOT / "examples" / "invoice" / "run.py")
    unguarded, guarded = result.out.split("With the guard")
    for line in (
        "Invoices at the service: 2",
        "send_invoice  (two_receipts)",
        "in_001, in_002",
        "memo: free_text",
        "Exit 1",
    ):
        assert line in unguarded, result.out + result.err
    for line in ("returned in_001", "the stored result in_001", "Invoices at the service: 1", "1 judged", "Exit 0"):
        assert line in guarded, result.out + result.err


@pytest.mark.slow
def test_finding_nothing_passes_only_if_something_was_judged(duck, tmp_path):
    def run(*statuses, options=(TOOL,), **calls):
        result = duck.run("effects", write_calls(tmp_path / "calls.csv", *statuses, **calls), *options)
        return result.code, result.out

    code, said = run()
    assert (code, "holds no tool calls" in said) == (3, True)
    code, said = run("completed", tool="mail_invoice")
    assert (code, "no call is to the write tool send_invoice" in said, "mail_invoice (1)" in said) == (3, True, True)
    code, said = run("timeout", "completed")
    assert (code, "POSSIBLE" in said) == (3, True)
    code, said = run("completed", "completed", options=())
    assert (code, "no write tool is named" in said, "--tool send_invoice=customer_id,invoice_id\n" in said) == (
        3,
        True,
        True,
    )
    code, said = run("completed", "completed", options=(TOOL, "--since=2999-01-01"))
    assert (code, "--since is in the future" in said) == (3, True)

    (tmp_path / "calls.csv").write_text("nonsense\n")
    assert duck.run("effects", tmp_path / "calls.csv", TOOL).code == 2
    assert duck.rows("select call_count from {workaudit__tools}") == [(2,)], "bad input loses nothing"


@pytest.mark.slow
def test_audit_takes_the_guards_calls_and_spares_an_earlier_result(duck, tmp_path):
    store, evidence = tmp_path / "guard.db", tmp_path / "evidence"

    @Guard(str(store)).idempotent(key=["customer_id", "invoice_id", "request"], harmless=[ConnectionRefusedError])
    def send_invoice(customer_id, invoice_id, request, is_down=False):
        if is_down:
            raise ConnectionRefusedError

    with suppress(ConnectionRefusedError):
        send_invoice(42, "inv-6", "a", is_down=True)
    send_invoice(42, "inv-6", "a")
    for request in ("0b9d8a52-6f0e-4c1d-9a77-3c5e1f2a4b6d", "7c1e4f90-2ab3-4d58-8e61-f09a3b7c5d24"):
        send_invoice(42, "inv-7", request)
        assert workaudit("collect", "guard", store, "--out", evidence).code == 0

    summary = duck.audit(evidence, TOOL, "--json", expect=1).json()
    effects = summary["effects"]
    assert [snapshot["verdict"] for snapshot in summary["snapshots"]] == ["CONSERVED"]
    assert [(row["verdict"], row["call_count"]) for row in effects["duplicates"]] == [("CONFIRMED", 2)]
    assert [(row["field_name"], row["field_kind"]) for row in effects["unstable_keys"]] == [("request", "random_id")]
    assert [(row["call_count"], row["guarded_count"]) for row in effects["tools"]] == [(4, 4)]

    assert "Tool calls were loaded too" in duck.run("load", evidence).out
    assert ("workaudit__effects_gate",) not in duck.rows(TABLES)
    assert duck.run("effects", evidence, TOOL).code == 1
    assert duck.run("load", write_snapshot(tmp_path / "ledgers", "s1")).code == 0
    assert {("workaudit__effects_gate",), ("workaudit_raw__tool_calls",)}.isdisjoint(duck.rows(TABLES))
    assert duck.rows("select verdict from {workaudit__duplicate_effects}") == [("CONFIRMED",)]


@pytest.mark.slow
def test_audit_cannot_pass_a_tool_whose_calls_it_lacks(duck, tmp_path):
    folder = write_snapshot(tmp_path / "evidence", "s1")
    assert "holds no tool calls" in duck.audit(folder, TOOL, expect=3).out
    write_calls(folder / "agent.csv", "completed", "completed")
    assert "holds no tool calls" in duck.audit(folder, TOOL, expect=3).out

    assert duck.run("report", "--out", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert (page.count("Nothing was checked"), "None found" in page) == (2, False)


@pytest.mark.slow
def test_an_acknowledged_key_stops_failing_the_job(duck, tmp_path):
    key, when = "ab" * 32, "2026-07-26T00:00:00Z"
    folder = write_snapshot(tmp_path / "evidence", "s1", fine=[])
    work = {"namespace": "pay", "work_id": key}
    write_csv(folder / "accepted.csv", [*work, "accepted_at"], [work | {"accepted_at": when}])
    done = [work | {"attempt_id": attempt, "outcome": "completed", "recorded_at": when} for attempt in "ab"]
    write_csv(folder / "terminal.csv", list(done[0]), done)
    call = {"tool_name": "pay", "started_at": when, "status": "completed", "idempotency_key": key}
    calls = [call | {"call_id": attempt, "arguments_digested": True} for attempt in "ab"]
    write_csv(folder / "tool_calls.csv", list(calls[0]), calls)

    said = duck.audit(folder, expect=1).out
    assert ("Judged by key alone" in said, "pay  (two_completions)" in said) == (True, True)
    assert duck.run("acknowledge", key, "--verdict=DUPLICATE_STATE", "--by=ops", "--why=refunded", "--for=1d").code == 0
    assert "(two_completions, acknowledged)" in duck.audit(folder, expect=0).out


@pytest.mark.parametrize("option", ["--tool=send", "--tool==id", "--tool=send=a,,b", "--since=yesterday"])
def test_a_bad_option_is_refused(duck, tmp_path, option):
    result = duck.run("effects", write_calls(tmp_path / "calls.csv"), option)
    assert result.code == 2
    assert option.partition("=")[0] in result.err


@pytest.mark.slow
def test_a_package_user_with_only_tool_calls(pg, tmp_path):
    project = tmp_path / "project"
    (project / "models").mkdir(parents=True)
    (project / "dbt_packages").mkdir()
    (project / "dbt_packages" / "workaudit").symlink_to(ROOT)
    variables = {
        "workaudit_tool_calls": "{{ ref('shop', 'agent_calls') }}",
        "workaudit_write_tools": {"send_invoice": ["invoice_id"]},
    }
    settings = {"name": "shop", "profile": "workaudit", "vars": variables}
    (project / "dbt_project.yml").write_text(yaml.safe_dump(settings))
    (project / "models" / "agent_calls.sql").write_text("""
        select
            'send_invoice' as tool_name, n as call_id, timestamp '2026-07-27' as started_at,
            case when n = 1 then 'timeout' else 'completed' end as status,
            jsonb_build_object('invoice_id', n % {{ env_var('INVOICES') }}) as arguments
        from generate_series(1, 3) as n""")
    build = ["build", "--exclude", "int_workaudit__cuts+", "--warn-error"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INVOICES", "3")
        result = pg.dbt(*build, project=project)
        assert result.code == 0, result.out
        assert pg.statuses()["workaudit_no_duplicate_effects"] == "pass"
        patch.setenv("INVOICES", "2")
        assert pg.dbt(*build, project=project).code == 1
    assert pg.statuses()["workaudit_no_unverifiable_effects"] == "fail"
    assert pg.rows("select verdict, call_ids from {workaudit__duplicate_effects}") == [("POSSIBLE", "1, 3")]

    (project / "dbt_project.yml").write_text(yaml.safe_dump(settings | {"models": {"+materialized": "table"}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INVOICES", "2")
        assert "would erase its history" in pg.dbt("run", "--select=hist_workaudit__calls", project=project).out
