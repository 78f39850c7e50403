"""Packs fixes, with the checkpoint that comes before them, into about four bytes each."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import plain
from wherenext.places.cleaning import UNITS_PER_DEGREE, Received
from wherenext.places.devices import DEVICE
from wherenext.places.following import Checkpoint
from wherenext.places.stays import NEW_DETECTOR

_NUMBER, _WHOLE = np.dtype("<f8"), np.dtype("<i8")
#: How many whole units there are to a second, a degree, a degree, a device and a flag.
_UNITS = np.array([[1e6], [UNITS_PER_DEGREE], [UNITS_PER_DEGREE], [1], [1]])


class Page(NamedTuple):
    """Some fixes, and the state of the pass before the first."""

    start: Checkpoint
    fixes: Received


def packed(page: Page) -> bytes:
    """Return a page as bytes: the checkpoint's numbers, then the steps from fix to fix."""
    detector, devices, stay_count = page.start
    head = np.array([len(devices), stay_count, *_flattened(detector)], _NUMBER)
    steps = np.diff(np.rint(np.array(page.fixes) * _UNITS).astype(_WHOLE), prepend=0)
    # With the sign in the lowest bit, and like bytes together, most of the page is runs of zeros.
    folded = (steps << 1) ^ (steps >> 63)
    planes = folded.view(np.uint8).reshape(-1, _WHOLE.itemsize).T
    return zlib.compress(head.tobytes() + devices.tobytes() + planes.tobytes(), 1)


def unpacked(page: bytes) -> Page:
    """Return the page that `packed` was given."""
    content = zlib.decompress(page)
    head = np.frombuffer(content, _NUMBER, _HEAD_NUMBERS)
    detector = _shaped(NEW_DETECTOR, iter(head[2:].tolist()))
    devices = np.frombuffer(content, DEVICE, int(head[0]), head.nbytes).view(np.recarray)
    planes = np.frombuffer(content, np.uint8, offset=head.nbytes + devices.nbytes)
    folded = planes.reshape(_WHOLE.itemsize, -1).T.copy().view(_WHOLE).reshape(len(_UNITS), -1)
    time_s, lat, lon, device, is_vague = ((folded >> 1) ^ -(folded & 1)).cumsum(axis=1) / _UNITS
    fixes = Received(time_s, lat, lon, plain(device, np.int64), is_vague > 0)
    return Page(Checkpoint(detector, devices, int(head[1])), fixes)


def _flattened(part: Any) -> list[float]:
    """Return the numbers in nested tuples."""
    numbers: list[float] = []
    for each in part:
        numbers += _flattened(each) if isinstance(each, tuple) else [each]
    return numbers


_HEAD_NUMBERS = 2 + len(_flattened(NEW_DETECTOR))


def _shaped(like: Any, numbers: Iterator[float]) -> Any:
    """Return numbers as nested named tuples of the same shape as another."""
    if isinstance(like, tuple):
        return type(like)(*[_shaped(each, numbers) for each in like])
    return next(numbers)
