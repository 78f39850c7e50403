"""Changes a model file without losing anybody else's change."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.prediction import journal, storage
from wherenext.prediction.predictor import Predictor


@contextmanager
def editing(path: PathLike, model: type[Model] | None = None) -> Iterator[Predictor]:
    """Load a model, and save it when the block succeeds. Other writers wait meanwhile."""
    lock = storage.lock(path)
    predictor = Predictor.load(path, model)  # replaying a long journal need not keep them waiting
    with lock:
        if not catch_up(predictor, path, journal.pending(path)):
            predictor = Predictor.load(path, model)
        if journal.pending(path):
            # A journal can name somebody whom the model does not know, and `forget` would refuse.
            predictor.save(path)
        yield predictor
        predictor.save(path)


def catch_up(predictor: Predictor, path: PathLike, events: Iterable[journal.Event]) -> bool:
    """Take in the events that are new since a load. Return False if the file was written since."""
    bookmark = predictor.bookmarks[Path(path).resolve()]
    if storage.revision(path) != bookmark.revision:
        return False
    for history in bookmark.advance(events):
        predictor.update(history)
    return True


class Draft:
    """A model file that is prepared while posts go on. They stay in the journal, for it."""

    def __init__(self, predictor: Predictor, path: PathLike, *, is_upkeep: bool) -> None:
        """Lay out a predictor that has read this file. `is_upkeep` says that it holds no news."""
        self._predictor, self._path = predictor, Path(path).resolve()
        read, contents = predictor.bookmarks[self._path], predictor.packed()
        self._revision, self.last_event = read.revision, read.last_event
        follows = journal.Ancestry(read.edition, read.last_event, is_upkeep)
        self._manifest = contents.manifest | {"follows": follows._asdict()}
        self._bytes = storage.zipped(contents._replace(manifest=self._manifest))

    def commit(self) -> bool:
        """Write the file, unless it has been written since. Tell whether it was."""
        with storage.lock(self._path):
            if storage.revision(self._path) != self._revision:
                return False
            storage.write(self._path, self._bytes)
            journal.clear(self._path, self.last_event)
            written = journal.Bookmark.of(storage.revision(self._path), self._manifest)
        written.last_event = self._predictor.bookmarks[self._path].last_event
        self._predictor.bookmarks[self._path] = written
        return True


def follow_upkeep(predictor: Predictor, path: Path) -> bool:
    """Go on with a newer file if it is a mere fold or refit of what is held. Tell whether it is."""
    ours, revision = predictor.bookmarks[path], storage.revision(path)
    theirs = journal.Bookmark.of(revision, storage.read_manifest(path))
    if not (follows := theirs.follows) or not follows.is_upkeep:
        return False
    if follows.edition != ours.edition or follows.last_event > ours.last_event:
        return False
    theirs.last_event, predictor.bookmarks[path] = ours.last_event, theirs
    return True


def refit(path: PathLike, model: type[Model] | None = None) -> Predictor:
    """Refit a model file. Others go on writing it during the long work, and lose nothing."""
    while True:
        refitted = Predictor.load(path, model)
        refitted.refit()
        for guard in (nullcontext(), storage.lock(path)):  # others wait only if they came between
            with guard:
                latest = Predictor.load(path, model)
                # Weights that were learned from somebody who has since been forgotten are no use.
                then, now = refitted.provenance, latest.provenance
                if (then.fit, then.forgotten) != (now.fit, now.forgotten):
                    break
                latest.learn_from(refitted)
                if Draft(latest, path, is_upkeep=True).commit():
                    return latest
