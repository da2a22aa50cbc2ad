"""Run the compiled models in order, without dbt. The logic is in them, and this only stores their rows."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

import duckdb

from workaudit.audit.plan import MARK, STATEMENTS, Model, Plan, Tables, inputs_among, plan_for
from workaudit.errors import WorkauditError
from workaudit.warehouse import Warehouse, raw_name

EVERYTHING = f"resource_type:model {STATEMENTS}"
_SNAPSHOTS, _SHAPE = "hist_workaudit__snapshots", "int_workaudit__shape"
# Stored before the rest, so that the next audit knows what this one saw if it dies.
_INTENT = "hist_workaudit__reads"
_DECISIONS = {
    **dict.fromkeys(("source", "namespace", "work_id", "verdict", "acknowledged_by", "reason"), "varchar"),
    **dict.fromkeys(("acknowledged_at", "expires_at", "resolved_at", "resolved_through"), "timestamptz"),
}


def audit(
    warehouse: Warehouse,
    variables: Mapping[str, Any],
    on_step: Callable[[str], None],
    steps: Mapping[str, str],
    selection: str = EVERYTHING,
) -> None:
    """`steps` has what to tell `on_step` as some of the models begin."""
    tables = _with_decisions(warehouse)
    compiling = partial(on_step, "Compiling the models, once for this config")
    find_plan = partial(plan_for, warehouse, variables, selection, inputs_among(tables, variables), compiling)
    plan = find_plan()
    if plan.format_version and _SNAPSHOTS in tables and _stored_format(warehouse) not in (None, plan.format_version):
        plan = find_plan(anew=True)

    run = _Run(warehouse, plan, tables)
    models = run.models_to_build()
    intent = next((at + 1 for at, model in enumerate(models) if model.name == _INTENT), 0)
    with warehouse.transaction():
        run.statements(plan.create if run.lacks_history() else ())
        for model in models[:intent]:
            run.build(model, on_step, steps)
    # DuckDB scans a table on one thread until it is committed, and the large ones are among these.
    stored = max((at + 1 for at, model in enumerate(models) if model.name.startswith("int_")), default=0)
    for model in models[intent:stored]:
        with warehouse.transaction():
            run.build(model, on_step, steps)
    with warehouse.transaction():
        for model in models[max(intent, stored) :]:
            run.build(model, on_step, steps)
        run.statements(plan.sweep if _SNAPSHOTS in tables else ())
        if plan.format_version:
            warehouse.keep_scratch()
    run.note_views()


def trim(warehouse: Warehouse) -> None:
    """Forget the spans that workaudit_raw__trims states."""
    listing = {name: {"": ""} for name in ("int_workaudit__ids", "int_workaudit__timeline") if warehouse.has(name)}
    plan = plan_for(warehouse, {}, STATEMENTS, listing)
    with warehouse.transaction():
        _Run(warehouse, plan, {}).statements(plan.trim)


class _Run:
    def __init__(self, warehouse: Warehouse, plan: Plan, tables: Tables) -> None:
        self._warehouse, self._plan, self._tables = warehouse, plan, tables
        self._scratch = {model.name for model in plan.models if _is_scratch(model)}
        self._views = [model for model in plan.models if model.materialized == "view"]
        self._digest = hashlib.sha256("".join(view.sql for view in self._views).encode()).hexdigest()
        self._are_views_current = not self._views or self._has_views()

    def lacks_history(self) -> bool:
        return any(name not in self._tables for sql in self._plan.create for name in sql.split(MARK)[1::2])

    def models_to_build(self) -> list[Model]:
        return [model for model in self._plan.models if not (self._are_views_current and model in self._views)]

    def note_views(self) -> None:
        if not self._are_views_current:
            self._warehouse.create("table", raw_name("views"), f"select '{self._digest}' as digest")

    def statements(self, sqls: Iterable[str]) -> None:
        for sql in sqls:
            self._warehouse.fetch(self._named(sql))

    def build(self, model: Model, on_step: Callable[[str], None], steps: Mapping[str, str]) -> None:
        if model.name in steps:
            on_step(steps[model.name])
        warehouse, sql = self._warehouse, self._named(model.sql)
        try:
            if model.materialized == "view":
                warehouse.create("view", model.name, sql)
            elif model.materialized == "table" or (model.gains_columns and model.name not in self._tables):
                warehouse.create("scratch" if _is_scratch(model) else "table", model.name, sql, model.header)
            else:
                listed = f"({', '.join(self._fitted(model, sql))})" if model.gains_columns else ""
                table = warehouse.table(model.name)
                warehouse.fetch(f"{model.header}\ninsert into {table} {listed} select * from (\n{sql}\n) as added")
        except (duckdb.Error, WorkauditError) as error:
            raise WorkauditError(f"{model.name}: {error}") from error

    def _fitted(self, model: Model, sql: str) -> Collection[str]:
        """The query's columns. The table gains those that an earlier release did not have."""
        warehouse = self._warehouse
        warehouse.create("table", _SHAPE, f"select * from (\n{sql}\n) as shape where false", model.header)
        columns = warehouse.columns()[_SHAPE]
        warehouse.fetch(f"drop table {warehouse.table(_SHAPE)}")
        for name in (name for name in columns if name not in self._tables[model.name]):
            warehouse.fetch(f"alter table {warehouse.table(model.name)} add column {name} {columns[name]}")
        return columns

    def _named(self, sql: str) -> str:
        parts, warehouse = sql.split(MARK), self._warehouse
        parts[1::2] = [
            warehouse.scratch(name) if name in self._scratch else warehouse.table(name) for name in parts[1::2]
        ]
        return "".join(parts)

    def _has_views(self) -> bool:
        """They depend only on the release, so they are made once and not at every audit."""
        made_by = f"select digest from {self._warehouse.table(raw_name('views'))}"
        names = {raw_name("views"), *(view.name for view in self._views)}
        return names <= self._tables.keys() and self._warehouse.query(made_by) == [{"digest": self._digest}]


def _is_scratch(model: Model) -> bool:
    return model.name.startswith("int_")


def _with_decisions(warehouse: Warehouse) -> Tables:
    """The warehouse's tables. That of decisions is made whole first, so that the first decision compiles nothing."""
    tables, name = warehouse.columns(), raw_name("acknowledgements")
    if _DECISIONS.keys() <= tables.get(name, {}).keys():
        return tables
    nothing = ", ".join(f"cast(null as {kind}) as {column}" for column, kind in _DECISIONS.items())
    warehouse.append(name, f"select {nothing} limit 0")
    return warehouse.columns()


def _stored_format(warehouse: Warehouse) -> int | None:
    [(version,)] = warehouse.fetch(f"select max(format_version) from {warehouse.table(_SNAPSHOTS)}")[1]
    return None if version is None else int(version)
