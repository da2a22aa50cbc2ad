"""The dbt project's macros for values, as DuckDB's SQL. So a file's values are read as those of a user's table are."""

import re
from collections.abc import Callable
from functools import cache

from workaudit.packaged import PROJECT_DIR
from workaudit.text import sql_string

_MACRO = re.compile(r"\{% macro (\w+)\(.*?endmacro %\}", re.DOTALL)


class Macros:
    """It stands for both `workaudit` and `adapter` in a macro."""

    literal = staticmethod(sql_string)
    md5 = "md5({})".format

    def dispatch(self, name: str, _package: str) -> Callable[..., str]:
        return _compiled(f"duckdb__{name}" if f"duckdb__{name}" in _sources() else f"default__{name}")

    def __getattr__(self, name: str) -> Callable[..., str]:
        return _compiled(name)


@cache
def _sources() -> dict[str, str]:
    texts = (path.read_text(encoding="utf-8") for path in (PROJECT_DIR / "macros").rglob("*.sql"))
    return {macro[1]: macro[0] for text in texts for macro in _MACRO.finditer(text)}


@cache
def _compiled(name: str) -> Callable[..., str]:
    import jinja2

    module = jinja2.Template(_sources()[name]).make_module({"workaudit": Macros(), "adapter": Macros()})
    macro: Callable[..., str] = getattr(module, name)
    return macro
