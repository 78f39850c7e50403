"""Says which of each person's places is their home, and which their workplace, as they live now."""

from collections.abc import Collection

import numpy as np
import polars as pl

from wherenext.localtime import DAY_S
from wherenext.personal import is_personal
from wherenext.places.days import days_filled, is_long
from wherenext.tables import seconds

LABELLED = pl.Schema({"user": pl.String(), "place": pl.String(), "label": pl.String()})

#: A label takes evidence from this many days, and this share of the person's days with any.
MIN_DAYS, MIN_SHARE = 3, 1 / 3
#: Recent life is this many of the latest such days. A holiday must fill half of them to count.
RECENT_DAYS = 56
#: A place takes over sooner, after this many days, if ordinary life goes on from there.
MOVE_DAYS = 10

#: Labels are told from so many of a person's latest long stays, which span a year or two.
LONG_STAYS = 1000

#: One stay is never enough, however long.
_MIN_STAYS = 2
#: Days that make a place part of ordinary life, and working days that make it a job.
_FAMILIAR_DAYS, _JOB_DAYS = 3, 6
#: A place that this many people use is a station or a hotel, unless most days there are regulars'.
_CROWD = 10

_PERSON, _DAY = ["user", "label"], pl.col("day")


def find_labels(visits: pl.DataFrame) -> tuple[pl.DataFrame, set[tuple[str, str]]]:
    """Return user, place and label as each person's own sorted stays suggest them.

    Also return each place and label that the crowd there refutes, for `without_crowded`.
    """
    stays = visits.clear()
    if visits["end"].null_count() < visits.height:
        stays = visits.filter(is_long())
    if stays.is_empty():
        return LABELLED.to_frame(), set()
    if stays.height > LONG_STAYS:
        visits = _since_long_stay(visits, LONG_STAYS)
        stays = visits.filter(is_long())
    filled = days_filled(stays)
    days = filled.filter(pl.col("label") != "day off")
    usual = _usual(days)
    moves = [
        (user, place, label)
        for user, label, place, old, since, until in _newcomers(days, usual).iter_rows()
        if _life_goes_on(visits.filter(user=user), filled.filter(user=user), old, since, until)
    ]
    labels = pl.concat([pl.DataFrame(moves, LABELLED, orient="row"), usual[list(LABELLED)]])
    labels = labels.unique(_PERSON, keep="first").sort(_PERSON)
    labels = labels.unique(["user", "place"], keep="first", maintain_order=True)  # home comes first
    at_labelled = visits["user", "place"].filter(pl.col("place").is_in(labels["place"].implode()))
    enough = at_labelled.group_by(pl.all()).len().filter(pl.col("len") >= _MIN_STAYS)
    labels = labels.join(enough, on=["user", "place"], how="semi", maintain_order="left")
    return labels, _crowded(days, labels)


def without_crowded(labels: pl.DataFrame, crowded: Collection[tuple[str, str]]) -> pl.DataFrame:
    """Drop the labels of places where many pass the night, or the day, and few do so as a rule."""
    if not crowded:
        return labels
    return labels.filter([key not in crowded for key in labels["place", "label"].iter_rows()])


def _since_long_stay(visits: pl.DataFrame, nth: int) -> pl.DataFrame:
    """Return each person's visits that have fewer than so many long stays after them."""
    sizes = visits["user"].rle().struct.field("len").to_numpy()
    so_far = visits.select(is_long().fill_null(False).cum_sum()).to_series().to_numpy()
    return visits.filter(np.repeat(so_far[np.cumsum(sizes) - 1], sizes) - so_far < nth)


def _usual(days: pl.DataFrame) -> pl.DataFrame:
    """Return the place with most of each person's recent days, or else of all their days."""
    age = _DAY.rank("dense", descending=True).over(_PERSON)
    counts = (
        days.lazy()
        .with_columns(age=age)
        .with_columns(observed=pl.max("age").over(_PERSON))
        .group_by(*_PERSON, "place")
        .agg(
            pl.first("observed"),
            ever=pl.len(),
            recent=(pl.col("age") <= RECENT_DAYS).sum(),
            last_but_one=_DAY.top_k(2).min(),
        )
    )

    def enough(days: str, observed: pl.Expr) -> pl.Expr:
        return (
            pl.when(pl.col(days) >= (observed * MIN_SHARE).clip(MIN_DAYS)).then(days).otherwise(0)
        )

    observed = pl.col("observed")
    return (
        counts.with_columns(
            recent=enough("recent", observed.clip(0, RECENT_DAYS)), ever=enough("ever", observed)
        )
        .filter(pl.col("recent") + pl.col("ever") > 0)
        .sort("recent", "ever", "place", descending=[True, True, False])
        .filter(~_is_slept_in() | (pl.col("label") == "home"))
        .unique(_PERSON, keep="first")
        .collect()
    )


def _is_slept_in() -> pl.Expr:
    """Tell whether a row's place is its person's usual home. Rows come best first."""
    home = pl.col("place").filter(pl.col("label") == "home").first().over("user")
    return pl.col("place").eq_missing(home)


def _newcomers(days: pl.DataFrame, usual: pl.DataFrame) -> pl.DataFrame:
    """Return user, label, place, old, since and until where a place has replaced the usual one.

    One more day at the old place, to clear it out, changes nothing.
    """
    homes = usual.filter(label="home")
    return (
        days.lazy()
        .join(usual.lazy().select(*_PERSON, "last_but_one", old="place"), on=_PERSON)
        .filter(pl.col("last_but_one") < _DAY)
        .join(homes.lazy(), on=["user", "place"], how="anti")
        .group_by(*_PERSON, "place", "old")
        .agg(since=_DAY.min(), until=_DAY.max(), days=pl.len())
        .filter(pl.col("days") >= MOVE_DAYS)
        .sort("until", "place", descending=True)
        .drop("days")
        .collect()
    )


def _life_goes_on(
    visits: pl.DataFrame, filled: pl.DataFrame, old: str, since: int, until: int
) -> bool:
    """Tell a move from a holiday: somebody keeps going where they went before, or has a job."""
    dated = visits.select("place", day=seconds("start") // DAY_S).filter(pl.col("place") != old)
    before = dated.filter(_DAY.is_between(since - RECENT_DAYS, since - 1, "left")).unique()
    familiar = before.filter(pl.len().over("place") >= _FAMILIAR_DAYS)["place"]
    meanwhile = filled.filter(_DAY.is_between(since, until))
    # Somebody who went to a place now and then before staying there says nothing by staying.
    usual = meanwhile.filter(label="home")["place"].mode()
    returns = dated.filter(
        _DAY.is_between(since, until, "none"),
        pl.col("place").is_in(familiar.implode()),
        ~pl.col("place").is_in(usual.implode()),
    )
    jobs = meanwhile.filter((pl.col("label") == "work").all().over("place"))
    return returns["day"].n_unique() >= _FAMILIAR_DAYS or bool(
        (jobs["place"].unique_counts() >= _JOB_DAYS).any()
    )


def _crowded(days: pl.DataFrame, labels: pl.DataFrame) -> set[tuple[str, str]]:
    shared = days.filter(~is_personal())
    if shared.is_empty() or shared["user"].n_unique() < _CROWD:
        return set()
    crowded = (
        shared.join(labels.with_columns(is_regular=True), on=list(LABELLED), how="left")
        .group_by("place", "label")
        .agg(people=pl.col("user").n_unique(), regulars=pl.col("is_regular").sum() / pl.len())
        .filter(pl.col("people") >= _CROWD, pl.col("regulars") < 0.5)
    )
    return set(crowded["place", "label"].iter_rows())
