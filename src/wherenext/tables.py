"""The tables that every part of wherenext shares, and the history that readers return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import polars as pl

from wherenext.arrays import Floats

INSTANT = pl.Datetime("us", "UTC")
ROLES = ("train", "history", "valid", "test")

#: The person that rows belong to when the input names nobody.
SOLE_USER = "me"

#: Raw positions. `accuracy` (metres), `track` and `device` may be left out. A null `device` is
#: the person's one unnamed device.
FIXES = pl.Schema(
    {
        "user": pl.String(),
        "time": INSTANT,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "accuracy": pl.Float64(),
        "track": pl.String(),
        "device": pl.String(),
    }
)

#: Stays and check-ins. Every column is present, and only `user` and `start` are never null.
#: A row with no `place` has coordinates, and is given a place as a stay would be.
VISITS = pl.Schema(
    {
        "visit": pl.String(),
        "user": pl.String(),
        "place": pl.String(),
        "start": INSTANT,
        "end": INSTANT,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "name": pl.String(),
        "category": pl.String(),
        "utc_offset_min": pl.Int16(),
        "role": pl.Enum(ROLES),
    }
)

FRIENDS = pl.Schema({"user": pl.String(), "friend": pl.String()})
NAMES = pl.Schema({"name": pl.String(), "lat": pl.Float64(), "lon": pl.Float64()})

#: The names that a person's own app gives to spots. They hold for that person alone.
OWN_NAMES = pl.Schema({"user": pl.String(), **NAMES})

#: Each row holds from `start` until `end`.
WEATHER = pl.Schema(
    {"start": INSTANT, "end": INSTANT, "temperature_c": pl.Float64(), "rain_mm_h": pl.Float64()}
)

#: Loads all the fixes of some people. It can be pickled, so that a worker reads its own files.
Shard = Callable[[], pl.DataFrame]


def conform(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Return exactly the schema's columns, with nulls for those that the frame lacks."""
    return frame.with_columns(
        pl.col(name).cast(dtype) if name in frame.columns else pl.lit(None, dtype).alias(name)
        for name, dtype in schema.items()
    ).select(*schema)[: frame.height]


def with_visit_ids(visits: pl.DataFrame) -> pl.DataFrame:
    """Give each sorted visit without an id `USER@SECONDS`, and `#2`, `#3`... to those that tie."""
    second = pl.col("start").dt.epoch("s")
    row = pl.int_range(pl.len())
    is_first = second.ne_missing(second.shift()) | pl.col("user").ne_missing(pl.col("user").shift())
    tie = row - pl.when(is_first).then(row).forward_fill() + 1
    suffix = pl.when(~is_first).then(pl.format("#{}", tie)).otherwise(pl.lit(""))
    return visits.with_columns(pl.coalesce("visit", pl.format("{}@{}{}", "user", second, suffix)))


def instants(seconds: Floats) -> pl.Series:
    """Return the kernels' seconds since 1970 as instants. NaN becomes null."""
    return pl.Series(np.rint(seconds * 1e6), nan_to_null=True).cast(pl.Int64).cast(INSTANT)


def seconds(column: str) -> pl.Expr:
    """Return an instant as seconds since 1970, the kernels' clock. Null becomes NaN."""
    return (pl.col(column).dt.epoch("us") / 1e6).fill_null(float("nan"))


@dataclass(frozen=True)
class History:
    """Location history as it was read: ready-made visits, and fixes that load a shard at a time.

    No person's fixes are in two shards. Rows are typed, but not yet cleaned or sorted.
    `names` holds what people's own apps call some spots: user, name, lat and lon.
    `account` is the name that an app has for `me`, if the input names one person in that way.
    """

    visits: pl.DataFrame = field(default_factory=VISITS.to_frame)
    shards: Sequence[Shard] = ()
    names: pl.DataFrame = field(default_factory=OWN_NAMES.to_frame)
    account: str | None = None

    @property
    def fixes(self) -> pl.DataFrame:
        """Load every fix into one frame."""
        frames = [shard() for shard in self.shards]
        fixes = pl.concat(frames, how="diagonal_relaxed") if frames else FIXES.to_frame()
        return fixes.cast({name: FIXES[name] for name in FIXES if name in fixes.columns})

    def until(self, instant: datetime) -> "History":
        """Return the history as it stood at an instant."""
        shards = [partial(_fixes_until, shard, instant) for shard in self.shards]
        visits = self.visits.filter(pl.col("start") <= instant.astimezone(UTC))
        return replace(self, visits=visits, shards=shards)

    def under_account(self) -> "History":
        """Return the history with `me` called by their account, as they are among other people."""
        if self.account is None:
            return self
        shards = [partial(_fixes_of, shard, self.account) for shard in self.shards]
        visits, names = (_called(table, self.account) for table in (self.visits, self.names))
        return History(visits, shards, names)

    def __repr__(self) -> str:
        return f"History({self.visits.height:,} visits, {len(self.shards):,} shards of fixes)"


def _fixes_until(shard: Shard, instant: datetime) -> pl.DataFrame:
    return shard().filter(pl.col("time") <= instant.astimezone(UTC))


def _fixes_of(shard: Shard, account: str) -> pl.DataFrame:
    return _called(shard(), account)


def _called(table: pl.DataFrame, account: str) -> pl.DataFrame:
    user = pl.col("user").cast(pl.String).replace(SOLE_USER, account)
    return table.with_columns(user.cast(table.schema["user"]))
