"""The ids that owe a deliverable, brought to the workbench as the table `completed`."""

from collections.abc import Sequence
from dataclasses import dataclass

from workaudit.errors import WorkauditError
from workaudit.views import tables
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

_OWE_NOTHING = {"cancelled", "dead_lettered", "failed"}
_FORGOTTEN = "history no longer names all its finished ids. Audit the log into a new --warehouse, and verify there"


@dataclass(frozen=True)
class Scope:
    sources: Sequence[str]
    namespaces: Sequence[str]
    outcome: str


@dataclass(frozen=True)
class Owed:
    # SQL that is true for the rows of the sources and namespaces that are checked.
    in_scope: str
    count: int
    # Snapshots whose completed ids are not all known, each with the reason.
    unverifiable: list[Row]


def find_owed(warehouse: Warehouse, scope: Scope) -> Owed:
    snapshots = _snapshots(warehouse, scope)
    coherent = [row for row in snapshots if row["reason"] is None]
    in_scope = tables.among(warehouse, coherent, "source") if coherent else "false"
    if scope.namespaces:
        in_scope += f" and namespace in ({', '.join(map(warehouse.literal, scope.namespaces))})"
    parts = {"outcome": warehouse.literal(scope.outcome), "in_scope": in_scope}
    rows = warehouse.pull(tables.statement(warehouse, __package__, "completed", **parts), "pulled_completed")
    warehouse.workbench.execute(f"create temporary table completed as from {rows}")
    forgotten = _forgotten(warehouse)
    [(count,)] = warehouse.workbench.execute("select count(*) from completed").fetchall()
    if not count:
        _refuse_other_outcomes(warehouse, scope.outcome, in_scope)
    doubts = [row | {"reason": _FORGOTTEN} if row["source"] in forgotten else row for row in snapshots]
    return Owed(in_scope, count, [snapshot for snapshot in doubts if snapshot["reason"]])


def _snapshots(warehouse: Warehouse, scope: Scope) -> list[Row]:
    """The snapshots to check. A name that matches nothing is refused: checking nothing would pass."""
    if warehouse.query(f"select 1 from {warehouse.table('workaudit__last_run')} where not is_recorded"):
        raise WorkauditError("The last audit did not finish, or was reset. Run `workaudit audit` first.")
    snapshots = warehouse.query(tables.statement(warehouse, __package__, "snapshots"))
    audited = {snapshot["source"] for snapshot in snapshots}
    if unknown := set(scope.sources) - audited:
        raise WorkauditError(f'The source "{min(unknown)}" was not in the last audit. Audit it, then verify.')
    if not snapshots:
        raise WorkauditError("The last audit left no snapshot to check. Run `workaudit audit` first.")
    if scope.namespaces:
        known = warehouse.query(f"select source, namespace from {warehouse.table('workaudit__current_state')}")
        if unknown := set(scope.namespaces) - {row["namespace"] for row in known if row["source"] in audited}:
            raise WorkauditError(f'The namespace "{min(unknown)}" has no id in the last audit.')
    return [snapshot for snapshot in snapshots if snapshot["source"] in (scope.sources or audited)]


def _forgotten(warehouse: Warehouse) -> set[str]:
    """The logs that still hold ids which a prune made history forget."""
    query = """
        select snapshots.source from {workaudit__snapshots} as snapshots
        inner join {hist_workaudit__days} as days on snapshots.source = days.source
        where snapshots.decides and days.last_accepted_at >= snapshots.listed_since
            and snapshots.source in (select source from {hist_workaudit__snapshots} where is_log)"""
    return {row["source"] for row in warehouse.query(warehouse.fill(query))}


def _refuse_other_outcomes(warehouse: Warehouse, outcome: str, in_scope: str) -> None:
    """Nothing is owed. That is no pass if the work ends under another word."""
    verdicts = warehouse.table("workaudit__verdicts")
    ended = warehouse.query(f"select distinct reason from {verdicts} where bucket = 'terminal' and {in_scope}")
    if others := sorted({row["reason"] for row in ended} - _OWE_NOTHING - {outcome}):
        raise WorkauditError(f'No id is "{outcome}". Pass --outcome with one of: {", ".join(others)}')
