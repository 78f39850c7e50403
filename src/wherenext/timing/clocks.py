"""Local time for a table of visits or places, without building a whole world."""

from datetime import datetime

import polars as pl

from wherenext.arrays import Ints
from wherenext.signals.calendar import Calendar, build_calendar, zone_names
from wherenext.signals.timeline import Vocabulary
from wherenext.tables import WEATHER


def local_calendar(
    spots: pl.DataFrame, first: datetime, last: datetime, country: str | None = None
) -> tuple[Calendar, Ints]:
    """Return a calendar from `first` to `last`, and each row's zone in it.

    The rows have lat, lon and utc_offset_min, any of which may be null.
    """
    zones = Vocabulary()
    zone = zones.encode(zone_names(spots))
    years = first.year, last.year + 1
    return build_calendar(list(zones.codes), years, country, WEATHER.to_frame()), zone
