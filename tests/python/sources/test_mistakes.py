"""A mistake in the var gets its place and the likely fix."""

import json

import pytest

from harness import ROOT, at
from sources.tables import put

LOG = "source('app', 'log')"
MISTAKES = [
    ({"events": LOG, "colums": {}}, 'a has no key "colums". Did you mean columns?'),
    ({"events": LOG, "lease": "a while"}, "a.lease must be a length of time"),
    ({"events": LOG, "values": {"complete": ["x"]}}, 'a.values has no key "complete". Did you mean completed?'),
    ({"events": "app.log"}, "a must name its table as"),
    ({"events": LOG}, "a: occurred_at could be ts or created_at. Say which"),
    ({"events": LOG, "columns": {"work_id": "jobid"}}, 'no column "jobid". Did you mean job_id?'),
]


@pytest.mark.slow
def test_mistakes_are_named_and_a_zone_is_taken(duck, tmp_path):
    project = tmp_path / "project"
    (project / "models").mkdir(parents=True)
    (project / "dbt_packages").mkdir()
    (project / "dbt_packages" / "workaudit").symlink_to(ROOT)
    (project / "dbt_project.yml").write_text("name: shop\nprofile: workaudit\n")
    (project / "models" / "app.yml").write_text("sources: [{name: app, schema: main, tables: [{name: log}]}]")
    put(duck, log=[{"job_id": "1", "type": "queued", "ts": "2026-07-27 02:00:00", "created_at": 0}])

    def run(source, selected="+int_workaudit__cuts"):
        variables = json.dumps({"workaudit_sources": {"a": source}})
        return duck.dbt("run", "--select", selected, "--vars", variables, project=project)

    # A model for each, since each new var would make dbt parse the project again.
    for number, (source, _) in enumerate(MISTAKES):
        mapped = f"workaudit.mapped(workaudit.checked_source('a', 'events', {json.dumps(source)}).table)"
        (project / "models" / f"mistake_{number}.sql").write_text(f"{{% do {mapped} %}} select 1 as one")
    (project / "models" / "mistake_of_kind.sql").write_text("{% do workaudit.sources() %} select 1 as one")
    said = run({"event": LOG}, "package:shop").out
    assert "a must have one of `events:` (a log) and `jobs:` (a status table). Did you mean events?" in said
    assert [message for _, message in MISTAKES if message not in said] == []

    assert run({"events": LOG, "columns": {"occurred_at": "TS"}, "timezone": "Europe/Berlin"}).code == 0
    assert duck.rows("select cutoff_at from {int_workaudit__cuts}") == [(at(0),)]
