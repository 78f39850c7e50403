"""Reads history from anywhere: from all that the readers take, and from models."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wherenext import readers
from wherenext.prediction import storage
from wherenext.tables import History

if TYPE_CHECKING:
    from wherenext.prediction.predictor import Predictor


@functools.wraps(readers.read)
def read(source: Any, **options: Any) -> History:
    if isinstance(source, Sequence) and not isinstance(source, str):
        return readers.read([_history_in(one) for one in source], **options)
    return readers.read(_history_in(source), **options)


def predictor_in(source: Any) -> "Predictor | None":
    """Return the predictor that a source is, or that is in the file that it names."""
    is_path = isinstance(source, str | os.PathLike)
    is_model_file = is_path and Path(source).is_file() and storage.is_model(source)
    if not is_model_file and not hasattr(type(source), "refit"):
        return None  # without importing the predictor, which reading files does not need
    from wherenext.prediction.predictor import Predictor

    return Predictor.load(source) if is_model_file else source


def _history_in(source: Any) -> Any:
    predictor = predictor_in(source)
    return source if predictor is None else predictor.history
