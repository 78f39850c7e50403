"""A predictor kept in step with its file and journal, which other processes may write too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from wherenext import places
from wherenext.errors import InputError, UnknownUserError
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.prediction import editing, storage
from wherenext.prediction.journal import Bookmark, Journal, as_history
from wherenext.prediction.predictor import Predictor
from wherenext.server.activity import Activity

#: Every load replays the journal, so it is folded before it grows longer than this.
MAX_EVENTS = 1000


class LiveModel:
    """Use it from one thread at a time.

    Make each change within `writing`.
    """

    predictor: Predictor
    journal: Journal

    def __init__(self, path: PathLike, model: type[Model] | None = None) -> None:
        self.path, self._model = Path(path).resolve(), model
        self.activity = Activity()
        self._load()
        self._rehearse()

    def is_current(self) -> bool:
        """Tell, in microseconds, whether the predictor holds exactly what is on disk."""
        return (
            self._is_sound
            and not self.journal.events(self._bookmark.last_event)
            and self.has_current_tokens()
        )

    def has_current_tokens(self) -> bool:
        """Tell whether the predictor has the model file's tokens. Any thread may ask."""
        return self._is_sound and storage.revision(self.path) == self._bookmark.revision

    def catch_up(self) -> None:
        """Take in what other processes have written."""
        if self._is_sound:
            with self._all_or_nothing():
                events = self.journal.events(self._bookmark.last_event)
                if editing.catch_up(self.predictor, self.path, events):
                    return
        self.journal.close()
        forgotten = self._forgotten
        self._load()
        if self._forgotten != forgotten:
            holders = self.predictor.tokens.users
            self.activity.keep_only(
                lambda user: user in holders or any(self.predictor.presence(user))
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the model's lock, or raise `filelock.Timeout` while somebody else does."""
        with storage.lock(self.path).acquire(blocking=False):
            self.catch_up()
            yield

    def record(self, rows: pl.DataFrame) -> dict[str, int]:
        """Put fixes, visits or names on disk, and return how many were dropped for each reason."""
        with self._all_or_nothing():
            if len(self.journal) >= MAX_EVENTS:
                self._save()
            # Applied first, so that the journal holds only events that are known to apply.
            dropped = self.predictor.update(as_history(rows))
            self._bookmark.last_event = self.journal.append(self._bookmark.edition, rows)
        if "time" in rows.columns:
            self.activity.note_fixes(rows)
        return dropped

    def edit(self, edit: Callable[[Predictor], None]) -> None:
        """Make a change that no event can hold, and save it."""
        with self._all_or_nothing():
            edit(self.predictor)
            self._save()

    def forget(self, user: str) -> None:
        """Remove a person from the model file and the journal."""
        self.activity.forget(user)
        try:
            self.edit(lambda predictor: predictor.forget(user))
        except UnknownUserError:
            self._is_sound = True  # nothing was changed
            self.fold()  # fixes that cleaning dropped are in the journal alone
            raise

    def fold(self) -> None:
        """Move the journal's events into the model file."""
        if len(self.journal):
            self._save()

    @property
    def _bookmark(self) -> Bookmark:
        return self.predictor.bookmarks[self.path]

    @property
    def _forgotten(self) -> tuple[str, int]:
        """What changes when anybody is forgotten, or the model is replaced."""
        return self.predictor.provenance.fit, self.predictor.provenance.forgotten

    def _load(self) -> None:
        self._is_sound = False
        self.predictor = Predictor.load(self.path, self._model)
        self.journal = Journal(self.path)
        self._warm()
        self._is_sound = True

    def _save(self) -> None:
        self.predictor.save(self.path)
        self._warm()

    def _warm(self) -> None:
        """Build the indexes and load the kernels that the next answer would wait for."""
        for user in self.predictor.users[:1]:
            self.predictor.answer(user, explain=True)

    def _rehearse(self) -> None:
        """Load the kernels that a first post or page would wait for. Nothing of it is kept."""
        diary, noon = places.Diary.empty(), datetime(2020, 1, 1, 12, tzinfo=UTC)
        for hours in ([0, 0.2], [9, 9.2], [4, 4.2]):  # some are late
            times = [noon + timedelta(hours=hour) for hour in hours]
            fixes = pl.DataFrame({"user": "", "time": times, "lat": 1 + hours[0] / 100, "lon": 1.0})
            diary = places.extend(diary, as_history(fixes), self.predictor.settings)
        asked = self.predictor
        if not asked.visit_count:
            asked = Predictor.load(self.path, self._model)
            asked.update(as_history(diary.visits))
            asked.answer("", explain=True)
        for user in asked.users[:1]:
            with suppress(InputError):  # check-ins, or a model that does not say when
                asked.whereabouts(user, hours=1)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """If the block fails, have the predictor read from disk again before its next use."""
        self._is_sound = False
        yield
        self._is_sound = True
