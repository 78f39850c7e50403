"""Makes a model from its name and settings, as the command line writes them."""

import copy
import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wherenext.errors import InputError
from wherenext.models.base import Model
from wherenext.models.registry import BUILT_IN, built_in, is_built_in

_TYPES = {bool: "true or false", int: "a whole number", dict: "names with values"}


def split_names(text: str) -> list[str]:
    """Split a list of models at the commas that are not inside a setting's brackets."""
    return [name.strip() for name in _split(text, ",") if name.strip()]


def create(model: str | Model) -> Model:
    """Return a fresh model from its name, or a copy of one, so that fitting leaves it alone.

    A name may carry settings with JSON values: `adaboost-markov:max_order=2`.
    """
    if isinstance(model, Model):
        if is_built_in(type(model)):
            _check_types(vars(model), type(model))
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
        created = kind(**_settings(pairs, kind))
        created.needs  # noqa: B018 (checks the settings)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"Cannot read the settings in {model!r}. Write NAME:SETTING=VALUE, each setting once, "
            f"for {kind()!r}."
        ) from error
    return created


def labels(models: Sequence[Model]) -> list[str]:
    """Call models by name, and those that share one by the settings that tell them apart too."""
    found: list[str] = []
    for model in models:
        alike = [_spelled(other) for other in models if other.name == model.name]
        own = [pair for pair in _spelled(model) if not all(pair in other for other in alike)]
        label = spelling = ":".join([model.name, *own])
        copies = 1
        while label in found:
            copies += 1
            label = f"{spelling} #{copies}"
        found.append(label)
    return found


def _spelled(model: Model) -> list[str]:
    """Write each setting as `create` reads it."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)

    spell = json.JSONEncoder(separators=(",", ":"), skipkeys=True, default=plain).encode
    names = (field.name for field in dataclasses.fields(model) if field.init)
    return [f"{name}={spell(getattr(model, name))}" for name in names]


def _split(text: str, separator: str) -> list[str]:
    return re.split(rf"{separator}(?![^\[{{]*[\]}}])", text)


def _settings(pairs: list[str], kind: type[Model]) -> dict[str, Any]:
    settings = {key: json.loads(value) for key, value in (pair.split("=", 1) for pair in pairs)}
    if len(settings) < len(pairs):
        raise ValueError("a setting is given twice")
    _check_types(settings, kind)
    return settings


def _check_types(settings: dict[str, Any], kind: type[Model]) -> None:
    """Refuse such values as "no" for a switch, which would count as true."""
    for name, default in vars(kind()).items():
        value = settings.get(name, default)
        plain = value.item() if isinstance(value, np.generic) else value
        if type(default) in _TYPES and type(plain) is not type(default):
            takes = _TYPES[type(default)]
            raise InputError(f"The setting {name} of {kind.__name__} takes {takes}, not {value!r}.")
