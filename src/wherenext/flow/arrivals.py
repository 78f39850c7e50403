"""Visits as arrivals at sites, which are places or map cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import localtime, privacy
from wherenext.arrays import Floats, Ints, plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.errors import InputError
from wherenext.geo import METRES_PER_DEGREE
from wherenext.localtime import HOUR_S
from wherenext.tables import seconds

#: A forecast reads no further back than this.
MEMORY = timedelta(days=365)
MAX_HOURS, MAX_ROWS = 28 * 24, 50_000_000
MIN_CELL_M, MAX_CELL_M = 10, 1_000_000


@dataclass(frozen=True)
class FlowSettings:
    """What to count, where, and in which bins.

    Attributes:
        hours: How far ahead to go.
        bin_hours: The length of a bin. It divides `hours`.
        cell_m: The side of a square map cell. None counts by place.
        people: Count the different people who arrive in a bin, and not their visits.
        min_people: Withhold the sites that fewer people have visited.
        country: Whose public holidays apply. By default, those of each site's own country.
        homes: Places to leave out as homes, besides those that the visits show to be.
    """

    hours: int = 24
    bin_hours: int = 1
    cell_m: float | None = None
    people: bool = False
    min_people: int = privacy.MIN_PEOPLE
    country: str | None = None
    homes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, hours in (("horizon", self.hours), ("bin", self.bin_hours)):
            if not isinstance(hours, int) or not 1 <= hours <= MAX_HOURS:
                raise InputError(f"Give the {name} as 1 to {MAX_HOURS} whole hours, not {hours}.")
        if self.hours % self.bin_hours:
            raise InputError(
                f"{self.hours} hours do not divide into bins of {self.bin_hours}. "
                "Choose a bin length that divides the horizon, such as 1."
            )
        if self.cell_m is not None and not MIN_CELL_M <= self.cell_m <= MAX_CELL_M:
            raise InputError(
                f"A cell is {MIN_CELL_M} to {MAX_CELL_M:,} metres wide, not {self.cell_m:g}."
            )
        privacy.check_min_people(self.min_people)
        if self.country is not None:
            localtime.days_off(self.country, 2000, 2000)  # refuses an unknown country

    @property
    def bins(self) -> int:
        return self.hours // self.bin_hours

    @property
    def bin_s(self) -> int:
        return self.bin_hours * HOUR_S


class Events(NamedTuple):
    """Arrivals in time order."""

    site: Ints
    user: Ints
    start: Floats
    clock: np.ndarray  # as `read_clocks` gives it

    def between(self, since: float, until: float) -> "Events":
        rows = slice(*np.searchsorted(self.start, [since, until]))
        return Events._make(column[rows] for column in self)


class Arrivals:
    """The arrivals that forecasts from `first` to `last` may read, or be checked against."""

    def __init__(
        self, visits: pl.DataFrame, settings: FlowSettings, first: datetime, last: datetime
    ) -> None:
        """Index the visits. People are counted once in each bin, and a bin begins at `last`."""
        self.settings = settings
        by_place = settings.cell_m is None
        visits = visits.with_columns(is_counted=privacy.countable(visits, settings.homes, by_place))
        visits = visits.filter(pl.col("start").is_between(first - MEMORY, last, closed="left"))
        self.closed_places = visits.filter(~pl.col("is_counted"))["place"].n_unique() * by_place
        visits = visits.filter("is_counted")
        self.sites, visits = _at_sites(visits, settings.cell_m)
        if settings.people:
            in_bin = (seconds("start") - last.timestamp()) // settings.bin_s
            visits = visits.filter(pl.struct("site", "user", in_bin).is_first_distinct())
        self.calendar, self.zone = local_calendar(
            self.sites, first - MEMORY, last, settings.country
        )
        self.sites = self.sites.drop("utc_offset_min")
        site, start = (
            plain(visits["site"], np.int64),
            plain(visits.select(seconds("start"))["start"], np.float64),
        )
        clock = read_clocks(self.calendar, self.zone[site], start)
        self.events = Events(site, plain(visits["user"], np.int64), start, clock)

    def before(self, origin: float) -> Events:
        """Return all that a forecast made at this instant may read."""
        return self.events.between(origin - MEMORY.total_seconds(), origin)

    def shown(self, past: Events) -> Ints:
        """Return the sites that enough different people have visited."""
        pairs = pl.DataFrame({"site": past.site, "user": past.user}).unique()
        sites = np.flatnonzero(np.bincount(pairs["site"]) >= self.settings.min_people)
        if len(sites) * self.settings.bins > MAX_ROWS:
            raise InputError(
                f"{len(sites):,} sites in {self.settings.bins} bins are over {MAX_ROWS:,} rows. "
                "Use longer bins, fewer hours or map cells."
            )
        return sites

    def tally(self, site: Ints, column: Ints, sites: Ints, columns: int) -> Floats:
        """Count events by site and column, leaving out those beyond these sites and columns."""
        row = np.full(len(self.zone), len(sites))
        row[sites] = np.arange(len(sites))
        counts = np.zeros((len(sites) + 1, columns + 1))
        np.add.at(counts, (row[site], np.minimum(column, columns)), 1)
        return counts[:-1, :-1]

    def clocks(self, zones: Ints, instants: Floats) -> np.ndarray:
        """Return the local time of every instant in every zone, as zone by instant."""
        pairs = np.repeat(zones, len(instants)), np.tile(instants, len(zones))
        return read_clocks(self.calendar, *pairs).reshape(len(zones), len(instants))


def _at_sites(visits: pl.DataFrame, cell_m: float | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the sites in order, and site, start and user of their visits in time order."""
    offset = pl.col("utc_offset_min").drop_nulls().first()
    visits = visits.select("user", "place", "start", "lat", "lon", "name", "utc_offset_min")
    if cell_m is None:
        keys = ["place"]
        sites = visits.group_by(keys).agg(pl.col("name", "lat", "lon").drop_nulls().first(), offset)
        sites = described = sites.sort(keys)
    else:
        keys = ["row", "column"]
        visits = _with_cells(visits.drop_nulls(["lat", "lon"]), cell_m)
        sites = visits.group_by(keys).agg(offset).sort(keys)
        described = _describe_cells(sites, cell_m)
    numbered = sites.select(keys).with_row_index("site")
    visits = visits.select("user", "start", *keys).join(numbered, on=keys, maintain_order="left")
    person = pl.col("user").cast(pl.Categorical).to_physical()
    return described, visits.select("site", "start", person).sort("start", maintain_order=True)


def _cell_degrees(cell_m: float) -> tuple[float, pl.Expr]:
    """Return a cell's height, and its width in each `row`, so that cells are square everywhere."""
    height = cell_m / METRES_PER_DEGREE
    narrowing = ((pl.col("row") + 0.5) * height).radians().cos()
    return height, height / narrowing.clip(height / 360)


def _with_cells(visits: pl.DataFrame, cell_m: float) -> pl.DataFrame:
    height, width = _cell_degrees(cell_m)
    visits = visits.with_columns(row=(pl.col("lat") / height).floor().cast(pl.Int32))
    return visits.with_columns(column=(pl.col("lon") / width).floor().cast(pl.Int32))


def _describe_cells(cells: pl.DataFrame, cell_m: float) -> pl.DataFrame:
    height, width = _cell_degrees(cell_m)
    row, column = pl.col("row"), pl.col("column")
    south, north = (((row + step) * height).clip(-90, 90) for step in (0, 1))
    west, east = (((column + step) * width).clip(-180, 180) for step in (0, 1))
    return cells.select(
        cell=pl.format("{}_{}", row, column),
        lat=(south + north) / 2,
        lon=(west + east) / 2,
        south=south,
        west=west,
        north=north,
        east=east,
        utc_offset_min="utc_offset_min",
    )
