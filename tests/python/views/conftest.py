"""One history, audited once on each engine, that the tests of every view read; and a browser."""

import re
import shutil
import socketserver
import threading
import uuid
from functools import partial
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import pytest

import local_servers
from harness import CASES, ROOT, Site, at, cut, write_evidence, write_snapshot
from workaudit.views.report import kinds
from workaudit.views.report.live import LivePage
from workaudit.warehouse import Location, open_warehouse

HOSTILE_IDS = [
    "<script>document.title='owned'</script>",
    '"><img src=x onerror="document.title=\'owned\'">',
    "</td></table><!--",
    "{{ 7 * 7 }} {workaudit__gate}",
    "\x1b[2Jwiped\nCONSERVED  forged",
    "evil\u202egnp.exe",
    "=cmd|' /C calc'!A0",
    "+1",
    "-2+3",
    "@SUM(A1)",
    "'quoted",
    "a;=1+1",
]
HOSTILE_NAME = "=<b onmouseover='x'>\"\x1b[31m"


# Ids that a spreadsheet would change, and others that a search must find.
ODD_IDS = ["007", "1234567890123456789", "1e5", "MAR-1", "Zo\u00eb", "scheduled__2027-01-01T05:00:00+00:00"]
ORDERS = {"send_invoice": [*ODD_IDS, *map(str, range(5001, 5021))], "charge_card": ["c1", "c2"], "refund": ["r1"]}


def write_orders(root, name, seconds):
    """The largest loss, of three tasks, in a source that would sort late by its name."""
    accepted = [
        {"work_id": work_id, "accepted_at": at(-600), "task": task, "queue": "money"}
        for task, ids in ORDERS.items()
        for work_id in ids
    ]
    write_evidence(root / name, [cut(name, seconds, source="web")], accepted=accepted)


def write_first_run(root):
    """Sources that the second run leaves out, and the start of `billing`."""
    write_orders(root, "o1", 0)
    write_snapshot(root, "b1", 0, fine=["lost", "healed"], source="billing")
    write_snapshot(root, "b2", 60, missing=["lost", "healed"], fine=[], source="billing")
    write_snapshot(root, "b3", 120, source="billing", queued_read_at=at(130))
    write_snapshot(root, "b4", 180, missing=["lost"], fine=["healed"], source="billing")
    write_snapshot(root, "e1", 0, fine=[], source="empty")
    write_snapshot(root, "k1", 0, missing=["stranded"], source="broken")
    write_snapshot(root, "k2", 60, source="broken", leased_read_at=None)
    write_snapshot(root, "p1", 0, missing=["maybe"], source="skewed", max_skew_seconds=5)
    accepted = [{"namespace": name, "work_id": "shared", "accepted_at": at(-9000)} for name in ("eu", "us", "uk")]
    queued = [{"namespace": name, "work_id": "shared", "enqueued_at": at(s)} for name, s in (("eu", -9000), ("uk", 0))]
    write_evidence(root / "t1", [cut("t1", source="tenants")], accepted=accepted, queued=queued)


def write_second_run(root):
    shutil.copytree(CASES / "pgqueuer", root / "pgqueuer")
    write_orders(root, "o2", 60)
    write_snapshot(root, "b5", 240, missing=["lost"], fine=["healed"], source="billing")
    accepted = [{"namespace": name, "work_id": "twin", "accepted_at": at(-9)} for name in ("a", "b", "c")]
    write_evidence(
        root / "w1", [cut("w1", source="twins")], accepted=accepted, queued=[{"namespace": "a", "work_id": "twin"}]
    )
    keys = [{"namespace": HOSTILE_NAME, "work_id": work_id} for work_id in HOSTILE_IDS]
    write_evidence(
        root / "h1",
        [cut(HOSTILE_NAME, source=HOSTILE_NAME, note=HOSTILE_IDS[0])],
        accepted=[key | {"accepted_at": "-infinity"} for key in keys],
        leased=[key | {"lease_expires_at": at(-1), "worker_id": key["work_id"]} for key in keys],
    )


def tell_story(site):
    """The evidence is deleted afterwards: all that follows comes from the warehouse."""
    for write in (write_first_run, write_second_run):
        write(evidence := site.folder / write.__name__)
        site.audit(evidence, expect=1)
        shutil.rmtree(evidence)
        if write is write_first_run:
            chosen = ["--all", "--source=web", "--by=ada", "--why=<i>bank</i> is down"]
            assert site.run("acknowledge", *chosen, "--task=charge_card", "--until=2099-01-01").code == 0
            assert site.run("resolve", *chosen, "--task=refund").code == 0
    site.hostile_ids, site.hostile_name, site.orders = HOSTILE_IDS, HOSTILE_NAME, ORDERS
    return site


@pytest.fixture(scope="session")
def duck_story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story") / "site"
    return tell_story(Site(folder, {"type": "duckdb", "path": str(folder / "audit.duckdb")}))


@pytest.fixture(scope="session")
def pg_story(tmp_path_factory, postgres_port):
    target = local_servers.postgres_target(postgres_port) | {"schema": f"s{uuid.uuid4().hex}"}
    site, name = Site(tmp_path_factory.mktemp("story") / "site", target), target["schema"]
    # A reader of the schema's name, with the documented grants, which must outlast the audits.
    [grants] = re.findall(r"```sql\n(grant .*?)```", (ROOT / "docs" / "dashboards.md").read_text(), re.DOTALL)
    site.execute(f"create role {name}", grants.replace("workaudit", name).replace(" bi;", f" {name};"))
    return tell_story(site)


@pytest.fixture(params=["duck_story", "pg_story"])
def story(request):
    """To read, not to change."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def own_story(duck, duck_story):
    """A copy to change."""
    shutil.copy(duck_story.file, duck.file)
    return duck


@pytest.fixture(scope="session")
def verified_story(tmp_path_factory, duck_story):
    """With the example's deliverables checked. To read, not to change."""
    folder, example = tmp_path_factory.mktemp("verified") / "site", ROOT / "examples" / "deliverables"
    site = Site(folder, {"type": "duckdb", "path": str(folder / "audit.duckdb")})
    shutil.copy(duck_story.file, site.file)
    options = ["--suite", example / "suite.json", "--docs", folder / "docs", "--json"]
    site.verified = site.run("verify", example / "summaries.csv", *options)
    site.hostile_ids, site.hostile_name = HOSTILE_IDS, HOSTILE_NAME
    return site


@pytest.fixture
def edit(own_story):
    """Changes a public table of `own_story`, as a later audit would have."""

    def edit_it(name, statement):
        with open_warehouse(own_story.location) as warehouse:
            [(kind,)] = warehouse.fetch(
                f"select table_type from information_schema.tables where table_name = '{name}'"
            )[1]
            if kind == "VIEW":
                warehouse.fetch(
                    f"create table edited as from {name}; drop view {name}; alter table edited rename to {name}"
                )
            warehouse.fetch(statement.format(name))

    return edit_it


@pytest.fixture(scope="session")
def well(tmp_path_factory):
    """One sound source. To read, not to change."""
    folder = tmp_path_factory.mktemp("well") / "site"
    site = Site(folder, {"type": "duckdb", "path": str(folder / "audit.duckdb")})
    site.audit(write_snapshot(folder, "s1"), expect=0)
    return site


@pytest.fixture
def short_lists(monkeypatch):
    """As if the story had many thousands of incidents."""
    monkeypatch.setattr(kinds, "MAX_LISTED_OF_A_KIND", 12)


class Reader:
    """A browser. The test fails if a page throws, breaks its own policy or asks for anything from elsewhere."""

    def __init__(self, context):
        self.context, self.trouble = context, []

    def open(self, url, width=1280):
        page = self.context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and self.trouble.append(said.text))
        ours = (url.partition("?")[0], "blob:")
        page.on("request", lambda request: request.url.startswith(ours) or self.trouble.append(request.url))
        page.goto(url)
        return page

    @staticmethod
    def ids(page):
        return page.locator(".listed li:visible .id").all_text_contents()

    @staticmethod
    def greens(page):
        return page.evaluate("""() => [...document.querySelectorAll("body *")].filter((element) => {
            const style = getComputedStyle(element);
            return element.checkVisibility() && [style.color, style.backgroundColor].some((colour) => {
                const [red, green, blue] = colour.match(/[\\d.]+/g).map(Number);
                return green > red * 1.2 && green > blue * 1.2;
            });
        }).map((element) => element.textContent)""")

    @staticmethod
    def copied(page):
        page.click("[name=copy]")
        page.locator("output", has_text="Copied").wait_for()
        return page.evaluate("navigator.clipboard.readText()").splitlines()

    @staticmethod
    def downloaded(page):
        with page.expect_download() as download:
            page.click("[name=download]")
        return download.value.path().read_bytes().decode()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = local_servers.program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def reader(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(120_000)
        yield (reader := Reader(context))
    assert reader.trouble == []


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def show(self, site):
        self.page._location = site.location
        with open_warehouse(site.location, read_only=True) as warehouse:
            self.page.refresh(warehouse)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def live():
    """A live page on loopback. `show(site)` stands for a cycle of `watch`."""
    with make_server("127.0.0.1", 0, None, _Server, _Quiet) as server:
        server.page = LivePage(Location(), 3600, may_decide=False)
        server.url = f"http://127.0.0.1:{server.server_port}/"
        server.set_app(server.page)
        threading.Thread(target=partial(server.serve_forever, 0.02)).start()
        yield server
        server.shutdown()
