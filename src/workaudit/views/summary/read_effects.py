"""Gather the result of the audit of effects. `--json` prints it as it is, so its keys are public."""

from dataclasses import dataclass

from workaudit.audit import effect_fields
from workaudit.views import tables, words
from workaudit.warehouse import Warehouse, raw_name
from workaudit.warehouse.base import Row

RAW_FILES = raw_name("call_files")

EFFECT_VERDICTS = (*words.EFFECT_FINDINGS, "UNVERIFIABLE", *words.KEY_FINDINGS)


@dataclass(frozen=True)
class Effects:
    # Findings of each verdict. The two lists may hold fewer.
    counts: dict[str, int]
    duplicates: list[Row]
    unstable_keys: list[Row]
    tools: list[Row]
    gate: list[Row]
    # What became of each file. Empty where the calls are a table of the user's own.
    files: list[Row]
    # Open incidents in this warehouse that the run does not answer for.
    open_elsewhere: int

    @property
    def exit_code(self) -> int:
        verdicts = {row["verdict"] for row in self.gate if row["fails_job"]}
        if verdicts.difference(words.DOUBTFUL):
            return words.FINDINGS_FOUND
        return words.UNVERIFIABLE if verdicts else words.ACCOUNTED_FOR


def read_effects(warehouse: Warehouse, limit: int) -> Effects:
    def latest(table: str, within: str) -> list[Row]:
        rows = warehouse.query(_sql(warehouse, "effects", findings=warehouse.table(table), limit=limit, within=within))
        return [{name: value for name, value in row.items() if name != "place"} for row in rows]

    counts = {row["verdict"]: row["findings"] for row in warehouse.query(_sql(warehouse, "effect_counts"))}
    files = (
        f"select path, state, row_count, call_count, enclosing_count from {warehouse.table(RAW_FILES)} order by path"
    )
    return Effects(
        {verdict: counts.get(verdict, 0) for verdict in EFFECT_VERDICTS},
        _with_values(warehouse, latest("workaudit__duplicate_effects", "reason")),
        latest("workaudit__unstable_keys", "field_name"),
        warehouse.query(warehouse.fill("select * from {workaudit__tools} order by call_count desc, tool_name")),
        warehouse.query(warehouse.fill("select * from {workaudit__effects_gate} order by 1, 2, 3, 4, 5")),
        warehouse.query(files) if warehouse.has(RAW_FILES) else [],
        counts["elsewhere"],
    )


def _with_values(warehouse: Warehouse, findings: list[Row]) -> list[Row]:
    values = effect_fields.stored(warehouse)
    return [row | {"identifying_values": values.get(effect_fields.finding_of(row))} for row in findings]


def _sql(warehouse: Warehouse, name: str, **parts: object) -> str:
    return tables.statement(warehouse, __package__, name, **parts)
