"""Open the warehouse that a command's options name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import duckdb

from workaudit.errors import WorkauditError
from workaudit.warehouse.base import Location, Warehouse
from workaudit.warehouse.duck import open_duckdb


@contextmanager
def open_warehouse(location: Location, *, read_only: bool = False, must_exist: bool = False) -> Iterator[Warehouse]:
    opened: AbstractContextManager[Warehouse]
    try:
        if location.is_target:
            from workaudit.warehouse.profile import open_target  # Imports dbt, which takes seconds.

            opened = open_target(location, read_only=read_only)
        elif (read_only or must_exist) and not location.file.exists():
            raise WorkauditError(f"{location.file} does not exist. Run `workaudit audit`, or pass --warehouse.")
        else:
            opened = open_duckdb(location.file, "main", location.memory_limit, read_only=read_only)
        with opened as warehouse:
            yield warehouse
    except duckdb.Error as error:
        raise WorkauditError(str(error)) from error
