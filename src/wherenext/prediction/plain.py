"""Answers as plain values, without the cost of a frame.

Most of an answer's cost is Python's own, which people share when they are asked about together.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Floats, Ints
from wherenext.prediction.asking import STATUSES, ask_about, check_answered, present_places
from wherenext.prediction.forecast import ARRIVALS, TIMES, Forecast, forecast
from wherenext.prediction.learning import Fitted
from wherenext.prediction.ledger import Ledger
from wherenext.query import NextQuery
from wherenext.signals import resuming

Values = dict[str, Any]

#: A batch takes memory for every candidate of every query.
_MOST_AT_ONCE = 128


def answers(
    ledger: Ledger,
    fitted: Fitted,
    users: Sequence[str],
    query: NextQuery,
    nows: Sequence[datetime | None],
) -> list[Values]:
    """Answer a query for each person, at their own time. Each reason is still a `Reason`."""
    found: dict[int, Values] = {}
    for group in _groups(ledger, users, query):
        some, times = [users[one] for one in group], [nows[one] for one in group]
        found.update(zip(group, _together(ledger, fitted, some, query, times), strict=True))
    return [found[one] for one in range(len(users))]


def _groups(ledger: Ledger, users: Sequence[str], query: NextQuery) -> Iterator[list[int]]:
    """Yield those who can share a batch. A long history goes on from its kept replay, alone."""
    indexed, aside = list[int](), list[int]()
    for number, user in enumerate(users):
        if len(users) == 1 or query.steps > 1 or ledger.count_of(user) >= resuming.LEAST_VISITS:
            yield [number]
        else:
            (aside if user in ledger.aside else indexed).append(number)
    for group in (indexed, aside):
        yield from (group[low : low + _MOST_AT_ONCE] for low in range(0, len(group), _MOST_AT_ONCE))


def _together(
    ledger: Ledger, fitted: Fitted, users: list[str], query: NextQuery, nows: list[datetime | None]
) -> list[Values]:
    world, queries, status = ask_about(ledger, users, nows, query.at)
    batch = ledger.index.replays.replay(world, queries)
    found = forecast(batch, world, fitted, query)
    whose, codes, columns = _listed(found)
    if not (has_past := queries.has_past).all():
        check_answered(users, queries, whose, fitted.model)
    here, since = present_places(world, queries, status)
    there = (here != NONE).nonzero()[0]
    shown = ledger.details(
        users, np.concatenate([whose, there]), np.concatenate([codes, here[there]])
    )

    ids, size = ledger.context.places.ids, len(users)
    columns |= {"place": [ids[code] for code in codes.tolist()], **shown}
    columns |= _arrivals(found, len(codes))
    places = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]
    for place, reasons in zip(places, found.reasons or (), strict=False):
        place["reasons"] = reasons
    times = np.full((size, len(TIMES)), np.nan) if found.times is None else found.times
    about: dict[str, Any] = {
        "user": users,
        "as_of": to_datetimes(queries.now),
        "status": [STATUSES[one] for one in status.tolist()],
        "basis": ["own" if one else "crowd" for one in has_past.tolist()],
        "here_since": to_datetimes(since),
        "here": [None] * size,
        "here_name": [None] * size,
        "places": [[] for _ in users],
        "none_of_these": [max(1 - sum(one), 0.0) for one in found.ranking.probability.tolist()],
        "somewhere_new": found.ranking.somewhere_new.tolist(),
        **dict(zip(TIMES, map(to_datetimes, times.T), strict=True)),
    }
    for person, place in zip(whose.tolist(), places, strict=True):
        about["places"][person].append(place)
    for row, person in enumerate(there.tolist(), len(codes)):
        about["here"][person] = ids[here[person]]
        about["here_name"][person] = (
            shown["name"][row] or shown["label"][row] or shown["description"][row]
        )
    return [dict(zip(about, row, strict=True)) for row in zip(*about.values(), strict=True)]


def _listed(found: Forecast) -> tuple[Ints, Ints, Values]:
    """Return the query and the code of each listed place, and its first columns."""
    ranking = found.ranking
    whose, position = listed = (ranking.place != NONE).nonzero()
    columns = {"rank": (position + 1).tolist(), "probability": ranking.probability[listed].tolist()}
    if not found.later:
        return whose, ranking.place[listed], columns
    later, columns = pl.concat(found.later), {"step": [1] * len(whose), **columns}
    return (
        np.append(whose, later["query"]),
        np.append(ranking.place[listed], later["place"]),
        {name: [*first, *later[name]] for name, first in columns.items()},
    )


def _arrivals(found: Forecast, size: int) -> Values:
    """Return the columns of arrivals at so many listed places. Later steps have none."""
    seconds = np.full((size, len(ARRIVALS)), np.nan)
    if found.arrivals is not None:
        first = found.arrivals[found.ranking.place != NONE]
        seconds[: len(first)] = first
    return dict(zip(ARRIVALS, map(to_datetimes, seconds.T), strict=True))


def to_datetimes(seconds: Floats) -> list[datetime | None]:
    instant = datetime.fromtimestamp
    return [None if math.isnan(one) else instant(one, UTC) for one in seconds.tolist()]


def with_reasons_as_text(answer: Values) -> Values:
    for place in answer["places"]:
        if "reasons" in place:
            place["reasons"] = [str(reason) for reason in place["reasons"]]
    return answer
