"""The witness for a URL. A client library is imported only by the one that needs it."""

from workaudit import redis_url
from workaudit.collect.recorded.witness.base import Witness
from workaudit.errors import WorkauditError, require_package


def witness_at(url: str) -> Witness:
    scheme = url.partition("://")[0].lower()
    if scheme in redis_url.SCHEMES:
        require_package("redis", extra="redis")
        from workaudit.collect.recorded.witness.redis import RedisWitness

        return RedisWitness(url)
    if scheme in ("amqp", "amqps", "pyamqp", "http", "https"):
        from workaudit.collect.recorded.witness.rabbitmq import RabbitWitness

        return RabbitWitness(url)
    if scheme == "sqs":
        require_package("boto3", extra="sqs")
        from workaudit.collect.recorded.witness.sqs import SqsWitness

        return SqsWitness(url)
    raise WorkauditError("`broker:` takes a redis://, amqp:// or sqs:// URL, or that of RabbitMQ's management API")
