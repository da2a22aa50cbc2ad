import gzip
import json
import shutil

import duckdb
import pytest

from harness import Site, at, cut, write_evidence, write_snapshot
from workaudit.views import tables
from workaudit.warehouse import open_warehouse

pytestmark = pytest.mark.slow

FAULTS = "select namespace, work_id, fault, column_name from {workaudit__deliverable_faults}"
ODD = "<img src=x>\x1b[2J"
COMPLETED = [("a", "7"), ("a", "007"), ("a", "null"), ("a", ODD), ("b", "7"), ("b", "8")]
HEADER = "namespace,work_id,size,code\n"
# b/8 is absent, a/007 is too small, ODD has a secret for a code, and a/queued is not yet owed.
ROWS = f"a,7,5,01\na,007,0,02\na,null,,03\na,{ODD},9,s3cret\nb,7,2,04\na,queued,0,xx\n"
FOUND = {
    ("b", "8", "no_deliverable", None),
    ("a", "007", "failed_expectation", "size"),
    ("a", ODD, "failed_expectation", "code"),
}


def expect(name, **kwargs):
    return {"type": f"expect_{name}", "kwargs": kwargs}


SIZE = expect("column_values_to_be_between", column="size", min_value=1)
CODE = expect("column_values_to_match_regex", column="code", regex=r"^\d\d$")


def audit_jobs(site):
    keys = [{"namespace": namespace, "work_id": work_id} for namespace, work_id in COMPLETED]
    waiting, failed = {"namespace": "a", "work_id": "queued"}, {"namespace": "a", "work_id": "failed"}
    write_evidence(
        site.folder / "evidence" / "s1",
        [cut("s1", source="jobs")],
        accepted=[key | {"accepted_at": at(-60)} for key in (*keys, waiting, failed)],
        queued=[waiting],
        terminal=[
            key | {"outcome": "failed" if key is failed else "completed", "recorded_at": at(-1)}
            for key in (*keys, failed)
        ],
    )
    write_snapshot(site.folder / "evidence", "s2", source="broken", queued_read_at=None)
    site.audit(site.folder / "evidence", expect=3)
    return site


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs") / "site"
    return audit_jobs(Site(folder, {"type": "duckdb", "path": str(folder / "audit.duckdb")}))


@pytest.fixture
def jobs(duck, audited):
    shutil.copy(audited.file, duck.file)
    return duck


def verify(site, given, *options, suite=(SIZE, CODE), name="results.csv"):
    """`given` is a file's content, its path, or None."""
    if isinstance(given, str | bytes):
        (path := site.folder / name).write_bytes(given.encode() if isinstance(given, str) else given)
        given = path
    (site.folder / "suite.json").write_text(json.dumps({"name": "my.suite/1", "expectations": list(suite)}))
    files = ["--suite", site.folder / "suite.json", "--docs", site.folder / "docs"]
    return site.run("verify", *([given] if given else []), *files, *options)


def test_faults_are_found_stored_and_explained_and_no_verdict_changes(jobs):
    before = [jobs.table(name) for name in tables.OF_AUDIT]
    result = verify(jobs, HEADER + ROWS)
    assert result.code == 1
    assert result.out.startswith("6 completed ids: 1 with no deliverable, 2 failing an expectation.")
    assert result.out.replace("\n", "").isprintable()
    assert set(jobs.rows(FAULTS)) == FOUND
    assert [jobs.table(name) for name in tables.OF_AUDIT] == before
    explained = jobs.run("explain", "007").out
    assert explained.startswith("CONSERVED")
    assert "fails expect_column_values_to_be_between on size" in explained

    assert (jobs.folder / "docs" / "index.html").is_file()
    [page] = (path.read_text() for path in (jobs.folder / "docs" / "validations").rglob("*.html"))
    assert "1 unexpected values found" in page
    assert "s3cret" not in page + result.out
    assert "<img src=x>" not in page


def test_on_postgres_from_a_table_and_then_a_file(pg):
    audit_jobs(pg)
    (pg.folder / "rows.csv").write_text(HEADER + ROWS)
    with open_warehouse(pg.location) as warehouse, warehouse.replacing() as replace:
        replace("results", f"from read_csv('{pg.folder / 'rows.csv'}')", False)
    assert verify(pg, None, "--table=results").code == 1
    assert set(pg.rows(FAULTS)) == FOUND
    assert verify(pg, "work_id,size,code\n7,1,11\n8,1,12\n", "--namespace=b", "--source=jobs").code == 0
    assert set(pg.rows(FAULTS)) == {fault for fault in FOUND if fault[0] == "a"}
    assert "on size" in pg.run("explain", "007").out
    assert "2 deliverables absent or wrong" in pg.run("report", "--out", pg.folder / "page.html").out


def as_json_lines():
    rows = [
        dict(zip(["namespace", "workId", "size", "code"], line.split(","), strict=True)) for line in ROWS.splitlines()
    ]
    return "".join(json.dumps(row | {"size": int(row["size"]) if row["size"] else None}) + "\n\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "r.csv",
            "\ufeffResults\r\n\r\nNamespace;Work ID;SIZE;Code;\r\n" + ROWS.replace(",", "; ").replace("\n", ";\r\n"),
        ),
        ("r.tsv.gz", gzip.compress((HEADER + ROWS).replace(",", "\t").encode(), mtime=0)),
        ("r.jsonl", as_json_lines()),
        ("r.csv", HEADER + ROWS + ROWS.replace(",,", ",NA,")),
    ],
    ids=["spreadsheet", "gzipped", "json lines", "twice, with NA"],
)
def test_files_as_users_save_them(jobs, name, content):
    result = verify(jobs, content, name=name)
    assert result.code == 1, result.err
    assert sorted(jobs.rows(FAULTS), key=str) == sorted(FOUND, key=str)


def test_parquet_with_integer_ids_decimals_and_times(jobs):
    rows = "values (7, 2.5, timestamptz '2026-07-01 00:00:00+00'), (8, 0.5, timestamptz '2020-01-01 00:00:00+00')"
    path = jobs.folder / "results.parquet"
    duckdb.connect().execute(f"copy (from ({rows}) as t (work_id, size, made_at)) to '{path}'")
    recent = expect("column_values_to_be_between", column="made_at", min_value="2026-01-01T00:00:00Z")
    for given in (path, "work_id,size,made_at\n7,2.5,1 Jul 2026\n8,0.5,2020-01-01 00:00\n"):
        result = verify(jobs, given, "--namespace=b", suite=[SIZE, recent])
        assert result.code == 1, result.err
        assert {row[1::2] for row in jobs.rows(FAULTS)} == {("8", "size"), ("8", "made_at")}


@pytest.mark.parametrize(
    ("content", "suite", "options", "message"),
    [
        (HEADER + ROWS, [expect("column_values_to_not_be_null", column="nope")], [], "nope (absent)"),
        (HEADER + "a,7,big,01\n", [SIZE], [], 'line 2, column size: "big" is not a number'),
        (
            HEADER + "a,7,true,01\n",
            [SIZE | {"kwargs": {"column": "size", "min_value": 2, "max_value": 1}}],
            [],
            "not run",
        ),
        (HEADER + ROWS, [SIZE, expect("miracles")], [], "expectation 2"),
        (HEADER + ROWS, [expect("column_values_to_be_between", colum="size")], [], "expectation 1"),
        (HEADER + ROWS, [], [], "not empty"),
        ("id,size\n7,1\n", [SIZE], [], "column work_id"),
        ("work_id,size\n7,1\n", [SIZE], [], "no namespace column"),
        (HEADER + "a,7,1,01\na,8\n", [SIZE], [], "line 3"),
        ("", [SIZE], [], "is empty"),
        (HEADER + ROWS, [SIZE], ["--source=jbos"], "was not in the last audit"),
        (HEADER + ROWS, [SIZE], ["--namespace=z"], "has no id"),
        (HEADER + ROWS, [SIZE], ["--outcome=done"], "one of: completed"),
        (None, [SIZE], ["--table=x; drop table y"], "is not a name"),
    ],
)
def test_what_cannot_be_checked_is_an_error_and_blames_no_id(jobs, content, suite, options, message):
    result = verify(jobs, content, *options, suite=suite)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    with open_warehouse(jobs.location, read_only=True) as warehouse:
        assert not warehouse.has(tables.FAULTS)


def test_an_incoherent_source_is_never_a_pass(jobs):
    sound = HEADER + "".join(f"{namespace},{work_id},1,11\n" for namespace, work_id in COMPLETED)
    assert verify(jobs, sound, "--source=jobs").code == 0
    result = verify(jobs, sound, "--json")
    assert result.code == 3
    assert result.json()["unverifiable"] == [{"source": "broken", "snapshot_id": "s2", "reason": "ledger_not_read"}]


def test_a_later_audit_of_a_log_still_owes_what_ended_earlier(duck):
    stories = {"gone": "completed", "early": "completed", "retried": "retried started completed", "bad": "failed"}
    stories |= {"last": "completed", "new": "completed", "newest": ""}
    rows = [
        [
            f"{work_id},{event},{at(1000 * place + step)}\n"
            for step, event in enumerate(f"enqueued started {end}".split())
        ]
        for place, (work_id, end) in enumerate(stories.items())
    ]
    log = duck.folder / "log.csv"
    for window in (rows[:5], rows[1:]):
        log.write_text("work_id,event,occurred_at\n" + "".join(map("".join, window)))
        assert duck.run("audit", log, "--max-age=off").code == 0
    result = verify(duck, "work_id,size\nretried,1\nlast,1\nnew,1\n", suite=[SIZE])
    assert result.out.startswith("4 completed ids: 1 with no deliverable")
    assert duck.rows(FAULTS) == [("default", "early", "no_deliverable", None)]

    assert duck.run("prune", "--before", at(5000)).code == 0
    assert verify(duck, duck.folder / "results.csv", suite=[SIZE]).code == 3


def test_ids_that_a_spreadsheet_respelled_are_pointed_out(jobs):
    result = verify(jobs, "work_id,size,order,2nd try\n7.0,1,a,b\n8.0,1,a,b\n", "--namespace=b", suite=[SIZE])
    assert result.code == 1
    assert "a trailing .0: 2." in result.out


def test_no_deliverables_at_all(jobs):
    assert verify(jobs, HEADER, "--json").json()["absent_count"] == len(COMPLETED)


def test_an_expectation_about_the_whole_blames_no_id(jobs):
    suite = [expect("table_row_count_to_be_between", min_value=3), SIZE | {"kwargs": SIZE["kwargs"] | {"mostly": 0.5}}]
    result = verify(jobs, "work_id,size\n7,0\n8,1\n", "--namespace=b", suite=suite)
    assert result.code == 1
    assert jobs.rows(FAULTS) == [("b", None, "failed_expectation", None)]
    assert "as a whole" in jobs.run("report", "--out", jobs.folder / "page.html").out


def test_results_of_a_later_release_are_refused(jobs):
    verify(jobs, HEADER + ROWS)
    with duckdb.connect(jobs.file) as db:
        db.execute(f"update {tables.CHECKS} set format_version = 2")
    assert "Upgrade" in verify(jobs, HEADER + ROWS).err
    assert set(jobs.rows(FAULTS)) == FOUND


def test_a_pruned_source_takes_its_results_along(jobs):
    verify(jobs, HEADER + ROWS)
    assert jobs.run("prune", "--source=jobs").code == 0
    assert jobs.run("explain", "007").code == 2
    assert "deliverable" not in jobs.run("report", "--out", jobs.folder / "page.html").out
    assert jobs.run("export", "--out", jobs.folder, "--table=deliverable_faults").out.split()[0] == "0"
    assert jobs.table(tables.FAULTS) == jobs.table(tables.CHECKS) == []


def test_the_example(verified_story):
    result = verified_story.verified.json()
    assert result["completed_count"] == 400, "17 is a finding, and completed too"
    assert [[row["work_id"] for row in fault["ids"]] for fault in result["faults"]] == [["23"], ["101"], ["250"]]


def test_verdicts_left_by_an_earlier_audit_are_not_verified(jobs, tmp_path):
    jobs.run("load", write_snapshot(tmp_path, "s3", 60, source="jobs"))
    assert jobs.dbt("run", "--select", "+int_workaudit__ids").code == 0

    result = verify(jobs, HEADER + ROWS)

    assert (result.code, "The last audit did not finish" in result.err) == (2, True)
