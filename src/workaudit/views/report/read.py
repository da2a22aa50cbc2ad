"""Gather what the page shows. Each list is bounded, and comes with the total that it was cut from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from operator import itemgetter

from workaudit.views import tables, words
from workaudit.views.incidents import Filter, IncidentCopy
from workaudit.views.report import charts
from workaudit.views.report.effects import EffectsPart, read_effects
from workaudit.views.report.kinds import Kind, read_kinds
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

MAX_SOURCES = 200
MAX_CHARTED_SOURCES = 50
MAX_BARS = 60
MAX_NAMESPACES = 25
MAX_NAMED_IDS = 50
# More than these are not copied anew at every cycle while no count changes.
MANY_INCIDENTS = 10_000


@dataclass
class Report:
    read_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    # Every row of workaudit__source_status, worst first.
    sources: list[Row] = field(default_factory=list)
    gate: list[Row] = field(default_factory=list)
    incidents: IncidentCopy | None = None
    checks: list[Row] = field(default_factory=list)
    fault_groups: list[list[Row]] = field(default_factory=list)
    # None where no tool calls were audited.
    effects: EffectsPart | None = None

    @property
    def shown_sources(self) -> list[Row]:
        return self.sources[:MAX_SOURCES]

    @cached_property
    def kinds(self) -> list[Kind]:
        return read_kinds(self.incidents, Filter(), self.sources) if self.incidents else []


def read_report(
    warehouse: Warehouse, losses: list[Row] | None = None, recent: Report | None = None, statuses: Sequence[Row] = ()
) -> Report:
    """A caller may give what read_losses and read_statuses gave, and a report whose incidents may still do."""
    report = Report(effects=read_effects(warehouse), gate=tables.whole(warehouse, "workaudit__gate"))
    if report.effects is None or warehouse.has("workaudit__snapshots"):
        warehouse.require(tables.STATUS)
        report.sources = _sources(statuses or read_statuses(warehouse), report.gate)
        _add_details(warehouse, report.shown_sources, read_losses(warehouse) if losses is None else losses)
        if warehouse.has(tables.CHECKS):
            report.checks = _query(warehouse, "checks")
            kind = ("source", "fault", "expectation", "column_name", "description")
            report.fault_groups = list(tables.grouped(_query(warehouse, "faults", limit=MAX_NAMED_IDS), *kind).values())
    is_large = sum(row["open_incidents"] + row["acknowledged_incidents"] for row in report.sources) > MANY_INCIDENTS
    if recent and is_large and report.effects is None and _counts(recent) == _counts(report):
        report.incidents = recent.incidents
    elif report.sources or warehouse.has(tables.EFFECT_INCIDENTS):
        report.incidents = IncidentCopy(warehouse, report.sources)
    return report


def _counts(report: Report) -> set[tuple[object, ...]]:
    of_source = itemgetter("source", "open_incidents", "pending_incidents", "acknowledged_incidents")
    return {
        *map(of_source, report.sources),
        *map(itemgetter("source", "reason", "occurrences", "first_ids"), report.gate),
    }


def read_losses(warehouse: Warehouse) -> list[Row]:
    """The one query of the page that reads every id in history."""
    days = _query(warehouse, "losses", limit=charts.DAYS) if warehouse.has("workaudit__daily") else []
    return [day | {"read_at": datetime.now(UTC)} for day in days]


def _query(warehouse: Warehouse, name: str, **parts: object) -> list[Row]:
    return warehouse.query(tables.statement(warehouse, __package__, f"sql/{name}", **parts))


def read_statuses(warehouse: Warehouse) -> list[Row]:
    counts = ", ".join(f"snapshots.{name.lower()}_count" for name in (*words.BUCKETS, *words.FINDINGS))
    return _query(warehouse, "sources", counts=counts)


def _sources(statuses: Sequence[Row], gate: list[Row]) -> list[Row]:
    sources = sorted(map(dict, statuses), key=words.urgency)
    raised = tables.grouped(gate, "source")
    for source in sources:
        steps = {row["reason"]: row["next_step"] for row in (source, *raised[source["source"]])}
        source["doubts"] = [(reason, detail, steps.get(reason)) for reason, detail in words.doubts(source)]
    return sources


def _may_have_namespaces(warehouse: Warehouse) -> bool:
    """The page lists no lone namespace, and this takes a tenth of the time of asking for the list."""
    several = "select 1 from {hist_workaudit__namespaces} having min(namespace) <> max(namespace)"
    return not warehouse.has("hist_workaudit__namespaces") or bool(warehouse.query(warehouse.fill(several)))


def _add_details(warehouse: Warehouse, sources: list[Row], losses: list[Row]) -> None:
    if not sources:
        return
    charted = sources[:MAX_CHARTED_SOURCES]
    # History that was only upgraded, and not audited since, has the counts without the ids.
    needs_attention = any(row["attention_count"] for row in sources) and warehouse.has("workaudit__verdicts")
    series, days, namespaces, attention = (
        tables.grouped(rows, "source")
        for rows in (
            _query(warehouse, "series", sources=tables.listed(warehouse, charted, "source"), bars=MAX_BARS),
            losses,
            _query(warehouse, "namespaces", limit=MAX_NAMESPACES) if _may_have_namespaces(warehouse) else [],
            _query(warehouse, "attention", limit=MAX_NAMED_IDS) if needs_attention else [],
        )
    )
    for ordinal, row in enumerate(sources):
        name = row["source"]
        row["charts"] = list(charts.charts(series[name], days[name])) if ordinal < len(charted) else None
        row["namespaces"], row["attention"] = namespaces[name], tables.grouped(attention[name], "attention")
