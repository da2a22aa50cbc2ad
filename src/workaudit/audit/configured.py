"""One audit of every source in workaudit.yml. One that cannot be read is UNVERIFIABLE, and stops no other."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from workaudit.audit import project, run
from workaudit.audit.fetching import Fetched, Recording, recordings_of, trims_due
from workaudit.audit.plan import release
from workaudit.config import Collector, Config, Evidence, Mapped
from workaudit.config.fields import MistakeAt
from workaudit.errors import WorkauditError
from workaudit.evidence.blame import stand_ins_to_retire
from workaudit.evidence.load import Loaded, Read, load_roots
from workaudit.evidence.mapped.load import load_source, state_the_run
from workaudit.evidence.mapped.parts import Bookmark, stored_bookmark
from workaudit.evidence.roots import Root
from workaudit.evidence.snapshots import StatedCut, When, undated
from workaudit.evidence.walk import has_entries
from workaudit.warehouse import Location, Warehouse

_OF_ONE_RUN = ("workaudit_again_since", "workaudit_max_age_seconds")
_FEW_ROWS = 100_000


@contextmanager
def audited_config(
    location: Location,
    config: Config,
    *,
    uncollected: Mapping[str, object] | None = None,
    fetched: Mapping[str, Fetched] | None = None,
    when: When | None = None,
    variables: Mapping[str, Any] | None = None,
    on_step: Callable[[str], None] = lambda _: None,
    was_quick: bool = False,
) -> Iterator[tuple[Warehouse, Loaded]]:
    """As `run.audited`. It collects nothing: `uncollected` has the error of each source whose collection failed.

    A caller that has `fetched` the sources' rows itself also trims the recorders' stores itself.
    `was_quick` says that the last audit of this warehouse was.
    """
    stated = variables_of(config, variables or {})

    def fill(warehouse: Warehouse) -> tuple[Loaded, Mapping[str, Any]]:
        unread = {name: str(error) for name, error in (uncollected or {}).items()} | unfetched
        loaded, built_with = _load(warehouse, config, when or When(), stated, unread, rows)
        if was_quick and loaded.read.rows < _FEW_ROWS and not loaded.has_calls:
            # More threads would add a fifth to its CPU time, and save none.
            warehouse.workbench.execute("set threads = 1")
        return loaded, built_with

    with (
        recordings_of(config) if fetched is None else nullcontext((fetched, dict[str, str]())) as (rows, unfetched),
        run.built(location, config.document.path, fill, on_step) as result,
    ):
        for trim in trims_due(result[0], rows).values() if fetched is None else ():
            trim.apply()
        yield result


def variables_of(config: Config, typed: Mapping[str, Any]) -> dict[str, Any]:
    stated = {**config.vars, **typed}
    if labels := list(dict.fromkeys([*config.all_labels, *(stated.get("workaudit_labels") or ())])):
        stated["workaudit_labels"] = labels
    deadlines = {name: source.deadlines for name, source in config.sources.items() if source.deadlines}
    if deadlines:
        stated["workaudit_deadlines"] = deadlines
    if "workaudit_sources" in stated:
        raise WorkauditError("The var workaudit_sources is for dbt projects. Here, sources go in workaudit.yml.")
    return stated


def why_unread(config: Config, name: str, error: Exception) -> str:
    if isinstance(error, MistakeAt):
        return config.document.at(("sources", name, *error.keys), str(error))
    return str(error)


def _load(
    warehouse: Warehouse,
    config: Config,
    when: When,
    variables: Mapping[str, Any],
    unread: dict[str, str],
    fetched: Mapping[str, Fetched],
) -> tuple[Loaded, Mapping[str, Any]]:
    job, labels = str(undated(config.document.path)), variables.get("workaudit_labels", [])
    entries: dict[str, Any] = {}
    roots: list[Root] = []
    read = Read()
    for name, source in config.sources.items():
        try:
            if name in unread:
                continue
            if isinstance(rows := fetched.get(name), Recording):
                known = _known(warehouse, name, rows.source, when, variables)
                entries[name], more = rows.load(warehouse, labels, *known)
                read += more
            elif rows:
                entries[name], more = rows.load(warehouse, labels)
                read += more
            elif isinstance(source, Mapped):
                is_log = source.kind == "events"
                bookmark = Bookmark(*_known(warehouse, name, source, when, variables)) if is_log else None
                entries[name], more = load_source(warehouse, name, source, labels, may_link=True, bookmark=bookmark)
                read += more
            else:
                cut = StatedCut(when.cutoff if isinstance(source, Evidence) else None, name)
                roots.append(Root(_folder(config, name, source), cut, name, config.max_age_of(name)))
        except (WorkauditError, OSError) as error:
            unread[name] = why_unread(config, name, error)

    loaded = Loaded(0, 0, [])
    if entries:
        facts = {name: {"max_age_seconds": config.max_age_of(name), **one["facts"]} for name, one in entries.items()}
        for name in fetched.keys() & facts.keys():
            facts[name] |= fetched[name].facts
        entries = {name: {key: value for key, value in one.items() if key != "facts"} for name, one in entries.items()}
        state_the_run(warehouse, job, when, facts)
    if roots or unread:
        again = run.again_since(variables)
        loaded = load_roots(
            warehouse, job, roots, may_link=True, labels=labels, again_since=again, unread=unread, taken=set(entries)
        )
        for snapshot_id in stand_ins_to_retire(warehouse, [root.name for root in roots if root.name]):
            project.run_operation(warehouse, "prune_history", snapshot_id=snapshot_id)
        entries[next(name for name in config.sources if name not in entries)] = {"evidence": "loaded"}
    # With folders alone the models need no var.
    if any("evidence" not in entry for entry in entries.values()):
        variables = {**variables, "workaudit_sources": entries}
    return replace(loaded, read=loaded.read + read), variables


def _known(
    warehouse: Warehouse, name: str, source: Mapped, when: When, variables: Mapping[str, Any]
) -> tuple[str, str | None]:
    """A salt, since other settings may judge old rows otherwise; and the bookmark, unless other cutoffs need them."""
    rules = {name: value for name, value in variables.items() if name not in _OF_ONE_RUN}
    salt = json.dumps([source.model_dump(exclude={"origin", "max_age"}), rules, release()], default=str)
    needs_all = when != When() or run.again_since(variables)
    return salt, None if needs_all else stored_bookmark(warehouse, name)


def _folder(config: Config, name: str, source: Evidence | Collector) -> Path:
    if isinstance(source, Evidence):
        return source.origin
    if not has_entries(folder := config.folder_of(name)):
        raise WorkauditError(f"{folder} holds no snapshot yet")
    return folder
