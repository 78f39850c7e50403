"""The built-in models. The command, `wherenext.NAME` and the contract tests all read this list.

It imports a model only when that is used, so `--help` loads no numeric library.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wherenext.models.base import Model

DEFAULT = "ranker"

#: The module and class of each built-in model. N stands for its `order`.
BUILT_IN = {
    "ranker": "ranker:Ranker",
    "adaboost-markov": "adaboost_markov:AdaboostMarkov",
    "mdc-mcm": "mdc_mcm:MdcMcm",
    "markov-N": "markov:Markov",
    "equal-markov": "markov:EqualMarkov",
    "recent-markov": "baselines:RecentMarkov",
    "usual-at-hour": "baselines:UsualAtHour",
    "most-frequent": "baselines:MostFrequent",
    "repeat-last": "baselines:RepeatLast",
    "sti": "rivals.sti:Sti",
    "usg": "rivals.usg:Usg",
    "fmc": "rivals.fmc:Fmc",
    "amc": "rivals.amc:Amc",
    "lore": "rivals.lore:Lore",
}


#: The name of each built-in class's model.
BY_CLASS = {location.partition(":")[2]: name for name, location in BUILT_IN.items()}


def built_in(name: str) -> "type[Model]":
    """Import the class of a model."""
    module, _, attribute = BUILT_IN[name].partition(":")
    found: type[Model] = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
    return found


def is_built_in(kind: type) -> bool:
    """Tell a built-in class from any other, even one of the same name."""
    return kind.__name__ in BY_CLASS and built_in(BY_CLASS[kind.__name__]) is kind
