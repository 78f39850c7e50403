"""The signals of a trip equal a plain NumPy version of their meanings."""

import functools

import numpy as np
import pytest

import wherenext as wn
from wherenext.finding import find_diary
from wherenext.geo import METRES_PER_DEGREE
from wherenext.signals.cutting import ask_on_the_way, seen_to_arrive
from wherenext.signals.needs import FAMILIES
from wherenext.signals.world import Context, World
from wherenext.simulate import simulate


@functools.cache
def world():
    diary = find_diary(simulate(2, 21, seed=5, interval_s=30).fixes, wn.PlaceSettings())
    return World(diary.visits, Context(), wn.Needs(("trip",)), trips=diary.trips)


def bell(distance, width):
    return (1 + (distance / width) ** 2 / 8) ** -4.0


def cosine(one, other):
    return np.cos(np.angle(one) - np.angle(other)) * (np.abs(one * other) > 0)


def plain(first, stop, now, candidates):
    """Return each signal for these places. The town keeps UTC, and positions are km from here."""
    visits, points = world().timeline, world().timeline.points
    last = stop - 1
    known = [
        one
        for one in range(visits.trip_first[last], visits.trip_stop[last])
        if points.time_s[one] <= now
    ]
    lat, lon = points.lat[known[-1]], points.lon[known[-1]]

    def spots(table, rows):
        east = (table.lon[rows] - lon) * np.cos(np.radians(lat))
        return (east + 1j * (table.lat[rows] - lat)) * METRES_PER_DEGREE / 1000

    way = np.r_[spots(visits, last), spots(points, known)]
    hours = np.r_[visits.end[last], points.time_s[known]] / 3600
    legs, origin = np.abs(np.diff(way)), way[0]
    lately = max([0, *np.flatnonzero(np.abs(way) >= 0.25)])
    heading, speed = -way[lately], legs.sum() / np.ptp(hours)

    rows = np.arange(first, last)
    along, against, to_go_h = np.zeros((3, len(rows)))
    for number, row in enumerate(rows):
        theirs = np.arange(visits.trip_first[row], visits.trip_stop[row])
        path = np.r_[spots(visits, row), spots(points, theirs), spots(visits, row + 1)]
        times = np.r_[visits.end[row], points.time_s[theirs], visits.start[row + 1]]
        step = np.diff(path)
        share = (np.abs(path[:-1]) * cosine(-path[:-1], step) / np.abs(step)).clip(0, 1)
        width = 0.1 + 0.08 * np.abs(step)
        near = bell(np.abs(path[:-1] + share * step), width) * np.sqrt(0.1 / width)
        blocks = [np.abs(one.real) + np.abs(one.imag) for one in (path[:-1], step)]
        near *= blocks[0] < 2 * blocks[1] + 0.5
        forward, backward = (
            near * ((1 + sign * cosine(step, heading)) / 2) ** 2 for sign in (1, -1)
        )
        best = forward.argmax()
        along[number], against[number] = forward[best], backward.max()
        to_go_h[number] = (times[-1] - times[best] - share[best] * np.diff(times)[best]) / 3600
    fading = 0.995 ** (last - rows)
    along, against = along * (along > 0.02), against * (against > 0.02)
    same_start = bell(np.abs(spots(visits, rows) - origin), 0.4)
    apart_h = np.abs((visits.start[rows + 1] - now + 43_200) % 86_400 - 43_200) / 3600
    ended = fading * along
    alike = ended * (same_start + 0.1) * (bell(apart_h, 2.5) + 0.2)
    recent = fading**8 * along * (same_start + 0.3)
    was_new = [visits.place[row + 1] not in visits.place[first : row + 1] for row in rows]

    places = visits.place[first:stop]
    latest = {place: row for row, place in enumerate(places, first)}
    ahead = spots(visits, [latest[place] for place in candidates])
    left, direct = np.abs(ahead), np.abs(ahead - origin)
    detour = np.abs(origin) + left - direct
    nearness = (candidates[:, None] == places).sum(axis=1) / (1 + (left + 3 * detour) / 0.3) ** 2
    ends, origins = candidates[:, None] == places[1:], candidates[:, None] == places[:-1]
    with np.errstate(invalid="ignore"):
        log_to_go = ends @ (alike * np.log(to_go_h + 1 / 30)) / (ends @ alike)
    around = bell(np.abs(ahead[:, None] - ahead), 0.5) @ (ends @ ended)
    return {
        "trip_km_left": left,
        "trip_progress": 1 - left / (direct + 0.05),
        "trip_km_detour": detour,
        "trip_km_past": left - np.abs(way[1:, None] - ahead).min(axis=0),
        "trip_turn": 1 - cosine(heading, ahead),
        "trip_bend": 1 - cosine(-origin, ahead),
        "trip_hours_left": left / (speed + 1),
        "trip_nearness_share": nearness / nearness.sum(),
        "trip_ended_share": ends @ ended / (ended.sum() + 0.3),
        "trip_alike_share": ends @ alike / (alike.sum() + 0.1),
        "trip_lately_share": ends @ recent / (recent.sum() + 0.3),
        "trip_around_share": around / (ended.sum() + 0.3),
        "trip_began_share": origins @ (fading * against) / (fading @ against + 0.3),
        "trip_log_hours_to_go": log_to_go,
        "trip_ended": ended.sum(),
        "trip_ended_new": ended @ was_new / (ended.sum() + 0.3),
        "trip_km": legs.sum(),
        "trip_km_out": np.abs(origin),
        "trip_km_to_known": left.min(),
        "trip_km_per_hour": speed,
        "trip_km_per_hour_lately": legs[lately:].sum() / (hours[-1] - hours[lately]),
        "trip_hours_silent": now / 3600 - hours[-1],
    }


@pytest.mark.parametrize("rows", [slice(3, 12), slice(-12, None)])
def test_signals_are_what_they_mean(rows):
    targets = seen_to_arrive(world(), np.arange(len(world().user)))[rows]
    batch = world().replay(queries := ask_on_the_way(world(), targets, 2))
    for number in range(queries.size):
        query, own = queries.take(number), batch.query == number
        expected = plain(query.first, query.row, query.now, batch.place[own])
        assert tuple(expected) == FAMILIES["trip"]
        for name, values in expected.items():
            np.testing.assert_allclose(batch[name][own], values, 3e-3, 1e-3, err_msg=name)


def test_they_are_zero_until_a_trip_has_a_point():
    batch = world().replay(world().ask(np.arange(1, 30)))
    assert not any(batch[name].any() for name in FAMILIES["trip"])
