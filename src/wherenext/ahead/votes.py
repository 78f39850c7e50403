"""What earlier days say about each instant ahead.

An outcome is one of the replay's candidates or, after them, elsewhere. A `_share` is the outcome's
part of where the person was at this time of day on the last eight weeks' days.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.ahead.presence import BETWEEN, UNSEEN, visit_at
from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.calendars import Calendar, read_clock
from wherenext.compiled import inner, kernel
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.signal import Signal, numbers
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.trip import points_known
from wherenext.timing.precedents import Precedents, began_at
from wherenext.timing.travel import least_s, usual_s

DAYS = 56
#: The most outcomes at one instant. Those with the most votes are kept.
OUTCOMES = 16
_HURRY = 0.7  # of the usual time
_MOST_VISITS, _LEAST_SUPPORT = 1000, 0.02
_OTHER_KIND, _OTHER_PLACE, _PRIOR_VOTES = 0.15, 0.1, 0.3
_AROUND_H, _SO_FAR_H = (-2.0, -1.0, 1.0, 2.0), (0.0, 1.5, 4.0, 8.0, 14.0)


class Vote(Signal):
    usual_share = "On any day, halving every three weeks."
    kind_share = "On days of this kind, working or off, halving every two weeks."
    weekday_share = "On this weekday, halving every four weeks."
    lately_share = "On any day, halving every two days."
    around_share = "One or two hours earlier or later, on days of this kind."
    from_here_share = "On days when the person was in the same place at the time of the query."
    alike_share = "On days that had gone like this one for the last 14 hours."
    day_share = "Its share of the last 24 hours."
    week_share = "Its share of the last week."
    sequel_share = "Its share of where the timing's precedents were after as long."
    is_here = "1 if the person is there now."
    still_here = "If so, the share of the precedents in which they have not left by then."
    days_here = "If so, the days that they have spent there."
    days_here_first = "The same, if they have never been there before."
    next_share = "Its probability of being next, times that of having arrived."
    too_soon = "Well over 1 if the usual time for the way there is far more than there is."
    km_far = "How much more than 100 km away it is."
    is_elsewhere = "1 for elsewhere."
    new_odds = "For elsewhere, the squared odds that they have left, and for a new place."
    once_only_share = "For elsewhere, the `kind_share` of places that were visited once."


_COLUMNS = len(Vote)
_SHARES = numbers(*list(Vote)[: Vote.sequel_share + 1])


class Candidates(NamedTuple):
    """The replay's candidates: query `q` has rows `starts[q]` to `starts[q + 1]`."""

    starts: Ints
    place: Ints
    visits: Floats
    km: Floats
    is_next: Floats


class Ballots(NamedTuple):
    """For each query and instant, up to OUTCOMES outcomes. Elsewhere comes first."""

    size: Ints
    candidate: Ints  # a row of the batch, or NONE for elsewhere
    votes: Singles


class _Person(NamedTuple):
    """One query's view of the timeline. `outcome` has an entry for each of its rows."""

    timeline: Timeline
    first: int
    stop: int
    now: float
    ongoing: bool
    outcome: Ints
    elsewhere: int


@inner
def _outcome_at(person: _Person, instant: float) -> int:
    timeline, first = person.timeline, person.first
    row = visit_at(timeline, first, person.stop, instant, person.now, person.ongoing)
    return (
        UNSEEN
        if row == UNSEEN
        else person.elsewhere
        if row == BETWEEN
        else person.outcome[row - first]
    )


@inner
def _cast(tally: Floats, outcome: int, vote: int, weight: float) -> None:
    if outcome != UNSEEN:
        tally[outcome, vote] += weight


@inner
def _compare_days(person: _Person, likeness: Floats) -> None:
    """Say for each earlier day if it was in the same place at this time, and how like today."""
    for days in range(1, len(likeness)):
        differences = 0.0
        for hours in _SO_FAR_H:
            today = _outcome_at(person, person.now - hours * HOUR_S)
            then = _outcome_at(person, person.now - hours * HOUR_S - days * DAY_S)
            differs = 0.5 if today == UNSEEN or then == UNSEEN else 1.0 * (today != then)
            differences += differs
            if hours == 0:
                likeness[days, 0] = _OTHER_PLACE**differs
        likeness[days, 1] = math.exp(-differences)


@inner
def _vote_by_days(
    person: _Person, calendar: Calendar, instant: float, likeness: Floats, tally: Floats
) -> None:
    zone = person.timeline.zone[person.stop - 1]
    clock = read_clock(calendar, zone, instant)
    skipped = math.ceil((instant - person.now) / DAY_S) - 1
    for days in range(skipped + 1, len(likeness)):
        then = instant - days * DAY_S
        if then < person.timeline.start[person.first]:
            break
        earlier, age = read_clock(calendar, zone, then), days - skipped
        then += ((clock.hour - earlier.hour + 12) % 24 - 12) * HOUR_S  # clocks may have changed
        outcome = _outcome_at(person, then)
        kind = 1.0 if earlier.day_off == clock.day_off else _OTHER_KIND
        _cast(tally, outcome, Vote.usual_share.value, math.exp2(-age / 21))
        _cast(tally, outcome, Vote.kind_share.value, kind * math.exp2(-age / 14))
        _cast(
            tally, outcome, Vote.weekday_share.value, (days % 7 == 0) * kind * math.exp2(-age / 28)
        )
        _cast(tally, outcome, Vote.lately_share.value, math.exp2(-age / 2))
        weight = kind * math.exp2(-age / 28) * (2 if days % 7 == 0 else 1)
        _cast(tally, outcome, Vote.from_here_share.value, weight * likeness[days, 0])
        _cast(tally, outcome, Vote.alike_share.value, 3 * weight * likeness[days, 1])
        for hours in _AROUND_H:
            near = _outcome_at(person, then + hours * HOUR_S)
            _cast(tally, near, Vote.around_share.value, kind * math.exp2(-age / 14))


@inner
def _vote_by_precedents(
    person: _Person, found: Precedents, shares: Singles, query: int, ahead_s: float, tally: Floats
) -> float:
    """Cast `sequel_share`, and return the share of precedents whose wait is not over by then."""
    waiting = 0.0
    for one in range(found.size[query]):
        row, share = found.next_row[query, one], shares[query, one]
        waiting += share * (found.wait_s[query, one] > ahead_s)
        if row != NONE:
            then = person.timeline.start[row] - found.start_s[query, one] + ahead_s
            outcome = _outcome_at(person, then)
            if found.wait_s[query, one] > ahead_s:
                outcome = _outcome_at(person, person.now)
            _cast(tally, outcome, Vote.sequel_share.value, 5 * share)
    return waiting


@inner
def _vote_by_hours(person: _Person, tally: Floats) -> None:
    for hours in range(7 * 24):
        outcome = _outcome_at(person, person.now - hours * HOUR_S)
        _cast(tally, outcome, Vote.week_share.value, 1.0)
        _cast(tally, outcome, Vote.day_share.value, 1.0 * (hours < 24))


@inner
def _describe(
    person: _Person, places: Candidates, low: int, ahead_s: float, waiting: float, tally: Floats
) -> None:
    """Turn votes into shares, and add what is known of each outcome itself."""
    for vote in _SHARES:
        total = _PRIOR_VOTES
        for outcome in range(len(tally)):
            total += tally[outcome, vote]
        for outcome in range(len(tally)):
            tally[outcome, vote] /= total
    last, elsewhere = person.stop - 1, tally[person.elsewhere]
    elsewhere[Vote.is_elsewhere] = 1
    here = tally[person.outcome[last - person.first] if person.ongoing else person.elsewhere]
    here[Vote.is_here], here[Vote.still_here] = 1, waiting
    here[Vote.days_here] = person.ongoing * (person.now - person.timeline.start[last]) / DAY_S
    has_left = 1 - waiting if person.ongoing else 1.0
    is_new, there_is_s = 1.0, ahead_s + _slack_s(person)
    for outcome in range(person.elsewhere):
        km = places.km[low + outcome]
        is_new -= places.is_next[low + outcome] * (places.visits[low + outcome] > 0)
        tally[outcome, Vote.too_soon] = (_HURRY * usual_s(km) / there_is_s) ** 4
        arrived = has_left / (1 + (usual_s(km) / ahead_s) ** 3)
        tally[outcome, Vote.next_share] = places.is_next[low + outcome] * arrived
        tally[outcome, Vote.km_far] = km - 100 if km > 100 else 0
        if places.visits[low + outcome] == 1:
            tally[outcome, Vote.days_here_first] = tally[outcome, Vote.days_here]
            elsewhere[Vote.once_only_share] += tally[outcome, Vote.kind_share]
    is_new *= has_left
    elsewhere[Vote.new_odds] = (is_new / (1.02 - is_new)) ** 2


@inner
def _support(votes: Floats) -> float:
    total = votes[Vote.is_here] + votes[Vote.next_share]
    for vote in _SHARES:
        total += votes[vote]
    return float(total)


@kernel
def count_votes(
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    places: Candidates,
    found: Precedents,
    shares: Singles,
    instants: Floats,
    ballots: Ballots,
) -> None:
    """Fill in the ballots for each query's instants. Every query must have a past."""
    room, lasting = np.zeros((2, MAX_CANDIDATES + 1, _COLUMNS))
    likeness, support = np.zeros((DAYS + 8, 2)), np.zeros(MAX_CANDIDATES)
    for query, now in enumerate(queries.now):
        low, elsewhere = places.starts[query], places.starts[query + 1] - places.starts[query]
        stop = queries.row[query]
        first = max(queries.first[query], stop - _MOST_VISITS)
        outcome = np.full(stop - first, elsewhere)
        for row in range(first, stop):
            for number in range(elsewhere):
                if places.place[low + number] == timeline.place[row]:
                    outcome[row - first] = number
                    break
        person = _Person(timeline, first, stop, now, queries.ongoing[query], outcome, elsewhere)
        _compare_days(person, likeness)
        lasting.fill(0)
        _vote_by_hours(person, lasting)
        for column, instant in enumerate(instants[query]):
            tally = room[: elsewhere + 1]
            _copy(lasting, tally)
            _vote_by_days(person, calendar, instant, likeness, tally)
            waiting = _vote_by_precedents(person, found, shares, query, instant - now, tally)
            _describe(person, places, low, instant - now, waiting, tally)
            for number in range(elsewhere):
                is_possible = places.visits[low + number] and least_s(
                    places.km[low + number]
                ) <= instant - now + _slack_s(person)
                support[number] = _support(tally[number]) if is_possible else 0.0
            ballots.size[query, column] = _keep_best(
                tally,
                support[:elsewhere],
                low,
                ballots.candidate[query, column],
                ballots.votes[query, column],
            )


@inner
def _slack_s(person: _Person) -> float:
    """Return how long the person may have been on the move unseen."""
    timeline, last = person.timeline, person.stop - 1
    if person.ongoing:
        return 0.0
    points = points_known(timeline, last, person.now)
    seen = (
        timeline.points.time_s[timeline.trip_first[last] + points - 1]
        if points
        else began_at(timeline, last, False)
    )
    return float(person.now - seen)


@inner
def _copy(source: Floats, target: Floats) -> None:
    for row in range(len(target)):
        for column in range(_COLUMNS):
            target[row, column] = source[row, column]


@inner
def _keep_best(tally: Floats, support: Floats, low: int, candidate: Ints, votes: Singles) -> int:
    """List elsewhere, and then the outcomes with most support. Return how many there are."""
    best = len(support)
    for size in range(OUTCOMES):
        candidate[size] = low + best if size else NONE
        for column in range(_COLUMNS):
            votes[size, column] = tally[best, column]
        best = 0
        for outcome in range(len(support)):
            best = outcome if support[outcome] > support[best] else best
        if support[best] < _LEAST_SUPPORT:
            return size + 1
        support[best] = 0
    return OUTCOMES
