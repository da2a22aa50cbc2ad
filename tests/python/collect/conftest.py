from contextlib import closing

import duckdb
import psycopg
import pyarrow.parquet as pq
import pytest
from redis import Redis

from workaudit.cli import run
from workaudit.collect.redis.server import ACL


class Evidence:
    """An evidence folder, filled by the real command and judged by the real audit."""

    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys
        self.warehouse = path.parent / "warehouse.duckdb"

    def collect(self, *arguments):
        code, output = self._run(arguments)
        assert code == 0, output
        return output

    def refuse(self, *arguments):
        """The message of a collection that must fail and leave nothing behind."""
        before = sorted(self.path.glob("*"))
        code, output = self._run(arguments)
        assert code == 2, output
        assert "Traceback" not in output
        assert sorted(self.path.glob("*")) == before
        return output

    def _run(self, arguments):
        return self.run("collect", *arguments, "--out", self.path)

    def run(self, *arguments):
        code = run(list(map(str, arguments)))
        return code, "".join(self._capsys.readouterr())

    def folders(self):
        return sorted(self.path.glob("[!.]*"), key=lambda folder: folder.name.split("_")[1])

    def rows(self, relation):
        """From the latest snapshot of any source."""
        return pq.ParquetFile(self.folders()[-1] / f"{relation}.parquet").read().to_pylist()

    def holds(self, text):
        return any(text in str(pq.ParquetFile(file).read().to_pydict()) for file in self.path.rglob("*.parquet"))

    def audit(self, *options):
        code, output = self.run("audit", self.path, "--warehouse", self.warehouse, *options)
        assert code in (0, 1, 3), output
        with duckdb.connect(self.warehouse) as db:
            tables = ("snapshots order by cutoff_at", "findings", "incidents", "source_status", "verdicts")
            return Audit(code, output, *(db.sql(f"from workaudit__{t}").to_arrow_table().to_pylist() for t in tables))


class Audit:
    def __init__(self, code, output, snapshots, findings, incidents, statuses, verdicts):
        self.code, self.output, self.snapshots, self.findings = code, output, snapshots, findings
        self._incidents, self._verdicts = incidents, verdicts
        self.status = {row["source"]: row["status"] for row in statuses}

    def confirmed(self, source):
        """For each of the source's snapshots in order, its confirmed verdicts by id."""
        snapshots = [snapshot for snapshot in self.snapshots if snapshot["source"] == source]
        assert all(snapshot["is_coherent"] for snapshot in snapshots)
        return [
            {
                finding["work_id"]: finding["verdict"]
                for finding in self.findings
                if finding["snapshot_id"] == snapshot["snapshot_id"] and finding["is_confirmed"]
            }
            for snapshot in snapshots
        ]

    def incidents(self, source):
        """Those that are not closed, by id."""
        return {row["work_id"]: row for row in self._incidents if row["source"] == source and not row["closed_at"]}

    def reasons(self, source):
        return {name: f"{row['verdict']} {row['reason']}" for name, row in self.incidents(source).items()}

    def attention(self, source):
        return {r["work_id"]: r["attention"] for r in self._verdicts if r["source"] == source and r["attention"]}


@pytest.fixture
def evidence(tmp_path, capsys):
    return Evidence(tmp_path / "evidence", capsys)


@pytest.fixture
def redis(redis_url):
    with closing(Redis.from_url(redis_url)) as client:
        yield client


@pytest.fixture
def db(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def read_only():
    """Turn a server's URL into that of a user who has a password and may only read."""

    def restrict(url):
        if url.startswith("redis"):
            with closing(Redis.from_url(url)) as redis:
                redis.execute_command("ACL", "SETUSER", "auditor", "on", ">SECRET", "~*", *ACL.split())
            return url.replace("//", "//auditor:SECRET@")
        role = "auditor_" + url.rpartition("/")[2]
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"create role {role} login; grant select on all tables in schema public to {role}")
        return url.replace("//postgres@", f"//{role}:SECRET@")

    return restrict
