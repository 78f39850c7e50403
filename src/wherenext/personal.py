"""The id of a personal place is `USER:` and any text. Those found from fixes are `USER:N`.

Such a place is never offered to, or counted for, anybody but its owner.
"""

from collections.abc import Callable

import polars as pl

from wherenext.errors import InputError

_MARK = ":"


def personal_id(user: str, number: int) -> str:
    """Return the id of a place that was found for a person."""
    return f"{user}{_MARK}{number}"


def belongs_to(place: str, user: str) -> bool:
    """Tell whether a place is one of this person's personal places."""
    return place.startswith(user + _MARK)


def could_be_anothers(place: str, user: str) -> bool:
    """Tell whether an id has the form of somebody else's personal place, whoever exists."""
    return _MARK in place.removeprefix(user + _MARK)


def is_personal() -> pl.Expr:
    """Tell whether each row's `place` is a personal place of its `user`."""
    return pl.col("place").str.starts_with(pl.col("user") + _MARK)


def _claims(visits: pl.DataFrame) -> pl.DataFrame:
    """Return place and owner for each id that has the form of another person's personal place."""
    marked = visits["user", "place"].filter(visits["place"].str.contains(_MARK, literal=True))
    if marked.is_empty():
        return marked.rename({"user": "owner"})
    ids = marked.filter(~is_personal()).select(pl.col("place").unique())
    owners = (pl.col("place").str.extract(f"^(.*?){_MARK}"), found_for())
    return pl.concat(ids.with_columns(owner=owner) for owner in owners).drop_nulls()


def claimed(visits: pl.DataFrame, has_places: Callable[[str], bool]) -> list[str]:
    """Return others' personal places among these visits, given who has such places."""
    if (claims := _claims(visits)).is_empty():
        return []
    owners = pl.Series(list(filter(has_places, claims["owner"].unique())), dtype=pl.String)
    return claims.filter(pl.col("owner").is_in(owners.implode()))["place"].sort().to_list()


def refuse_claims(visits: pl.DataFrame, has_places: Callable[[str], bool]) -> None:
    """Refuse visits to another person's personal place."""
    if places := claimed(visits, has_places):
        raise InputError(
            f"The place id {places[0]!r} has the form of another person's own place. "
            "Give this visit its coordinates and no id, or another id."
        )


def without_claims(visits: pl.DataFrame, has_places: Callable[[str], bool]) -> pl.DataFrame:
    """Make each visit to another person's personal place one to a place of the visitor's own."""
    if visits.is_empty() or not (places := claimed(visits, has_places)):
        return visits
    place = pl.col("place")
    is_claim = place.is_in(places) & ~is_personal()
    own = pl.col("user") + _MARK + place
    return visits.with_columns(place=pl.when(is_claim).then(own).otherwise(place))


def found_for() -> pl.Expr:
    """Return the user in each row's `place`, or null unless it has the form of a found place."""
    return pl.col("place").str.extract(rf"^(.*){_MARK}\d+$")
