"""The BI tables, the catalogue, and the documented queries."""

import json
import re
import shutil
from datetime import timedelta

import duckdb
import pytest

from harness import ROOT, at, cut, write_evidence, write_snapshot
from workaudit.views import tables
from workaudit.warehouse import open_warehouse

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "dashboards.md").read_text()
QUERIES = re.findall(
    r"^select .*?(?=;)",
    (ROOT / "examples" / "dashboard_queries.sql").read_text() + PAGE.replace("- 30", "- 36500"),
    re.DOTALL | re.MULTILINE,
)
STATE = """
    select source, namespace, verdict, is_failing, conserved_count, open_count, oldest_open_seconds
    from {workaudit__current_state}"""


def test_current_state_has_every_source_and_namespace(story):
    assert sorted(story.rows(STATE), key=str) == sorted(
        [
            (story.hostile_name, story.hostile_name, "EXPIRED_LEASE", True, 0, 12, 0),
            ("billing", "default", "MISSING", True, 1, 1, 180),
            ("broken", "default", "MISSING", True, 1, 1, 0),
            ("empty", None, "CONSERVED", False, 0, 0, None),
            ("pgqueuer", "default", "MISSING", True, 448, 8, 0),
            ("skewed", "default", "MISSING", True, 1, 0, None),
            ("tenants", "eu", "CONSERVED", False, 1, 0, None),
            ("tenants", "uk", "CONSERVED", False, 1, 0, None),
            ("tenants", "us", "MISSING", True, 0, 1, 0),
            ("twins", "a", "CONSERVED", False, 1, 0, None),
            ("twins", "b", "MISSING", True, 0, 1, 0),
            ("twins", "c", "MISSING", True, 0, 1, 0),
            ("web", "default", "MISSING", True, 0, 26, 60),
        ],
        key=str,
    )


def test_an_incoherent_cut_is_a_gap_in_the_time_series(story):
    columns = "cutoff_at, missing_count, open_count, oldest_open_seconds, seconds_since_previous"
    assert story.rows(f"select {columns} from {{workaudit__timeseries}} where source = 'billing' order by 1") == [
        (at(0), 0, 0, None, None),
        (at(60), 2, 2, 0, 60),
        (at(120), None, None, None, 60),
        (at(180), 1, 1, 120, 60),
        (at(240), 1, 1, 180, 60),
    ]


def test_no_odd_snapshot_gives_an_all_clear_and_forgotten_sources_leave(own_story, tmp_path):
    evidence = tmp_path / "evidence"
    write_snapshot(evidence, "late", -60, source="tenants")
    write_snapshot(evidence, "tied", 0, source="twins")
    write_snapshot(evidence, "e2", 60, source="empty", cutoff_at=None)
    write_evidence(
        evidence / "nameless",
        [cut("nameless", source="nameless")],
        accepted=[{"work_id": "ok", "accepted_at": at(-1)}],
        queued=[{"work_id": "ok"}, {"namespace": "other", "attempt_id": "1"}],
    )
    write_evidence(evidence / "void", [cut("void", source="void", queued_read_at=None)])
    own_story.audit(evidence, expect=1)

    state = {row[:2]: row[2:4] for row in own_story.rows(STATE)}
    assert state["tenants", "us"] == state["twins", "b"] == ("MISSING", True)
    assert state["empty", "default"] == state["nameless", "default"] == state["void", None] == ("UNVERIFIABLE", True)

    assert own_story.run("prune", "--source=nameless").code == 0
    for name in ("workaudit__current_state", "workaudit__timeseries"):
        assert ("nameless",) not in own_story.rows(f"select source from {{{name}}}")
    assert own_story.run("explain", "ok", "--source=nameless").code == 2
    assert own_story.run("reset", "--yes").code == 0
    assert own_story.table("workaudit__current_state") == own_story.table("workaudit__timeseries") == []
    assert "No snapshot has been audited" in own_story.run("report", "--out", tmp_path / "page.html").out


def check_answers(answers):
    now, places, ids, rows, trend, new, cleared, workers, attention, trust, *objectives = answers
    assert ("billing", "failing", at(60), 1) in [row[:4] for row in now]
    assert ("pgqueuer", "default", 36, 6, 406, 7) in places
    assert {row[2] for row in ids if row[0] == "pgqueuer"} == {"17", "406", "407", "408", "409", "420", "431", "9001"}
    assert [row[3] for row in rows] == ["accepted", "terminal", "leased"]
    assert [row[4] for row in trend if row[0] == "billing"] == [None, 2, None, None, 0]
    assert ("billing", at(60), "MISSING", "no_claim", 2) in new
    assert [row for row in cleared if row[0] == "billing"] == [
        ("billing", "default", "healed", "returned", at(60), timedelta(minutes=2))
    ]
    assert (workers[0][0], workers[0][2]) == ("pgqueuer", 4)
    assert attention == [("pgqueuer", "default", "failed", 5), ("tenants", "eu", "starved", 1)]
    assert trust[0] == ("billing", 5, 1, 10, 60)
    by_task, by_label, budget = ([row[2:] for row in rows if row[0] == "billing"] for rows in objectives)
    assert by_task == by_label == [(2, 660, 120)]
    assert [row[:2] for row in budget] == [(2, 1)]


def test_the_queries(story):
    with open_warehouse(story.location, read_only=True) as warehouse:
        prefix = f"set search_path = {warehouse.schema}; " if story.engine == "postgres" else ""
        check_answers([warehouse.fetch(prefix + query)[1] for query in QUERIES])


def test_the_queries_on_an_export(duck_story, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert duck_story.run("export").code == 0
    [view] = re.findall(r"create view .*;", PAGE)
    with duckdb.connect() as db:
        for name in tables.OF_AUDIT:
            db.execute(view.replace("workaudit__current_state", name))
        check_answers([db.execute(query).fetchall() for query in QUERIES])


def test_the_documented_grants_outlast_an_audit(pg_story):
    with open_warehouse(pg_story.location, read_only=True) as warehouse:
        warehouse.fetch(f"set role {warehouse.schema}")
        assert len(tables.whole(warehouse, tables.STATUS)) == 9


def test_the_catalogue_describes_every_public_column(verified_story, duck):
    shutil.copy(verified_story.file, duck.file)
    result = duck.dbt("docs", "generate")
    assert result.code == 0, result.out

    manifest, catalog = (
        json.loads((duck.folder / "target" / name).read_text()) for name in ("manifest.json", "catalog.json")
    )
    declared, found = (
        {key.split(".")[-1]: v for key, v in (d["nodes"] | d["sources"]).items()} for d in (manifest, catalog)
    )
    for name in (*tables.OF_AUDIT, *tables.OF_DELIVERABLES):
        assert declared[name]["description"]
        described = {column for column, about in declared[name]["columns"].items() if about["description"]}
        assert described == set(found[name]["columns"]), name
    feeding = manifest["exposures"]["exposure.workaudit.workaudit_dashboard"]["depends_on"]["nodes"]
    assert {node.split(".")[-1] for node in feeding} == set(tables.OF_AUDIT) - {
        "workaudit__gate",
        "workaudit__last_run",
    }
