"""The id of a personal place is `USER:` and any text. Those found from fixes are `USER:N`.

Such a place is never offered to, or counted for, anybody but its owner.
"""

import polars as pl

_MARK = ":"


def personal_id(user: str, number: int) -> str:
    """Return the id of a place that was found for a person."""
    return f"{user}{_MARK}{number}"


def belongs_to(place: str, user: str) -> bool:
    """Tell whether a place is one of this person's personal places."""
    return place.startswith(user + _MARK)


def is_personal() -> pl.Expr:
    """Tell whether each row's `place` is a personal place of its `user`."""
    return pl.col("place").str.starts_with(pl.col("user") + _MARK)


def found_for() -> pl.Expr:
    """Return the user in each row's `place`, or null unless it has the form of a found place."""
    return pl.col("place").str.extract(rf"^(.*){_MARK}\d+$")
