"""One audit: load, then dbt build."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from workaudit import project
from workaudit.errors import WorkauditError
from workaudit.evidence.load import Loaded, load
from workaudit.evidence.snapshots import StatedCut
from workaudit.warehouse import Location, Warehouse, open_warehouse

_STEPS = {
    "int_workaudit__cuts": "Checking each cut",
    "int_workaudit__disjoint_union": "Placing every id",
    "hist_workaudit__findings": "Recording findings",
    "hist_workaudit__rows": "Keeping the rows behind them",
    "workaudit__gate": "Deciding the result",
}


@contextmanager
def audited(
    location: Location,
    folder: Path,
    cut: StatedCut,
    variables: Mapping[str, Any],
    on_step: Callable[[str], None],
    *dbt_options: str,
) -> Iterator[tuple[Warehouse, Loaded]]:
    """Yield the warehouse still locked, so that what is read from it is this run's result."""

    def on_model(name: str) -> None:
        if name in _STEPS:
            on_step(_STEPS[name])

    if not folder.is_dir():
        raise WorkauditError(f"{folder}: is not a folder")
    with ExitStack() as stack:
        on_step("Reading the evidence")
        with nullcontext() if location.is_target else project.importing_dbt():
            warehouse = stack.enter_context(open_warehouse(location))
            loaded = load(warehouse, folder, cut, may_link=True)
        project.build(warehouse, variables, on_model, *dbt_options)
        yield warehouse, loaded
