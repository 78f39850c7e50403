"""The fitted predictor."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wherenext import execution, readers, timing
from wherenext.arrays import Ints
from wherenext.errors import InputError, UnknownUserError
from wherenext.evaluation.splits import is_training
from wherenext.files import PathLike
from wherenext.labels import label_places
from wherenext.models.base import Model, Training
from wherenext.models.ranking import rank
from wherenext.places import PlaceSettings, summarise
from wherenext.prediction import journal, storage
from wherenext.prediction.asking import STATUSES, When, ask, to_seconds
from wherenext.prediction.forecast import Request, forecast, to_datetime, to_frames, to_values
from wherenext.prediction.ledger import Ledger, informed
from wherenext.prediction.packing import pack, unpack
from wherenext.prediction.tokens import Tokens
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries
from wherenext.signals.world import Context, World
from wherenext.tables import instants, with_visit_ids

Users = str | Iterable[str] | None


class Predictor:
    """Says where people go next. Get one from `fit` or `load`. Use it from one thread at a time."""

    def __init__(
        self, model: Model, ledger: Ledger, settings: PlaceSettings, clock: dict[str, Any]
    ) -> None:
        self.model, self.settings = model, settings
        self._ledger, self._clock = ledger, clock
        self.bookmarks: dict[Path, journal.Bookmark] = {}  # for each file loaded or saved
        self.tokens = Tokens()

    @property
    def visits(self) -> pl.DataFrame:
        """Every visit, by person and time."""
        return with_visit_ids(self._ledger.diary.visits)

    @property
    def places(self) -> pl.DataFrame:
        """Every place, with its centre, radius, totals, name and label."""
        diary = self._ledger.diary
        return label_places(diary.visits, summarise(diary), self._ledger.names)

    @property
    def users(self) -> list[str]:
        """Everybody who has a visit."""
        return self._ledger.diary.visits["user"].unique(maintain_order=True).to_list()

    @property
    def context(self) -> Context:
        """The friends, weather and country that the model was given."""
        return self._ledger.context

    def __repr__(self) -> str:
        visits = self._ledger.diary.visits
        counts = f"people={visits['user'].n_unique():,}, places={visits['place'].n_unique():,}"
        return f"Predictor({self.model.name}, {counts}, visits={visits.height:,})"

    def predict(
        self,
        user: Users = None,
        *,
        top: int = 5,
        now: When | None = None,
        at: When | None = None,
        steps: int = 1,
        moves_only: bool = False,
        explain: bool = False,
        client: Any = None,
    ) -> pl.DataFrame:
        """Return a row for each of the `top` next places of one person, several, or everybody.

        Args:
            now: The query time. By default, when each person was last seen.
            at: The start of the next visit, if that is known.
            steps: How many visits to look ahead. More than one adds a `step` column.
            moves_only: Leave out the current place.
            explain: Add the main `reasons` for each place.
            client: A Dask client to run on.
        """
        request = Request(top, moves_only, explain, steps)
        names, world, queries, status = self._ask(user, now, at)
        with execution.running_on(client):
            arguments = world, self.model, self._clock, request
            parts = list(world.map(forecast, queries, *arguments, label="Predicting"))
        listed, per_query = to_frames(parts)
        if user is not None:
            self._check_answered(names, queries, listed["query"].to_numpy())

        ahead = ["query", "step"] if steps > 1 else ["query"]
        per_query = per_query.with_columns(
            as_of=instants(queries.now),
            status=pl.Series(STATUSES).gather(status),
            basis=pl.Series(["crowd", "own"]).gather(1 * queries.has_past),
        )[listed["query"]]
        if steps > 1:
            later = pl.exclude("as_of", "status", "basis")
            per_query = per_query.with_columns(pl.when(listed["step"] == 1).then(later))
        codes = listed["place"].to_numpy()
        return (
            listed.with_columns(place=self.context.places.decode(codes))
            .hstack(self._ledger.details[codes])
            .with_columns(none_of_these=(1 - pl.sum("probability").over(ahead)).clip(0))
            .select(names.gather(listed["query"]).alias("user"), pl.exclude("query"))
            .hstack(per_query)
        )

    def answer(
        self,
        user: str,
        *,
        top: int = 5,
        now: When | None = None,
        at: When | None = None,
        moves_only: bool = False,
        explain: bool = False,
    ) -> dict[str, Any]:
        """Return what `predict` does for one person, as plain values and much sooner."""
        request, ledger = Request(top, moves_only, explain), self._ledger
        people = ledger.people([user := str(user)])
        queries, status = ask(people, to_seconds(now), to_seconds(at), ledger.latest)
        if ledger.is_behind(queries.day):
            ledger.merge()
            people = ledger.people([user])
            queries, status = ask(people, to_seconds(now), to_seconds(at), ledger.latest)
        world = ledger.world
        batch = world.replay(queries, people.timeline)
        if not len(batch.place):
            self._check_answered([user], queries, batch.place)
        found = forecast(batch, world, self.model, self._clock, request)
        return {
            "user": user,
            "as_of": to_datetime(queries.now[0]),
            "status": STATUSES[status[0]],
            "basis": "own" if queries.has_past[0] else "crowd",
            **to_values(found, self.context.places, lambda code: ledger.details_of(code, user)),
        }

    def chance(
        self, place: str, within: timedelta, user: Users = None, *, now: When | None = None
    ) -> pl.DataFrame:
        """Return each person's chance of starting a visit to a place within some time from now.

        The place is given by its id or, if that is unique among the people's places, its name or
        label.
        """
        if not self._clock:
            raise InputError(f"{self.model.name} does not say when. Fit the ranker for that.")
        if not isinstance(within, timedelta) or within <= timedelta(0):
            raise InputError(f"The time to arrive within must be a timedelta above 0: {within}.")
        names, world, queries, _ = self._ask(user, now, None)
        has_past = queries.has_past
        if user is not None and not has_past.all():
            raise UnknownUserError(
                f"The model has no visit of {names[int(has_past.argmin())]!r} by that time."
            )
        names, queries = names.filter(has_past), queries.take(has_past)
        found = self._find_place(str(place), names)
        arguments = world, self.model, self._clock, self.context.places.codes[found], within
        chances = world.map(_chance, queries, *arguments, label="Predicting")
        return pl.DataFrame({"user": names}).with_columns(
            place=pl.lit(found),
            probability=np.concatenate(list(chances)),
            as_of=instants(queries.now),
            by=instants(queries.now) + within,
        )

    def update(self, source: readers.Source, **reading: Any) -> None:
        """Add fixes or visits. What is known already counts once; places and weights stay.

        Keywords go to `read`.
        """
        self._ledger.extend(readers.read(source, **reading), self.settings)

    def inform(
        self,
        *,
        friends: Any = None,
        weather: Any = None,
        names: Any = None,
        country: str | None = None,
    ) -> None:
        """Add friendships, weather or names for places, as `fit` takes them, or set the country."""
        if any(given is not None for given in (friends, weather, names, country)):
            ledger, named = self._ledger, self._ledger.names
            if names is not None:
                named = pl.concat([named, readers.read_names(names)])
                named = named.unique(["lat", "lon"], keep="last", maintain_order=True)
            context = informed(ledger.context, friends, weather, country)
            self._ledger = Ledger(ledger.diary, context, ledger.needs, named)

    def forget(self, user: str) -> None:
        """Remove a person's visits, places, friendships, tokens and share of pooled counts."""
        had_tokens = self.tokens.revoke(user := str(user))
        if not (had_tokens or self._ledger.knows(user)):
            raise UnknownUserError(f"The model holds nothing about {user!r}.")
        orphans = self._ledger.forget(user)
        places = self.context.places.erase(orphans)
        for code in self.context.users.erase([user]):
            self.model.forget(code, places, self._training)

    def _training(self) -> Training:
        rows = is_training(self._ledger.diary.visits).arg_true().to_numpy().astype(np.int64)
        return Training(self._ledger.world, rows)

    def save(self, path: PathLike) -> None:
        """Write the model file, readable by its owner only.

        If somebody has changed the model since this predictor read it, nothing is written.
        """
        target, edition = Path(path).resolve(), uuid.uuid4().hex
        contents = pack(self.model, self._ledger, self.settings, self._clock, edition)
        contents.tables["tokens"] = self.tokens.to_frame()
        with storage.lock(path):
            bookmark = self.bookmarks.get(target)
            if bookmark and target.exists() and not bookmark.is_current(path):
                raise InputError(
                    f"{path} has changed since it was loaded, and saving would lose that change. "
                    "Repeat the update within `wherenext.editing(path)`, or save under a new name."
                )
            storage.write(path, contents)
            self.bookmarks[target] = journal.Bookmark(storage.revision(path), edition)
            journal.clear(path)

    @classmethod
    def load(cls, path: PathLike, model: type[Model] | None = None) -> "Predictor":
        """Read a model file and its journal. For a model that is not built in, give its class."""
        revision, events = storage.revision(path), journal.pending(path)
        contents = storage.read(path)
        predictor = cls(*unpack(contents, path, model))
        predictor.tokens = Tokens(contents.tables.get("tokens"))
        bookmark = journal.Bookmark(revision, contents.settings.get("edition", ""))
        for history in bookmark.advance(events):
            predictor.update(history)
        predictor.bookmarks[Path(path).resolve()] = bookmark
        return predictor

    def _ask(
        self, user: Users, now: When | None, at: When | None
    ) -> tuple[pl.Series, World, Queries, Ints]:
        ledger = self._ledger
        ledger.merge()
        if user is None:
            people = ledger.everybody()
            names = self.context.users.decode(people.user)
        else:
            is_one = isinstance(user, str) or not isinstance(user, Iterable)
            listed = [str(user)] if is_one else [str(name) for name in user]
            if not listed:
                raise InputError("Name at least one person, or pass None for everybody.")
            names, people = pl.Series(listed), ledger.people(listed)
        queries, status = ask(people, to_seconds(now), to_seconds(at), ledger.latest)
        return names, ledger.world.on(people.timeline), queries, status

    def _check_answered(
        self, names: Sequence[str] | pl.Series, queries: Queries, answered: Ints
    ) -> None:
        lost = ~queries.has_past
        lost[answered] = False
        if lost.any():
            raise UnknownUserError(
                f"The model has no visit of {names[int(lost.argmax())]!r} by that time, and "
                f"{self.model.name} has no shared places to offer. Check the id, or add visits."
            )

    def _find_place(self, place: str, users: pl.Series) -> str:
        places = self.places
        if place in places["place"]:
            return place
        theirs = self._ledger.diary.visits.filter(pl.col("user").is_in(users.implode()))["place"]
        called = pl.any_horizontal(pl.col("name", "label").str.to_lowercase() == place.lower())
        found = places.filter(called)["place"]
        if len(found) > 1:
            found = found.filter(found.is_in(theirs.implode()))
        if len(found) != 1:
            raise InputError(
                f"{len(found)} places match {place!r}. Give a place id, or a name and one --user."
            )
        return str(found[0])


def _chance(
    batch: Batch, world: World, model: Model, clock: dict[str, Any], place: int, within: timedelta
) -> Any:
    return timing.chance_within(
        clock,
        batch.timeline,
        batch.queries,
        world.around.calendar,
        rank(batch, model, 20),
        place,
        within.total_seconds(),
    )
