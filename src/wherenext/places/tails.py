"""What is kept of a person's fixes, so that their stays can be found again when more arrive.

Recent fixes are kept in pages, each with the checkpoint before it. A new fix goes into its page,
and the pass is made again from there, so the order of arrival leaves no mark.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Floats, plain
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.places.backfill import Backlog, Seen, backlogged, worked_in
from wherenext.places.cleaning import NOTHING_RECEIVED, Dropped, Received, Trace, merged, too_vague
from wherenext.places.dates import NO_DATES, misdated
from wherenext.places.devices import NOT_CARRIED
from wherenext.places.following import Checkpoint, Passage, follow
from wherenext.places.locating import locate
from wherenext.places.pages import Page, packed, unpacked
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import Stays, as_stays, chained, conclude
from wherenext.places.trips import NO_TRIPS, thinned
from wherenext.tables import INSTANT, instants

#: Fixes are kept for this long, so that they may arrive in any order.
HORIZON_S = 30 * DAY_S
PAGE_FIXES = 1024
#: A longer backlog is an old export, not a queue, and is not kept once it is worked in.
LONGEST_BACKLOG = 100_000

_NUMBERS = pl.List(pl.Float64())
TAILS = pl.Schema(
    {
        "user": pl.String(),
        "last_seen": INSTANT,
        "staying": pl.Boolean(),
        "resting_from": INSTANT,
        "stays": _NUMBERS,
        "trips": _NUMBERS,
        "pages": pl.List(pl.Binary()),
        "page_after_s": _NUMBERS,
        **dict.fromkeys(Seen._fields, _NUMBERS),
        "backlog": pl.Binary(),
        "backlog_stays": _NUMBERS,
    }
)


class Tail(NamedTuple):
    """One person's stays, and what they can be found again from.

    Attributes:
        stays: Every stay, the open one included.
        trips: The thinned fixes between the stays.
        last_seen_s: The time of the carried device's latest fix.
        staying: Whether that fix belongs to the last stay.
        resting_from_s: When that stay can be relied on, if silence means rest. Otherwise NaN.
        pages: The recent fixes, packed. A series is sliced and joined without copying them.
        page_after_s: For each page, the time of the last fix before it.
        seen: When the fixes before the first page were taken.
        backlog: Fixes from before the first page that have come since it was the first.
    """

    stays: Stays = chained()
    trips: Trace = NO_TRIPS
    last_seen_s: float = math.nan
    staying: bool = False
    resting_from_s: float = math.nan
    pages: pl.Series = pl.Series([packed(Page(Checkpoint(), NOTHING_RECEIVED))])
    page_after_s: Floats = np.array([-math.inf])
    seen: Seen = Seen()
    backlog: Backlog | None = None


def well_timed(
    tail: Tail, new: Received, dropped: Dropped, latest_s: float = math.nan
) -> tuple[Tail, Received]:
    """Drop misdated fixes. A newcomer's are judged by the `latest_s` of other people.

    Somebody's first page is judged again, and its true fixes handed back if any prove wrong.
    """
    known_s = np.append(tail.page_after_s, tail.last_seen_s)
    if math.isnan(tail.last_seen_s):
        known_s = np.array([latest_s])
    elif tail.page_after_s[-1] == -math.inf:
        held = unpacked(tail.pages[0]).fixes
        known_s = held.time_s
        if misdated(known_s, new.time_s).any():
            tail, new, known_s = Tail(), merged([held, new], dropped), NO_DATES
    wrong = misdated(new.time_s, known_s)
    dropped["fixes with a wrong date"] += int(wrong.sum())
    return tail, new.take(~wrong) if wrong.any() else new


def advance(
    tail: Tail, new: Received, settings: PlaceSettings, dropped: Dropped, room: float = math.inf
) -> tuple[Tail, list[Passage]]:
    """Return a tail that has taken in some fixes, and the passes that this took, in order.

    `room` is about how many of the fixes may be kept. The last hour always is.
    """
    if not len(new.time_s):
        return tail, []
    late = int(np.searchsorted(new.time_s, tail.page_after_s[0], side="right"))
    first = max(0, int(np.searchsorted(tail.page_after_s, new.time_s[0])) - 1)
    held = [unpacked(page) for page in tail.pages[first:]]
    start, closed = held[0].start, as_stays(tail.stays[: held[0].start.stay_count])
    if late:
        before = tail.backlog or Backlog(Page(start, NOTHING_RECEIVED), closed)
        backlog = backlogged(before, new.take(slice(late)), tail.seen, settings.radius_m, dropped)
        if len(backlog.page.fixes.time_s):
            start, closed, seen = worked_in(backlog, tail.seen, settings)
            is_long = len(backlog.page.fixes.time_s) > LONGEST_BACKLOG
            tail = (
                tail._replace(seen=seen, backlog=None)
                if is_long
                else tail._replace(backlog=backlog)
            )
    lots = [*(page.fixes for page in held), new.take(slice(late, None))]
    fixes = merged([lot for lot in lots if len(lot.time_s)], dropped)
    if start is held[0].start and len(held[0].fixes.time_s):  # what is sent again needs no new pass
        if (same := _unchanged_pages(held, fixes)) == len(held) + 1:
            return tail, []
        if same := min(same, len(held) - 1):
            fixes = fixes.take(slice(sum(len(page.fixes.time_s) for page in held[:same]), None))
            first, held = first + same, held[same:]
            start, closed = held[0].start, as_stays(tail.stays[: held[0].start.stay_count])

    # Counting from a page before the end keeps a few stray dates from ageing all the rest.
    horizon_s = fixes.time_s[-PAGE_FIXES:][0] - HORIZON_S
    unkept, cuts = _cuts(fixes.time_s, horizon_s, room)
    passages, pages, after_s = [], [], []
    for low, high in zip(cuts, [*cuts[1:], None], strict=True):
        page = Page(start, fixes.take(slice(low, high)))
        passages.append(follow(page.fixes, start, settings))
        if low >= unkept:
            pages.append(packed(page))
            after_s.append(start.time_s)
        start = passages[-1].checkpoint
    held_s = np.concatenate([page.fixes.time_s for page in held])
    for passage in passages:
        _count_unused(passage, held_s, settings.radius_m, dropped)

    if unkept:
        tail = _expired(tail, first, settings)
        tail, first = tail._replace(seen=tail.seen.including(_heard(passages[0]))), 0
    present = conclude(start.detector, settings)
    stays = chained(closed, *(each.closed for each in passages), present.stays)
    locate(stays, len(closed))
    # The last fix of a phone that may only be pausing is still a point of its trip.
    is_pause = present.resting_from_s > start.detector.listener.latest.time_s
    kept = tail.trips.take(tail.trips.time_s <= held[0].start.time_s)
    trips = thinned(kept, passages, as_stays(stays[: len(stays) - is_pause]))
    tail = tail._replace(
        stays=stays,
        trips=trips,
        last_seen_s=start.detector.listener.latest.time_s,
        staying=present.staying,
        resting_from_s=present.resting_from_s,
        pages=pl.concat([tail.pages[:first], pl.Series(pages)]),
        page_after_s=np.append(tail.page_after_s[:first], after_s),
    )
    old = int(np.searchsorted(tail.page_after_s[1:], horizon_s))
    return _expired(tail, old, settings) if old else tail, passages


def _unchanged_pages(held: list[Page], fixes: Received) -> int:
    """Count the first pages that hold just these fixes from their times, and 1 if that is all."""
    low = 0
    for number, page in enumerate(held):
        high = int(np.searchsorted(fixes.time_s, page.fixes.time_s[-1], side="right"))
        if not all(map(np.array_equal, page.fixes, fixes.take(slice(low, high)))):
            return number
        low = high
    return len(held) + (low == len(fixes.time_s))


def _cuts(time_s: Floats, horizon_s: float, room: float) -> tuple[int, list[int]]:
    """Return how many fixes are not to be kept, and the rows at which a pass or a page starts."""
    starts = np.unique(np.searchsorted(time_s, time_s[::PAGE_FIXES]))
    affordable = min(len(time_s) - room, int(np.searchsorted(time_s, time_s[-1] - HOUR_S)))
    wanted = max(int(np.searchsorted(time_s, horizon_s)), affordable)
    starts = starts[np.searchsorted(starts, wanted, side="right") - 1 :]
    # Only the last page need be short: a late fix has all those after its own redone anyway.
    daily = starts[np.unique(time_s[starts] // DAY_S, return_index=True)[1]]
    return int(starts[0]), sorted({0, *daily.tolist(), int(starts[-1])})


def _expired(tail: Tail, count: int, settings: PlaceSettings) -> Tail:
    """Give up the first pages and the backlog, and remember only what times they covered."""
    seen = worked_in(tail.backlog, tail.seen, settings)[2] if tail.backlog else tail.seen
    for start, fixes in map(unpacked, tail.pages[:count]):
        seen = seen.including(_heard(follow(fixes, start, settings)))
    pages, after_s = tail.pages[count:], tail.page_after_s[count:]
    return tail._replace(pages=pages, page_after_s=after_s, seen=seen, backlog=None)


def _heard(passage: Passage) -> Trace:
    """Return the carried device's fixes with their spikes, which must count as seen too."""
    trace = passage.fixes.trace
    return trace if passage.carried.all() else trace.take(passage.carried)


def _count_unused(passage: Passage, held_s: Floats, radius_m: float, dropped: Dropped) -> None:
    """Count the fixes that were passed over, unless they had come before."""
    fixes = passage.fixes
    for reason, rows in (
        (NOT_CARRIED, ~passage.carried),
        (too_vague(radius_m), passage.unused & fixes.is_vague),
        ("fixes that spike at an impossible speed", passage.unused & ~fixes.is_vague),
    ):
        if rows.any():
            time_s = fixes.time_s[rows]
            held = np.searchsorted(held_s, time_s, "right") > np.searchsorted(held_s, time_s)
            dropped[reason] += int((~held).sum())


def stays_frame(stays: Mapping[str, Stays]) -> pl.DataFrame:
    """Return people's stays as rows of user, start, end, lat, lon and settled."""
    rows = chained(*stays.values())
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
    """Return the tails that hold a fix, a row each."""
    tails = {user: tail for user, tail in tails.items() if not math.isnan(tail.last_seen_s)}
    if not tails:
        return TAILS.to_frame()
    rows = [_lists(tail) for tail in tails.values()]
    backlogs = [tail.backlog and packed(tail.backlog.page) for tail in tails.values()]
    columns = {
        "user": list(tails),
        "last_seen": instants(np.array([tail.last_seen_s for tail in tails.values()])),
        "staying": [tail.staying for tail in tails.values()],
        "resting_from": instants(np.array([tail.resting_from_s for tail in tails.values()])),
        "backlog": pl.Series(backlogs, dtype=pl.Binary),
        **{name: pl.Series([pl.Series(row[name]) for row in rows]) for name in rows[0]},
    }
    return pl.DataFrame({name: columns[name] for name in TAILS})


def read_tails(frame: pl.DataFrame) -> Iterator[tuple[str, Tail]]:
    """Yield the people and tails that `tails_frame` wrote."""
    lists = [column for column in frame if column.dtype == _NUMBERS]
    last_seen_s, resting_from_s = (
        frame[name].to_physical().to_numpy() / 1e6 for name in ("last_seen", "resting_from")
    )
    for row, (user, backlog) in enumerate(zip(frame["user"], frame["backlog"], strict=True)):
        numbers = {column.name: plain(column[row].to_numpy(), np.float64) for column in lists}
        spans = (_trace(numbers[name]) for name in Seen._fields)
        tail = Tail(
            stays=as_stays(numbers["stays"]),
            trips=_trace(numbers["trips"]),
            last_seen_s=last_seen_s[row],
            staying=frame["staying"][row],
            resting_from_s=resting_from_s[row],
            pages=frame["pages"][row],
            page_after_s=numbers["page_after_s"],
            seen=Seen(*spans),
            backlog=backlog and Backlog(unpacked(backlog), as_stays(numbers["backlog_stays"])),
        )
        yield user, tail


def read_trips(frame: pl.DataFrame) -> dict[str, Trace]:
    """Return the trip points of everybody in a frame of tails."""
    return {
        user: _trace(points.to_numpy())
        for user, points in zip(frame["user"], frame["trips"], strict=True)
    }


def _trace(numbers: Floats) -> Trace:
    return Trace(*numbers.reshape(len(Trace._fields), -1))


def _lists(tail: Tail) -> dict[str, Floats | pl.Series]:
    before_backlog = tail.backlog.closed if tail.backlog else chained()
    return {
        "stays": tail.stays.view(np.float64, np.ndarray),
        "trips": np.concatenate(tail.trips),
        "pages": tail.pages,
        "page_after_s": tail.page_after_s,
        **{name: np.concatenate(trace) for name, trace in tail.seen._asdict().items()},
        "backlog_stays": before_backlog.view(np.float64, np.ndarray),
    }
