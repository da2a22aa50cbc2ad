"""Connect to a target in the user's dbt profiles, through that target's own dbt adapter."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.factory import get_adapter_class_by_name
from dbt.config.profile import Profile, read_profile
from dbt.config.renderer import ProfileRenderer
from dbt_common.context import set_invocation_context
from dbt_common.exceptions import DbtBaseException

from workaudit.errors import WorkauditError
from workaudit.warehouse.base import LOCK_WAIT_SECONDS, Location, Warehouse
from workaudit.warehouse.duck import open_duckdb, tune


@contextmanager
def open_target(location: Location, *, read_only: bool) -> Iterator[Warehouse]:
    folder = (location.profiles_dir or _usual_profiles_dir()).absolute()
    try:
        target, credentials = _credentials(folder, location)
        if credentials.type == "duckdb":
            limit = location.memory_limit or (credentials.settings or {}).get("memory_limit")
            with open_duckdb(Path(credentials.path), credentials.schema, limit, read_only=read_only) as warehouse:
                yield warehouse
            return
        options = ["--profiles-dir", str(folder), "--profile", location.profile, "--target", target]
        with tempfile.TemporaryDirectory(prefix="workaudit-") as scratch:
            workbench = duckdb.connect(Path(scratch, "workbench.duckdb"))
            tune(workbench, location.memory_limit)
            with workbench, _open_remote(credentials, workbench, options, location, read_only) as warehouse:
                yield warehouse
    except DbtBaseException as error:
        raise WorkauditError(str(error)) from None


def _usual_profiles_dir() -> Path:
    here = Path.cwd() if Path("profiles.yml").exists() else Path.home() / ".dbt"
    return Path(os.environ.get("DBT_PROFILES_DIR", here))


def _credentials(folder: Path, location: Location) -> tuple[str, Any]:
    set_invocation_context(os.environ)
    profiles = read_profile(str(folder))
    if location.profile not in profiles:
        raise WorkauditError(f'{folder / "profiles.yml"} is absent or has no profile "{location.profile}".')
    target, output = Profile.render_profile(
        profiles[location.profile], location.profile, location.target, ProfileRenderer({})
    )
    if target == "demo":
        raise WorkauditError("The target `demo` audits only the sample scenarios. Name another with --target.")
    engine = output.get("type")
    if engine not in ("duckdb", "postgres", "spark"):
        raise WorkauditError(f'The target "{target}" has type {engine}; use duckdb, postgres or spark.')
    if find_spec(f"dbt.adapters.{engine}") is None:
        raise WorkauditError(f"This target needs workaudit installed with its `{engine}` extra.")
    return target, Profile._credentials_from_profile(output, location.profile, target)


@contextmanager
def _open_remote(
    credentials: Any,
    workbench: duckdb.DuckDBPyConnection,
    options: list[str],
    location: Location,
    read_only: bool,
) -> Iterator[Warehouse]:
    # libpq applies this to dbt's connections too: behind a reader's lock they would wait for ever.
    os.environ.setdefault("PGOPTIONS", f"-c lock_timeout={LOCK_WAIT_SECONDS}s")
    connection = Connection(type=credentials.type, name="workaudit", credentials=credentials)
    adapter: Any = get_adapter_class_by_name(credentials.type)
    handle = adapter.ConnectionManager.open(connection).handle
    try:
        if credentials.type == "postgres":
            from workaudit.warehouse.postgres import PostgresWarehouse

            with PostgresWarehouse(handle, workbench, credentials.schema, options).held(read_only) as warehouse:
                yield warehouse
        else:
            from workaudit.warehouse.spark import SparkWarehouse

            yield SparkWarehouse(handle, workbench, credentials.schema, options, location.staging_dir)
    finally:
        handle.close()
