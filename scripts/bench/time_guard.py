"""The guard beside exactly-once and justonce, with every commit synced to disk by all three, and its proxy."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import exactly_once
import justonce
from justonce.stores.postgres import PostgresStore
from justonce.stores.sqlite import SqliteStore

import local_servers
from bench.measure import WORKAUDIT, Comparison, Timing, timed
from workaudit import Guard

Tool = Callable[..., Any]
OURS = "workaudit"
ROUNDS = 20
# It does next to nothing, so that the difference that the proxy makes is all there is to see.
BARE_SERVER = """
import json, sys
schema = {"type": "object", "properties": {"invoice_id": {"type": "string"}, "amount": {"type": "integer"}}}
tools = {"tools": [{"name": name, "inputSchema": schema} for name in ("charge", "look_up")]}
for request in map(json.loads, sys.stdin):
    result = tools if request["method"] == "tools/list" else {"content": [{"type": "text", "text": "done"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def charge(customer_id: int, invoice_id: str, amount: int, lines: list[Any] | None) -> dict[str, Any]:
    return {"receipt": f"r-{invoice_id}", "amount": amount, "lines": lines}


async def charge_async(customer_id: int, invoice_id: str, amount: int, lines: list[Any] | None) -> Any:
    return charge(customer_id, invoice_id, amount, lines)


def business_key(customer_id: int, invoice_id: str, *_: object) -> str:
    return f"charge:{customer_id}:{invoice_id}"


def guarded_tools(place: Path | str, closer: ExitStack) -> tuple[dict[str, Tool], dict[str, Tool]]:
    """The same tool under each library, sync and async. `place` is a folder or a Postgres URL."""
    once_store: Any
    just_store: Any
    if isinstance(place, Path):
        guard = Guard(place / "guard.db")
        once_store = exactly_once.Store.sqlite(str(place / "exactly_once.db"))
        # Its default, NORMAL, can lose a claim in a power cut, and it has no option for this.
        once_store._conn.execute("pragma synchronous = full")
        just_store = closer.enter_context(closing(SqliteStore(place / "justonce.db")))
    else:
        guard, once_store, just_store = Guard(place), exactly_once.Store.postgres(place), PostgresStore(place)
    closer.callback(guard.close)
    closer.callback(once_store.close)
    ours = guard.idempotent(key=["customer_id", "invoice_id"])
    once: Any = exactly_once.once(once_store, key=business_key)
    # Without this it replays a charge of 500 to a call for 900. The other two always compare.
    checked: Any = exactly_once.once(
        once_store, key=business_key, fingerprint=lambda *every: every, namespace="checked"
    )
    just = justonce.idempotent(key=business_key, engine=justonce.Idempotent(just_store))
    return (
        {
            OURS: ours(charge),
            "exactly-once": once(charge),
            "exactly-once, comparing arguments": checked(charge),
            "justonce": just(charge),
        },
        {OURS: ours(charge_async), "exactly-once": once(charge_async)},
    )


def seconds_each(tool: Tool, calls: list[tuple[Any, ...]], loop: asyncio.Runner | None) -> float:
    async def await_all() -> None:
        for call in calls:
            await tool(*call)

    started = time.perf_counter()
    if loop:
        loop.run(await_all())
    else:
        for call in calls:
            tool(*call)
    return (time.perf_counter() - started) / len(calls)


def race(
    work: str, tools: dict[str, Tool], calls: int, lines: list[Any] | None, loop: asyncio.Runner | None = None
) -> Iterator[Comparison]:
    """The median over rounds in which the libraries take turns, so that a slow spell hits them alike."""
    rounds = [[(4217, f"{work}-{turn}-{n}", 500, lines) for n in range(calls // ROUNDS)] for turn in range(ROUNDS)]
    for phase in ("first call", "replay"):
        seconds: dict[str, list[float]] = {name: [] for name in tools}
        for batch in rounds:
            for name, tool in tools.items():
                seconds[name].append(seconds_each(tool, batch, loop))
        median = {name: Timing(statistics.median(each)) for name, each in seconds.items()}
        ours = median.pop(OURS)
        for name, peer in median.items():
            yield Comparison(f"guard, {work}, {phase}", ours, name, peer)


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    lines = [{"sku": f"sku-{n}", "quantity": n, "price": n + 0.25} for n in range(100)] if large else None
    size = "100 order lines" if large else "3 arguments"
    with local_servers.postgres() as port, ExitStack() as closer:
        # justonce connects to Postgres anew for each statement, so that store gets fewer calls.
        stores: list[tuple[str, Path | str, int]] = [
            ("SQLite", folder, 2000 if large else 10_000),
            ("Postgres", f"postgresql://postgres@127.0.0.1:{port}/postgres", 400),
        ]
        for store, place, calls in stores:
            sync_tools, async_tools = guarded_tools(place, closer)
            yield from race(f"{store}, {size}", sync_tools, calls, lines)
            if not large:
                loop = closer.enter_context(asyncio.Runner())
                yield from race(f"{store}, async, {size}", async_tools, calls // 2, lines, loop)
    if not large:
        yield from proxy(folder)
    yield from commands(folder, 100_000 if large else 1000)


def proxy(folder: Path) -> Iterator[Comparison]:
    def tool_of(name: str, *command: str) -> Tool:
        process = closer.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

        def tool(customer_id: int, invoice_id: str, amount: int, lines: None) -> None:
            assert process.stdin
            assert process.stdout
            params = {"name": name, "arguments": {"invoice_id": invoice_id, "amount": amount}}
            request = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": "tools/call", "params": params}
            process.stdin.write(f"{json.dumps(request)}\n".encode())
            process.stdin.flush()
            assert b'"done"' in process.stdout.readline()

        tool(0, "warm-up", 0, None)
        return tool

    server = (sys.executable, "-c", BARE_SERVER)
    through = (WORKAUDIT, "guard", "proxy", str(folder / "proxy.db"), "--tool", "charge=invoice_id", "--", *server)
    with ExitStack() as closer:
        tools: dict[str, Tool] = {
            OURS: tool_of("charge", *through),
            "the server alone": tool_of("charge", *server),
            "a tool that is not guarded": tool_of("look_up", *through),
            "the decorator": closer.enter_context(Guard(folder / "beside.db")).idempotent(key=["invoice_id"])(charge),
        }
        yield from race("through the proxy", tools, 2000, None)


def commands(folder: Path, calls: int) -> Iterator[Comparison]:
    store = folder / "commands.db"
    with Guard(store) as guard:
        tool = guard.idempotent(key=["customer_id", "invoice_id"])(charge)
        for n in range(calls):
            tool(4217, f"inv-{n}", 500, None)
    for name, options in {
        "collect guard": ("--out", str(folder / "evidence")),
        "guard list": (),
        "guard prune": ("--older-than", "0.000001s"),
    }.items():
        yield Comparison(f"{name}, {calls:,} calls", timed(WORKAUDIT, *name.split(), store, *options))
