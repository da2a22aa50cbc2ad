"""Past each stated limit, the real one, a refusal comes within a cap on memory and on processor time."""

import gzip
import json
import resource
import subprocess
import sys
import zipfile

import openpyxl
import psycopg
import pytest

from workaudit.config import document, reading
from workaudit.evidence import text_lines, walk, workbooks
from workaudit.evidence.calls import traces
from workaudit.evidence.mapped import postgres

MAX_BYTES, MAX_SECONDS = 4 * 2**30, 120
# DuckDB and Arrow reserve memory for each core, so the cap is for two.
RUN_EACH = """
import json, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
from workaudit import cli
for arguments in json.loads(sys.argv[1]):
    print(cli.run(arguments), end="\\0", file=sys.stderr)
"""


def inflating(path, start, filler, size):
    """A small file that unzips to over `size` bytes."""
    block = gzip.compress(filler * (2**20 // len(filler) + 1))
    path.write_bytes(gzip.compress(start) + block * ((size >> 20) + 1))


def workbook(path, far_cell=None):
    book = openpyxl.Workbook()
    book.active.append(["id", "state", "created_at"])
    book.active.append(["1", "done", "2026-07-27"])
    if far_cell:
        far_cell(book.active["XFD1000000"])
    book.save(path)


def cases(folder, url):
    """By a part of the message: the command that gets it."""
    workbook(folder / "stray.xlsx", lambda cell: setattr(cell, "value", "x"))
    yield "reaches XFD1000000, past the limit", ["init", "stray.xlsx"]
    workbook(folder / "large.xlsx")
    with zipfile.ZipFile(folder / "large.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(workbooks.MAX_UNZIPPED_BYTES))
    yield "unzips to over the limit", ["init", "large.xlsx"]

    inflating(folder / "array.json.gz", b"[", b'{"id": 1},', 8 * text_lines.MAX_ARRAY_BYTES)
    yield "is a JSON array of over 256 MiB", ["init", "array.json.gz"]
    inflating(folder / "line.log.gz", b'{"job_id": "', b"x", 2**32)
    yield "line 1: is longer than the limit of 8 MiB", ["init", "line.log.gz"]
    (folder / "parts").mkdir()
    for number in range(walk.MAX_PARTS + 1):
        (folder / "parts" / f"{number}.csv").touch()
    yield "more parts than the limit", ["init", "parts"]

    with psycopg.connect(url) as db:
        db.execute("create table jobs (id int, state text, created_at timestamptz) with (autovacuum_enabled = off)")
        db.execute(f"update pg_class set reltuples = {2 * postgres.MAX_ROWS} where relname = 'jobs'")
    yield "has about 200,000,000 rows, past the limit", ["init", url, "--table", "jobs"]

    inflating(folder / "otlp.json.gz", b'{"resourceSpans": [', b"{},", 2**32)
    yield "is longer than the limit of 64 MiB", ["effects", "otlp.json.gz"]
    inflating(folder / "indented.json.gz", b'{\n  "resourceSpans": [\n', b"    {},\n", traces.MAX_VALUE_BYTES)
    yield "begins a value longer than the limit", ["effects", "indented.json.gz"]
    inflating(folder / "chat.jsonl.gz", b"", b'{"role": "user", "content": "%b"}\n' % (b"x" * 10_000), 2**32)
    yield "makes its chat longer than the limit", ["effects", "chat.jsonl.gz"]

    (folder / "large.yml").write_text("#" * (document.MAX_BYTES + 1))
    yield "is larger than the limit", ["audit", "large.yml"]
    doubled = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
    (folder / "aliases.yml").write_text("a0: &a0 {b: c}\n" + doubled)
    yield "more values than the limit", ["audit", "aliases.yml"]
    sources = {f"s{number}": {"jobs": "jobs.csv"} for number in range(reading.MAX_SOURCES + 1)}
    (folder / "sources.yml").write_text(json.dumps({"sources": sources}))
    yield "sources, the limit", ["audit", "sources.yml"]


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the cap on memory is not enforced.")
def test_each_input_past_its_limit_is_refused(tmp_path, postgres_url):
    commands = dict(cases(tmp_path, postgres_url))
    program = [sys.executable, "-c", RUN_EACH, json.dumps([*commands.values()])]
    done = subprocess.run(program, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for message, said in zip(commands, done.stderr.split("\0")[:-1], strict=True):
        assert message in said
        assert said.endswith("\n2")


def test_a_far_cell_that_only_has_a_format_is_no_cell(tmp_path):
    workbook(path := tmp_path / "jobs.xlsx", lambda cell: setattr(cell, "number_format", "0.00"))
    assert len(workbooks.as_csv_lines(path)) == 2


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    (tmp_path / "a.csv").touch()
    for name in ("current", "latest"):
        (tmp_path / name).symlink_to(tmp_path)
    assert walk.files_at(tmp_path) == [tmp_path / "a.csv"]
