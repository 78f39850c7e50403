"""What one call to `read` carries along: its options, its notes, and where rows came from."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from wherenext.errors import InputError
from wherenext.tables import SOLE_USER

#: The column that holds each raw row's position in its file.
ROW = "__row__"

_WHY_UNUSED = {
    "timezone": "the zone of every time is already known",
    "date_order": "no date can be read both ways",
    "user_from": "every row names its person, or has nothing else to go by",
}
_log = logging.getLogger(__name__)


class NoLocationsError(InputError):
    """A file is sound but holds no location history. In a folder or an archive it is skipped."""


@dataclass
class Reading:
    """The options of a call, and the notes that it gathers."""

    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    date_order: str | None = None
    user_from: str | None = None
    notes: Counter[str] = field(default_factory=Counter)
    #: The options that have had an effect. Those in `columns` are written as columns.lat.
    used: set[str] = field(default_factory=set)

    def note(self, what: str, count: int) -> None:
        """Count something that the user should hear about, once, at the end."""
        if count:
            self.notes[what] += count

    def report(self, only: str = "") -> None:
        """Log the notes, or those that begin in some way."""
        for what, count in self.notes.items():
            if what.startswith(only):
                _log.info("%s: %s.", what, f"{count:,}")

    def report_unused(self, subject: str) -> None:
        """Say which options were given, and turned out to change nothing."""
        for option, reason in _WHY_UNUSED.items():
            if getattr(self, option) is not None and option not in self.used:
                _log.info("`%s=` changed nothing in %s: %s.", option, subject, reason)


@dataclass
class Origin:
    """Where some rows come from, and what holds for all of them."""

    label: str
    reading: Reading
    #: Whose rows they are, if they do not say.
    user: str = SOLE_USER
    #: What a position counts: lines, rows, points or records.
    unit: str = "line"
    #: The zone that the format prescribes for times that have none.
    zone: str | None = None
    #: The order of day and month, once earlier rows have shown it.
    date_order: str | None = None
    #: Whether the rows are at places, as check-ins are, once earlier rows have shown it.
    has_places: bool | None = None
    #: The people whom the rows name only by their accounts in an app.
    accounts: set[str] = field(default_factory=set)
    #: The devices that are only the titles of tracks, and so may as well be people's names.
    titles: set[str] = field(default_factory=set)

    def presume_zone(self, zone: str) -> None:
        """Set the format's usual zone, which the `timezone` option overrides."""
        self.zone = self.reading.timezone or zone

    def error(self, row: int, problem: str) -> InputError:
        """Return an error that names this file and a position in it."""
        return InputError(f"{self.label}, {self.unit} {row}: {problem}")

    def refuse(self, bad: pl.Series, values: pl.Series, rows: pl.Series, problem: str) -> None:
        """Raise for the first bad value, if there is one. `problem` follows the value."""
        if bad.any():
            first = bad.arg_true()[0]
            raise self.error(rows[first], f"{values.name} {str(values[first])[:60]!r} {problem}")
