"""What goes where in a model file."""

import dataclasses
from datetime import timedelta
from typing import Any

import polars as pl

from wherenext import ahead, timing
from wherenext.files import PathLike
from wherenext.models.base import Model
from wherenext.places import Diary, PlaceSettings
from wherenext.prediction import migration, restoring, storage
from wherenext.prediction.learning import Fitted
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.provenance import Provenance
from wherenext.signals.world import Context
from wherenext.tables import VISITS, conform
from wherenext.vocabulary import Vocabulary


def pack(
    fitted: Fitted, ledger: Ledger, places: PlaceSettings, provenance: Provenance, edition: str
) -> storage.Contents:
    """Lay out the parts of a predictor."""
    diary, context = ledger.diary, ledger.context
    manifest = {
        "edition": edition,
        "provenance": dataclasses.asdict(provenance),
        **restoring.identify(fitted.model),
        "modes": fitted.modes,
        "places": restoring.settings_of(places) | {"min_stay": places.min_stay.total_seconds()},
        "country": context.country,
        "min_people": context.min_people,
    }
    tables = vars(diary) | {
        "friends": context.friends,
        "weather": context.weather,
        "names": ledger.names,
        "user_ids": pl.DataFrame({"id": context.users.ids}, {"id": pl.String}),
        "place_ids": pl.DataFrame({"id": context.places.ids}, {"id": pl.String}),
    }
    arrays = {"community": context.community}
    arrays |= {f"model/{name}": array for name, array in fitted.model.weights.items()}
    if fitted.timing is not None:
        arrays |= {f"timing/{name}": array for name, array in fitted.timing.stored().items()}
        arrays |= {f"ahead/{name}": array for name, array in fitted.blend.stored().items()}
    return storage.Contents(manifest, tables, arrays)


def unpack(
    contents: storage.Contents, path: PathLike, model: type[Model] | None
) -> tuple[Fitted, Ledger, PlaceSettings, Provenance]:
    """Return the parts that `pack` was given. `model` is the class of one that is not built in."""

    def weights(prefix: str) -> dict[str, Any]:
        named = ((name.partition("/"), array) for name, array in arrays.items())
        return {name: array for (owner, _, name), array in named if owner == prefix}

    try:
        manifest, tables, arrays = migration.current(contents, model)
        restored = restoring.restore(manifest, path, model)
        restored.weights = weights("model")
        waits = timing.Weights.read(weights("timing")) if weights("timing") else None
        fitted = Fitted(
            restored, waits, ahead.Blend.read(weights("ahead")), tuple(manifest["modes"])
        )
        stay = timedelta(seconds=manifest["places"]["min_stay"])
        places = PlaceSettings(**manifest["places"] | {"min_stay": stay})
        users, spots = (
            Vocabulary(tables[ids]["id"].to_list()) for ids in ("user_ids", "place_ids")
        )
        context = Context(
            tables["friends"],
            tables["weather"],
            manifest["country"],
            users,
            spots,
            arrays["community"],
            manifest["min_people"],
        )
        tables["visits"] = conform(tables["visits"], VISITS)  # a file may know fewer roles
        diary = Diary(**{part.name: tables[part.name] for part in dataclasses.fields(Diary)})
        ledger = Ledger(diary, context, restored.needs, tables["names"])
        return fitted, ledger, places, Provenance(**manifest["provenance"])
    except (KeyError, TypeError) as error:
        raise storage.damaged(path) from error
