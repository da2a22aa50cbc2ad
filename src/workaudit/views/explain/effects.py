"""An incident of the audit of effects. `--json` prints it as it is, so its keys are public."""

from collections.abc import Iterator
from dataclasses import dataclass

from workaudit.audit import effect_fields
from workaudit.text import printable, utc
from workaudit.views import tables, words
from workaudit.views.summary.style import paragraph, styled
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row


@dataclass(frozen=True)
class EffectExplanation:
    work_id: str
    effect_incidents: list[Row]
    format_version: int = 1


def read_effect(
    warehouse: Warehouse, work_id: str, namespace: str | None, source: str | None
) -> EffectExplanation | None:
    if not warehouse.has(tables.EFFECT_INCIDENTS):
        return None
    named = {"work_id": work_id, "namespace": namespace, "source": source}
    of_id = " and ".join(f"{name} = {warehouse.literal(value)}" for name, value in named.items() if value is not None)
    rows = warehouse.query(f"select * from {warehouse.table(tables.EFFECT_INCIDENTS)} where {of_id} order by opened_at")
    values = effect_fields.stored(warehouse)
    for row in rows:
        row["identifying_values"] = values.get((row["source"], row["task"], row["work_id"]))
    return EffectExplanation(work_id, rows) if rows else None


def effect_as_text(explanation: EffectExplanation) -> str:
    return "\n\n".join("\n".join(_lines(incident)) for incident in explanation.effect_incidents)


def _lines(incident: Row) -> Iterator[str]:
    title = f"{incident['work_id']}  (source {incident['source']}, tool {incident['task']})"
    yield f"{styled(incident['verdict'])}  {printable(title)}"
    yield from paragraph(f"{incident['reason']}: {incident['detail']}")
    if incident["identifying_values"]:
        yield printable(f"  The action: {incident['identifying_values']}")
    elif incident["verdict"] != "UNVERIFIABLE":
        yield "  No value is stored. `workaudit effects` prints them, and stores them with --show-fields."
    yield f"  The incident opened at {utc(incident['opened_at'].replace(microsecond=0))}, and is {incident['state']}."
    if decided := words.decision(incident):
        yield from paragraph(f"It was {decided}")
    if incident["state"] != "closed":
        yield ""
        yield from paragraph(f"Next: {incident['next_step']}")
