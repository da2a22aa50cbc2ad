"""What the page shows of the audit of effects."""

from dataclasses import dataclass

from workaudit.audit import effect_fields
from workaudit.views import tables
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

MAX_OF_A_VERDICT = 50


@dataclass(frozen=True)
class EffectsPart:
    duplicates: list[Row]
    unstable_keys: list[Row]
    tools: list[Row]
    # None where calls were loaded and their audit did not finish.
    gate: list[Row] | None
    values: dict[effect_fields.Finding, str]

    def notes(self, incident: Row) -> list[str]:
        """Which action an incident is about, as far as that is stored."""
        key = incident["source"], incident["namespace"], incident["work_id"]
        finding = next((row for row in self.duplicates if effect_fields.finding_of(row) == key), {})
        named = {"scope": finding.get("scope"), "receipts": finding.get("receipt_ids")}
        return list(filter(None, [self.values.get(key), *(f"{name} {text}" for name, text in named.items() if text)]))

    @property
    def judged_count(self) -> int:
        return sum(tool["judged_count"] for tool in self.tools)

    @property
    def keyed_count(self) -> int:
        return sum(int(tool.get("keyed_count") or 0) for tool in self.tools)


def read_effects(warehouse: Warehouse) -> EffectsPart | None:
    """None where no tool calls were audited."""

    def first(name: str) -> list[Row]:
        parts = {"table": warehouse.table(name), "limit": MAX_OF_A_VERDICT}
        return warehouse.query(tables.statement(warehouse, __package__, "sql/effects", **parts))

    if not all(
        warehouse.has(name) for name in tables.OF_EFFECTS if name not in (tables.EFFECTS_GATE, tables.EFFECT_INCIDENTS)
    ):
        return None
    gate = tables.whole(warehouse, tables.EFFECTS_GATE) if warehouse.has(tables.EFFECTS_GATE) else None
    tools = tables.whole(warehouse, tables.TOOLS)
    duplicates, keys = first(tables.DUPLICATE_EFFECTS), first(tables.UNSTABLE_KEYS)
    return EffectsPart(duplicates, keys, tools, gate, effect_fields.stored(warehouse))
