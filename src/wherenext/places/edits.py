"""What people say of their own places. Each function takes ids that the person has visited."""

from dataclasses import replace

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.geo import in_space
from wherenext.personal import is_personal
from wherenext.places.aliases import resolved, targets
from wherenext.places.assignment import ANCHORS
from wherenext.places.diary import EDITS, Diary
from wherenext.places.ordering import with_ties_in_order
from wherenext.privacy import is_called_home
from wherenext.tables import conform

LABELS = ("home", "work")

_KEY = ["user", "place"]
_PLACE, _IS_SPOT = pl.col("place"), pl.col("known_as").is_null()


def stated(diary: Diary) -> pl.DataFrame:
    """Return the edits in force. A place takes the name and label that it lacks from its parts."""
    aliases = targets(diary.anchors) if diary.edits.height else {}
    if not aliases:
        return diary.edits
    edits = resolved(diary.edits.with_columns(part="place"), aliases)
    return (
        edits.sort(pl.col("part") != _PLACE, "part")
        .group_by(_KEY, maintain_order=True)
        .agg(
            pl.col("name", "label").drop_nulls().first(),
            (pl.col("hidden") & (pl.col("part") == _PLACE)).any(),
        )
    )


def written_in(diary: Diary) -> pl.DataFrame:
    """Return the visits with what a table can hold of the edits.

    A name goes with personal places only, as others would read it. A home gets that category.
    """
    if diary.edits.is_empty():
        return diary.visits
    is_home = is_called_home("label", "name")
    said = stated(diary).select(
        *_KEY,
        name=pl.when(is_personal()).then("name"),
        category=pl.when(is_home).then(pl.lit("Home")),
    )
    return diary.visits.update(said, on=_KEY, maintain_order="left")


def name(diary: Diary, user: str, place: str, text: str | None) -> Diary:
    """Give a place a name or, with None, take it back."""
    if text is not None and not (isinstance(text, str) and text.strip()):
        raise InputError(f"A place's name must be some text, not {text!r}.")
    if text is None:
        return _cleared(diary, user, "name", _PLACE.is_in(_parts(diary, user, place)))
    return _with_edit(diary, user, place, name=text)


def label(diary: Diary, user: str, place: str, kind: str | None) -> Diary:
    """Make a place the person's one home or workplace or, with None, leave that to their stays."""
    if kind is not None and kind not in LABELS:
        raise InputError(f"A place's label is home or work, not {kind!r}. Other words are names.")
    outdated = _PLACE.is_in(_parts(diary, user, place)) | pl.col("label").eq_missing(kind)
    diary = _cleared(diary, user, "label", outdated)
    return diary if kind is None else _with_edit(diary, user, place, label=kind)


def hide(diary: Diary, user: str, place: str, hidden: bool) -> Diary:
    """Hide a place, or show it again."""
    return _with_edit(diary, user, place, hidden=hidden)


def merge(diary: Diary, user: str, place: str, into: str) -> Diary:
    """Make a place an alias of another, which takes its visits and the stays that come near it."""
    if place == into:
        raise InputError(f"{place!r} is one place already. Name two to merge.")
    own = diary.visits.filter(pl.col("user") == user, _PLACE.is_in([place, into]))
    # A ready-made place has no anchor, and needs one to tell its own visits by afterwards.
    spots = own.drop_nulls("lat").unique("place", keep="first", maintain_order=True)
    spots = spots.join(diary.anchors.filter(_IS_SPOT), on=_KEY, how="anti", maintain_order="left")
    alias = pl.DataFrame({"user": user, "place": into, "known_as": place})
    added = [conform(rows.with_columns(clustered=True), ANCHORS) for rows in (spots, alias)]
    anchors = pl.concat([diary.anchors, *added]).sort("user", maintain_order=True)
    visits = with_ties_in_order(resolved(diary.visits, {(user, place): into}))
    diary = replace(diary, visits=visits, anchors=anchors)
    diary = _with_edit(_with_edit(diary, user, place), user, into)
    # The input names a place by its first visit, which may now be one of the other's.
    named = own.drop_nulls("name").unique("place", keep="first", maintain_order=True)
    is_named = stated(diary).filter(user=user, place=into)["name"].count()
    if named["place"].to_list() == [place, into] and not is_named:
        return name(diary, user, into, named["name"][1])
    return diary


def unmerge(diary: Diary, user: str, place: str) -> Diary:
    """Part a merged place or a twin from the place that it was joined to, by where visits were."""
    is_theirs, whole = pl.col("user") == user, targets(diary.anchors).get((user, place))
    if whole is None:
        raise InputError(f"{place!r} is not part of another place. Give an id listed as merged.")
    anchors = diary.anchors.filter(~(is_theirs & pl.col("known_as").eq_missing(place)))
    spots = anchors.filter(is_theirs, _IS_SPOT, _PLACE.is_in(_parts(diary, user, whole)))
    spots = (
        resolved(spots, targets(anchors)).unique(["lat", "lon"], keep="none").sort("place", "lat")
    )
    if spots["place"].n_unique() < 2:
        raise InputError(
            f"{place!r} cannot be parted from {whole!r}: they have no positions of their own to "
            "tell their visits by. Fit a new model from the history to undo this."
        )
    visits = diary.visits
    rows = visits.select(is_theirs & (whole == _PLACE) & pl.col("lat").is_not_null()).to_series()
    at_m = in_space(visits["lat"].filter(rows), visits["lon"].filter(rows))
    apart_m = np.linalg.norm(at_m[:, None] - in_space(spots["lat"], spots["lon"]), axis=2)
    places = (
        visits["place"].clone().scatter(rows.arg_true(), spots["place"][apart_m.argmin(axis=1)])
    )
    diary = replace(diary, visits=with_ties_in_order(visits.with_columns(places)), anchors=anchors)
    return _with_edit(_with_edit(diary, user, place), user, whole)


def _parts(diary: Diary, user: str, place: str) -> list[str]:
    """Return a place's id and its aliases."""
    aliases = targets(diary.anchors.filter(user=user))
    return [place, *(alias for (_, alias), target in aliases.items() if target == place)]


def _cleared(diary: Diary, user: str, column: str, where: pl.Expr) -> Diary:
    is_kept = ~((pl.col("user") == user) & where)
    return replace(diary, edits=diary.edits.with_columns(pl.when(is_kept).then(column)))


def _with_edit(diary: Diary, user: str, place: str, **values: object) -> Diary:
    """Record an edit. The place's anchor then stays, so that its id is never used for another."""
    is_it = (pl.col("user") == user) & (place == _PLACE)
    blank = {"user": user, "place": place, "name": None, "label": None, "hidden": False}
    edit = next(diary.edits.filter(is_it).iter_rows(named=True), blank) | values
    edits = pl.concat([diary.edits.filter(~is_it), pl.DataFrame([edit], EDITS)]).sort(_KEY)
    anchors = diary.anchors.with_columns(pl.col("clustered") | (is_it & _IS_SPOT))
    return replace(diary, anchors=anchors, edits=edits)
