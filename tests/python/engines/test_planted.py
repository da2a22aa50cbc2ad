"""What happens on an engine that is not proven, shown on real ones by taking their macros away or breaking them."""

import shutil

import pytest
import yaml

from harness import ROOT, write_snapshot

SELF_CHECK = ["--select", "+workaudit__self_check", "--vars", "workaudit_self_check: true"]
UNPROVEN = "{% macro duckdb__is_proven() %}{{ return(false) }}{% endmacro %}"
# As if the engine's subtraction of times gave whole seconds, and it lost a letter's case.
WRONG = """
{% macro duckdb__seconds_between(earlier, later) %}date_sub('second', {{ earlier }}, {{ later }}){% endmacro %}
{% macro duckdb__literal(text) %}{{ return("'" ~ text | replace('W', 'w') | replace("'", "''") ~ "'") }}{% endmacro %}
"""


@pytest.fixture
def project(tmp_path):
    """A user's project, with a copy of the package."""
    folder = tmp_path / "project"
    package = folder / "dbt_packages" / "workaudit"
    for name in ("macros", "models", "tests/data"):
        shutil.copytree(ROOT / name, package / name)
    shutil.copy(ROOT / "dbt_project.yml", package)
    (folder / "macros").mkdir()
    configure(folder)
    return folder


def configure(project, **settings):
    (project / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", "profile": "workaudit", **settings}))


def load(site, tmp_path, snapshot_id, seconds, **ids):
    assert site.run("load", write_snapshot(tmp_path, snapshot_id, seconds, **ids)).code == 0


@pytest.mark.slow
def test_a_wrong_macro_gives_no_verdict_and_planted_ids_leave_no_trace(duck, project, tmp_path):
    (project / "macros" / "engine.sql").write_text(UNPROVEN)
    load(duck, tmp_path, "first", 0, missing=["lost"])
    built = duck.dbt("run", project=project)
    assert built.code == 0, built.out
    assert duck.rows("select source, status from {workaudit__source_status}") == [("default", "failing")]
    for (name,) in duck.rows("select table_name from information_schema.tables where table_name not like 'int%'"):
        assert name == "hist_workaudit__reads" or "planted" not in repr(duck.table(name)), name

    (project / "macros" / "engine.sql").write_text(UNPROVEN + WRONG)
    load(duck, tmp_path, "second", 60, fine=["ok", "lost"])
    refused = duck.dbt("build", project=project)

    assert refused.code == 1
    assert "workaudit gives no verdict, because duckdb got its planted cases wrong" in refused.out
    assert '"Waiting" should be MISSING no_claim, but is' in refused.out
    assert '"skew_above_bound" should be UNVERIFIABLE skew_above_bound, but is' in refused.out
    assert duck.rows("select snapshot_id from {workaudit__snapshots}") == [("first",)]
    assert duck.rows("select snapshot_id, is_recorded from {workaudit__last_run}") == [("second", False)]


@pytest.mark.slow
def test_an_unknown_adapter_passes_the_self_check_on_standard_sql(pg, project):
    for path in (project / "dbt_packages").rglob("postgres.sql"):
        path.unlink()
    schemas = "select schema_name from information_schema.schemata where schema_name like '%self_check'"

    checked = pg.dbt("run", *SELF_CHECK, project=project)

    assert checked.code == 0, checked.out
    assert "the self-check passed on postgres" in checked.out
    assert "Tool calls cannot be audited" in checked.out
    assert pg.rows(schemas) == []


@pytest.mark.slow
def test_the_self_check_stays_out_of_a_schema_that_the_project_names(duck, project):
    configure(project, models={"workaudit": {"history": {"+schema": "audit"}}})

    refused = duck.dbt("run", *SELF_CHECK, project=project)

    assert refused.code == 1
    assert "The self-check needs a scratch schema" in refused.out
    assert duck.rows("select table_name from information_schema.tables") == []
