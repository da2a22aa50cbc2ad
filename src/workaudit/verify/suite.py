"""The user's expectation suite: read it, run it, and write Data Docs. Only this module imports GX."""

import json
import logging
import os
import re
import sys
import warnings
from dataclasses import dataclass
from datetime import UTC, date, datetime
from numbers import Real
from pathlib import Path
from typing import Any

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.verify.deliverables import Kind

os.environ["GX_ANALYTICS_ENABLED"] = "false"
logging.getLogger("great_expectations").setLevel(logging.CRITICAL)  # Its tracebacks can quote deliverables.
# GX tries to import Spark Connect, which ends the process with exit 0 if it takes the caller for a doctest.
sys.modules.setdefault("pyspark.sql.connect", None)  # type: ignore[arg-type]
with warnings.catch_warnings(action="ignore"):
    import great_expectations as gx
    from great_expectations.core import RunIdentifier
    from great_expectations.data_context.types import base as settings
    from great_expectations.data_context.types.resource_identifiers import (
        ExpectationSuiteIdentifier,
        ValidationResultIdentifier,
    )
    from great_expectations.execution_engine import pandas_execution_engine
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

if sys.modules["pyspark.sql.connect"] is None:
    del sys.modules["pyspark.sql.connect"]
# GX would hash every cell, twice, for a fingerprint that nothing here reads. That takes longer than most suites.
pandas_execution_engine.HASH_THRESHOLD = 0

_EVERY_FAILING_ROW: Any = {
    "result_format": "COMPLETE",
    "exclude_unexpected_values": True,
    "partial_unexpected_count": 0,
    "return_unexpected_index_query": False,
}
_ABOUT_TEXT = re.compile("regex|like_pattern|value_lengths|strftime|parseable|json")
_ABOUT_SIZE = re.compile("column_(values|mean|median|stdev|sum|min|max)_to_be_between")


@dataclass(frozen=True)
class Failure:
    expectation: str
    column_name: str | None
    description: str | None
    # Labels in the frame's index. Empty where the expectation is about the whole, such as a mean.
    rows: list[int]


class Suite:
    def __init__(self, path: Path, docs: Path) -> None:
        self.path = path
        self.index_page = docs / "index.html"
        self._context = _context(docs)
        name, self._expectations = _read(path)
        self.name = name or path.stem
        self._results: Any = None

    def column_kinds(self) -> dict[str, Kind | None]:
        """Each column that the suite names, with the kind that it takes the column for where that shows."""
        kinds: dict[str, Kind | None] = {}
        for expectation in self._expectations:
            stated = expectation.dict()
            for column in _columns(stated):
                kinds[column] = kinds.get(column) or _kind(expectation.expectation_type, stated)
        return kinds

    def run(self, frame: Any) -> list[Failure]:
        """An expectation that could not run says nothing of any id, so it is an error."""
        asset = self._context.data_sources.add_pandas("workaudit").add_dataframe_asset("deliverables")
        batch = asset.add_batch_definition_whole_dataframe("completed").get_batch({"dataframe": frame})
        # Data Docs make a file name of the suite's name, and split it at dots.
        name = "".join(c if c.isalnum() else "_" for c in self.name)[:100]
        with warnings.catch_warnings(action="ignore"):
            suite = self._context.suites.add(gx.ExpectationSuite(name, self._expectations))
            self._results = batch.validate(suite, result_format=_EVERY_FAILING_ROW)

        failures, errors = [], []
        for result in self._results.results:
            config = result.expectation_config
            columns = _columns(config.kwargs)
            if problem := _exception(result.exception_info or {}):
                kinds = [f"{name} ({frame[name].dtype if name in frame else 'absent'})" for name in columns]
                errors.append(f"  {config.type} on {', '.join(kinds) or 'the table'}: {problem}")
            elif not result.success:
                rows = result.result.get("unexpected_index_list") or []
                failures.append(Failure(config.type, ", ".join(columns) or None, config.description, rows))
            # Data Docs get counts alone: a value may be a payload, and GX does not escape all that it prints.
            result.result = {key: value for key, value in result.result.items() if isinstance(value, Real)}
        if errors:
            raise WorkauditError(
                "\n".join([f"{self.path}: some expectations could not run. Nothing was stored.", *errors])
            )
        return failures

    def write_docs(self) -> None:
        run = RunIdentifier("workaudit", datetime.now(UTC))
        self._results.meta |= {"run_id": run, "validation_time": run.run_time}
        key = ValidationResultIdentifier(ExpectationSuiteIdentifier(self._results.suite_name), run, "deliverables")
        self._context.validation_results_store.set(key, self._results)
        with warnings.catch_warnings(action="ignore"):
            self._context.build_data_docs()


def _context(docs: Path) -> Any:
    site = {
        "class_name": "SiteBuilder",
        "show_how_to_buttons": False,
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs.absolute())},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    config = settings.DataContextConfig(
        store_backend_defaults=settings.InMemoryStoreBackendDefaults(),
        data_docs_sites={"workaudit": site},
        analytics_enabled=False,
        progress_bars=settings.ProgressBarsConfig(globally=False),
    )
    return gx.get_context(config, mode="ephemeral")


def _read(path: Path) -> tuple[str | None, list[Any]]:
    try:
        stated = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise EvidenceError(path, f"is not valid JSON: {error}") from None
    if not isinstance(stated, dict) or not isinstance(stated.get("expectations"), list) or not stated["expectations"]:
        raise EvidenceError(path, 'is not an expectation suite: it needs a list "expectations" that is not empty')
    expectations = []
    # One by one, since GX skips what it cannot read in a stored suite, and the rest could then pass.
    for number, fields in enumerate(stated["expectations"], start=1):
        try:
            config = ExpectationConfiguration(**{**fields, "id": None, "rendered_content": None})
            config.kwargs.pop("result_format", None)
            expectations.append(config.to_domain_obj())
        except Exception as error:  # GX raises pydantic's errors, Python's and several of its own.
            problem = " ".join(str(error).split())
            raise EvidenceError(path, f"expectation {number} is not one that GX 1.x can read: {problem}") from None
    return stated.get("name") and str(stated["name"]), expectations


def _kind(name: str, arguments: dict[str, Any]) -> Kind | None:
    members = list(arguments.get("value_set") or ())
    values = [arguments.get("min_value"), arguments.get("max_value"), *members]
    if any(isinstance(value, date) for value in values):
        return "instant"
    if any(isinstance(value, str) for value in values) or _ABOUT_TEXT.search(name):
        return "text"
    if _ABOUT_SIZE.search(name) or any(type(member) in (int, float) for member in members):
        return "number"
    return None


def _columns(arguments: dict[str, Any]) -> list[str]:
    single = [arguments.get(name) for name in ("column", "column_A", "column_B")]
    lists = [*(arguments.get("column_list") or ()), *(arguments.get("column_set") or ())]
    return [name for name in single + lists if isinstance(name, str)]


def _exception(info: Any) -> str | None:
    """GX reports one exception, or one for each metric that failed."""
    for entry in [info] if "raised_exception" in info else info.values():
        if entry["raised_exception"]:
            return " ".join(str(entry["exception_message"]).split())[:300] or "no message"
    return None
