"""The forecast: the crowd's level x a stream's share of it x the stream's rhythm."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.flow import intervals, rhythm
from wherenext.flow.arrivals import Arrivals, Events
from wherenext.flow.pace import Pace
from wherenext.flow.slots import SLOTS, Slotted, fading
from wherenext.localtime import DAY_S, HOUR_S

_CHUNK = 20_000
#: How quickly the activity of a person or a stream is forgotten.
_ACTIVITY_DAYS = 7.0
#: It counts as steady for so many arrivals.
_PERSON_PRIOR, _STREAM_PRIOR = 4.0, 50.0
#: Priors and dispersion are learned from the last so many days, of so many streams.
_TRIAL_DAYS, _TRIED_STREAMS, _BUSIEST_STREAMS = 28, 400, 60


class Expected(NamedTuple):
    """By stream and bin: the mean, and the ends of an 80% interval."""

    expected: Floats
    low: Ints
    high: Ints


def expect(
    arrivals: Arrivals, past: Events, streams: Ints, origin: float, known: float
) -> Expected:
    """Forecast these streams in each bin from `origin`.

    `past` is complete up to the instant `known`: silence before it is taken as real.
    """
    if not len(streams):
        nothing = np.zeros((0, arrivals.settings.bins), np.int64)
        return Expected(nothing.astype(np.float64), nothing, nothing)
    rates = _Rates(arrivals, past, streams, origin, known)
    counts = rates.by_bin(streams, origin, rates.pace.ahead)
    return Expected(counts, *intervals.bounds(counts, rates.dispersion()))


class _Rates:
    def __init__(
        self, arrivals: Arrivals, past: Events, streams: Ints, origin: float, known: float
    ) -> None:
        from scipy import sparse

        self.arrivals, self.past, self.known = arrivals, past, known
        age_days = (known - past.start) / DAY_S
        times, memory = (
            arrivals.times(arrivals.time_zone[past.stream], past.clock),
            fading(age_days),
        )
        weight = memory * times.weight
        by_slot = np.bincount(times.slot, weight, SLOTS).astype(np.float64)
        self.seen = sparse.csr_array(
            (weight, (past.stream, times.slot)), (len(arrivals.time_zone), SLOTS)
        )
        self.mix, self.share = by_slot / by_slot.sum(), _shares(past, memory, age_days)
        self.pace = Pace(arrivals, past, by_slot, origin, known)
        self.by_size = streams[np.argsort(-self.share[streams], kind="stable")]
        self.priors = self._priors(times, age_days)

    def _priors(self, times: Slotted, age_days: Floats) -> Floats:
        """Foretell the last weeks from those before, for streams of every size."""
        tried = self.by_size[:: len(self.by_size) // _TRIED_STREAMS + 1]
        held_days = min(_TRIAL_DAYS, age_days[0] / 3)
        cut = np.count_nonzero(age_days >= held_days)
        weight = times.weight
        weight[:cut] *= fading(age_days[:cut] - held_days)
        tables, mixes = [], []
        for part in (slice(cut), slice(cut, None)):
            stream, slot = self.past.stream[part], times.slot[part]
            tables.append(self.arrivals.tally(stream, slot, tried, SLOTS, weight[part]))
            mixes.append(np.bincount(slot, weight[part], SLOTS) / (weight[part].sum() + 1e-9))
        return rhythm.choose_priors(tables[0], tables[1], *mixes)

    def by_bin(self, streams: Ints, since: float, levels: Floats) -> Floats:
        """Return what to expect in the bins from an instant, given the level of each hour."""
        bins = len(levels) // self.arrivals.settings.bin_hours
        counts = np.zeros((len(streams), bins))
        for rows, times in self._by_time_zone(
            streams, since + (np.arange(len(levels)) + 0.5) * HOUR_S
        ):
            slots, slot = np.unique([times.slot, times.if_working], return_inverse=True)
            lifts = rhythm.lift(self.seen[streams[rows]], self.mix, slots, self.priors)
            usual = lifts * self.pace.rhythm[slots]
            hourly, holiday = usual[:, slot[0]], np.flatnonzero(times.is_holiday)
            hourly[:, holiday] += self.pace.worked * (
                usual[:, slot[1, holiday]] - hourly[:, holiday]
            )
            hourly *= levels
            counts[rows] = hourly.reshape(len(rows), bins, -1).sum(axis=2)
        return np.asarray(counts * self.share[streams, None])

    def _by_time_zone(self, streams: Ints, instants: Floats) -> Iterator[tuple[Ints, Slotted]]:
        time_zones, number = np.unique(self.arrivals.time_zone[streams], return_inverse=True)
        for which, clock in enumerate(self.arrivals.clocks(time_zones, instants)):
            times, in_zone = (
                self.arrivals.times(time_zones[which], clock),
                np.flatnonzero(number == which),
            )
            for rows in np.array_split(in_zone, len(in_zone) // _CHUNK + 1):
                yield rows, times

    def dispersion(self) -> float:
        """Compare the busiest streams' last weeks with their rates at the levels then forecast."""
        settings, busiest = self.arrivals.settings, self.by_size[:_BUSIEST_STREAMS]
        bins = min(len(self.pace.passed), _TRIAL_DAYS * 24) // settings.bin_hours
        if not bins:
            return intervals.find_dispersion(np.zeros(0), np.zeros(0))
        since = self.known - bins * settings.bin_s
        came = self.past.between(since, self.known)
        in_bin = ((came.start - since) // settings.bin_s).astype(np.int64)
        expected = self.by_bin(busiest, since, self.pace.passed[: bins * settings.bin_hours][::-1])
        return intervals.find_dispersion(
            expected, self.arrivals.tally(came.stream, in_bin, busiest, bins)
        )


def _shares(past: Events, memory: Floats, age_days: Floats) -> Floats:
    """Spread each person's recent activity over their haunts, and follow each stream's own too."""
    recency = 0.5 ** ((age_days - age_days[-1]) / _ACTIVITY_DAYS)
    lately = recency * memory.sum() / recency.sum()
    activity = (np.bincount(past.user, lately) + _PERSON_PRIOR) / (
        np.bincount(past.user, memory) + _PERSON_PRIOR
    )
    weight = np.bincount(past.stream, memory * activity[past.user])
    implied = weight * recency.sum() / weight.sum()
    weight *= (np.bincount(past.stream, recency) + _STREAM_PRIOR) / (implied + _STREAM_PRIOR)
    return np.asarray(weight / weight.sum())
