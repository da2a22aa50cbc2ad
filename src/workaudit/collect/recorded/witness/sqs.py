"""SQS gives approximate counts. The endpoint and credentials are boto3's own, never taken from the log."""

import json
import re
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from workaudit.collect.recorded.witness.base import Consumers, Holding, someone_at
from workaudit.errors import WorkauditError

_COUNTS = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]


class SqsWitness:
    # AWS says that the counts may take a minute to become consistent, and must be zero for several to show no messages.
    lag_seconds, settling_seconds, discards = 60.0, 180.0, True

    def __init__(self, url: str) -> None:
        parts = re.fullmatch(r"sqs://([a-z0-9-]*)/?", url)
        if not parts:
            raise WorkauditError("write sqs:// or sqs://REGION. Credentials come from where boto3 finds them.")
        self.name = url
        patience = Config(connect_timeout=5, read_timeout=20, retries={"max_attempts": 2})
        with self._reaching():
            self._client = boto3.Session().client("sqs", region_name=parts[1] or None, config=patience)

    def look(self, places: Sequence[str], wanted: Set[str], since: datetime) -> Holding:
        with self._reaching():
            attributes = self._attributes(places[0])
            dead_after = None
            if policy := json.loads(attributes.get("RedrivePolicy") or "{}"):
                *_, owner, name = policy["deadLetterTargetArn"].split(":")
                dead_letters = self._client.get_queue_url(QueueName=name, QueueOwnerAWSAccountId=owner)["QueueUrl"]
                dead_after = int(policy["maxReceiveCount"]) if _count(self._attributes(dead_letters)) else None
        in_flight = int(attributes["ApproximateNumberOfMessagesNotVisible"])
        return Holding(unnamed=_count(attributes), in_flight=in_flight, dead_after=dead_after, hides_consumers=True)

    def consumers(self, queues: Collection[str]) -> dict[str, Consumers]:
        """SQS does not show them, so each queue may have one."""
        return {url: Consumers([someone_at(url)]) for url in queues}

    def _attributes(self, url: str) -> Any:
        return self._client.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            # That includes a queue that does not exist, which is also what SQS says to a caller without access.
            raise WorkauditError(f"cannot read {self.name}: {error}") from None


def _count(attributes: dict[str, str]) -> int:
    return sum(int(attributes[count]) for count in _COUNTS)
