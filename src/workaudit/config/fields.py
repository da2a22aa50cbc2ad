"""The kinds of value that workaudit.yml holds. No message here quotes a value, which may be a password."""

import difflib
import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr, ValidationInfo
from pytimeparse.timeparse import timeparse

from workaudit import passwords, redis_url
from workaudit.errors import WorkauditError
from workaudit.text import LABEL, sql_string

T = TypeVar("T")
# What `workaudit init` writes where it cannot tell.
QUESTION = "?"
_URL = re.compile(r"\s*(?:jdbc:)?(\w{2,})(?:\+\w+)?://(.*?)\s*", re.DOTALL)


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


class MistakeAt(WorkauditError, ValueError):
    """A mistake in one part of the value that is being checked."""

    def __init__(self, keys: tuple[str | int, ...], problem: str) -> None:
        super().__init__(problem)
        self.keys = keys


def likely(typed: str, known: Iterable[str], *, or_list: bool = True) -> str:
    names = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(typed.lower(), names, n=1, cutoff=0.7):
        return f"Did you mean {names[near[0]]}?"
    return f"These exist: {', '.join(list(names.values())[:60])}" if or_list else ""


def _stored(text: str) -> str:
    """All but a URL ends up in a file's name, the history or dbt's artifacts."""
    if passwords.hidden(text) != text:
        raise ValueError("holds a password, and takes no URL. Leave that out")
    if not text.strip():
        raise ValueError("is empty")
    return text


def _seconds(text: Any) -> float:
    span = float(text) if re.fullmatch(r"\d+(\.\d+)?", str(text)) else timeparse(str(text))
    if span is None or not 0 <= span < 1e10:
        raise ValueError("is not a span such as 90s, 15m, 2h or 7d")
    return float(span)


def _max_age(text: Any) -> float:
    return -1 if str(text).lower() in ("off", "false") else _seconds(text)


def _path(text: Any, info: ValidationInfo) -> Path:
    if not isinstance(text, str):
        raise ValueError("must be one path")
    if _URL.fullmatch(text) or passwords.holds_one(text):
        raise ValueError("takes a path, not a URL")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / Path(_stored(text)).expanduser()


def _origin(text: Any, info: ValidationInfo) -> Path | SecretStr:
    url = _URL.fullmatch(text) if isinstance(text, str) else None
    if url and url[1].lower() in ("postgres", "postgresql"):
        return SecretStr(f"postgresql://{url[2]}")
    if url and url[1] in redis_url.SCHEMES and info.data.get("kind") == "events":
        return SecretStr(text.strip())
    if url or not isinstance(text, str) or passwords.holds_one(text) or text.startswith(("ref(", "source(")):
        raise ValueError("must be a path, a glob or postgresql://USER@HOST/DATABASE")
    return _path(text, info)


def _label(name: str) -> str:
    if not LABEL.fullmatch(name):
        raise ValueError('must be a name such as customer_id, which also matches "Customer ID"')
    return name.lower()


def _pattern(text: str) -> str:
    """DuckDB runs it, with RE2. Python names its groups, and finds the line of a fault."""
    import duckdb

    text = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", text.strip("\n"))
    try:
        re.compile(text)
        with duckdb.connect() as db:
            db.execute(f"select regexp_matches('', {sql_string(text)})")
    except re.error as error:
        raise ValueError(f"is no regular expression: {error}") from None
    except duckdb.Error:
        raise ValueError("must do without look-ahead, look-behind and back-references, which RE2 lacks") from None
    return text


Pattern = Annotated[str, AfterValidator(functools.cache(_pattern))]
Text = Annotated[str, AfterValidator(_stored)]
Label = Annotated[str, AfterValidator(_label)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
# -1 says that old evidence is meant.
MaxAge = Annotated[float, BeforeValidator(_max_age)]
# From the folder that the file is in.
Local = Annotated[Path, BeforeValidator(_path)]
Origin = Annotated[Path | SecretStr, BeforeValidator(_origin)]
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
