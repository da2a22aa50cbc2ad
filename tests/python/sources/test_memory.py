"""What is remembered of a log that rotates, and of a table that is synced again, through the command."""

import pytest

from harness import at, write_csv
from sources.tables import open_findings
from workaudit.evidence.mapped import parts

DAY = 86400
RAN = "enqueued 10, started 11, completed 12"
LOOP = ", ".join(f"started {20 + n}" for n in range(5))
TWICE, AGAIN = "DUPLICATE_STATE finished_twice", "DUPLICATE_STATE leased_and_terminal"
# An id's rows in each day's file, which replaces the one before: event, second of that day, and perhaps a worker.
# Then its incident after the last day: the finding if it stands, or how it closed.
LOG = {
    "healthy": (["enqueued 86000", "started 5, completed 6"], None),
    "finished twice, and rotated": ([f"{RAN}, completed 500"], TWICE),
    "a crash loop, rotated": ([f"enqueued 10, {LOOP}"], "MISSING stranded"),
    "completes again in a later file": ([RAN, "", "completed 5"], TWICE),
    "runs again, and its worker is lost": ([f"{RAN}, started 500, worker_lost 600"], AGAIN),
    "runs again, and is seen running": ([RAN, "started 86000", "completed 5"], TWICE),
    "two workers complete in one second": (
        ["enqueued 10, started 11 a, started 71 b, completed 99 a, completed 99 b"], TWICE
    ),
    "reopened after it finished twice": ([f"{RAN}, completed 500", "reopened 5, started 6, completed 7"], TWICE),
    "the same, in one file": ([f"{RAN}, completed 500, reopened 900, started 901, completed 902"], TWICE),
    "a second run fails, and its start comes late": (
        [f"{RAN}, failed 900", f"started {890 - DAY}"], "DUPLICATE_STATE two_outcomes"
    ),
    "a second run's heartbeat comes before its start": ([f"{RAN}, heartbeat 900", f"started {890 - DAY}"], AGAIN),
    "a failure is logged after the completion": ([f"{RAN}, failed 900", "heartbeat 5"], None),
    "a run is lost, and its reopening comes late": (
        [f"{RAN}, started 18", f"reopened {15 - DAY}"], "EXPIRED_LEASE lease_expired"
    ),
    "reopened after its file has gone": ([RAN, "", "reopened 86000, started 86001"], None),
    "reopened twice": ([RAN, "reopened 5, started 6, completed 7", "reopened 5, started 6, completed 7"], None),
    "completes again in the last minutes": (["", "", f"{RAN}, completed 86390"], TWICE),
    "dies in the last minutes": (["enqueued 86390, started 86391"], "EXPIRED_LEASE lease_expired"),
    "a stale entry is cancelled": ([RAN, "enqueued 5"], "DUPLICATE_STATE queued_and_terminal"),
    "lost, then published again": (["accepted 10, enqueued 10, started 11", f"accepted 9, {RAN}"], "redriven"),
    "silent, then it ends": (["enqueued 10, started 11", "completed 5"], "ended"),
    "failed, and retried": (["enqueued 10, started 11, failed 12", "retried 5"], "UNVERIFIABLE never_started"),
    "waits for a person": (["enqueued 10, started 11, paused 12"], None),
    "is resumed often": (["enqueued 10, " + ", ".join(f"started {n}0, paused {n}1" for n in range(2, 9))], None),
}  # fmt: skip
VAGUE = {
    "finished": (["enqueued 10, started 11, finished 12"], None),
    "lost, and closed": (["enqueued 10, started 11, worker_lost 12, finished 13"], "MISSING abandoned"),
    "lost, and run again": (["enqueued 10, started 11, worker_lost 12, started 90, finished 91"], None),
}
# A row at each sync: its status, attempt, and the times at which it ended and was last touched.
TABLE = {
    "touched": (["done 1 10 10", f"done 1 10 {DAY}", f"done 1 10 {2 * DAY}"], None),
    "its time moves a little": (["done 1 10 10", "done 1 11 11"], None),
    "done, running, done": (["done 1 - 10", f"running 1 - {2 * DAY - 9}", f"done 1 - {2 * DAY}"], AGAIN),
    "done on another attempt": (["done 1 10 10", f"done 2 {DAY + 99} {DAY + 99}"], TWICE),
    "only its attempt differs": (["done 1 - 10", "done 2 - 10"], TWICE),
    "only its time differs": (["done 1 10 10", f"done 1 {DAY + 99} {DAY + 99}"], TWICE),
    "queued again, and removed": (["done 1 10 10", f"queued 1 - {2 * DAY - 9}"], "ended"),
    "failed, then done": (["failed 1 10 10", f"done 2 {DAY + 99} {DAY + 99}"], None),
}


def write_log(path, stories, day):
    stories = {**stories, f"last {day}": ([""] * day + ["enqueued 86398, started 86398, failed 86399"], None)}
    rows = [
        {"work_id": work_id, "event": event, "occurred_at": at(day * DAY + int(second)), "worker_id": "".join(worker)}
        for work_id, (days, _) in stories.items()
        for event, second, *worker in map(str.split, filter(None, "".join(days[day : day + 1]).split(", ")))
    ]
    rows += [row | {"event": "accepted"} for row in rows if day == 0 and row["event"] == "enqueued"]
    rows.append({"work_id": f"last {day}", "event": "accepted", "occurred_at": at(day * DAY + 86398)})
    write_csv(path, ["work_id", "event", "occurred_at", "worker_id"], rows)


def write_table(path, day):
    rows = [
        {
            "work_id": work_id,
            "status": status,
            "attempt_id": attempt,
            "accepted_at": at(0),
            "updated_at": at(int(touched)),
        }
        | {"ended_at": None if ended == "-" else at(int(ended)), "loaded_at": at(day * DAY + DAY)}
        for work_id, (syncs, _) in TABLE.items()
        for status, attempt, ended, touched in map(str.split, syncs[day : day + 1])
    ]
    write_csv(path, list(rows[0]), rows)


def incidents(site, source):
    end = "coalesce(resolution, verdict || ' ' || reason)"
    query = f"select work_id, {end} from {{workaudit__incidents}} where source = '{source}'"
    return dict(site.rows(query))


def configure(folder, sources):
    (folder / "workaudit.yml").write_text(f"sources: {{{sources}}}")
    return folder / "workaudit.yml"


def test_each_story_over_three_days(site, tmp_path):
    config = configure(tmp_path, "log: {events: log.csv}, vague: {events: vague.csv}, table: {jobs: table.csv}")
    for day in range(3):
        write_log(tmp_path / "log.csv", LOG, day)
        write_log(tmp_path / "vague.csv", VAGUE, day)
        write_table(tmp_path / "table.csv", day)
        result = site.audit(config, expect=1)

    expected = {"log": LOG, "vague": VAGUE, "table": TABLE}
    for source, stories in expected.items():
        assert incidents(site, source) == {work_id: end for work_id, (_, end) in stories.items() if end}, source
    known = {work_id for (work_id,) in site.rows("select work_id from {workaudit__verdicts} where source = 'log'")}
    assert known == {*LOG, "last 0", "last 1"}
    assert "5 rows lie after the cutoff" in result.out


@pytest.mark.slow
def test_an_incident_that_new_rules_end_says_so(duck, tmp_path):
    stories = {"slow": (["enqueued 10, started 11"], None), "odd": (["enqueued 10, shipped 11"], None)}
    write_log(tmp_path / "log.csv", stories | {"twice": ([f"{RAN}, completed 500"], None)}, 0)
    duck.audit(configure(tmp_path, "log: {events: log.csv, lease: 30m}"), expect=1)
    write_log(tmp_path / "log.csv", {}, 1)
    duck.audit(configure(tmp_path, "log: {events: log.csv, lease: 30d, values: {completed: [shipped]}}"), expect=1)
    assert incidents(duck, "log") == {"slow": "rules_changed", "odd": "rules_changed", "twice": TWICE}


@pytest.mark.slow
def test_a_deleted_row_stays_known_until_the_log_is_read_again(duck, tmp_path):
    config = configure(tmp_path, "log: {events: log.csv}")
    write_log(tmp_path / "log.csv", {"j": ([f"{RAN}, completed 500"], None)}, 0)
    duck.audit(config, expect=1)
    write_log(tmp_path / "log.csv", {"j": ([RAN], None)}, 0)
    duck.audit(config, expect=1)
    duck.audit(config, "--again-since", at(0), expect=0)
    assert incidents(duck, "log") == {}


def test_a_wrong_time_zone_leaves_nothing_behind(duck, tmp_path):
    (tmp_path / "log.csv").write_text(
        "work_id,event,occurred_at\na,enqueued,2026-07-27 08:00\na,completed,2026-07-27 08:01\n"
        "b,enqueued,2026-07-27 08:59\nb,completed,2026-07-27 09:00\n"
    )
    for zone in ("UTC", "America/New_York"):
        duck.audit(configure(tmp_path, f"log: {{events: log.csv, timezone: {zone}}}"), expect=0)


@pytest.mark.parametrize(
    "model", ["int_workaudit__ids", "int_workaudit__judged", "hist_workaudit__events", "hist_workaudit__snapshots"]
)
@pytest.mark.slow
def test_a_part_that_a_killed_audit_saw_cannot_rotate_away_unnoticed(duck, tmp_path, model, kill_before):
    config = configure(tmp_path, "gone: {events: gone.csv}, kept: {events: kept.csv}")
    for name in ("gone", "kept"):
        write_log(tmp_path / f"{name}.csv", {"fine": ([RAN], None)}, 0)
    duck.audit(config, expect=0)
    dies = {"dead": (["", "accepted 10, enqueued 10, started 11"], None)}
    for name in ("gone", "kept"):
        write_log(tmp_path / f"{name}.csv", dies, 1)
    with kill_before(model):
        duck.run("audit", config)
    write_log(tmp_path / "gone.csv", {}, 2)

    duck.audit(config, expect=1)
    assert open_findings(duck, "kept") == {"dead": ("EXPIRED_LEASE", "lease_expired")}
    [(gap, finding)] = open_findings(duck, "gone").items()
    assert finding == ("UNVERIFIABLE", "gap_in_log")
    for work_id in (gap, "dead"):
        assert duck.run("resolve", work_id, "--by=ops", "--why=looked").code == 0
    duck.audit(config, expect=0)


@pytest.mark.slow
def test_only_files_that_changed_are_read(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "SETTLED_AFTER_SECONDS", -1)
    monkeypatch.setattr(parts, "NAMED_ONE_BY_ONE", 1)
    config = configure(tmp_path, "log: {events: log}")

    def audit(*options, expect):
        result = duck.audit(config, "--json", *options, expect=expect).json()
        return result["read"]["files"], result["snapshots"][0]["terminal_count"]

    write_log(tmp_path / "log/0.csv", {"a": ([RAN], None), "b": (["enqueued 86000"], None)}, 0)
    assert audit(expect=0) == (1, 1)
    write_log(tmp_path / "log/1.csv", {"b": (["", "started 5, completed 6"], None)}, 1)
    assert [audit(expect=0), audit(expect=0)] == [(1, 3), (0, 3)]
    write_log(tmp_path / "log/0.csv", {"a": ([f"{RAN}, completed 500"], None)}, 0)
    assert audit(expect=1) == (1, 2)
    assert audit("--vars=workaudit_starved_after_seconds: 5", expect=1) == (2, 2)


@pytest.mark.parametrize("changed", ["0.csv", "1.csv"])
@pytest.mark.parametrize("engine", ["duck", "pg"])
@pytest.mark.slow
def test_half_of_a_pruned_job_is_no_finding(engine, request, tmp_path, monkeypatch, changed):
    """Nor is a job whose ending has been deleted, while the part with its start stays as it was."""
    monkeypatch.setattr(parts, "SETTLED_AFTER_SECONDS", -1)
    site, config = request.getfixturevalue(engine), configure(tmp_path, "log: {events: log}")

    def files_read():
        return site.audit(config, "--json", expect=0).json()["read"]["files"]

    for day in range(4):
        write_log(tmp_path / f"log/{day}.csv", {"j": (["enqueued 86000, started 86001", "completed 5"], None)}, day)
        assert files_read() == 1
    for name, event in [("producer", "accepted"), ("worker", "completed")]:
        (tmp_path / f"log/{name}.csv").write_text(f"work_id,event,occurred_at,worker_id\nk,{event},{at(DAY)},\n")
    assert files_read() == 2
    write_log(tmp_path / "log/4.csv", {}, 4)
    assert files_read() == 1
    (tmp_path / "log/worker.csv").unlink()
    assert site.run("prune", "--older-than=1d").code == 0
    for files in (6, 1):
        (tmp_path / "log" / changed).touch()
        assert [files_read(), files_read()] == [files, 0]


@pytest.mark.slow
def test_a_job_whose_acceptance_was_pruned_and_deleted_is_no_phantom(duck, tmp_path):
    config = configure(tmp_path, "log: {events: log}")
    stories = {
        "waited": (["enqueued 86000", "started 9000, completed 9001"], None),
        "early": (["", f"accepted 9, {RAN}"], None),
        "phantom": (["", "started 9000, completed 9001"], None),
    }
    for day in range(4):
        write_log(tmp_path / f"log/{day}.csv", stories, day)
        duck.audit(config, expect=int(day > 0))
    (tmp_path / "log/0.csv").unlink()
    assert duck.run("prune", "--older-than=1d").code == 0
    duck.audit(config, "--vars=workaudit_starved_after_seconds: 5", expect=1)  # Other settings have it read whole.
    assert open_findings(duck, "log") == {"phantom": ("PHANTOM", "never_accepted")}


def test_a_heartbeat_that_races_the_completion_is_not_kept(duck, tmp_path):
    stories = {"race": ([f"{RAN}, heartbeat 13"], None), "second run": ([f"{RAN}, heartbeat 900"], None)}
    write_log(tmp_path / "log.csv", stories, 0)
    duck.audit(configure(tmp_path, "log: {events: log.csv}"), expect=0)
    assert set(duck.rows("select work_id from {hist_workaudit__events}")) == {("second run",), ("last 0",)}
