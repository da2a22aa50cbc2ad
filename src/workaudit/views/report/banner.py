"""How worried the page looks. Only a source with nothing at all against it is ever green."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import urlencode

from workaudit.views import words
from workaudit.views.report.read import Report
from workaudit.views.words import counted
from workaudit.warehouse.base import Row

MAX_SOURCES = 8
# What is wrong with a run or a job as a whole, and so has a line of its own.
_OF_THE_RUN = {"not_recorded", "unreadable_evidence"}


class Tone(IntEnum):
    bad = 0
    doubt = 1
    watch = 2
    good = 3
    aside = 4


class Line(NamedTuple):
    tone: Tone
    text: str
    link: str | None = None
    source: str | None = None
    since: datetime | None = None


def tone(source: Row) -> Tone:
    """That of its exit code. Findings that do not fail the audit still keep it from green."""
    if code := words.EXIT_CODES[source["status"]]:
        return Tone.bad if code == words.FINDINGS_FOUND else Tone.doubt
    return Tone.good if (source["status"], source["verdict"]) == ("ok", "CONSERVED") else Tone.watch


def lines(report: Report, problems: Sequence[str] = ()) -> list[Line]:
    """The headline, then each source that is not well, then all else."""
    others = [Line(Tone.doubt, problem.rstrip(".")) for problem in problems]
    others += [*_of_the_run(report), *_of_deliverables(report), *_of_effects(report)]
    candidates = [*_headline_of_sources(report.sources, Tone.bad), *others, *_headline_of_sources(report.sources)]
    headline = min(candidates, key=lambda line: line.tone, default=Line(Tone.doubt, "No snapshot has been audited"))
    rest = [*_of_each_source(report), *(line for line in others if line is not headline)]
    if headline.tone < Tone.good:
        rest = [line._replace(tone=Tone.aside) if line.tone == Tone.good else line for line in rest]
    return [headline, *sorted(rest, key=lambda line: line.tone)]


def _named(sources: list[Row]) -> str:
    names = [row["source"] for row in sources]
    *first, last = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more sources"]
    return f"{', '.join(first)} and {last}" if first else last


def _headline_of_sources(sources: list[Row], at_least: Tone = Tone.good) -> Iterator[Line]:
    if not sources or (worst := min(map(tone, sources))) > at_least:
        return
    alike = [row for row in sources if tone(row) == worst]
    if worst == Tone.bad:
        alike = [row for row in sources if row["open_incidents"]]
        count = counted(sum(row["open_incidents"] for row in alike), "open incident")
        yield Line(worst, f"{count} in {_named(alike)}")
    elif all(row["status"] == "stale" for row in alike):
        yield Line(worst, f"{_named(alike)} {'is' if len(alike) == 1 else 'are'} stale")
    elif worst == Tone.doubt:
        yield Line(worst, f"{_named(alike)} cannot be verified")
    elif worst == Tone.watch:
        if pending := [row for row in alike if row["pending_incidents"]]:
            count = counted(sum(row["pending_incidents"] for row in pending), "unconfirmed finding")
            yield Line(worst, f"{count} in {_named(pending)}")
        else:
            yield Line(worst, f"Each incident in {_named(alike)} is acknowledged or resolved")
    else:
        yield Line(worst, "Every accepted id is accounted for")


def _of_each_source(report: Report) -> Iterator[Line]:
    unwell = [row for row in report.sources if tone(row) != Tone.good]
    for source in unwell[:MAX_SOURCES]:
        name, by_verdict = source["source"], Counter[str]()
        kinds = [kind for kind in report.kinds if kind.source == name and not kind.is_of_effects]
        for kind in kinds:
            by_verdict[kind.verdict] += kind.open_count
        said = [f"{count:,} {words.plain(verdict)}" for verdict, count in (+by_verdict).most_common()]
        pending = source["pending_incidents"]
        held = sum(kind.total - kind.open_count for kind in kinds) - pending
        others = {"not confirmed yet": pending, "acknowledged": held}
        said += [f"{count:,} {state}" for state, count in others.items() if count > 0]
        said += ["stale"] * source["is_stale"] + ["cannot be verified"] * bool(source["doubt"])
        since = min((kind.opened_at for kind in kinds), default=None) if source["status"] == "ok" else source["since"]
        link = f"?{urlencode({'source': name})}"
        yield Line(tone(source), ", ".join(said) or words.status(source), link, name, since)
    if count := len(unwell[MAX_SOURCES:]):
        yield Line(tone(unwell[MAX_SOURCES]), f"and {counted(count, 'more source')}", "#sources")
    if unwell and (count := len(report.sources) - len(unwell)):
        yield Line(Tone.aside, f"{counted(count, 'other source')} conserved", "#sources")
    if count := sum(row["attention_count"] for row in report.sources):
        yield Line(Tone.aside, f"{counted(count, 'conserved id')} to look at", "#attention")


def _of_the_run(report: Report) -> Iterator[Line]:
    reasons = {*(row["reason"] for row in report.gate), *(row["doubt"] for row in report.sources)}
    for reason in sorted(_OF_THE_RUN & reasons | {row["reason"] for row in report.gate if row["source"] is None}):
        yield Line(Tone.doubt, words.meaning(reason).rstrip("."))
    if count := sum(kind.lapsed_count for kind in report.kinds):
        yield Line(Tone.doubt, f"The acknowledgement of {counted(count, 'incident')} has ended", "#incidents")


def _of_deliverables(report: Report) -> Iterator[Line]:
    if count := sum(int(row["absent_count"] + row["failed_count"]) for row in report.checks):
        yield Line(Tone.bad, f"{counted(count, 'deliverable')} absent or wrong", "#deliverables")
    elif report.fault_groups:
        yield Line(Tone.bad, "The deliverables as a whole fail an expectation", "#deliverables")


def _of_effects(report: Report) -> Iterator[Line]:
    if (effects := report.effects) is None:
        return
    gate = effects.gate or []
    kinds = [kind for kind in report.kinds if kind.is_of_effects]

    def total(*verdicts: str) -> int:
        """The gate knows only the last run, and incidents may be another's."""
        raised = sum(row["occurrences"] for row in gate if row["verdict"] in verdicts)
        return int(max(raised, sum(kind.open_count for kind in kinds if kind.verdict in verdicts)))

    if effects.gate is None:
        yield Line(Tone.doubt, "The last tool calls that were loaded have not been audited", "#effects")
    if count := total("CONFIRMED"):
        yield Line(Tone.bad, counted(count, "confirmed duplicate effect"), "#effects")
    if total("UNVERIFIABLE"):
        yield Line(Tone.doubt, "Some tool calls cannot be verified", "#effects")
    if count := total("POSSIBLE"):
        yield Line(Tone.doubt, counted(count, "possible duplicate effect"), "#effects")
    if count := total(*words.KEY_FINDINGS):
        yield Line(Tone.watch, f"{counted(count, 'finding')} on idempotency keys", "#keys")
    if count := sum(kind.total - kind.open_count for kind in kinds):
        yield Line(Tone.watch, f"{counted(count, 'acknowledged incident')} of tool calls", "#incidents")
    if effects.judged_count and effects.gate == [] and not kinds:
        yield Line(Tone.good, "No open duplicate effect in the audited tool calls", "#effects")
