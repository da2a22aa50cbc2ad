"""Have dbt compile, or run, the project that ships with this package."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from workaudit.errors import WorkauditError, is_interrupt
from workaudit.packaged import PROJECT_DIR
from workaudit.warehouse import Warehouse
from workaudit.warehouse.environment import environment

_QUIET = (
    "--log-level=none",
    "--log-level-file=none",
    "--no-write-json",
    "--no-send-anonymous-usage-stats",
    "--no-use-colors",
    "--no-static-parser",
)
# Not every DBT_ name: profiles read their own, such as DBT_USER, from the environment.
_RUN_FLAG = re.compile(
    "DBT_(ENGINE_)?(EMPTY|SAMPLE|SELECTOR|(EXCLUDE_)?RESOURCE_TYPES|FAIL_FAST|DEFER(_STATE|_TO_STATE)?"
    "|(FAVOR_)?STATE|WARN_ERROR(_OPTIONS)?)"
)
_REFUSAL = re.compile(r"(?s)Compilation Error in [^\n]*\n\s*((?!Compilation Error).*?)\s*> in macro refuse \(")


def compile_nodes(warehouse: Warehouse, variables: Mapping[str, Any], *options: str) -> list[Any]:
    """The selected nodes with their SQL, each after those that it reads. History is brought to today's format."""
    stated = {**variables, "workaudit_for_the_command": True}
    return [result.node for result in _invoke(warehouse, ["compile", *options], stated)]


def build(warehouse: Warehouse, variables: Mapping[str, Any], *options: str) -> list[Any]:
    """Build the models as a user's own job would, and return dbt's results."""
    return _invoke(warehouse, ["run", *options], variables)


def run_tests(warehouse: Warehouse, variables: Mapping[str, Any], *options: str) -> list[Any]:
    return _invoke(warehouse, ["test", "--exclude-resource-type=unit_test", *options], variables)


def run_operation(warehouse: Warehouse, macro: str, **arguments: object) -> None:
    _invoke(warehouse, ["run-operation", macro, "--args", json.dumps(arguments, ensure_ascii=False)], {})


def _invoke(warehouse: Warehouse, command: list[str], variables: Mapping[str, Any]) -> list[Any]:
    from dbt.cli.main import dbtRunner

    logged: list[str] = []

    def on_event(event: Any) -> None:
        if event.info.name in ("CatchableExceptionOnRun", "RunningOperationCaughtError"):
            logged.append(event.data.exc)

    target = warehouse.target
    options = [*target.options, "--project-dir", str(PROJECT_DIR), "--vars", json.dumps(variables)]
    public = [value for name, value in target.environment.items() if not name.startswith(("DBT_ENV_SECRET", "PG"))]
    # Flags exported for the user's own dbt jobs must not skip a model here and leave an old verdict.
    flags = dict.fromkeys(filter(_RUN_FLAG.fullmatch, list(os.environ)))
    with _work_folder([*options, *public]) as folder, environment(flags | target.environment):
        paths = ["--target-path", str(folder), "--log-path", str(folder)]
        outcome = dbtRunner(callbacks=[on_event]).invoke([*command, *options, *paths, *_QUIET])
    if is_interrupt(outcome.exception):
        raise KeyboardInterrupt
    if outcome.exception:
        raise _failure([str(outcome.exception)])
    results: list[Any] = getattr(outcome.result, "results", [])
    # An ephemeral model that fails has no result: it shows only as an event, and in the models it skips.
    if any(result.status in ("error", "skipped") for result in results):
        errors = [str(result.message) for result in results if result.status == "error" and result.message]
        raise _failure(errors or logged)
    return results


def _failure(errors: list[str]) -> WorkauditError:
    """A refusal of our own is no crash, and needs no stack of macros."""
    said = (found[1] if (found := _REFUSAL.search(error)) else f"dbt failed: {error}" for error in errors)
    return WorkauditError("\n".join(dict.fromkeys(said)) or "dbt failed")


@contextmanager
def _work_folder(options: list[str]) -> Iterator[Path]:
    """dbt keeps its parsed project here between runs. The install folder may be read-only."""
    key = hashlib.sha256(json.dumps(options).encode()).hexdigest()[:16]
    folder = platformdirs.user_cache_path("workaudit") / key
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "writable").touch()
        except OSError:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workaudit-")))
        yield folder
