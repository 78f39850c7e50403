"""The simple guesses that every model has to beat."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, plain
from wherenext.calendars import read_clocks
from wherenext.compiled import inner, kernel
from wherenext.models.base import Model
from wherenext.signals.needs import Batch, Needs

#: The two weighted baselines read so many of a person's latest visits.
_LATEST_VISITS = 200
#: A visit's vote halves every 50 later visits.
_FADING = 0.5 ** (1 / 50)
_FROM_ELSEWHERE = 0.05
#: A vote falls by a factor of e over so many hours: from a given time, and ahead of now.
_NEAR_H, _SOON_H = 1.0, 4.0
_SAME_H = 1e-5  # signals are rounded to single precision


@dataclass
class RepeatLast(Model):
    """The person will be where they were last."""

    name = "repeat-last"

    def score(self, batch: Batch) -> Floats:
        return batch["is_current"]


@dataclass
class MostFrequent(Model):
    """The person will be where they have been most often."""

    name = "most-frequent"

    def score(self, batch: Batch) -> Floats:
        return batch["visits"]


@dataclass
class RecentMarkov(Model):
    """The person will go where they have lately gone from here."""

    name = "recent-markov"

    def score(self, batch: Batch) -> Floats:
        return _votes_from_here(_Ballot.of(batch))


@dataclass
class UsualAtHour(Model):
    """The person will go where they have lately arrived near the given hour, or soon after now."""

    name = "usual-at-hour"

    @property
    def needs(self) -> Needs:
        return Needs(("moment",))

    def score(self, batch: Batch) -> Floats:
        ballot, asked_hour = _Ballot.of(batch), np.zeros(batch.queries.size)
        asked_hour[batch.query] = batch["at_hour"]
        low = int(ballot.since.min(initial=len(batch.timeline.place)))
        read = batch.timeline.take(slice(low, ballot.until.max(initial=0)))
        hour = plain(read_clocks(batch.around.calendar, read.zone, read.start)["hour"], np.float64)
        return _votes_by_hour(ballot, hour, low, asked_hour, ~np.isnan(batch.queries.at))


class _Ballot(NamedTuple):
    """Each query's latest visits, which vote for the candidates at their places."""

    visited: Ints
    since: Ints
    until: Ints
    starts: Ints
    offered: Ints
    votes: Floats  # by place, for one query at a time

    @staticmethod
    def of(batch: Batch) -> "_Ballot":
        queries, votes = batch.queries, np.zeros(batch.place.max(initial=0) + 1)
        since = np.maximum(queries.first, queries.row - _LATEST_VISITS)
        return _Ballot(batch.timeline.place, since, queries.row, batch.starts, batch.place, votes)


@inner
def _clear(ballot: _Ballot, query: int) -> None:
    for candidate in range(ballot.starts[query], ballot.starts[query + 1]):
        ballot.votes[ballot.offered[candidate]] = 0


@inner
def _cast(ballot: _Ballot, row: int, vote: float) -> None:
    if ballot.visited[row] < len(ballot.votes):
        ballot.votes[ballot.visited[row]] += vote


@inner
def _collect(ballot: _Ballot, query: int, scores: Floats) -> None:
    for candidate in range(ballot.starts[query], ballot.starts[query + 1]):
        scores[candidate] = ballot.votes[ballot.offered[candidate]]


@kernel
def _votes_from_here(ballot: _Ballot) -> Floats:
    scores, visited = np.zeros(len(ballot.offered), np.float64), ballot.visited
    for query in range(len(ballot.since)):
        since, last, fading = ballot.since[query], ballot.until[query] - 1, 1.0
        _clear(ballot, query)
        for row in range(last, since - 1, -1):
            is_from_here = row > since and visited[row - 1] == visited[last]
            _cast(ballot, row, fading * (1.0 if is_from_here else _FROM_ELSEWHERE))
            fading *= _FADING
        _collect(ballot, query, scores)
    return scores


@kernel
def _votes_by_hour(
    ballot: _Ballot, hour: Floats, first_row: int, asked_hour: Floats, is_given: Flags
) -> Floats:
    """`hour` is the local hour of each visit from `first_row` on."""
    scores = np.zeros(len(ballot.offered), np.float64)
    for query in range(len(ballot.since)):
        fading = 1.0
        _clear(ballot, query)
        for row in range(ballot.until[query] - 1, ballot.since[query] - 1, -1):
            ahead_h = hour[row - first_row] - asked_hour[query]
            ahead_h += 24 * (ahead_h < -_SAME_H)
            apart = min(ahead_h, 24 - ahead_h) / _NEAR_H if is_given[query] else ahead_h / _SOON_H
            _cast(ballot, row, fading * math.exp(-apart))
            fading *= _FADING
        _collect(ballot, query, scores)
    return scores
