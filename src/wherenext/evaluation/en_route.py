"""Queries partway through the trips that were logged from end to end."""

import numpy as np

from wherenext.arrays import Ints
from wherenext.errors import InputError
from wherenext.geo import km_between
from wherenext.signals.cutting import follows_a_trip, steps_s
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World

SHORTEST_S, SHORTEST_KM, LONGEST_SILENCE_S = 5 * 60, 0.5, 10 * 60


def check_share(share: float) -> None:
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share < 1:
        raise InputError(f"`en_route=` takes a share of the trip from 0 to under 1, not {share!r}.")


def logged_targets(world: World, rows: Ints) -> Ints:
    """Return those of these visits that end a trip of some length, with no long silence."""
    is_logged, timeline = follows_a_trip(world, rows), world.timeline
    before, after = timeline.take(rows[is_logged] - 1), timeline.take(rows[is_logged])
    starts, _, step_s = steps_s(timeline, rows[is_logged])
    first_step_s = timeline.points.time_s[before.trip_first] - before.end
    silence_s = np.maximum(np.maximum.reduceat(step_s, starts[:-1]), first_step_s)
    is_logged[is_logged] = (
        (silence_s <= LONGEST_SILENCE_S)
        & (after.start - before.end >= SHORTEST_S)
        & (km_between(before.lat, before.lon, after.lat, after.lon) >= SHORTEST_KM)
    )
    if not is_logged.any():
        raise InputError(
            "`en_route=` needs trips of 5 minutes and 500 m among the targets, with a fix at least "
            "every 10 minutes. This input has none."
        )
    return rows[is_logged]


def ask_en_route(world: World, rows: Ints, share: float) -> Queries:
    """Ask when a share of each trip's time has passed. The query holds only that instant."""
    if share == 0:
        return world.ask(rows)
    left, arrived = world.timeline.end[rows - 1], world.timeline.start[rows]
    return world.ask_at(rows, left + share * (arrived - left))
