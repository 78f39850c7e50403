"""The one walk through each person's visits: propose candidates, compute signals, absorb.

Training, evaluation, prediction and the server all come through `replay`. A query sees only the
visits absorbed before it, so the future cannot leak. What has been absorbed may be kept, for a
later call to go on from.
"""

import math
from typing import NamedTuple

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.calendars import Calendar
from wherenext.compiled import inner, kernel
from wherenext.containers import Counter, Records
from wherenext.privacy import Openings
from wherenext.signals import (
    category,
    chain,
    crowd,
    distance,
    friends,
    habit,
    leaving,
    memory,
    moment,
    precedent,
    rhythm,
    trip,
    walk,
    weather,
)
from wherenext.signals.logs import Crowd
from wherenext.signals.timeline import Queries, Timeline


class Plan(NamedTuple):
    """The first column of each family of signals. 0 turns a family off."""

    order: int
    new_places: bool
    reads_clock: bool
    width: int
    chain: int
    moment: int
    habit: int
    rhythm: int
    precedent: int
    walk: int
    distance: int
    category: int
    weather: int
    crowd: int
    friends: int
    trip: int


class Surroundings(NamedTuple):
    """Everything outside the person, indexed by time."""

    calendar: Calendar
    crowd: Crowd
    graph: friends.Graph
    openings: Openings


class Absorbed(NamedTuple):
    """What each family keeps of one person's visits."""

    known: memory.Memory
    chains: chain.Chain
    moments: Records
    habits: Records
    rhythms: rhythm.Rhythms
    walks: walk.Walks
    kinds: Counter
    skies: Floats
    prospects: trip.Prospects


@kernel
def make_room(plan: Plan, steps: int, places: int) -> Absorbed:
    """Make room for so many visits, to so many different places."""
    return Absorbed(
        memory.start(steps, places),
        chain.start(steps, plan.order),
        moment.start(steps if plan.reads_clock else 0),
        habit.start(places if plan.habit else 0),
        rhythm.start(places if plan.rhythm else 0),
        walk.start(places if plan.walk else 0),
        category.start(steps if plan.category else 0),
        weather.start(places if plan.weather else 0),
        trip.start(places if plan.trip else 0),
    )


@kernel
def replay(
    timeline: Timeline,
    queries: Queries,
    around: Surroundings,
    plan: Plan,
    kept: Absorbed,
    starts: Ints,
    places: Ints,
    values: Singles,
) -> None:
    """Write each query's candidates to `places` and their signals to `values`, from `starts`.

    If `kept` has room for any visit, the queries are of its one person, and go on from it.
    """
    calendar, others, graph, openings = around
    query = 0
    while query < len(queries.row):
        stop = query + 1
        while stop < len(queries.row) and _continues(queries, stop):
            stop += 1
        row, user = queries.first[query], queries.user[query]
        absorbed, last = kept, queries.row[stop - 1]
        if not len(kept.known.steps):
            absorbed = make_room(plan, last - row, memory.count_places(timeline, row, last))
        known, chains, moments, habits, rhythms, walks, kinds, skies, prospects = absorbed
        row += known.totals[0].steps
        memory.locate(known, timeline, row - 1)  # an open stay's centre moves with each fix
        polls = crowd.start(plan.new_places or plan.crowd > 0)
        circle = friends.start(graph, others, user if plan.friends else NONE)

        for number in range(query, stop):
            while row < queries.row[number]:
                memory.absorb(known, timeline, row)
                chain.absorb(chains, known)
                if plan.reads_clock:
                    moment.absorb(moments, known, timeline, calendar, row)
                if plan.habit:
                    habit.absorb(habits, known, moments)
                if plan.rhythm:
                    rhythm.absorb(rhythms, known, moments)
                if plan.walk:
                    walk.absorb(walks, known, moments)
                if plan.category:
                    category.absorb(kinds, known, moments)
                if plan.weather:
                    weather.absorb(skies, known, moments)
                row += 1

            day, now, ongoing = queries.day[number], queries.now[number], queries.ongoing[number]
            has_past = row > queries.first[number]
            asked = moments[row - queries.first[number] if plan.reads_clock else 0]
            if has_past and plan.reads_clock:
                to_go_s = math.nan
                if ongoing:
                    to_go_s = leaving.seconds_to_go(
                        known, moments, timeline, calendar, row - 1, now
                    )
                moment.describe(
                    asked, timeline, calendar, row - 1, now, queries.at[number], to_go_s
                )
            is_on_a_trip = plan.trip > 0 and has_past and not ongoing
            is_on_a_trip = is_on_a_trip and trip.points_known(timeline, row - 1, now) > 0

            memory.propose(known)
            if plan.chain:
                chain.propose(chains, known)
            if is_on_a_trip:
                trip.propose(prospects, known, moments, timeline, row - 1, now)
            friends.catch_up(circle, graph, others, day)
            if plan.new_places or plan.crowd:
                crowd.hold_polls(polls, others, known, user, day)
            if plan.new_places:
                friends.hold_poll(circle, graph, polls, others, day)
                crowd.propose(polls, others, openings, known, day)
            starts[number + 1] = starts[number] + memory.offered(known)
            out = values[starts[number] : starts[number + 1]]
            memory.emit(known, places[starts[number] :], out)

            if plan.crowd:
                crowd.emit(polls, others, known, asked, day, out[:, plan.crowd :])
            if plan.friends:
                friends.emit(circle, known, day, out[:, plan.friends :])
            if not has_past:
                continue
            if plan.chain:
                chain.emit(chains, known, out[:, plan.chain :])
            if plan.moment:
                moment.emit(moments, known, out[:, plan.moment :])
            if plan.habit:
                habit.emit(habits, known, moments, out[:, plan.habit :])
            if plan.rhythm:
                rhythm.emit(rhythms, known, moments, out[:, plan.rhythm :])
            if plan.precedent:
                precedent.emit(known, moments, out[:, plan.precedent :])
            if plan.walk:
                walk.emit(walks, chains, known, moments, out[:, plan.walk :])
            if plan.distance:
                distance.emit(known, moments, out[:, plan.distance :])
            if plan.category:
                category.emit(kinds, known, moments, out[:, plan.category :])
            if plan.weather:
                weather.emit(skies, known, moments, out[:, plan.weather :])
            if is_on_a_trip:
                trip.emit(prospects, known, timeline, row - 1, now, out[:, plan.trip :])
        query = stop


@inner
def _continues(queries: Queries, number: int) -> bool:
    """Tell whether a query can go on from where the one before it left off."""
    return bool(
        queries.first[number] == queries.first[number - 1]
        and queries.user[number] == queries.user[number - 1]
        and queries.row[number] >= queries.row[number - 1]
        and queries.day[number] >= queries.day[number - 1]
    )
