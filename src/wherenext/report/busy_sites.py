"""The busiest sites around a person, all through one local day."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from wherenext import flow
from wherenext.errors import InputError
from wherenext.gazetteer import site_titles, title
from wherenext.gazetteer.phrases import bearings
from wherenext.geo import metres_between
from wherenext.personal import is_personal
from wherenext.prediction.predictor import Predictor
from wherenext.report.person import Person, shortened

CELL_M = 500
BUSIEST = 6
#: How far from a person's last position still counts as their surroundings.
NEARBY_M = 30_000
#: A site that expects fewer arrivals in the whole day is not busy.
LEAST_ARRIVALS = 0.1


@dataclass(frozen=True)
class BusySites:
    """A flow forecast.

    Attributes:
        sites: The forecast's columns for each, with `start` and `expected` as lists, and a `total`.
        cell_m: The side of a site, if sites are map cells and not places.
    """

    day: date
    sites: list[dict[str, Any]]
    cell_m: int | None

    def titles(self, person: Person) -> list[str]:
        """Call each site as the person would. Other people's names for a cell stay private."""
        if self.cell_m:
            return [_cell_title(cell, person) for cell in self.sites]
        table = pl.DataFrame(self.sites, {"name": pl.String, "lat": pl.Float64, "lon": pl.Float64})
        return [
            person.titles.get(site["place"]) or shortened(title(site | {"description": told}))
            for site, told in zip(self.sites, site_titles(table), strict=True)
        ]


def forecast_day(predictor: Predictor, person: Person, day: date) -> pl.DataFrame:
    """Forecast by shared place or, where most places are one person's own, by map cell."""
    visits, hours = predictor.shown_visits, person.hours_of(day)
    by_cell = visits.select((is_personal() & pl.col("lat").is_not_null()).sum() > pl.len() / 2)
    cell_m = CELL_M if by_cell.item() else None
    return flow.forecast(predictor, at=hours[0], hours=len(hours), cell_m=cell_m).table


def busiest(predictor: Predictor, person: Person, day: date) -> BusySites | None:
    """Return the busiest sites, or None if there is none that may be shown."""
    try:
        table = forecast_day(predictor, person, day)
    except InputError:  # no visit in the year before that day
        return None
    if person.position is not None:
        table = table.filter(metres_between(*map(pl.lit, person.position)) <= NEARBY_M)
    kind = "cell" if "cell" in table.columns else "place"
    sites = (
        table.group_by(kind)
        .agg(pl.exclude("start", "expected").first(), "start", "expected")
        .with_columns(total=pl.col("expected").list.sum())
        .filter(pl.col("total") >= LEAST_ARRIVALS)
        .sort(-pl.col("total"), kind)
        .head(BUSIEST)
    )
    cell_m = CELL_M if kind == "cell" else None
    return BusySites(day, sites.to_dicts(), cell_m) if sites.height else None


def _cell_title(cell: dict[str, Any], person: Person) -> str:
    """Name the person's main place in a cell, or else say how it lies from home or work."""
    located = person.places.drop_nulls("lat")
    inside = located.filter(
        pl.col("lat").is_between(cell["south"], cell["north"]),
        pl.col("lon").is_between(cell["west"], cell["east"]),
    )
    if (named := inside.filter(pl.coalesce("name", "label").is_not_null())).height:
        return f"Around {named['title'][0]}"
    if located.is_empty():
        return f"Around {cell['lat']:.3f}, {cell['lon']:.3f}"
    marks = located.drop_nulls("label").sort(
        metres_between(pl.lit(cell["lat"]), pl.lit(cell["lon"]))
    )
    mark = (marks if marks.height else located).row(0, named=True)
    way = bearings(*np.array([[cell["lat"]], [cell["lon"]], [mark["lat"]], [mark["lon"]]]))[0]
    return shortened(f"The area {way} {mark['label'] or mark['name'] or 'the most visited place'}")
