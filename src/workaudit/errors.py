from importlib.util import find_spec
from pathlib import Path

from workaudit.text import printable


class WorkauditError(Exception):
    """The base of every error that workaudit raises on purpose. Its text is written for the user."""


class EvidenceError(WorkauditError):
    """A file or folder that cannot be used as it is."""

    def __init__(self, path: Path, problem: str, line: int | None = None, column: str | None = None) -> None:
        unit = "row" if path.suffix.lower() in (".parquet", ".xlsx", ".json") else "line"
        place = (f", {unit} {line}" if line else "") + (f", column {column}" if column else "")
        super().__init__(printable(f"{path}{place}: {problem}"))
        self.path = path


def require_package(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise WorkauditError(f"this needs the {module} package: install workaudit with its `{extra}` extra")


def is_interrupt(error: BaseException | None) -> bool:
    """dbt, click and DuckDB each turn Ctrl-C into an error of their own."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or is_interrupt(error.__context__ or error.__cause__)
    )
