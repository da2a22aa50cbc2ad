"""Deciding from the page and from the command, through a real watch."""

import base64
import html
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from socketserver import ThreadingMixIn
from unittest import mock
from urllib.parse import urlencode
from wsgiref.simple_server import WSGIServer, make_server

import pytest

from harness import at, cut, process, workaudit, write_evidence
from live_queues.base import wait_for
from watcher import PATIENCE_SECONDS, watcher
from workaudit.errors import WorkauditError
from workaudit.warehouse import Location, open_warehouse
from workaudit.watch import server
from workaudit.watch.access import Access
from workaudit.watch.settings import Address

TOKEN, HEADER = "0123456789abcdef", "X-Forwarded-Email"
TASKS = ("one", "list", "handed", "resolved", "contested", "growing", "forged", "typed", "bystander")


class ThreadedServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True


def real(test):
    return pytest.mark.slow(pytest.mark.xdist_group("deciding")(test))


def write_losses(folder, seconds, *more):
    lost = [*(f"{task}-{number}" for task in TASKS for number in (1, 2, 3)), *more]
    accepted = [{"work_id": name, "accepted_at": at(-9), "task": name.split("-")[0]} for name in lost]
    write_evidence(folder / "evidence" / str(seconds), [cut(f"s{seconds}", seconds, source="shop")], accepted=accepted)


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    """It audits only when a decision asks it to. Each test has a task of its own."""
    write_losses(folder := tmp_path_factory.mktemp("deciding"), 0)
    options = ["--every=1d", "--keep=9999d", f"--user-header={HEADER}", "--vars=workaudit_max_age_seconds: off"]
    with mock.patch.dict(os.environ, WORKAUDIT_TOKEN=TOKEN), watcher(folder, "evidence", *options) as watch:
        until(lambda: watch.metric("workaudit_open_incidents") == 3 * len(TASKS))
        watch.folder, watch.url = folder, f"http://127.0.0.1:{watch.port}/"
        yield watch
    assert not re.search(f"Traceback|{TOKEN}", watch.log.read_text())


def until(condition):
    wait_for(condition, PATIENCE_SECONDS, pause=0.3)


def holders(watch, task):
    rows = watch.get(f"/incidents.csv?task={task}")[1].replace('"', "").splitlines()[1:]
    return [row.split(",")[12] for row in rows]


def recorded(watch, task):
    with open_warehouse(Location(watch.folder / "workaudit.duckdb"), read_only=True) as warehouse:
        if not warehouse.has(name := "workaudit_raw__acknowledgements"):
            return []
        return warehouse.fetch(
            f"select work_id, acknowledged_by from {name} where work_id like '{task}-%' order by all"
        )[1]


@contextmanager
def person(browser, name, width=1280):
    credentials = {"username": name, "password": TOKEN}
    with browser.new_context(http_credentials=credentials, viewport={"width": width, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        yield context.new_page()


def open_form(page, watch, task, link="#decide"):
    page.goto(f"{watch.url}?source=shop&verdict=MISSING&task={task}")
    page.click(link)
    page.fill("[name=why]", "ticket 7")


def press(page, button):
    """On a slow machine the answer comes before the audit, with a link back."""
    with page.expect_navigation():
        page.click(f"button:text-is('{button}')")
    if page.inner_text("h1").startswith("Decided. The next audit"):
        page.click("a:has-text('Back to the incidents')")


@real
def test_one_id_is_acknowledged_by_keyboard_on_a_phone(watch, browser):
    with person(browser, "Zoë", width=360) as page:
        page.goto(f"{watch.url}?task=one")
        page.press("[aria-label='Decide on one-2']", "Enter")
        page.locator("[name=why]:focus").wait_for()
        assert page.inner_text("h1") == "Decide on 1 incident"
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.keyboard.type("<b>mine</b>")
        press(page, "Acknowledge")
        page.locator(".held", has_text="Zoë: <b>mine</b>").wait_for()
        assert page.input_value("[name=task]") == "one"
    assert holders(watch, "one") == ["", "Zoë", ""]


@real
def test_a_list_is_taken_without_what_another_has_unless_told(watch, browser):
    with person(browser, "ada") as ada, person(browser, "grace") as grace:
        open_form(ada, watch, "list", "[aria-label='Decide on list-1']")
        press(ada, "Acknowledge")
        ada.locator(".held").wait_for()
        open_form(grace, watch, "list")
        press(grace, "Acknowledge")
        assert "Left alone: list-1, acknowledged by ada." in grace.inner_text("main")
        until(lambda: holders(watch, "list") == ["ada", "grace", "grace"])
        open_form(grace, watch, "list", ".kind .take")
        grace.check("[name=replace][value=ada]")
        press(grace, "Acknowledge")
    until(lambda: holders(watch, "list") == ["grace"] * 3)
    assert recorded(watch, "bystander") == []


@real
def test_handing_over_and_resolving_record_who_did_it(watch, browser):
    with person(browser, "ada") as page:
        open_form(page, watch, "handed")
        page.fill("[name=to]", "payments")
        press(page, "Hand over")
        page.locator(".held", has_text="payments: handed over by ada: ticket 7").wait_for()

    with browser.new_context(extra_http_headers={HEADER: "grace@example.com"}) as behind_a_proxy:
        behind_a_proxy.set_default_timeout(PATIENCE_SECONDS * 1000)
        open_form(page := behind_a_proxy.new_page(), watch, "resolved")
        press(page, "Resolve")
        page.locator("#closed").wait_for()
        assert page.locator("#closed .id").all_inner_texts() == ["resolved-1", "resolved-2", "resolved-3"]
        assert set(page.locator("#closed td:last-child").all_inner_texts()) == {
            "resolved by grace@example.com: ticket 7"
        }


@real
def test_of_two_people_who_decide_at_once_one_is_told(watch, browser):
    with person(browser, "ada") as ada, person(browser, "grace") as grace:
        for page in (ada, grace):
            open_form(page, watch, "contested")
        for page in (ada, grace):
            page.evaluate("() => { setTimeout(() => document.querySelector('[value=acknowledge]').click()) }")
        for page in (ada, grace):
            page.locator("h1:not(:has-text('Decide on'))").wait_for()
        [winner] = {name for _, name in recorded(watch, "contested")}
        told = (grace if winner == "ada" else ada).inner_text("main")
    assert f"contested-1 and 2 more, acknowledged by {winner}" in told
    assert "Nothing was changed" in told


@real
def test_what_is_lost_while_the_form_is_open_is_not_taken(watch, browser):
    with person(browser, "ada") as page:
        open_form(page, watch, "growing")
        write_losses(watch.folder, 60, "growing-4")
        # Only a decision makes this watch audit.
        assert (
            workaudit("acknowledge", "growing-1", "--by=ada", "--why=mine", "--for=1h", "--watch", watch.url).code == 0
        )
        until(lambda: len(holders(watch, "growing")) == 4)
        press(page, "Acknowledge")
    until(lambda: holders(watch, "growing") == ["ada", "ada", "ada", ""])


def ask(port, method, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode(), response.headers


@real
def test_another_site_cannot_decide_for_a_person_who_is_signed_in(watch, browser):
    with person(browser, "ada") as page:
        open_form(page, watch, "forged")
        # Even with the form's own key, which a real site could not read.
        fields = {"form": page.input_value("[name=form]"), "action": "resolve", "for": "1 day", "why": "forged"}
        inputs = "".join(f'<input name="{name}" value="{html.escape(value)}">' for name, value in fields.items())

        def other_site(_, start):
            start("200 OK", [("Content-Type", "text/html")])
            return [f'<form method="post" action="{watch.url}decide">{inputs}<button>Win</button></form>'.encode()]

        with make_server("127.0.0.1", 0, other_site, ThreadedServer) as other, ThreadPoolExecutor(1) as pool:
            pool.submit(other.serve_forever, 0.02)
            try:
                page.goto(f"http://127.0.0.1:{other.server_port}/")
                with page.expect_navigation() as answer:
                    page.click("button")
            finally:
                other.shutdown()
        assert answer.value.status == 403
    signed = {HEADER: "ada"}
    assert ask(watch.port, "GET", "/decide?task=forged", **signed)[2]["X-Frame-Options"] == "DENY"
    for origin in ("http://127.0.0.1:1", "null"):  # As a browser says it over plain HTTP.
        assert ask(watch.port, "POST", "/decide", urlencode(fields), Origin=origin, **signed)[0] == 403
    assert recorded(watch, "forged") == []
    assert ask(watch.port, "POST", "/decide", urlencode(fields), Origin=watch.url[:-1], **signed)[0] in (200, 303)
    assert len(recorded(watch, "forged")) == 3


@real
def test_the_command_acts_through_the_watch_from_any_folder(watch, tmp_path):
    def run(*arguments, token=TOKEN):
        settings = os.environ | {"WORKAUDIT_WATCH": watch.url, "WORKAUDIT_TOKEN": token}
        return process("workaudit", *arguments, "--why=ticket 7", cwd=tmp_path, env=settings)

    assert "WORKAUDIT_TOKEN as the password" in run("resolve", "typed-1", "--by=ada", token="wrong").err
    assert "No audit has found typo" in run("resolve", "typo", "--by=ada").err
    taken = run("acknowledge", "--all", "--source=shop", "--task=typed", "--for=1h", "--by=ada")
    assert (taken.code, taken.out.count("is acknowledged until")) == (0, 3)
    refused = run("resolve", "typed-1", "--by=grace")
    assert (refused.code, "add --replace ada" in refused.err) == (2, True)
    assert run("acknowledge", "typed-2", "--revoke", "--by=ada").code == 0
    until(lambda: holders(watch, "typed") == ["ada", "", "ada"])
    assert not list(tmp_path.iterdir())


def basic(name, token):
    return {"HTTP_AUTHORIZATION": "Basic " + base64.b64encode(f"{name}:{token}".encode()).decode()}


@pytest.mark.parametrize(
    ("access", "sent", "expected"),
    [
        (Access(), basic("ada", ""), "403"),
        (Access(), {"HTTP_X_FORWARDED_EMAIL": "ada"}, "403"),
        (Access(TOKEN), {}, "401"),
        (Access(TOKEN), {"HTTP_X_FORWARDED_EMAIL": "ada"}, "401"),
        (Access(TOKEN), basic("ada", "wrong"), "401"),
        (Access(TOKEN), basic("", TOKEN), "401"),
        (Access(TOKEN), {"HTTP_AUTHORIZATION": "Basic é"}, "401"),
        (Access(TOKEN), basic("ada", TOKEN), "ada"),
        (Access(TOKEN), basic("ada", TOKEN) | {"HTTP_SEC_FETCH_SITE": "cross-site"}, "403"),
        (Access(TOKEN), basic("ada", TOKEN) | {"HTTP_ORIGIN": "https://ops.example.com"}, "ada"),
        (Access(user_header=HEADER), basic("ada", ""), "403"),
        (Access(user_header=HEADER), {"HTTP_X_FORWARDED_EMAIL": "ada"}, "ada"),
    ],
)
def test_only_a_named_person_reaches_the_form(access, sent, expected):
    said = []
    app = server.application(
        lambda request, _: said.append(request["REMOTE_USER"]),
        None,
        list,
        Address(),
        "https://ops.example.com/w/",
        access,
    )
    app({"PATH_INFO": "/decide", "REQUEST_METHOD": "POST", **sent}, lambda status, _: said.append(status[:3]))
    assert said == [expected]


def test_a_token_that_could_be_guessed_is_refused():
    with pytest.raises(WorkauditError, match="16 characters"):
        Access("secret")


def test_the_command_leaves_what_another_has_also_before_the_next_audit(own_story):
    def take(by, *options):
        return own_story.run("acknowledge", "--by", by, "--why=mine", "--for=1h", *options)

    web = ("--all", "--source=web")
    assert take("linus", "5001").code == 0
    taken = take("grace", *web).out
    assert "The same goes for 5 more" in taken
    assert "Left alone: c1 and 1 more, acknowledged by ada. To overrule that, add --replace ada." in taken
    assert "Left alone: 5001, acknowledged by linus." in taken
    assert "Nothing was changed" in take("grace", "c1", "5002").err
    assert "Left alone: 5001" in (taken := take("Grace", *web, "--replace=ada").out)
    assert "by ada" not in taken
    assert "is handed to ada" in take("linus", "5001", "--to=ada").out
    assert own_story.run("resolve", "5001", "--by=ada", "--why=sent").code == 0
    assert "already resolved by ada" in take("ada", "5001").err
    assert "--task cannot be empty" in take("ada", *web, "--task=").err
