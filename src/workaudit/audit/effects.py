"""The part of an audit that is about tool calls."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workaudit.audit import runner
from workaudit.errors import EvidenceError
from workaudit.evidence.calls import files
from workaudit.evidence.calls.load import drop_calls, drop_gate, load_calls
from workaudit.evidence.calls.stand_ins import CallSettings
from workaudit.evidence.load import Loaded
from workaudit.evidence.snapshots import undated
from workaudit.warehouse import Location, Warehouse, open_warehouse

STEPS = {
    "int_workaudit__calls": "Finding the intent of each tool call",
    "int_workaudit__effect_findings": "Looking for repeated effects",
}
_TOOLS, _INCIDENTS = "workaudit__tools", "workaudit__effect_incidents"
_LOADED_CALLS = {"workaudit_tool_calls": "loaded"}


@contextmanager
def effects_audited(
    location: Location, paths: Sequence[Path], source: str, variables: Mapping[str, Any], on_step: Callable[[str], None]
) -> Iterator[tuple[Warehouse, list[EvidenceError]]]:
    """Audit tool calls alone. Yield the warehouse still locked, and an error for each file that was left out."""
    found = files.at(paths)
    folder = os.path.commonpath([path.resolve() if path.is_dir() else path.resolve().parent for path in paths])
    settings = settings_of(Path(folder), variables)
    on_step("Reading the tool calls")
    with open_warehouse(location) as warehouse:
        problems = load_calls(warehouse, found, replace(settings, source=source), needs_one=True)
        runner.audit(warehouse, {**variables, **_LOADED_CALLS}, on_step, STEPS, "tag:workaudit_effects")
        yield warehouse, problems


def before_build(
    warehouse: Warehouse, folder: Path, loaded: Loaded, variables: Mapping[str, Any]
) -> tuple[Loaded, Mapping[str, Any]]:
    """Load the calls beside the ledgers. The audit covers effects if any are there, asked for, or still open."""
    found, settings = files.in_evidence(loaded.walk), settings_of(folder, variables)
    if variables.get("workaudit_tool_calls") not in (None, "loaded"):
        drop_calls(warehouse)
        drop_gate(warehouse)
        return replace(loaded, has_calls=True), variables
    if found or ("workaudit_tool_calls" not in variables and (settings.tools or _is_open(warehouse, settings.job))):
        loaded = replace(loaded, problems=[*loaded.problems, *load_calls(warehouse, found, settings)])
    elif not variables.get("workaudit_tool_calls"):
        return loaded, variables
    return replace(loaded, has_calls=True), {**variables, **_LOADED_CALLS}


def before_users_build(warehouse: Warehouse, folder: Path, loaded: Loaded) -> Loaded:
    """The user's own dbt run comes next, and must not take an earlier load's calls for these."""
    if not (found := files.in_evidence(loaded.walk)):
        drop_calls(warehouse)
        return loaded
    # Its vars are not known here. They are most likely those of the project, or else of the last run.
    tools = warehouse.query(f"select * from {warehouse.table(_TOOLS)}") if warehouse.has(_TOOLS) else []
    named = {row["tool_name"]: key.split(", ") for row in tools if (key := row["identifying_fields"])}
    fields = {**named, **settings_of(folder, _vars_of_the_users_project()).tools}
    problems = load_calls(warehouse, found, CallSettings(fields, job=str(undated(folder))))
    return replace(loaded, problems=[*loaded.problems, *problems], has_calls=True)


def settings_of(folder: Path, variables: Mapping[str, Any]) -> CallSettings:
    """The models check workaudit_write_tools, and refuse what is passed over here."""
    stated = variables.get("workaudit_write_tools")
    keys = {
        str(name): rules.get("key") if isinstance(rules, dict) else rules
        for name, rules in (stated.items() if isinstance(stated, dict) else ())
    }
    tools = {name: list(map(str, key)) for name, key in keys.items() if key and isinstance(key, list)}
    return CallSettings(tools, is_settled=True, job=str(undated(folder)))


def _vars_of_the_users_project() -> Mapping[str, Any]:
    """That which dbt would find from here. A fault in it is for dbt to report."""
    import yaml

    start = Path(os.environ.get("DBT_PROJECT_DIR", "")).resolve()
    for path in (folder / "dbt_project.yml" for folder in (start, *start.parents)):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
            stated = yaml.safe_load(path.read_bytes())["vars"]
            return {**stated, **stated.get("workaudit", {})}
    return {}


def _is_open(warehouse: Warehouse, job: str) -> bool:
    is_open = f"(state = 'open' or acknowledged_until < current_timestamp) and job = {warehouse.literal(job)}"
    return warehouse.has(_INCIDENTS) and bool(
        warehouse.query(f"select 1 from {warehouse.table(_INCIDENTS)} where {is_open} limit 1")
    )
