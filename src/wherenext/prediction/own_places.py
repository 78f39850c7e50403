"""The calls by which people list and edit their own places."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import Ints
from wherenext.errors import InputError, UnknownUserError
from wherenext.gazetteer import Gazetteer, own_places
from wherenext.geo import metres_between
from wherenext.personal import is_personal
from wherenext.places import Diary, edits
from wherenext.places.aliases import targets
from wherenext.prediction.hiding import hidden_places
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.routes import shown_routes

_SAME_SPOT_M = 100


class OwnPlaces:
    """The part of a `Predictor` that deals with places as people know them.

    An edit holds for one person, who must have visited the place. A place is given by its id or,
    if that is unique among their places, its name or label.
    """

    _ledger: Ledger
    _changing: Callable[[], None]

    @property
    def shown_visits(self) -> pl.DataFrame:
        """The visits, but for those to places that their person has hidden."""
        diary = self._ledger.diary
        if (hidden := hidden_places(diary)).is_empty():
            return diary.visits
        return diary.visits.join(hidden, on=["user", "place"], how="anti", maintain_order="left")

    def list_places(
        self, user: str | None = None, *, one_offs: bool = False, hidden: bool = False
    ) -> pl.DataFrame:
        """Return a row for each place of one person, or of each person, the most visited first.

        Args:
            user: Whose places to list. By default, everybody's.
            one_offs: Also list places that were visited once, for under three hours.
            hidden: Also list hidden places.
        """
        table = own_places(*self._known(user))
        return table.filter(one_offs | ~pl.col("one_off"), hidden | ~pl.col("hidden"))

    def visits_of(self, user: str) -> pl.DataFrame:
        """Return one person's visits in time order, at no cost for the other people."""
        if (visits := self._ledger.visits_of(str(user))).is_empty():
            raise UnknownUserError(f"The model has no visit of {user!r}. Check the id.")
        return visits

    def routes_of(self, user: str) -> pl.DataFrame:
        """Return route, time, lat and lon for the thinned points of one person's trips.

        A trip to, from or close past a place that they have hidden is left out.
        """
        self.visits_of(user)
        diary = self._ledger.diary_of(str(user))
        if (hidden := hidden_places(diary)).height:
            hidden = self._known(user)[1].table.filter("hidden")  # with their positions
        return shown_routes(diary, hidden)

    def name_place(self, user: str, place: str, name: str | None) -> None:
        """Give a place a name, which replaces any other. None takes it back."""
        self._edit(edits.name, user, self.own_place(user, place), name)

    def label_place(self, user: str, place: str, label: str | None) -> None:
        """Say that a place is the person's "home" or "work". None leaves that to their stays."""
        self._edit(edits.label, user, self.own_place(user, place), label)

    def hide_place(self, user: str, place: str, hidden: bool = True) -> None:
        """Keep a place out of the person's lists and answers, or not. Its visits are kept."""
        self._edit(edits.hide, user, self.own_place(user, place), bool(hidden))

    def merge_places(self, user: str, place: str, into: str) -> None:
        """Make one place part of another, whose id and centre stay."""
        self._edit(edits.merge, user, self.own_place(user, place), self.own_place(user, into))

    def unmerge_place(self, user: str, place: str) -> None:
        """Part a place from the one that it was merged into or is a twin of, given its own id."""
        self._known(user)
        self._edit(edits.unmerge, user, str(place))

    def _edit(self, edit: Callable[..., Diary], user: str, *arguments: Any) -> None:
        self._ledger.reset(edit(self._ledger.diary, str(user), *arguments))
        self._changing()

    def _known(self, user: str | None) -> tuple[Diary, Gazetteer]:
        if user is not None:
            self.visits_of(user)
        return self._ledger.known(None if user is None else str(user))

    def own_place(self, user: str, place: str) -> str:
        """Return the id of one of a person's places."""
        diary, gazetteer = self._known(user)
        return _only(_matches(str(place), gazetteer.table, diary.anchors), place)

    def _place_of_each(self, place: str, users: pl.Series) -> Ints:
        """Return the code of the place that each person knows by this text, or NONE.

        It is one of their own, else one that is open to them, else their own at the spot that the
        others know by it.
        """
        theirs, anchors = self._ledger.entries(users.to_list())
        index = self._ledger.index
        hidden, theirs = theirs.filter("hidden"), theirs.filter(~pl.col("hidden"))
        own = theirs.filter(pl.col("place").is_in(_matches(place, theirs, anchors)))
        if place not in own["place"] and (called := own.filter(_is_called(place))).height:
            own = called
        shared: list[str] = []
        if own["user"].n_unique() < users.n_unique() or own["user"].is_duplicated().any():
            is_open = index.are_open(np.arange(index.shared.height))
            public = index.shared.filter(is_open).join(hidden, on="place", how="anti")
            shared = _matches(place, public.with_columns(user=pl.lit("")), anchors)
        if place in shared:
            own = own.clear()
        if own["user"].is_duplicated().any() or (own.is_empty() and len(users)):
            _only(own.filter(pl.col("user").is_duplicated())["place"].to_list() or shared, place)
        found = dict(_beside(own, theirs)["user", "place"].iter_rows())
        found |= dict(own["user", "place"].iter_rows())
        otherwise = shared[0] if len(shared) == 1 else None
        ids = pl.Series([found.get(user, otherwise) for user in users], dtype=pl.String)
        return index.codes_of(ids)


def _beside(found: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Return each person's nearest place at the spot of the one place that was found, if any."""
    if found["place"].n_unique() != 1 or found["lat"][0] is None:
        return places.clear()
    apart_m = metres_between(pl.lit(found["lat"][0]), pl.lit(found["lon"][0]))
    near = places.filter(is_personal(), apart_m <= _SAME_SPOT_M)
    return near.sort(apart_m).unique("user", keep="first")


def _is_called(text: str) -> pl.Expr:
    return pl.any_horizontal(pl.col("name", "label").str.to_lowercase() == text.lower())


def _matches(text: str, places: pl.DataFrame, anchors: pl.DataFrame) -> list[str]:
    """Return the ids of the places that have this id, else this alias, else this name or label."""
    if text in places["place"]:
        return [text]
    wholes = {(user, to) for (user, alias), to in targets(anchors).items() if alias == text}
    if wholes and (wholes := wholes.intersection(places["user", "place"].iter_rows())):
        return list({place for _, place in wholes})
    return places.filter(_is_called(text))["place"].unique().to_list()


def _only(found: list[str], text: str) -> str:
    if len(found) != 1:
        raise InputError(f"{len(found)} places match {text!r}. Give a place id, or a name.")
    return found[0]
