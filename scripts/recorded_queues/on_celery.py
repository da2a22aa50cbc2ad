import os
import signal
import time
from typing import Any

from celery import Celery, chord, group
from celery.exceptions import Ignore
from kombu.common import Broadcast
from kombu.entity import Exchange, Queue

from recorded_queues.common import BROKER, SECRET, behave, recorder, serve

app = Celery("shop", broker=BROKER, backend=os.environ.get("BACKEND"))
app.conf.task_queues = [Queue("celery"), Broadcast("everyone")]
recorder.celery(app, labels=lambda task, args, kwargs: {"kind": kwargs.get("kind")})


@app.task(name="work", bind=True)
def work(self: Any, *_: Any, kind: str = "ok", secret: str = SECRET) -> Any:
    if kind == "ignore":
        raise Ignore
    if kind == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if kind.startswith("replace"):
        parts = [work.s(), work.s()]
        return self.replace({"replace": parts[0], "replace_chain": parts[0] | parts[1]}.get(kind) or group(parts))
    if kind == "forget_chord":
        # As when the backend evicts what the other part has stored.
        parts = self.backend.get_key_for_group(self.request.group, ".j")
        while not self.backend.client.delete(parts):
            time.sleep(0.05)
    try:
        behave(kind, self.request.id)
    except ValueError:
        if kind == "flaky":
            raise self.retry(countdown=0) from None
        raise


@app.task(name="late_work", bind=True, acks_late=True, reject_on_worker_lost=True)
def late(self: Any, kind: str, secret: str) -> None:
    if kind == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    behave(kind, self.request.id)


def publish(kind: str, delay: float | None = None, queue: str | None = None, task: str = "work", **options: Any) -> Any:
    return app.send_task(task, kwargs={"kind": kind, "secret": SECRET}, countdown=delay, queue=queue, **options).id


def again(work_id: str) -> Any:
    return publish("ok", task_id=work_id)


def purge(queue: str) -> None:
    with app.connection_for_write() as connection:
        connection.default_channel.queue_purge(queue)


def dead_letter() -> Any:
    """A task that RabbitMQ itself moves to another queue."""
    with app.connection_for_write() as connection:
        Queue("dead", Exchange("dead", "fanout"))(connection.default_channel).declare()
    limits = {"x-message-ttl": 100, "x-dead-letter-exchange": "dead"}
    return app.send_task("work", queue=Queue("brief", Exchange("brief"), "brief", queue_arguments=limits)).id


def outlast_visibility() -> None:
    """What every worker on Redis does to a message that has been unacknowledged for an hour."""
    with app.connection_for_write(transport_options={"visibility_timeout": 0}) as connection:
        connection.default_channel.qos.restore_visible(num=100, interval=1)


def revoke(work_id: str, terminate: bool = False) -> None:
    app.control.revoke(work_id, terminate=terminate)


def canvas(shape: str, kind: str = "ok") -> Any:
    first, job = work.s(kind=kind).set(countdown=880 if kind == "later" else None), work.s
    shapes = {
        "chain": lambda: first | job() | job(),
        "chord": lambda: chord([first, job()], job()),
        "chains_in_chord": lambda: chord([first | job(), job()], job() | job()),
        "chord_in_chord": lambda: chord([chord([first, job()], job()), job()], job()),
        "chord_in_chain": lambda: job() | group(first, job()) | group(job(), job()) | job(),
    }
    return shapes[shape]().apply_async().id


if __name__ == "__main__":
    serve(globals())
