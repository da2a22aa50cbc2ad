"""Record that a person has acknowledged, handed over or resolved incidents. The next audit applies it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from workaudit.errors import WorkauditError
from workaudit.text import named_sql, sql_string, utc
from workaudit.warehouse import Warehouse, raw_name
from workaudit.warehouse.base import Row

INCIDENT_TABLES = ("workaudit__incidents", "workaudit__effect_incidents")
MAX_LISTED = 20
_RECORDED = raw_name("acknowledgements")
_SQL = dict(named_sql(files(__package__).joinpath("decisions.sql").read_text(encoding="utf-8"))[1])
# The table gains a column with the first decision that needs it.
_NO_DECISION = """
    select null::text as source, null::text as namespace, null::text as work_id, null::text as verdict,
        null::text as acknowledged_by, null::timestamptz as acknowledged_at, null::timestamptz as expires_at,
        null::timestamptz as resolved_at, null::timestamptz as resolved_through
    where false"""


class ConflictError(WorkauditError):
    """Somebody else, or an audit, came first."""


@dataclass(frozen=True)
class Decision:
    by: str
    why: str
    # None resolves. A time that has come ends an acknowledgement.
    until: datetime | None = None
    # Who is to have it, if not `by`.
    to: str | None = None
    # The people whose acknowledgements give way.
    replace: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Messages and the page print a command with these two words in it.
        if self.by.strip() in ("", "WHO") or self.why.strip() in ("", "TEXT"):
            raise WorkauditError("Say who decides and why, in your own words. Nothing was changed.")
        if self.to is not None and not self.to.strip():
            raise WorkauditError("Name the person or team to hand over to. Nothing was changed.")

    @property
    def effect(self) -> str:
        if self.until is None:
            return "is resolved"
        if self.until <= datetime.now(UTC):
            return "fails the job again"
        return (
            f"is {f'handed to {self.to}' if self.to else 'acknowledged'} until {utc(self.until.replace(microsecond=0))}"
        )


@dataclass(frozen=True)
class Decided:
    """In sentences."""

    done: list[str]
    left: list[str]


def record(warehouse: Warehouse, chosen: str, decision: Decision, *, all_or_none: bool) -> Decided:
    """`chosen` is a DuckDB subquery of incidents. Those that another person has, or that have changed, are left."""
    _weigh(warehouse, chosen, decision)
    counts = "select obstacle, any_value(holder) as holder, count(*) as total, min(work_id) as work_id from weighed"
    obstacles = _rows(warehouse, f"{counts} where obstacle is not null group by obstacle order by total desc, obstacle")
    left = [_left(row) for row in obstacles[:MAX_LISTED]]
    first = _rows(
        warehouse,
        f"""select *, count(*) over () as total from weighed where obstacle is null
            order by source, namespace, length(work_id), work_id limit {MAX_LISTED}""",
    )
    if not first or (left and all_or_none):
        raise ConflictError("\n".join([*left, "Nothing was changed."]))

    why = f"handed over by {decision.by}: {decision.why}" if decision.to else decision.why
    resolving = "acknowledged_at as resolved_at, resolved_through"
    warehouse.append(
        _RECORDED,
        f"""select source, namespace, work_id, verdict, {sql_string(decision.to or decision.by)} as acknowledged_by,
                {sql_string(why)} as reason, timestamptz '{datetime.now(UTC)}' as acknowledged_at,
                {f"timestamptz '{decision.until}' as expires_at" if decision.until else resolving}
            from weighed where obstacle is null""",
    )
    line = "{verdict} {work_id} (source {source}, namespace {namespace}) {effect}, from the next audit on."
    done = [line.format(effect=decision.effect, **row) for row in first]
    if rest := first[0]["total"] - len(first):
        done.append(f"The same goes for {rest:,} more.")
    return Decided(done, left)


def _weigh(warehouse: Warehouse, chosen: str, decision: Decision) -> None:
    now, status = warehouse.literal(datetime.now(UTC)), warehouse.table("workaudit__source_status")
    verified = f"(select max(last_verified_at) from {status} as sources where sources.source = incidents.source)"
    standing = " union all ".join(
        _SQL["standing"].format(table=warehouse.table(name), now=now, seen_through=seen_through)
        for name, seen_through in zip(INCIDENT_TABLES, (verified, now), strict=True)
        if warehouse.has(name)
    )
    recorded = [_NO_DECISION]
    if warehouse.has(_RECORDED):
        recorded.append(f"from {warehouse.pull(f'select * from {warehouse.table(_RECORDED)}', 'pulled_decisions')}")
    weighed = _SQL["weighed"].format(
        chosen=chosen,
        standing=warehouse.pull(standing, "pulled_incidents"),
        recorded=f"({' union all by name '.join(recorded)})",
        yielding=f"[{', '.join(map(sql_string, (decision.by, *decision.replace)))}]",
    )
    warehouse.workbench.execute(f"create or replace temporary table weighed as {weighed}")


def _rows(warehouse: Warehouse, sql: str) -> list[Row]:
    result = warehouse.workbench.execute(sql)
    return [dict(zip((column[0] for column in result.description), row, strict=True)) for row in result.fetchall()]


def _left(row: Row) -> str:
    which = row["work_id"] + (f" and {row['total'] - 1:,} more" if row["total"] > 1 else "")
    is_held = row["obstacle"].startswith("acknowledged")
    advice = f" To overrule that, add --replace {shlex.quote(row['holder'])}." if is_held else ""
    return f"Left alone: {which}, {row['obstacle']}.{advice}"
