"""What goes where in a model file."""

import dataclasses
from datetime import timedelta
from typing import Any

import polars as pl

from wherenext import models
from wherenext.errors import ModelFileError
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.places import Diary, PlaceSettings
from wherenext.prediction import storage
from wherenext.prediction.ledger import Ledger
from wherenext.signals.world import Context
from wherenext.vocabulary import Vocabulary


def pack(
    model: Model, ledger: Ledger, places: PlaceSettings, clock: dict[str, Any], edition: str
) -> storage.Contents:
    """Lay out the parts of a predictor."""
    diary, context = ledger.diary, ledger.context
    settings = {
        "edition": edition,
        "model": model.name,
        "model_class": type(model).__name__,
        "model_settings": _settings_of(model),
        "places": _settings_of(places) | {"min_stay": places.min_stay.total_seconds()},
        "country": context.country,
    }
    tables = vars(diary) | {
        "friends": context.friends,
        "weather": context.weather,
        "names": ledger.names,
        "user_ids": pl.DataFrame({"id": context.users.ids}, {"id": pl.String}),
        "place_ids": pl.DataFrame({"id": context.places.ids}, {"id": pl.String}),
    }
    arrays = {"community": context.community}
    arrays |= {f"model/{name}": array for name, array in model.weights.items()}
    arrays |= {f"timing/{name}": array for name, array in clock.items()}
    return storage.Contents(settings, tables, arrays)


def unpack(
    contents: storage.Contents, path: PathLike, model: type[Model] | None
) -> tuple[Model, Ledger, PlaceSettings, dict[str, Any]]:
    """Return the parts that `pack` was given. `model` is the class of one that is not built in."""
    settings, tables, arrays = contents

    def weights(prefix: str) -> dict[str, Any]:
        named = ((name.partition("/"), array) for name, array in arrays.items())
        return {name: array for (owner, _, name), array in named if owner == prefix}

    try:
        fitted = (model or _built_in(path, settings))(**settings["model_settings"])
        fitted.weights = weights("model")
        stay = timedelta(seconds=settings["places"]["min_stay"])
        places = PlaceSettings(**settings["places"] | {"min_stay": stay})
        users, spots = (
            Vocabulary(tables[ids]["id"].to_list()) for ids in ("user_ids", "place_ids")
        )
        context = Context(
            tables["friends"],
            tables["weather"],
            settings["country"],
            users,
            spots,
            arrays["community"],
        )
        diary = Diary(**{part.name: tables[part.name] for part in dataclasses.fields(Diary)})
        ledger = Ledger(diary, context, fitted.needs, tables["names"])
    except (KeyError, TypeError) as error:
        raise storage.damaged(path) from error
    return fitted, ledger, places, weights("timing")


def _settings_of(settings: Any) -> dict[str, Any]:
    fields = dataclasses.fields(settings)
    return {field.name: getattr(settings, field.name) for field in fields if field.init}


def _built_in(path: PathLike, settings: dict[str, Any]) -> type[Model]:
    for name, location in models.BUILT_IN.items():
        if location.endswith(f":{settings['model_class']}"):
            return models.built_in(name)
    raise ModelFileError(
        f"{path} holds a {settings['model_class']}, which is not built in. "
        "Load it in Python with wherenext.load(path, model=ThatClass)."
    )
