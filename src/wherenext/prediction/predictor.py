"""The fitted predictor."""

import copy
import dataclasses
import logging
import uuid
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wherenext import execution, privacy, readers
from wherenext.errors import InputError, UnknownUserError
from wherenext.evaluation.splits import is_training
from wherenext.files import PathLike
from wherenext.gazetteer import every_place
from wherenext.models.base import Model, Training
from wherenext.personal import without_claims
from wherenext.places import Diary, PlaceSettings, edits, recluster
from wherenext.prediction import journal, sources, storage
from wherenext.prediction.answering import Answering
from wherenext.prediction.indexing import declared_homes
from wherenext.prediction.informing import informed, with_names
from wherenext.prediction.learning import Fitted, learn
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.packing import pack, unpack
from wherenext.prediction.provenance import Provenance, check_replaceable
from wherenext.prediction.tokens import Tokens
from wherenext.signals.world import Context
from wherenext.tables import History, with_visit_ids

_log = logging.getLogger(__name__)


class Predictor(Answering):
    """Says where people go next. Get one from `fit` or `load`. Use it from one thread at a time."""

    def __init__(
        self, fitted: Fitted, ledger: Ledger, settings: PlaceSettings, provenance: Provenance
    ) -> None:
        self._fitted, self._ledger = fitted, ledger
        self.settings, self.provenance = settings, provenance
        self.bookmarks: dict[Path, journal.Bookmark] = {}  # for each file loaded or saved
        self.tokens = Tokens()
        if provenance.visits_at_fit is None:
            provenance.visits_at_fit = ledger.visit_count

    @property
    def model(self) -> Model:
        """The model, with its settings and weights."""
        return self._fitted.model

    @property
    def visits(self) -> pl.DataFrame:
        """Every visit, by person and time."""
        return with_visit_ids(self._ledger.diary.visits)

    @property
    def visit_count(self) -> int:
        """How many visits there are, at no cost."""
        return self._ledger.visit_count

    @property
    def places(self) -> pl.DataFrame:
        """Every place, with its centre, radius, totals, name and label. See also `list_places`."""
        return every_place(self._ledger.diary, self._ledger.names)

    @property
    def history(self) -> History:
        """The visits as input for something else."""
        return History(edits.written_in(self.diary), names=self.diary.waypoints)

    @property
    def diary(self) -> Diary:
        """The visits, with the places that were found and people's edits."""
        return self._ledger.diary

    @property
    def names(self) -> pl.DataFrame:
        """The names that were given with positions."""
        return self._ledger.names

    @property
    def unplaced_history(self) -> History:
        """The same without the places that were found, which have seen every visit."""
        diary = self._ledger.diary
        is_found = (
            pl.col("place").is_in(diary.anchors["place"].implode()) & pl.col("lat").is_not_null()
        )
        return History(diary.visits.with_columns(place=pl.when(~is_found).then("place")))

    @property
    def homes(self) -> list[str]:
        """The homes that `shown_visits` may not show: those that people have declared or hidden."""
        diary = self.diary
        edited = diary.visits.filter(pl.col("place").is_in(diary.edits["place"].implode()))
        return [*declared_homes(diary), *privacy.homes_in(edited)]

    @property
    def users(self) -> list[str]:
        """Everybody who has a visit."""
        return self._ledger.diary.visits["user"].unique(maintain_order=True).to_list()

    @property
    def ledger(self) -> Ledger:
        """The diary with its index, which the service makes again at times of its own choice."""
        return self._ledger

    @property
    def context(self) -> Context:
        """The friends, weather and settings that the model was given."""
        return self._ledger.context

    def __repr__(self) -> str:
        visits = self._ledger.diary.visits
        counts = f"people={visits['user'].n_unique():,}, places={visits['place'].n_unique():,}"
        return f"Predictor({self.model.name}, {counts}, visits={visits.height:,})"

    def update(self, source: readers.Source, **reading: Any) -> dict[str, int]:
        """Add fixes or visits. What is known already counts once; places and weights stay.

        Returns how many rows were dropped, by reason. Keywords go to `read`.
        """
        self._changing()
        history = readers.as_known(sources.read(source, **reading), self._ledger.knows)
        return self._ledger.extend(history, self.settings)

    def inform(
        self,
        *,
        friends: Any = None,
        weather: Any = None,
        names: Any = None,
        country: str | None = None,
        min_people: int | None = None,
    ) -> None:
        """Add friendships, weather or names, or change a setting, as `fit` takes them."""
        if any(given is not None for given in (friends, weather, names, country, min_people)):
            self._changing()
            ledger, named = self._ledger, with_names(self.names, names)
            context = informed(ledger.context, friends, weather, country, min_people)
            self._ledger = Ledger(ledger.diary, context, ledger.needs, named)

    def presence(self, user: str) -> tuple[int, datetime | None]:
        """Return a person's number of visits, and the time of their last fix."""
        return self._ledger.presence(user)

    def forget(self, user: str) -> None:
        """Remove a person's visits, places, friendships, tokens and share of pooled counts."""
        had_tokens = self.tokens.revoke(user := str(user))
        if not (had_tokens or self._ledger.knows(user)):
            raise UnknownUserError(f"The model holds nothing about {user!r}.")
        self._changing()
        self.provenance.forgotten += 1
        orphans = self._ledger.forget(user)
        places = self.context.places.erase(orphans)
        for code in self.context.users.erase([user]):
            self.model.forget(code, places, self._training)

    def refit(self, *, client: Any = None) -> None:
        """Learn places and weights again, from all that is held. Ids, names and edits stay."""
        with execution.running_on(client):
            self._relearn(recluster(self._ledger.diary, self.settings))

    def learn_from(self, refitted: "Predictor") -> None:
        """Take the weights of an earlier copy that has been refitted, and learn places again."""
        self._fitted, theirs = refitted._fitted, refitted.context
        self.provenance.visits_at_fit = refitted.provenance.visits_at_fit
        context = dataclasses.replace(
            self.context, users=theirs.users, places=theirs.places, community=theirs.community
        )
        diary = recluster(self._ledger.diary, self.settings)
        self._ledger = Ledger(diary, context, self.model.needs, self._ledger.names)

    def _relearn(self, diary: Diary) -> None:
        if diary.visits.is_empty():
            raise InputError("The model holds no visit to learn from. Add some history first.")
        every_visit = np.ones(diary.visits.height, np.bool_)
        self._fitted, world = learn(
            self.model, self._fitted.modes, diary, self.context, every_visit
        )
        self._ledger = Ledger(diary, world.context, self.model.needs, self._ledger.names, world)
        self.provenance.visits_at_fit = diary.visits.height

    def _changing(self) -> None:
        """Every method that adds, edits or erases calls this, so that no new fit undoes it."""
        self.provenance.has_changed |= bool(self.bookmarks)

    def _training(self) -> Training:
        rows = is_training(self._ledger.diary.visits).arg_true().to_numpy().astype(np.int64)
        return Training(self._ledger.index.world, rows)

    def copy(self) -> "Predictor":
        """Return a predictor that can be changed apart from this one. It shares what cannot."""
        fitted = self._fitted._replace(model=copy.deepcopy(self.model))
        twin = Predictor(fitted, self._ledger.copy(), self.settings, copy.copy(self.provenance))
        twin.bookmarks, twin.tokens = copy.deepcopy(self.bookmarks), self.tokens.copy()
        return twin

    def packed(self, *, is_copy: bool = False) -> storage.Contents:
        """Lay out a new edition of the model file."""
        if (tokens := self.tokens.to_frame()).height:
            self._changing()
        provenance = dataclasses.replace(self.provenance, is_copy=is_copy)
        contents = pack(self._fitted, self._ledger, self.settings, provenance, uuid.uuid4().hex)
        contents.tables["tokens"] = tokens
        return contents

    def save(self, path: PathLike, *, replace: bool = False) -> None:
        """Write the model file, readable by its owner only.

        Nothing is written over a model that has changed since this predictor read it or, if it
        never did, since that was fitted, unless `replace` is set. Nor over any other kind of file.
        """
        target = Path(path).resolve()
        bookmark = self.bookmarks.get(target)
        contents = self.packed(is_copy=bookmark is None)
        with storage.lock(path):
            if bookmark is None or replace:
                check_replaceable(path, self.provenance.fit, replace=replace)
            elif target.exists() and not bookmark.is_current(path):
                raise InputError(
                    f"{path} has changed since it was loaded, and saving would lose that change. "
                    "Repeat the update within `wherenext.editing(path)`, or save under a new name."
                )
            storage.write(path, contents)
            self.bookmarks[target] = journal.Bookmark.of(storage.revision(path), contents.manifest)
            journal.clear(path)

    @classmethod
    def load(cls, path: PathLike, model: type[Model] | None = None) -> "Predictor":
        """Read a model file and its journal. For a model that is not built in, give its class."""
        revision, events = storage.revision(path), journal.pending(path)
        contents = storage.read(path)
        predictor = cls(*unpack(contents, path, model))
        predictor.tokens = Tokens(contents.tables.get("tokens"))
        bookmark = journal.Bookmark.of(revision, contents.manifest)
        predictor.bookmarks[Path(path).resolve()] = bookmark
        if lacking := predictor.model.lacks():
            _log.warning(
                "%s reads signals that are gone (%s), so its weights are learned again. "
                "`wherenext refit` stores them.",
                path,
                ", ".join(lacking[:3]) + ", ..." * (len(lacking) > 3),
            )
            predictor._relearn(predictor._ledger.diary)
        for history in bookmark.advance(events):
            # A server of format 1 acknowledged visits to other people's personal places.
            visits = without_claims(history.visits, predictor._ledger.has_places)
            predictor.update(dataclasses.replace(history, visits=visits))
        return predictor
