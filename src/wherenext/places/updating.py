"""Adds later history to a diary, without clustering again."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import execution
from wherenext.localtime import DAY_S
from wherenext.places import cleaning, given
from wherenext.places.assignment import assign
from wherenext.places.cleaning import Dropped, Trace
from wherenext.places.diary import Diary, with_waypoints
from wherenext.places.numbering import without_clashing_ids
from wherenext.places.ordering import in_order
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import Stays, as_stays
from wherenext.places.tails import Tail, advance, read_tails, stays_frame, tails_frame
from wherenext.tables import VISITS, History, Shard, conform

#: What tells a stay from a ready-made visit with the same start.
_IDENTITY = ["user", "start", "lat", "lon"]


class _Change(NamedTuple):
    """What one shard does: its people's new tails, and the stays to take out and to put in."""

    tails: pl.DataFrame
    withdrawn: dict[str, Stays]
    found: dict[str, Stays]
    dropped: Dropped


def people_in(history: History) -> list[str]:
    """Return, sorted, everybody whom a history mentions. This loads its shards."""
    people = {*history.visits["user"].unique(), *history.names["user"]}
    people.update(*execution.run(_people_in, history.shards, label="Listing people"))
    return sorted(people - {None})


def extend(diary: Diary, history: History, settings: PlaceSettings) -> Diary:
    """Return a diary with more history in it. Whatever it holds already changes nothing.

    Stays join the nearest known place or open a new one. A stay that ended within an hour of the
    person's latest fix is provisional: another fix may still move it, or take it back.
    """
    dropped = Dropped()
    ready_made = given.tidy(history.visits, settings.radius_m, dropped)
    if not ready_made.is_empty():
        diary = _with_visits(diary, ready_made, settings, dropped)
    if history.shards:
        changes = list(
            execution.run(_follow, history.shards, diary.tails, settings, label="Finding stays")
        )
        dropped = sum((change.dropped for change in changes), dropped)
        diary = _with_changes(diary, changes, settings)
    cleaning.report(dropped)
    return replace(diary, waypoints=with_waypoints(diary.waypoints, history.names))


def _people_in(shard: Shard) -> list[str]:
    return shard()["user"].unique().to_list()


def _follow(shard: Shard, tails: pl.DataFrame, settings: PlaceSettings) -> _Change:
    dropped = Dropped()
    traces = dict(cleaning.traces(shard(), settings.radius_m, dropped))
    before = dict(read_tails(tails.filter(pl.col("user").is_in(list(traces)))))
    after, withdrawn, found = {}, {}, {}
    for user, trace in traces.items():
        tail = before.get(user, Tail())
        trace = _not_from_the_future(trace, tail, dropped)
        after[user] = advance(tail, trace, settings, dropped)[0] if len(trace.time_s) else tail
        old, new = tail.stays, after[user].stays
        if old.tobytes() != new.tobytes():
            unchanged = _common(tail.closed, new)
            withdrawn[user] = as_stays(old[~np.isin(old.start_s, unchanged.start_s)])
            found[user] = as_stays(new[~np.isin(new.start_s, unchanged.start_s)])
    return _Change(tails_frame(after), withdrawn, found, dropped)


def _not_from_the_future(trace: Trace, tail: Tail, dropped: Dropped) -> Trace:
    """Drop fixes from a clock that has jumped ahead, which would make every later fix late."""
    tomorrow_s = time.time() + DAY_S
    if not len(tail.recent.time_s) or tail.recent.time_s[-1] > tomorrow_s:
        return trace
    credible = int(np.searchsorted(trace.time_s, tomorrow_s))
    dropped["fixes dated in the future"] += len(trace.time_s) - credible
    return trace.take(slice(credible))


def _common(old: Stays, new: Stays) -> Stays:
    """Return the old stays that are among the new ones, to the last bit."""
    if new[: len(old)].tobytes() == old.tobytes():
        return old
    as_bytes = f"V{old.itemsize}"
    return as_stays(old[np.isin(np.asarray(old).view(as_bytes), np.asarray(new).view(as_bytes))])


def _with_changes(diary: Diary, changes: list[_Change], settings: PlaceSettings) -> Diary:
    moved = pl.concat(change.tails for change in changes)
    others = diary.tails.filter(~pl.col("user").is_in(moved["user"].implode()))
    tails = pl.concat([others, moved]).sort("user")
    withdrawn = {user: stays for change in changes for user, stays in change.withdrawn.items()}
    found = {user: stays for change in changes for user, stays in change.found.items()}
    if not found:
        return replace(diary, tails=tails)

    kept = _without(diary.visits, stays_frame(withdrawn))
    stays = conform(given.not_given(stays_frame(found), kept), VISITS)
    stays, anchors = assign(stays, _in_use(diary.anchors, kept), kept, settings.radius_m)
    return replace(diary, visits=in_order(pl.concat([kept, stays])), anchors=anchors, tails=tails)


def _with_visits(
    diary: Diary, new: pl.DataFrame, settings: PlaceSettings, dropped: Dropped
) -> Diary:
    new = without_clashing_ids(new, settings.radius_m, dropped, diary)
    if new["place"].has_nulls():
        # A placeless visit that is sent again keeps its place, even if a nearer one has opened.
        known = diary.visits.select(*_IDENTITY, "place").unique(_IDENTITY, keep="first")
        new = new.join(known, on=_IDENTITY, how="left", suffix="_known", maintain_order="left")
        new = new.with_columns(pl.coalesce("place", "place_known")).drop("place_known")
    new, anchors = assign(new, diary.anchors, diary.visits, settings.radius_m)

    detected = stays_frame({user: tail.stays for user, tail in read_tails(diary.tails)})
    ready_made = in_order(pl.concat([_without(diary.visits, detected), new]))
    visits = given.once_each(ready_made, settings.radius_m, dropped)
    if not detected.is_empty():
        stays = diary.visits.join(detected, on=_IDENTITY, how="semi", maintain_order="left")
        visits = in_order(pl.concat([visits, given.not_given(stays, visits)]))
    return replace(diary, visits=visits, anchors=anchors)


def _without(visits: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    if stays.is_empty():
        return visits
    return visits.join(stays, on=_IDENTITY, how="anti", maintain_order="left")


def _in_use(anchors: pl.DataFrame, visits: pl.DataFrame) -> pl.DataFrame:
    """Drop the anchors that only withdrawn stays had opened."""
    return anchors.filter(pl.col("clustered") | pl.col("place").is_in(visits["place"].implode()))
