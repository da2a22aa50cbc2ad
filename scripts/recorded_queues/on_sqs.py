import json
import signal
import sys
from functools import cache
from typing import Any

import boto3

from recorded_queues.common import HOME, SECRET, behave, recorder, serve

client = boto3.client("sqs")
recorder.sqs(client)


@cache
def url(queue: str) -> Any:
    attributes = {}
    if queue == "work":
        dead = client.get_queue_attributes(QueueUrl=url("dead"), AttributeNames=["QueueArn"])["Attributes"]
        attributes["RedrivePolicy"] = json.dumps({"deadLetterTargetArn": dead["QueueArn"], "maxReceiveCount": 3})
    return client.create_queue(QueueName=f"{HOME.name}-{queue}", Attributes=attributes)["QueueUrl"]


def consume() -> None:
    stopping = []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    while not stopping:
        reply = client.receive_message(QueueUrl=url("work"), WaitTimeSeconds=1, MaxNumberOfMessages=10)
        done = []
        for message in reply.get("Messages", []):
            receipt, kind = {"ReceiptHandle": message["ReceiptHandle"]}, json.loads(message["Body"])["kind"]
            try:
                behave(kind, message["MessageId"])
                done.append({"Id": message["MessageId"], **receipt})
            except ValueError:
                client.change_message_visibility(QueueUrl=url("work"), VisibilityTimeout=0, **receipt)
        if done:
            client.delete_message_batch(QueueUrl=url("work"), Entries=done)


def publish(kind: str, delay: float | None = None, queue: str = "work") -> Any:
    body = json.dumps({"kind": kind, "secret": SECRET})
    return client.send_message(QueueUrl=url(queue), MessageBody=body, DelaySeconds=int(delay or 0))["MessageId"]


def again(work_id: str) -> Any:
    """SQS chooses its ids, so this is a new message, which two consumers finish."""
    (sent,) = client.send_message_batch(QueueUrl=url("twice"), Entries=[{"Id": "1", "MessageBody": "-"}])["Successful"]
    receipts = []
    for _ in range(2):
        (message,) = client.receive_message(QueueUrl=url("twice"), WaitTimeSeconds=20, VisibilityTimeout=1)["Messages"]
        receipts.append(message["ReceiptHandle"])
    for receipt in receipts:
        client.delete_message(QueueUrl=url("twice"), ReceiptHandle=receipt)
    return sent["MessageId"]


def serve_one(queue: str) -> None:
    """Show that the queue's consumer has a recorder. What was waiting there stays."""
    waiting = boto3.Session().client("sqs").receive_message(QueueUrl=url(queue))["Messages"][0]["ReceiptHandle"]
    publish("ok", queue=queue)
    (message,) = client.receive_message(QueueUrl=url(queue))["Messages"]
    client.delete_message(QueueUrl=url(queue), ReceiptHandle=message["ReceiptHandle"])
    client.change_message_visibility(QueueUrl=url(queue), ReceiptHandle=waiting, VisibilityTimeout=0)


def purge(queue: str) -> None:
    client.purge_queue(QueueUrl=url(queue))


if __name__ == "__main__":
    consume() if "consume" in sys.argv else serve(globals())
