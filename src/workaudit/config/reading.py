"""Read workaudit.yml. Each mistake is reported with its line and the likely fix."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from workaudit.config import presets, spellings
from workaudit.config.collectors import COLLECTORS, Source
from workaudit.config.document import Document, Place
from workaudit.config.fields import QUESTION, MistakeAt, likely
from workaudit.config.models import Config, Evidence, Mapped, Rows
from workaudit.errors import WorkauditError

M = TypeVar("M", bound=BaseModel)
DEFAULT_PATH = Path("workaudit.yml")
MAX_SOURCES = 200
_KINDS: dict[str, type[Source]] = {
    "events": Mapped,
    "jobs": Mapped,
    "traces": Mapped,
    "evidence": Evidence,
    **COLLECTORS,
}
_NAME = re.compile(r"\w[\w .@-]{0,79}")
_EXPECTED = {
    "dict_type": "must be a mapping, as in {name: value}",
    "model_type": "must be a mapping, as in {name: value}",
    "list_type": "must be a list, as in [one, two]",
    "string_type": "must be one word or text",
    "bool_parsing": "must be true or false",
}


def read_config(path: Path = DEFAULT_PATH) -> Config:
    if not path.is_file():
        raise WorkauditError(f"{path} does not exist. Name a file or folder to audit, or run `workaudit init FILE`.")
    document = Document(path)
    return validated(document.read(), document)


def validated(stated: Any, document: Document) -> Config:
    """A config from plain values, or an error that lists every mistake in them."""
    mistakes: list[str] = []

    def checked(model: type[M], values: Any, place: Place, kind: str = "") -> M | None:
        try:
            return model.model_validate(values, context={"folder": document.path.parent})
        except ValidationError as error:
            found = dict(_explained(model, detail, place, kind) for detail in reversed(error.errors()))
            mistakes.extend(document.at(where, problem) for where, problem in reversed(found.items()))
            return None

    named = stated.get("sources") if isinstance(stated, dict) else None
    if not named or not isinstance(named, dict):
        advice = "Write `sources:`, below it a name, and below that `jobs: FILE` or `events: FILE`"
        raise WorkauditError(document.at(("sources",), f"names no source. {advice}"))
    if len(named) > MAX_SOURCES:
        raise WorkauditError(document.at(("sources",), f"has over {MAX_SOURCES} sources, the limit. Split it"))
    sources = {}
    for name, values in named.items():
        place = ("sources", name)
        kinds = [key for key in values if key in _KINDS] if isinstance(values, dict) else []
        if not _NAME.fullmatch(name):
            mistakes.append(document.at(place, "a source's name is up to 80 letters, digits and _ . @ -"))
        elif len(kinds) != 1:
            mistakes.append(document.at(*_without_one_kind(place, values, kinds)))
        else:
            [kind] = kinds
            if source := checked(_KINDS[kind], _with_origin(kind, values), place, kind):
                sources[name] = source
    config = checked(Config, stated | {"sources": sources, "document": document}, ())
    mistakes += (document.at(mistake.keys, str(mistake)) for mistake in (config.mistakes() if config else ()))
    if mistakes or config is None:
        raise WorkauditError("\n".join(mistakes))
    return config


def rows_at(origin: str, stated: dict[str, Any], columns: dict[str, list[str]]) -> Rows:
    """Rows that the command line names, of a kind that is not known yet."""
    known = {*spellings.columns("events"), *spellings.columns("jobs")}
    if wrong := next((name for name in columns if name not in known), None):
        raise WorkauditError(f'--column: "{wrong}" is not one of our columns. {likely(wrong, sorted(known))}')
    try:
        # With no table named, the server lists those that it has.
        table = {"table": QUESTION} if "://" in origin else {}
        kind = presets.kind(stated["preset"]) if stated.get("preset") in presets.names() else "jobs"
        return Rows.model_validate({"kind": kind, "origin": origin, "columns": columns, **table, **stated})
    except ValidationError as error:
        raise WorkauditError(_explained(Rows, error.errors()[0], (), "FILE_OR_URL")[1]) from None


def _with_origin(kind: str, values: dict[str, Any]) -> dict[str, Any]:
    """The key that names a source's kind also says where it is. Its other tables share its database and times."""
    rest = {key: value for key, value in values.items() if key != kind}
    rest = presets.applied(rest) if _KINDS[kind] is Mapped else rest

    def beside(named: Any) -> Any:
        stated = {"from": named} if isinstance(named, str) else named
        if not isinstance(stated, dict):
            return stated
        times = {key: rest.get(key) for key in ("timezone", "times_from")}
        return times | ({"from": values[kind]} if "table" in stated else {}) | stated

    if "accepted" in rest:
        rest["accepted"] = beside(rest["accepted"])
    if ended := rest.get("ended"):
        rest["ended"] = list(map(beside, ended if isinstance(ended, list) else [ended]))
    own = {"kind": "events", "is_traces": True} if kind == "traces" else {"kind": kind}
    return rest | own | {"origin": values[kind]}


def _without_one_kind(place: Place, values: Any, kinds: list[str]) -> tuple[Place, str]:
    if kinds:
        return (*place, kinds[1]), f"{place[1]} is both {kinds[0]} and {kinds[1]}. Make them two sources"
    if place[1] in _KINDS and not isinstance(values, dict):
        return place, f"this source has no name. Put a line such as `billing:` above `{place[1]}:`, and indent that"
    for key in values if isinstance(values, dict) else ():
        if advice := likely(key, _KINDS, or_list=False):
            return (*place, key), f'there is no kind of source "{key}". {advice}'
    return place, f"{place[1]} does not say what it reads. Indented below it, give one of {', '.join(_KINDS)}"


def _explained(model: type[BaseModel], detail: ErrorDetails, start: Place, kind: str) -> tuple[Place, str]:
    # A union's members appear among the keys, as "float" or "function-before[...]".
    keys = [key for key in detail["loc"] if isinstance(key, int) or not re.search(r"\[|^(constrained-)?float$", key)]
    place = (*start, *([kind] if keys == ["origin"] else keys))
    name = next((key for key in reversed(place) if isinstance(key, str)), "")
    error = detail.get("ctx", {}).get("error")
    if isinstance(error, MistakeAt):
        return (*place, *error.keys), str(error)
    if detail["type"] == "extra_forbidden":
        return place, f'there is no setting "{name}" here. {likely(name, _settings(model, keys[:-1]))}'
    if detail["type"] == "missing":
        return place, f"{place[-2]} also needs `{name}:`"
    if detail["input"] is None:
        return place, f"{name} has no value"
    problem = error or _EXPECTED.get(detail["type"]) or re.sub(r"^\w+ |, unable .*", "", detail["msg"])
    return place, f"{name} {problem}"


def _settings(model: type[BaseModel], keys: list[str | int]) -> Iterator[str]:
    for key in (key for key in keys if isinstance(key, str)):
        kinds = (get_args(one) or [one] for one in get_args(model.model_fields[key].annotation))
        model = next(one for one, *_ in kinds if issubclass(one, BaseModel))
    names = (field.alias or name for name, field in model.model_fields.items())
    return (name for name in names if name not in ("kind", "is_traces", "origin", "document"))
