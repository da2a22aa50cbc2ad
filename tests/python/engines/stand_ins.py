"""dbt on a stand-in for a cloud engine, and a mirror that repeats on it whatever a test does on DuckDB."""

import json
import os
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from multiprocessing import Pipe
from pathlib import Path

import pytest

import local_servers
from harness import ROOT
from workaudit.audit import project, runner
from workaudit.warehouse import open_warehouse

PYTHON = ROOT / ".venv" / "cloud" / "bin" / "python"
# Each client would otherwise ask a cloud's metadata service who it is.
OFFLINE = {
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
    "DO_NOT_TRACK": "1",
    "PYTHONWARNINGS": "ignore",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
KINDS = {"VARCHAR": "string", "TIMESTAMP WITH TIME ZONE": "instant", "TIMESTAMP": "time", "BOOLEAN": "boolean"}


def on(*kinds):
    return pytest.mark.parametrize("kind", [pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in kinds])


class StandIn:
    """Its methods are those of cloud/worker.py."""

    def __init__(self, kind, connection):
        self.kind, self.connection = kind, connection

    def __getattr__(self, name):
        return partial(self.call, name)

    def call(self, *call):
        self.connection.send(call)
        result, error = self.connection.recv()
        assert not error, error
        return result


@contextmanager
def stand_in(kind, folder):
    if not PYTHON.exists():
        raise local_servers.NotInstalledError("The cloud adapters are not installed: make .venv/cloud-installed")
    ours, theirs = Pipe()
    command = [PYTHON, Path(__file__).parent / "cloud" / "worker.py", kind, folder, str(theirs.fileno())]
    environment = os.environ | OFFLINE | {"HOME": str(folder), "SPARK_LOCAL_DIRS": str(folder)}
    options = {"cwd": folder, "env": environment, "stdout": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], **options) as worker:
        theirs.close()
        try:
            yield StandIn(kind, ours)
        finally:
            os.killpg(worker.pid, signal.SIGKILL)


def comparable(rows):
    """Without what differs between any two runs: the clock, and the salt of a key."""

    def plain(value):
        if isinstance(value, datetime):
            return "now" if abs(value - datetime.now(UTC)) < timedelta(hours=3) else value
        if isinstance(value, str) and value.startswith("digest:"):
            return "digest"
        return round(float(value), 6) if isinstance(value, Decimal | float) else value

    return Counter(frozenset((name, plain(value)) for name, value in row.items()) for row in rows)


class Mirror:
    """After each dbt command on DuckDB, the stand-in runs it on the same inputs and must show the same tables."""

    def __init__(self, duck, cloud, monkeypatch):
        self.cloud, self.copied, self.compared = cloud, {}, 0
        self.duck, self.dbt = duck, duck.dbt
        self.audit, self.operate = runner.audit, project.run_operation
        cloud.drop()
        monkeypatch.setattr(duck, "dbt", self.plainly_on_both)
        monkeypatch.setattr(runner, "audit", self.audit_on_both)
        monkeypatch.setattr(project, "run_operation", self.operate_on_both)

    def audit_on_both(self, warehouse, variables, on_step, steps, selection=runner.EVERYTHING):
        self.copy_inputs(warehouse)
        self.audit(warehouse, variables, on_step, steps, selection)
        self.repeat(warehouse, "run", f"--select={selection.split()[0]}", "--vars", json.dumps(variables))

    def operate_on_both(self, warehouse, macro, **arguments):
        self.copy_inputs(warehouse)
        self.operate(warehouse, macro, **arguments)
        if macro != "upgrade_history":  # The stand-in's next audit does that.
            self.repeat(warehouse, "run-operation", macro, "--args", json.dumps(arguments))

    def plainly_on_both(self, *arguments):
        result = self.dbt(*arguments)
        with open_warehouse(self.duck.location) as warehouse:
            self.copy_inputs(warehouse, with_history=False)
            self.repeat(warehouse, *arguments)
        return result

    def copy_inputs(self, warehouse, with_history=True):
        """History that is there before the first command is from an earlier release."""
        made = ("int_", "workaudit__") if with_history and not self.copied else ("int_", "workaudit__", "hist_")
        for name in self.tables(warehouse):
            if not name.startswith(made):
                self.copy(warehouse, name)

    def repeat(self, warehouse, *arguments):
        succeeded, said = self.cloud.dbt(ROOT, *arguments)
        assert succeeded, said
        for name in self.tables(warehouse):
            if name.startswith("workaudit__"):
                columns, rows = warehouse.fetch(f"select * from {warehouse.table(name)}")
                expected = comparable(dict(zip(columns, row, strict=True)) for row in rows)
                found = comparable(self.cloud.rows(name, columns))
                wrong, absent = ([dict(sorted(row)) for row in rows] for rows in (found - expected, expected - found))
                assert found == expected, f"{name} has {wrong[:2]} in place of {absent[:2]}"
                self.compared += expected.total()

    def tables(self, warehouse):
        listed = "select table_name from information_schema.tables where table_catalog = current_database()"
        return [row["table_name"] for row in warehouse.query(f"{listed} and table_schema = 'main'")]

    def copy(self, warehouse, name):
        columns = warehouse.query(f"describe {warehouse.table(name)}")
        kinds = {
            c["column_name"]: KINDS.get(c["column_type"], "bigint" if "INT" in c["column_type"] else "number")
            for c in columns
        }
        rows = warehouse.fetch(f"select * from {warehouse.table(name)}")[1]
        if self.copied.get(name) != rows:
            self.cloud.put(name, kinds, rows)
            self.copied[name] = rows
