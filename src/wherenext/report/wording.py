"""How the page writes numbers and times."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from wherenext.plurals import counted

_FIVE_MINUTES_S = 300
#: A wider interval gets a part of the day in place of a time, and one wider still only its days.
_SHARP, _VAGUE = timedelta(hours=4), timedelta(hours=30)
_PARTS_OF_A_DAY = (
    (5, "in the small hours"),
    (12, "in the morning"),
    (18, "in the afternoon"),
    (24, "in the evening"),
)


@dataclass(frozen=True)
class TimeWords:
    """Words times in a zone. A file is read later, so none is called today or tomorrow."""

    zone: tzinfo
    as_of: datetime

    def clock(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%H:%M}"

    def date(self, moment: datetime) -> str:
        return dated(moment.astimezone(self.zone))

    def full(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%A} {self.date(moment)}, {self.clock(moment)}"

    def near(self, moment: datetime) -> str:
        """Give a time to five minutes, with its day unless that is the page's own."""
        moment = self._rounded(moment)
        return f"{self.clock(moment)}{self._on(moment)}"

    def since(self, moment: datetime) -> str:
        return f"{self.clock(moment)}{self._on(moment)}"

    def between(self, low: datetime, high: datetime) -> str:
        low, high = self._rounded(low, math.floor), self._rounded(high, math.ceil)
        if low.date() == high.date():
            return f"between {self.clock(low)} and {self.near(high)}"
        return f"between {self.clock(low)} on {self._day(low)} and {self.near(high)}"

    def roughly(self, low: datetime, likeliest: datetime, high: datetime) -> str:
        """Say when, no more exactly than the interval allows."""
        if high - low <= _SHARP:
            return f"at about {self.near(likeliest)}"
        if high - low > _VAGUE:
            return f"some time between {self._day(low)} and {self._day(high)}"
        hour = likeliest.astimezone(self.zone).hour
        part = next(words for until, words in _PARTS_OF_A_DAY if hour < until)
        return f"{part}{self._on(likeliest)}"

    def _rounded(self, moment: datetime, whole: Callable[[float], int] = round) -> datetime:
        instant_s = whole(moment.timestamp() / _FIVE_MINUTES_S) * _FIVE_MINUTES_S
        return datetime.fromtimestamp(instant_s, self.zone)

    def _days_on(self, moment: datetime) -> int:
        return (moment.astimezone(self.zone).date() - self.as_of.astimezone(self.zone).date()).days

    def _day(self, moment: datetime) -> str:
        is_near = abs(self._days_on(moment)) < 7
        return f"{moment.astimezone(self.zone):%A}" if is_near else self.date(moment)

    def _on(self, moment: datetime) -> str:
        return f" on {self._day(moment)}" if self._days_on(moment) else ""


def dated(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def lasting(span: timedelta) -> str:
    for unit, days in (("year", 365.25), ("month", 30.44), ("week", 7)):
        if span.days >= 2 * days:
            return counted(int(span.days / days), unit)
    return counted(span.days, "day")


def percent(share: float) -> str:
    """Round to whole percents, but never to a certainty that is not one."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def amount(expected: float) -> str:
    """Write an expected number of arrivals."""
    return f"{expected:,.{0 if expected >= 10 else 1 if expected >= 0.095 else 2}f}"


FILTERS = {one.__name__: one for one in (dated, lasting, percent, counted, amount)}
