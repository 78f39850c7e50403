"""Describes streams as the first columns of a table."""

import polars as pl

from wherenext.arrays import Ints
from wherenext.errors import InputError
from wherenext.flow.arrivals import ENDS, Arrivals
from wherenext.flow.traffic import Traffic


def describe(traffic: Traffic, arrivals: Arrivals, streams: Ints) -> pl.DataFrame:
    """Return a row for each stream: its site, or the id, name, lat and lon of both its ends."""
    sites, kind = arrivals.sites, traffic.settings.kind
    if traffic.predictor is not None and kind == "place":
        sites = sites.update(traffic.predictor.places["place", "name"], on="place")
    if arrivals.pairs is None:
        return sites[streams]
    details = [name for name in ("name", "lat", "lon") if name in sites.columns]
    origin, destination = (
        sites[arrivals.pairs[end].gather(streams)].select(
            pl.col(kind).alias(end), pl.col(details).name.prefix(f"{end}_")
        )
        for end in ENDS
    )
    return origin.hstack(destination)


def touches(described: pl.DataFrame, site: str) -> pl.Series:
    """Mark the rows of a site, or the moves from and to it."""
    found = find_site(described, site)
    return described.select(pl.any_horizontal(pl.col(*_ids(described)) == found)).to_series()


def find_site(described: pl.DataFrame, site: str) -> str:
    """Return the id of the site with this id or name. One that is withheld is as one unknown."""
    found: set[str] = set()
    for key, name in _ids(described).items():
        if site in described[key]:
            return site
        if name in described.columns:
            found.update(described.filter(pl.col(name).str.to_lowercase() == site.lower())[key])
    if not found:
        raise InputError(
            f"No row that may be shown has the `site=` {site!r}. Give the id or name of a site "
            "in the whole table."
        )
    if len(found) > 1:
        ids = ", ".join(sorted(found)[:5])
        raise InputError(f"Several sites are called {site!r}. Give an id, such as one of {ids}.")
    return found.pop()


def _ids(described: pl.DataFrame) -> dict[str, str]:
    """Return the columns that hold sites' ids, each with that of their names."""
    if ENDS[0] in described.columns:
        return {end: f"{end}_name" for end in ENDS}
    return {described.columns[0]: "name"}
