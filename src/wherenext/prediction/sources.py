"""Reads history from anywhere: from all that the readers take, and from models."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wherenext import readers
from wherenext.errors import InputError
from wherenext.prediction import storage
from wherenext.tables import History

if TYPE_CHECKING:
    from wherenext.places import PlaceSettings
    from wherenext.prediction.predictor import Predictor


@functools.wraps(readers.read)
def read(source: Any, **options: Any) -> History:
    if isinstance(source, Sequence) and not isinstance(source, str):
        return readers.read([_history_in(one) for one in source], **options)
    return readers.read(_history_in(source), **options)


def predictor_in(source: Any) -> "Predictor | None":
    """Return the predictor that a source is, or that is in the one file that it names."""
    if isinstance(source, list | tuple) and len(source) == 1:
        return predictor_in(source[0])
    is_path = isinstance(source, str | os.PathLike)
    is_model_file = is_path and Path(source).is_file() and storage.is_model(source)
    if not is_model_file and not hasattr(type(source), "refit"):
        return None  # without importing the predictor, which reading files does not need
    from wherenext.prediction.predictor import Predictor

    return Predictor.load(source) if is_model_file else source


def place_settings(asked: "PlaceSettings | None", held: "Predictor | None") -> "PlaceSettings":
    """Return the settings to work with. A model's stays are found already, so it keeps its own."""
    from wherenext.places import PlaceSettings

    if held is not None and asked not in (None, held.settings):
        raise InputError(
            "A model keeps the place settings it was fitted with. Leave out `method=`, "
            "`radius_m=` and `min_stay=`, or give the history itself."
        )
    return asked or (PlaceSettings() if held is None else held.settings)


def _history_in(source: Any) -> Any:
    predictor = predictor_in(source)
    return source if predictor is None else predictor.history
