"""The commands that write a model file: fit, refit, update and forget."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wherenext as wn
from wherenext.cli.display import note
from wherenext.cli.options import (
    ContextOptions,
    Inputs,
    ModelPath,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    check_distinct,
    cluster,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.models.registry import BUILT_IN, DEFAULT

MODEL_HELP = f"One of {', '.join(BUILT_IN)}. Settings follow colons: adaboost-markov:max_order=2."


@with_groups
def fit(
    inputs: Inputs,
    out: Annotated[Path, Option("--out", "-o", help="The model file to write.")],
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    model: Annotated[str, Option(metavar="NAME", help=MODEL_HELP)] = DEFAULT,
    replace: Annotated[
        bool, Option("--replace", help="Discard what an existing model has taken in since its fit.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Find places, fit a model, and save both."""
    from wherenext.models.creating import create
    from wherenext.prediction import storage
    from wherenext.prediction.provenance import check_replaceable

    check_distinct(out, inputs + context.files)
    storage.lock(out)  # refuses a missing folder before the long work
    check_replaceable(out, replace=replace)
    chosen = create(model)
    keywords = context.keywords(reading.timezone)
    with cluster(scheduler):
        source, settings = reading.source(inputs, placing)
        predictor = wn.fit(source, chosen, places=settings, **keywords)
    predictor.save(out, replace=replace)
    _note_fit(predictor, out)


def refit(model: ModelPath, scheduler: Scheduler = None) -> None:
    """Learn places and weights again from all that a model holds. A server may go on running."""
    from wherenext.prediction import editing

    with cluster(scheduler):
        predictor = editing.refit(model)
    _note_fit(predictor, model)


def _note_fit(predictor: "wn.Predictor", path: Path) -> None:
    if fitted := predictor.model.describe():
        note(f"Fitted {'; '.join(f'{name}: {value}' for name, value in fitted.items())}.")
    note(f"Saved {predictor!r} to {path}.")


@with_groups
def update(
    model: ModelPath,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    inputs: Annotated[list[Path] | None, Argument(metavar="INPUT...", help="New history.")] = None,
) -> None:
    """Add new fixes or visits to a model. Its places and weights stay as they are."""
    from wherenext.prediction.editing import editing

    if not inputs and context == ContextOptions():
        raise InputError("Give something to add: history, --friends, --weather or --names.")
    history = reading.read(inputs or [])
    keywords = context.keywords(reading.timezone)
    with editing(model) as predictor:
        if placing.settings(predictor.settings) != predictor.settings:
            raise InputError("A model keeps the place settings it was fitted with. Fit a new one.")
        before = predictor.visits.height
        predictor.inform(**keywords)
        predictor.update(history)
    note(f"Visits added: {predictor.visits.height - before:,}. Saved {predictor!r}.")


def forget(
    model: ModelPath, user: Annotated[str, Argument(metavar="USER", help="The person's id.")]
) -> None:
    """Remove a person's visits, places and friendships from a model."""
    from wherenext.prediction.editing import editing

    with editing(model) as predictor:
        predictor.forget(user)
    note(f"Forgot {user!r}: {predictor!r}.")
