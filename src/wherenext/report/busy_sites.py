"""The busiest sites around a person in the day after the data ends."""

from dataclasses import dataclass

import polars as pl

from wherenext import flow
from wherenext.gazetteer import site_titles, title
from wherenext.personal import is_personal
from wherenext.prediction.predictor import Predictor
from wherenext.report.person import Person

CELL_M = 500
BUSIEST = 8


@dataclass(frozen=True)
class BusySites:
    """A flow forecast.

    Attributes:
        forecast: The whole of it, as `wherenext flow` gives it.
        busiest: Title, lat, lon, total, and lists of start and expected, for each site shown.
        cell_m: The side of a site, if sites are map cells and not places.
    """

    forecast: flow.Flow
    busiest: pl.DataFrame
    cell_m: int | None


def forecast(predictor: Predictor, person: Person) -> BusySites:
    """Forecast by shared place or, where most places are one person's own, by map cell."""
    visits = predictor.shown_visits
    by_cell = visits.select((is_personal() & pl.col("lat").is_not_null()).mean()).item() > 0.5
    cell_m = CELL_M if by_cell else None
    whole = flow.forecast(predictor, cell_m=cell_m)
    site = "cell" if by_cell else "place"
    busiest = (
        whole.table.filter(person.is_nearby())
        .group_by(site)
        .agg(pl.exclude("start", "expected").first(), "start", "expected")
        .with_columns(total=pl.col("expected").list.sum())
        .sort(-pl.col("total"), site)
        .head(BUSIEST)
    )
    if by_cell:
        titles = _cell_titles(busiest, person)
    else:
        described = busiest.with_columns(
            description=pl.Series(site_titles(busiest), dtype=pl.String)
        )
        titles = [person.titles.get(site["place"]) or title(site) for site in described.to_dicts()]
    busiest = busiest.with_columns(title=pl.Series(titles, dtype=pl.String))
    return BusySites(
        whole, busiest.select("title", "lat", "lon", "total", "start", "expected"), cell_m
    )


def _cell_titles(cells: pl.DataFrame, person: Person) -> list[str]:
    """Call a cell after a place of the person's own. Other people's names for it stay private."""
    titles = []
    for number, cell in enumerate(cells.iter_rows(named=True), start=1):
        inside = person.places.filter(
            pl.col("lat").is_between(cell["south"], cell["north"]),
            pl.col("lon").is_between(cell["west"], cell["east"]),
        )
        titles.append(f"By {inside['title'][0]}" if inside.height else f"Area {number}")
    return titles
