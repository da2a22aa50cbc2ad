"""Late work is an incident, and orders are audited like jobs."""

import json
import shutil

import pytest
import yaml

from harness import ROOT, at, cut, write_csv, write_evidence
from sources.tables import open_findings, put, statuses

HOUR = 3600
LATE = ("MISSED_DEADLINE", "missed_deadline")
# Orders come each hour, and ship two hours later. These differ: when each is placed, and its changes by hours since.
ODD_ORDERS = {
    "stuck": (5, {0: "pending"}),
    "slow": (6, {0: "pending", 60: "shipped"}),
    "failed, not refunded": (7, {0: "pending", 2: "failed"}),
    "failed, and refunded": (8, {0: "pending", 2: "failed", 20: "refunded"}),
    "failed, and sent again": (9, {0: "pending", 2: "failed", 20: "packing", 21: "shipped"}),
    "refunded after shipment": (10, {0: "pending", 2: "shipped", 30: "refunded"}),
    "withdrawn": (11, {0: "pending", 1: "refunded"}),
}
JOB_CREATION_DIES_AT = 160


def shop_at(hour):
    orders = {f"order {placed}": (placed, {0: "pending", 2: "shipped"}) for placed in range(hour + 1)} | ODD_ORDERS
    tables = {"orders": [], "shipments": [], "refunds": [{"order_id": "before the export", "refunded_at": -HOUR}]}
    for name, (placed, changes) in orders.items():
        past = {placed + since: status for since, status in changes.items() if placed + since <= hour}
        if past:
            tables["orders"].append({"id": name, "placed_at": placed * HOUR, "_fivetran_synced": hour * HOUR})
        tables["refunds"] += [{"order_id": name, "refunded_at": t * HOUR} for t in past if past[t] == "refunded"]
        if changed := [t for t in past if past[t] != "refunded" and t <= JOB_CREATION_DIES_AT]:
            times = {"created_at": placed * HOUR, "updated_at": changed[-1] * HOUR}
            row = {"order_id": name, "status": past[changed[-1]], **times, "_fivetran_synced": changed[-1] * HOUR}
            tables["shipments"].append(row)
    return tables


def check_the_week(site):
    rows = site.rows("select work_id, verdict, state, resolution from {workaudit__incidents} order by 1")
    assert rows == [
        ("failed, not refunded", "MISSED_DEADLINE", "open", None),
        ("slow", "MISSED_DEADLINE", "closed", "ended"),
        ("stuck", "MISSED_DEADLINE", "open", None),
    ]
    assert site.rows("select doubt from {workaudit__source_status}") == [("jobs_behind",)]
    figures = "missed_deadline, due - on_time as late, max_seconds_to_end"
    assert site.rows(f"select {figures} from {{workaudit__daily}} where accepted_on = '2026-07-27'") == [
        (3, 3, 60 * HOUR)
    ]


def test_the_example_is_what_the_docs_show():
    settings = (ROOT / "examples/orders/dbt_project.yml").read_text().partition("\n\n")[2]
    assert settings in (ROOT / "docs/deadlines.md").read_text()


@pytest.mark.slow
def test_a_week_of_hourly_syncs_through_the_command(duck, tmp_path):
    source = yaml.safe_load((ROOT / "examples/orders/dbt_project.yml").read_text())["vars"]["workaudit_sources"]
    stated = json.dumps(source).replace("source('shop', '", "").replace("')", ".csv")
    (tmp_path / "workaudit.yml").write_text(f"sources: {stated}")
    for hour in [*range(0, 72, 3), *range(72, 158, 12), *range(158, 164), 168]:
        for name, rows in shop_at(hour).items():
            timed = [{k: at(v) if isinstance(v, int) else v for k, v in row.items()} for row in rows]
            write_csv(tmp_path / f"{name}.csv", list(rows[0]), timed)
        duck.audit(tmp_path / "workaudit.yml", expect=int(hour > 5 + 48))
    check_the_week(duck)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_the_same_week_through_dbt_build(engine, request, tmp_path):
    site = request.getfixturevalue(engine)
    project = shutil.copytree(ROOT / "examples/orders", tmp_path / "shop")
    for name in ("macros", "models", "tests/data"):
        shutil.copytree(ROOT / name, project / "dbt_packages/workaudit" / name)
    shutil.copy(ROOT / "dbt_project.yml", project / "dbt_packages/workaudit")
    for hour, code in ((30, 0), (60, 1), (168, 1)):
        put(site, **shop_at(hour))
        built = site.dbt("build", project=project)
        assert built.code == code, built.out
    check_the_week(site)
    failed = {name for name, status in site.statuses().items() if status == "fail"}
    assert failed == {"workaudit_no_missed_deadlines", "workaudit_no_unverifiable_evidence"}


@pytest.mark.slow
def test_any_kind_of_source_may_have_a_deadline(duck, tmp_path):
    def waits(work_id, event="enqueued", **more):
        return {"work_id": work_id, "event": event, "occurred_at": at(-7 * HOUR), **more}

    write_csv(
        tmp_path / "log.csv",
        ["work_id", "event", "occurred_at", "task", "available_at", "due_at"],
        [
            waits("express", task="express"),
            waits("ordinary"),
            waits("scheduled", task="express", available_at=at(-HOUR)),
            waits("due by itself", due_at=at(-1)),
            waits("paused", "paused", task="express"),
        ],
    )
    accepted = [{"work_id": "old", "accepted_at": at(-7 * HOUR)}, {"work_id": "new", "accepted_at": at(-2 * HOUR)}]
    queued = [{"work_id": row["work_id"], "enqueued_at": row["accepted_at"]} for row in accepted]
    write_evidence(tmp_path / "ledgers", [cut("s")], accepted=accepted, queued=queued)
    (tmp_path / "workaudit.yml").write_text("""sources:
        log: {events: log.csv, start_within: 9d, deadline: {default: 48h, express: 6h}}
        ledgers: {evidence: ledgers, deadline: 6h}""")

    out = duck.audit(tmp_path / "workaudit.yml", "--cutoff", at(0), expect=1).out

    assert open_findings(duck, "log") == dict.fromkeys(["express", "due by itself", "paused"], LATE)
    assert open_findings(duck, "ledgers") == {"old": LATE}
    assert statuses(duck)["log"] == ["failing", "missed_deadline"]
    assert "starved" not in out


@pytest.mark.slow
def test_a_queue_with_no_live_worker_is_a_warning(duck, tmp_path):
    rows = [{"work_id": queue, "event": "enqueued", "occurred_at": at(-400), "queue": queue} for queue in ("a", "b")]
    for queue, until in (("a", 9), ("b", -9)):
        beat = {"event": "heartbeat", "occurred_at": at(-20), "lease_expires_at": at(until)}
        rows.append(beat | {"queue": queue, "worker_id": queue})
    write_csv(tmp_path / "log.csv", ["work_id", "event", "occurred_at", "queue", "worker_id", "lease_expires_at"], rows)
    (tmp_path / "workaudit.yml").write_text("sources: {log: {events: log.csv}}")
    assert "1 unserved (b)" in duck.audit(tmp_path / "workaudit.yml", "--cutoff", at(0), expect=0).out
