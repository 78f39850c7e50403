"""The ranker's first stage: a log-linear blend of a few signals over every candidate.

It does three jobs. It shortlists the candidates, it gives the corrector its first
guess, and with little data it is the whole model, since its weights start from a sensible prior.
Beside a query's candidates stands one more outcome: none of them.
"""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, Singles
from wherenext.compiled import inner
from wherenext.signals.memory import Column

# The outcomes that a term applies to.
OWN, NEW, CURRENT, NEITHER = 1, 2, 4, 8
_ANY, _UNFAMILIAR = OWN | NEW, NEW | NEITHER
CONSTANT = -1

#: Signal, the floor added before its logarithm is taken, where it applies, and its prior weight.
TERMS = (
    ("", 0, CURRENT, -0.5),
    ("", 0, NEW, -1.4),
    ("", 0, NEITHER, 3.2),
    ("new_rate", 0.02, _UNFAMILIAR, 0.5),
    ("new_lately", 0.1, _UNFAMILIAR, 0.2),
    ("history", 1, _UNFAMILIAR, 0.0),
    ("repeat_rate", 0.03, CURRENT, 0.3),
    ("share", 0.003, OWN, -0.1),
    ("share_12_visits", 0.01, OWN, 0.1),
    ("share_50_visits", 0.003, OWN, 0.3),
    ("share_7_days", 0.01, OWN, 0.15),
    ("share_since_first", 0.005, OWN, 0.3),
    ("times_today", 1, OWN, -0.4),
    ("share_2", 0.2, OWN, 0.05),
    ("next_on_such_occasions", 0.02, OWN, 0.35),
    ("next_from_next_door", 0.02, OWN, 0.1),
    ("next_from_this_area", 0.02, OWN, 0.1),
    ("next_at_such_times", 0.02, OWN, 0.1),
    ("hour_and_day_share", 0.01, OWN, 0.2),
    ("hours_and_weekday_share", 0.03, OWN, 0.05),
    ("hours_lately_share", 0.02, OWN, 0.15),
    ("gap_fit", 0.05, OWN, 0.25),
    ("km", 0.2, OWN, -0.25),
    ("km", 0.1, NEW, -0.5),
    ("km_far", 20, _ANY, -1.0),
    ("km_far_from_base", 20, NEITHER, 0.7),
    ("km_per_hour", 5, _ANY, -0.35),
    ("crowd_people", 1, NEW, 0.5),
    ("crowd_visits_just_now", 1, _ANY, 0.1),
    ("crowd_hour_fit", 0.1, _ANY, 0.2),
    ("crowd_move_share", 0.02, NEW, 0.5),
    ("crowd_move_share", 0.02, OWN, 0.2),
    ("friend_visits", 0.5, NEW, 0.1),
    ("rain_lift", 1, OWN, 1.0),
)
#: On a trip these come too.
TRIP_TERMS = (
    ("trip_km_left", 0.2, _ANY, -0.7),
    ("trip_km_detour", 0.3, _ANY, -0.5),
    ("trip_km_past", 0.1, _ANY, -0.5),
    ("trip_turn", 0.3, _ANY, -0.7),
    ("trip_hours_left", 0.3, _ANY, -0.2),
    ("trip_bend", 0.3, _ANY, -0.2),
    ("trip_lately_share", 0.03, OWN, 0.2),
    ("trip_around_share", 0.05, _ANY, 0.1),
    ("trip_alike_share", 0.03, OWN, 0.5),
    ("trip_began_share", 0.05, OWN, 0.2),
    ("trip_km_to_known", 1, NEITHER, 0.0),
    ("trip_km_out", 0.3, NEITHER, -0.7),
    ("trip_ended", 1, NEITHER, -0.2),
    ("trip_ended_new", 0.2, NEITHER, 0.3),
    ("trip_hours_silent", 0.3, NEITHER, 0.0),
)
#: A fitted ranker keeps its own terms in this form, so that changing those above leaves it alone.
STORED = np.dtype([("signal", "U64"), ("floor", "f8"), ("applies", "i8")])


class Terms(NamedTuple):
    column: Ints
    floor: Floats
    applies: Ints


def terms_for(
    terms: Sequence[tuple[str, float, int, float]], signals: Container[str]
) -> tuple[np.ndarray, Floats]:
    """Return the terms that these signals allow, as they are stored, and their prior weights."""
    usable = [term for term in terms if not term[0] or term[0] in signals]
    return np.array([term[:-1] for term in usable], STORED), np.array([term[-1] for term in usable])


def locate(stored: np.ndarray, columns: dict[str, int]) -> Terms:
    """Find the signals of stored terms among a batch's columns."""
    column = [columns[signal] if signal else CONSTANT for signal in stored["signal"].tolist()]
    return Terms(np.array(column), stored["floor"].copy(), stored["applies"].copy())


@inner
def outcome_of(values: Singles, row: int, stop: int) -> int:
    """Say what kind of outcome a row is. The row after a query's last stands for none of them."""
    if row == stop:
        return NEITHER
    return (
        (OWN | CURRENT * int(values[row, Column.is_current])) if values[row, Column.visits] else NEW
    )


@inner
def term_value(terms: Terms, term: int, values: Singles, row: int, outcome: int) -> float:
    """Return one term of an outcome: zero if its signal is zero or missing."""
    if not terms.applies[term] & outcome:
        return 0.0
    if terms.column[term] == CONSTANT:
        return 1.0
    signal = values[row - (outcome == NEITHER), terms.column[term]]
    return math.log(1 + signal / terms.floor[term]) if signal > 0 else 0.0
