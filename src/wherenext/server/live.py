"""A predictor kept in step with its file and journal, which other processes may write too."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from wherenext import places
from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.prediction import editing, journal, storage
from wherenext.prediction.journal import Bookmark, Journal, as_history
from wherenext.prediction.predictor import Predictor
from wherenext.server.activity import Activity

#: Up to so many visits, work on the whole model is so quick that it is worth waiting for.
SMALL_VISITS = 20_000


class LiveModel:
    """Any thread may ask the predictor, and `is_current`. One at a time may do anything else.

    Attributes:
        predictor: It takes posts, and is swapped for another on any other change.
        is_outdated: The file has been refitted or folded by another process, and is yet to be read.
        unfolded: How many events the journal holds.
    """

    predictor: Predictor

    def __init__(self, path: PathLike, model: type[Model] | None = None) -> None:
        self.path, self._model = Path(path).resolve(), model
        self.activity, self._watching = Activity(), threading.Lock()
        self.predictor = warmed(self.load())
        # A connection of its own spares `is_current` from waiting for the other's disk writes.
        self._journal, self._watched = Journal(self.path), Journal(self.path)
        self.is_outdated, self.unfolded = False, len(self._journal)
        self._is_sound, self._is_sole_writer = True, False
        self._rehearse()

    @property
    def is_small(self) -> bool:
        return self.predictor.visit_count <= SMALL_VISITS

    def is_current(self) -> bool:
        """Tell, in microseconds, whether the predictor holds all that is on disk."""
        if self._is_sole_writer or not self._is_sound:
            return self._is_sound
        with self._watching:
            return not self._watched.events(self._bookmark.last_event) and self.has_current_tokens()

    def has_current_tokens(self) -> bool:
        """Tell whether the predictor has the model file's tokens."""
        return self._is_sound and (
            self._is_sole_writer or storage.revision(self.path) == self._bookmark.revision
        )

    def catch_up(self) -> None:
        """Take in what other processes have written."""
        with self._all_or_nothing():
            if not (self._is_sound and self._take_in_events()):
                self._is_sound = False
                self.close()
                with self._watching:
                    self._journal, self._watched = Journal(self.path), Journal(self.path)
                self._serve(warmed(self.load()))
                self._is_sound = True
            self.unfolded = len(self._journal)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the model's lock, or raise `filelock.Timeout` while somebody else does."""
        with storage.lock(self.path).acquire(blocking=False):
            self.catch_up()
            self._is_sole_writer = True
            try:
                yield
            finally:
                self._is_sole_writer = False

    def record(self, rows: pl.DataFrame) -> dict[str, int]:
        """Put fixes, visits or names on disk, within `writing`. Return what was dropped."""
        history = as_history(rows)
        self.predictor.ledger.check(history)  # a refusal changes nothing, so needs no reload
        with self._all_or_nothing():
            # Applied first, so that the journal holds only events that are known to apply.
            dropped = self.predictor.update(history)
            self._bookmark.last_event = self._journal.append(self._bookmark.edition, rows)
        self.unfolded += 1
        if "time" in rows.columns:
            self.activity.note_fixes(rows)
        return dropped

    def load(self) -> Predictor:
        """Read the model. Like `readied`, this changes nothing here, so any thread may."""
        return Predictor.load(self.path, self._model)

    def readied(self, successor: Predictor) -> Predictor:
        """Warm a predictor, and take in the latest posts, so that few are left for `swap`."""
        events = journal.pending(self.path, warmed(successor).bookmarks[self.path].last_event)
        editing.catch_up(successor, self.path, events)
        return successor

    def copy(self) -> Predictor | None:
        """Return a copy of the predictor, or None if the file has newer weights."""
        return None if self.is_outdated else self.predictor.copy()

    def swap(self, successor: Predictor) -> bool:
        """Serve another predictor, unless the file has been written since it was read."""
        events = self._journal.events(successor.bookmarks[self.path].last_event)
        if is_current := editing.catch_up(successor, self.path, events):
            self._serve(successor)
        return is_current

    def commit(self, draft: editing.Draft, successor: Predictor | None) -> bool:
        """Write a draft, within `writing`, unless the file has been written since it was begun.

        Without a successor to serve, it must be a fold of the present predictor.
        """
        with self._all_or_nothing():
            if not draft.commit():
                return False
            self.unfolded = len(self._journal)
            self._is_sound = (
                self.swap(successor)
                if successor
                else editing.follow_upkeep(self.predictor, self.path)
            )
        return True

    def has_posted(self, user: str, after: int) -> bool:
        """Tell whether any event after some number is about this person."""
        return any(user in event.table["user"] for event in self._journal.events(after))

    def close(self) -> None:
        with self._watching:
            self._journal.close()
            self._watched.close()

    @property
    def _bookmark(self) -> Bookmark:
        return self.predictor.bookmarks[self.path]

    def _take_in_events(self) -> bool:
        """Return False if the model must be read again first."""
        while not editing.catch_up(
            self.predictor, self.path, self._journal.events(self._bookmark.last_event)
        ):
            if self.is_small or not editing.follow_upkeep(self.predictor, self.path):
                return False
            self.is_outdated = True
        return True

    def _serve(self, successor: Predictor) -> None:
        then, now = self.predictor.provenance, successor.provenance
        self.predictor, self.is_outdated = successor, False
        if (then.fit, then.forgotten) != (now.fit, now.forgotten):
            holders = successor.tokens.users
            self.activity.keep_only(lambda user: user in holders or any(successor.presence(user)))

    def _rehearse(self) -> None:
        """Load the kernels that a first post or page would wait for. Nothing of it is kept."""
        diary, noon = places.Diary.empty(), datetime(2020, 1, 1, 12, tzinfo=UTC)
        for hours in ([0, 0.2], [9, 9.2], [4, 4.2]):  # some are late
            times = [noon + timedelta(hours=hour) for hour in hours]
            fixes = pl.DataFrame({"user": "", "time": times, "lat": 1 + hours[0] / 100, "lon": 1.0})
            diary = places.extend(diary, as_history(fixes), self.predictor.settings)
        asked = self.predictor
        if not asked.visit_count:
            asked = asked.copy()
            asked.update(as_history(diary.visits))
            warmed(asked)
        for user in asked.diary.visits["user"][:1]:
            with suppress(InputError):  # check-ins, or a model that does not say when
                asked.whereabouts(user, hours=1)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """If the block fails, have the predictor read from disk again before its next use."""
        try:
            yield
        except BaseException:
            self._is_sound = False
            raise


def warmed(predictor: Predictor) -> Predictor:
    """Make the index, once and for all, and load the kernels that an answer would wait for."""
    predictor.ledger.pin()
    for user in predictor.diary.visits["user"][:1]:
        predictor.answer(user, explain=True)
    return predictor
