"""The evidence behind cases/history_format_2, and what comes after it."""

from harness import at, cut, write_csv, write_evidence

DAY = 86400
CONFIG = "max_age: off\nsources: {ledgers: {evidence: ledgers}, log: {events: log.csv}, table: {jobs: table.csv}}"
# An id's place on each of four days. The release audited the first three, and pruned the first.
LEDGERS = {
    "pruned": "done - - -",
    "ended": "queued done done done",
    "ends later": "- queued leased done",
    "vanishes later": "- queued queued -",
    "runs again later": "- done - leased",
    "lost": "lost lost - -",
    "acknowledged": "- lost lost lost",
    "resolved": "- expired expired expired",
    "came back": "lost queued done -",
    "back in its queue": "- done queued queued",
}
LOG = {
    "early": "enqueued 10, started 11, completed 12",
    "stuck": "enqueued 20, started 21",
    "twice": f"enqueued 30, started 31, completed 32, completed {DAY}",
    "completes again later": f"enqueued {DAY}, started {DAY + 1}, completed {DAY + 2}, completed {3 * DAY - 900}",
    "dies in the tail": f"enqueued {2 * DAY - 60}, started {2 * DAY - 59}",
    "ends after rotation": f"enqueued {2 * DAY - 900}, started {2 * DAY - 899}, completed {2 * DAY + 9}",
    **{f"last {day}": f"enqueued {day * DAY - 1}, completed {day * DAY}" for day in (1, 2, 3)},
}


def write_day(folder, day):
    (folder / "workaudit.yml").write_text(CONFIG)
    ledgers, now = {"accepted": [], "queued": [], "leased": [], "terminal": []}, day * DAY
    for work_id, story in LEDGERS.items():
        places = story.split()
        if (place := places[day]) == "-":
            continue
        first = next(number for number, one in enumerate(places) if one != "-")
        ledgers["accepted"].append({"work_id": work_id, "accepted_at": at(first * DAY - 60), "task": "mail"})
        if place == "queued":
            ledgers["queued"].append({"work_id": work_id})
        elif place == "done":
            ended_at = at(places.index("done") * DAY - 9)
            ledgers["terminal"].append({"work_id": work_id, "outcome": "completed", "recorded_at": ended_at})
        elif place != "lost":
            ledgers["leased"].append({"work_id": work_id, "lease_expires_at": at(now + 9 if place == "leased" else 9)})
    write_evidence(folder / "ledgers" / str(day), [cut(f"day {day}", now)], **ledgers)

    events = [
        {"work_id": work_id, "event": event, "occurred_at": at(int(seconds))}
        for work_id, story in LOG.items()
        for event, seconds in map(str.split, story.split(", "))
        if (2 * DAY if day == 3 else -1) < int(seconds) <= max(now, DAY // 2)
    ]
    write_csv(folder / "log.csv", ["work_id", "event", "occurred_at"], events)
    jobs = [
        {"work_id": "done", "status": "done", "accepted_at": at(-9), "updated_at": at(now)},
        {"work_id": "hung", "status": "running", "accepted_at": at(-9), "updated_at": at(-9)},
    ]
    write_csv(folder / "table.csv", list(jobs[0]), jobs)
