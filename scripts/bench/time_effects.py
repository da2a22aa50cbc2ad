"""`workaudit effects` beside one bare DuckDB query that only counts calls with equal identifying fields."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import WORKAUDIT, Comparison, timed
from workaudit.text import sql_string

TOOL = "--tool=send_invoice=customer_id,invoice_id"
# Every call is to the write tool. One in `every` repeats the call before it, with a new time, memo and key.
CALLS = """
    select
        'send_invoice' as tool_name, md5('call' || n) as call_id, 'completed' as status,
        timestamptz '2026-07-27 00:00:00Z' + to_milliseconds(n) as started_at,
        n - (n % {every} = 1)::int as intent,
        cast(json_object(
            'customer_id', intent % 50000, 'invoice_id', 'inv-' || intent, 'amount', intent % 977 + 0.5,
            'memo', 'Here is your invoice, try ' || n, 'requested_at', strftime(started_at, '%Y-%m-%dT%H:%M:%S.%gZ')
        ) as text) as arguments,
        sha256(arguments) as idempotency_key
    from range({count}) as numbers (n)"""
TRACES = """
    select [{{'scopeSpans': [{{'spans': list({{
        'traceId': md5('trace' || intent // 10), 'spanId': call_id[:16], 'name': 'execute_tool send_invoice', 'kind': 1,
        'startTimeUnixNano': epoch_ns(started_at)::text, 'endTimeUnixNano': (epoch_ns(started_at) + 1000)::text,
        'attributes': [
            {{'key': 'gen_ai.operation.name', 'value': {{'stringValue': 'execute_tool'}}}},
            {{'key': 'gen_ai.tool.name', 'value': {{'stringValue': tool_name}}}},
            {{'key': 'gen_ai.tool.call.id', 'value': {{'stringValue': call_id}}}},
            {{'key': 'gen_ai.tool.call.arguments', 'value': {{'stringValue': arguments}}}}
        ]
    }})}}]}}] as "resourceSpans"
    from ({calls}) group by intent // 512"""
WRITE = "import sys, duckdb; duckdb.execute(sys.argv[1])"
BARE = """
import sys, duckdb
print(duckdb.execute('''select count(*) from (
    select 1 from query_table(?) group by arguments ->> 'customer_id', arguments ->> 'invoice_id' having count(*) > 1
)''', [sys.argv[1]]).fetchall())"""


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    count = 1_000_000 if large else 1_000
    shapes = [("Parquet", "calls.parquet", 100), ("OTLP JSON", "traces.jsonl", 100)]
    if large:
        shapes += [("Parquet, every call retried", "storm.parquet", 2)]
    for number, (shape, name, every) in enumerate(shapes):
        path, is_table = folder / name, shape != "OTLP JSON"
        calls = CALLS.format(count=count, every=every)
        rows = f"select * exclude (intent) from ({calls})" if is_table else TRACES.format(calls=calls)
        # In a process of its own: a child's peak memory starts from its parent's.
        timed(sys.executable, "-c", WRITE, f"copy ({rows}) to {sql_string(path)}")
        audit = (WORKAUDIT, "effects", path, TOOL, "--json", "--warehouse", folder / f"effects-{count}-{number}.duckdb")
        if number == 0:  # The models are compiled twice for these settings: without history, and with it.
            few = f"select * exclude (intent) from ({CALLS.format(count=2, every=2)})"
            timed(sys.executable, "-c", WRITE, f"copy ({few}) to {sql_string(folder / 'few.parquet')}")
            for _ in range(2):
                timed(WORKAUDIT, "effects", "few.parquet", TOOL, exit_code=1, cwd=folder)
        ours = timed(*audit, exit_code=1)
        if (confirmed := json.loads(ours.output)["effects"]["counts"]["CONFIRMED"]) != count // every:
            raise RuntimeError(f"{shape}: {confirmed} duplicates were confirmed, not {count // every}")
        peer = timed(sys.executable, "-c", BARE, path) if is_table else None
        yield Comparison(f"effects, {count:,} calls, {shape}", ours, "bare DuckDB group-by" if peer else "", peer)
        if large and number == 0:
            more = f"select * exclude (intent) from ({CALLS.format(count=count + 1000, every=every)}) offset {count}"
            timed(sys.executable, "-c", WRITE, f"copy ({more}) to {sql_string(path)}")
            yield Comparison("effects, the next 1,000 calls", timed(*audit, exit_code=1), "", None)
        path.unlink()
