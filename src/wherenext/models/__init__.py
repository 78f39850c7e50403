"""The models, one to a file, and their names."""

import copy
import importlib
import re

from wherenext.errors import InputError
from wherenext.models.base import Model

DEFAULT = "ranker"

#: The module and class of each built-in model. Only those in use are imported.
BUILT_IN = {
    "ranker": "ranker:Ranker",
    "adaboost-markov": "adaboost_markov:AdaboostMarkov",
    "mdc-mcm": "mdc_mcm:MdcMcm",
    "markov-N": "markov:Markov",
    "equal-markov": "markov:EqualMarkov",
    "most-frequent": "baselines:MostFrequent",
    "repeat-last": "baselines:RepeatLast",
    "sti": "sti:Sti",
    "usg": "usg:Usg",
    "fmc": "fmc:Fmc",
    "amc": "amc:Amc",
    "lore": "lore:Lore",
}


def built_in(name: str) -> type[Model]:
    module, _, attribute = BUILT_IN[name].partition(":")
    found: type[Model] = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
    return found


def create(model: str | Model) -> Model:
    """Return a fresh model from its name, or a copy of one, so that fitting leaves it alone."""
    if isinstance(model, Model):
        return copy.deepcopy(model)
    if order := re.fullmatch(r"markov-(\d+)", model):
        return built_in("markov-N")(order=int(order[1]))  # type: ignore[call-arg]
    if model not in BUILT_IN or model == "markov-N":
        names = ", ".join(BUILT_IN).replace("markov-N", "markov-1, markov-2, ...")
        raise InputError(f"Unknown model {model!r}. Choose from {names}.")
    return built_in(model)()
