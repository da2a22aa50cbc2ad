"""A source's past as rows of bars, which the page draws without a script."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from workaudit.views.words import counted, instant
from workaudit.warehouse.base import Row

DAYS = 30


class Bar(NamedTuple):
    slot: int
    # None where nothing could be measured: a gap, since a zero would read as recovery.
    value: float | None
    tone: str
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    start: str
    end: str
    slots: int
    bars: list[Bar]
    is_unbroken: bool = False

    @property
    def spans(self) -> list[tuple[Bar, int]]:
        """Each bar with the slot at which it ends. What an audit found stands until the next."""
        ends = [bar.slot for bar in self.bars[1:]] + [self.slots]
        return [(bar, end if self.is_unbroken else bar.slot + 1) for bar, end in zip(self.bars, ends, strict=True)]

    @property
    def peak(self) -> float:
        return max(bar.value or 0 for bar in self.bars)


def charts(series: list[Row], days: list[Row]) -> Iterator[Chart]:
    def of_series(title: str, caption: str, bars: list[Bar]) -> Chart:
        start, end = (f"{at:%F %H:%M} UTC" for at in (series[0]["first_at"], series[-1]["last_at"]))
        return Chart(title, caption, start, end, series[0]["bars"], bars, is_unbroken=True)

    if len(series) > 1:
        peak = max(row["finding_count"] or 0 for row in series)
        caption = f"at most {peak:,}" if peak else "none"
        if any(row["incoherent_count"] for row in series):
            caption += "; stripes could not be verified"
        yield of_series("Incidents over time", caption, [_state(row) for row in series])
    if days:
        yield _loss_rate(days)
    if len(series) > 1 and (skew := max(row["skew_seconds"] or 0 for row in series)):
        yield of_series("Skew", f"at most {float(skew):g} s", [_skew(row) for row in series])


def _state(row: Row) -> Bar:
    slot, when, count = int(row["bar"]), instant(row["last_at"]), row["finding_count"]
    if row["incoherent_count"]:
        return Bar(slot, None, "doubt", f"{when}: could not be verified")
    tone = "bad" if row["open_count"] else "watch" if count else "aside"
    return Bar(slot, count, tone, f"{when}: {counted(count, 'incident')}")


def _skew(row: Row) -> Bar:
    skew, allowed = (float(row[name] or 0) for name in ("skew_seconds", "max_skew_seconds"))
    label = f"{instant(row['last_at'])}: {skew:g} s of {allowed:g} s allowed"
    return Bar(int(row["bar"]), skew, "doubt" if skew > allowed else "aside", label)


def _loss_rate(days: list[Row]) -> Chart:
    last = days[-1]["accepted_on"]
    days = [day for day in days if last - day["accepted_on"] < timedelta(DAYS)]
    bars = [
        Bar(
            DAYS - 1 - (last - day["accepted_on"]).days,
            float(day["lost"] / day["accepted"]),
            "bad" if day["lost"] else "aside",
            f"{day['accepted_on']}: {_share(int(day['lost']), int(day['accepted']))}",
        )
        for day in days
    ]
    caption = _share(*(int(sum(day[name] for day in days)) for name in ("lost", "accepted")))
    if datetime.now(UTC) - days[0]["read_at"] > timedelta(minutes=1):
        caption += f", as of {days[0]['read_at']:%H:%M} UTC"
    return Chart("Loss rate by day of acceptance", caption, f"{DAYS - 1} days earlier", str(last), DAYS, bars)


def _share(lost: int, accepted: int) -> str:
    """One in ten million must not round to 0%."""
    if not lost:
        return f"none of {accepted:,} lost"
    rate = f"{100 * lost / accepted:.3g}%" if lost * 10_000 >= accepted else f"1 in {accepted // lost:,}"
    return f"{lost:,} of {accepted:,} lost, {rate}"
