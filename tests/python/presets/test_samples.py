"""Each preset has a sample, named after it, which the command and the dbt package read alike."""

import csv
import json
import re
from datetime import timedelta

import pytest
import yaml

from fates import FATES
from harness import CASES, ROOT, T0, workaudit
from workaudit.audit import drafts
from workaudit.config import presets, read_config
from workaudit.evidence.mapped.load import load_source
from workaudit.warehouse import Location, open_warehouse
from workaudit.warehouse.duck import IN_MEMORY

SAMPLES = {path.name.replace(".", "_"): path for path in sorted((CASES / "presets").iterdir())}


def preset_of(path):
    return path.name.partition(".")[0]


def source_of(path, origin):
    return {presets.kind(preset_of(path)): str(origin), "preset": preset_of(path), "lease": "1m"}


def read(tmp_path, source, columns):
    (path := tmp_path / "one.yml").write_text(json.dumps({"sources": {"one": source}}))
    with open_warehouse(Location(IN_MEMORY)) as warehouse:
        entry, account = load_source(warehouse, "one", read_config(path).sources["one"], [], may_link=False)
        assert account.doubt is None, account.doubt
        return warehouse.fetch(f"select {columns} from {entry.get('events') or entry['jobs']}")[1]


def expected(tmp_path, path):
    names = read(tmp_path, source_of(path, path), "work_id, lower(concat(work_id, task))")
    fates = {work_id: FATES[name] for work_id, text in names if work_id for name in FATES if name in text}
    assert fates.keys() == {work_id for work_id, _ in names if work_id}
    assert "EXPIRED_LEASE" in fates.values()
    return fates


def test_each_preset_has_a_sample_and_a_row_in_the_docs():
    assert sorted(set(map(preset_of, SAMPLES.values()))) == presets.names()
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs" / "presets.md").read_text(), re.MULTILINE)
    assert set(presets.names()) <= set(documented)


@pytest.mark.parametrize("path", SAMPLES.values(), ids=SAMPLES)
def test_a_sample_picks_its_preset(path, tmp_path):
    config, reading = drafts.without_doubt(path, "one")
    assert config.sources["one"].preset == preset_of(path)
    assert f"with the preset {preset_of(path)}." in reading
    assert workaudit("init", path, "--source", "one", "--out", tmp_path / "w.yml").code == 0
    assert read_config(tmp_path / "w.yml").sources == config.sources


def test_spaces_after_each_line_hide_no_preset(tmp_path):
    (path := tmp_path / "a.log").write_text(SAMPLES["sidekiq_text_log"].read_text().replace("\n", "  \r\n"))
    assert "preset: sidekiq" in workaudit("init", path, "--out", "-").out


def test_headings_that_are_alike_by_chance_pick_none(tmp_path):
    (path := tmp_path / "jobs.csv").write_text(f"id,state,queue,worker,inserted_at\n1,offen,q,w,{T0}\n")
    assert "preset" not in workaudit("init", path, "--out", "-").out


def test_other_keys_override_a_preset(tmp_path):
    source = source_of(path := CASES / "presets" / "oban.csv", path)
    assert read(tmp_path, source, "columns('task|worker')")[0] == ("Shop.Fine",)
    assert read(tmp_path, source | {"columns": {"task": "queue"}}, "task, worker_id")[0] == ("default", "Shop.Fine")
    stated = presets.applied({"preset": "github_actions", "lease": "1m", "values": {"cancelled": "Skipped"}})
    assert (stated["lease"], stated["values"]["completed"]) == ("1m", ["neutral"])


@pytest.mark.parametrize(
    ("preset", "line", "event"),
    [
        ("sidekiq", "\x1b[1;34mINFO \x1b[0m {} pid=7 tid=a jid=j1 class=A::B elapsed=0.1: done", "done"),
        ("sidekiq", "{} app[worker.1]: pid=7 tid=a class=A::B jid=j1 tags=x,y INFO: start", "start"),
        ("sidekiq", "{} 7 TID-ox1 A::B JID-j1 INFO: fail: 0.1 sec", "fail"),
        ("celery", "web-1 | [2026-07-27 00:00:00,000: INFO/MainProcess] Received task: A::B[j1]  ", "Received"),
    ],
)
def test_other_versions_lines(tmp_path, preset, line, event):
    (path := tmp_path / "worker.log").write_text(line.format("2026-07-27T00:00:00.000Z") + "\n")
    found = read(tmp_path, {"events": str(path), "preset": preset}, "work_id, task, event, occurred_at")
    assert found == [("j1", "A::B", event, T0)]


def test_a_celery_log_of_only_warnings_is_in_doubt(tmp_path):
    lines = (CASES / "presets" / "celery.log").read_text().splitlines(keepends=True)
    (path := tmp_path / "worker.log").write_text("".join(line for line in lines if "INFO/" not in line))
    with pytest.raises(AssertionError, match="Log at INFO"):
        read(tmp_path, {"events": str(path), "preset": "celery"}, "event")


@pytest.mark.slow
def test_the_command_gives_each_job_its_fate(duck, fates, tmp_path):
    sources = {name: source_of(path, path) for name, path in SAMPLES.items()}
    (config := tmp_path / "workaudit.yml").write_text(json.dumps({"sources": sources}))
    duck.audit(config, "--cutoff", T0.isoformat(), expect=1)
    assert fates() == {name: expected(tmp_path, path) for name, path in SAMPLES.items()}


@pytest.mark.slow
def test_a_task_that_was_held_for_later_is_lost_once_it_is_due_and_silent(duck, fates, tmp_path):
    received = {"type": "task-received", "uuid": "later-2", "timestamp": T0.timestamp(), "clock": 1}
    received["eta"] = (T0 + timedelta(minutes=20)).isoformat()
    (events := tmp_path / "celery_events.jsonl").write_text(json.dumps(received) + "\n")
    sources = {"log": source_of(log := SAMPLES["celery_log"], log), "events": source_of(events, events)}
    (config := tmp_path / "workaudit.yml").write_text(json.dumps({"sources": sources}))
    for minutes, fate in {19: "queued", 20.5: "leased", 22: "EXPIRED_LEASE"}.items():
        duck.audit(config, "--cutoff", (T0 + timedelta(minutes=minutes)).isoformat(), expect=1)
        assert [found["later-2"] for found in fates().values()] == [fate] * 2


def rows_of(path):
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text().splitlines()))
    text = path.read_text()
    return json.loads(text)["workflow_runs"] if path.suffix == ".json" else list(map(json.loads, text.splitlines()))


@pytest.mark.slow
def test_the_package_gives_each_job_its_fate(duck, fates, tmp_path):
    tables = {name: path for name, path in SAMPLES.items() if path.suffix != ".log"}
    for name, path in tables.items():
        (rows := tmp_path / f"{name}.json").write_text(json.dumps(rows_of(path)))
        duck.execute(f"create table {name} as from read_json('{rows}')")
    (project := tmp_path / "project" / "models").mkdir(parents=True)
    declared = {"name": "app", "schema": "main", "tables": [{"name": name} for name in tables]}
    (project / "sources.yml").write_text(yaml.safe_dump({"sources": [declared]}))
    (project.parent / "dbt_packages").mkdir()
    (project.parent / "dbt_packages" / "workaudit").symlink_to(ROOT)
    sources = {name: source_of(path, f"source('app', '{name}')") for name, path in tables.items()}
    variables = {"workaudit_sources": sources, "workaudit_cutoff": T0.isoformat()}
    settings = {"name": "app", "profile": "workaudit", "vars": variables}
    (project.parent / "dbt_project.yml").write_text(yaml.safe_dump(settings))
    built = duck.dbt("run", project=project.parent)
    assert built.code == 0, built.out[-3000:]
    assert fates() == {name: expected(tmp_path, path) for name, path in tables.items()}
