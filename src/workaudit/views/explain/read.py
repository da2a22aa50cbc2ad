"""Gather an id's story in each source and namespace. `--json` prints it as it is, so its keys are public."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from workaudit.errors import WorkauditError
from workaudit.views import tables, words
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

MAX_PLACES = 50
MAX_PARENTS = 10
_PLACE = ("source", "namespace")


class UnknownIdError(WorkauditError):
    pass


@dataclass(frozen=True)
class Place:
    """The id in one source and namespace."""

    source: str
    namespace: str
    # In the source's newest snapshot. The verdict is null where only findings were kept, and this was none.
    now: Row
    last_finding: Row | None
    history: list[Row]
    deliverable_faults: list[Row]
    source_status: Row
    incidents: list[Row]
    # The work that asked for it, then the work that asked for that.
    parents: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    work_id: str
    places: list[Place]
    places_left_out: int
    format_version: int = 1


def read_explanation(warehouse: Warehouse, work_id: str, namespace: str | None, source: str | None) -> Explanation:
    if not warehouse.has(tables.EFFECT_INCIDENTS):
        warehouse.require("workaudit__findings")
    named = {"work_id": work_id, "namespace": namespace, "source": source}
    of_id = " and ".join(f"{name} = {warehouse.literal(value)}" for name, value in named.items() if value is not None)
    verdicts, findings, incidents = (
        warehouse.query(f"select * from {warehouse.table(name)} where {of_id}") if warehouse.has(name) else []
        for name in ("workaudit__verdicts", "workaudit__findings", tables.INCIDENTS)
    )
    faults = []
    if warehouse.has(tables.FAULTS):
        faults = warehouse.query(f"""
            select faults.*, snapshots.cutoff_at
            from (select * from {warehouse.table(tables.FAULTS)} where {of_id}) as faults
            left join (
                select source, snapshot_id, max(cutoff_at) as cutoff_at from {warehouse.table("workaudit__snapshots")}
                group by source, snapshot_id
            ) as snapshots using (source, snapshot_id)
            order by expectation, column_name""")

    places = []
    if sightings := verdicts + findings + faults:
        first = min((row["cutoff_at"] for row in sightings if row["cutoff_at"]), default=None)
        since = f"cutoff_at >= {warehouse.literal(first)}" if first and all(f["cutoff_at"] for f in faults) else "true"
        sources = tables.listed(warehouse, sightings, "source")
        sql = tables.statement(warehouse, __package__, "snapshots", sources=sources, since=since)
        snapshots = tables.grouped(warehouse.query(sql), "source")
        of_sources = f"select * from {warehouse.table(tables.STATUS)} where source in ({sources})"
        statuses = {row["source"]: row for row in warehouse.query(of_sources)}
        by_place = [tables.grouped(rows, *_PLACE) for rows in (verdicts, findings, faults, incidents)]
        found = (
            _place(statuses[origin], name, snapshots[origin], *(rows[origin, name] for rows in by_place))
            for origin, name in sorted(tables.grouped(sightings, *_PLACE))
            if origin in statuses  # Else it has been pruned since the last audit.
        )
        places = sorted(filter(None, found), key=_urgency)
    if not places:
        where = "".join(f' in {name} "{named[name]}"' for name in _PLACE if named[name] is not None)
        raise UnknownIdError(
            f'No id "{work_id}"{where} is in the last audit, among past findings or known to have ended. '
            "Ids are exact text: check letter case and leading zeros."
        )

    shown = places[:MAX_PLACES]
    if last := [place.last_finding for place in shown if place.last_finding]:
        condition = f"{of_id} and {tables.among(warehouse, last, 'cutoff_at')}"
        kept = warehouse.query(tables.first_rows(warehouse.table(tables.FINDING_ROWS), condition, 2**31 - 1))
        address = (*_PLACE, "snapshot_id", "cutoff_at")
        rows = tables.grouped(({k: v for k, v in row.items() if k != "ordinal"} for row in kept), *address)
        for finding in last:
            finding["rows"] = rows[itemgetter(*address)(finding)]
    for place in shown:
        place.parents.extend(_parents(warehouse, place, work_id))
    return Explanation(work_id, shown, len(places) - len(shown))


def _parents(warehouse: Warehouse, place: Place, work_id: str) -> Iterator[Row]:
    """The chain ends at work that simply finished, since history does not keep who asked for that."""

    def read(name: str, columns: str, of_id: str, order: str = "1") -> list[Row]:
        key = {"source": place.source, "namespace": place.namespace, "work_id": of_id}
        where = " and ".join(f"{column} = {warehouse.literal(value)}" for column, value in key.items())
        return warehouse.query(f"select {columns} from {warehouse.table(name)} where {where} order by {order}")

    def parent_of(child: str) -> str | None:
        rows = read(tables.OPEN_WORK, "parent_id", child) or read(
            tables.INCIDENTS, "parent_id", child, "opened_at desc"
        )
        return rows[0]["parent_id"] if rows else None

    seen = [work_id]
    while len(seen) <= MAX_PARENTS and (parent := parent_of(seen[-1])) and parent not in seen:
        seen.append(parent)
        judged = read("workaudit__verdicts", "verdict, reason", parent) or [{"verdict": None, "reason": None}]
        yield {"work_id": parent, **judged[0]}


def _urgency(place: Place) -> tuple[bool, ...]:
    return place.now["verdict"] in (None, "CONSERVED"), not place.deliverable_faults, not place.now["attention"]


def _place(
    source: Row,
    namespace: str,
    snapshots: list[Row],
    verdicts: list[Row],
    findings: list[Row],
    faults: list[Row],
    incidents: list[Row],
) -> Place | None:
    key = itemgetter("snapshot_id", "cutoff_at")
    judged = {key(row): row for row in verdicts + findings}
    seen = judged.keys() | set(map(key, faults))
    start = next((at for at, row in enumerate(snapshots) if key(row) in seen), 0 if faults else len(snapshots))
    moments = [
        (row, _moment(row, judged.get(key(row), {})))
        for row in snapshots[start:]
        if row["cutoff_at"] or key(row) in seen
    ]
    if not moments:
        return None
    # Among the snapshots that decide, a finding comes first, and a good one must not hide a bad one.
    deciding = [moment for row, moment in moments if row["decides"]] or [moments[-1][1]]
    if deciding[0]["verdict"] is None and not findings:
        deciding += [moment for _, moment in moments if moment["bucket"] == "terminal"][-1:]
    now = min(deciding, key=lambda at: (not at["state"], at["verdict"] in (None, "CONSERVED"), at["verdict"] is None))
    last_finding = max(findings, key=lambda row: (row["cutoff_at"], key(row) == key(now)), default=None)
    history = _spells([moment for _, moment in moments])
    incidents.sort(key=itemgetter("opened_at"))
    return Place(source["source"], namespace, now, last_finding, history, faults, source, incidents)


def _moment(snapshot: Row, judged: Row) -> Row:
    said = judged if snapshot["is_coherent"] else {**snapshot, "verdict": "UNVERIFIABLE"}
    return {
        "snapshot_id": snapshot["snapshot_id"],
        "cutoff_at": snapshot["cutoff_at"],
        **{name: said.get(name) for name in ("verdict", "reason", "detail", "bucket", "attention", "next_step")},
        "state": words.state(said) if "is_confirmed" in said else None,
    }


def _spells(timeline: list[Row]) -> list[Row]:
    """Each unbroken run of snapshots with one verdict and reason."""
    spells = []
    for (verdict, reason), run in groupby(timeline, key=lambda moment: (moment["verdict"], moment["reason"])):
        cutoffs = [moment["cutoff_at"] for moment in run]
        spells.append(
            {"verdict": verdict, "reason": reason, "from": cutoffs[0], "to": cutoffs[-1], "snapshots": len(cutoffs)}
        )
    return spells
