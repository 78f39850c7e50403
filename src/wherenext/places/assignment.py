"""Gives a visit the nearest place that its person already has, or opens a new one."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints, plain
from wherenext.compiled import inner, kernel
from wherenext.geo import in_space
from wherenext.personal import is_personal, personal_id
from wherenext.places.aliases import Key, resolved, targets
from wherenext.tables import conform

#: Where people's own places are. A row with `known_as` makes that id an alias of the place: the
#: input's id for a place that was found first, or the id of a place that has been joined to it.
#: `clustered` marks the rows that stay even if their visits are withdrawn.
ANCHORS = pl.Schema(
    {
        "user": pl.String(),
        "place": pl.String(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "clustered": pl.Boolean(),
        "known_as": pl.String(),
    }
)

#: A twin lies within the first of these many radii of its place, and a visit within the second.
TWIN_RADII, WIDEST_RADII = 2.5, 3.0

_PLACE = pl.col("place")
_SPOT = ("user", "place", "lat", "lon")


class _Queue(NamedTuple):
    """Each person's known places, and then their visits in the order of matching."""

    position_m: Floats
    centre_m: Floats  # of the place that a twin belongs to; otherwise the position
    person: Ints
    is_fixed: Flags
    has_id: Flags
    is_found: Flags


def assign(
    visits: pl.DataFrame, anchors: pl.DataFrame, earlier: pl.DataFrame, radius_m: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return visits with a place each, and the anchors with those added that this opened.

    Each person's visits are matched in the order given, to anchors and to the places of
    ready-made stays, among `earlier` visits or before them in this table.
    """
    if anchors.is_empty() and not visits["place"].has_nulls():
        return visits, anchors
    aliases = targets(anchors)
    visits = resolved(visits, aliases)
    found = anchors.filter(anchors["known_as"].is_null())
    named = _named_stays(earlier, anchors)
    seeking = visits.with_row_index("row").filter(_PLACE.is_null() | _is_named_stay())
    queue = pl.concat(
        [found[list(_SPOT)], named[list(_SPOT)], seeking[[*_SPOT, "row"]]], how="diagonal"
    ).with_row_index("arrival")
    if seeking["place"].null_count() < seeking.height:
        queue = queue.filter(_PLACE.is_null() | pl.struct("user", "place").is_first_distinct())
    queue = queue.sort("user", maintain_order=True)

    is_fixed, has_id = queue["row"].is_null().to_numpy(), queue["place"].is_not_null().to_numpy()
    is_found = (
        ~has_id
        | queue.select((pl.col("arrival") < found.height) & is_personal())
        .to_series()
        .fill_null(False)
        .to_numpy()
    )
    person = plain(queue["user"].rle_id(), np.int64)
    match, room = np.empty(queue.height, np.int64), np.empty(queue.height, np.int64)
    flags = (plain(flag, np.bool_) for flag in (is_fixed, has_id, is_found))
    position_m = in_space(queue["lat"], queue["lon"])
    centre_m = _centres_m(queue, position_m, aliases, radius_m)
    _match(_Queue(position_m, centre_m, person, *flags), float(radius_m), room, match)

    alone = match == np.arange(queue.height)
    opens, renamed = np.flatnonzero(alone & ~has_id), np.flatnonzero(~alone & has_id)
    places = queue["place"].clone()
    if len(opens):
        taken = pl.concat(
            [anchors["known_as"], anchors["place"], earlier["place"], visits["place"]]
        )
        places.scatter(opens, list(new_ids(queue["user"].gather(opens), taken)))
    places = places.gather(match)
    if len(opens) or len(renamed):
        added = queue.with_columns(known_as=_PLACE, place=places, clustered=False)
        added = conform(added[np.union1d(opens, renamed)], ANCHORS)
        anchors = pl.concat([anchors, added]).sort("user", maintain_order=True)
    placeless = np.flatnonzero(~has_id)
    placed = (
        visits["place"].clone().scatter(queue["row"].gather(placeless), places.gather(placeless))
    )
    if len(renamed):
        aliases = targets(anchors)
    return resolved(visits.with_columns(placed), aliases), anchors


def _centres_m(
    queue: pl.DataFrame, position_m: Floats, aliases: dict[Key, str], radius_m: float
) -> Floats:
    """Return the positions, with that of each twin replaced by its place's."""
    if not aliases:
        return position_m
    ids = [*(alias for _, alias in aliases), *aliases.values()]
    rows = queue["place"].is_in(ids).arg_true()
    row_of = dict(zip(queue["user", "place"][rows].iter_rows(), rows, strict=True))
    centre_m = position_m.copy()
    for (user, alias), place in aliases.items():
        if (user, alias) in row_of and (user, place) in row_of:
            twin, centre = row_of[user, alias], position_m[row_of[user, place]]
            if math.dist(position_m[twin], centre) <= TWIN_RADII * radius_m:
                centre_m[twin] = centre
    return centre_m


def _is_named_stay() -> pl.Expr:
    return pl.all_horizontal(pl.col("place", "end", "lat").is_not_null())


def _named_stays(visits: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    """Return the first stay at each place that the input named, not we."""
    if visits.is_empty():
        return visits
    named = visits.filter(_is_named_stay() & ~_PLACE.is_in(anchors["place"].implode()))
    return (
        named
        if named.is_empty()
        else named.unique(["user", "place"], maintain_order=True, keep="first")
    )


def new_ids(users: pl.Series, taken: pl.Series) -> Iterator[str]:
    """Yield for each of some sorted users their lowest `USER:N` that is still free."""
    used = set(taken.unique())
    for user, wanting in itertools.groupby(users):
        free = (place for n in itertools.count(1) if (place := personal_id(user, n)) not in used)
        yield from itertools.islice(free, len(list(wanting)))


@inner
def _apart_m2(points_m: Floats, row: int, others_m: Floats, other: int) -> float:
    distance_m2 = 0.0
    for axis in range(3):
        distance_m2 += (points_m[row, axis] - others_m[other, axis]) ** 2
    return distance_m2


@kernel
def _match(queue: _Queue, radius_m: float, anchors: Ints, match: Ints) -> None:
    """Point each row at the nearest anchor in reach, or else at itself, making it an anchor.

    A row with an id joins only a place found from fixes: two ids of the input stay two places.
    """
    count, widest_m2 = 0, (0.99 * WIDEST_RADII * radius_m) ** 2  # room for rounding
    for row in range(len(match)):
        if row > 0 and queue.person[row] != queue.person[row - 1]:
            count = 0
        nearest, least_m2 = row, radius_m * radius_m
        for slot in range(0 if queue.is_fixed[row] else count):
            anchor = anchors[slot]
            distance_m2 = _apart_m2(queue.position_m, row, queue.position_m, anchor)
            if (
                distance_m2 < least_m2
                and (queue.is_found[anchor] or not queue.has_id[row])
                and _apart_m2(queue.position_m, row, queue.centre_m, anchor) < widest_m2
            ):
                nearest, least_m2 = anchor, distance_m2
        match[row] = nearest
        if nearest == row:
            anchors[count] = row
            count += 1
