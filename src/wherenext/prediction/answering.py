"""The questions that a predictor answers."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
import polars as pl

from wherenext import execution, timing
from wherenext.arrays import NONE, Flags, Floats, Ints
from wherenext.errors import InputError, UnknownUserError
from wherenext.models.base import Model
from wherenext.models.ranking import probabilities
from wherenext.prediction import day_plan, plain
from wherenext.prediction.asking import STATUSES, ask, ask_about, check_answered, present_places
from wherenext.prediction.details import DETAILS
from wherenext.prediction.forecast import forecast, to_frames
from wherenext.prediction.learning import Fitted
from wherenext.prediction.own_places import OwnPlaces
from wherenext.query import ChanceQuery, NextQuery, WhereaboutsQuery
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World
from wherenext.tables import instants

Users = str | Iterable[str] | None
Result = TypeVar("Result")


class Answering(OwnPlaces):
    """The part of `Predictor` that predicts."""

    _fitted: Fitted

    def predict(self, user: Users = None, *, client: Any = None, **options: Any) -> pl.DataFrame:
        """Return a row for each of the next places of one person, several, or everybody.

        Args:
            client: A Dask client to run on.
            **options: The fields of `NextQuery`: `top`, `now`, `at`, `steps` and so on.
        """
        query = NextQuery(**options)
        names, world, queries, status = self._ask(user, query.now, query.at)
        with execution.running_on(client):
            arguments = world, self._fitted, query
            parts = list(self._map(forecast, world, queries, *arguments))
        listed, per_query = to_frames(parts)
        if user is not None:
            check_answered(names, queries, listed["query"].to_numpy(), self._fitted.model)

        ahead = ["query", "step"] if query.steps > 1 else ["query"]
        here, since = present_places(world, queries, status)
        called = self._details_of(names, np.arange(queries.size), here)
        per_query = per_query.with_columns(
            as_of=instants(queries.now),
            status=pl.Series(STATUSES).gather(status),
            basis=pl.Series(["crowd", "own"]).gather(1 * queries.has_past),
            here=self._ledger.context.places.decode(here),
            here_name=called.select(pl.coalesce("name", "label", "description")).to_series(),
            here_since=instants(since),
        )[listed["query"]]
        if query.steps > 1:
            later = pl.exclude("as_of", "status", "basis", "^here.*$")
            per_query = per_query.with_columns(pl.when(listed["step"] == 1).then(later))
        codes = listed["place"].to_numpy()
        details = self._ledger.details(names.to_list(), listed["query"].to_numpy(), codes)
        return (
            listed.with_columns(place=self._ledger.context.places.decode(codes))
            .hstack(pl.DataFrame(details, DETAILS))
            .with_columns(none_of_these=(1 - pl.sum("probability").over(ahead)).clip(0))
            .select(names.gather(listed["query"]).alias("user"), pl.exclude("query"))
            .hstack(per_query)
        )

    def answer(self, user: str, **options: Any) -> dict[str, Any]:
        """Return what `predict` does for one person, as plain values and much sooner."""
        return plain.with_reasons_as_text(self.reasoned_answer(user, NextQuery(**options)))

    def reasoned_answer(self, user: str, query: NextQuery) -> dict[str, Any]:
        """Return an `answer` whose reasons are still data, each a `Reason`."""
        return plain.answers(self._ledger, self._fitted, [str(user)], query, [query.now])[0]

    def answers(
        self, users: Sequence[str], query: NextQuery, nows: Sequence[datetime | None]
    ) -> list[dict[str, Any]]:
        """Return an `answer` for each of several people, each at their own `now`."""
        found = plain.answers(self._ledger, self._fitted, users, query, nows)
        return [*map(plain.with_reasons_as_text, found)] if query.explain else found

    def chance(
        self, place: str, within: timedelta, user: Users = None, **options: Any
    ) -> pl.DataFrame:
        """Return each person's chance of being at a place within some time from now.

        It is 1 for somebody who is `already_there`. The place is given by its id, name or label:
        "home" is each person's own.
        """
        query, waits = ChanceQuery(place=place, within=within, **options), self._timing()
        names, world, queries, status = self._ask(user, query.now)
        names, queries, status = self._among(queries.has_past, user, names, queries, status)
        places = self._place_of_each(query.place, names)
        shared = self._fitted.model, waits, world, _by_user(queries, places), query.within
        chances = np.concatenate(list(self._map(_chance, world, queries, *shared)))
        is_there = (places != NONE) & (present_places(world, queries, status)[0] == places)
        return pl.DataFrame({"user": names}).with_columns(
            place=self._ledger.context.places.decode(places),
            probability=np.where(is_there, 1.0, chances),
            as_of=instants(queries.now),
            by=instants(queries.now) + query.within,
            already_there=is_there,
        )

    def whereabouts(
        self, user: Users = None, *, client: Any = None, **options: Any
    ) -> pl.DataFrame:
        """Return where people will be at each of some times ahead. A null place is elsewhere.

        With `place`, there is one row for each person and time. Several people are then asked at
        one instant, and rows with a null user give the chance that any of them is there.

        Args:
            client: A Dask client to run on.
            **options: The fields of `WhereaboutsQuery`: `now`, `hours`, `every`, `top`, `place`.
        """
        query, waits = WhereaboutsQuery(**options), self._timing()
        names, world, queries, status = self._ask(user, query.now)
        if query.place is not None and query.now is None and queries.size > 1:
            names, world, queries, status = self._ask(
                user, plain.to_datetimes(queries.now)[queries.now.argmax()]
            )
        spans = zip(queries.first, queries.row, strict=True)
        has_stays = np.array([not np.isnan(world.timeline.end[a:b]).all() for a, b in spans], bool)
        if queries.has_past.any() and not has_stays.any():
            raise InputError("Whereabouts need stays: fixes, or visits with an end. Not check-ins.")
        names, queries, _ = self._among(has_stays, user, names, queries, status)
        wanted = None
        if query.place is not None:
            wanted = _by_user(queries, self._place_of_each(query.place, names))
        with execution.running_on(client):
            shared = world, self._fitted.model, waits, self._fitted.blend, query, wanted
            rows = day_plan.joined(self._map(day_plan.plan, world, queries, *shared))
        whose, codes = rows["query"].to_numpy(), rows["place"].to_numpy()
        table = rows.select(
            pl.lit(names.gather(whose)).alias("user"),
            "time",
            "rank",
            pl.lit(self._ledger.context.places.decode(codes)).alias("place"),
            "probability",
        ).hstack(self._details_of(names, whose, codes))
        return table if wanted is None or len(names) < 2 else day_plan.with_anybody(table)

    def _timing(self) -> timing.Weights:
        if self._fitted.timing is None:
            name = self._fitted.model.name
            raise InputError(f"{name} does not say when. Fit the ranker for that.")
        return self._fitted.timing

    def _details_of(self, names: pl.Series, whose: Ints, codes: Ints) -> pl.DataFrame:
        """Return what is shown of each place, looking each up once. NONE gives nulls."""
        keys, rows = np.unique(whose << 32 | (codes + 1), return_inverse=True)
        whose, codes = keys >> 32, (keys & (2**32 - 1)) - 1
        is_place = codes != NONE
        details = self._ledger.details(names.to_list(), whose[is_place], codes[is_place])
        number = pl.Series(np.where(is_place, is_place.cumsum() - 1, NONE)[rows]).replace(
            NONE, None
        )
        return pl.DataFrame(details, DETAILS).select(pl.all().gather(number))

    def _among(
        self, is_known: Flags, user: Users, names: pl.Series, queries: Queries, status: Ints
    ) -> tuple[pl.Series, Queries, Ints]:
        """Keep the people who can be answered, and refuse if any who was named cannot."""
        if user is not None and not is_known.all():
            lost = names[int(is_known.argmin())]
            raise UnknownUserError(f"The model has no visit of {lost!r} by that time.")
        return names.filter(is_known), queries.take(is_known), status[is_known]

    def _ask(
        self, user: Users, now: datetime | None, at: datetime | None = None
    ) -> tuple[pl.Series, World, Queries, Ints]:
        ledger = self._ledger
        if user is None:
            people = ledger.everybody()
            names = ledger.context.users.decode(people.user)
            return names, ledger.index.world, *ask(people, [now] * len(names), at, ledger.latest)
        is_one = isinstance(user, str) or not isinstance(user, Iterable)
        if not (users := [str(user)] if is_one else [str(name) for name in user]):
            raise InputError("Name at least one person, or pass None for everybody.")
        return pl.Series(users), *ask_about(ledger, users, [now] * len(users), at)

    def _map(
        self, function: Callable[..., Result], world: World, queries: Queries, *shared: Any
    ) -> Iterable[Result]:
        """Return what `world.map` does. One person's replay goes on from where it was."""
        if queries.size == 1 and not execution.is_remote():
            return [function(self._ledger.index.replays.replay(world, queries), *shared)]
        return world.map(function, queries, *shared, label="Predicting")


def _by_user(queries: Queries, places: Ints) -> Ints:
    """Index each query's place by its person's code, so that any batch can look it up."""
    by_user = np.full(queries.user.max(initial=0) + 1, NONE)
    by_user[queries.user] = places
    return by_user


def _chance(
    batch: Batch, model: Model, waits: timing.Weights, world: World, places: Ints, within: timedelta
) -> Floats:
    place = places[batch.queries.user]
    is_wanted = batch.place == place[batch.query]
    is_next = np.bincount(batch.query, probabilities(batch, model) * is_wanted, len(place))
    return timing.chance_within(
        waits,
        batch,
        world.around.calendar,
        is_next.astype(np.float64),
        place,
        within.total_seconds(),
    )
