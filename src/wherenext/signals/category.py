"""What kinds of place the person visits: at all, at this time of day, and after this kind."""

from wherenext.arrays import NONE, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import Counter, Record, Records, count, counted, new_counter, pair
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.signal import Signal, numbers

_PART_H = 3
_PARTS = 24 // _PART_H


class Column(Signal):
    kind_share = "Smoothed share of the visits with a category that had this place's."
    kind_at_this_hour = "The same, in the three hours of the target, or of an hour after `hour`."
    kind_after_this_kind = "The same, after the current place's category."


_CONDITIONED = numbers(Column.kind_share, Column.kind_at_this_hour, Column.kind_after_this_kind)


@allocating
def start(steps: int) -> Counter:
    return new_counter(2 * len(_CONDITIONED) * steps)


@inner
def _conditions(moment: Record, origin: int) -> tuple[int, int, int]:
    """Number the condition of each column: always, the part of the day, the kind just left."""
    hour = moment.at_hour if moment.time_given else (moment.hour + 1) % 24
    return 0, 1 + int(hour / _PART_H), 2 + _PARTS + origin


@inner
def absorb(kinds: Counter, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    kind = memory.own[slot_before(memory, 0)].category
    if kind != NONE and step > 0:
        for condition in _conditions(moments[step], memory.own[slot_before(memory, 1)].category):
            count(kinds, pair(condition, kind + 1))
            count(kinds, pair(condition, 0))


@inner
def emit(kinds: Counter, memory: Memory, moments: Records, out: Singles) -> None:
    query, origin = moments[memory.totals[0].steps], memory.own[slot_before(memory, 0)].category
    for which, condition in enumerate(_conditions(query, origin)):
        total = counted(kinds, pair(condition, 0)) + 1
        for number in range(offered(memory)):
            kind = memory.candidates[number].category
            if kind != NONE:
                out[number, _CONDITIONED[which]] = counted(kinds, pair(condition, kind + 1)) / total
