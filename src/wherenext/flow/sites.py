"""Puts visits at sites, which are places, map cells or the user's own zones."""

import polars as pl

from wherenext.flow.settings import FlowSettings
from wherenext.flow.zones import Zones
from wherenext.geo import METRES_PER_DEGREE


def at_sites(
    visits: pl.DataFrame, settings: FlowSettings, zones: Zones | None
) -> tuple[pl.DataFrame, pl.Series]:
    """Return the sites in order, and each visit's row among them, or null if it has none.

    Only visits that are marked `is_counted` have a site, or say anything of one.
    """
    offset = pl.col("utc_offset_min").drop_nulls().first()
    visits = visits.select("place", "lat", "lon", "name", "utc_offset_min", "is_counted")
    if zones is not None:
        zone = zones.holding(visits["lat"], visits["lon"])
        sites = zones.table.with_columns(utc_offset_min=pl.lit(None, pl.Int16))
        return sites, visits.select(site=pl.when("is_counted").then(zone)).to_series()
    if settings.cell_m is None:
        keys, details = ["place"], pl.col("name", "lat", "lon").drop_nulls().first()
        described = sites = (
            visits.filter("is_counted").group_by(keys).agg(details, offset).sort(keys)
        )
    else:
        keys, visits = ["row", "column"], _with_cells(visits, settings.cell_m)
        sites = visits.filter("is_counted").group_by(keys).agg(offset).drop_nulls(keys).sort(keys)
        described = _describe_cells(sites, settings.cell_m)
    numbered = sites.select(keys).with_row_index("site")
    found = visits.select("is_counted", *keys).join(numbered, keys, "left", maintain_order="left")
    return described, found.select(pl.when("is_counted").then("site")).to_series()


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
