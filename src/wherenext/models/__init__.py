"""The models, one to a file, and their names."""

import copy
import importlib
import json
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
    "sti": "rivals.sti:Sti",
    "usg": "rivals.usg:Usg",
    "fmc": "rivals.fmc:Fmc",
    "amc": "rivals.amc:Amc",
    "lore": "rivals.lore:Lore",
}


def built_in(name: str) -> type[Model]:
    module, _, attribute = BUILT_IN[name].partition(":")
    found: type[Model] = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
    return found


def split_names(text: str) -> list[str]:
    """Split a list of models at the commas that are not inside a setting's brackets."""
    return [name.strip() for name in re.split(r",(?![^\[]*\])", text) if name.strip()]


def create(model: str | Model) -> Model:
    """Return a fresh model from its name, or a copy of one, so that fitting leaves it alone.

    A name may carry settings with JSON values: `adaboost-markov:max_order=2`.
    """
    if isinstance(model, Model):
        return copy.deepcopy(model)
    name, *pairs = model.split(":")
    if order := re.fullmatch(r"markov-(\d+)", name):
        name, pairs = "markov-N", [f"order={int(order[1])}"]
    elif name not in BUILT_IN or name == "markov-N":
        names = ", ".join(BUILT_IN).replace("markov-N", "markov-1, markov-2, ...")
        raise InputError(f"Unknown model {name!r}. Choose from {names}.")
    kind = built_in(name)
    try:
        settings = {key: json.loads(value) for key, value in (pair.split("=", 1) for pair in pairs)}
        defaults = vars(kind())
        for key, value in settings.items():
            if isinstance(defaults.get(key), int) and not isinstance(value, int):
                raise TypeError(f"{key} takes a whole number")
        created = kind(**settings)
        created.needs  # noqa: B018 (checks the settings)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the settings in {model!r}. Write NAME:SETTING=VALUE, for {kind()!r}."
        ) from error
    return created
