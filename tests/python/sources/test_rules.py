"""Each line of the rules for event logs and status tables, in one audit on each engine."""

from harness import at
from sources.tables import audit, put, statuses, verdicts

DAY = 86400
RAN = "accepted 0, enqueued 1, started 100"

# An event is its word, its time in seconds, and perhaps its attempt. The cutoff is at 10000.
LOG = {
    "completed": (f"{RAN}, completed 200", "completed"),
    "spelt otherwise": ("Created 0, job.queued 1, RUNNING 100, task-succeeded 200", "completed"),
    "own words": (f"{RAN}, noise 150, invoice-sent 200, noise 300", "completed"),
    "closed after a success": (f"{RAN}, succeeded 200, Finished 201", "completed"),
    "closed after a failure": (f"{RAN}, failed 200, job.finished 201", "failed"),
    "only closed": (f"{RAN}, finished 200", "UNVERIFIABLE unrecognised_outcome"),
    "a vague word that is placed": (f"{RAN}, done 200", "completed"),
    "rows repeat": (f"{RAN}, {RAN}, completed 200, completed 200", "completed"),
    "clocks differ": ("started 100, completed 101, accepted 104, enqueued 105", "completed"),
    "clocks differ, failed": ("started 100, failed 101, accepted 104, enqueued 105", "failed"),
    "accepted after the cutoff by its clock": ("started 9998, accepted 10002", "valid_lease"),
    "only accepted": ("accepted 0", "MISSING no_claim"),
    "just accepted": ("accepted 9900", "in_queue"),
    "waiting": ("accepted 9000, enqueued 9001", "in_queue"),
    "never started": ("accepted 0, enqueued 1", "UNVERIFIABLE never_started"),
    "seen in its queue": ("accepted 0, enqueued 1, heartbeat 9000", "in_queue"),
    "not in the broker": ("accepted 9000, enqueued 9001, absent 9500", "MISSING queue_is_empty"),
    "retry not in the broker": (f"{RAN} a, retried 101 a, absent 110", "MISSING queue_is_empty"),
    "absent, then seen": ("accepted 0, enqueued 1, absent 500, heartbeat 9000", "in_queue"),
    "absent, then published again": ("accepted 0, enqueued 1, absent 500, enqueued 9000", "in_queue"),
    "absent, then run": (f"{RAN}, absent 102, completed 103", "completed"),
    "crash loop": (RAN + "".join(f", started {9990 + n} {n}" for n in range(5)), "MISSING stranded"),
    "running": (f"{RAN}, heartbeat 9000", "valid_lease"),
    "silent": (f"{RAN}, heartbeat 200", "EXPIRED_LEASE lease_expired"),
    "ends after the cutoff": ("accepted 9000, enqueued 9001, started 9002, completed 10001", "valid_lease"),
    "failed": (f"{RAN}, failed 200", "failed"),
    "retried": (f"{RAN}, failed 200, retried 200, enqueued 201, started 300, completed 400", "completed"),
    "retried and failed": (f"{RAN}, failed 101, retried 101, enqueued 102, started 103, failed 104", "failed"),
    "retry lost": (f"{RAN}, failed 200, retried 200", "UNVERIFIABLE never_started"),
    "retry lost, dated early": (f"{RAN}, enqueued 197, failed 200", "UNVERIFIABLE never_started"),
    "retry dies, dated early": (f"{RAN} 1, failed 200 1, started 197 2", "EXPIRED_LEASE lease_expired"),
    "retries written two ways": (
        f"{RAN}, failed 101, enqueued 110, started 120, failed 121, retried 121",
        "UNVERIFIABLE never_started",
    ),
    "redelivered": (f"{RAN}, started 5000, completed 5001", "completed"),
    "redelivered, retry lost": (f"{RAN}, started 5000, failed 5001, retried 5001", "UNVERIFIABLE never_started"),
    "redelivered, retry waits": (f"{RAN} a, started 9000 b, retried 9001 b", "in_queue"),
    "old attempt fails late": (f"{RAN} a, started 9000 b, failed 9500 a", "valid_lease"),
    "cancelled while it waits": (f"{RAN}, retried 200, cancelled 205", "cancelled"),
    "abandoned": (f"{RAN}, worker_lost 200", "MISSING abandoned"),
    "completed twice": (f"{RAN}, completed 200, completed 260", "DUPLICATE_STATE finished_twice"),
    "completed twice at once": (f"{RAN}, completed 200 1, completed 200 2", "DUPLICATE_STATE finished_twice"),
    "enqueued anew": (f"{RAN}, completed 200, enqueued 210", "DUPLICATE_STATE queued_and_terminal"),
    "started anew": (f"{RAN}, completed 200, started 500", "DUPLICATE_STATE leased_and_terminal"),
    "ran anew and failed": (f"{RAN}, completed 200, started 500, failed 600", "DUPLICATE_STATE two_outcomes"),
    "reopened": (f"{RAN}, completed 200, reopened 500, started 600, completed 700", "completed"),
    "reopened before it began": ("reopened 0, accepted 0, enqueued 0, started 1, completed 2", "completed"),
    "reopened and lost": (f"{RAN}, completed 200, reopened 500", "UNVERIFIABLE never_started"),
    "never accepted": ("started 5000, completed 5001", "PHANTOM never_accepted"),
    "under way when the log began": ("completed 50", "completed"),
    "unknown word": (f"{RAN}, exploded 200", "UNVERIFIABLE unrecognised_outcome"),
    "no time": (f"{RAN}, completed none", "UNVERIFIABLE incomplete_row"),
}
NO_ACCEPTANCES = {
    "first": ("enqueued 0, started 1, completed 2", "completed"),
    "not enqueued": ("started 5000, completed 5001", "completed"),
    "lost": ("enqueued 5000", "UNVERIFIABLE never_started"),
}
NO_QUEUE = {
    "waits": ("accepted 9000", "in_queue"),
    "lost": ("accepted 0", "UNVERIFIABLE never_started"),
    "its one word for a completion": ("accepted 0, finished 1", "completed"),
}
# Here an attempt is named after its worker. Only "live" still has a heartbeat.
RECORDED = {
    "early": ("accepted -9000, completed -8000", "completed"),
    "gap": ("events_dropped 1000", "UNVERIFIABLE events_dropped"),
    "long": (f"{RAN} live", "valid_lease"),
    "end may be dropped": (f"{RAN} dead", "UNVERIFIABLE events_dropped"),
    "run may be dropped": ("accepted 0, enqueued 1, absent 2000", "UNVERIFIABLE events_dropped"),
    "acceptance may be dropped": ("started 100, completed 101", "completed"),
    "killed since": ("accepted 2000, enqueued 2000, started 2001 dead", "EXPIRED_LEASE lease_expired"),
    "purged since": ("accepted 2000, enqueued 2000, absent 3000", "MISSING queue_is_empty"),
}
BEATS = [
    {"event": "heartbeat", "occurred_at": time, "worker_id": worker, "lease_expires_at": time + 12}
    for worker, time in (("live", 9995), ("dead", 9980))
]

JOBS = {
    "done": ({"status": "SUCCESS", "ended_at": 200}, "completed"),
    "cancelled": ({"status": "CANCELLED by 7", "updated_at": 200}, "cancelled"),
    "waiting": ({"status": "pending"}, "in_queue"),
    "no status yet": ({"status": None}, "in_queue"),
    "running": ({"status": "running", "started_at": 100, "heartbeat_at": 9000}, "valid_lease"),
    "silent": ({"status": "running", "updated_at": 100}, "EXPIRED_LEASE lease_expired"),
    "long lease": ({"status": "running", "updated_at": 100, "lease_expires_at": DAY}, "valid_lease"),
    "ends after the cutoff": ({"status": "done", "ended_at": 10001}, "in_queue"),
    "deleted when done": ({"status": "done", "ended_at": 200, "is_deleted": True}, "completed"),
    "deleted while open": ({"status": "pending", "is_deleted": True}, "MISSING no_claim"),
    "unknown word": ({"status": "odd"}, "UNVERIFIABLE unrecognised_outcome"),
}


def events(cases):
    return [
        {"work_id": work_id, "event": word, "occurred_at": None if time == "none" else int(time)}
        | {"attempt_id": attempt[0] if attempt else None}
        for work_id, (story, _) in cases.items()
        for word, time, *attempt in map(str.split, story.split(", "))
    ]


def expected(cases):
    return {work_id: verdict for work_id, (_, verdict) in cases.items()}


def job(work_id, status, accepted_at=0, **more):
    return {"work_id": work_id, "status": status, "accepted_at": accepted_at, **more}


def test_every_rule(site):
    put(
        site,
        log=events(LOG),
        bare=events(NO_ACCEPTANCES),
        direct=events(NO_QUEUE),
        recorded=[row | {"worker_id": row["attempt_id"]} for row in events(RECORDED)] + BEATS,
        jobs=[{"work_id": work_id, "accepted_at": 0, **row} for work_id, (row, _) in JOBS.items()],
        versions=[
            job("ended", "running", valid_from=0, valid_to=50),
            job("ended", "done", valid_from=50, updated_at=50),
            job("ends later", "running", valid_from=0, valid_to=DAY),
            job("ends later", "done", valid_from=DAY),
        ],
        attempts=[
            job(name, status, attempt_id=status, updated_at=time)
            for name, times in {"ran again": (100, 200), "taken over": (200, 100)}.items()
            for status, time in zip(("done", "running"), times, strict=True)
        ],
        # The orders were synced at 5000, and the jobs at 9000.
        replica=[
            job(name, "done", time, loaded_at=9000)
            for name, time in {"both": 0, "no order": 0, "order on its way": 4900, "newer": 8000}.items()
        ],
        orders=[
            {"work_id": name, "accepted_at": time, "loaded_at": 5000, "is_deleted": name == "withdrawn"}
            for name, time in {"both": 0, "no job": 0, "job on its way": 4900, "withdrawn": 0}.items()
        ],
    )
    sources = {
        "log": {"events": "log", "values": {"completed": ["Invoice sent", "done"], "ignored": "noise"}},
        "bare": {"events": "bare"},
        "direct": {"events": "direct"},
        "recorded": {"events": "recorded"},
        "it's early": {"events": "direct"},
        "uncut": {"events": "bare", "late": "1m"},
        "jobs": {"jobs": "jobs", "values": {"queued": [None]}},
        "versions": {"jobs": "versions"},
        "attempts": {"jobs": "attempts"},
        "replica": {"jobs": "replica", "accepted": {"from": "orders"}},
    }
    runs = {
        name: {"cutoff_at": 10000} for name in ("log", "bare", "direct", "recorded", "jobs", "versions", "attempts")
    }
    audit(site, sources, runs | {"it's early": {"cutoff_at": -DAY}})

    assert verdicts(site, "log") == expected(LOG)
    assert site.rows("select attention from {workaudit__verdicts} where work_id = 'seen in its queue'") == [
        ("starved",)
    ]
    assert verdicts(site, "bare") == expected(NO_ACCEPTANCES)
    assert verdicts(site, "direct") == expected(NO_QUEUE)
    assert verdicts(site, "recorded") == expected(RECORDED)
    assert verdicts(site, "jobs") == expected(JOBS)
    assert verdicts(site, "versions") == {"ended": "completed", "ends later": "EXPIRED_LEASE lease_expired"}
    assert verdicts(site, "attempts") == {"ran again": "DUPLICATE_STATE leased_and_terminal", "taken over": "completed"}
    assert verdicts(site, "replica") == {
        "both": "completed",
        "no order": "PHANTOM never_accepted",
        "no job": "MISSING no_claim",
        "job on its way": "in_queue",
    }
    cutoffs = dict(site.rows("select source, cutoff_at from {workaudit__snapshots}"))
    assert (cutoffs["uncut"], cutoffs["replica"]) == (at(5001 - 60), at(5000))
    found = statuses(site)
    assert (found["it's early"], found["uncut"]) == (["unverifiable", "all_after_cutoff"], ["stale", "too_old"])
