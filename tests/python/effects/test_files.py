"""Tables of tool calls, and what is stored of them."""

import json

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import write_snapshot
from workaudit.evidence import cells
from workaudit.evidence.calls.stand_ins import CallSettings, without_values
from workaudit.evidence.tool_calls import TOOL_CALLS

HEADER = "tool_name,call_id,started_at,status,arguments\n"
ROW = 'send,c1,2026-07-27T00:00:00Z,completed,"{""id"": 7, ""password"": ""hunter2""}"\n'


def test_formats_agree(load, tmp_path):
    (tmp_path / "a.csv").write_text("Calls in July\n" + HEADER.title() + ROW)
    call = {"toolName": "send", "startedAt": 1785110400, "status": "completed"}
    arguments = {"id": 7.0, "password": "hunter2"}
    lines = [
        call | {"callId": "c2", "arguments": arguments},
        call | {"callId": "c3", "arguments": json.dumps(arguments)},
    ]
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, lines)))
    duckdb.execute(f"""copy (
        select 'send' as tool_name, 'c4' as call_id, timestamp '2026-07-27' as started_at, 'completed' as status,
            '{json.dumps(arguments)}' as arguments
    ) to '{tmp_path}/c.parquet'""")
    (tmp_path / "README.md").write_text("Not evidence.")
    (tmp_path / "next.jsonl").touch()
    (write_snapshot(tmp_path, "s1") / "tool_calls.csv").write_text(HEADER + ROW.replace("c1", "c5"))
    (tmp_path / "s1" / "summaries.csv").write_text("work_id,words\nok,7\n")
    (tmp_path / "loop").symlink_to(tmp_path)

    rows, problems = load(tmp_path)

    assert problems == []
    assert [row["call_id"] for row in rows] == ["c1", "c2", "c3", "c4", "c5"]
    assert len({(row["tool_name"], row["started_at"], row["arguments"]) for row in rows}) == 1
    assert rows[0]["arguments"] != load(tmp_path)[0][0]["arguments"], "each load has a salt of its own"


def test_an_empty_file_that_was_asked_for_is_an_error(load, tmp_path):
    (tmp_path / "traces.jsonl").touch()
    assert "is empty" in load(tmp_path / "traces.jsonl")[1][0]


@pytest.mark.parametrize("name", ["calls.csv.1", "calls-old"])
def test_a_table_under_another_name_is_named(load, tmp_path, name):
    for path in (tmp_path / "calls.csv", tmp_path / name):
        path.write_text(HEADER + ROW)
    assert load(tmp_path)[1][0].startswith(str(tmp_path / name))


def test_only_the_identifying_fields_give_a_digest_that_lasts(load, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + ROW + ROW.replace("c1", "c2").replace("hunter2", "other"))
    first, second = (load(tmp_path, tools={"send": ["id"]})[0] for _ in range(2))
    assert len({row["loaded_intent"] for row in first + second} - {None}) == 1
    assert len({json.loads(row["arguments"])["password"] for row in first + second}) == 4


def test_a_name_that_stands_twice_is_seen_in_a_file_of_json(load, tmp_path):
    row = {"tool_name": "send", "call_id": "c", "started_at": 1785110400, "status": "ok", "arguments": {"id": 1}}
    (tmp_path / "a.jsonl").write_text(json.dumps(row).replace('"id": 1', '"id": 1, "id": 2'))
    assert load(tmp_path, tools={"send": ["id"]})[0][0]["loaded_problem"] == "field_given_twice"


def test_a_key_may_be_an_argument(load, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + ROW.replace("password", "idempotency_key"))
    [row], _ = load(tmp_path)
    assert row["idempotency_key"].startswith("digest:")
    assert "hunter2" not in repr(row)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "is empty"),
        (HEADER.replace("status", "state") + ROW, "column status: this required column is not in the header"),
        (HEADER + ROW + ROW.replace("2026-07-27T00:00:00Z", "01/02/2026"), "line 3, column started_at"),
        (HEADER + ROW.replace('"', ""), "line 2, column arguments: has 6 cells"),
        (HEADER + ROW.replace("c1", "c" * 5000), "is longer than the limit of 4096 bytes"),
        (HEADER + ROW.replace("7,", "7," + " " * 2**24), "line 2: is longer than the limit of 8 MiB"),
    ],
    ids=["empty", "column", "time", "unquoted", "long id", "long line"],
)
def test_a_bad_table_is_named_and_left_out_whole(load, tmp_path, text, problem):
    (tmp_path / "bad.csv").write_text(text)
    (tmp_path / "good.csv").write_text(HEADER + ROW.replace("c1", "good"))
    rows, [said] = load(tmp_path)
    assert said.startswith(str(tmp_path / "bad.csv"))
    assert problem in said
    assert "hunter2" not in said
    assert [row["call_id"] for row in rows] == ["good"]


NAMES = st.text('abé"\\{', min_size=1, max_size=2)
LEAVES = st.integers(-(10**6), 10**6) | st.booleans() | st.text('xü"\\\n[', min_size=1, max_size=3)
OBJECTS = st.dictionaries(NAMES, LEAVES | st.lists(LEAVES | st.dictionaries(NAMES, LEAVES, max_size=2), max_size=2))


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, repr(value))}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for name, part in parts for leaf in leaves(part, (*path, name))}


@settings(max_examples=10)
@given(st.lists(OBJECTS, min_size=10, max_size=20))
def test_stand_ins_are_equal_just_when_values_are(objects):
    def respelled(one):
        floats = json.loads(json.dumps(one), parse_int=float)
        return json.dumps(floats, indent=1, sort_keys=True, ensure_ascii=False)

    texts = [*map(json.dumps, objects), *map(respelled, objects)]
    others = ", ".join(
        f"null::{cells.SQL_TYPES[c.kind]} as {c.name}"
        for c in TOOL_CALLS.columns
        if c.name not in ("arguments", "call_id")
    )
    listed = [{"call_id": number, "arguments": text} for number, text in enumerate(texts)]
    listed = cells.as_rows(listed, {"call_id": "text", "arguments": "text"})
    calls = f"select *, {others}, 0 as file_number, null as trace_id from ({listed})"
    with duckdb.connect() as db:
        rows = db.execute(
            f"select arguments from ({without_values(db, calls, CallSettings())}) order by call_id::int"
        ).fetchall()

    stand_ins = [frozenset(json.loads(text).items()) for (text,) in rows]
    values = [frozenset(leaves(one)) for one in objects * 2]
    assert len(set(stand_ins)) == len(set(values)) == len(set(zip(stand_ins, values, strict=True)))
