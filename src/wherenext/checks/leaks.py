"""Checks that change the future, and require the predictions made before it to stay."""

from datetime import datetime, timedelta

import polars as pl

from wherenext.checks.trial import Trial, require_same, sample
from wherenext.places import PlaceSettings

_START = pl.col("start")
_SPOT = pl.struct("place", "lat", "lon", "name", "category")
#: Rows change from this share of them on.
_CHANGED_FROM = 0.88
_DELAY = timedelta(hours=31)
_CURE = "A query may read only the timeline's rows `first` to `row - 1`, and a fit only its rows."


def target_is_not_read(trial: Trial) -> None:
    """Each person's next visit moves to another place and, if that is hidden, to another time."""
    for kind, time_given in (("checkins", False), ("checkins", True), ("stays", False)):
        visits, cut = sample(kind).rows.sort("user", "start"), sample(kind).instant(_CHANGED_FROM)
        # Visits move to places known already, and first visits stay, so places keep their codes.
        moves = (cut <= _START) & ~pl.col("place").is_first_distinct()
        known = pl.col("place").is_first_distinct().arg_true()
        first, second = (_SPOT.get(known.get(number)).over("user") for number in (0, 1))
        other = pl.when(pl.col("place") == pl.first("place").over("user")).then(second)
        spot = pl.when(moves).then(other.otherwise(first)).otherwise(_SPOT)
        changed = visits.with_columns(
            spot.struct.unnest(),
            start=_delayed("start", cut, timedelta(0) if time_given else _DELAY),
            end=_delayed("end", cut, _DELAY + timedelta(minutes=1)),
        )
        require_same(
            _through_next(trial.usual_lists(kind, time_given), cut),
            _through_next(trial.lists(changed, sample(kind).split, time_given=time_given), cut),
            f"A prediction changes with the visit that it predicts. {_CURE}",
        )


def later_visits_are_not_read(trial: Trial) -> None:
    """Everybody's later visits are shuffled and put off."""
    checkins = sample("checkins")
    cut = checkins.instant(_CHANGED_FROM)
    spot = pl.when(cut <= _START).then(_SPOT.shuffle(seed=3)).otherwise(_SPOT)
    changed = checkins.rows.with_columns(spot.struct.unnest(), start=_delayed("start", cut, _DELAY))
    for time_given in (False, True):
        before = trial.usual_lists("checkins", time_given)
        after = trial.lists(changed, checkins.split, time_given=time_given)
        require_same(
            before.filter(cut > _START),
            after.filter(cut > _START),
            f"A prediction changes with later visits. {_CURE} Later visits also change the places' "
            "codes, so seed nothing by those.",
        )


def later_fixes_are_not_read(trial: Trial) -> None:
    """Later fixes move north, under each way of finding places."""
    fixes = sample("fixes")
    for places in (PlaceSettings("stays"), PlaceSettings("tdado")):
        before = trial.lists(fixes.rows, fixes.split, places=places)
        cut = before.filter(fixes.instant(0.9) >= _START)["start"].max()
        moved = fixes.rows.with_columns(lat=pl.col("lat") + 0.004 * (pl.col("time") >= cut))
        after = trial.lists(moved, fixes.split, places=places)
        require_same(
            before.filter(_START.lt(cut)),
            after.filter(_START.lt(cut)),
            f"A prediction changes with later fixes. {_CURE}",
        )


def _delayed(column: str, cut: datetime, delay: timedelta) -> pl.Expr:
    return pl.when(cut <= _START).then(pl.col(column) + delay).otherwise(column)


def _through_next(lists: pl.DataFrame, cut: datetime) -> pl.DataFrame:
    """Keep the lists of the targets before an instant, and of each person's next one."""
    following = _START.filter(cut <= _START).min().over("user")
    return lists.filter(following.is_null() | (following >= _START)).drop("start")
