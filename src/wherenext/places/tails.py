"""What is kept of a person's fixes, so that later ones can carry on from them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_type_hints

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, plain
from wherenext.places.backfill import Seen, backfill
from wherenext.places.cleaning import NO_FIXES, Dropped, Trace, joined
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import (
    NEW_DETECTOR,
    STAY,
    Detector,
    Stays,
    as_stays,
    detect,
    with_open_stay,
)
from wherenext.tables import INSTANT, instants

#: Fixes this close to a person's latest are kept, so that they may arrive in any order.
HORIZON_S = 3600.0

_NUMBERS = pl.List(pl.Float64())
_DETECTOR_PARTS = get_type_hints(Detector)
TAILS = pl.Schema(
    {
        "user": pl.String(),
        "last_seen": INSTANT,
        "staying": pl.Boolean(),
        **dict.fromkeys(("closed", "pending", "recent", *Seen._fields), _NUMBERS),
        **dict.fromkeys(Detector._fields, _NUMBERS),
    }
)


class Tail(NamedTuple):
    """One person's detector as it stood at the horizon, and the fixes since.

    Attributes:
        detector: The state before the first of the recent fixes.
        seen: When the fixes before the horizon were taken.
        closed: The stays that those fixes closed.
        recent: The fixes within the horizon.
        pending: The stays after `closed`, which are found afresh whenever a fix arrives.
        staying: Whether the latest fix belongs to the last stay.
    """

    detector: Detector = NEW_DETECTOR
    seen: Seen = Seen()
    closed: Stays = as_stays([])
    recent: Trace = NO_FIXES
    pending: Stays = as_stays([])
    staying: bool = False

    @property
    def stays(self) -> Stays:
        """Every stay of this person."""
        return as_stays(np.concatenate([self.closed, self.pending], dtype=STAY))


def advance(
    tail: Tail, trace: Trace, settings: PlaceSettings, dropped: Dropped
) -> tuple[Tail, Flags]:
    """Return a tail that has taken in a trace, and which fixes that it walked were spikes."""
    late = int(np.searchsorted(trace.time_s, tail.detector.latest.time_s, side="right"))
    if late:
        tail = _backfilled(tail, trace.take(slice(late)), settings, dropped)
    trace = trace.take(slice(late, None))
    newest_s = tail.recent.time_s[-1] if len(tail.recent.time_s) else -np.inf
    if len(tail.recent.time_s):
        trace = joined(tail.recent, trace, dropped)

    horizon = int(np.searchsorted(trace.time_s, trace.time_s[-1] - HORIZON_S))
    old = detect(trace.take(slice(horizon)), settings, tail.detector)
    recent = Trace(*(column[horizon:].copy() for column in trace))
    new = detect(recent, settings, old.detector)
    spikes = np.concatenate([old.spikes, new.spikes])
    dropped["fixes that spike at an impossible speed"] += int(
        (trace.time_s[spikes] > newest_s).sum()
    )
    tail = Tail(
        detector=old.detector,
        seen=tail.seen.including(trace.take(slice(horizon))),
        closed=as_stays(np.concatenate([tail.closed, old.closed], dtype=STAY)),
        recent=recent,
        pending=with_open_stay(new.closed, new.detector),
        staying=new.detector.stay.end_s == new.detector.kept.time_s,
    )
    return tail, spikes


def _backfilled(tail: Tail, late: Trace, settings: PlaceSettings, dropped: Dropped) -> Tail:
    known = tail.seen.holds(late.time_s)
    dropped["late fixes from times that are already covered"] += int(known.sum())
    if known.all():
        return tail
    late, detector = late.take(~known), tail.detector
    stays = backfill(with_open_stay(tail.closed, detector), tail.seen, late, settings)
    is_open = (stays.start_s <= detector.stay.end_s) & (detector.stay.end_s <= stays.end_s)
    if is_open.any():
        start_s = float(stays.start_s[is_open][0])
        detector = detector._replace(stay=detector.stay._replace(start_s=start_s))
    elif not np.isnan(detector.stay.start_s):
        # Only the last fix of the open stay is left: it is a candidate again.
        spot = detector.stay._replace(start_s=detector.stay.end_s)
        detector = NEW_DETECTOR._replace(candidate=spot, kept=detector.kept, latest=detector.latest)
    seen = tail.seen.including(late)
    return tail._replace(detector=detector, seen=seen, closed=as_stays(stays[~is_open]))


def stays_frame(stays: Mapping[str, Stays]) -> pl.DataFrame:
    """Return people's stays as rows of user, start, end, lat, lon and settled."""
    rows = as_stays(np.concatenate([as_stays([]), *stays.values()], dtype=STAY))
    owners = np.repeat(np.arange(len(stays)), [len(theirs) for theirs in stays.values()] or 0)
    return pl.DataFrame(
        {
            "user": pl.Series(list(stays), dtype=pl.String).gather(owners),
            "start": instants(rows.start_s),
            "end": instants(rows.end_s),
            "lat": rows.lat,
            "lon": rows.lon,
            "settled": instants(rows.settled_s),
        }
    )


def tails_frame(tails: Mapping[str, Tail]) -> pl.DataFrame:
    """Return people's tails, a row each."""
    if not tails:
        return TAILS.to_frame()
    rows = [_numbers(tail) for tail in tails.values()]
    return pl.DataFrame(
        {
            "user": list(tails),
            "last_seen": instants(np.array([tail.recent.time_s[-1] for tail in tails.values()])),
            "staying": [tail.staying for tail in tails.values()],
            **{name: pl.Series([pl.Series(row[name]) for row in rows]) for name in rows[0]},
        }
    )


def read_tails(frame: pl.DataFrame) -> Iterator[tuple[str, Tail]]:
    """Yield the people and tails that `tails_frame` wrote."""
    lists = [column for column in frame if column.dtype == _NUMBERS]
    for row, (user, staying) in enumerate(zip(frame["user"], frame["staying"], strict=True)):
        numbers = {column.name: plain(column[row].to_numpy(), np.float64) for column in lists}
        parts = (part(*numbers[name].tolist()) for name, part in _DETECTOR_PARTS.items())
        tail = Tail(
            detector=Detector(*parts),
            seen=Seen(*(_trace(numbers[name]) for name in Seen._fields)),
            closed=as_stays(numbers["closed"]),
            recent=_trace(numbers["recent"]),
            pending=as_stays(numbers["pending"]),
            staying=staying,
        )
        yield user, tail


def _trace(numbers: Floats) -> Trace:
    return Trace(*numbers.reshape(len(Trace._fields), -1))


def _numbers(tail: Tail) -> dict[str, Floats]:
    return {
        "closed": tail.closed.view(np.float64, np.ndarray),
        "pending": tail.pending.view(np.float64, np.ndarray),
        "recent": np.concatenate(tail.recent),
        **{name: np.concatenate(trace) for name, trace in tail.seen._asdict().items()},
        **{name: np.array(part) for name, part in tail.detector._asdict().items()},
    }
