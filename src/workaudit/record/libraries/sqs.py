"""The events of a boto3 SQS client. A message is started when it is received, and completed when it is deleted."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import wraps
from typing import Any

from workaudit.record.event import Event, now
from workaudit.record.libraries.hooks import harmless
from workaudit.record.recorder import Recorder, Run

# SQS's default, for a client that may not ask for the queue's own.
_VISIBILITY_SECONDS = 30
_REMEMBERED = 50_000
# Several clients of one process may share the work on a message.
_runs: OrderedDict[str, Run] = OrderedDict()
_deleted: OrderedDict[str, None] = OrderedDict()
_sent: OrderedDict[str, None] = OrderedDict()


def connect(recorder: Recorder, client: Any) -> None:
    # A resource has its client here.
    client = getattr(client.meta, "client", client)
    hooks, events = _Hooks(recorder, client), client.meta.events
    for event, hook in (("before-parameter-build.sqs", hooks.before), ("after-call.sqs", hooks.after)):
        events.unregister(event, unique_id=f"workaudit-{event}")
        events.register(event, hook, unique_id=f"workaudit-{event}")


def recorded_handler(recorder: Recorder, handler: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(handler)
    def handle(event: Any, context: Any) -> Any:
        runs: list[Run] = []
        with harmless(recorder):
            for record in event.get("Records", ()) if isinstance(event, dict) else ():
                if record.get("eventSource") == "aws:sqs":
                    queue = record["eventSourceARN"].rpartition(":")[2]
                    runs.append(_start(recorder, record["messageId"], record["receiptHandle"], queue))
        failed = {run.work_id for run in runs}
        try:
            result = handler(event, context)
            with suppress(TypeError, KeyError):  # Lambda too fails the whole batch for a report that it cannot read.
                report = result.get("batchItemFailures") if isinstance(result, dict) else None
                if (named := {item["itemIdentifier"] for item in report or ()}) <= failed:
                    failed = named
            return result
        finally:
            for run in runs:
                run.end("retried" if run.work_id in failed else "completed")

    return handle


def _start(recorder: Recorder, message_id: str, receipt: str, queue: str) -> Run:
    return recorder.started(message_id, task=queue, queue=queue, attempt_id=_attempt_of(receipt), is_unacked=True)


class _Hooks:
    def __init__(self, recorder: Recorder, client: Any) -> None:
        self.recorder, self._client = recorder, client
        self._visibilities: dict[str, int] = {}

    def before(self, params: Any, context: Any, **_: Any) -> None:
        context["workaudit"] = (now(), params)

    def after(self, http_response: Any, parsed: Any, model: Any, context: Any, **_: Any) -> None:
        with harmless(self.recorder):
            began, request = context["workaudit"]
            if http_response.status_code >= 300 or "QueueUrl" not in request:
                return
            url, operation = request["QueueUrl"], model.name.removesuffix("Batch")
            queue = url.rstrip("/").rpartition("/")[2]
            for asked, answer in _entries(request, parsed):
                if operation == "SendMessage" and _is_new(answer["MessageId"], queue):
                    due = began + timedelta(seconds=asked["DelaySeconds"]) if asked.get("DelaySeconds") else None
                    self.recorder.published(
                        answer["MessageId"], task=queue, queue=queue, available_at=due, held_in=[url], at=began
                    )
                elif operation == "DeleteMessage":
                    self._complete(asked["ReceiptHandle"], queue)
                elif operation == "ChangeMessageVisibility" and (run := _runs.get(asked["ReceiptHandle"])):
                    run.held_until = time.monotonic() + asked["VisibilityTimeout"]
                    if not asked["VisibilityTimeout"]:
                        run.end("retried", at=began)
            for message in parsed.get("Messages", ()):
                run = _start(self.recorder, message["MessageId"], message["ReceiptHandle"], queue)
                seconds = request["VisibilityTimeout"] if "VisibilityTimeout" in request else self._visibility(url)
                run.held_until = time.monotonic() + seconds
                _remember(_runs, message["ReceiptHandle"], run)

    def _visibility(self, url: str) -> int:
        if url not in self._visibilities:
            self._visibilities[url] = _VISIBILITY_SECONDS
            with suppress(Exception):
                reply = self._client.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])
                self._visibilities[url] = int(reply["Attributes"]["VisibilityTimeout"])
        return self._visibilities[url]

    def _complete(self, receipt: str, queue: str) -> None:
        """Also if it was given back meanwhile: the work was done, and a second delivery is a duplicate."""
        if (attempt_id := _attempt_of(receipt)) in _deleted:
            return
        _remember(_deleted, attempt_id, None)
        if run := _runs.pop(receipt, None):
            run.forget()
        # If another process received it, only the receipt is known here. The audit finds the message by that.
        self.recorder._write(Event("completed", now(), run.work_id if run else None, queue, attempt_id=attempt_id))


def _attempt_of(receipt: str) -> str:
    """The same in every process. The receipt itself would let a reader of the log delete the message."""
    return f"sqs-{hashlib.sha256(receipt.encode()).hexdigest()[:20]}"


def _entries(request: Any, response: Any) -> Iterator[tuple[Any, Any]]:
    """What was asked and answered for each message that succeeded."""
    if "Entries" in request:
        asked = {entry["Id"]: entry for entry in request["Entries"]}
        yield from ((asked[answer["Id"]], answer) for answer in response.get("Successful", ()))
    else:
        yield request, response


def _is_new(message_id: str, queue: str) -> bool:
    """A FIFO queue accepts a repeated send, and delivers nothing for it. The audit drops those of other processes."""
    is_new = message_id not in _sent
    if queue.endswith(".fifo"):
        _remember(_sent, message_id, None)
    return is_new


def _remember(recent: OrderedDict[str, Any], key: str, value: Any) -> None:
    recent[key] = value
    if len(recent) > _REMEMBERED:
        recent.popitem(last=False)
