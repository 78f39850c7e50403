"""Scores whereabouts at some horizons, hour by hour, beside three simple guesses."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from wherenext import ahead, timing
from wherenext.ahead.presence import BETWEEN, UNSEEN, ask_through, visits_at
from wherenext.arrays import NONE, Floats, Ints
from wherenext.calendars import Calendar, read_clocks
from wherenext.errors import InputError
from wherenext.evaluation import metrics
from wherenext.localtime import DAY_S, HOUR_S, WEEK_S
from wherenext.models.base import Model, Training
from wherenext.query import duration
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World

STAYING_PUT, USUAL_PLACE, SIMILAR_DAYS = "staying put", "usual place", "similar days"
_SLOT_S, _SLOTS_A_DAY = 900, 96
#: PreHeat (Scott et al. 2011) compares today, from four hours before it began, with earlier days.
_SIMILAR, _EVE_SLOTS = 5, 16
_NIGHT_HOUR = 3


def score_ahead(
    training: Training, test: Ints, model: Model, horizons: Sequence[timedelta]
) -> pl.DataFrame:
    """Return a row for each horizon and method, given a model that is fitted on `training`."""
    world, ahead_s = training.world, np.array([one.total_seconds() for one in horizons])
    queries = ask_through(world, test[test + 1 < world.stop[world.user[test]]], HOUR_S)
    if not queries.size:
        raise InputError("`ahead=` needs stays with an end among the targets, not only check-ins.")
    waits = timing.fit(world, training.rows)
    shared = ahead_s, model, waits, ahead.fit(training, model, waits), world.around.calendar
    parts = list(world.map(_locate, queries, *shared, label="Looking ahead"))
    place, probability = map(np.concatenate, zip(*parts, strict=True))

    frames = []
    for user in np.unique(queries.user):
        theirs = queries.user == user
        days = _Days(world, user, training.rows[world.user[training.rows] == user])
        for column, horizon in enumerate(horizons):
            chances = ahead.Chances(place[theirs, column], probability[theirs, column])
            frames += days.outcomes(queries.take(theirs), horizon, model.name, chances)
    return _summary(pl.concat(frames, how="diagonal_relaxed"))


def _locate(
    batch: Batch,
    ahead_s: Floats,
    model: Model,
    waits: timing.Weights,
    blend: ahead.Blend,
    calendar: Calendar,
) -> ahead.Chances:
    return ahead.locate(batch, batch.queries.now[:, None] + ahead_s, model, waits, blend, calendar)


class _Days:
    """Where one person was in each quarter of an hour: a place, BETWEEN or UNSEEN."""

    def __init__(self, world: World, user: int, training: Ints) -> None:
        self.timeline = timeline = world.timeline
        self.rows = world.first[[user]], world.stop[[user]]
        own = timeline.take(slice(world.first[user], world.stop[user]))
        places, first_rows = np.unique(own.place, return_index=True)
        self.known_from = np.full(places[-1] + 1, np.inf)
        self.known_from[places] = own.start[first_rows]

        self.began = own.start[0] // HOUR_S * HOUR_S
        instants = np.arange(self.began, np.fmax(own.start, own.end)[-1] + 8 * DAY_S, _SLOT_S)
        zone = own.zone[(np.searchsorted(own.start, instants, side="right") - 1).clip(0)]
        self.clock, self.place = (
            read_clocks(world.around.calendar, zone, instants),
            self.at(instants),
        )
        trained = instants <= timeline.start[training].max(initial=-np.inf)
        nights = self.place[trained & (self.clock["hour"] // 1 == _NIGHT_HOUR) & (self.place >= 0)]
        self.home = int(np.bincount(nights).argmax()) if len(nights) else None

    def at(self, instants: Floats) -> Ints:
        visit = visits_at(self.timeline, *self.rows, instants[None])[0]
        return np.asarray(np.where(visit >= 0, self.timeline.place[visit.clip(0)], visit))

    def outcomes(
        self, queries: Queries, horizon: timedelta, name: str, chances: ahead.Chances
    ) -> list[pl.DataFrame]:
        """Return each method's guesses at the instants that were seen, with what came true."""
        actual = self.at(queries.now + horizon.total_seconds())
        is_seen = actual != UNSEEN
        queries, actual = queries.take(is_seen), actual[is_seen]
        place, probability = chances.place[is_seen], chances.probability[is_seen]
        actual[(actual >= 0) & (self.known_from[actual.clip(0)] > queries.now)] = BETWEEN
        now = np.rint((queries.now - self.began) / _SLOT_S).astype(np.int64)
        then = now + round(horizon.total_seconds() / _SLOT_S)
        here = np.where(queries.ongoing, self.timeline.place[queries.row - 1], NONE)
        guesses = [self._guess(*slots) for slots in zip(now, then, here, strict=True)]
        usual, usually_home, on_similar_days = np.reshape(guesses, (-1, 3)).T
        best = place[np.arange(len(place)), probability.argmax(axis=1)]
        methods = {
            name: {
                "hit": best == actual,
                "confidence": probability.max(axis=1, initial=0),
                "home": (probability * (place == self.home)).sum(axis=1),
            },
            STAYING_PUT: {"hit": here == actual, "home": 1.0 * (here == self.home)},
            USUAL_PLACE: {"hit": usual == actual, "home": usually_home},
            SIMILAR_DAYS: {"home": on_similar_days},
        }
        was_home = (
            pl.Series(actual == self.home) if self.home is not None else pl.lit(None, pl.Boolean)
        )
        return [
            pl.DataFrame(columns).with_columns(
                ahead=horizon, method=pl.lit(method), was_home=was_home, at_a_place=actual >= 0
            )
            for method, columns in methods.items()
        ]

    def _guess(self, now: int, then: int, here: int) -> tuple[float, float, float]:
        """Return the usual place in a slot, and how often it is home: usually, on similar days."""
        back = _SLOTS_A_DAY * np.arange(-((now - then) // _SLOTS_A_DAY), then // _SLOTS_A_DAY + 1)
        back = back[self.place[then - back] != UNSEEN]
        if len(alike := back[self.clock["day_off"][then - back] == self.clock["day_off"][then]]):
            back = alike
        if not len(back):
            return here, here == self.home, here == self.home
        earlier = self.place[then - back]
        so_far = now - np.arange(int(self.clock["hour"][now] * 4) + _EVE_SLOTS + 1)
        was_home = (
            self.place.take(np.vstack([so_far, so_far - back[:, None]]), mode="clip") == self.home
        )
        nearest = np.argsort((was_home[1:] != was_home[0]).sum(axis=1), kind="stable")[:_SIMILAR]
        is_home = earlier == self.home
        return (
            int(np.bincount(earlier - BETWEEN).argmax()) + BETWEEN,
            is_home.mean(),
            is_home[nearest].mean(),
        )


def _summary(outcomes: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (horizon, method), own in outcomes.group_by("ahead", "method", maintain_order=True):
        row = own.select(
            count=pl.len(),
            accuracy=pl.mean("hit"),
            accuracy_at_places=pl.col("hit").filter("at_a_place").mean(),
            home_brier=((pl.col("home") - pl.col("was_home")) ** 2).mean(),
        ).row(0, named=True)
        error = None
        if not own["confidence"].has_nulls():
            bins = metrics.calibration(own["confidence"].to_numpy(), own["hit"].to_numpy())
            error = metrics.calibration_error(bins)
        rows.append({"ahead": horizon, "method": method, **row, "calibration_error": error})
    return pl.DataFrame(rows)


def check_horizons(horizons: str | timedelta | Sequence[str | timedelta]) -> list[timedelta]:
    """Return durations from a list of them, or from text such as "1h,3h,24h"."""
    listed = horizons.split(",") if isinstance(horizons, str) else horizons
    spans = [
        one if isinstance(one, timedelta) else duration(str(one).strip())
        for one in ([listed] if isinstance(listed, timedelta) else listed)
    ]
    if not all(_SLOT_S <= span.total_seconds() <= WEEK_S for span in spans):
        raise InputError("`ahead=` takes horizons from 15 minutes to 7 days, such as 1h,3h,24h.")
    return sorted(set(spans))
