"""The trip under way, from its points so far. All are zero unless the person is on one.

"Here" is the trip's latest point, and "the origin" is the place of the last visit.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Flags, Floats, Ints, Singles
from wherenext.compiled import allocating, inner, kernel
from wherenext.containers import Record, Records, first_not_below, nones, promote
from wherenext.geo import haversine_m
from wherenext.localtime import HOUR_S
from wherenext.signals import routes
from wherenext.signals.memory import Memory, offer_own, offered
from wherenext.signals.rhythm import bell
from wherenext.signals.routes import Plane, cosine, length, on_plane
from wherenext.signals.signal import OF_THE_QUERY, Signal
from wherenext.signals.timeline import Timeline

PROPOSED = 24
#: Heading and present speed are taken over the last so many kilometres.
_LATELY_KM = 0.25
#: A longer step between two points is a logger switched off, and says nothing of speed.
SILENCE_S = 25 * 60
_CAME_BY = 0.25
_PRIOR_VOTES, _NEAR_KM, _AROUND_KM = 0.3, 0.3, 0.5


class Column(Signal):
    trip_km_left = "From here to the place."
    trip_progress = "How much of the way from the origin to the place is done, in a straight line."
    trip_km_detour = "How much longer the way from the origin to the place is by way of here."
    trip_km_past = "How much further from the place here is than the trip's nearest point."
    trip_turn = "From 0 if the latest heading points at the place, to 2 if away."
    trip_bend = "The same for the direction from the origin to here."
    trip_hours_left = "The time to the place at the trip's speed so far."
    trip_nearness_share = "Its share of the person's visits, weighted by being near and ahead."
    trip_ended_share = "Its share of the ends of earlier trips through here, in this direction."
    trip_alike_share = "The same, favouring those from this origin and at this hour."
    trip_lately_share = "The same, favouring this origin and the latest few dozen trips."
    trip_around_share = "The share of those ends that are within about 500 m of it."
    trip_began_share = "Its share of the origins of earlier trips the other way through here."
    trip_log_hours_to_go = "The mean log time that such trips took from here to the place."
    trip_ended = "The total behind `trip_ended_share`.", OF_THE_QUERY
    trip_ended_new = "The share of those trips that ended at a new place.", OF_THE_QUERY
    trip_km = "The length of the trip so far.", OF_THE_QUERY
    trip_km_out = "From the origin to here.", OF_THE_QUERY
    trip_km_to_known = "From here to the nearest of the person's places.", OF_THE_QUERY
    trip_km_per_hour = "The trip's speed so far.", OF_THE_QUERY
    trip_km_per_hour_lately = "Its speed over the last 250 m.", OF_THE_QUERY
    trip_hours_silent = "The time since its latest point.", OF_THE_QUERY


class Course(NamedTuple):
    """A trip as far as it is known. Directions and `origin` are on the plane around its end."""

    first: int
    stop: int
    plane: Plane
    origin: complex
    heading: complex
    km: float
    km_per_hour: float
    km_per_hour_lately: float


class Prospects(NamedTuple):
    """What speaks for each of the person's places, by slot."""

    votes: Records
    nearness: Floats
    promise: Floats
    leaders: Ints


@allocating
def start(places: int) -> Prospects:
    return Prospects(routes.start(places), np.zeros(places), np.zeros(places), nones(PROPOSED))


@inner
def points_known(timeline: Timeline, row: int, now: float) -> int:
    """Return how many points the trip after a visit has by now."""
    first, stop = timeline.trip_first[row], timeline.trip_stop[row]
    return int(first_not_below(timeline.points.time_s, first, stop, now + 1e-3) - first)


@inner
def course_of(timeline: Timeline, row: int, now: float) -> Course:
    """Describe the trip after a visit, which has at least one point by now."""
    points, first = timeline.points, timeline.trip_first[row]
    stop = first + points_known(timeline, row, now)
    plane = routes.plane_at(points.lat[stop - 1], points.lon[stop - 1])
    origin = on_plane(plane, timeline.lat[row], timeline.lon[row])
    if math.isnan(origin.real):
        origin = on_plane(plane, points.lat[first], points.lon[first])
    later, later_s, heading = 0j, points.time_s[stop - 1], 0j
    km = timed_km = timed_s = lately = 0.0
    for point in range(stop - 2, first - 2, -1):
        earlier, earlier_s = origin, timeline.end[row]
        if point >= first:
            earlier = on_plane(plane, points.lat[point], points.lon[point])
            earlier_s = points.time_s[point]
        km += length(later - earlier)
        if later_s - earlier_s <= SILENCE_S:
            timed_km, timed_s = timed_km + length(later - earlier), timed_s + later_s - earlier_s
        if length(heading) < _LATELY_KM:
            heading, lately = -earlier, timed_km / timed_s * HOUR_S
        later, later_s = earlier, earlier_s
    return Course(first, stop, plane, origin, heading, km, timed_km / timed_s * HOUR_S, lately)


@inner
def propose(
    prospects: Prospects, memory: Memory, moments: Records, timeline: Timeline, row: int, now: float
) -> None:
    """Offer the places where such trips ended, and the usual ones that lie ahead."""
    course, votes = course_of(timeline, row, now), prospects.votes
    routes.hold_vote(votes, memory, moments, timeline, row, course.plane, course.heading)
    for rank in range(PROPOSED):
        prospects.leaders[rank] = NONE
    for slot in range(memory.slots.size[0]):
        ahead = on_plane(course.plane, memory.own[slot].lat, memory.own[slot].lon)
        off_km = length(ahead) + 3 * _detour_km(course, ahead)
        nearness = memory.visits[slot] / (1 + off_km / _NEAR_KM) ** 2
        prospects.nearness[slot] = 0 if math.isnan(nearness) else nearness
        prospects.promise[slot] = prospects.nearness[slot] + votes[slot].ended + votes[slot].began
        if memory.own[slot].candidate == NONE:
            promote(prospects.leaders, prospects.promise, slot)
    for slot in prospects.leaders:
        if slot != NONE:
            offer_own(memory, slot)


@inner
def _detour_km(course: Course, ahead: complex) -> float:
    return max(length(course.origin) + length(ahead) - length(ahead - course.origin), 0.0)


@inner
def _votes_around(votes: Records, memory: Memory, spot: Record) -> float:
    plane, total = routes.plane_at(spot.lat, spot.lon), 0.0
    for number in range(offered(memory)):
        other = memory.candidates[number]
        if other.slot != NONE and votes[other.slot].ended:
            apart_km = length(on_plane(plane, other.lat, other.lon))
            total += votes[other.slot].ended * bell(apart_km, _AROUND_KM)
    return total


@inner
def emit(
    prospects: Prospects, memory: Memory, timeline: Timeline, row: int, now: float, out: Singles
) -> None:
    course, points = course_of(timeline, row, now), timeline.points
    plane, everywhere = course.plane, prospects.votes[-1]
    nearness, to_known_km = 1e-9, math.inf
    for slot in range(memory.slots.size[0]):
        nearness += prospects.nearness[slot]
        away_km = length(on_plane(plane, memory.own[slot].lat, memory.own[slot].lon))
        to_known_km = away_km if away_km < to_known_km else to_known_km
    for number in range(offered(memory)):
        spot, signals = memory.candidates[number], out[number]
        ahead = on_plane(plane, spot.lat, spot.lon)
        left_km, nearest_km = (
            haversine_m(plane.lat, plane.lon, spot.lat, spot.lon) / 1000,
            length(ahead),
        )
        for point in range(course.first, course.stop):
            way = on_plane(plane, points.lat[point], points.lon[point]) - ahead
            if way.real**2 + way.imag**2 < nearest_km**2:
                nearest_km = length(way)
        signals[Column.trip_km_left] = left_km
        signals[Column.trip_progress] = 1 - length(ahead) / (length(ahead - course.origin) + 0.05)
        signals[Column.trip_km_detour] = _detour_km(course, ahead)
        signals[Column.trip_km_past] = length(ahead) - nearest_km
        signals[Column.trip_turn] = 1 - cosine(course.heading, ahead)
        signals[Column.trip_bend] = 1 - cosine(-course.origin, ahead)
        signals[Column.trip_hours_left] = left_km / (course.km_per_hour + 1)
        signals[Column.trip_log_hours_to_go] = math.nan
        if spot.slot != NONE:
            votes = prospects.votes[spot.slot]
            signals[Column.trip_nearness_share] = prospects.nearness[spot.slot] / nearness
            signals[Column.trip_ended_share] = votes.ended / (everywhere.ended + _PRIOR_VOTES)
            signals[Column.trip_alike_share] = votes.alike / (everywhere.alike + _PRIOR_VOTES / 3)
            signals[Column.trip_lately_share] = votes.lately / (everywhere.lately + _PRIOR_VOTES)
            signals[Column.trip_began_share] = votes.began / (everywhere.began + _PRIOR_VOTES)
            signals[Column.trip_log_hours_to_go] = votes.log_hours / votes.alike
        around = _votes_around(prospects.votes, memory, spot)
        signals[Column.trip_around_share] = around / (everywhere.ended + _PRIOR_VOTES)
        signals[Column.trip_ended] = everywhere.ended
        signals[Column.trip_ended_new] = everywhere.was_new / (everywhere.ended + _PRIOR_VOTES)
        signals[Column.trip_km], signals[Column.trip_km_out] = course.km, length(course.origin)
        signals[Column.trip_km_to_known] = to_known_km if to_known_km < math.inf else math.nan
        signals[Column.trip_km_per_hour] = course.km_per_hour
        signals[Column.trip_km_per_hour_lately] = course.km_per_hour_lately
        signals[Column.trip_hours_silent] = (now - points.time_s[course.stop - 1]) / HOUR_S


@kernel
def trips_alike(timeline: Timeline, first: int, last: int, now: float) -> Flags:
    """Tell which trips after rows `first` to `last - 1` came by here, in this direction."""
    course, is_alike = course_of(timeline, last, now), np.zeros(last - first, np.bool_)
    for row in range(first, last):
        along = routes.passing(timeline, row, course.plane, course.heading)[0]
        is_alike[row - first] = along > _CAME_BY
    return is_alike
