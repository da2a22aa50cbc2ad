"""Files as people and spreadsheets save them give the clean file's values, or name what is in doubt."""

from decimal import Decimal

import openpyxl
import pytest

from harness import T0, write_snapshot
from workaudit.config import read_config
from workaudit.errors import WorkauditError
from workaudit.evidence import tables
from workaudit.evidence.load import load
from workaudit.evidence.mapped.load import load_source
from workaudit.evidence.schema import QUEUED
from workaudit.evidence.snapshots import StatedCut
from workaudit.evidence.text_files import FILLER, TITLE
from workaudit.verify import deliverables
from workaudit.warehouse import Location, open_warehouse
from workaudit.warehouse.duck import IN_MEMORY


@pytest.fixture
def warehouse():
    with open_warehouse(Location(IN_MEMORY)) as opened:
        yield opened


@pytest.fixture
def queued(warehouse, tmp_path):
    def read(text, column="work_id"):
        (write_snapshot(tmp_path, "s") / "queued.csv").write_text(text, encoding="utf-8", newline="")
        read.loaded = load(warehouse, tmp_path, StatedCut(), may_link=False)
        return [value for (value,) in warehouse.fetch(f"select {column} from workaudit_raw__queued")[1]]

    return read


@pytest.mark.parametrize(("times", "end"), [(1, "\r\n"), (2000, "\n")])
def test_a_heading_may_have_a_line_break(queued, times, end):
    text = 'Jobs on the 5" disk\n"Work\nID","My\nown\nnote"\n' + "a,x\nb,y\n" * times
    assert queued(text.replace("\n", end)) == ["a", "b"] * times


def test_an_open_quote_in_the_header_swallows_no_row(queued):
    with pytest.raises(WorkauditError, match="line 1: has a quote that is not closed"):
        queued('work_id,"note\na,x\nb,5"\nc,y\n')


@pytest.mark.parametrize("header", ["", ", header: [id, task, status, created_at]"])
def test_a_workbooks_cell_may_have_a_line_break(warehouse, tmp_path, header):
    book = openpyxl.Workbook()
    for row in [["id", "task", "status", "created\nat"]] * (not header) + [[7, "two\nlines", "done", str(T0)]]:
        book.active.append(row)
    book.save(tmp_path / "jobs.xlsx")
    (path := tmp_path / "workaudit.yml").write_text(f"sources: {{one: {{jobs: jobs.xlsx{header}}}}}")
    entry, _ = load_source(warehouse, "one", read_config(path).sources["one"], [], may_link=False)
    assert warehouse.fetch(f"select work_id, task, accepted_at from {entry['jobs']}")[1] == [("7", "two\nlines", T0)]


def test_a_table_may_be_very_wide(queued):
    assert queued("work_id" + "".join(f",c{n}" for n in range(600)) + '\n"a"' + "," * 600 + "\n") == ["a"]


def test_each_of_many_quoted_parts_is_read_to_its_end(queued, tmp_path):
    queued("work_id,task\n")
    [first] = tmp_path.rglob("queued.csv")
    for n in range(30):
        first.with_name(f"queued_{n}.csv").write_text(f'work_id,task\n"{n}","x\ny"\n(1 row)\n')
    assert sorted(map(int, queued("work_id,task\n"))) == list(range(30))
    first.with_name("queued_17.csv").write_text('work_id,task\n17,"x\n18,y\n')
    with pytest.raises(WorkauditError, match=r"queued_17\.csv, line 2: has a quote"):
        queued("work_id,task\n")


@pytest.mark.parametrize("units", [",,s", ",-,(seconds)", ",[name],$"])
def test_a_row_of_units_is_no_work(queued, units):
    assert queued(f"work_id,task,retention_seconds\n{units}\na,x,60\n") == ["a"]
    assert queued.loaded.read.left_out == {TITLE: 1}


@pytest.mark.parametrize(("rows", "ids"), [(",send\n", [""]), ("s,s\n", ["s"]), ("a,x\n,s\n", ["a", ""])])
def test_other_rows_are_not_taken_for_units(queued, rows, ids):
    assert queued(f"work_id,task\n{rows}") == ids


@pytest.mark.parametrize(
    ("name", "end", "is_copied"), [("it's [a] *", "", False), ("a", "(1 row)\n", True), ("caf\udce9", "", True)]
)
def test_only_a_file_that_needs_tidying_is_copied(warehouse, tmp_path, name, end, is_copied):
    (path := tmp_path / f"{name}.csv").write_text(f'work_id,task\na,"x y"\n{end}')
    [table] = tables.scan(warehouse.workbench, [path], QUEUED)
    assert warehouse.workbench.sql(f"select cell_1 from {table.rows([])}").fetchall() == [("x y",)]
    assert (str(tmp_path) not in table.rows([])) == is_copied


def test_filler_is_found_among_rows_with_times(queued):
    rows = "a,2026-07-27T00:00:00Z\n" * 20_000
    assert len(queued(f"work_id,enqueued_at\n{rows}work_id,enqueued_at\n{rows}Total:,2\n")) == 40_000


def test_a_stray_quote_hides_no_filler(queued):
    text = 'work_id,task\na,5" disk\n---,---\nb,"x\n\nTotal,\ny"\n \nTotal,\n'
    assert [task.split() for task in queued(text, "task")] == [['5"', "disk"], ["x", "Total,", "y"]]


def test_an_open_quote_is_named_beside_a_total(queued):
    with pytest.raises(WorkauditError, match="line 2: has a quote that is not closed"):
        queued('work_id,task\na,"x\nb,"y\nTotal,\n')


def test_a_row_of_totals_is_no_work(queued):
    assert queued('work_id,task,attempt_id\na,x,1\nTotal,,"1,204"\n,,\nGrand Total,,\n') == ["a"]
    assert queued.loaded.read.left_out == {FILLER: 3}
    assert queued("work_id,enqueued_at\nTotal,0\n") == []
    assert queued("work_id,enqueued_at\na,\nTotal,1\n") == ["a"]


@pytest.mark.parametrize(
    ("text", "work_id"),
    [
        ("work_id,task\nTotal,send\n", "Total"),
        ("work_id,enqueued_at\nTotal,1785110400\n", "Total"),
        ("task,work_id\nTotal,17\n", "17"),
    ],
)
def test_work_may_be_called_total(queued, text, work_id):
    assert queued(text) == [work_id]


@pytest.mark.parametrize(
    "text", ["Work ID\na\nSum\nb\n", "work_id,attempt_id\na,1\nSum,1\n", "work_id,task\na,\nSum,\nb,x\n"]
)
def test_a_total_that_looks_like_the_other_rows_is_refused(queued, text):
    with pytest.raises(WorkauditError, match=r'line 3, column .ork.(id|ID): "Sum" may be a row of sums, or an id'):
        queued(text)


def test_seconds_with_one_reading_are_read(queued):
    spellings = ["1200.5", "1200,5", "1.200,5", "1,200.50", "1\u202f200,500", "1'200.5"]
    text = "work_id;retention_seconds\n" + "".join(f"a;{one}\n" for one in [*spellings, "1.209.600", "0,500", "0.500"])
    assert queued(text, "retention_seconds") == [1200.5] * len(spellings) + [1209600, 0.5, 0.5]
    assert queued("work_id,retention_seconds\na,86.400\n", "retention_seconds") == [Decimal("86.4")]


@pytest.mark.parametrize(
    ("cell", "problem"), [("86.400", "could be thousands"), ("86,400", "could be thousands"), ("-2,5", "is not a")]
)
def test_other_seconds_are_refused(queued, cell, problem):
    with pytest.raises(WorkauditError, match=f'line 2, column retention_seconds: "{cell}" {problem}'):
        queued(f"work_id;retention_seconds\na;{cell}\n")


@pytest.mark.parametrize(
    ("cells", "sizes"),
    [
        (["-0,5", "1.234,75", "1\u00a0340", "1,234,567", "NA"], [-0.5, 1234.75, 1340, 1234567, None]),
        (["1.340", "0.25"], [1.34, 0.25]),
        (["1.340", "97"], None),
        (["1.340", "1.234,5"], None),
        (["1,340", "97"], None),
    ],
)
def test_a_deliverables_numbers(warehouse, tmp_path, cells, sizes):
    (path := tmp_path / "results.csv").write_text("work_id;size\n" + "".join(f"a;{c}\n" for c in cells), "utf-8")
    if sizes:
        deliverables.load(warehouse, path, {"size": "number"})
        assert warehouse.workbench.sql(f"select list(size) from {deliverables.TABLE}").fetchone() == (sizes,)
    else:
        with pytest.raises(WorkauditError, match=f'line 2, column size: "{cells[0]}" could be thousands'):
            deliverables.load(warehouse, path, {"size": "number"})


def test_a_workbooks_number_is_not_in_doubt_but_its_text_is(warehouse, tmp_path):
    def read(size):
        book = openpyxl.Workbook()
        for row in (["work_id", "size"], ["a", size]):
            book.active.append(row)
        book.save(path := tmp_path / "results.xlsx")
        deliverables.load(warehouse, path, {"size": "number"})
        return warehouse.workbench.sql(f"select size from {deliverables.TABLE}").fetchall()

    with pytest.raises(WorkauditError, match="could be thousands"):
        read("1.340")
    assert read(1.345) == [(1.345,)]


def test_a_config_pasted_from_a_web_page(tmp_path):
    text = "sources:\n  one:\n    jobs: a{0}b.csv\n    lease: 1h\n    labels:\n      - tenant\n"
    (path := tmp_path / "workaudit.yml").write_text(text.replace(" ", "\xa0").format("\xa0"), "utf-8")
    one = read_config(path).sources["one"]
    assert (one.origin.name, one.lease, one.labels) == ("a\xa0b.csv", 3600, ["tenant"])


def test_a_folder_of_calls_puts_no_source_in_doubt_unless_it_may_be_a_dead_export(warehouse, tmp_path):
    snapshot = write_snapshot(tmp_path, "s")
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "tool_calls.csv").write_text("unreadable")
    assert load(warehouse, tmp_path, StatedCut(), may_link=False).problems == []
    (snapshot / "tool_calls.csv").write_text("tool_name,call_id,started_at,status\n")
    [problem] = load(warehouse, tmp_path, StatedCut(), may_link=False).problems
    assert problem.path == tmp_path / "agent"
