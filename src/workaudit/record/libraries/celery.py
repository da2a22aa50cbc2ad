"""Celery's signals. All the apps of a process share them, so each is passed to the recorder of its app."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, lru_cache, wraps
from typing import Any

from celery import Celery, signals
from celery.exceptions import Ignore, Reject, TimeLimitExceeded, WorkerLostError
from kombu.exceptions import OperationalError
from kombu.messaging import Producer

from workaudit.record.event import Event, name, now
from workaudit.record.libraries import celery_chords as chords
from workaudit.record.libraries.hooks import harmless, labels_of
from workaudit.record.recorder import Labeller, Recorder, Run

_WORKER_SIGNALS = (
    *("task_prerun", "task_postrun", "task_failure", "task_revoked", "task_unknown", "task_rejected"),
    *("worker_init", "worker_ready"),
)
_connected: list["_Hooks"] = []
_publisher: ContextVar[Any] = ContextVar("workaudit_celery_app", default=None)


def connect(recorder: Recorder, app: Any, labels: Labeller | None = None, *, is_in_broker: bool = False) -> None:
    """An app has one recorder, and may also keep a log in its broker, for the collector."""
    others = (hooks for hooks in _connected if hooks.app is not app or hooks.is_in_broker != is_in_broker)
    _connected[:] = [_Hooks(recorder, app, labels, is_in_broker), *others]
    _hooks_of.cache_clear()
    _wrap_publishing()
    receivers = {signal: _receiver(signal) for signal in _WORKER_SIGNALS} | {"worker_process_shutdown": _leave}
    for signal, receiver in receivers.items():
        getattr(signals, signal).disconnect(dispatch_uid=__name__)
        getattr(signals, signal).connect(receiver, weak=False, dispatch_uid=__name__)


@lru_cache(64)
def _hooks_of(app: Any) -> list["_Hooks"]:
    """Its own, or else those of an app with the same broker, such as the one that it is a copy of."""
    found: dict[bool, _Hooks] = {}
    for hooks in sorted(_connected, key=lambda hooks: hooks.app is not app):
        if hooks.app.conf.broker_write_url == app.conf.broker_write_url:
            found.setdefault(hooks.is_in_broker, hooks)
    return list(found.values())


def _leave(**_: Any) -> None:
    """A pool's process ends without calling what atexit has."""
    for hooks in _connected:
        hooks.recorder._writer.leave()


@cache
def _wrap_publishing() -> None:
    """The signals of a publish do not say whose it is. They, and `hooks.wrap`, cost as much as the recording does."""
    producer: Any = Producer
    send_task, publish = Celery.send_task, producer.publish

    @wraps(send_task)
    def sending(app: Any, /, *rest: Any, **options: Any) -> Any:
        outer = _publisher.set(app)
        try:
            return send_task(app, *rest, **options)
        finally:
            _publisher.reset(outer)

    @wraps(publish)
    def publishing(*arguments: Any, **options: Any) -> Any:
        app, began, result = _publisher.get(), now(), publish(*arguments, **options)
        # Whatever else is sent meanwhile, such as a monitoring event, answers to no id.
        if app is not None and "correlation_id" in options:
            for hooks in _hooks_of(app):
                hooks.published(arguments, options, began)
        return result

    Celery.send_task, producer.publish = sending, publishing


def _receiver(signal: str) -> Callable[..., None]:
    def receive(sender: Any, **facts: Any) -> None:
        for hooks in _hooks_of(sender.app):
            getattr(hooks, signal)(sender=sender, **facts)

    return receive


class _Hooks:
    def __init__(self, recorder: Recorder, app: Any, labels: Labeller | None, is_in_broker: bool) -> None:
        self.recorder, self.app, self.is_in_broker, self._labels = recorder, app, is_in_broker, labels
        self._run: ContextVar[Run | None] = ContextVar("workaudit_celery_run", default=None)
        self._attribute = f"_workaudit_run_{is_in_broker}"
        self._harmless = harmless(recorder)
        self._entry_like = lru_cache(4096)(self._entry)

    def published(self, arguments: tuple[Any, ...], options: dict[str, Any], began: datetime) -> None:
        with self._harmless:
            body, headers, exchange, declare = arguments[1], options["headers"], options["exchange"], options["declare"]
            # Message protocol 1 has in its body what protocol 2 has in its headers.
            message = headers if "id" in headers else body
            sender, declared = message["task"], declare[0] if declare else None
            like = self._entry_like(sender, exchange, options["routing_key"], declared, bool(options.get("priority")))
            if like is None:
                return
            entry = Event("enqueued", began, name(message["id"]), like.task, like.queue, held_in=like.held_in)
            if message["eta"] or message["expires"]:
                entry.available_at, entry.expires_at = _instant(message["eta"]), _instant(message["expires"])
            if message is headers and (body[2]["chord"] or body[2]["chain"] or sender == chords.POLLING):
                entry.precedes = chords.bodies_after(sender, body)
            if self._labels:
                given = body[:2] if message is headers else (body["args"], body["kwargs"])
                entry.labels = labels_of(self._labels, sender, *given)
            self.recorder._enter(entry, self._run.get())

    def worker_init(self, sender: Any, **_: Any) -> None:
        """The first audit may come after the last worker with no recorder has gone."""
        with suppress(Exception):
            for queue, count in _consumers(sender.app) if not self.is_in_broker else ():
                counted = Event("consumers_counted", now(), queue=queue, worker_id=self.recorder._worker_id)
                counted.labels = {"count": str(count)}
                self.recorder._write(counted)

    def worker_ready(self, sender: Any, **_: Any) -> None:
        if not self.is_in_broker:
            self.recorder._serve(sender.hostname, lambda: list(sender.app.amqp.queues.consume_from))

    def task_prerun(self, task_id: str, task: Any, **_: Any) -> None:
        with self._harmless:
            request = task.request
            if not (request.is_eager or (request.delivery_info or {}).get("exchange") in self._broadcasts):
                host = (getattr(request, "origin", None) or "").rpartition("@")[2] or None
                run = self.recorder.started(task_id, task=task.name, is_unacked=bool(task.acks_late), published_by=host)
                vars(request)[self._attribute] = run
                self._run.set(run)

    def task_postrun(self, task: Any, state: str | None, retval: Any, **_: Any) -> None:
        with self._harmless:
            request = task.request
            if run := vars(request).pop(self._attribute, None):
                _end(run, request, state, retval)

    def task_failure(self, sender: Any, task_id: str, exception: BaseException, **_: Any) -> None:
        """The main process reports these two, as the child that ran the task is dead."""
        if isinstance(exception, WorkerLostError | TimeLimitExceeded):
            outcome: Any = "abandoned" if isinstance(exception, WorkerLostError) else "failed"
            self.recorder.ended(task_id, outcome, task=sender.name)

    def task_revoked(self, sender: Any, request: Any, **_: Any) -> None:
        if (request.delivery_info or {}).get("exchange") not in self._broadcasts:
            self.recorder.ended(request.id, "cancelled", task=sender.name)

    def task_unknown(self, id: str, name: str, **_: Any) -> None:
        self.recorder.ended(id, "abandoned", task=name)

    def task_rejected(self, message: Any, **_: Any) -> None:
        if "id" in (message.headers or {}):
            self.recorder.ended(message.headers["id"], "abandoned", task=message.headers.get("task"))

    @cached_property
    def _broadcasts(self) -> set[str]:
        """Every worker runs a broadcast task under the one id, and none owes it."""
        exchanges = (queue.exchange for queue in self.app.amqp.queues.values())
        return {exchange.name for exchange in exchanges if exchange and exchange.type == "fanout"}

    def _entry(self, task: str, exchange: Any, routing_key: str, declared: Any, has_priority: bool) -> Event | None:
        """What all such publishes have in common."""
        exchange = getattr(exchange, "name", exchange)
        if exchange in self._broadcasts:
            return None
        queue = routing_key if not exchange else declared and declared.name
        # An exchange may take any other routing key anywhere, as it does a countdown on quorum queues.
        is_known = not exchange or (
            declared and (exchange, routing_key) == (declared.exchange.name, declared.routing_key)
        )
        places = self._places(queue, has_priority) if is_known else ()
        return Event("enqueued", now(), None, name(task), name(queue), held_in=places)

    def _places(self, queue: str, has_priority: bool) -> tuple[str, ...]:
        options = self.app.conf.broker_transport_options
        transport = self.app.connection_for_write().get_transport_cls().driver_type
        if transport == "redis":
            steps = options.get("priority_steps", (3, 6, 9)) if has_priority else ()
            lists = [queue, *(queue + options.get("sep", "\x06\x16") + str(step) for step in steps if step)]
            keys = [*lists, options.get("unacked_key", "unacked")]
            return tuple(options.get("global_keyprefix", "") + key for key in keys)
        return (queue,) if transport == "amqp" else ()


def _consumers(app: Any) -> Iterator[tuple[str, int]]:
    """How many take from each queue, before this worker does. Redis shows only how many take from any."""
    with app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
        if connection.transport.driver_type == "redis":
            client = connection.default_channel.client
            taking = (str(client.connection_pool.connection_kwargs.get("db", 0)), "brpop")
            yield "", sum((one["db"], one["cmd"]) == taking for one in client.client_list())
        elif connection.transport.driver_type == "amqp":
            for queue in app.amqp.queues.consume_from:
                with suppress(*connection.channel_errors), connection.channel() as channel:
                    yield queue, channel.queue_declare(queue, passive=True).consumer_count


def _end(run: Run, request: Any, state: str | None, result: Any) -> None:
    if state is None:
        # The process is being ended, and the main one will say why.
        run.forget()
    elif isinstance(result, Ignore) and result.args == ("Replaced by new task",):
        # The last task of the replacement takes over this id, and may have run already.
        run.end("cancelled", at=run.started_at + timedelta(microseconds=1))
    elif state == "RETRY" or (isinstance(result, Reject) and result.requeue):
        run.end("retried")
    elif isinstance(result, Reject) and isinstance(result.reason, OperationalError):
        # The retry could not be published.
        run.end("abandoned")
    elif state in ("SUCCESS", "IGNORED"):
        run.end("completed", **chords.body_of(request.chord))
    else:
        run.end("failed")


def _instant(text: str | None) -> datetime | None:
    if not text:
        return None
    stated = datetime.fromisoformat(text)
    return stated if stated.tzinfo else stated.replace(tzinfo=UTC)
