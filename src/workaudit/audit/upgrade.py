"""Open a warehouse whose history may be from an earlier release. The migration itself is in the macros."""

from collections.abc import Iterator
from contextlib import contextmanager

from workaudit.warehouse import Location, Warehouse, open_warehouse


def upgrade(warehouse: Warehouse) -> None:
    if _is_behind(warehouse):
        from workaudit.audit import project

        project.run_operation(warehouse, "upgrade_history")
        project.build(warehouse, {}, "--select=path:models/marts,config.materialized:view")


@contextmanager
def open_history(location: Location, *, read_only: bool) -> Iterator[Warehouse]:
    """A warehouse that exists, in today's format."""
    with open_warehouse(location, read_only=read_only, must_exist=True) as warehouse:
        if not (read_only and _is_behind(warehouse)):
            upgrade(warehouse)
            yield warehouse
            return
    with open_history(location, read_only=False) as warehouse:
        yield warehouse


def _is_behind(warehouse: Warehouse) -> bool:
    """This view is built after the others, so it shows that the upgrade finished."""
    history = ("hist_workaudit__snapshots", "hist_workaudit__snapshots_before_format_3")
    return not warehouse.has("workaudit__open_work") and any(map(warehouse.has, history))
