"""The one pass over a person's fixes: choose the carried device, drop spikes, find stays."""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags
from wherenext.places.cleaning import Received, Trace, joined
from wherenext.places.devices import NO_DEVICES, Devices, carried
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import NEW_DETECTOR, Detector, Stays, chained, detect


class Checkpoint(NamedTuple):
    """All that the pass needs to go on after some fixes, which closed `stay_count` stays."""

    detector: Detector = NEW_DETECTOR
    devices: Devices = NO_DEVICES
    stay_count: int = 0

    @property
    def time_s(self) -> float:
        """The time of the last of those fixes, from any device."""
        return float(np.max(self.devices["last_s"], initial=self.detector.latest.time_s))


class Passage(NamedTuple):
    """The outcome of a pass over some fixes.

    Attributes:
        checkpoint: The state after them.
        closed: The stays that they closed.
        fixes: The fixes themselves.
        carried: Which of them came from the device that was being carried.
        spikes: Which of those were spikes.
    """

    checkpoint: Checkpoint
    closed: Stays
    fixes: Received
    carried: Flags
    spikes: Flags

    @property
    def trace(self) -> Trace:
        """The way that the person went."""
        return _only(self.fixes.trace, self.carried & ~self.spikes)


def follow(fixes: Received, start: Checkpoint, settings: PlaceSettings) -> Passage:
    """Go on from a checkpoint through later fixes. Whole or in pieces, the outcome is the same."""
    devices, rows, corrected_at, missed = carried(fixes, start.devices)
    trace, detector, closed = _only(fixes.trace, rows), start.detector, chained()
    guessed = int(rows[:corrected_at].sum())
    if len(missed.time_s):
        closed = detect(trace.take(slice(guessed)), settings, detector).closed
        trace, detector = joined(missed, trace.take(slice(guessed, None))), NEW_DETECTOR
    detector, found, spiked = detect(trace, settings, detector)
    spikes = np.zeros(len(rows), np.bool_)
    spikes[corrected_at:][rows[corrected_at:]] = spiked[len(missed.time_s) :]
    closed = chained(closed, found)
    end = Checkpoint(detector, devices, start.stay_count + len(closed))
    return Passage(end, closed, fixes, rows, spikes)


def _only(trace: Trace, rows: Flags) -> Trace:
    return trace if rows.all() else trace.take(rows)
