"""The commands that write a model file: fit, update and forget."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import wherenext as wn
from wherenext.cli.display import note
from wherenext.cli.options import (
    Inputs,
    ModelPath,
    Placing,
    Reading,
    Scheduler,
    Surroundings,
    check_distinct,
    cluster,
    with_groups,
)
from wherenext.errors import InputError

MODEL_HELP = (
    "ranker, adaboost-markov, mdc-mcm, markov-N, equal-markov, most-frequent, repeat-last, "
    "sti, usg, fmc, amc or lore. Settings follow colons: adaboost-markov:max_order=2."
)


@with_groups
def fit(
    inputs: Inputs,
    out: Annotated[Path, Option("--out", "-o", help="The model file to write.")],
    reading: Reading,
    placing: Placing,
    surroundings: Surroundings,
    model: Annotated[str, Option(metavar="NAME", help=MODEL_HELP)] = "ranker",
    scheduler: Scheduler = None,
) -> None:
    """Find places, fit a model, and save both."""
    from wherenext.models import create
    from wherenext.prediction import storage

    check_distinct(out, inputs)
    if out.exists() and out.stat().st_size and not storage.is_model(out):
        raise InputError(f"{out} exists and is not a model. Name a new file.")
    storage.lock(out)  # refuses a missing folder before the long work
    chosen, settings = create(model), placing.settings()
    context = surroundings.keywords(reading.timezone)
    with cluster(scheduler):
        predictor = wn.fit(reading.read(inputs), chosen, places=settings, **context)
    predictor.save(out)
    for name, value in predictor.model.describe().items():
        note(f"{name}: {value}")
    note(f"Saved {predictor!r} to {out}.")


@with_groups
def update(
    model: ModelPath, inputs: Inputs, reading: Reading, placing: Placing, surroundings: Surroundings
) -> None:
    """Add new fixes or visits to a model. Its places and weights stay as they are."""
    from wherenext.prediction.editing import editing

    history, context = reading.read(inputs), surroundings.keywords(reading.timezone)
    with editing(model) as predictor:
        if placing.settings(predictor.settings) != predictor.settings:
            raise InputError("A model keeps the place settings it was fitted with. Fit a new one.")
        before = predictor.visits.height
        predictor.inform(**context)
        predictor.update(history)
    note(f"Added {predictor.visits.height - before:,} visits: {predictor!r}.")


def forget(model: ModelPath, user: Annotated[str, Argument(help="The person's id.")]) -> None:
    """Remove a person's visits, places and friendships from a model."""
    from wherenext.prediction.editing import editing

    with editing(model) as predictor:
        predictor.forget(user)
    note(f"Forgot {user!r}: {predictor!r}.")
