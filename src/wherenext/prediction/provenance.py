"""Where a predictor came from, and so which files it may replace without losing anything."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path

from wherenext.errors import InputError, ModelFileError
from wherenext.files import PathLike
from wherenext.prediction import journal, migration, storage


@dataclass
class Provenance:
    """What a model file says of its own past.

    Attributes:
        fit: A random id, which every descendant of one fit keeps.
        has_changed: Whether it holds anything that came after it was first saved.
        is_copy: Whether it was saved by a predictor that had not read that file.
        forgotten: How many people it has forgotten.
        visits_at_fit: How many visits it held when its weights were last learned.
    """

    fit: str = field(default_factory=lambda: uuid.uuid4().hex)
    has_changed: bool = False
    is_copy: bool = False
    forgotten: int = 0
    visits_at_fit: int | None = None


def check_replaceable(path: PathLike, fit: str | None = None, *, replace: bool = False) -> None:
    """Refuse to write over a file that holds what neither a new fit nor this `fit` would."""
    if not Path(path).exists() or not Path(path).stat().st_size:
        return
    if not storage.is_model(path):
        raise InputError(f"{path} exists and is not a model. Name a new file.")
    if replace:
        return
    try:
        manifest = migration.current_manifest(storage.read_manifest(path))
    except ModelFileError as error:
        raise InputError(
            f"{path} exists and is not a model that this release reads. Name a new file, or "
            "give `replace=True`."
        ) from error
    old = Provenance(**manifest["provenance"])
    is_posted_to = any(map(journal.Bookmark.of(None, manifest).applies, journal.pending(path)))
    if is_posted_to or (old.has_changed and not (old.is_copy and old.fit == fit)):
        raise InputError(
            f"{path} may hold posts, updates, edits or erasures since it was fitted, and replacing "
            "it would undo them. Refit it instead, name a new file, or give `replace=True`."
        )
