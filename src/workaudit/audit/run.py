"""One audit: load, then run the models."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from workaudit.audit import effects, problems, runner
from workaudit.audit.upgrade import upgrade
from workaudit.errors import WorkauditError
from workaudit.evidence.cells import parse_instant
from workaudit.evidence.load import Loaded, load
from workaudit.evidence.snapshots import StatedCut, undated
from workaudit.warehouse import Location, Warehouse, open_warehouse

_STEPS_TABLE = "hist_workaudit__steps"
_STEPS = {
    "int_workaudit__cuts": "Checking each cut",
    "int_workaudit__ids": "Placing every id",
    "int_workaudit__rows": "Looking closer at open and doubtful ids",
    "int_workaudit__judged": "Comparing with what is owed",
    "hist_workaudit__endings": "Recording the result",
    **effects.STEPS,
}


Fill = Callable[[Warehouse], tuple[Loaded, Mapping[str, Any]]]


def audited(
    location: Location,
    folder: Path,
    cut: StatedCut,
    variables: Mapping[str, Any],
    on_step: Callable[[str], None],
) -> AbstractContextManager[tuple[Warehouse, Loaded]]:
    """Yield the warehouse still locked, so that what is read from it is this run's result."""
    if not folder.is_dir():
        raise WorkauditError(f"{folder}: is not a folder")
    return built(location, folder, partial(_of_folder, folder, cut, variables, True), on_step)


@contextmanager
def built(
    location: Location, job: Path, fill: Fill, on_step: Callable[[str], None]
) -> Iterator[tuple[Warehouse, Loaded]]:
    """`fill` loads the raw tables, and gives the vars to build with. `job` is the folder or the config."""
    on_step("Reading the evidence")
    with open_warehouse(location) as warehouse:
        upgrade(warehouse)
        loaded, variables = effects.before_build(warehouse, job, *_filled(warehouse, job, fill))
        with problems.noting_failure(warehouse, _job(job), "not_recorded"):
            runner.audit(warehouse, variables, on_step, _STEPS)
        yield warehouse, loaded


def load_for_dbt(warehouse: Warehouse, folder: Path, cut: StatedCut, variables: Mapping[str, Any]) -> Loaded:
    """The user's own dbt run comes next, and must not take an earlier load's calls for these."""
    upgrade(warehouse)
    loaded, _ = _filled(warehouse, folder, partial(_of_folder, folder, cut, variables, not warehouse.is_workbench))
    return effects.before_users_build(warehouse, folder, loaded)


def again_since(variables: Mapping[str, Any]) -> datetime | None:
    again = variables.get("workaudit_again_since")
    return parse_instant("--again-since", str(again)) if again else None


def _of_folder(
    folder: Path, cut: StatedCut, variables: Mapping[str, Any], may_link: bool, warehouse: Warehouse
) -> tuple[Loaded, Mapping[str, Any]]:
    labels = variables.get("workaudit_labels") or ()
    return load(warehouse, folder, cut, may_link=may_link, labels=labels, again_since=again_since(variables)), variables


def _filled(warehouse: Warehouse, job: Path, fill: Fill) -> tuple[Loaded, Mapping[str, Any]]:
    if warehouse.has(_STEPS_TABLE):  # An audit that dbt has under way must not go on with other evidence.
        steps = warehouse.table(_STEPS_TABLE)
        warehouse.fetch(f"insert into {steps} select max(audit_id), 'load' from {steps}")
    with problems.noting_failure(warehouse, _job(job), "unreadable_evidence"):
        loaded, variables = fill(warehouse)
    problems.note(warehouse, _job(job), [problem for problem in loaded.problems if problem not in loaded.unread])
    return loaded, variables


def _job(folder: Path) -> str:
    return str(undated(folder))
