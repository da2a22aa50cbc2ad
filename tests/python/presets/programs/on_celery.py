"""A worker's app. Run by Python, it prints the events of the tasks that it sends."""

import functools
import json
import os
import sys
import time

from celery import Celery
from celery.app import trace

from workaudit import Recorder

trace.LOG_RECEIVED = "Task %(name)s[%(id)s] received, ETA:[%(eta)s]"
app = Celery("shop", broker=os.environ["REDIS_URL"])
app.conf.update(task_send_sent_event=True, worker_send_task_events=True)
if store := os.environ.get("STORE"):
    Recorder(store).celery(app)


@app.task(bind=True, name="shop.step", max_retries=1)
def step(self):
    print(f"charging {self.request.id}: SECRET")
    if self.request.id == "broken-1" or (self.request.id == "flaky-1" and not self.request.retries):
        raise self.retry(countdown=3)
    if self.request.id == "later-1":
        raise self.retry(countdown=3000)
    if self.request.id == "killed-1":
        time.sleep(600)


@functools.cache
def send_once():
    if sys.argv[1:] == ["countdown"]:
        step.apply_async(task_id="later-1", countdown=3 * 3600)
        return
    for name in ("fine", "twice", "flaky", "broken", "later", "killed"):
        step.apply_async(task_id=f"{name}-1")
    step.apply_async(task_id="twice-1", countdown=3)
    step.apply_async(task_id="later-2", countdown=3000)
    step.apply_async(task_id="removed-1", expires=-1)
    step.apply_async(task_id="waiting-1", queue="unserved")


def note(event):
    """The first is a worker's heartbeat, which shows that none will be missed."""
    print(json.dumps(event), flush=True)
    send_once()


if __name__ == "__main__":
    with app.connection() as connection:
        app.events.Receiver(connection, {"*": note}).capture()
