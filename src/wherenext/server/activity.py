"""What each person's devices have posted since the server started. It is never written down."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

_MOST_DEVICES = 20


@dataclass
class Posted:
    last_fixes: dict[str | None, datetime] = field(default_factory=dict)  # by device
    dropped: Counter[str] = field(default_factory=Counter)


class Activity:
    def __init__(self) -> None:
        self.since = datetime.now(UTC)
        self._people: defaultdict[str, Posted] = defaultdict(Posted)

    def of(self, user: str) -> Posted:
        """Return a copy, which a post that is under way leaves alone."""
        posted = self._people.get(user, Posted())
        return Posted(posted.last_fixes.copy(), posted.dropped.copy())

    def note_fixes(self, fixes: pl.DataFrame) -> None:
        devices = fixes["device"] if "device" in fixes.columns else [None] * fixes.height
        for user, device, time in zip(fixes["user"], devices, fixes["time"], strict=True):
            last = self._people[user].last_fixes
            last[device] = max(time, last.get(device, time))
            if len(last) > _MOST_DEVICES:
                del last[min(last, key=last.__getitem__)]

    def note_dropped(self, user: str, dropped: Mapping[str, int]) -> None:
        if dropped:
            self._people[user].dropped.update(dropped)

    def forget(self, user: str) -> None:
        self._people.pop(user, None)

    def keep_only(self, is_known: Callable[[str], bool]) -> None:
        for user in [user for user in list(self._people) if not is_known(user)]:
            self.forget(user)
