"""Where the person's earlier trips through this spot, in this direction, began and ended.

Positions are complex numbers: kilometres east and north of where the person is now.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE
from wherenext.compiled import allocating, inner
from wherenext.containers import Records
from wherenext.geo import METRES_PER_DEGREE, wrap_degrees
from wherenext.signals.memory import Memory
from wherenext.signals.moment import hours_apart, log_hours
from wherenext.signals.rhythm import bell
from wherenext.signals.timeline import Timeline

EARLIER_TRIPS = 400
#: A route is this wide, and wider by a share of the distance between its points.
_WIDTH_KM, _SLACK = 0.1, 0.08
_FADING, _LEAST_LIKENESS, _SAME_START_KM, _SAME_HOURS = 0.995, 0.02, 0.4, 2.5

_LATELY = 8  # times as quick to fade

_VOTES = np.dtype(
    [(name, "f8") for name in ("ended", "alike", "lately", "began", "log_hours", "was_new")]
)


class Plane(NamedTuple):
    """A flat map around a point."""

    lat: float
    lon: float
    east_km_per_degree: float


@inner
def plane_at(lat: float, lon: float) -> Plane:
    return Plane(lat, lon, METRES_PER_DEGREE / 1000 * math.cos(math.radians(lat)))


@inner
def on_plane(plane: Plane, lat: float, lon: float) -> complex:
    east = lon - plane.lon if abs(lon - plane.lon) < 180 else wrap_degrees(lon - plane.lon)
    return complex(east * plane.east_km_per_degree, (lat - plane.lat) * METRES_PER_DEGREE / 1000)


@inner
def length(way: complex) -> float:
    """Return what `abs` does, several times as fast: no way on Earth can overflow."""
    return math.sqrt(way.real**2 + way.imag**2)


@inner
def cosine(one: complex, other: complex) -> float:
    """Return how far two directions agree, from -1 to 1. It is 0 if either is none."""
    lengths = length(one) * length(other)
    return (one * other.conjugate()).real / lengths if lengths > 0 else 0.0


@allocating
def start(places: int) -> Records:
    """Make a record of votes for each place, and a last one for all of them together."""
    return np.zeros(places + 1, _VOTES)


@inner
def passing(timeline: Timeline, row: int, plane: Plane, heading: complex) -> tuple[float, ...]:
    """Compare the trip after a visit with the present.

    Return how well it passed this spot in this direction, how well in the opposite one, and the
    seconds that it then had to go.
    """
    points, stop = timeline.points, timeline.trip_stop[row]
    along = against = to_go_s = 0.0
    tail, tail_s = on_plane(plane, timeline.lat[row], timeline.lon[row]), timeline.end[row]
    for point in range(timeline.trip_first[row], stop + 1):
        if point < stop:
            head, head_s = (
                on_plane(plane, points.lat[point], points.lon[point]),
                points.time_s[point],
            )
        else:
            head = on_plane(plane, timeline.lat[row + 1], timeline.lon[row + 1])
            head_s = timeline.start[row + 1]
        leg = head - tail
        if _blocks(tail) < 2 * _blocks(leg) + 5 * _WIDTH_KM:  # most legs are plainly too far
            length_km = length(leg) + 1e-9
            share = min(max(-(tail * leg.conjugate()).real / length_km**2, 0.0), 1.0)
            width_km = _WIDTH_KM + _SLACK * length_km
            near = bell(length(tail + share * leg), width_km) * math.sqrt(_WIDTH_KM / width_km)
            agreement = (1 + cosine(leg, heading)) / 2
            against = max(against, near * (1 - agreement) ** 2)
            if near * agreement**2 > along:
                along = near * agreement**2
                behind_s = (1 - share) * (head_s - tail_s) if head_s > tail_s else 0.0
                to_go_s = timeline.start[row + 1] - head_s + behind_s
        tail, tail_s = head, head_s
    return along, against, to_go_s


@inner
def _blocks(way: complex) -> float:
    return abs(way.real) + abs(way.imag)


@inner
def hold_vote(
    votes: Records,
    memory: Memory,
    moments: Records,
    timeline: Timeline,
    last_row: int,
    plane: Plane,
    heading: complex,
) -> None:
    """Let each of the latest trips vote for its two ends. `last_row` is the latest visit's."""
    for tally in votes:
        tally.ended = tally.alike = tally.lately = tally.began = tally.log_hours = tally.was_new = (
            0.0
        )
    latest, fading = memory.totals[0].steps - 1, 1.0
    origin, hour = (
        on_plane(plane, timeline.lat[last_row], timeline.lon[last_row]),
        moments[latest + 1].hour,
    )
    for step in range(latest, max(latest - EARLIER_TRIPS, 0), -1):
        row, fading = last_row - (latest - step) - 1, fading * _FADING
        along, against, to_go_s = passing(timeline, row, plane, heading)
        if against > _LEAST_LIKENESS:
            votes[memory.steps[step - 1].slot].began += fading * against
            votes[-1].began += fading * against
        if along > _LEAST_LIKENESS:
            apart_km = length(on_plane(plane, timeline.lat[row], timeline.lon[row]) - origin)
            same_start = 0.0 if math.isnan(apart_km) else bell(apart_km, _SAME_START_KM)
            same_hour = bell(hours_apart(moments[step].at_hour, hour), _SAME_HOURS)
            alike = (same_start + 0.1) * (same_hour + 0.2)
            was_new = memory.steps[step].earlier == NONE
            for tally in (votes[memory.steps[step].slot], votes[-1]):
                tally.ended += fading * along
                tally.alike += fading * along * alike
                tally.lately += fading**_LATELY * along * (same_start + 0.3)
                tally.log_hours += fading * along * alike * log_hours(to_go_s)
                tally.was_new += fading * along * was_new
