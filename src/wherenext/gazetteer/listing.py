"""Tables of places: as one person knows them, as anybody may, and all that a diary holds."""

import numpy as np
import polars as pl

from wherenext.arrays import Ints, plain
from wherenext.gazetteer.entries import Gazetteer
from wherenext.gazetteer.naming import NAME_REACH_M, named
from wherenext.gazetteer.phrases import bearings
from wherenext.personal import found_for
from wherenext.places import Diary, describe, summarise
from wherenext.places.aliases import targets

#: A place that was visited once, for less than this, is a one-off stop.
_SHORT_H = 3
_KEY = ["user", "place"]


def own_places(diary: Diary, gazetteer: Gazetteer) -> pl.DataFrame:
    """Return each person's places, the most visited first, hidden ones and one-off stops marked."""
    duration = pl.col("end") - pl.col("start")
    totals = diary.visits.group_by(_KEY).agg(
        dwell=pl.when(duration.count() > 0).then(duration.sum()), last_visit=pl.max("start")
    )
    aliases = [(user, place, alias) for (user, alias), place in targets(diary.anchors).items()]
    merged = pl.DataFrame(aliases, dict.fromkeys([*_KEY, "merged"], pl.String), orient="row")
    table = (
        gazetteer.table.with_columns(gazetteer.described(np.arange(gazetteer.table.height)))
        .join(totals, on=_KEY)
        .join(merged.group_by(_KEY).agg(pl.col("merged").sort().str.join(" ")), on=_KEY, how="left")
        .join(diary.edits.select(*_KEY, is_edited=True), on=_KEY, how="left")
    )
    is_brief = (pl.col("dwell") < pl.duration(hours=_SHORT_H)).fill_null(True)
    is_plain = pl.col("is_edited").is_null() & pl.col("label").is_null()
    return table.select(
        *_KEY,
        *("name", "label", "description", "lat", "lon", "visits", "dwell", "last_visit"),
        *("category", "merged", "hidden"),
        one_off=(pl.col("visits") == 1) & is_brief & is_plain,
    ).sort(
        "user", "visits", "dwell", "place", descending=[False, True, True, False], nulls_last=True
    )


def shared_details(diary: Diary, names: pl.DataFrame, ids: pl.Series, codes: Ints) -> pl.DataFrame:
    """Describe places from all visits and nobody's edits, given each visit's index in `ids`."""
    places = describe(diary, ids, codes)
    return places.with_columns(_shared_names(places, names), label=pl.lit(None, pl.String))


def every_place(diary: Diary, names: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each place, but for those that all their visitors have hidden.

    A place with one visitor is as that person knows it, with a description if they stay there. A
    place with several has nobody's own name for it, and a label only if they all agree.
    """
    places = summarise(diary)
    places = places.with_columns(
        _shared_names(places, names),
        label=pl.lit(None, pl.String),
        description=pl.lit(None, pl.String),
    )
    if not (diary.visits["end"].count() or diary.edits.height or diary.waypoints.height):
        return places
    gazetteer = Gazetteer(diary, names)
    entries = gazetteer.table.with_row_index()
    alone = entries.filter(pl.col("place").is_unique())
    described = alone.join(places.drop_nulls("dwell"), on="place", how="semi")
    described = described.select("place", gazetteer.described(described["index"].to_numpy()))
    label = pl.col("label")
    agreed = entries.group_by("place").agg(
        pl.when(label.n_unique() == 1).then(label.first()), pl.col("hidden").all()
    )
    for changes in (alone["place", "name"], described, agreed["place", "label"]):
        places = places.update(changes, on="place")
    return places.join(agreed.filter("hidden"), on="place", how="anti", maintain_order="left")


def site_titles(sites: pl.DataFrame) -> list[str | None]:
    """Call sites by their names, or by where they lie from the first, which is the busiest.

    This reads name, lat and lon alone, so it says nothing of anybody.
    """
    lat, lon = (plain(sites[axis], np.float64) for axis in ("lat", "lon"))
    ways = bearings(lat, lon, lat[:1].repeat(len(lat)), lon[:1].repeat(len(lon)))
    names: list[str | None] = sites["name"].to_list()
    busiest = next(iter(names), None) or "the busiest place"
    told = [busiest, *(f"{way} {busiest}" if way else None for way in ways[1:])]
    return [name or text for name, text in zip(names, told, strict=False)]


def _shared_names(places: pl.DataFrame, names: pl.DataFrame) -> pl.Series:
    if names.is_empty():
        return places["name"]
    # Each person has their own found place at a shared building, and each of those takes its name.
    return named(places.with_columns(user=found_for(), reach_m=NAME_REACH_M), names)
