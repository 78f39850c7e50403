"""Events that a server has acknowledged and the model file does not hold yet.

Each writing of a model file is an *edition*, with a random id in its manifest, and each event
names the edition that it follows. So replacing the file retires every event in the same atomic
step: none is applied twice, or to a model that was fitted anew. An edition that was prepared
while posts went on says which it follows, and up to which event: the later ones are its own.

Writers hold `storage.lock`. A reader needs no lock if it reads the journal before the model:
whatever it then finds in neither was acknowledged after it began.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from wherenext.errors import ModelFileError
from wherenext.files import PathLike
from wherenext.prediction import storage
from wherenext.tables import VISITS, History, conform

_BUSY_TIMEOUT_S = 30


class Event(NamedTuple):
    number: int
    edition: str
    rows: bytes  # fixes, visits or names, as an Arrow stream

    @property
    def table(self) -> pl.DataFrame:
        rows = pl.read_ipc_stream(self.rows)  # of format 1, their type has fewer roles
        return conform(rows, VISITS) if "role" in rows.columns else rows


class Ancestry(NamedTuple):
    """The edition that another was prepared from, and the last of its events that this holds."""

    edition: str
    last_event: int
    is_upkeep: bool  # nothing was added, edited or erased: it is a fold or a refit


@dataclass
class Bookmark:
    """How much of a model file and its journal a predictor holds."""

    revision: storage.Revision | None
    edition: str
    follows: Ancestry | None = None
    last_event: int = 0

    @classmethod
    def of(cls, revision: storage.Revision | None, manifest: dict[str, Any]) -> "Bookmark":
        """Mark a model file, and none of its journal."""
        follows = Ancestry(**manifest["follows"]) if "follows" in manifest else None
        return cls(revision, manifest.get("edition", ""), follows)

    def applies(self, event: Event) -> bool:
        """Tell whether an event is to be added to this edition."""
        if self.follows and event.edition == self.follows.edition:
            return event.number > self.follows.last_event
        return event.edition == self.edition

    def advance(self, events: Iterable[Event]) -> Iterator[History]:
        """Yield the history in each new event that applies, and move past them all."""
        for event in events:
            if event.number > self.last_event:
                if self.applies(event):
                    yield as_history(event.table)
                self.last_event = event.number

    def is_current(self, model: PathLike) -> bool:
        """Tell whether nobody has written the model or added an event since."""
        has_news = any(map(self.applies, pending(model, self.last_event)))
        return not has_news and storage.revision(model) == self.revision


class Journal:
    """A SQLite file beside a model, readable by its owner only.

    It uses SQLite's rollback journal, because a write-ahead log would keep deleted rows.
    """

    def __init__(self, model: PathLike) -> None:
        self.path = path_of(model)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        try:
            self._database = sqlite3.connect(
                self.path, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._unusable(error) from error
        self._run("PRAGMA synchronous = EXTRA")
        self._run("PRAGMA secure_delete = ON")
        if not self.path.stat().st_size:
            self._run("PRAGMA auto_vacuum = FULL")
        self._run(
            "CREATE TABLE IF NOT EXISTS events "
            "(number INTEGER PRIMARY KEY AUTOINCREMENT, edition TEXT NOT NULL, rows BLOB NOT NULL)"
        )

    def append(self, edition: str, rows: pl.DataFrame) -> int:
        """Put fixes or visits on disk, and return the event's number. None is ever reused."""
        stream = rows.write_ipc_stream(None).getvalue()
        self._run("INSERT INTO events (edition, rows) VALUES (?, ?)", edition, stream)
        return int(self._run("SELECT last_insert_rowid()")[0][0])

    def events(self, after: int = 0) -> list[Event]:
        found = self._run("SELECT * FROM events WHERE number > ? ORDER BY number", after)
        return [Event(*row) for row in found]

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM events")[0][0])

    def clear(self, through: float = math.inf) -> None:
        """Delete the events up to some number, and overwrite their bytes."""
        self._run("DELETE FROM events WHERE number <= ?", through)

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: sqlite3.Error) -> ModelFileError:
        return ModelFileError(
            f"Cannot use the journal {self.path}: {error}. Check the disk and the permissions. If "
            "the file is damaged, move it away: the model then lacks only the events in it."
        )


def path_of(model: PathLike) -> Path:
    target = Path(model).resolve()
    return target.with_name(f"{target.name}.journal")


def pending(model: PathLike, after: int = 0) -> list[Event]:
    """Return the events beside a model, of any edition. This makes no journal."""
    if not path_of(model).exists():
        return []
    with closing(Journal(model)) as journal:
        return journal.events(after)


def clear(model: PathLike, through: float = math.inf) -> None:
    """Erase the events beside a model that it has just taken in."""
    if path_of(model).exists():
        with closing(Journal(model)) as journal:
            journal.clear(through)


def as_history(rows: pl.DataFrame) -> History:
    """Wrap typed fixes, visits or names."""
    if "time" in rows.columns:
        return History(shards=[rows.clone])
    return History(rows) if "start" in rows.columns else History(names=rows)
