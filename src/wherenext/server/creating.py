"""Makes the model that a service with no history starts from."""

from pathlib import Path

import numpy as np

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.models.base import MODES
from wherenext.models.ranker import Ranker
from wherenext.places import Diary, PlaceSettings
from wherenext.prediction import journal, storage
from wherenext.prediction.learning import learn
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.predictor import Predictor
from wherenext.prediction.provenance import Provenance
from wherenext.signals.world import Context
from wherenext.tables import NAMES


def create_empty(path: PathLike) -> None:
    """Write a ranker that holds nobody and has its prior weights, unless the file exists."""
    with storage.lock(path):
        if Path(path).exists():
            return
        if journal.pending(path):
            raise InputError(
                f"{path} is missing, but its journal holds posts. Put the model back, or delete "
                f"{journal.path_of(path)}."
            )
        model, diary = Ranker(), Diary.empty()
        fitted, world = learn(model, MODES, diary, Context(), np.zeros(0, np.bool_))
        ledger = Ledger(diary, world.context, model.needs, NAMES.to_frame(), world)
        Predictor(fitted, ledger, PlaceSettings(), Provenance()).save(path)
