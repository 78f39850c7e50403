"""What a person is shown of places: their own knowledge, and others' where the rule allows it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Ints
from wherenext.gazetteer import Details, Gazetteer

DETAILS = pl.Schema(
    {
        "name": pl.String(),
        "label": pl.String(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "description": pl.String(),
    }
)


def show(
    own: Gazetteer, people: Ints, codes: Ints, shared: Details, are_open: Callable[[Ints], Flags]
) -> dict[str, list[Any]]:
    """Return a list for each of DETAILS, given each place's code and its person's number in `own`.

    `shared` describes places by code, from everybody's visits. It fills the gaps of open places.
    """
    rows = own.find(people, codes)
    places, theirs = own.details.take(rows), shared.take(np.minimum(codes, len(shared.lat) - 1))
    gaps = [
        _is_missing(mine) & ~_is_missing(other) for mine, other in zip(places, theirs, strict=True)
    ]
    if np.any(gaps):
        is_open = are_open(codes)
        columns = zip(gaps, theirs, places, strict=True)
        places = Details(*(np.where(gap & is_open, other, mine) for gap, other, mine in columns))
    lat, lon = (np.where(np.isnan(one), np.array(None), one) for one in (places.lat, places.lon))
    lists = [column.tolist() for column in (places.name, places.label, lat, lon)]
    return dict(zip(DETAILS, [*lists, own.describe(people, rows, places)], strict=True))


def _is_missing(column: Any) -> Any:
    return np.equal(column, np.array(None)) if column.dtype == object else np.isnan(column)
