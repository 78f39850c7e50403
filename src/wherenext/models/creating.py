"""Makes a model from its name and settings, as the command line writes them."""

import copy
import json
import re
from typing import Any

from wherenext.errors import InputError
from wherenext.models.base import Model
from wherenext.models.registry import BUILT_IN, built_in


def split_names(text: str) -> list[str]:
    """Split a list of models at the commas that are not inside a setting's brackets."""
    return [name.strip() for name in _split(text, ",") if name.strip()]


def create(model: str | Model) -> Model:
    """Return a fresh model from its name, or a copy of one, so that fitting leaves it alone.

    A name may carry settings with JSON values: `adaboost-markov:max_order=2`.
    """
    if isinstance(model, Model):
        return copy.deepcopy(model)
    if not isinstance(model, str):
        raise InputError(f'Give a model as its name or an instance, like "ranker", not {model!r}.')
    name, *pairs = _split(model, ":")
    if order := re.fullmatch(r"markov-(\d+)", name):
        name, pairs = "markov-N", [f"order={int(order[1])}", *pairs]
    elif name not in BUILT_IN or name == "markov-N":
        names = ", ".join(BUILT_IN).replace("markov-N", "markov-1, markov-2, ...")
        raise InputError(f"Unknown model {name!r}. Choose from {names}.")
    kind = built_in(name)
    try:
        created = kind(**_settings(pairs, vars(kind())))
        created.needs  # noqa: B018 (checks the settings)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"Cannot read the settings in {model!r}. Write NAME:SETTING=VALUE, each setting once, "
            f"for {kind()!r}."
        ) from error
    return created


def _split(text: str, separator: str) -> list[str]:
    return re.split(rf"{separator}(?![^\[{{]*[\]}}])", text)


def _settings(pairs: list[str], defaults: dict[str, Any]) -> dict[str, Any]:
    settings = {key: json.loads(value) for key, value in (pair.split("=", 1) for pair in pairs)}
    if len(settings) < len(pairs):
        raise ValueError("a setting is given twice")
    for key, value in settings.items():
        if isinstance(defaults[key], int | dict) and type(value) is not type(defaults[key]):
            raise TypeError(f"{key} takes another type")
    return settings
