import subprocess
from contextlib import closing

import duckdb
import psycopg
import pyarrow.parquet as pq
import pytest
from redis import Redis

from bench.measure import WORKAUDIT
from workaudit.cli import run
from workaudit.collect.redis_server import ACL


class Evidence:
    """An evidence folder, filled by the real command and judged by the real audit."""

    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys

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
        code = run(["collect", *map(str, arguments), "--out", str(self.path)])
        return code, "".join(self._capsys.readouterr())

    def rows(self, relation):
        """From the latest snapshot of any source."""
        latest = max(self.path.iterdir(), key=lambda folder: folder.name.split("_")[1])
        return pq.ParquetFile(latest / f"{relation}.parquet").read().to_pylist()

    def holds(self, text):
        return any(text in str(pq.ParquetFile(file).read().to_pydict()) for file in self.path.rglob("*.parquet"))

    def audit(self):
        warehouse = self.path.parent / "warehouse.duckdb"
        done = subprocess.run([WORKAUDIT, "audit", self.path, "--warehouse", warehouse], capture_output=True, text=True)
        assert done.returncode in (0, 1, 3), done.stderr
        with duckdb.connect(warehouse, read_only=True) as db:
            return Audit(
                db.sql("from workaudit__snapshots order by cutoff_at").to_arrow_table().to_pylist(),
                db.sql("from workaudit__findings").to_arrow_table().to_pylist(),
            )


class Audit:
    def __init__(self, snapshots, findings):
        self.snapshots, self.findings = snapshots, findings
        assert all(snapshot["is_coherent"] for snapshot in snapshots)

    def confirmed(self, source):
        """For each of the source's snapshots in order, its confirmed verdicts by id."""
        return [
            {
                finding["work_id"]: finding["verdict"]
                for finding in self.findings
                if finding["snapshot_id"] == snapshot["snapshot_id"] and finding["is_confirmed"]
            }
            for snapshot in self.snapshots
            if snapshot["source"] == source
        ]


@pytest.fixture
def evidence(tmp_path, capsys):
    return Evidence(tmp_path / "evidence", capsys)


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
