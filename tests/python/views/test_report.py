"""The page as a file, in headless Chromium."""

import csv
import io
import re
import shlex
from datetime import UTC, datetime

import pytest

from harness import ROOT, at, cut, workaudit, write_evidence, write_snapshot
from workaudit.text import printable, utc
from workaudit.views import tables, words
from workaudit.views.report import kinds, read

pytestmark = pytest.mark.slow

HEADLINE = "51 open incidents in web, {} and 5 more sources"


@pytest.fixture
def open_report(reader, tmp_path):
    def open_it(site, width=1280, query=""):
        result = site.run("report", "--out", path := tmp_path / "report.html")
        assert result.code == 0, result.err
        return reader.open(path.as_uri() + query, width)

    return open_it


def said(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()]


def test_it_leads_with_the_worst_source_and_who_has_what(story, open_report, reader):
    page = open_report(story)
    assert page.inner_text("h1") == HEADLINE.format(printable(story.hostile_name))
    assert said(page, "#banner li")[0].startswith("web 26 missing, 2 acknowledged since 2026-07-27 00:00:00 UTC")
    assert said(page, "#banner li")[2].startswith("pgqueuer 4 expired lease, 2 missing, ")
    assert said(page, ".kind h3")[0] == "28 ids in web"
    assert said(page, ".source h3")[0] == "web"
    unheld, held = said(page, ".groups tbody tr")[:2]
    assert re.fullmatch(
        r"send_invoice on money 26 open found [\d,]+ days ago accepted from 2026-07-26 23:50:00 UTC nobody", unheld
    )
    assert held.startswith("charge_card on money 2 acknowledged")
    assert held.endswith("ada: <i>bank</i> is down until 2099-01-01 00:00:00 UTC")
    assert "the last snapshot that could be verified" in page.locator(".kind", has_text="in broken").inner_text()
    assert [re.sub(r" [\d,]+ \w+ ago .* UTC", "", row) for row in said(page, "#closed tbody tr")] == [
        "r1 missing in web refund resolved by ada: <i>bank</i> is down",
        "healed missing in billing back in the queue or running",
    ]
    assert reader.greens(page) == ["CONSERVED"]
    assert "empty" in page.inner_text(".source.good")

    def bars(title):
        chart = page.locator(".source", has_text="billing").locator("figure", has_text=title)
        return [label.split(": ")[1] for label in chart.locator("i").evaluate_all("(all) => all.map((i) => i.title)")]

    assert bars("over time") == ["0 incidents", "2 incidents", "could not be verified", "1 incident", "1 incident"]
    assert bars("Loss rate") == ["1 of 2 lost, 50%"]
    assert bars("Skew")[2] == "10 s of 0 s allowed"


def test_search_finds_whatever_is_on_the_page(duck_story, open_report, reader):
    page = open_report(duck_story)

    def found(text):
        page.fill("[name=search]", text)
        return reader.ids(page)

    assert found(" 17 ") == ["17"]
    [card] = said(page, ".kind")
    for part in ("DUPLICATE_STATE", "a worker holds a valid lease", "completed at 2027-01-01T05:47:24", "on a hold"):
        assert part in card
    assert found("phantom") == ["9001"]
    assert found("twins") == ["twin", "twin"]
    assert found("charge_card") == found("ada") == ["c1", "c2"]
    assert [row.split()[0] for row in said(page, ".groups tbody tr")] == ["charge_card"]
    assert page.is_hidden("#not-listed")
    assert "17" in found("19945de0")  # Its worker.
    assert found("scheduled__2027-01-01T05") == ["scheduled__2027-01-01T05:00:00+00:00"]
    assert (found("empty"), said(page, ".source h3")) == ([], ["empty"])
    [(failed,)] = duck_story.rows("select min(work_id) from {workaudit__verdicts} where attention = 'failed'")
    assert (found(failed), said(page, "#attention .id"), page.is_hidden("#not-listed")) == ([], [failed], True)


def test_a_filter_is_applied_after_back_and_from_a_link(duck_story, open_report, reader):
    page = open_report(duck_story, query="?state=pending")
    assert reader.ids(page) == ["maybe"]
    page.click("[type=reset]")
    page.click("#banner a:has-text('pgqueuer')")
    page.select_option("[name=verdict]", "MISSING")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("[name=verdict]"), reader.ids(page)) == ("MISSING", ["420", "431"])
    page.goto(page.url.partition("?")[0] + "?task=long+gone")
    assert (page.input_value("[name=task]"), reader.ids(page)) == ("long gone", [])


def test_a_filtered_list_is_copied_and_downloaded_as_the_command_gives_it(duck_story, open_report, reader):
    page = open_report(duck_story, query="?task=send_invoice")
    assert sorted(reader.copied(page)) == sorted(duck_story.orders["send_invoice"])
    page.click("[type=reset]")
    from_page, from_command = (
        sorted(row[:10] + row[11:] for row in csv.reader(io.StringIO(text)))  # One accepted_at is infinite.
        for text in (reader.downloaded(page), duck_story.run("incidents", "--format=csv").out)
    )
    assert from_page == from_command
    assert {"'007", "'1234567890123456789", "'1e5", "'MAR-1", "'+1", "Zo\u00eb", "5001"} < {row[2] for row in from_page}


@pytest.mark.usefixtures("short_lists")
def test_it_says_what_it_left_out_and_how_to_get_it(duck_story, open_report, reader, monkeypatch):
    for name, limit in {"MAX_SOURCES": 8, "MAX_NAMESPACES": 1, "MAX_BARS": 2}.items():
        monkeypatch.setattr(read, name, limit)
    monkeypatch.setattr(kinds, "MAX_LISTED", 24)
    page = open_report(duck_story)
    text = " ".join(page.text_content("main").split())
    assert page.inner_text("h1").startswith("51 open incidents")
    assert (page.inner_text("output"), "This page lists 24 of them" in text) == ("54 incidents", True)
    assert "Left out: 1 more, which are in workaudit__source_status" in text
    assert "Left out: 2 more, which are in workaudit__current_state" in text
    assert {"17", "9001", "c1"} <= set(reader.copied(page)), "a rare kind or task is not crowded out"
    merged = page.locator(".source", has_text="billing").locator(".chart").first.locator("i")
    assert (merged.count(), merged.locator("xpath=self::*[contains(@class, 'gap')]").count()) == (2, 1)

    def run(selector):
        _, name, *arguments = shlex.split(page.inner_text(selector))
        return workaudit(name, *duck_story.options, *arguments).out

    page.select_option("[name=task]", "send_invoice")
    assert (page.inner_text("output"), said(page, ".kind h3")) == ("26 incidents match", ["26 ids in web"])
    assert len(run("#cut .command").splitlines()) == 1 + 26
    page.fill("[name=search]", "5020")
    assert "The id 5020 is not listed on this page" in page.inner_text("#not-listed")
    assert run("#not-listed .command").startswith("MISSING  5020")


def test_an_acknowledgement_ends_on_the_page(own_story, edit, open_report):
    page = open_report(own_story, query="?task=charge_card")
    page.clock.set_fixed_time("2099-01-01T00:00:01Z")
    page.reload()
    assert said(page, ".groups tbody tr")[0].endswith("UTC nobody")
    assert re.fullmatch(r"26,4\d\d days ago", said(page, ".groups .age")[0])

    edit("workaudit__incidents", "update {} set acknowledged_until = '2026-08-01' where work_id = 'c1'")
    page = open_report(own_story, query="?task=charge_card")
    assert [row.split()[3:5] for row in said(page, ".groups tbody tr")] == [["1", "open"], ["1", "acknowledged"]]
    assert "The acknowledgement of 1 incident has ended" in said(page, "#banner li")


def test_the_command_on_the_page_takes_what_the_filter_shows(own_story, open_report):
    page = open_report(own_story, query="?search=501")
    assert said(page, ".kind h3") == ["10 ids in web"]
    _, *command = shlex.split(page.locator(".kind:visible .command").text_content())
    assert "in your own words" in own_story.run(*command).err
    taken = own_story.run(*command, "--by=grace", "--why=mine").out
    assert re.findall(r"MISSING (\d+)", taken) == list(map(str, range(5010, 5020)))


def test_it_says_only_what_the_evidence_shows(duck, open_report, reader, tmp_path):
    hours, long_name = 7 * 3600, "x" * 1_000_000
    tasks = {f"t{number}": f"task_{number}" for number in range(30)} | {"long": long_name}
    tasks |= dict.fromkeys(("leased", "stuck", "done", "dropped"), None)
    accepted = [{"work_id": name, "accepted_at": at(-hours - 60), "task": task} for name, task in tasks.items()]
    stuck = "No queue or registry holds it."
    ledgers = {
        "accepted": accepted,
        "leased": [{"work_id": "leased", "lease_expires_at": at(-hours)}],
        "queued": [{"work_id": "stuck", "stranded": stuck}],
    }
    ended = [
        {"work_id": name, "outcome": outcome, "recorded_at": at(30), "authorized_by": "ada"}
        for name, outcome in (("done", "completed"), ("dropped", "cancelled"))
    ]
    write_evidence(tmp_path / "e" / "1", [cut("s1")], **ledgers)
    for seconds in (60, 61, 62, 3600):
        write_evidence(tmp_path / "e" / str(seconds), [cut(f"s{seconds}", seconds)], **ledgers, terminal=ended)
    duck.audit(tmp_path / "e", expect=1)
    page = open_report(duck)
    assert (tmp_path / "report.html").stat().st_size < 200_000
    assert page.locator(".kind", has_text="stranded").inner_text().count(stuck) == 1
    lease = page.locator(".kind", has_text="EXPIRED_LEASE").locator(".groups td", has_text="lease ended")
    assert lease.locator(".age").get_attribute("data-since") == utc(at(-hours))
    assert f"Its lease ended at {utc(at(-hours))}" in duck.run("explain", "leased").out
    assert said(page, "#closed td:last-child") == ["ended as completed", "ended as cancelled"]
    edges = page.locator(".chart").first.locator("i").evaluate_all("(all) => all.map((i) => i.style.gridColumn)")
    assert edges == ["1 / 5", "5 / 6"], "a bar lasts until the next audit"

    assert page.locator("#by-task option").count() == 1 + 32
    for task, ids in {"task_29": ["t29"], "(no task)": ["leased", "stuck"], long_name[:200] + "…": ["long"]}.items():
        page.select_option("[name=task]", task)
        assert (
            sorted(reader.ids(page)) == ids == sorted(duck.run("incidents", "--task", task, "--format=ids").out.split())
        )
    page.goto(page.url.partition("?")[0] + "?state=closed&search=cancelled")
    assert (page.inner_text("output"), reader.copied(page)) == ("1 closed incident matches", ["dropped"])


def test_pending_is_not_handled_and_acknowledged_is_not_ok(own_story, edit, open_report):
    edit("workaudit__source_status", "delete from {} where source not in ('web', 'skewed')")
    edit("workaudit__source_status", "update {} set status = 'ok', open_incidents = 0 where source = 'web'")
    edit("workaudit__source_status", "update {} set status = 'pending', doubt = null where source = 'skewed'")
    page = open_report(own_story)
    assert page.inner_text("h1") == "1 unconfirmed finding in skewed"
    assert "MISSING web not failing only because its findings are acknowledged" in said(page, ".source > summary")[1]


def test_totals_are_said_to_balance_only_where_they_hide_a_loss():
    stranded = {"totals_balance": True, "missing_count": 20, "duplicate_state_count": 0, "phantom_count": 0}
    assert not words.hides_in_totals(stranded)
    assert words.hides_in_totals(stranded | {"phantom_count": 20})


def test_a_file_is_green_only_until_its_evidence_is_stale(duck, open_report, reader, tmp_path):
    now = int((datetime.now(UTC) - at(0)).total_seconds())
    duck.audit(write_snapshot(tmp_path / "e", "s1", now - 2 * 86400, source="mail"), "--max-age=1d", expect=3)
    page = open_report(duck)
    assert (page.inner_text("h1"), page.inner_text(".source .badge")) == ("mail is stale", "UNVERIFIABLE")
    assert reader.greens(page) == []

    duck.audit(write_snapshot(tmp_path / "e", "s2", now, source="mail"), "--max-age=1d", expect=0)
    page = open_report(duck)
    assert reader.greens(page) == ["Every accepted id is accounted for", "CONSERVED"]
    page.clock.set_fixed_time("2099-01-01T00:00:00Z")
    page.locator("#old").wait_for()
    assert (reader.greens(page), page.title()) == ([], "Out of date \u00b7 workaudit")


def test_everything_is_whole_and_stays_text_on_a_phone(verified_story, open_report, reader):
    page = open_report(verified_story, width=360)
    page.evaluate("() => document.querySelectorAll('details').forEach((details) => details.open = true)")
    assert "3 deliverables absent or wrong" in page.inner_text("#banner")
    assert said(page, "#deliverables .id") == ["23", "101", "250"]
    assert said(page, "#deliverables dd") == ["400", "1", "2"]
    clipped = """() => [...document.querySelectorAll("body *")].filter((element) => element.checkVisibility()
        && element.getBoundingClientRect().right > 360).map((element) => element.outerHTML)"""
    assert page.evaluate(clipped) == []

    page.select_option("[name=source]", verified_story.hostile_name)
    assert len(reader.ids(page)) == 3
    page.click(".kind:visible .more")
    assert sorted(reader.ids(page)) == sorted(map(printable, verified_story.hostile_ids))
    assert page.locator("main img, main script, main i:not(.chart i), [onerror], [onmouseover]").count() == 0
    assert page.evaluate(clipped) == []


def test_effects_without_any_snapshot(duck, open_report, reader, tmp_path):
    calls = tmp_path / "tool_calls.csv"
    calls.write_bytes((ROOT / "seeds" / "effects" / "sample_tool_calls.csv").read_bytes())
    assert duck.run("effects", calls, "--tool=send_invoice=customer_id,invoice_id", "--tool=<i>idle=a").code == 1
    page = open_report(duck)
    assert page.inner_text("h1") == "1 confirmed duplicate effect"
    assert "receipts in_001, in_002" in page.inner_text("#incidents")
    assert "with --show-fields this page shows it" in page.inner_text("#incidents")
    assert "in_001" not in page.inner_text("#effects"), "a finding is shown once"
    assert "tool_never_called <i>idle" in page.inner_text("#effects")
    assert "requested_at timestamp" in page.inner_text("#keys")
    assert reader.greens(page) == []
    page.select_option("[name=verdict]", "CONFIRMED")
    assert reader.ids(page) == duck.run("incidents", "--verdict=confirmed", "--format=ids").out.split() != []
    assert duck.run("export", "--out", tmp_path / "out").code == 0
    assert {path.stem for path in (tmp_path / "out").iterdir()} == set(tables.OF_EFFECTS)

    duck.execute(
        *(f"delete from {{{name}}}" for name in (tables.DUPLICATE_EFFECTS, tables.UNSTABLE_KEYS, tables.EFFECTS_GATE)),
        "update {workaudit__tools} set judged_count = 0, keyed_count = 0",
    )
    page = open_report(duck)
    assert [text.split(":")[0] for text in said(page, ":is(#effects, #keys) .card")] == ["Nothing was checked"] * 2
    assert page.inner_text("h1") == "1 confirmed duplicate effect", "an incident of an earlier run is still open"


def test_out_cannot_name_the_warehouse(own_story):
    assert own_story.run("report", "--out", own_story.file).code == 2
    assert own_story.run("explain", "17").code == 0


def test_the_documented_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("tests", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    pages = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in ("report", "dashboards", "deliverables"))
    commands = dict.fromkeys(re.findall(r"^workaudit (.*)$", pages, re.MULTILINE))
    assert len(commands) >= 7
    for command in commands:
        assert workaudit(*command.split()).code == int(command.startswith(("audit", "verify"))), command
