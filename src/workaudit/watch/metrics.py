"""The series at /metrics, made afresh at each scrape from the last audit."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sized
from datetime import MINYEAR
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from workaudit.text import printable
from workaudit.views.words import EXIT_CODES, FINDINGS
from workaudit.watch.health import Health
from workaudit.watch.notifier import Notifier
from workaudit.watch.state import State

LONGEST_LABEL = 200


def registry_of(health: Health, notifier: Notifier, problems: Callable[[], Sized]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Series(health, notifier, problems))
    ProcessCollector(registry=registry)
    return registry


class _Series(Collector):
    def __init__(self, health: Health, notifier: Notifier, problems: Callable[[], Sized]) -> None:
        self._health, self._notifier, self._problems = health, notifier, problems

    def collect(self) -> Iterator[Metric]:
        health = self._health
        auditing = None if health.is_standby else health.is_current
        for name, meaning, value in (
            ("auditing", "1 if the last cycle audited, and the next is not overdue.", auditing),
            ("standby", "1 while another replica leads.", health.is_standby),
            ("problems", "Problems of the watch itself, which /healthz lists.", len(self._problems())),
            ("unsent_messages", "Messages that wait for a channel which cannot be reached.", self._notifier.unsent),
            ("cycle_seconds", "How long the last cycle took.", health.cycle_seconds),
            ("last_audit_timestamp_seconds", "When an audit last ended.", health.audited_at),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"workaudit_{name}", meaning, value)
        yield CounterMetricFamily("workaudit_cycles", "Cycles since the start.", health.cycles)
        yield CounterMetricFamily("workaudit_failed_cycles", "Cycles whose audit broke.", health.failed_cycles)
        if not health.is_standby and (state := health.state):
            yield from _of_incidents(state)
            yield from _of_open_work(state)
            yield from _of_sources(state, health.is_current)


def _label(text: str) -> str:
    return printable(text)[:LONGEST_LABEL]


def _of_incidents(state: State) -> Iterator[Metric]:
    for name, meaning in (
        ("open", "Confirmed incidents that nobody has acknowledged."),
        ("acknowledged", "Incidents that are acknowledged, and have not closed."),
    ):
        # With zeros, so that a healthy source is told from one that is not watched.
        counts = Counter({(_label(row["source"]), verdict, ""): 0 for row in state.sources for verdict in FINDINGS})
        for group in state.groups:
            counts[_label(group.key.source), group.key.verdict, _label(group.key.task)] += getattr(group, name)
        yield _gauge(f"{name}_incidents", meaning, ["source", "verdict", "task"], counts)


def _of_open_work(state: State) -> Iterator[Metric]:
    verified = {row["source"]: row["last_verified_at"] for row in state.sources}
    warned = Counter({(_label(source), "", ""): 0 for source in verified})
    for group in state.warnings:
        warned[_label(group.key.source), _label(group.key.verdict), _label(group.key.task)] += group.open
    yield _gauge("warnings", "Ids that need attention, such as starved ones.", ["source", "attention", "queue"], warned)

    unsuccessful = Counter[tuple[str, str]]()
    for row in (row for row in state.ended.rows if row["is_outcome"]):
        unsuccessful[_label(row["source"]), _label(row["attention"])] += row["ids"]
    yield _gauge("unsuccessful_work", "Ids whose outcome needs attention.", ["source", "outcome"], unsuccessful)

    ids, ages = Counter[tuple[str, str, str]](), dict[tuple[str, str, str], float]()
    for row in state.queues:
        ids[labels := (_label(row["source"]), _label(row["queue"]), row["bucket"])] += row["ids"]
        if row["since"] and row["since"].year > MINYEAR and (cutoff := verified.get(row["source"])):
            ages[labels] = max(ages.get(labels, 0), (cutoff - row["since"]).total_seconds())
    names = ["source", "queue", "bucket"]
    yield _gauge("open_work", "Ids that have not ended. An incident's bucket is its verdict.", names, ids)
    yield _gauge("oldest_work_seconds", "How long the oldest had waited or run, at the last cutoff.", names, ages)


def _gauge(name: str, meaning: str, labels: list[str], series: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"workaudit_{name}", meaning, labels=labels)
    for values, number in series.items():
        family.add_metric(values, number)
    return family


def _of_sources(state: State, is_current: bool) -> Iterator[Metric]:
    statuses = GaugeMetricFamily(
        "workaudit_source_status", "1 for the source's status. Absent while no audit ends.", labels=["source", "status"]
    )
    in_doubt = GaugeMetricFamily(
        "workaudit_source_in_doubt", "1 if it is stale or cannot be read, even while it is failing.", labels=["source"]
    )
    verified = GaugeMetricFamily(
        "workaudit_source_last_verified_timestamp_seconds", "Its newest coherent cutoff.", labels=["source"]
    )
    for row in state.sources:
        source = _label(row["source"])
        for status in EXIT_CODES if is_current else ():
            statuses.add_metric([source, status], status == row["status"])
        in_doubt.add_metric([source], bool(row["doubt"] or row["is_stale"]))
        if row["last_verified_at"]:
            verified.add_metric([source], row["last_verified_at"].timestamp())
    yield from (statuses, in_doubt, verified)
