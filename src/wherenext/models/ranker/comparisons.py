"""Compares a query with the earlier occasions on which the person went to a shortlisted place.

The network learns from these comparisons which occasions are alike, and lets each vote.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Bytes, Floats, Ints
from wherenext.calendars import Calendar
from wherenext.compiled import inner, kernel
from wherenext.containers import Record
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.models.ranker.inputs import Occasions, as_level
from wherenext.models.ranker.shortlist import REST, Shortlist
from wherenext.signals import moment
from wherenext.signals.needs import Batch
from wherenext.signals.routes import length, on_plane, plane_at
from wherenext.signals.signal import Signal
from wherenext.signals.timeline import Queries, Timeline

#: Occasions come from so many of the latest visits. Past a few for one place, only those that set
#: out from the current place are taken.
REACH, _MOST, _MOST_FOR_A_PLACE = 400, 80, 12


class Aspect(Signal):
    """How an occasion differs from the query. Amounts are on a log scale, from about -2 to 2."""

    constant = "Always 1."
    from_here = "It set out from the current place."
    same_origin = "The place before that was the query's too."
    here_before = "The place before that was the current one."
    from_origin = "It set out from the place before the current one."
    then_here = "The person came to the current place next."
    is_repeat = "It ended where it set out from."
    visits_ago = "Visits since."
    days_ago = "Time since."
    nth_latest = "Its rank among the occasions for its place."
    leaving_apart = "Hours on the dial between its departure and the query's."
    arrival_apart = "The same for arrivals or, with the time hidden, hours ahead on the dial."
    gap = "Its time between leaving and arriving."
    gap_longer = "That less the given one or, with the time hidden, less the wait so far."
    gap_apart = "The size of that difference."
    dwell_apart = "The same for the lengths of the stays before."
    same_weekday = "It arrived on this weekday."
    same_kind_of_day = "It arrived on this kind of day, working or off."
    today = "It arrived today."
    km_apart = "Distance from where it set out to the current place."
    asked_gap = "The query's own gap if the time is given, and else how near it is to noon."


_ASPECTS = len(Aspect)


class _Listed(NamedTuple):
    """Query `q` has the places in rows `starts[q]` to `starts[q + 1]`."""

    starts: Ints
    place: Ints
    hours_to_go: Floats  # for each query: until its open stay is expected to end


def compare(batch: Batch, listed: Shortlist) -> Occasions:
    """Return the occasions of each query. There are none without the family of precedents."""
    queries = batch.queries
    if "such_occasions" not in batch.columns:
        return Occasions.none(queries.size)
    hours_to_go = np.zeros(queries.size)
    if "hours_to_go" in batch.columns and len(batch.place):
        hours_to_go[:] = batch.values[:, batch.columns["hours_to_go"]].take(
            batch.starts[:-1], mode="clip"
        )
    place = np.where(listed.candidate == REST, NONE, batch.place[listed.candidate])
    found = _Listed(listed.starts, place, hours_to_go)
    return Occasions(*_compare(batch.timeline, queries, batch.around.calendar, found))


@inner
def _log(amount: float, floor: float) -> float:
    """Return a logarithm, or 0 if the amount is unknown."""
    return 0.0 if math.isnan(amount) else math.log(amount + floor)


@inner
def _compare_ways(timeline: Timeline, first: int, last: int, row: int, out: Floats) -> None:
    """Compare the way to the visit in `row` with the way on from the one in `last`."""
    place, here, origin = timeline.place, timeline.place[last], timeline.place[last - 1]
    out[Aspect.from_here] = place[row - 1] == here
    out[Aspect.same_origin] = row - 2 >= first and place[row - 2] == origin
    out[Aspect.here_before] = row - 2 >= first and place[row - 2] == here
    out[Aspect.from_origin] = place[row - 1] == origin
    out[Aspect.then_here] = row < last and place[row + 1] == here
    out[Aspect.is_repeat] = place[row] == place[row - 1]
    out[Aspect.visits_ago] = math.log(last + 1 - row) / 2 - 1.5
    plane = plane_at(timeline.lat[last], timeline.lon[last])
    km = length(on_plane(plane, timeline.lat[row - 1], timeline.lon[row - 1]))
    out[Aspect.km_apart] = min(_log(km, 0.1), 3.0) / 2


@inner
def _compare_times(past: Record, query: Record, out: Floats) -> None:
    if query.time_given:
        arrival_h, longer = moment.hours_apart(past.at_hour, query.at_hour), query.log_gap
        out[Aspect.asked_gap] = query.log_gap / 3
    else:
        arrival_h, longer = (past.at_hour - query.hour) % 24, query.log_idle
        out[Aspect.asked_gap] = 1 - abs(query.hour - 12) / 6
    longer = past.log_gap - longer
    out[Aspect.days_ago] = _log(abs(query.at - past.at) / DAY_S, 0.3) / 2 - 1
    out[Aspect.leaving_apart] = _log(moment.hours_apart(past.hour, query.hour), 0.2) - 1
    out[Aspect.arrival_apart] = _log(arrival_h, 0.2) - 1
    out[Aspect.gap], out[Aspect.gap_longer] = past.log_gap / 3, longer / 3
    out[Aspect.gap_apart] = _log(abs(longer), 0.1)
    out[Aspect.dwell_apart] = _log(abs(past.log_dwell - query.log_dwell), 0.1)
    out[Aspect.same_weekday] = past.at_weekday == query.at_weekday
    out[Aspect.same_kind_of_day] = past.at_day_off == query.at_day_off
    out[Aspect.today] = past.at_day == query.at_day


@kernel
def _compare(
    timeline: Timeline, queries: Queries, calendar: Calendar, listed: _Listed
) -> tuple[Ints, Ints, Bytes]:
    """Return how many occasions each query has, and each one's place in the list and aspects."""
    sizes = np.zeros(len(queries.row), np.int64)
    position = np.zeros(len(sizes) * _MOST, np.int64)
    aspects = np.zeros((len(position), _ASPECTS), np.int8)
    # The moment before the visit in a row is described once, and kept at that row modulo REACH.
    moments, described = moment.start(REACH), np.zeros(REACH, np.int64)
    taken, values = np.zeros(len(listed.place), np.int64), np.zeros(_ASPECTS, np.float64)
    asked, filled = moments[REACH], 0
    values[Aspect.constant] = 1
    for query in range(len(sizes)):
        first, last = queries.first[query], queries.row[query] - 1
        if last <= first:
            continue
        to_go_s = listed.hours_to_go[query] * HOUR_S if queries.ongoing[query] else math.nan
        now, at = queries.now[query], queries.at[query]
        moment.describe(asked, timeline, calendar, last, now, at, to_go_s)
        for row in range(last, max(first, last - REACH), -1):
            found = NONE
            for number in range(listed.starts[query], listed.starts[query + 1]):
                found = number if listed.place[number] == timeline.place[row] else found
            if found == NONE or (
                taken[found] >= _MOST_FOR_A_PLACE
                and timeline.place[row - 1] != timeline.place[last]
            ):
                continue
            if described[row % REACH] != row:
                described[row % REACH] = row
                moment.describe_before(moments[row % REACH], timeline, calendar, row)
            taken[found] += 1
            values[Aspect.nth_latest] = math.log(taken[found]) - 1
            _compare_ways(timeline, first, last, row, values)
            _compare_times(moments[row % REACH], asked, values)
            for aspect in range(_ASPECTS):
                aspects[filled, aspect] = as_level(values[aspect])
            position[filled] = found - listed.starts[query]
            filled, sizes[query] = filled + 1, sizes[query] + 1
            if sizes[query] == _MOST:
                break
    return sizes, position[:filled], aspects[:filled]
