"""Whether a Postgres server is current. A standby's clock runs on while its rows stand still."""

import time
from typing import Any

import psycopg

CATCH_UP_SECONDS = 5


def doubt(connection: psycopg.Connection[tuple[Any, ...]], server: str) -> str | None:
    """Wait for a standby to replay all that it knows of, or say why it cannot be believed."""
    ((is_standby,),) = connection.execute("select pg_is_in_recovery()")
    if not is_standby:
        return None
    standby = f"Postgres at {server} is a standby"
    try:
        # The view has a row only while the link is up. Its columns are null without pg_read_all_stats.
        link = connection.execute(
            "select greatest(latest_end_lsn, pg_last_wal_receive_lsn())::text from pg_stat_wal_receiver"
        ).fetchone()
    except psycopg.errors.FeatureNotSupported:
        return f"{standby} that does not show its link to its primary. Read the primary."
    if link is None:
        return f"{standby} that is not streaming from its primary. Mend the link, or read the primary."
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while not connection.execute("select pg_last_wal_replay_lsn() >= %s::pg_lsn", link).fetchall()[0][0]:
        if time.monotonic() > deadline:
            return f"{standby} that is over {CATCH_UP_SECONDS} s behind. Let it catch up, or read the primary."
        time.sleep(0.05)
    return None
