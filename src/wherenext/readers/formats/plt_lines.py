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
#: Text is read a word at a time, so its buffer must be this much longer.
WORD_BYTES = 8
_DATE, _TIME = (np.frombuffer(shape, np.uint8) for shape in (b",0000-00-00,", b"00:00:00"))
_ONES = 0x0101_0101_0101_0101
_NEWLINE, _RETURN, _COMMA, _MINUS, _POINT, _ZERO = b"\n\r,-.0"
_POWERS_OF_TEN = 10.0 ** np.arange(19)


class Points(NamedTuple):
    """Room for the parsed lines."""

    time_us: Ints
    lat: Floats
    lon: Floats


@kernel
def parse(text: Text, start: int, stop: int, points: Points, first: int) -> int:
    """Fill in points, from the `first` on, with lines that end with a newline just before `stop`.

    Return how many, or -1 on giving up.
    """
    row, days, known_date = first, -1, (0, 0)
    while start < stop:
        lat, after_lat = _decimal(text, start)
        if math.isnan(lat):
            return -1
        lon, after_lon = _decimal(text, after_lat)
        if math.isnan(lon):
            return -1
        newline = _next_newline(text, after_lon)
        time_at = newline - (text[newline - 1] == _RETURN) - len(_TIME)
        date_at = time_at - len(_DATE)
        if date_at < after_lon - 1:
            return -1
        date = _word(text, date_at), _word(text, time_at - WORD_BYTES)
        if date != known_date:
            days, known_date = _days(text, date_at), date
        seconds = _seconds(text, time_at)
        if min(days, seconds) < 0:
            return -1
        points.time_us[row] = (days * 86_400 + seconds) * 1_000_000
        points.lat[row], points.lon[row] = lat, lon
        start, row = newline + 1, row + 1
    return row - first


@inner
def _word(text: Text, at: int) -> int:
    """Return eight bytes as one number, the first lowest. This compiles to one instruction."""
    word = np.int64(0)
    for place in range(WORD_BYTES):
        word |= np.int64(text[np.uint64(at + place)]) << (8 * place)
    return int(word)


@inner
def _next_newline(text: Text, at: int) -> int:
    """Find a newline without a branch for each byte, since no processor can guess where it is."""
    while True:
        others = _word(text, at) ^ (_NEWLINE * _ONES)
        zeros = (((others - _ONES) & ~others) >> 7) & _ONES  # the lowest 1 marks the first zero
        if zeros:
            before = ((zeros & -zeros) - 1) & _ONES
            return at + ((before * _ONES) >> 56)  # the top byte sums the others
        at += WORD_BYTES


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
def _has_shape(text: Text, at: int, shape: Text) -> bool:
    """Tell whether text is like a shape, in which 0 stands for any digit."""
    fits = True
    for place in range(len(shape)):
        slack = 9 if shape[place] == _ZERO else 0
        fits &= bool(0 <= _digit(text, at + place) + _ZERO - np.int64(shape[place]) <= slack)
    return fits


@inner
def _seconds(text: Text, at: int) -> int:
    """Return the seconds since midnight of "02:53:04", or -1."""
    hour, minute = _two_digits(text, at), _two_digits(text, at + 3)
    second = _two_digits(text, at + 6)
    is_sound = _has_shape(text, at, _TIME) and hour < 24 and max(minute, second) < 60
    return (hour * 60 + minute) * 60 + second if is_sound else -1


@inner
def _days(text: Text, at: int) -> int:
    """Return the days since 1970 of ",2008-10-23,", or -1."""
    year = 100 * _two_digits(text, at + 1) + _two_digits(text, at + 3)
    month, day = _two_digits(text, at + 6), _two_digits(text, at + 9)
    if not (_has_shape(text, at, _DATE) and 1 <= month <= 12 and day >= 1):
        return -1
    days = _first_of_month(year, month) + day - 1
    return days if days < _first_of_month(year + month // 12, month % 12 + 1) else -1


@inner
def _first_of_month(year: int, month: int) -> int:
    """Return days since 1970, by counting in years that begin in March and so end on leap days."""
    years, months = (year, month - 3) if month > 2 else (year - 1, month + 9)
    leap_days = years // 4 - years // 100 + years // 400
    return 365 * years + leap_days + (153 * months + 2) // 5 - 719_468
