"""Cuts a long diary down to what news can depend on, so that adding it has a steady cost."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wherenext.arrays import Floats
from wherenext.personal import is_personal
from wherenext.places.cleaning import Trace
from wherenext.places.dates import NO_DATES, misdated, starts_s
from wherenext.places.diary import Diary
from wherenext.places.given import SEAM
from wherenext.places.locating import RECENT_STAYS
from wherenext.places.pages import Page, packed, unpacked
from wherenext.places.stays import Stays, as_stays, chained
from wherenext.places.tails import Tail, read_tails, tails_frame
from wherenext.places.trips import NO_TRIPS
from wherenext.tables import VISITS, History, seconds

#: An excerpt holds so many of the latest visits, and is cut again when it has gained as many.
RECENT_VISITS = 128
#: It can take fixes that belong in so many of the tail's last pages.
_PAGES = 2


@dataclass(frozen=True, eq=False)
class Past:
    """What an excerpt leaves out.

    Attributes:
        visits: The visits before the cut.
        start_s: Their starts.
        stand_ins: How many of them the excerpt repeats: the first at each place that later
            visits are matched with.
        until_s: Whatever begins after this is independent of the other visits before the cut.
        fixes_until_s: The pages from this time on count only the excerpt's stays.
        stays: The tail's stays before those of the excerpt.
        trips: The points before those.
    """

    visits: pl.DataFrame
    start_s: Floats
    stand_ins: int = 0
    until_s: float = -math.inf
    fixes_until_s: float = -math.inf
    stays: Stays = field(default_factory=chained)
    trips: Trace = NO_TRIPS


NO_PAST = Past(VISITS.to_frame(), NO_DATES)


@dataclass(frozen=True)
class Excerpt:
    """One person's diary, as a short one that can be extended in its place, and the rest."""

    diary: Diary
    past: Past = NO_PAST

    @property
    def recent(self) -> pl.DataFrame:
        """The visits after the cut."""
        return self.diary.visits[self.past.stand_ins :]

    @property
    def visit_count(self) -> int:
        return self.past.visits.height + self.diary.visits.height - self.past.stand_ins

    @cached_property
    def with_all_visits(self) -> Diary:
        """The whole diary but for the early part of its tail, at no cost."""
        if self.past is NO_PAST:
            return self.diary
        return replace(self.diary, visits=self.past.visits.vstack(self.recent))

    def whole(self) -> Diary:
        """Put the diary together again."""
        diary, past = self.with_all_visits, self.past
        if not len(past.stays):
            return diary
        user, tail = next(read_tails(diary.tails))
        tail = _recounted(tail, past.fixes_until_s, len(past.stays))._replace(
            stays=chained(past.stays, tail.stays),
            trips=Trace._make(map(np.concatenate, zip(past.trips, tail.trips, strict=True))),
        )
        return replace(diary, tails=tails_frame({user: tail}))

    def can_take(self, history: History) -> bool:
        """Tell whether the excerpt will do for adding this history, whose shards are loaded."""
        past = self.past
        if past is NO_PAST or self.recent.height > 2 * RECENT_VISITS:
            return False
        if history.visits.height:
            new_s, held_s = starts_s(history.visits), starts_s(self.diary.visits)
            every_s = np.append(past.start_s, held_s[past.stand_ins :])
            if new_s.min() <= past.until_s or any(
                misdated(new_s, known_s).any() for known_s in (held_s, every_s)
            ):
                return False
        times_s = (shard()["time"].to_physical().to_numpy() / 1e6 for shard in history.shards)
        return all((time_s > past.fixes_until_s).all() for time_s in times_s)

    def is_intact_in(self, extended: Diary) -> bool:
        """Tell whether extending the excerpt has left alone all that borders on the past."""
        border, tails = self.past.stand_ins + 1, (self.diary.tails, extended.tails)
        return extended.visits[:border].equals(self.diary.visits[:border]) and (
            tails[0] is tails[1] or len({_until(one, self.past.until_s) for one in tails}) == 1
        )

    @classmethod
    def of(cls, diary: Diary) -> Self:
        """Cut one person's diary, if it is long."""
        cut = diary.visits.height - RECENT_VISITS
        if cut < RECENT_VISITS:
            return cls(diary)
        start_s, before = starts_s(diary.visits), diary.visits[:cut]
        stand_ins, end_s = _stand_ins(before), before.select(seconds("end").max()).item()
        until_s = float(np.fmax(start_s[cut], end_s)) + SEAM.total_seconds()
        past = Past(before, start_s[:cut], stand_ins.height, until_s)
        diary = replace(diary, visits=pl.concat([stand_ins, diary.visits[cut:]], rechunk=True))
        for user, tail in read_tails(diary.tails):
            page = max(len(tail.pages) - _PAGES, 0)
            # A new stay is located by those before it, and a recent visit may be known as a stay.
            locating = unpacked(tail.pages[page]).start.stay_count - RECENT_STAYS
            early = min(locating, int(np.searchsorted(tail.stays.start_s, start_s[cut])) - 1)
            if early > 0:
                is_early = tail.trips.time_s < tail.stays.start_s[early]
                stays, trips = as_stays(tail.stays[:early]), tail.trips.take(is_early)
                past = replace(
                    past, fixes_until_s=tail.page_after_s[page], stays=stays, trips=trips
                )
                tail = _recounted(tail, past.fixes_until_s, -early)._replace(
                    stays=as_stays(tail.stays[early:]), trips=tail.trips.take(~is_early)
                )
                diary = replace(diary, tails=tails_frame({user: tail}))
        return cls(diary, past)


def _until(tails: pl.DataFrame, until_s: float) -> bytes:
    """Return, for comparing, the stays and the trips' points of a tail that began by some time."""
    tail = next((tail for _, tail in read_tails(tails)), Tail())
    parts = (
        tail.stays[tail.stays.start_s <= until_s],
        *tail.trips.take(tail.trips.time_s <= until_s),
    )
    return b"".join(part.tobytes() for part in parts)


def _stand_ins(visits: pl.DataFrame) -> pl.DataFrame:
    """Return the first visit of each kind to each place that is personal or that of a stay."""
    has_end, has_spot = pl.col("end").is_not_null(), pl.col("lat").is_not_null()
    matched = visits.filter(is_personal() | (has_end & has_spot))
    return matched.filter(pl.struct("place", has_end, has_spot).is_first_distinct())


def _recounted(tail: Tail, from_s: float, stays: int) -> Tail:
    """Add to the number of earlier stays in each page that begins at this time or later."""
    pages = tail.pages.to_list()
    for number in np.flatnonzero(tail.page_after_s >= from_s):
        start, fixes = unpacked(pages[number])
        pages[number] = packed(Page(start._replace(stay_count=start.stay_count + stays), fixes))
    return tail._replace(pages=pl.Series(pages, dtype=pl.Binary))
