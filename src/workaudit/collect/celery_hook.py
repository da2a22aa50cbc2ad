"""The recorder, with its log in the Celery app's own Redis broker, where `collect celery` finds it.

This module is imported by applications, so it imports nothing heavy.
"""

import re
from datetime import timedelta
from functools import partial
from typing import Any

import redis

from workaudit.record.recorder import Recorder
from workaudit.record.stores.redis import RedisStore


def record_acceptance(app: Any, *, keep: timedelta = timedelta(days=2)) -> None:
    """Call it wherever the app is defined, so that workers have it too. Events are kept for `keep`.

    A flush of the broker takes this log with it. `Recorder(folder).celery(app)` keeps it elsewhere.
    """
    from workaudit.record.libraries.celery import connect

    connect(Recorder(RedisStore(partial(_broker, app), partial(_name, app), keep)), app, is_in_broker=True)


def _name(app: Any) -> str:
    """Apps often share a name, and may be configured after the hook is added. So it is the broker's, read late."""
    address = re.sub(r"//.*@", "//", str(app.conf.broker_write_url), flags=re.DOTALL).partition("?")[0]
    return f"{address} {app.conf.broker_transport_options.get('global_keyprefix', '')}".strip()


def _broker(app: Any) -> tuple[Any, str]:
    # The broker's own address, credentials and TLS settings. A closed pool reconnects when next used.
    with app.connection_for_write() as connection:
        pool = connection.channel().pool
    return redis.Redis(connection_pool=pool), app.conf.broker_transport_options.get("global_keyprefix", "")
