"""Changes a model file without losing anybody else's change."""

from collections.abc import Iterator
from contextlib import contextmanager

from wherenext.files import PathLike
from wherenext.prediction import storage
from wherenext.prediction.predictor import Predictor


@contextmanager
def editing(path: PathLike) -> Iterator[Predictor]:
    """Load a model, and save it when the block succeeds. Other writers wait meanwhile."""
    with storage.lock(path):
        predictor = Predictor.load(path)
        yield predictor
        predictor.save(path)
