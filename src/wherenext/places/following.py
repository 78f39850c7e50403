"""The one pass over a person's fixes: choose the carried device, drop spikes, find stays."""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags
from wherenext.places.cleaning import Received, Trace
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
        return float(np.max(self.devices["last_s"], initial=self.detector.listener.latest.time_s))


class Passage(NamedTuple):
    """The outcome of a pass over some fixes.

    Attributes:
        checkpoint: The state after them.
        closed: The stays that they closed.
        fixes: The fixes themselves.
        carried: Which of them came from the device that was being carried.
        unused: Which of those were spikes, or vague and not needed.
    """

    checkpoint: Checkpoint
    closed: Stays
    fixes: Received
    carried: Flags
    unused: Flags

    @property
    def used(self) -> Flags:
        """Which fixes show the way that the person went."""
        return self.carried & ~self.unused

    @property
    def trace(self) -> Trace:
        """The way that the person went."""
        return self.fixes.trace.take(self.used)


def follow(fixes: Received, start: Checkpoint, settings: PlaceSettings) -> Passage:
    """Go on from a checkpoint through later fixes. Whole or in pieces, the outcome is the same."""
    devices, rows, corrected_at, missed = carried(fixes, start.devices)
    used = fixes if rows.all() else fixes.take(rows)
    detector, closed = start.detector, chained()
    if len(missed.time_s):
        guessed = int(rows[:corrected_at].sum())
        closed = detect(used.take(slice(guessed)), settings, detector).closed
        detector, early, _ = detect(Received.of(missed), settings)
        used, closed = used.take(slice(guessed, None)), chained(closed, early)
    detector, found, passed_over = detect(used, settings, detector)
    unused = passed_over
    if used is not fixes:
        unused = np.zeros(len(rows), np.bool_)
        unused[corrected_at:][rows[corrected_at:]] = passed_over
    closed = chained(closed, found)
    end = Checkpoint(detector, devices, start.stay_count + len(closed))
    return Passage(end, closed, fixes, rows, unused)
