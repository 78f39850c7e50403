"""Where the person's friends went before the query's UTC day."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import Index, enter, find, new_index, nones
from wherenext.signals.crowd import FRIENDS, POLLED_FRIENDS, Polls, poll_log
from wherenext.signals.logs import Crowd, span
from wherenext.signals.memory import Memory, offered
from wherenext.signals.signal import Signal

_FOREVER = 2**40


class Column(Signal):
    friend_score = "Friends' visits, weighted by the Jaccard index of the two lists of friends."
    friend_visits = "Friends' visits to the place."
    friend_days_since = "Days since the latest of them."


class Graph(NamedTuple):
    """Each person's friends among the people with visits, the closest first."""

    starts: Ints
    friend: Ints
    jaccard: Floats


class Circle(NamedTuple):
    """One person's friends' visits, read as far as some day."""

    first_edge: int
    unread: Ints  # each friend's next row in the log
    places: Index
    place: Ints
    score: Floats
    visits: Floats
    last_day: Floats
    read_until: Ints


@allocating
def start(graph: Graph, crowd: Crowd, user: int) -> Circle:
    low = high = 0
    if 0 <= user < len(graph.starts) - 1:
        low, high = graph.starts[user], graph.starts[user + 1]
    unread, events = nones(high - low), 0
    for edge in range(low, high):
        unread[edge - low], stop = span(crowd.people, graph.friend[edge], _FOREVER)
        events += stop - unread[edge - low]
    events = min(events, len(crowd.lat))
    return Circle(
        low,
        unread,
        new_index(events),
        nones(events),
        np.zeros(events, np.float64),
        np.zeros(events, np.float64),
        np.zeros(events, np.float64),
        np.full(1, -_FOREVER, np.int64),
    )


@inner
def catch_up(circle: Circle, graph: Graph, crowd: Crowd, day: int) -> None:
    """Read the friends' visits before a day, which must not be earlier than the last one asked."""
    if day == circle.read_until[0]:
        return
    circle.read_until[0] = day
    for number in range(len(circle.unread)):
        edge = circle.first_edge + number
        stop = span(crowd.people, graph.friend[edge], day)[1]
        for row in range(circle.unread[number], stop):
            spot = enter(circle.places, crowd.people.place[row])
            circle.place[spot] = crowd.people.place[row]
            circle.score[spot] += graph.jaccard[edge]
            circle.visits[spot] += 1
            circle.last_day[spot] = max(circle.last_day[spot], crowd.people.stamp[row])
        circle.unread[number] = stop


@inner
def _has_visits(circle: Circle, crowd: Crowd, number: int, friend: int) -> bool:
    starts = crowd.people.starts
    return friend < len(starts) - 1 and bool(circle.unread[number] > starts[friend])


@inner
def hold_poll(circle: Circle, graph: Graph, polls: Polls, crowd: Crowd, day: int) -> None:
    """Poll the closest friends who have a visit by then, so that later ones take no turn."""
    polled = 0
    for number in range(len(circle.unread)):
        friend = graph.friend[circle.first_edge + number]
        if polled < POLLED_FRIENDS and _has_visits(circle, crowd, number, friend):
            poll_log(polls, FRIENDS, crowd.people, friend, day)
            polled += 1


@inner
def emit(circle: Circle, memory: Memory, day: int, out: Singles) -> None:
    for number in range(offered(memory)):
        spot = find(circle.places, memory.candidates[number].place)
        if spot == NONE:
            out[number, Column.friend_days_since] = math.nan
        else:
            out[number, Column.friend_score] = circle.score[spot]
            out[number, Column.friend_visits] = circle.visits[spot]
            out[number, Column.friend_days_since] = day - circle.last_day[spot]
