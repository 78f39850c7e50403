"""A compiled parser for the lines of Geolife's files, which are all alike:

    39.984702,116.318417,0,492,39744.1201851852,2008-10-23,02:53:04

It gives up at anything else, and leaves that to the general reader of tables.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherenext.arrays import Floats, Ints
from wherenext.compiled import inner, kernel

Text = NDArray[np.uint8]

#: No line that is accepted is shorter, so this bounds how many lines some text holds.
MIN_LINE_BYTES = len("0,0,2008-10-23,02:53:04\n")
_STAMP = np.frombuffer(b",0000-00-00,00:00:00", np.uint8)
_NEWLINE, _RETURN, _COMMA, _MINUS, _POINT, _ZERO = b"\n\r,-.0"
_POWERS_OF_TEN = 10.0 ** np.arange(19)


class Points(NamedTuple):
    """Room for the parsed lines."""

    time_us: Ints
    lat: Floats
    lon: Floats


@kernel
def parse(text: Text, points: Points) -> int:
    """Fill in the points of text that ends with a newline. Return how many, or -1 on giving up."""
    start = count = 0
    while start < len(text):
        lat, after_lat = _decimal(text, start)
        if math.isnan(lat):
            return -1
        lon, after_lon = _decimal(text, after_lat)
        if math.isnan(lon):
            return -1
        newline = after_lon
        while text[np.uint64(newline)] != _NEWLINE:
            newline += 1
        stamp = newline - (text[newline - 1] == _RETURN) - len(_STAMP)
        time_s = _seconds(text, stamp) if stamp >= after_lon - 1 else -1
        if time_s < 0:
            return -1
        points.time_us[count], points.lat[count], points.lon[count] = time_s * 1_000_000, lat, lon
        start, count = newline + 1, count + 1
    return count


@inner
def _digit(text: Text, at: int) -> int:
    return int(np.int64(text[np.uint64(at)]) - _ZERO)  # Unsigned indices are not checked for sign.


@inner
def _decimal(text: Text, start: int) -> tuple[float, int]:
    """Return the number before the next comma, or NaN, and where the next field starts."""
    is_negative = text[start] == _MINUS
    at = start + is_negative
    mantissa = digits = decimals = 0
    has_point = False
    while True:
        digit = _digit(text, at)
        if 0 <= digit <= 9:
            mantissa = 10 * mantissa + digit
            digits += 1
            decimals += has_point
        elif digit == _POINT - _ZERO and not has_point:
            has_point = True
        else:
            break
        at += 1
    if text[at] != _COMMA or not 0 < digits < len(_POWERS_OF_TEN):
        return math.nan, at
    size = mantissa / _POWERS_OF_TEN[decimals]
    return -size if is_negative else size, at + 1


@inner
def _two_digits(text: Text, at: int) -> int:
    return 10 * _digit(text, at) + _digit(text, at + 1)


@inner
def _seconds(text: Text, at: int) -> int:
    """Return the seconds since 1970 of ",2008-10-23,02:53:04", or -1."""
    is_sound = True
    for place in range(len(_STAMP)):
        slack = 9 if _STAMP[place] == _ZERO else 0
        is_sound &= bool(0 <= _digit(text, at + place) + _ZERO - np.int64(_STAMP[place]) <= slack)
    year = 100 * _two_digits(text, at + 1) + _two_digits(text, at + 3)
    month, day = _two_digits(text, at + 6), _two_digits(text, at + 9)
    hour, minute = _two_digits(text, at + 12), _two_digits(text, at + 15)
    second = _two_digits(text, at + 18)
    if not (is_sound and 1 <= month <= 12 and day >= 1 and hour < 24 and max(minute, second) < 60):
        return -1
    days = _first_of_month(year, month) + day - 1
    if day > 28 and days >= _first_of_month(year + month // 12, month % 12 + 1):
        return -1
    return ((days * 24 + hour) * 60 + minute) * 60 + second


@inner
def _first_of_month(year: int, month: int) -> int:
    """Return days since 1970, by counting in years that begin in March and so end on leap days."""
    years, months = (year, month - 3) if month > 2 else (year - 1, month + 9)
    leap_days = years // 4 - years // 100 + years // 400
    return 365 * years + leap_days + (153 * months + 2) // 5 - 719_468
