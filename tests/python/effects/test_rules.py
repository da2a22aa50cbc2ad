"""Every rule of the audit of effects, in one build on each engine."""

import json
import random
from collections import Counter, defaultdict
from hashlib import md5

import pyarrow as pa
import pyarrow.parquet as pq

from harness import at, write_csv
from workaudit.audit import project
from workaudit.audit.effects import settings_of
from workaudit.evidence.calls import files
from workaudit.evidence.calls.load import load_calls
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.guard.keys.values import canonical_text, kind
from workaudit.views.summary import show
from workaudit.views.summary.read import read_effects_summary
from workaudit.warehouse import open_warehouse

ODD_TOOL = "it's \\ ${x} %s"
SECRET = "hunter2"
VARIABLES = {
    "workaudit_tool_calls": "source('workaudit', 'tool_calls')",
    "workaudit_effects_since": at(-1000).isoformat(),
    "workaudit_write_tools": {
        "send": {"key": ["id"], "ignore": ["request"]},
        "ship": ["order.id", "part?"],
        "stripe": {"key": ["id"], "destination_deduplicates": True},
        ODD_TOOL: ["it's"],
        "typo": ["id", "Customer?"],
        "Ship": ["order.id", "part?"],
        "cased": {"key": ["id"], "exact": True},
        "never": ["id"],
        "idle": {"key": ["id"], "may_be_idle": True},
    },
}
TWICE, ALIKE, NONE = [("CONFIRMED", "two_completions")], [("POSSIBLE", "nearly_equal")], []
UNEXPECTED = [("POSSIBLE", "unexpected_receipt")]


def call(arguments='{"id": 1}', status="completed", **columns):
    text = json.dumps(arguments) if isinstance(arguments, dict) else arguments
    return {"tool_name": "send", "arguments": text, "status": status, **columns}


def ids(*values):
    return [call(f'{{"id": {value}}}') for value in values]


def keyed(key, status="completed", **arguments):
    return call({"id": 1, **arguments}, status, idempotency_key=key)


def nested(levels):
    return '{"id": 1, "deep": ' + "[" * (levels - 1) + "1" + "]" * (levels - 1) + "}"


def unverifiable(reason):
    return [("UNVERIFIABLE", reason)]


def drift(*fields):
    return [("CONFIRMED", "two_completions"), *(("UNSTABLE_KEY", field) for field in fields)]


CASES = {
    "once": ([call()], NONE),
    "two completions": ([call(), call()], TWICE),
    "an id like a transcript's": ([call(call_id="chat/1"), call()], TWICE),
    "idle zeros": (ids('"500"', '"500.00"'), ALIKE),
    "an amount, or two versions": (ids('"1.10"', '"1.1"'), ALIKE),
    "zeros that count": (ids('"50"', '"500.0"', '"5.05"', '"5.50"', '"1.2.0"', '"1.2"'), NONE),
    "one instant": (ids('"2026-07-27T12:00:00.000Z"', '"2026-07-27 12:00+00:00"'), ALIKE),
    "other instants": (
        ids(*(f'"2026-07-{t}"' for t in ("27T10:00Z", "27T01:00Z", "27T10:00-10:00", "32T10:00Z"))),
        NONE,
    ),
    "two receipts": ([call(status="timeout", receipt_id="a"), call(receipt_id="b")], [("CONFIRMED", "two_receipts")]),
    "one receipt twice": ([call(receipt_id="a"), call(receipt_id="a")], NONE),
    "timeout": ([call(status="Timed Out"), call(status=" OK")], [("POSSIBLE", "timeout_and_retry")]),
    "two errors": ([call(status="error"), call(status="failed")], [("POSSIBLE", "error_and_retry")]),
    "crash": ([call(status="unknown"), call()], [("POSSIBLE", "unknown_and_retry")]),
    "running": ([call(), call(status="running")], [("POSSIBLE", "still_running")]),
    "same result": ([call(result_digest="r"), call(result_digest="r")], [("POSSIBLE", "same_result_twice")]),
    "no effects": ([call(status="no_effect"), call(), call(status="replayed"), call(status="refused")], NONE),
    "replay with no arguments": ([call(), call(None, "replayed")], NONE),
    "two scopes": ([call(scope="a"), call(scope="b")], NONE),
    "no scope, then one": ([call(), call(scope="a")], [("POSSIBLE", "scope_absent")]),
    "a scope, then none": ([call(scope="a"), call()], [("POSSIBLE", "scope_absent")]),
    **{
        f"receipt {word}": ([call(receipt_id=word)] * 2, TWICE)
        for word in ("NULL", "\\N", "None", "NaN", "0", "False", "{}", "[REDACTED]", "N/A", "unknown")
    },
    "two conversations": ([call(conversation_id="a"), call(conversation_id="b")], TWICE),
    "reads": ([call(tool_name="get"), call(tool_name="get"), call(None, "odd", tool_name="get")], NONE),
    "odd names": ([call({"it's": 1}, tool_name=ODD_TOOL)] * 2, TWICE),
    "by key alone": ([call(None, tool_name="other", idempotency_key="k")] * 2, TWICE),
    "by key, for want of arguments": (
        [call(None, idempotency_key="k")] * 2,
        TWICE + unverifiable("arguments_not_recorded"),
    ),
    "destination deduplicates": ([call(tool_name="stripe", idempotency_key="k")] * 2, NONE),
    "destination forgot": (
        [call(tool_name="stripe", idempotency_key="k", receipt_id=receipt) for receipt in "ab"],
        [("CONFIRMED", "two_receipts")],
    ),
    "exported again": (
        [call(status=s, call_id="c", started_at=at(0)) for s in ("running", "completed", "completed", "unknown")],
        NONE,
    ),
    "resolved later": (
        [
            call(status="timeout", call_id="c", started_at=at(0), ended_at=at(1)),
            call(status="no_effect", call_id="c", started_at=at(0), ended_at=at(2)),
            call(),
        ],
        NONE,
    ),
    "one id, two starts": ([call(call_id="c")] * 2, unverifiable("call_id_reused")),
    "one id, two scopes": (
        [call(call_id="c", started_at=at(0), scope=s) for s in "ab"],
        unverifiable("call_id_reused"),
    ),
    "a copy without its scope": (
        [*(call(call_id="c", started_at=at(0), scope=scope) for scope in (None, "a")), call(scope="a")],
        TWICE,
    ),
    "one id, and its last call did nothing": (
        [call(status=s, call_id="c", ended_at=at(9 + n)) for n, s in enumerate(("timeout", "no_effect"))] + [call()],
        [("POSSIBLE", "timeout_and_retry"), *unverifiable("call_id_reused")],
    ),
    "one id, two receipts": (
        [call(call_id="c", started_at=at(0), receipt_id=receipt) for receipt in "ab"],
        [("CONFIRMED", "two_receipts")],
    ),
    "old": ([call(started_at=at(-2000))] * 2, TWICE),
    "old and new": ([call(started_at=at(-2000)), call()], TWICE),
    # Calls that say they did nothing
    **{
        f"{status}, with a receipt of its own": (
            [call(receipt_id="a"), call(status=status, receipt_id="b")],
            UNEXPECTED,
        )
        for status in ("replayed", "no_effect", "refused")
    },
    "replays of two effects": ([call(status="replayed", receipt_id=receipt) for receipt in "ab"], UNEXPECTED),
    "a near replay of another effect": (
        [call({"id": "a"}, receipt_id="a"), call({"id": "A"}, "replayed", receipt_id="b")],
        ALIKE,
    ),
    "a replay of the effect": ([call(receipt_id="a"), *[call(status="replayed", receipt_id="a")] * 2], NONE),
    "only the replay has a receipt": ([call(status="timeout"), call(status="replayed", receipt_id="a")], NONE),
    "a replay in another scope": (
        [call(scope="a", receipt_id="a"), call(scope="b"), call(status="replayed", scope="b", receipt_id="b")],
        NONE,
    ),
    "a blind replay with a receipt": ([call(receipt_id="a"), call(None, "replayed", receipt_id="a")], NONE),
    # Spellings of tools, scopes and keys
    "case of a scope": ([call(scope="Acme"), call(scope="acme")], ALIKE),
    "case of a scope that matters": ([call(tool_name="cased", scope=scope) for scope in "aA"], NONE),
    "a guard's scopes": ([call(scope='["Acme ",42]'), call(scope='["acme","42"]')], ALIKE),
    "case of a key": ([call(None, tool_name="other", idempotency_key=key) for key in "Kk"], ALIKE),
    **{f"tool {name}": ([call(), call(tool_name=name)], TWICE) for name in ("Send", "SE_ND")},
    "another tool": ([call(), call(tool_name="sends")], NONE),
    "two spellings that are both named": (
        [call({"order": {"id": 1}, "part": 1}, tool_name=t) for t in ("ship", "Ship")],
        ALIKE,
    ),
    "two spellings, by key alone": ([call(None, tool_name=t, idempotency_key="k") for t in ("other", "Other")], ALIKE),
    # Values
    "500 and 500.0": (ids("500", "500.00"), TWICE),
    "5e2": (ids("5e2", "500"), TWICE),
    "0.5": (ids("0.50", "5e-1"), TWICE),
    "number and text": (ids("42", '"42"'), TWICE),
    "escapes": (ids('"é\\"/"', '"\\u00e9\\"\\/"'), TWICE),
    "distinct values": (ids('"007"', "7", "70", '"a"', "true", '"{}"'), NONE),
    "case and space": (ids('"INV-7"', '"inv-7 "'), ALIKE),
    "case, with one receipt": ([call({"id": id}, receipt_id="r") for id in "aA"], NONE),
    "case, in two scopes": ([call({"id": "a"}, scope="x"), call({"id": "A"}, scope="y")], NONE),
    "case, also of the scope": ([call({"id": id}, scope=id) for id in "aA"], ALIKE),
    "case that matters": ([call({"id": id}, tool_name="cased") for id in "aA"], NONE),
    "case that matters, and one scope": (
        [call(tool_name="cased", scope=scope) for scope in ("a", None)],
        [("POSSIBLE", "scope_absent")],
    ),
    "one key, and one scope": (
        [call(None, tool_name="other", idempotency_key="k", scope=scope) for scope in ("a", None)],
        [("POSSIBLE", "scope_absent")],
    ),
    "alike to the guard": (
        [
            call(None, tool_name="guarded", arguments_digested=True, idempotency_key=key * 64, likeness="l")
            for key in "ab"
        ],
        ALIKE,
    ),
    "64 bits": (ids(2**63, 2**63 + 1, 10**30, 10**30 + 1), NONE),
    "order of names": (ids('{"a": [{"x": 1, "y": 2.0}], "b": null}', '{"a":[{"y":2,"x":1}]}'), TWICE),
    "order of items": (ids('[1, {"a": "X"}]', '[{"a": "x"}, 1]'), ALIKE),
    "other items": (ids("[1, 2]", "[12]", "[1, 2, 2]", '"[1, 2]"'), NONE),
    "deep values": (ids("[[[[[[[[1]]]]]]]]", "[[[[[[[[2]]]]]]]]"), NONE),
    "path": ([call({"order": {"id": 1, "note": note}}, tool_name="ship") for note in "ab"], TWICE),
    "optional field": ([call({"order": {"id": 1}, "part": part}, tool_name="ship") for part in (None, 1, 2)], NONE),
    "longer name": ([call({"id": 1, "id2": n}) for n in (1, 2)], TWICE),
    "optional typo": ([call(tool_name="typo")], NONE),
    # What cannot be judged
    "no arguments": ([call(None), call("")], unverifiable("arguments_not_recorded")),
    "absent": ([call({}), call({"id": None}), call({"id": ""}), call({"ID": 1})], unverifiable("field_absent")),
    "deeply nested": ([call(nested(200)), call({"id": 1, "text": "[{" * 99})], TWICE),
    **{
        f"unreadable {n}": ([call(text)], unverifiable("arguments_unreadable"))
        for n, text in enumerate(
            [f'{{"id": "{SECRET}', SECRET, "[1]", '{"id": 1,,}', '{"id" 1}', '{"id": s}', '{"id": [1}']
        )
    },
    **{
        f"given twice {n}": ([call(text, tool_name=tool)], unverifiable("field_given_twice"))
        for n, (tool, text) in enumerate(
            [
                ("send", '{"id": 2, "id": 1}'),
                ("send", '{"id": 2, "\\u0069d": 1}'),
                ("send", '{"id": [{"a": 1, "a": 2}]}'),
                ("ship", '{"order": {"id": 1, "id": 2}}'),
                ("ship", '{"order": {"id": 1}, "order": {"id": 2}}'),
            ]
        )
    },
    "another field given twice": ([call('{"id": 1, "n": 1, "n": 2, "of": {"id": 2}}'), call()], TWICE),
    **{
        f"redacted {n}": ([call({"id": value})] * 2, unverifiable("field_redacted"))
        for n, value in enumerate(
            [
                *("[REDACTED]", "***", "Redacted", "__REDACTED__", "<email redacted>", "[Scrubbed due to 'auth']"),
                *("j***@example.com", "**** **** **** 4242", "••••", [1, {"to": "***", "z": "a b"}]),
            ]
        )
    },
    **{
        f"not redacted {n}": ([call({"id": value, "pin": "***"})] * 2, TWICE)
        for n, value in enumerate(["*", "report_redacted.pdf", "filtered", "A ***bold*** word"])
    },
    "an optional field is redacted": (
        [call({"order": {"id": 1}, "part": "***"}, tool_name="ship")],
        unverifiable("field_redacted"),
    ),
    "redacted, under one key": ([keyed("k", id="***")] * 2, TWICE + unverifiable("field_redacted")),
    "a redacted scope": ([call(scope="[REDACTED]", idempotency_key="k")] * 2, unverifiable("field_redacted")),
    **{
        f"a redacted key of {tool}": ([call(tool_name=tool, idempotency_key="***")] * 2, unverifiable("field_redacted"))
        for tool in ("other", "stripe")
    },
    "a redacted key that nothing rests on": ([keyed("***", id=id) for id in (1, 2)], NONE),
    "no call_id": ([call(call_id=None)] * 2, unverifiable("incomplete_row")),
    "no tool_name": ([call(tool_name=None)], unverifiable("incomplete_row")),
    "no status": ([call(status=None)], unverifiable("incomplete_row")),
    "odd status": ([call(status="fine")], unverifiable("unrecognised_status")),
    # Keys
    "key outside the arguments": ([keyed("a"), keyed("b")], drift("None: not_in_arguments")),
    "key of values": ([keyed(f"1:{SECRET}{n}", pin=f"{SECRET}{n}") for n in (1, 2)], drift("pin: text")),
    "two fields drift": (
        [keyed("a", at=1785060000, meta={"n": 1}), keyed("b", at=1785060001, meta={"n": 1, "retry": True})],
        drift("at: timestamp", "meta.retry: other"),
    ),
    "new key, but no effect before": ([keyed("a", "no_effect"), keyed("b")], NONE),
    "key for two amounts": (
        [keyed("k", amount=1), keyed("k", "refused", amount=2)],
        [("REUSED_KEY", "amount: number")],
    ),
    "key for two targets": ([keyed("k", id="a b c d"), keyed("k", id="a b c e")], [("REUSED_KEY", "id: free_text")]),
    "good key": (
        [
            keyed("k", amount=5, memo="one two three four", at="2026-07-27T00:00:00Z", request={"n": 1}),
            keyed("k", "replayed", amount=5.0, memo="four three two one", at="2026-07-27T00:00:01Z", request={"n": 2}),
        ],
        NONE,
    ),
}
SPELLINGS = [
    *("2026-07-27 10:00:00+05:30", "1785060000123", 1785060000.5, "2026-07-27", -2.5, "inv-7", "two words"),
    *("0b9d8a52-6f0e-4c1d-9a77-3c5e1f2a4b6d", "req_01HZX3K9V2M7Q8R4T6Y5W0N1PB", "abcdefghijklmnopqrstuvwxyz"),
    *("Your refund is on its way", "請求書をお送りしますのでご確認ください", "größere-Übergrößenträger", False),
]
CASES |= {
    f"kind {n}": ([keyed("a", x=value), keyed("b")], drift(f"x: {kind(canonical_text(value))}"))
    for n, value in enumerate(SPELLINGS)
}
# These go in a Parquet file, as the reader of CSV trims its cells.
SPACED = {
    f"{name}, with {space!a}": case
    for space in " \t\xa0\u2028\u3000\u200b"
    for name, case in {
        "value": ([call({"id": id}) for id in ("a", f"A{space}")], ALIKE),
        "item": ([call({"id": [id]}) for id in (500, f"{space}500.00")], ALIKE),
        "instant": ([call({"id": f"2026-07-27T12:00Z{end}"}) for end in ("", space)], ALIKE),
        "tool": ([call(), call(tool_name=f"send{space}")], TWICE),
        "scope": ([call(scope="a"), call(scope=f"a{space}")], ALIKE),
        "key": ([call(None, tool_name="other", idempotency_key=key) for key in ("k", f"k{space}")], ALIKE),
        "blank key": ([call(tool_name="stripe", idempotency_key=space)] * 2, TWICE),
        "status": ([call(), call(status=f"completed{space}")], TWICE),
        "receipt": ([call(receipt_id="a"), call(receipt_id=f"a{space}")], NONE),
        "placeholder": ([call(receipt_id=f"n/a{space}")] * 2, TWICE),
    }.items()
}
CASES |= SPACED


def random_calls(rng):
    statuses = ["completed", "completed", "timeout", "error", "unknown", "replayed", "no_effect", "refused"]
    calls = []
    for n in range(300):
        spelled = rng.choice(['{{"id": {0}, "n": {1}}}', '{{"n": {1},"id":{0}.0}}']).format(rng.randrange(60), n)
        columns = {"scope": rng.choice("ab"), "receipt_id": rng.choice([None, None, None, "r1", "r2"])}
        calls.append(call(spelled, rng.choice(statuses), call_id=f"c{n}", started_at=at(n), **columns))
    return calls


def reference(calls):
    """The verdict of each intent, by its first call."""
    intents, seen = defaultdict(list), defaultdict(set)
    for one in calls:
        seen[one["scope"], json.loads(one["arguments"])["id"]] |= {one["receipt_id"]} - {None}
        if one["status"] not in ("replayed", "no_effect", "refused"):
            intents[one["scope"], json.loads(one["arguments"])["id"]].append(one)
    verdicts = {intent: "POSSIBLE" for intent, receipts in seen.items() if len(receipts) > 1}
    for intent, ran in intents.items():
        receipts = {one["receipt_id"] for one in ran} - {None}
        others = [one["status"] for one in ran if not one["receipt_id"]]
        if len(receipts) + len(others) > 1:
            is_proved = len(receipts) + others.count("completed") > 1
            verdicts[intent] = "CONFIRMED" if is_proved else "POSSIBLE"
    idle = [one for one in reversed(calls) if one["receipt_id"]]
    first = {(one["scope"], json.loads(one["arguments"])["id"]): one for one in idle}
    return {(intents[intent] or [first[intent]])[0]["call_id"]: verdict for intent, verdict in verdicts.items()}


def digest(text):
    return md5(text.encode()).hexdigest()


def rows_of(way, cases):
    names = [column.name for column in TOOL_CALLS.columns]
    return [
        dict.fromkeys(names) | {"source": f"{way}: {name}", "call_id": f"c{n}", "started_at": at(n)} | one
        for name, calls in cases.items()
        for n, one in enumerate(calls)
    ]


def test_rules_on_loaded_files_and_on_a_plain_table(site, tmp_path):
    rng = random.Random(0)
    randoms = random_calls(rng)
    cases = {name: calls for name, (calls, _) in CASES.items()}
    cases["random"] = rng.sample(both := randoms + rng.choices(randoms, k=200), len(both))
    cases["data as a name"] = [keyed(key, to={f"{SECRET}@example.com": key}) for key in "ab"]
    paths = [tmp_path / "calls.csv", tmp_path / "spaced.parquet"]
    rows = rows_of("file", {name: calls for name, calls in cases.items() if name not in SPACED})
    write_csv(paths[0], list(rows[0]), rows)
    pq.write_table(pa.Table.from_pylist(rows_of("file", {name: cases[name] for name in SPACED})), paths[1])

    with open_warehouse(site.location) as warehouse:
        assert load_calls(warehouse, files.at(paths), settings_of(tmp_path, VARIABLES)) == []
        assert SECRET not in repr(warehouse.query(warehouse.fill("select * from {workaudit_raw__tool_calls}")))
    with open_warehouse(site.location) as warehouse:
        # Beside them, the same calls with their values, as in a table of the user's own.
        warehouse.workbench.register("plain", pa.Table.from_pylist(rows_of("table", cases)))
        columns = """source, tool_name, call_id, started_at, ended_at, status, arguments,
            arguments_digested, likeness, idempotency_key, receipt_id, result_digest, scope,
            conversation_id"""
        warehouse.append("workaudit_raw__tool_calls", f"select {columns} from plain")
        project.build(warehouse, VARIABLES, "--select=tag:workaudit_effects")
        results = project.run_tests(warehouse, VARIABLES, "--select=tag:workaudit_effects")
        summary = read_effects_summary(warehouse, [], 1000)
        kept = warehouse.query(warehouse.fill("select * from {hist_workaudit__calls}"))
    effects = summary.effects

    found = defaultdict(list)
    for row in effects.duplicates:
        found[row["source"]].append((row["verdict"], row["reason"]))
    for row in effects.unstable_keys:
        found[row["source"]].append((row["verdict"], f"{row['field_name']}: {row['field_kind']}"))
    expected = reference(randoms)
    assert min(Counter(expected.values()).values()) > 10
    for way in ("file", "table"):
        assert {name: sorted(found[f"{way}: {name}"]) for name in CASES} == {
            name: sorted(findings) for name, (_, findings) in CASES.items()
        }
        of_random = [row for row in effects.duplicates if row["source"] == f"{way}: random"]
        assert {row["first_call_id"]: row["verdict"] for row in of_random} == expected
        assert found[f"{way}: data as a name"][1][1].startswith("to.#")

    by_source = {row["source"]: row for row in effects.duplicates}
    shown = ("call_ids", "receipt_ids", "call_count", "effect_count", "first_started_at", "last_started_at")
    assert [by_source["table: two receipts"][name] for name in shown] == ["c0, c1", "a, b", 2, 2, at(0), at(1)]
    assert (by_source["file: absent"]["absent_fields"], by_source["file: absent"]["call_count"]) == ("id", 4)
    assert {source for source, row in by_source.items() if row["is_acknowledged"]} == {"file: old", "table: old"}
    # As 0.3.1 stored them. Its calls must still meet new ones.
    stored = {row["source"]: row["intent"] for row in kept if row["call_id"] == "c1"}
    assert stored["file: value, with '\\xa0'"] == digest("[id]A\xa0")[:24]
    stand_in = "text:" + "~".join(digest(text)[:24] for text in ("a\xa0", "A\xa0"))
    assert stored["table: value, with '\\xa0'"] == digest(f"\x1eid\x1f{stand_in}")
    assert all(row["next_step"] for row in (*effects.duplicates, *effects.unstable_keys, *effects.gate))
    assert {(row["tool_name"], row["reason"], row["detail"]) for row in effects.gate if not row["source"]} == {
        ("never", "tool_never_called", None),
        ("typo", "field_never_occurs", "Customer"),
    }
    assert {row["verdict"] for row in effects.gate if row["fails_job"]} == {"CONFIRMED", "POSSIBLE", "UNVERIFIABLE"}
    judged_by = {row["tool_name"]: row["judged_by"] for row in effects.tools}
    assert (judged_by["send"], judged_by["other"], judged_by["get"]) == ("fields", "key", None)
    assert {result.node.name: result.status for result in results} == {
        "workaudit_no_duplicate_effects": "fail",
        "workaudit_no_unverifiable_effects": "fail",
        "workaudit_no_effect_needs_attention": "warn",
    }
    assert summary.exit_code == 1
    assert SECRET not in show.as_json(summary) + show.as_text(summary) + repr(kept)
