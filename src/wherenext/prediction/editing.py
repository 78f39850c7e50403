"""Changes a model file without losing anybody else's change."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    for history in bookmark.advance(one for one in events if one.number > bookmark.last_event):
        predictor.update(history)
    return True


def refit(path: PathLike, model: type[Model] | None = None) -> Predictor:
    """Refit a model file. Others go on writing it during the long work, and lose nothing."""
    while True:
        refitted = Predictor.load(path, model)
        refitted.refit()
        with editing(path, model) as latest:
            # Weights that were learned from somebody who has since been forgotten are no use.
            then, now = refitted.provenance, latest.provenance
            if (then.fit, then.forgotten) == (now.fit, now.forgotten):
                latest.learn_from(refitted)
                return latest
