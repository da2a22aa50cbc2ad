"""Replace values with digests before they reach the warehouse."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import duckdb

from workaudit.text import sql_string


@dataclass(frozen=True)
class CallSettings:
    # Each write tool's identifying fields, as the user wrote them.
    tools: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # False where the audit that follows may name other tools or fields, and so needs a stand-in for every value.
    is_settled: bool = False
    # For calls that name none.
    source: str = "default"
    job: str = ""


def without_values(db: duckdb.DuckDBPyConnection, calls: str, settings: CallSettings) -> str:
    """A query over the query `calls`.

    The identifying fields become one digest, which is the same in every load. Any other value gets a stand-in under
    a salt that is kept nowhere.
    """

    def by_tool(cases: Mapping[str, str], kind: str) -> str:
        whens = "".join(f" when tool_name = {sql_string(tool)} then {sql}" for tool, sql in cases.items())
        return f"case when false then cast(null as {kind}){whens} end"

    db.execute(files(__package__).joinpath("values.sql").read_text())
    names = {tool: [name.rstrip("?") for name in key] for tool, key in settings.tools.items()}
    parts = {
        "calls": calls,
        "loaded_by": by_tool({tool: sql_string(f"[{', '.join(key)}]") for tool, key in settings.tools.items()}, "text"),
        "identifying": by_tool({tool: picked(key) for tool, key in names.items()}, "json[]"),
        "names": by_tool({tool: _listed(key) for tool, key in names.items()}, "text[]"),
        "is_settled": str(settings.is_settled and bool(settings.tools)),
        "source": sql_string(settings.source),
        "salt": sql_string(secrets.token_hex(16)),
        "load_id": sql_string(secrets.token_hex(8)),
    }
    template = files(__package__).joinpath("stand_ins.sql").read_text()
    return re.sub(r"\{([a-z_]+)\}", lambda name: parts[name[1]], template)


def _listed(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(sql_string, texts))}]"


def picked(names: Sequence[str]) -> str:
    """The JSON of each field. `order.id` is a path, or else a name with a dot in it."""
    flat = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    nested = [pointer.replace(".", "/") for pointer in flat]
    if nested == flat:
        return f"try(json_extract(arguments, {_listed(flat)}))"
    both = ", ".join(f"try(json_extract(arguments, {_listed(pointers)}))" for pointers in (nested, flat))
    return f"if(json_valid(arguments), [coalesce(pair[1], pair[2]) for pair in list_zip({both})], null)"
