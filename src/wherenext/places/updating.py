"""Adds later history to a diary, without clustering again."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import execution
from wherenext.localtime import DAY_S
from wherenext.places import cleaning, given
from wherenext.places.assignment import assign
from wherenext.places.cleaning import Dropped
from wherenext.places.dates import FEW_ROWS, misdated, starts_s, well_dated
from wherenext.places.diary import Diary, with_waypoints
from wherenext.places.numbering import without_clashing_ids
from wherenext.places.ordering import in_order
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import Stays, as_stays
from wherenext.places.tails import (
    HORIZON_S,
    Tail,
    advance,
    read_tails,
    stays_frame,
    tails_frame,
    well_timed,
)
from wherenext.tables import VISITS, History, Shard, conform

#: What tells a stay from a ready-made visit with the same start.
_IDENTITY = ["user", "start", "lat", "lon"]
#: A fix may change a stay that ended this long before it.
_LEEWAY_S = 7 * DAY_S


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


def extend(
    diary: Diary,
    history: History,
    settings: PlaceSettings,
    dropped: Dropped | None = None,
    latest_s: float = math.nan,
) -> Diary:
    """Return a diary with more history in it. Whatever it holds already changes nothing.

    Stays join the nearest known place or open a new one. Those of a person's last 30 days are
    provisional: a late fix may still move them, or take them back.

    Args:
        diary: Everybody, or at least the people whom the history mentions.
        history: Fixes and ready-made visits, in any order.
        settings: The settings that the diary was made with.
        dropped: Where to count the rows that are left out, by reason.
        latest_s: When the latest visit of anybody began, to tell a newcomer's wrong dates by.
    """
    dropped = Dropped() if dropped is None else dropped
    diary, ready_made = _well_dated(diary, history.visits, latest_s, dropped)
    ready_made = given.tidy(ready_made, settings.radius_m, dropped)
    if not ready_made.is_empty():
        diary = _with_visits(diary, ready_made, settings, dropped)
    if history.shards:
        arguments = diary.tails, settings, latest_s
        changes = list(execution.run(_change, history.shards, *arguments, label="Finding stays"))
        for change in changes:
            dropped.update(change.dropped)
        diary = _with_changes(diary, changes, settings)
    cleaning.report(dropped)
    return replace(diary, waypoints=with_waypoints(diary.waypoints, history.names))


def _people_in(shard: Shard) -> list[str]:
    return shard()["user"].unique().to_list()


def _well_dated(
    diary: Diary, new: pl.DataFrame, latest_s: float, dropped: Dropped
) -> tuple[Diary, pl.DataFrame]:
    """Drop misdated visits. A diary's first few, which nothing could show up, are judged again."""
    if new.is_empty():
        return diary, new
    known_s = np.append(starts_s(diary.visits), latest_s)
    if diary.visits.height <= FEW_ROWS:
        wrong = misdated(known_s[:-1], np.append(starts_s(new), latest_s))
        dropped["visits with a wrong date"] += int(wrong.sum())
        diary = replace(diary, visits=diary.visits.filter(~wrong))
    return diary, well_dated(new, dropped, known_s)


def _change(shard: Shard, tails: pl.DataFrame, settings: PlaceSettings, latest_s: float) -> _Change:
    dropped = Dropped()
    people = dict(cleaning.by_person(shard(), settings.radius_m, dropped))
    before = dict(read_tails(tails.filter(pl.col("user").is_in(list(people)))))
    after, withdrawn, found = {}, {}, {}
    for user, fixes in people.items():
        tail = before.get(user, Tail())
        after[user] = advance(*well_timed(tail, fixes, dropped, latest_s), settings, dropped)[0]
        old, new = tail.stays, after[user].stays
        if old.tobytes() != new.tobytes():
            withdrawn[user], found[user] = _differences(old, new, tail.last_seen_s - HORIZON_S)
    return _Change(tails_frame(after), withdrawn, found, dropped)


def _differences(old: Stays, new: Stays, horizon_s: float) -> tuple[Stays, Stays]:
    """Return the stays to take out and to put in.

    After a change within the horizon, all later stays are placed again, so that places open and
    are numbered as if the fixes had come in order. An older change leaves other stays alone.
    """
    old_rows, new_rows = (np.asarray(each).view(f"V{each.itemsize}") for each in (old, new))
    shared = min(len(old), len(new))
    same = int(np.append(old_rows[:shared] == new_rows[:shared], False).argmin())
    gone, added = as_stays(old[same:]), as_stays(new[same:])
    if not (np.concatenate([gone.end_s, added.end_s]) < horizon_s - _LEEWAY_S).any():
        return gone, added
    return (
        as_stays(old[~np.isin(old_rows, new_rows)]),
        as_stays(new[~np.isin(new_rows, old_rows)]),
    )


def _with_changes(diary: Diary, changes: list[_Change], settings: PlaceSettings) -> Diary:
    moved = pl.concat(change.tails for change in changes)
    tails = moved
    if not moved["user"].equals(diary.tails["user"]):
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

    detected = diary.visits.clear()
    if diary.tails.height:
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
