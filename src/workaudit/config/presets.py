"""Mappings for known systems. Each is a file in the dbt project's macros/presets, and is read from there."""

from typing import Any, Literal

from workaudit.config import spellings
from workaudit.config.fields import likely
from workaudit.packaged import PROJECT_DIR


def names() -> list[str]:
    return sorted(path.stem for path in (PROJECT_DIR / "macros" / "presets").glob("*.sql"))


def known(name: str) -> str:
    if name not in names():
        raise ValueError(f"names none that is shipped. {likely(name, names())}")
    return name


def data(name: str | None) -> dict[str, Any]:
    return dict(spellings.returned(f"presets/{name}.sql", f"preset_{name}")) if name else {}


def kind(name: str) -> Literal["events", "jobs"]:
    return "events" if data(name)["kind"] == "events" else "jobs"


def columns(name: str | None) -> dict[str, list[str]]:
    """Of each list, the headings that the rows have count. Versions and exports differ."""
    return dict(data(name).get("columns", {}))


def rules(name: str | None) -> list[tuple[str, dict[str, bool | list[str]]]]:
    """A meaning, and by heading the words that give it, or whether the cell must have a value. The first counts."""
    return list(data(name).get("when", ()))


def applied(stated: dict[str, Any]) -> dict[str, Any]:
    """A source's keys, over those of its preset. A word that the user places leaves the preset's meaning."""
    if (name := stated.get("preset")) not in names() or not isinstance(values := stated.get("values", {}), dict):
        return stated
    values = {meaning: some if isinstance(some, list) else [some] for meaning, some in values.items()}
    placed = {spellings.plain(str(word or "")) for some in values.values() for word in some}
    for meaning, some in data(name).get("values", {}).items():
        values[meaning] = [*values.get(meaning, ()), *(w for w in some if spellings.plain(w or "") not in placed)]
    keys = {**data(name).get("settings", {}), **data(name).get("lines", {})}
    return keys | stated | {"values": values}
