"""A live queue in workaudit.yml. Its options are those of `workaudit collect`, whose defaults they keep."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SecretStr

from workaudit.config.fields import Label, Local, MaxAge, Model, OneOrMore, Seconds, Text

_Wait = Annotated[Seconds, Field(gt=0)]


def _by_task(stated: Any) -> Any:
    return stated if isinstance(stated, dict) else {"default": stated}


class Source(Model):
    max_age: MaxAge | None = None
    labels: OneOrMore[Label] = Field(default_factory=list)
    # By task, and `default`.
    deadline: Annotated[dict[Text, Seconds], BeforeValidator(_by_task)] | None = None
    must_end_as: OneOrMore[Text] | None = None

    @property
    def deadlines(self) -> dict[str, Any]:
        """Its entry in the var workaudit_deadlines."""
        return self.model_dump(include={"deadline", "must_end_as"}, exclude_none=True)


class Collector(Source):
    kind: str
    origin: SecretStr
    # The evidence folder that its snapshots are added to.
    out: Local | None = None

    def urls(self) -> list[str]:
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]

    def options(self) -> dict[str, Any]:
        """The keywords for this kind's collector."""
        stated = {name: value for name, value in self if value is not None and name not in Collector.model_fields}
        return {name: v.get_secret_value() if isinstance(v, SecretStr) else v for name, v in stated.items()}


class _Queue(Collector):
    accepted_query: Local | None = None
    accepted_url: SecretStr | None = None
    retention: Seconds | Annotated[float, Field(ge=0)] | None = None
    remember: Annotated[float, Field(ge=0, le=1e6)] | None = None
    max_skew: Annotated[_Wait, Field(le=60)] | None = None
    once: bool | None = None
    timeout: _Wait | None = None


class _OnPostgres(_Queue):
    schema_: Text | None = Field(None, alias="schema")

    def options(self) -> dict[str, Any]:
        return {name.rstrip("_"): value for name, value in super().options().items()}


class _Sql(_OnPostgres):
    queries: Local


class _Procrastinate(_OnPostgres):
    lease_seconds: _Wait | None = None


class _PgQueuer(_Procrastinate):
    prefix: Text | None = None


class _Rq(_Queue):
    prefix: Text | None = None
    max_block_ms: Annotated[int, Field(ge=1)] | None = None


class _Celery(_Rq):
    result_backend: SecretStr | None = None
    queue: OneOrMore[Text] | None = None
    result_prefix: Text | None = None
    separator: str | None = None
    unacked_key: Text | None = None
    unacked_index_key: Text | None = None
    visibility_timeout: _Wait | None = None
    shows_running: bool | None = None


COLLECTORS: dict[str, type[Collector]] = {
    "rq": _Rq,
    "celery": _Celery,
    "pgqueuer": _PgQueuer,
    "procrastinate": _Procrastinate,
    "sql": _Sql,
    "guard": Collector,
}
