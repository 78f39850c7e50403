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


class NoLocationsError(InputError):
    """A file is sound but holds no location history. In a folder or an archive it is skipped."""


@dataclass
class Reading:
    """The options of a call, and the notes that it gathers."""

    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    date_order: str | None = None
    notes: Counter[str] = field(default_factory=Counter)

    def note(self, what: str, count: int) -> None:
        """Count something that the user should hear about, once, at the end."""
        if count:
            self.notes[what] += count

    def report(self, only: str = "") -> None:
        """Log the notes, or those that begin in some way."""
        for what, count in self.notes.items():
            if what.startswith(only):
                logging.getLogger(__name__).info("%s: %s.", what, f"{count:,}")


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

    def error(self, row: int, problem: str) -> InputError:
        """Return an error that names this file and a position in it."""
        return InputError(f"{self.label}, {self.unit} {row}: {problem}")

    def refuse(self, bad: pl.Series, values: pl.Series, rows: pl.Series, problem: str) -> None:
        """Raise for the first bad value, if there is one. `problem` follows the value."""
        if bad.any():
            first = bad.arg_true()[0]
            raise self.error(rows[first], f"{values.name} {str(values[first])[:60]!r} {problem}")
