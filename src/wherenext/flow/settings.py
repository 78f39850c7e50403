"""What a flow counts, where, and in which bins."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wherenext import localtime, privacy
from wherenext.errors import InputError
from wherenext.localtime import HOUR_S
from wherenext.places import PlaceSettings

MAX_HOURS = 28 * 24
MIN_CELL_M, MAX_CELL_M = 10, 1_000_000


@dataclass(frozen=True)
class FlowSettings:
    """What to count, where, and in which bins.

    Attributes:
        hours: How far ahead to go.
        bin_hours: The length of a bin. It divides `hours`.
        cell_m: The side of a square map cell. With neither this nor `zones`, sites are places.
        zones: Polygons to count by: a GeoJSON file, its contents, or a GeoPandas frame.
        moves: Count the moves from each site to each other, and not the arrivals.
        people: Count the different people who arrive in a bin, and not their visits.
        min_people: Withhold the sites and moves that fewer people stand behind.
        country: Whose public holidays apply. By default, those of each site's own country.
        homes: Places to leave out as homes, besides those that the visits show to be.
        weather: An hourly or daily table of the weather, past and forecast.
        places: How fixes become visits.
    """

    hours: int = 24
    bin_hours: int = 1
    cell_m: float | None = None
    people: bool = False
    min_people: int = privacy.MIN_PEOPLE
    country: str | None = None
    homes: Sequence[str] = ()
    zones: Any = None
    moves: bool = False
    weather: Any = None
    places: PlaceSettings = field(default_factory=PlaceSettings)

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
        if self.cell_m is not None and self.zones is not None:
            raise InputError("Count by `cell_m=` or by `zones=`, not by both.")
        privacy.check_min_people(self.min_people)
        if self.country is not None:
            localtime.days_off(self.country, 2000, 2000)  # refuses an unknown country

    @property
    def kind(self) -> str:
        """What a site is: a place, a cell or a zone."""
        return "cell" if self.cell_m is not None else "place" if self.zones is None else "zone"

    @property
    def bins(self) -> int:
        return self.hours // self.bin_hours

    @property
    def bin_s(self) -> int:
        return self.bin_hours * HOUR_S
