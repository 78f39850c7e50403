"""Decides whose rows are, where the rows themselves do not say, and from which device."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import polars as pl

from wherenext.errors import InputError
from wherenext.readers.shared import shards
from wherenext.readers.shared.context import Reading
from wherenext.readers.shared.parts import Part
from wherenext.tables import SOLE_USER, History

#: A less accurate fix does not show that two recordings are apart.
_VAGUE_M = 100


@dataclass
class Input:
    """What one file, frame or history gave."""

    label: str
    #: Whose rows they are, if they do not say. None if they all do.
    owner: str | None
    parts: list[Part]
    #: The people in it who are named only by their accounts in an app.
    accounts: set[str] = field(default_factory=set)
    #: The devices in it that are only the titles of tracks.
    titles: set[str] = field(default_factory=set)


def identify(inputs: Sequence[Input], reading: Reading) -> str | None:
    """Give rows their final user and device, in place. Return the account that became `me`."""
    by_owner = defaultdict(list)
    for one in inputs:
        if one.owner is not None:
            by_owner[one.owner].append(one)
    sole_account = None
    for owner, theirs in by_owner.items():
        accounts = {account for one in theirs for account in one.accounts}
        others = (one for one in inputs if not one.accounts)
        if len(accounts) > 1:
            reading.note("People named after their accounts in the app", len(accounts))
        elif accounts and not accounts & _people(others):
            (account,) = accounts
            sole_account = account if owner == SOLE_USER else sole_account
            for one in theirs:
                one.parts = [_renamed(part, account, owner) for part in one.parts]
        if reading.user_from == "device":
            _name_after_devices(theirs, owner, reading)
        else:
            _tell_devices_apart(theirs, owner, reading)
    return sole_account


def _people(inputs: Iterable[Input]) -> set[str]:
    return {user for one in inputs for part in one.parts for user in _people_in(part)}


def _people_in(part: Part) -> Iterable[str]:
    return part["user"].unique() if isinstance(part, pl.DataFrame) else part.sizes()


def _loaded(part: Part) -> pl.DataFrame:
    if isinstance(part, pl.DataFrame):
        return part
    return part.split(dict.fromkeys(part.sizes(), 0))[0]()


def _with_user(table: pl.DataFrame, old: str, new: pl.Expr) -> pl.DataFrame:
    user = pl.col("user").cast(pl.String)
    renamed = pl.when(user == old).then(pl.coalesce(new, user)).otherwise(user)
    return table.with_columns(user=renamed.cast(table.schema["user"]))


def _renamed(part: Part, old: str, new: str) -> Part:
    return _with_user(_loaded(part), old, pl.lit(new)) if old in _people_in(part) else part


def _name_after_devices(inputs: Sequence[Input], owner: str, reading: Reading) -> None:
    for one in inputs:
        for number, part in enumerate(one.parts):
            if owner in _people_in(part) and "device" in (table := _loaded(part)).columns:
                one.parts[number] = _with_user(table, owner, pl.col("device").cast(pl.String))
                reading.used.add("user_from")


def _tell_devices_apart(inputs: Sequence[Input], owner: str, reading: Reading) -> None:
    """Make a device of each file that stays behind, and refuse files that are several people."""
    if reading.user_from and owner in _people(inputs):
        reading.used.add("user_from")
    if len(inputs) == 1 and not any(map(_has_devices, inputs[0].parts)):
        return
    tables = [
        (number, table.rename({"start": "time"}) if "start" in table.columns else table)
        for number, one in enumerate(inputs)
        for table in (_loaded(part) for part in one.parts if owner in _people_in(part))
        if {"time", "start"} & set(table.columns)
    ]
    spans: list[Any] = sorted(
        (table["time"].min(), table["time"].max()) for _, table in tables if table.height
    )
    is_overlapping = any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    if not is_overlapping and not any(_has_devices(table) for _, table in tables):
        return
    from wherenext.readers import overlaps

    points, recordings = _points(tables, owner)
    left_behind, roaming = set(), set()
    for clash in overlaps.clashes(points):
        (stiller, device), (other, other_device) = (
            recordings[clash.stiller],
            recordings[clash.other],
        )
        if clash.is_two_people and stiller != other and reading.user_from is None:
            raise InputError(
                f"{inputs[other].label} and {inputs[stiller].label} show different people: they "
                "overlap in time, far apart, and both move. Give them a user column, or name "
                'people with `user_from="file"` or `user_from="folder"`.'
            )
        if device is None and other_device is None:
            left_behind.add(stiller)
        elif clash.is_two_people:
            roaming |= {device, other_device}
    titled = [one for one in inputs if one.titles & roaming and reading.user_from is None]
    _name_after_devices(titled, owner, reading)
    people = {title for one in titled for title in one.titles}
    reading.note("People named after tracks that go their own ways", len(people))
    reading.note(
        "Devices that overlap in time, far apart, and all move, yet are read as one person's "
        '(if they are several people, add `user_from="device"`)',
        len(roaming - people),
    )
    for one in (inputs[number] for number in left_behind):
        one.parts = [_with_device(part, owner, one.label) for part in one.parts]
    reading.note(
        "Files that overlap another in time but far apart, read as one person's other devices "
        '(if they are other people, add `user_from="file"`)',
        len(left_behind),
    )


def _has_devices(part: Part) -> bool:
    is_tagged = isinstance(part, pl.DataFrame) and "device" in part.columns
    return is_tagged and _loaded(part)["device"].n_unique() > 1


def _points(
    tables: Sequence[tuple[int, pl.DataFrame]], owner: str
) -> tuple[pl.DataFrame, list[tuple[Any, ...]]]:
    """Return the owner's points, and their recordings: the number of an input, and a device."""
    frames = []
    for number, table in tables:
        theirs = table.lazy().filter(user=owner)
        if "accuracy" in table.columns:
            theirs = theirs.filter(pl.col("accuracy").fill_null(0) <= _VAGUE_M)
        device = pl.col("device") if "device" in table.columns else pl.lit(None)
        source = {"number": pl.lit(number), "device": device.cast(pl.Categorical)}
        frames.append(theirs.select("time", "lat", "lon", **source))
    points, key = pl.concat(frames).collect(), ["number", "device"]
    keys = points.select(key).unique(maintain_order=True)
    return points.join(keys.with_row_index("recording"), on=key, nulls_equal=True), keys.rows()


def _with_device(part: Part, owner: str, device: str) -> Part:
    if owner not in _people_in(part) or "time" not in (table := _loaded(part)).columns:
        return part
    stated = pl.col("device").cast(pl.String) if "device" in table.columns else pl.lit(None)
    return shards.compact(table.with_columns(device=pl.coalesce(stated, pl.lit(device))))


def as_known(history: History, knows: Callable[[str], bool]) -> History:
    """Return a history whose one account has the name under which a model holds that person.

    That is `me` only in a model that has a `me` and nobody with the account's name.
    """
    if history.account is None or knows(history.account) or not knows(SOLE_USER):
        return history.under_account()
    logging.getLogger(__name__).info("The account %r is taken to be `me`.", history.account)
    return history
