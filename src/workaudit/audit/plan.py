"""The project's SQL as dbt compiled it, kept for as long as the release, the config and the inputs' columns last."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from workaudit.packaged import PROJECT_DIR
from workaudit.warehouse import Warehouse, raw_name

Tables = Mapping[str, Mapping[str, str]]
# Stands on both sides of a table's name, since a plan serves any schema. No engine takes it in SQL.
MARK = "\0"
STATEMENTS = "workaudit_statements"
_OF_ONE_SOURCE = re.compile(r"workaudit_raw__\w+_[0-9a-f]{10}")
_NEVER_READ = {raw_name("views"), raw_name("trims")}
# These name the user's own tables, whose columns could change unseen.
_NAMING_TABLES = ("snapshots", "accepted", "queued", "leased", "terminal", "acknowledgements", "tool_calls")


class Model(msgspec.Struct, frozen=True):
    name: str
    materialized: str
    sql: str
    header: str
    gains_columns: bool


class Plan(msgspec.Struct, frozen=True):
    models: list[Model]
    # From analyses/workaudit_statements.sql. An audit of tool calls alone has none of these.
    format_version: int = 0
    create: list[str] = []
    sweep: list[str] = []
    trim: list[str] = []


def plan_for(
    warehouse: Warehouse,
    variables: Mapping[str, Any],
    selection: str,
    depends_on: Tables,
    on_compile: Callable[[], None] = lambda: None,
    *,
    anew: bool = False,
) -> Plan:
    facts = [release(), warehouse.engine, variables, selection, depends_on]
    key = hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()
    path = platformdirs.user_cache_path("workaudit") / f"{key}.plan"
    names_tables = any(variables.get(f"workaudit_{name}") not in (None, "loaded") for name in _NAMING_TABLES)
    if not anew and not names_tables and (kept := _read(path)):
        return kept
    on_compile()
    plan = _compiled(warehouse, variables, selection)
    with suppress(OSError):  # It only saves time.
        _write(path, plan)
    return plan


def inputs_among(tables: Tables, variables: Mapping[str, Any]) -> Tables:
    """The tables whose columns, or whose absence, the compiled SQL can depend on."""
    stated = json.dumps(variables, default=str)
    return {
        name: columns
        for name, columns in sorted(tables.items())
        if name in ("hist_workaudit__calls", "hist_workaudit__effects")
        or name.endswith("__before_prune")
        or (
            name.startswith(raw_name(""))
            and name not in _NEVER_READ
            and (name in stated or not _OF_ONE_SOURCE.fullmatch(name))
        )
    }


def _compiled(warehouse: Warehouse, variables: Mapping[str, Any], selection: str) -> Plan:
    from workaudit.audit import project

    nodes = project.compile_nodes(warehouse, variables, f"--select={selection}", "--indirect-selection=empty")
    models, statements = [], {}
    for node in nodes:
        if node.name == STATEMENTS:
            statements = json.loads(node.compiled_code)
        elif node.resource_type == "model" and node.config.materialized != "ephemeral":
            gains_columns = node.config.on_schema_change == "append_new_columns"
            header = (node.config.get("sql_header") or "").strip()
            models.append(Model(node.name, node.config.materialized, node.compiled_code, header, gains_columns))

    schema = re.escape(nodes[0].schema)
    ours = re.compile(rf'(?:"{re.escape(nodes[0].database or "")}"\."{schema}"|\b{schema})\.("?)(\w*workaudit\w+)\1')

    def marked(sql: str) -> str:
        return ours.sub(rf"{MARK}\2{MARK}", sql.replace(MARK, ""))

    lists = {name: list(map(marked, sqls)) for name, sqls in statements.items() if isinstance(sqls, list)}
    return Plan([msgspec.structs.replace(model, sql=marked(model.sql)) for model in models], **statements | lists)


def _read(path: Path) -> Plan | None:
    with suppress(OSError, msgspec.DecodeError):
        digest, _, body = path.read_bytes().partition(b"\n")
        if digest.decode(errors="replace") == hashlib.sha256(body).hexdigest():
            return msgspec.json.decode(body, type=Plan)
    return None


def _write(path: Path, plan: Plan) -> None:
    body = msgspec.json.encode(plan)
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_suffix(f".{os.getpid()}")).write_bytes(
        hashlib.sha256(body).hexdigest().encode() + b"\n" + body
    )
    partial.replace(path)


@functools.cache
def release() -> str:
    """A digest of the dbt project."""
    files = [path for folder in ("analyses", "macros", "models") for path in (PROJECT_DIR / folder).rglob("*.*")]
    files += [PROJECT_DIR / "dbt_project.yml", Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
