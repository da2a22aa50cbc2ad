"""The events of a boto3 SQS client. A message is started when it is received, and completed when it is deleted."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from workaudit.record.event import Event, now
from workaudit.record.libraries.hooks import harmless
from workaudit.record.recorder import Recorder, Run

# SQS's default. A longer one does no harm: the message then counts as waiting while it is still in flight.
_VISIBILITY_SECONDS = 30
_REMEMBERED = 50_000
# Several clients of one process may share the work on a message.
_runs: OrderedDict[str, Run] = OrderedDict()
_deleted: OrderedDict[str, None] = OrderedDict()
_sent: OrderedDict[str, None] = OrderedDict()


def connect(recorder: Recorder, client: Any) -> None:
    hooks = _Hooks(recorder)
    # A resource has its client here.
    events = getattr(client.meta, "client", client).meta.events
    for event, hook in (("before-parameter-build.sqs", hooks.before), ("after-call.sqs", hooks.after)):
        events.unregister(event, unique_id=f"workaudit-{event}")
        events.register(event, hook, unique_id=f"workaudit-{event}")


class _Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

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
                attempt_id = _attempt_of(message["ReceiptHandle"])
                run = self.recorder.started(message["MessageId"], task=queue, queue=queue, attempt_id=attempt_id)
                run.held_until = time.monotonic() + request.get("VisibilityTimeout", _VISIBILITY_SECONDS)
                _remember(_runs, message["ReceiptHandle"], run)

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
