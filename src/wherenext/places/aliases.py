"""Ids that stand for another place of the same person."""

import polars as pl

#: An id of a person's.
Key = tuple[str, str]


def targets(anchors: pl.DataFrame) -> dict[Key, str]:
    """Return the place that each alias stands for, at the end of any chain."""
    if anchors["known_as"].null_count() == anchors.height:
        return {}
    rows = anchors["user", "known_as", "place"].filter(anchors["known_as"].is_not_null())
    found = {(user, alias): place for user, alias, place in rows.iter_rows()}
    for (user, alias), place in found.items():
        while (user, place) in found:
            place = found[user, alias] = found[user, place]
    return found


def resolved(rows: pl.DataFrame, aliases: dict[Key, str]) -> pl.DataFrame:
    """Return rows of user and place, with each alias replaced by its place."""
    if not aliases:
        return rows
    suspects = rows["place"].is_in([alias for _, alias in aliases]).arg_true()
    if suspects.is_empty():
        return rows
    places = [aliases.get(key, key[1]) for key in rows["user", "place"][suspects].iter_rows()]
    return rows.with_columns(rows["place"].clone().scatter(suspects, places))
