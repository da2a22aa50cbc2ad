"""`workaudit incidents`."""

import csv
import io

from workaudit.text import printable


def test_each_open_incident_is_listed_once(story):
    def ids(*options):
        return story.run("incidents", "--format=ids", *options).out.splitlines()

    assert len(ids()) == 54
    assert ids("--source=billing") == ["lost"], "it is a finding in three snapshots, and `healed` is closed"
    assert ids("--source=pgqueuer", "--verdict=missing") == ["420", "431"]
    assert ids("--task=charge_card") == ids("--state=acknowledged") == ids("--search=BANK") == ["c1", "c2"]
    assert ids("--search=17") == ["17"]
    assert ids("--search=501") == list(map(str, range(5010, 5020)))
    assert "17" in ids("--search=19945DE0")  # Its worker.
    assert ids("--search=%") == ids("--search=' or true --") == []
    assert sorted(ids(f"--source={story.hostile_name}")) == sorted(map(printable, story.hostile_ids))

    text = story.run("incidents", "--source=web", "--format=csv").out
    assert text.startswith('\ufeff"source",')
    listed = [row["work_id"].removeprefix("'") for row in csv.DictReader(io.StringIO(text))]
    assert listed == ids("--source=web")


def test_text_says_who_has_it(duck_story):
    assert duck_story.run("incidents", "--search=c1").out == (
        "MISSING  c1  (source web)  no_claim  task charge_card, queue money  found 2026-07-27T00:00:00Z  "
        "acknowledged by ada until 2099-01-01T00:00:00Z: <i>bank</i> is down\n"
    )
    assert duck_story.run("incidents").out.replace("\n", "").isprintable()


def test_closed_incidents_say_how_they_ended_and_who_decided(story):
    def closed(*options):
        return [line.split("Z  ")[-1] for line in story.run("incidents", "--state=closed", *options).out.splitlines()]

    assert closed("--search=healed") == ["back in the queue or running"]
    assert closed("--search=ada") == closed("--task=refund") == ["resolved by ada: <i>bank</i> is down"]
    assert closed("--search=lost") == []


def test_an_empty_list_is_not_taken_for_an_all_clear(duck_story):
    result = duck_story.run("incidents", "--source=biling")
    assert (result.code, result.out) == (0, "")
    assert "billing (failing)" in result.err
