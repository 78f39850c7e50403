"""How a family declares its signals: a name and one line each, in any order."""

from enum import IntEnum
from typing import Self

#: Marks a signal that describes the query, and so is the same for all of its candidates.
OF_THE_QUERY = True


class Signal(IntEnum):
    """A member's number is its column within the family. Only its name is ever stored."""

    meaning: str
    is_of_the_query: bool

    def __new__(cls, meaning: str, is_of_the_query: bool = False) -> Self:
        column = len(cls.__members__)
        signal = int.__new__(cls, column)
        signal._value_, signal.meaning, signal.is_of_the_query = column, meaning, is_of_the_query
        return signal


def numbers(*signals: Signal) -> tuple[int, ...]:
    """Return some columns in a form that a kernel can loop over."""
    return tuple(map(int, signals))
