"""Stores which model a file holds, and makes sure that the same one comes back."""

import dataclasses
import functools
import inspect
import json
import pickle
from typing import Any

import numpy as np

from wherenext.errors import InputError, ModelFileError
from wherenext.files import PathLike
from wherenext.models import registry
from wherenext.models.base import Model

_CURE = (
    "Make the class a dataclass whose fields are its settings, as JSON can hold them, and keep "
    "what it learns in `self.weights`, as NumPy arrays."
)


def identify(model: Model) -> dict[str, Any]:
    """Return a model's entries in the manifest, or refuse one that they would not bring back."""
    kind = type(model)
    try:
        settings = json.loads(json.dumps(settings_of(model), default=lambda one: one.item()))
        restored = vars(kind(**settings))
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"Cannot save the settings of {kind.__name__}. {_CURE}") from error
    lost = [
        name
        for name, value in vars(model).items()
        if name != "weights"
        and not isinstance(getattr(kind, name, None), functools.cached_property)
        and not (name in restored and _is_same(value, restored[name]))
    ]
    lost += [f"weights[{name!r}]" for name, one in model.weights.items() if not _is_array(one)]
    if lost:
        raise InputError(f"Saving {kind.__name__} would lose its {', '.join(lost)}. {_CURE}")
    return {
        "model": model.name,
        "model_class": kind.__name__,
        "model_is_built_in": registry.is_built_in(kind),
        "model_settings": settings,
    }


def restore(manifest: dict[str, Any], path: PathLike, given: type[Model] | None) -> Model:
    """Return the model that `identify` described, without its weights."""
    name, is_built_in = manifest["model_class"], manifest["model_is_built_in"]
    if given is None and not is_built_in:
        raise ModelFileError(
            f"{path} holds a {name}, which is not built in. "
            f"Load it in Python with wherenext.load(path, model={name})."
        )
    if given is None and name not in registry.BY_CLASS:
        raise ModelFileError(f"{path} holds a {name}, which is unknown here. Upgrade wherenext.")
    kind = given or registry.built_in(registry.BY_CLASS[name])
    if (kind.__name__, registry.is_built_in(kind)) != (name, is_built_in):
        held = f"the built-in {name}" if is_built_in else f"a {name} of your own"
        raise ModelFileError(f"{path} holds {held}, not a {kind.__module__}.{kind.__name__}.")
    try:
        return kind(**manifest["model_settings"])
    except TypeError as error:
        raise ModelFileError(f"{name} does not take the settings in {path}: {error}.") from error


def settings_of(settings: Any) -> dict[str, Any]:
    """Return the arguments that a dataclass was made with."""
    fields = dataclasses.fields(settings)
    return {field.name: getattr(settings, field.name) for field in fields if field.init}


def _is_array(value: Any) -> bool:
    return not np.asarray(value).dtype.hasobject


def _is_same(one: Any, other: Any) -> bool:
    """Compare any two values, by their pickles if need be. JSON makes a list of a tuple."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if np.isscalar(one) and np.isscalar(other) and one == other:
        return True
    try:
        return one is other or pickle.dumps(one) == pickle.dumps(other)
    except (pickle.PicklingError, TypeError, AttributeError):
        return inspect.isfunction(one) and one.__code__ is getattr(other, "__code__", None)
