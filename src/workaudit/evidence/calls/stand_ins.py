"""Replace values with digests before they reach the warehouse."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import duckdb

from workaudit.evidence.calls.project_macros import Macros
from workaudit.text import sql_string

_PART = re.compile(r"\{([a-z_]+)\}")
_SQL = [files(__package__).joinpath(f"{name}.sql").read_text() for name in ("values", "in_hand", "stand_ins")]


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
    """A query over the query `calls`. It also makes the macro `values_in_hand`, which lasts as long as the connection.

    The identifying fields become one digest, which is the same in every load. Any other value gets a stand-in under
    a salt that is kept nowhere.
    """

    def by_tool(sql_of: Callable[[Sequence[str]], str], kind: str) -> str:
        whens = (f" when tool_name = {sql_string(tool)} then {sql_of(key)}" for tool, key in settings.tools.items())
        return f"case when false then cast(null as {kind}){''.join(whens)} end"

    project, salt = Macros(), secrets.token_hex(16)
    is_settled = settings.is_settled and bool(settings.tools)
    # Where the intents are final, stand-ins need only say which values differ, and not how nearly.
    bare_stand_in = f"{project.value_kind('leaf[2]')} || ':' || {project.digest('leaf[2]', salt)}"
    parts = {
        "calls": f"select * replace ({project.named_tool('tool_name', settings.tools)} as tool_name) from ({calls})",
        "loaded_by": by_tool(lambda key: sql_string(f"[{', '.join(key)}]"), "text"),
        "identifying": by_tool(lambda key: _picked(_names(key)), "json[]"),
        "names": by_tool(lambda key: _listed(_names(key)), "text[]"),
        "is_given_twice": by_tool(lambda key: _is_given_twice(_names(key)), "boolean"),
        "is_redacted": project.is_redacted("exact", r"[\x1d-\x1f]"),
        "is_settled": str(is_settled),
        "source": sql_string(settings.source),
        "unspaced": project.unspaced("value"),
        "folded": project.folded("value"),
        "leaves": project.duckdb_leaves("json", "''", 2, ""),
        "all_leaves": project.duckdb_leaves("json", None, 1, salt),
        "stand_in": bare_stand_in if is_settled else project.stand_in("leaf[2]", salt),
        "is_object": project.is_json_object("arguments"),
        "opaque_key": project.opaque_key("any_key"),
        "alike_key": project.alike_key("any_key"),
        "load_id": sql_string(secrets.token_hex(8)),
    }
    macros, in_hand, query = (_PART.sub(lambda name: parts[name[1]], sql) for sql in _SQL)
    db.execute(macros + in_hand)
    return query


def _names(key: Sequence[str]) -> list[str]:
    return [name.rstrip("?") for name in key]


def _listed(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(sql_string, texts))}]"


def _pointer(*steps: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def _is_given_twice(names: Sequence[str]) -> str:
    """Whether an object on the way to one of these fields has the next name twice. json_extract takes the first."""
    paths = [path for name in names for path in ([name], name.split("."))]
    steps = dict.fromkeys(
        (f"json_keys(arguments, {sql_string(_pointer(*path[:depth]))})" if depth else "outer_names", step)
        for path in paths
        for depth, step in enumerate(path)
    )
    return " or ".join(f"stands_twice({sql_string(step)}, {given})" for given, step in steps)


def _picked(names: Sequence[str]) -> str:
    """The JSON of each field. `order.id` is a path, or else a name with a dot in it."""
    flat = [_pointer(name) for name in names]
    nested = [pointer.replace(".", "/") for pointer in flat]
    if nested == flat:
        return f"try(json_extract(arguments, {_listed(flat)}))"
    both = ", ".join(f"try(json_extract(arguments, {_listed(pointers)}))" for pointers in (nested, flat))
    return f"if(json_valid(arguments), [coalesce(pair[1], pair[2]) for pair in list_zip({both})], null)"
