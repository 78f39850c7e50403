"""From a whole history to a diary: first the stays, then the places."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import execution
from wherenext.places import cleaning, given, tdado
from wherenext.places.assignment import ANCHORS, assign
from wherenext.places.cleaning import Dropped, Trace
from wherenext.places.dates import well_dated
from wherenext.places.diary import EDITS, Diary, with_waypoints
from wherenext.places.discovery import find_peaks
from wherenext.places.ordering import in_order, with_ties_in_order
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import Stays
from wherenext.places.tails import TAILS, Tail, advance, stays_frame, tails_frame, well_timed
from wherenext.places.twins import with_twins_joined
from wherenext.tables import INSTANT, OWN_NAMES, VISITS, History, Shard, conform

#: A fit keeps about this many recent fixes in all, for late ones to be merged with.
KEPT_FIXES = 1_000_000

_OBSERVED = {**VISITS, "settled": INSTANT}


@dataclass(frozen=True)
class Observed:
    """A history reduced to visits, before any has been given a place.

    Attributes:
        visits: The columns of VISITS, and `settled`: the instant after which no fix can change
            the visit, or null while one can. A stay's place is null.
        tails: The stay detector's state for each person with fixes.
        pauses: The slow TD-ADO feature points, if that method is in use.
        waypoints: The names that people's own apps give to spots.
    """

    visits: pl.DataFrame
    tails: pl.DataFrame = field(default_factory=TAILS.to_frame)
    pauses: pl.DataFrame = field(default_factory=pl.DataFrame)
    waypoints: pl.DataFrame = field(default_factory=OWN_NAMES.to_frame)


class _Reduced(NamedTuple):
    stays: dict[str, Stays]
    tails: pl.DataFrame
    pauses: list[pl.DataFrame]
    dropped: Dropped


def observe(history: History, settings: PlaceSettings, for_updates: bool = True) -> Observed:
    """Clean a history and reduce its fixes to stays, a shard at a time.

    Recent fixes are kept only `for_updates`.
    """
    dropped = Dropped()
    visits = given.tidy(well_dated(history.visits, dropped), settings.radius_m, dropped)
    observed = Observed(visits.with_columns(settled="start"))
    if history.shards:
        room = for_updates * KEPT_FIXES / len(history.shards)
        shards = list(
            execution.run(
                _reduce, history.shards, settings, room, label="Finding stays", keeping_all=True
            )
        )
        dropped = sum((shard.dropped for shard in shards), dropped)
        found = {user: stays for shard in shards for user, stays in shard.stays.items()}
        stays = given.not_given(stays_frame(found), visits)
        pauses = [frame for shard in shards for frame in shard.pauses]
        observed = Observed(
            in_order(pl.concat([observed.visits, conform(stays, _OBSERVED)])),
            pl.concat(shard.tails for shard in shards).sort("user"),
            pl.concat(pauses) if pauses else pl.DataFrame(),
        )
    cleaning.report(dropped)
    return replace(observed, waypoints=with_waypoints(observed.waypoints, history.names))


def settle(observed: Observed, settings: PlaceSettings, training: pl.Series | None = None) -> Diary:
    """Find places from the training visits, and give every visit a place.

    Args:
        observed: What `observe` returned, perhaps with other roles.
        settings: The settings that `observe` was given.
        training: Which rows of `observed.visits` may be clustered. By default, all.
    """
    visits, anchors = observed.visits.drop("settled"), ANCHORS.to_frame()
    if visits["place"].has_nulls():
        learned = observed.visits if training is None else observed.visits.filter(training)
        peaks = conform(_peaks(learned, observed.pauses, settings), VISITS)
        taken = pl.concat([learned.drop("settled"), conform(visits[["place"]], VISITS)])
        _, anchors = assign(peaks, anchors, taken, settings.radius_m)
        anchors = anchors.with_columns(clustered=True)
        apart, anchors = assign(learned, anchors, taken, settings.radius_m)
        anchors = with_twins_joined(anchors, apart, settings.radius_m, seniority={}, kept=())
        visits, anchors = assign(visits, anchors, learned, settings.radius_m)
    return Diary(
        with_ties_in_order(visits), anchors, observed.tails, EDITS.to_frame(), observed.waypoints
    )


def _reduce(shard: Shard, settings: PlaceSettings, room: float) -> _Reduced:
    tails: dict[str, Tail] = {}
    dropped, pauses = Dropped(), []
    people = dict(cleaning.by_person(shard(), settings.radius_m, dropped))
    for user in sorted(people, key=lambda user: len(people[user].time_s)):
        # Those with few fixes come first, and leave the room that they do not need to the rest.
        share = room / (len(people) - len(tails))
        tail, fixes = well_timed(Tail(), people[user], dropped)
        tails[user], passages = advance(tail, fixes, settings, dropped, share)
        room -= min(share, len(fixes.time_s))
        if settings.method == "tdado" and passages:
            trace = Trace(*map(np.concatenate, zip(*(p.trace for p in passages), strict=True)))
            pauses.append(tdado.pauses(user, trace, tails[user].stays, settings.radius_m))
    tails = dict(sorted(tails.items()))
    stays = {user: tail.stays for user, tail in tails.items()}
    return _Reduced(stays, tails_frame(tails), pauses, dropped)


def _peaks(learned: pl.DataFrame, pauses: pl.DataFrame, settings: PlaceSettings) -> pl.DataFrame:
    """Return the density peaks of pauses for people who have any, and of stays for the rest."""
    stays = learned.filter(pl.col("place").is_null()).select("user", "lat", "lon", weight=1)
    if pauses.is_empty():
        return find_peaks(stays, settings.radius_m)
    settled = pl.col("settled")
    periods = learned.group_by("user").agg(until=settled.max(), to_the_end=settled.has_nulls())
    pauses = pauses.join(periods, on="user", maintain_order="left").filter(
        pl.col("to_the_end") | (pl.col("known") <= pl.col("until"))
    )
    stays = stays.join(pauses, on="user", how="anti", maintain_order="left")
    return pl.concat(
        [
            find_peaks(pauses, settings.radius_m, tdado.PLACE_DWELL_S),
            find_peaks(stays, settings.radius_m),
        ]
    )
