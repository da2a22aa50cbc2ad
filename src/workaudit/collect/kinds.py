"""Each kind of queue, from a URL and plain options to a Collection. `shared` holds the fields of Options.

    for folder, cut in kinds.rq("redis://localhost/0", max_skew=2).cuts(Path("evidence")):
        ...

A client library is imported only by the kinds that need it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workaudit.collect.options import KOMBU_SEPARATOR, LEASE_SECONDS, MAX_BLOCK_MS, Options
from workaudit.collect.postgres import queries as query_files
from workaudit.collect.postgres.queries import Library
from workaudit.collect.reading import FINDINGS, Reader
from workaudit.collect.run import Collection
from workaudit.errors import WorkauditError, require_package

if TYPE_CHECKING:
    from workaudit.collect.postgres.collector import Database
    from workaudit.collect.redis.server import Server
    from workaudit.collect.redis.wipes import Traces


def sql(url: str, *, queries: Path, schema: str | None = None, **shared: Any) -> Collection:
    options = Options(**shared)
    ledgers = query_files.from_file(Path(queries))
    return _on_postgres(f"sql:{Path(queries).stem}", _postgres(url, options, schema), ledgers, None, options)


def pgqueuer(
    url: str, *, schema: str | None = None, prefix: str = "", lease_seconds: float = LEASE_SECONDS, **shared: Any
) -> Collection:
    options = Options(**shared)
    # PgQueuer does not quote its names, so Postgres has folded them.
    jobs, schema = f"{prefix.lower()}pgqueuer", schema and schema.lower()
    ledgers = query_files.pgqueuer(jobs, lease_seconds, names_crashes=not options.accepted_query)
    return _on_postgres(jobs, _postgres(url, options, schema), ledgers, Library(jobs, set(FINDINGS)), options)


def procrastinate(
    url: str, *, schema: str | None = None, lease_seconds: float = LEASE_SECONDS, **shared: Any
) -> Collection:
    options = Options(**shared)
    ledgers = query_files.procrastinate(lease_seconds)
    library = Library("procrastinate_jobs", {"DUPLICATE_STATE", "EXPIRED_LEASE"})
    return _on_postgres("procrastinate", _postgres(url, options, schema), ledgers, library, options)


def rq(url: str, *, prefix: str = "rq", max_block_ms: int = MAX_BLOCK_MS, **shared: Any) -> Collection:
    options = Options(**shared)
    server = _redis(url, options, max_block_ms)
    from workaudit.collect.redis.wipes import of_rq
    from workaudit.collect.rq.collector import read

    name = "rq" if prefix == "rq" else f"rq:{prefix}"
    return _on_redis(name, server, partial(read, server, prefix, options), partial(of_rq, prefix), options)


def celery(
    url: str,
    *,
    result_backend: str | None = None,
    queue: Sequence[str] = (),
    prefix: str = "",
    result_prefix: str = "",
    separator: str = KOMBU_SEPARATOR,
    unacked_key: str = "unacked",
    unacked_index_key: str = "unacked_index",
    visibility_timeout: float | None = None,
    shows_running: bool = False,
    max_block_ms: int = MAX_BLOCK_MS,
    **shared: Any,
) -> Collection:
    options = Options(**shared)
    broker = _redis(url, options, max_block_ms)
    from workaudit.collect.celery.collector import App, read
    from workaudit.collect.redis.wipes import of_celery

    app = App(
        broker=broker,
        backend=_redis(result_backend, options, max_block_ms) if result_backend else None,
        prefix=prefix,
        result_prefix=result_prefix,
        separator=separator,
        unacked_key=prefix + unacked_key,
        unacked_index_key=prefix + unacked_index_key,
        queues={queue} if isinstance(queue, str) else set(queue),
        visibility_timeout=visibility_timeout,
        shows_running=shows_running,
    )
    name = f"celery{prefix and ':' + prefix}"
    return replace(
        _on_redis(name, broker, partial(read, app), partial(of_celery, prefix), options), needs_acceptance=True
    )


KINDS: dict[str, Callable[..., Collection]] = {
    kind.__name__: kind for kind in (sql, pgqueuer, procrastinate, rq, celery)
}


def _on_postgres(
    kind: str, database: "Database", ledgers: dict[str, str], library: Library | None, options: Options
) -> Collection:
    from workaudit.collect.postgres.collector import read_queue

    name = f"{kind}@{database.name}{f'/{database.schema}' if database.schema else ''}"
    if library and not options.accepted_query:
        # Its ids come from a sequence, so one that is accepted anew is another job: the sequence has started again.
        options = replace(options, remember=0)
    if options.accepted_url:
        return _with_skew(name, partial(read_queue, database, ledgers, library), options)
    if options.accepted_query:
        ledgers["accepted"] = query_files.single(Path(options.accepted_query))
        library = library and replace(library, reveals=library.reveals | {"MISSING", "PHANTOM"})
    read = partial(read_queue, database, ledgers, library)
    return Collection(read, options.source or name, options, in_one_transaction=True)


def _on_redis(kind: str, server: "Server", read: Reader, traces: "Traces", options: Options) -> Collection:
    from workaudit.collect.redis.wipes import with_generation

    # Acceptance that is kept elsewhere names what a wipe took.
    read = read if options.accepted_query else with_generation(read, server, traces)
    return replace(_with_skew(f"{kind}@{server.name}", read, options), saves_room=True)


def _with_skew(name: str, read_queue: Reader, options: Options) -> Collection:
    read_acceptance = None
    if options.accepted_query or options.accepted_url:
        if not (options.accepted_query and options.accepted_url):
            raise WorkauditError("give both --accepted-query and --accepted-url")
        application = _postgres(options.accepted_url, options)
        from workaudit.collect.postgres import collector as postgres

        query = query_files.single(Path(options.accepted_query))
        read_acceptance = partial(postgres.read_acceptance, application, query)
    return Collection(read_queue, options.source or name, options, read_acceptance=read_acceptance)


def _postgres(url: str, options: Options, schema: str | None = None) -> "Database":
    require_package("psycopg", extra="postgres")
    from workaudit.collect.postgres.collector import Database

    return Database(url, options.timeout, schema)


def _redis(url: str, options: Options, max_block_ms: int) -> "Server":
    require_package("redis", extra="redis")
    from workaudit.collect.redis.server import Server

    return Server(url, options.timeout, max_block_ms)
