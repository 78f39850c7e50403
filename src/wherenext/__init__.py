"""Next-location prediction from GPS traces or check-ins.

    import wherenext as wn

    predictor = wn.fit(wn.read("Timeline.json"))
    predictor.predict(top=3)

Names are imported on first use, so that importing the package loads no numeric library.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wherenext.models import registry as _registry

_MODULES = ("checks", "flow", "places", "plot", "report", "simulate")
_EXPORTS = {
    "api": ["candidates", "evaluate", "find_visits", "fit", "load"],
    "checks": ["check_model"],
    "errors": ["ContractError", "InputError", "ModelFileError", "UnknownUserError"],
    "evaluation.result": ["Evaluation"],
    "evaluation.splits": ["Split"],
    "models.base": ["Model", "Training"],
    "models.baselines": ["MostFrequent", "RecentMarkov", "RepeatLast", "UsualAtHour"],
    "places.adpc": ["ADPC"],
    "places.settings": ["PlaceSettings"],
    "prediction.editing": ["editing"],
    "prediction.predictor": ["Predictor"],
    "prediction.sources": ["read"],
    "signals.needs": ["Batch", "Needs"],
    "tables": ["History"],
    "writers": ["write"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from wherenext.api import candidates as candidates
    from wherenext.api import evaluate as evaluate
    from wherenext.api import find_visits as find_visits
    from wherenext.api import fit as fit
    from wherenext.api import load as load
    from wherenext.checks import check_model as check_model
    from wherenext.errors import ContractError as ContractError
    from wherenext.errors import InputError as InputError
    from wherenext.errors import ModelFileError as ModelFileError
    from wherenext.errors import UnknownUserError as UnknownUserError
    from wherenext.evaluation.result import Evaluation as Evaluation
    from wherenext.evaluation.splits import Split as Split
    from wherenext.models.adaboost_markov import AdaboostMarkov as AdaboostMarkov
    from wherenext.models.base import Model as Model
    from wherenext.models.base import Training as Training
    from wherenext.models.baselines import MostFrequent as MostFrequent
    from wherenext.models.baselines import RecentMarkov as RecentMarkov
    from wherenext.models.baselines import RepeatLast as RepeatLast
    from wherenext.models.baselines import UsualAtHour as UsualAtHour
    from wherenext.models.markov import EqualMarkov as EqualMarkov
    from wherenext.models.markov import Markov as Markov
    from wherenext.models.mdc_mcm import MdcMcm as MdcMcm
    from wherenext.models.ranker import Ranker as Ranker
    from wherenext.models.rivals.amc import Amc as Amc
    from wherenext.models.rivals.fmc import Fmc as Fmc
    from wherenext.models.rivals.lore import Lore as Lore
    from wherenext.models.rivals.sti import Sti as Sti
    from wherenext.models.rivals.usg import Usg as Usg
    from wherenext.places.adpc import ADPC as ADPC
    from wherenext.places.settings import PlaceSettings as PlaceSettings
    from wherenext.prediction.editing import editing as editing
    from wherenext.prediction.predictor import Predictor as Predictor
    from wherenext.prediction.sources import read as read
    from wherenext.signals.needs import Batch as Batch
    from wherenext.signals.needs import Needs as Needs
    from wherenext.tables import History as History
    from wherenext.writers import write as write


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _registry.BY_CLASS:
        return _registry.built_in(_registry.BY_CLASS[name])
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_registry.BY_CLASS, *_MODULES, "__version__"])
