"""workaudit as a package in someone else's dbt project."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from harness import ROOT, at
from sources.tables import put

pytestmark = pytest.mark.slow

GATE_TESTS = {
    "MISSING": "missing_work",
    "DUPLICATE_STATE": "duplicate_state",
    "PHANTOM": "phantom_work",
    "EXPIRED_LEASE": "expired_leases",
}


@pytest.fixture
def consumer(tmp_path, repository):
    def install(site, models=None, example=None, **settings):
        project = tmp_path / "consumer"
        if example:
            shutil.copytree(ROOT / "examples" / example, project)
        else:
            (project / "models").mkdir(parents=True, exist_ok=True)
            for name, sql in models.items():
                (project / "models" / f"{name}.sql").write_text(sql)
            config = {"name": "shop", "profile": "workaudit", **settings.get("project", {})}
            (project / "dbt_project.yml").write_text(yaml.safe_dump(config))
        if not (project / "packages.yml").exists():
            packages = {"packages": [{"git": repository.as_uri(), "revision": "main", "warn-unpinned": False}]}
            (project / "packages.yml").write_text(yaml.safe_dump(packages))
            assert site.dbt("deps", project=project).code == 0
        return project

    return install


def ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


def table(columns, *rows):
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


def replicated_jobs(faulty):
    synced = ago(1)
    orders = [(1, ago(300), synced), (2, ago(200), synced), (3, ago(2), synced)]
    jobs = [(71, 1, "shipped", ago(300), ago(290), synced, False), (72, 2, "running", ago(200), ago(9), synced, False)]
    if faulty:
        orders += [(4, ago(100), synced), (5, ago(100), synced)]
        jobs += [(75, 5, "running", ago(100), ago(99), synced, False), (76, 6, "done", ago(90), ago(80), synced, False)]
    tables = {
        "orders": table("id placed_at _fivetran_synced", *orders),
        "jobs": table("id order_id state created_at updated_at _fivetran_synced _fivetran_deleted", *jobs),
    }
    return tables, {"4": "MISSING", "5": "EXPIRED_LEASE", "6": "PHANTOM"}


def event_log(faulty):
    events = [(1, word, ago(5000 - place)) for place, word in enumerate(["queued", "started", "pdf-rendered"])]
    events += [(1, "invoice-sent", ago(4990)), (2, "queued", ago(10))]
    if faulty:
        events += [(1, "invoice-sent", ago(4000)), (3, "queued", ago(3000)), (3, "started", ago(2999))]
    return {"job_events": table("job_id event_type logged_at", *events)}, {"1": "DUPLICATE_STATE", "3": "EXPIRED_LEASE"}


def airflow(faulty):
    rows = [
        ("etl", "daily", "extract", -1, "success", 1, ago(60), ago(59), ago(50), ago(50), ago(50)),
        ("etl", "daily", "skip", -1, "skipped", 0, None, None, ago(50), None, ago(50)),
        ("etl", "daily", "load", 0, "running", 1, ago(49), ago(48), None, ago(0), ago(48)),
        ("etl", "daily", "report", -1, None, 0, None, None, None, None, ago(30)),
    ]
    if faulty:
        rows.append(("etl", "daily", "load", 1, "running", 1, ago(49), ago(48), None, ago(30), ago(48)))
    columns = (
        "dag_id run_id task_id map_index state try_number queued_dttm start_date end_date last_heartbeat_at updated_at"
    )
    return {"task_instance": table(columns, *rows)}, {"etl/daily/load/1": "EXPIRED_LEASE"}


EXAMPLES = [replicated_jobs, event_log, airflow]


def found(site):
    return dict(site.rows("select work_id, verdict from {workaudit__incidents} where state = 'open'"))


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_is_ten_lines_that_the_docs_show(example):
    folder = ROOT / "examples" / example.__name__
    settings = (folder / "dbt_project.yml").read_text().partition("\n\n")[2]
    assert len(settings.splitlines()) <= 10
    assert not list(folder.rglob("*.sql"))
    assert settings in (ROOT / "docs" / "package.md").read_text()


@pytest.mark.parametrize(
    ("example", "site"),
    [
        (replicated_jobs, "pg"),
        (airflow, "duck"),
        (event_log, "pg"),
        pytest.param(event_log, "spark", marks=pytest.mark.xdist_group("spark")),
    ],
    indirect=["site"],
)
def test_an_example_reaches_a_correct_build(site, consumer, example):
    project = consumer(site, example=example.__name__)
    if site.engine != "spark":  # A second build there would take half a minute.
        put(site, **example(faulty=False)[0])
        healthy = site.dbt("build", "--warn-error", project=project)
        assert healthy.code == 0, healthy.out

    tables, planted = example(faulty=True)
    put(site, **tables)
    faulty = site.dbt("build", project=project)

    assert faulty.code == 1, faulty.out
    assert found(site) == planted
    failed = {name: status for name, status in site.statuses().items() if status not in ("success", "pass", "no-op")}
    assert failed == {f"workaudit_no_{GATE_TESTS[verdict]}": "fail" for verdict in planted.values()}

    manifest = json.loads((site.folder / "target" / "manifest.json").read_text())
    assert {node["resource_type"] for node in manifest["nodes"].values()} == {"model", "test"}
    assert not manifest["unit_tests"]

    if site.engine == "spark":
        assert any(re.match(r"hashpartitioning\(work_id#", one) for one in spark_shuffles(site, "int_workaudit__ids"))


def test_slim_ci_neither_fails_nor_touches_history(pg, consumer, tmp_path):
    models = {"events": "select * from {{ target.schema }}.job_events"}
    source = {"events": "{{ ref('shop', 'events') }}", "values": {"completed": "invoice-sent"}, "live": True}
    settings = {"workaudit_sources": {"billing": source}, "workaudit_tool_calls": "loaded"}
    project = consumer(pg, models, project={"vars": settings})
    tables, planted = event_log(faulty=True)
    put(pg, **tables)

    def build(*options):
        built = pg.dbt("build", *options, project=project)
        assert built.code == 0, built.out

    build("--empty")
    assert pg.table("hist_workaudit__snapshots") == []
    # One audit, in two invocations.
    for selection in ("--select", "--exclude"):
        assert pg.dbt("run", selection, "+int_workaudit__ids", project=project).code == 0
    assert found(pg) == planted
    kept = ("hist_workaudit__snapshots", "hist_workaudit__owed", "hist_workaudit__events", "workaudit__incidents")
    before = [pg.table(name) for name in kept]

    shutil.copytree(pg.folder / "target", tmp_path / "production")
    (project / "models" / "events.sql").write_text(models["events"] + " where job_id <> '3'")
    build("--select", "state:modified+", "--defer", "--state", tmp_path / "production")
    build("--empty")
    assert [pg.table(name) for name in kept] == before


def spark_shuffles(site, model):
    """As planned for large tables, which Spark would not broadcast unasked."""
    [compiled] = (site.folder / "target" / "compiled").rglob(f"{model}.sql")
    site.execute("set spark.sql.autoBroadcastJoinThreshold = -1")
    try:
        [(plan,)] = site.rows("explain " + compiled.read_text())
    finally:
        site.execute("reset spark.sql.autoBroadcastJoinThreshold")
    assert "FileScan parquet" in plan
    return re.findall(r"\bExchange (.*)", plan)


def own_tables(engine):
    """Bare ledgers, under names that our seeds also have, with ids and times of many types."""
    naive = "timestamp_ntz" if engine == "spark" else "timestamp"
    uuid = "string" if engine == "spark" else "uuid"
    key = f"1 as snapshot_id, cast('00000000-0000-0000-0000-00000000000a' as {uuid}) as work_id"
    reads = ", ".join(f"'2026-07-27T05:30:00+05:30' as {x}_read_at" for x in ("accepted", "queued", "leased"))
    return {
        "snapshots": f"""select 1 as snapshot_id, cast('2026-07-27 00:00:00' as {naive}) as cutoff_at, {reads},
                         '2026-07-27 00:00:00' as terminal_read_at""",
        "accepted": f"select {key}, cast('2026-07-27' as date) as accepted_at, '' as namespace",
        "queued": f"select {key}, null as enqueued_at where false",
        "leased": f"select {key}, '2026-07-27T00:00:00.000001Z' as lease_expires_at",
        "terminal": f"select {key}, 'completed' as outcome, '2026-07-27 00:00:00.000001' as recorded_at",
    }


def pointing_at(models, spelling="{{{{ ref('shop', '{}') }}}}"):
    return {"vars": {f"workaudit_{name}": spelling.format(name) for name in models}}


def test_optional_columns_may_be_absent_and_times_need_no_zone(site, consumer):
    models = own_tables(site.engine)
    project = consumer(site, models, project=pointing_at(models))
    built = site.dbt("run", "--select", "+workaudit__verdicts", project=project)
    assert built.code == 0, built.out
    assert site.rows("select snapshot_id, cutoff_at, namespace, work_id, bucket from {workaudit__verdicts}") == [
        ("1", at(0), "default", "00000000-0000-0000-0000-00000000000a", "leased")
    ]


def test_a_missing_column_is_named(duck, consumer):
    models = own_tables("duckdb") | {"leased": "select 1 as snapshot_id, 1 as work_id"}
    built = duck.dbt("build", project=consumer(duck, models, project=pointing_at(models)))
    assert built.code != 0
    assert re.search(r'workaudit_leased \(.*"leased"\) lacks the required column lease_expires_at', built.out)


def test_an_unconfigured_install_fails_only_itself(duck, consumer):
    project = consumer(duck, {"orders": "select 1 as id"})
    assert duck.dbt("docs", "generate", "--warn-error", project=project).code == 0
    built = duck.dbt("build", project=project)
    assert built.code == 1
    assert "workaudit has no evidence" in built.out
    assert duck.rows("select table_name from information_schema.tables") == [("orders",)]


def test_stray_rows_conflicts_and_own_acknowledgements(duck, consumer):
    models = own_tables("duckdb")
    reads = "'2026-07-27', '2026-07-27', '2026-07-27', '2026-07-27'"
    models["snapshots"] = f"select *, 'a' as source from ({models['snapshots']})" + "".join(
        f" union all select 2, date '{day}', {reads}, 'b'" for day in ("2026-07-27", "2026-07-26")
    )
    models["queued"] = "select * from (values (1, 'x'), (1, 'y'), (1, 'z'), (404, 'x')) as t (snapshot_id, work_id)"
    models["acknowledgements"] = """
        select *, 'phantom' as verdict, 'ops' as acknowledged_by
        from (values ('x', 'known', '2226-01-01'), ('y', 'lapsed', '2026-08-01'), ('z', '', '2226-01-01'))
            as t (work_id, reason, expires_at)"""
    built = duck.dbt("build", project=consumer(duck, models, project=pointing_at(models)))
    assert built.code == 1, built.out
    assert duck.rows("select source, reason, occurrences from {workaudit__gate} order by 1, 2") == [
        ("a", "never_accepted", 2),
        ("a", "rows_of_unknown_snapshot", 1),
        ("b", "conflicting_snapshots", 1),
        ("b", "rows_of_unknown_snapshot", 1),
    ]


def test_a_project_wide_materialization_cannot_erase_history(duck, consumer):
    models = own_tables("duckdb")
    project = consumer(duck, models, project=pointing_at(models) | {"models": {"+materialized": "table"}})
    built = duck.dbt("build", project=project)
    assert built.code == 1
    assert "would erase its history" in built.out


def test_the_newest_dbt_builds_it_without_a_warning(pg, consumer):
    project = consumer(pg, example="replicated_jobs")
    tables, planted = replicated_jobs(faulty=True)
    put(pg, **tables)
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "build", "--profiles-dir", pg.folder]
    environment = os.environ | {"PYTHONPATH": str(ROOT / ".venv" / "newest"), "DO_NOT_TRACK": "1"}
    said = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True).stdout

    assert "dbt=1.12" in said
    assert f"WARN=0 ERROR={len(planted)} SKIP=0" in said, said
    assert "eprecat" not in said
    assert found(pg) == planted
