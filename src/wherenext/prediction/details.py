"""What a person is shown of places: their own knowledge, and others' where the rule allows it."""

import math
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
    places, known = own.details.take(rows), np.minimum(codes, len(shared.lat) - 1)
    gaps = shared.is_known[known] > places.is_known
    if gaps.any():
        gaps &= are_open(codes)[:, None]
        for gap, ours, theirs in zip(gaps.T, places, shared, strict=False):
            ours[gap] = theirs[known[gap]]
    lat, lon = (
        [None if math.isnan(one) else one for one in axis.tolist()]
        for axis in (places.lat, places.lon)
    )
    lists = places.name.tolist(), places.label.tolist(), lat, lon
    return dict(zip(DETAILS, [*lists, own.describe(people, rows, places)], strict=True))
