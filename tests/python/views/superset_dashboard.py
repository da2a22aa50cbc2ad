"""The shipped dashboard in a real Superset, over history in Postgres. Only `make test-superset` runs this."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import local_servers
from harness import ROOT, workaudit, write_csv

SUPERSET = Path(os.environ.get("SUPERSET_VENV", ROOT / ".venv" / "superset"), "bin")
CONFIG = """
SECRET_KEY = "only for a test on loopback, and never a default"
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db?check_same_thread=false"
TALISMAN_ENABLED = False
"""


@pytest.fixture
def history(postgres_url, tmp_path):
    """A week of 200 orders and 500 mails a day. Four orders are stuck, and three mails were lost."""
    now = datetime.now(UTC)
    days = [now - timedelta(days=back) for back in range(1, 8)]

    def job(name, task, accepted_at, status="done"):
        ended_at = accepted_at + timedelta(minutes=5) if status == "done" else None
        return {"id": name, "task": task, "status": status, "created_at": accepted_at, "finished_at": ended_at}

    orders = [job(f"order-{day}-{n}", "ship", at) for day, at in enumerate(days) for n in range(200)]
    orders[400:404] = [job(f"stuck-{n}", "ship", days[2], "queued") for n in range(4)]
    mails = [job(f"mail-{day}-{n}", "send_invoice", at) for day, at in enumerate(days) for n in range(500)]
    mails[1500:1503] = [job(f"<b>lost-{n}</b>", "send_invoice", days[3]) for n in range(3)]
    write_csv(tmp_path / "orders.csv", list(orders[0]), orders)
    write_csv(tmp_path / "promised.csv", list(mails[0]), mails)
    write_csv(tmp_path / "mails.csv", list(mails[0]), [mail for mail in mails if "lost" not in mail["id"]])
    (config := tmp_path / "workaudit.yml").write_text("""
        sources:
          orders: {jobs: orders.csv, deadline: 6h}
          mail:
            jobs: mails.csv
            accepted: {from: promised.csv, columns: {work_id: id, accepted_at: created_at, task: task}}
        """)
    result = workaudit("audit", config, "--cutoff", now.isoformat(), "--warehouse", postgres_url)
    assert result.code == 1, result.out + result.err
    return postgres_url


@pytest.fixture
def superset(history, tmp_path):
    """The address of a Superset into which the dashboard was imported as the docs say."""
    (config := tmp_path / "superset_config.py").write_text(CONFIG.format(folder=tmp_path))
    settings = {"SUPERSET_CONFIG_PATH": str(config), "SUPERSET_HOME": str(tmp_path), "SCARF_ANALYTICS": "false"}
    shutil.copytree(ROOT / "examples" / "superset", files := tmp_path / "superset")
    database = files / "databases" / "workaudit.yaml"
    database.write_text(database.read_text().replace("postgresql://bi@localhost:5432/workaudit", history))
    subprocess.run([sys.executable, "-m", "zipfile", "-c", bundle := tmp_path / "dashboard.zip", files], check=True)
    admin = "--username admin --password admin --firstname test --lastname admin --email a@example.invalid"
    for command in ("db upgrade", f"fab create-admin {admin}", "init", f"import-dashboards -u admin -p {bundle}"):
        done = subprocess.run([SUPERSET / "superset", *command.split()], env=os.environ | settings, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-3000:]
    port = local_servers.free_port()
    command = [str(SUPERSET / "superset"), "run", "--host=127.0.0.1", f"--port={port}", "--with-threads"]
    with local_servers.process_group(command, settings, tmp_path / "superset.log"):
        local_servers.wait_for(port, 300)
        yield f"http://127.0.0.1:{port}"


def test_the_dashboard_shows_the_planted_faults_and_drills_down_to_their_ids(superset, browser):
    def chart(name):
        return page.locator(f"[data-test-chart-name='{name}']")

    def rows(name):
        chart(name).locator("tbody tr td").first.wait_for()
        return [row.split() for row in chart(name).locator("tbody tr:visible").all_inner_texts()]

    with browser.new_context(viewport={"width": 1400, "height": 1450}) as context:
        context.set_default_timeout(180_000)
        context.route(lambda url: not url.startswith(superset), lambda route: route.abort())
        (page := context.new_page()).goto(f"{superset}/login/")
        page.fill("#username", "admin")
        page.fill("#password", "admin")
        with page.expect_navigation():
            page.press("#password", "Enter")
        page.goto(f"{superset}/superset/dashboard/workaudit/?standalone=1")

        sources = rows("Sources")
        assert [(row[0], row[1], row[4]) for row in sources] == [("orders", "failing", "4"), ("mail", "failing", "3")]
        assert all(0 <= int(row[-1]) < 60 for row in sources)
        assert rows("Incidents that are not closed") == [
            ["orders", "MISSED_DEADLINE", "ship", "open", "4"],
            ["mail", "MISSING", "send_invoice", "open", "3"],
        ]
        assert rows("Objectives over 30 days") == [
            ["mail", "send_invoice", "3,500", "3", "86%", "0", "N/A"],
            ["orders", "ship", "1,400", "0", "0%", "4", "29%"],
        ]
        for name in ("Loss", "Lateness"):
            chart(f"{name} by day of acceptance").locator("canvas").first.wait_for()
        assert len(rows("Ids")) == 7
        if picture := os.environ.get("PICTURE"):
            page.wait_for_timeout(2000)  # The lines are drawn gradually.
            page.screenshot(path=picture)

        chart("Incidents that are not closed").locator("td", has_text="MISSING").click()
        chart("Ids").locator("td", has_text="stuck-0").wait_for(state="detached")
        assert sorted(row[0] for row in rows("Ids")) == [f"<b>lost-{n}</b>" for n in range(3)]
