"""Only the new end of a growing log is read, and the verdicts are those of the whole."""

import json
import re
import shutil
import uuid

import psycopg
import pytest

from harness import at
from sources.tables import open_findings
from workaudit.evidence.mapped import parts

pytestmark = pytest.mark.slow

FORMS = {
    "log.csv": ("Job events\nwork_id,event,occurred_at\n", lambda row: ",".join(row.values())),
    "log.jsonl": ("", json.dumps),
}


@pytest.mark.parametrize("name", FORMS)
def test_through_a_torn_line_a_rotation_and_an_edit(duck, tmp_path, monkeypatch, name):
    monkeypatch.setattr(parts, "HEADS_FROM_BYTES", 0)
    (header, written), log = FORMS[name], tmp_path / name
    (config := tmp_path / "workaudit.yml").write_text(f"sources: {{log: {{events: {name}}}}}")

    def lines(*rows):
        rows = [row.split() for row in rows]
        return "".join(f"{written({'work_id': i, 'event': e, 'occurred_at': str(at(int(t)))})}\n" for i, e, t in rows)

    def audit(more):
        with log.open("a") as file:
            file.write(more)
        read = json.loads(duck.run("audit", config, "--json", "--max-age=off").out)["read"]
        return read["rows"] - sum(read["left_out"].values())

    assert audit(header + lines("a started 0", "a completed 1", "b started 2", "c enqueued 900")) == 4
    assert audit("") == 0
    torn = lines("c started 901", "c completed 902")
    assert audit(torn[:-9]) == 1
    assert audit(torn[-9:] + lines("d enqueued 9000")) == 2
    assert open_findings(duck, "log") == {"b": ("EXPIRED_LEASE", "lease_expired")}

    audit(lines("d started 9001"))
    with log.open("a") as file:
        file.write(lines("b completed 9002", "d completed 9003"))
    shutil.copy(log, tmp_path / f"{name}.1")
    log.write_text(header)
    assert audit(lines("e enqueued 9900")) == 3
    assert open_findings(duck, "log") == {}

    log.write_text(header + lines("a completed 9100"))
    assert audit(lines("e started 9901")) == 2
    assert open_findings(duck, "log") == {"a": ("DUPLICATE_STATE", "finished_twice")}


def test_a_torn_line_is_held_to_what_earlier_audits_read(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "HEADS_FROM_BYTES", 0)
    (config := tmp_path / "workaudit.yml").write_text("sources: {log: {events: log.jsonl}}")

    def audit(stray, *rows):
        """Earlier lines have rotated away."""
        events = ({"work_id": i, "event": e, "occurred_at": str(at(int(t)))} for i, e, t in map(str.split, rows))
        (tmp_path / "log.jsonl").write_text("".join(f"{text}\n" for text in (stray, *map(json.dumps, events))))
        result = duck.run("audit", config, "--max-age=off")
        return result.code, re.findall(r'line 1 is no record, but names "(.*?)"', " ".join(result.out.split()))

    assert audit("", "job-1 started 0", "job-1 completed 1", "job-2 started 2", "job-3 started 900") == (0, [])
    # The last of these ids lies after the cutoff.
    for second, name in enumerate(["job-3", "job-1", "job-2", "completed"], start=901):
        assert audit(f'd": "{name}", "occ', f"job-4 enqueued {second}") == (3, [name])
    assert audit('d": "job-9", "occ', "job-4 enqueued 904") == (0, []), "the line was mended"
    assert audit('d": "job-3", "occ', "job-4 enqueued 905") == (3, ["job-3"])
    for second in (910, 920):
        assert audit("", f"job-4 enqueued {second}") == (3, []), "it only rotated away"
    assert [*open_findings(duck, "log").values()] == [("UNVERIFIABLE", "gap_in_log")]


def test_a_table_with_a_transaction_that_commits_late(duck, tmp_path, postgres_port):
    url, table = f"postgresql://postgres@127.0.0.1:{postgres_port}/postgres", f"log_{uuid.uuid4().hex}"
    (config := tmp_path / "workaudit.yml").write_text(f"sources: {{log: {{events: '{url}', table: {table}}}}}")

    def add(connection, *rows):
        for work_id, event, second in map(str.split, rows):
            connection.execute(f"insert into {table} values (%s, %s, %s)", [work_id, event, at(int(second))])

    def audit():
        return json.loads(duck.run("audit", config, "--json", "--max-age=off").out)["read"]["rows"]

    with psycopg.connect(url, autocommit=True) as quick, psycopg.connect(url) as slow:
        quick.execute(f"create table {table} (work_id text, event text, occurred_at timestamptz)")
        add(quick, "a started 0", "a completed 1", "b started 2", "c enqueued 9000")
        add(slow, "b completed 3")
        assert [audit(), audit()] == [4, 0]
        assert open_findings(duck, "log") == {"b": ("EXPIRED_LEASE", "lease_expired")}
        slow.commit()
        assert [audit(), audit()] == [1, 0]
        assert open_findings(duck, "log") == {}
        quick.execute(f"drop table {table}")
