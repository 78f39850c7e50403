"""Learns people's places again from the stays that a diary holds, and keeps their ids."""

from dataclasses import replace

import polars as pl

from wherenext.geo import metres_between
from wherenext.places.aliases import resolved, targets
from wherenext.places.assignment import ANCHORS, assign, new_ids
from wherenext.places.diary import Diary
from wherenext.places.discovery import find_peaks
from wherenext.places.ordering import with_ties_in_order
from wherenext.places.settings import PlaceSettings
from wherenext.places.twins import with_twins_joined
from wherenext.tables import VISITS, conform

_KEY = ["user", "place"]
_IS_ALIAS = pl.col("known_as").is_not_null()


def recluster(diary: Diary, settings: PlaceSettings, training: pl.Series | None = None) -> Diary:
    """Return the diary with the places that were found from stays learned again.

    An id follows most of its stays. When two places become one, the more visited id stays and the
    other is its alias. Ready-made places are left alone. A place that the input knows by another
    id, or that its person has edited, keeps its centre and its visits, and may gain more.

    A diary keeps no TD-ADO feature points, so with that method too the peaks are those of stays.

    Args:
        diary: Any set of people. Each is treated alone.
        settings: The settings that the diary was made with.
        training: Which rows of `diary.visits` may be clustered. By default, all.
    """
    radius_m, visits = settings.radius_m, diary.visits
    is_kept = _is_kept(diary)
    kept, old = diary.anchors.filter(is_kept), diary.anchors.filter(~is_kept)
    stays = visits.with_columns(is_learned=True if training is None else training)
    stays = stays.with_row_index("index").filter(pl.col("lat").is_not_null())
    stays = stays.join(old.filter(~_IS_ALIAS), on=_KEY, how="semi", maintain_order="left")
    if stays.is_empty():
        return diary
    placeless = stays.with_columns(place=pl.lit(None, pl.String))
    learned = placeless.filter("is_learned")
    taken = conform(pl.concat([visits[["place"]], _ids(diary.anchors)]).unique(), VISITS)

    peaks = find_peaks(learned.select("user", "lat", "lon", weight=1), radius_m)
    _, anchors = assign(conform(peaks, VISITS), kept, taken, radius_m)
    anchors = assign(learned, anchors, taken, radius_m)[1]
    now, anchors = assign(placeless, anchors, taken, radius_m)
    anchors = _with_old_ids(anchors, kept, old, _heirs(stays, now, old), taken)

    def placed(anchors: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        found, anchors = assign(placeless, anchors, taken, radius_m)
        places = visits["place"].clone().scatter(stays["index"], found["place"])
        return resolved(visits.with_columns(places), targets(anchors)), anchors

    apart = placed(anchors)[0]
    seniority = {(user, place): n for user, place, n in visits.group_by(_KEY).len().iter_rows()}
    anchors = with_twins_joined(
        anchors,
        apart if training is None else apart.filter(training),
        radius_m,
        seniority,
        set(kept[_KEY].iter_rows()),
    )
    visits, anchors = placed(anchors)
    return replace(diary, visits=with_ties_in_order(visits), anchors=anchors)


def _ids(anchors: pl.DataFrame) -> pl.DataFrame:
    """Return the id that each row defines: its alias, or else its place."""
    return anchors.select(place=pl.coalesce("known_as", "place"))


def _is_kept(diary: Diary) -> pl.Series:
    """Mark the anchors of places that must stay as they are, with their aliases."""
    anchors, aliases = diary.anchors, targets(diary.anchors)
    fixed = pl.concat([anchors.filter(_IS_ALIAS, ~pl.col("clustered"))[_KEY], diary.edits[_KEY]])
    kept = set(resolved(fixed, aliases).iter_rows())
    is_kept = [key in kept for key in resolved(anchors[_KEY], aliases).iter_rows()]
    return pl.Series(is_kept, dtype=pl.Boolean)


def _heirs(stays: pl.DataFrame, now: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Return for each old place the `heir` that has most of its stays, the most visited first.

    A twin counts as a place of its own here, so that it can be joined again or not.
    """
    spots = old.filter(~_IS_ALIAS)
    twins = resolved(spots.with_columns(spot="place"), targets(old))
    nearest = (
        stays.select("index", *_KEY, lat_stay="lat", lon_stay="lon")
        .join(twins, on=_KEY)
        .sort(metres_between(pl.col("lat_stay"), pl.col("lon_stay")), "spot")
        .unique("index", keep="first")
    )
    return (
        nearest.join(now.select("index", heir="place"), on="index")
        .group_by("user", "spot", "heir")
        .agg(votes=pl.len().cast(pl.Int64), was_twin=(pl.col("spot") != pl.col("place")).first())
        .with_columns(visits=pl.sum("votes").over("spot"))
        .sort("was_twin", -pl.col("visits"), "spot", -pl.col("votes"), "heir")
        .unique("spot", keep="first", maintain_order=True)
        .select("user", "heir", place="spot")
    )


def _with_old_ids(
    anchors: pl.DataFrame,
    kept: pl.DataFrame,
    old: pl.DataFrame,
    heirs: pl.DataFrame,
    taken: pl.DataFrame,
) -> pl.DataFrame:
    """Give each new anchor the first old id that it is heir to, and make aliases of the rest."""
    new = anchors.join(kept, on=_KEY, how="anti", maintain_order="left")
    new = new.with_columns(clustered=True)
    claims = heirs.filter(pl.col("heir").is_in(new["place"].implode()))
    ids = dict(claims.unique("heir", keep="first")["heir", "place"].iter_rows())
    unclaimed = new.filter(~pl.col("place").is_in(list(ids)))
    ids.update(zip(unclaimed["place"], new_ids(unclaimed["user"], taken["place"]), strict=True))
    new = new.with_columns(pl.col("place").replace_strict(ids, return_dtype=pl.String))

    spots = old.filter(~_IS_ALIAS)
    retired = (
        spots.join(heirs, on=_KEY, maintain_order="left")
        .with_columns(known_as="place", place=pl.col("heir").replace(ids), clustered=True)
        .filter(pl.col("known_as") != pl.col("place"))
    )
    unvisited = spots.join(heirs, on=_KEY, how="anti", maintain_order="left")
    earlier = old.filter(_IS_ALIAS, ~pl.col("known_as").is_in(spots["place"].implode()))
    parts = [kept, new, unvisited, earlier, conform(retired, ANCHORS)]
    return pl.concat(parts).sort("user", maintain_order=True)
