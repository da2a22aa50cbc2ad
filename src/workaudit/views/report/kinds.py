"""What the page shows of the incidents that match a filter: each kind's counts, and as many ids as it can hold."""

from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files

from workaudit.text import named_sql, sql_string
from workaudit.views import tables, words
from workaudit.views.incidents import COLUMNS, ORDER, Filter, IncidentCopy, clipped
from workaudit.warehouse.base import Row

MAX_KINDS = 200
MAX_LISTED = 2000
MAX_LISTED_OF_A_KIND = 500
MAX_ROWS_OF_AN_ID = 8
MAX_CLOSED = 200
_KIND = ("source", "verdict", "reason")
_SQL = dict(named_sql(files(__package__).joinpath("sql", "kinds.sql").read_text(encoding="utf-8"))[1])
_NAMES = ("task", "queue", "acknowledged_by", "resolved_by", "outcome", "worker_id", "workers", "release", "parent_id")
_PROSE = ("labels", "detail", "acknowledged_why", "resolved_why")
_CLIPPED = ", ".join(
    [*(f"{clipped(name)} as {name}" for name in _NAMES), *(f"{clipped(name, 500)} as {name}" for name in _PROSE)]
)


@dataclass
class Kind:
    """The incidents of one source, verdict and reason that are not closed."""

    source: str
    verdict: str
    reason: str
    next_step: str | None
    is_of_effects: bool
    opened_at: datetime
    total: int
    open_count: int
    lapsed_count: int
    # By task, and by who has them.
    groups: list[Row] = field(default_factory=list)
    listed: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Listing:
    kinds: list[Kind] = field(default_factory=list)
    # Of every kind that matches, also of those that are not in `kinds`.
    total: int = 0
    closed: list[Row] = field(default_factory=list)
    # What the filter offers, whatever it is set to.
    choices: list[Row] = field(default_factory=list)


def read_kinds(copy: IncidentCopy, wanted: Filter, sources: list[Row]) -> list[Kind]:
    """Only their counts, worst first as `sources` are."""
    kinds = [Kind(**row) for row in copy.query(_SQL["kinds"].format(incidents=copy.matching(wanted)))]
    rank = {row["source"]: ordinal for ordinal, row in enumerate(sources)}
    return sorted(
        kinds,
        key=lambda kind: (
            not kind.open_count,
            rank.get(kind.source, len(rank)),
            -kind.open_count,
            words.severity(kind.verdict),
            kind.source,
            kind.reason,
        ),
    )


def read_listing(copy: IncidentCopy, wanted: Filter, sources: list[Row]) -> Listing:
    def query(name: str, of: Filter = wanted, /, **parts: object) -> list[Row]:
        rows = f"(select * replace ({_CLIPPED}) from {copy.matching(of, closed_too=True)})"
        return copy.query(_SQL[name].format(incidents=rows, columns=", ".join(COLUMNS), order=ORDER, **parts))

    kinds = read_kinds(copy, wanted, sources)
    if kinds:
        limits = {"limit": MAX_LISTED, "per_kind": MAX_LISTED_OF_A_KIND}
        groups, listed = query("groups", **limits), query("listed", **limits)
        add_evidence(copy, listed)
        groups_of, listed_of = tables.grouped(groups, *_KIND), tables.grouped(listed, *_KIND)
        for kind in kinds:
            key = kind.source, kind.verdict, kind.reason
            kind.groups, kind.listed = groups_of[key], listed_of[key]
    closed, choices = query("closed", limit=MAX_CLOSED), query("choices", Filter(), limit=MAX_LISTED)
    return Listing(kinds[:MAX_KINDS], sum(kind.total for kind in kinds), closed, choices)


def add_evidence(copy: IncidentCopy, listed: list[Row]) -> None:
    rows = []
    if named := ", ".join(sql_string(row["work_id"]) for row in listed if not row["is_of_effects"]):
        rows = copy.query(tables.first_rows(copy.part("rows"), f"work_id in ({named})", MAX_ROWS_OF_AN_ID + 1))
    by_id = tables.grouped(rows, "source", "namespace", "work_id")
    for incident in listed:
        found = [] if incident["closed_at"] else by_id[incident["source"], incident["namespace"], incident["work_id"]]
        of_one_snapshot = [row for row in found if row["snapshot_id"] == found[0]["snapshot_id"]]
        incident["rows"] = of_one_snapshot[:MAX_ROWS_OF_AN_ID]
        incident["has_more_rows"] = len(of_one_snapshot) > MAX_ROWS_OF_AN_ID
