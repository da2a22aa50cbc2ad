"""The page as `watch` serves it."""

import csv
import io
from datetime import timedelta
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from harness import write_snapshot
from workaudit.text import printable
from workaudit.warehouse import Location

pytestmark = pytest.mark.slow

GREEN = ["Every accepted id is accounted for", "CONSERVED"]


def ask(live, path, method="GET", **headers):
    connection = HTTPConnection("127.0.0.1", live.server_port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode(), response.headers


def wait(page, selector):
    """Until the page has polled its way there. Coming back to its tab spares it the interval."""
    page.evaluate(
        "() => { window.nudge ??= setInterval(() => document.dispatchEvent(new Event('visibilitychange')), 200) }"
    )
    page.locator(selector).wait_for()


def test_it_is_never_green_while_it_is_old_troubled_or_alone(live, well, reader):
    page = reader.open(live.url)
    assert (page.inner_text("h1"), reader.greens(page)) == ("Waiting for the first audit", [])
    live.show(well)
    page.locator("#banner.good").wait_for()  # By its own timer.
    assert reader.greens(page) == GREEN

    live.page.set_problems(["The disk is full.", "redis://:s3cret@queue does not answer."])
    wait(page, "#banner.doubt")
    assert (page.inner_text("h1"), reader.greens(page)) == ("The disk is full", [])
    assert "s3cret" not in page.content()
    live.page.set_problems([], late=["default"])
    wait(page, "h1:has-text('default does not answer')")
    assert reader.greens(page) == []
    live.page.set_problems([])
    wait(page, "#banner.good")

    # No audit for an hour, by the server's clock. A reader without scripts is told too.
    live.page._report.read_at -= timedelta(seconds=3601)
    wait(page, "#old .unless-gone")
    assert (reader.greens(page), page.title()) == ([], "Out of date \u00b7 workaudit")
    assert '<main class="old' in ask(live, "/")[1]
    live.show(well)
    wait(page, "main:not(.old)")
    assert reader.greens(page) == GREEN

    def proxy(_, start_response):
        start_response("200 OK", [("Content-Type", "text/html")])
        return [b"<main>Sign in</main>"]

    live.set_app(proxy)
    wait(page, "#old .if-gone")
    live.set_app(live.page)
    wait(page, "main:not(.old)")
    live.shutdown()
    live.server_close()
    wait(page, "#old .if-gone")
    assert reader.greens(page) == []


def test_a_server_that_hangs_and_a_wrong_clock_do_not_keep_it_green(live, well, reader):
    live.show(well)
    reader.context.clock.install(time="2001-01-01T00:00:00Z")
    reader.context.route(f"{live.url}*", lambda route: route.request.resource_type == "fetch" or route.continue_())
    page = reader.open(live.url)
    page.clock.fast_forward("01:00:01")
    page.locator("#old").wait_for()
    assert reader.greens(page) == []


def test_news_arrives_without_disturbing_the_reader(live, own_story, edit, reader):
    live.show(own_story)
    page = reader.open(live.url + "?source=web")
    page.click(".kind:visible .more")
    page.click(".source:visible > summary")
    page.focus("a.id:text-is('5003')")
    edit("workaudit__incidents", "delete from {} where work_id = '5001'")
    live.show(own_story)
    wait(page, ".kind h3:has-text('27 ids in')")
    assert len(reader.ids(page)) == 27
    assert page.input_value("[name=source]") == "web"
    assert page.locator(".source[open]:visible").count() == 0
    assert page.evaluate("document.activeElement.textContent") == "5003"


@pytest.mark.usefixtures("short_lists")
def test_any_id_is_looked_up_and_a_list_is_whole(live, story, reader):
    live.show(story)
    page, lost = reader.open(live.url + "?source=web&task=send_invoice", width=360), story.orders["send_invoice"]
    assert (page.inner_text("output"), page.inner_text(".kind h3")) == ("26 incidents match", "26 ids in web")
    assert "This page lists 12 of them" in page.inner_text("#cut")
    assert sorted(reader.copied(page)) == sorted(lost)
    rows = list(csv.DictReader(io.StringIO(reader.downloaded(page))))
    assert sorted(row["work_id"].removeprefix("'") for row in rows) == sorted(lost)
    assert {"'007", "'1234567890123456789"} < {row["work_id"] for row in rows}

    page.fill("[name=search]", "5020")
    page.click("a.id:text-is('5020')")  # The page did not hold it, and its server found it.
    assert page.inner_text("h1").startswith("MISSING  5020")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.go_back()
    assert (page.input_value("[name=search]"), reader.ids(page)) == ("5020", ["5020"])


def test_by_keyboard_alone(live, duck_story, reader):
    live.show(duck_story)
    page = reader.open(live.url)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus-visible").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("[name=task]")
    page.keyboard.type("send")
    page.locator("#kinds[data-wanted*=send_invoice]").wait_for()
    tab_to("[name=copy]")
    page.keyboard.press("Enter")
    page.locator("output", has_text="Copied 26 ids").wait_for()
    tab_to(".kind .more")
    page.keyboard.press("Space")
    assert len(reader.ids(page)) == 26
    tab_to("a.id")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.inner_text("h1").startswith("MISSING  007")
    tab_to("[name=id]")
    page.keyboard.type(" healed ")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.inner_text("h1").startswith("CONSERVED  healed")


def test_without_a_clipboard_or_a_server_the_listed_ids_are_selected(live, duck_story, reader):
    live.show(duck_story)
    reader.context.add_init_script("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page = reader.open(live.url + "?task=charge_card")
    live.shutdown()
    live.server_close()
    page.click("[name=copy]")
    assert page.locator("textarea:focus").input_value() == "c1\nc2\n"
    assert page.inner_text("output") == "Selected 2 ids: copy them from the box"


@pytest.mark.usefixtures("short_lists")
def test_copy_asks_the_server_only_for_what_the_page_does_not_hold(live, duck_story, reader):
    live.show(duck_story)
    asked = []
    reader.context.route("**/incidents.txt*", lambda route: asked.append(route.abort()))
    assert (reader.copied(reader.open(live.url + "?task=charge_card")), asked) == (["c1", "c2"], [])
    page = reader.open(live.url + "?task=send_invoice")
    assert (len(reader.copied(page)), len(asked)) == (12, 1)
    assert "only the ones listed here" in page.inner_text("output")


def test_everything_answers_while_an_audit_has_the_warehouse(live, duck, tmp_path):
    write_snapshot(tmp_path / "e", "s1", missing=(lost := [f"job-{number}" for number in range(50_000)]))
    duck.audit(tmp_path / "e", expect=1)
    live.show(duck)
    with live.page.turn:
        assert "50,000 open incidents" in ask(live, "/")[1]
        assert ">job-49999</a>" in ask(live, "/?search=job-49999")[1]
        assert ask(live, "/incidents.txt")[1].split() == lost
        assert len(ask(live, "/incidents.csv")[1].splitlines()) == 1 + len(lost)
        status, html, headers = ask(live, "/explain?id=job-49999")
        assert (status, "MISSING  job-49999" in html, "acceptance" in html, headers["Refresh"]) == (
            200,
            True,
            True,
            "3",
        )
        assert "ok has no incident" in ask(live, "/explain?id=ok")[1]
    assert "CONSERVED  ok" in ask(live, "/explain?id=ok")[1]


def test_many_incidents_are_copied_again_only_when_a_count_changes(live, own_story, edit, monkeypatch):
    def copy():
        live.show(own_story)
        return live.page._report.incidents

    monkeypatch.setattr("workaudit.views.report.live.MAX_COPY_AGE_SECONDS", 3600)
    first, second = copy(), copy()
    assert second is not first, "a few are cheap to copy"
    monkeypatch.setattr("workaudit.views.report.read.MANY_INCIDENTS", 10)
    assert copy() is second
    edit("workaudit__source_status", "update {} set open_incidents = 27 where source = 'web'")
    assert copy() is not second


def test_a_source_that_was_never_read_has_a_since(live, own_story, edit):
    edit("workaudit__source_status", "update {} set since = null")
    live.show(own_story)
    first = [row["since"] for row in live.page._report.sources]
    live.show(own_story)
    assert all(first)
    assert [row["since"] for row in live.page._report.sources] == first


def test_answers_to_other_requests(live, duck_story, tmp_path):
    live.show(duck_story)
    status, _, headers = ask(live, "/")
    assert (status, headers["Cache-Control"]) == (200, "no-store")
    assert ask(live, "/", **{"If-None-Match": headers["ETag"]})[:2] == (304, "")
    assert ask(live, "/", "HEAD")[:2] == (200, "")
    for path, expected in {"/else": 404, "/explain": 400, "/explain?id=%00": 400, "/explain?id=%ff": 404}.items():
        assert ask(live, path)[0] == expected, path
    for work_id in (*duck_story.hostile_ids[:2], duck_story.hostile_ids[5], "<img unknown>"):
        status, html, _ = ask(live, f"/explain?id={quote(work_id)}")
        assert (status == 200) == (work_id in duck_story.hostile_ids)
        assert "<script" not in html
        assert "<img" not in html
        assert work_id.isprintable() or printable(work_id) in html

    live.page._location = Location(tmp_path / "gone.duckdb")
    assert "as of the last audit" in ask(live, "/explain?id=17")[1]
    assert ask(live, "/")[0] == ask(live, "/incidents.csv")[0] == 200
