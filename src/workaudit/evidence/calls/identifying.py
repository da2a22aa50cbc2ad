"""The values of the identifying fields of some calls, read again from their files."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import duckdb

from workaudit.evidence import cells, readers
from workaudit.evidence.calls import traces
from workaudit.evidence.calls.stand_ins import picked
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.text import sql_string

MAX_VALUE_LENGTH = 200


def values_of(
    db: duckdb.DuckDBPyConnection, kinds: Mapping[Path, str], tools: Mapping[str, Sequence[str]], ids: Collection[str]
) -> dict[tuple[str | None, str, str], str]:
    """By source, tool and call: `order_id="o-1", amount=5`."""
    cells.prepare(db)
    columns = "tool_name, call_id, arguments"
    parts = []
    if tables := [path for path, kind in kinds.items() if kind == "table"]:
        rows = readers.select(db, TOOL_CALLS, tables).sql
        parts.append(f"select source, {columns} from ({rows}) where arguments_digested is not true")
    if others := [path for path, kind in kinds.items() if kind == "trace"]:
        parts.append(f"select null as source, {columns} from ({traces.select(db, dict(enumerate(others)), [])[0]})")
    wanted = f"select unnest(from_json({sql_string(json.dumps(list(ids)))}, '[\"text\"]'))"
    db.execute(f"create temporary table wanted as from ({' union all '.join(parts)}) where call_id in ({wanted})")

    values = {}
    for tool, key in tools.items():
        names = [name.rstrip("?") for name in key]
        query = f"select source, call_id, {picked(names)} from wanted where tool_name = {sql_string(tool)}"
        for source, call_id, fields in db.execute(query).fetchall():
            pairs = [f"{name}={_short(text)}" for name, text in zip(names, fields or (), strict=False) if text]
            if pairs:
                values[source, tool, call_id] = ", ".join(pairs)
    return values


def _short(text: str) -> str:
    return text if len(text) <= MAX_VALUE_LENGTH else text[:MAX_VALUE_LENGTH] + "..."
