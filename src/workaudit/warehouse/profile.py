"""Connect to a dbt target, the user's or that of a Postgres URL, through that target's own dbt adapter."""

import getpass
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.factory import get_adapter_class_by_name, load_plugin
from dbt.config.profile import Profile, read_profile
from dbt.config.renderer import ProfileRenderer
from dbt_common.context import set_invocation_context
from dbt_common.dataclass_schema import ValidationError
from dbt_common.exceptions import DbtBaseException

from workaudit.errors import WorkauditError
from workaudit.warehouse.base import LOCK_WAIT_SECONDS, DbtTarget, Location, Warehouse
from workaudit.warehouse.duck import open_duckdb, tune
from workaudit.warehouse.environment import environment

# Under libpq's own names these would also reach a source that another thread connects to meanwhile.
_IN_PROFILE = ("host", "port", "user", "dbname", "sslmode", "sslcert", "sslkey", "sslrootcert")


@contextmanager
def open_target(location: Location, *, read_only: bool) -> Iterator[Warehouse]:
    # libpq applies this to dbt's connections too: behind a reader's lock they would wait for ever.
    settings = {"PGOPTIONS": os.environ.get("PGOPTIONS", f"-c lock_timeout={LOCK_WAIT_SECONDS}s")}
    if location.url:
        settings = _of_url(location.url, settings)
        location = replace(location, profiles_dir=Path(__file__).parent, target="url")
    folder = (location.profiles_dir or _usual_profiles_dir()).absolute()
    try:
        with environment(settings):
            name, credentials = _credentials(folder, location)
        if credentials.type == "duckdb":
            limit = location.memory_limit or (credentials.settings or {}).get("memory_limit")
            with open_duckdb(Path(credentials.path), credentials.schema, limit, read_only=read_only) as warehouse:
                yield warehouse
            return
        target = DbtTarget(folder, location.profile, name, settings)
        with tempfile.TemporaryDirectory(prefix="workaudit-") as scratch:
            workbench = duckdb.connect(Path(scratch, "workbench.duckdb"))
            tune(workbench, location.memory_limit)
            with workbench, _open_remote(credentials, workbench, target, location, read_only) as warehouse:
                yield warehouse
    except DbtBaseException as error:
        raise WorkauditError(str(error)) from None


def postgres_settings(location: Location) -> tuple[dict[str, Any], str] | None:
    """libpq's keywords and the schema, for a connection that takes no lock. None if the target is another engine."""
    if location.url:
        return _url_settings(location.url)
    try:
        with environment({}):
            _, credentials = _credentials((location.profiles_dir or _usual_profiles_dir()).absolute(), location)
    except DbtBaseException as error:
        raise WorkauditError(str(error)) from None
    if credentials.type != "postgres":
        return None
    given = {name: getattr(credentials, name.replace("dbname", "database")) for name in (*_IN_PROFILE, "password")}
    given["options"] = credentials.role and f"-c role={credentials.role}"
    return {name: value for name, value in given.items() if value}, credentials.schema


def _url_settings(url: str) -> tuple[dict[str, Any], str]:
    """It may also have a parameter `schema`."""
    _require_adapter("postgres")
    from workaudit.postgres_url import parse_url

    named = re.search(r"(?<=[?&])schema=([^&@]+)(&|$)", url)
    return parse_url(url.replace(named[0], "") if named else url), unquote(named[1]) if named else "workaudit"


def _of_url(url: str, settings: dict[str, str]) -> dict[str, str]:
    """A URL as variables, which the target `url` or else libpq reads."""
    given, schema = _url_settings(url)
    from psycopg.pq import Conninfo

    given.setdefault("user", os.environ.get("PGUSER") or getpass.getuser())
    given.setdefault("dbname", os.environ.get("PGDATABASE") or given["user"])
    given["options"] = f"{settings['PGOPTIONS']} {given.get('options', '')}"
    password = given.pop("password", os.environ.get("PGPASSWORD", ""))
    variables = {option.keyword.decode(): option.envvar.decode() for option in Conninfo.get_defaults() if option.envvar}
    if unusable := sorted(given.keys() - variables.keys()) + ["several ports"] * ("," in given.get("port", "")):
        raise WorkauditError(f"--warehouse: dbt cannot take {', '.join(unusable)} from a URL.")
    ours = {"DBT_ENV_SECRET_WORKAUDIT": password, "WORKAUDIT_SCHEMA": schema}
    return ours | {"WORKAUDIT_" * (name in _IN_PROFILE) + variables[name]: str(value) for name, value in given.items()}


def _require_adapter(engine: str) -> None:
    if find_spec(f"dbt.adapters.{engine}") is None:
        raise WorkauditError(f"This warehouse needs workaudit installed with its `{engine}` extra.")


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
    _require_adapter(engine)
    kind = load_plugin(output.pop("type"))
    try:
        kind.validate(settings := kind.translate_aliases(output))
    except ValidationError as error:  # Its message can quote a value, which may be the password.
        problem = error.message if error.validator == "required" else f"{error.json_path} has the wrong type or value"
        raise WorkauditError(f'The target "{target}" is invalid: {problem}.') from None
    return target, kind.from_dict(settings)


@contextmanager
def _open_remote(
    credentials: Any,
    workbench: duckdb.DuckDBPyConnection,
    target: DbtTarget,
    location: Location,
    read_only: bool,
) -> Iterator[Warehouse]:
    connection = Connection(type=credentials.type, name="workaudit", credentials=credentials)
    adapter: Any = get_adapter_class_by_name(credentials.type)
    with environment(target.environment):
        handle = adapter.ConnectionManager.open(connection).handle
    try:
        if credentials.type == "postgres":
            from workaudit.warehouse.postgres import PostgresWarehouse

            with PostgresWarehouse(handle, workbench, credentials.schema, target).held(read_only) as warehouse:
                yield warehouse
        else:
            from workaudit.warehouse.spark import SparkWarehouse

            spark = SparkWarehouse(handle, workbench, credentials.schema, target, location.staging_dir)
            with spark.held(read_only) as warehouse:
                yield warehouse
    finally:
        handle.close()
