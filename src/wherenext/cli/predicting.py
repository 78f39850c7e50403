"""The commands that answer queries: predict and whereabouts."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import wherenext as wn
from wherenext.cli import wording
from wherenext.cli.display import note, print_json, printable, write_table
from wherenext.cli.modelling import MODEL_HELP
from wherenext.cli.options import (
    AsJson,
    ContextOptions,
    MaybeOutput,
    PlaceOptions,
    ReadOptions,
    Scheduler,
    check_outputs,
    cluster,
    given,
    query_options,
    with_groups,
)
from wherenext.errors import InputError
from wherenext.models.registry import DEFAULT
from wherenext.query import ChanceQuery, NextQuery, WhereaboutsQuery

if TYPE_CHECKING:
    import polars as pl

_PredictOptions: Any = query_options(NextQuery, ChanceQuery)
_WhereaboutsOptions: Any = query_options(WhereaboutsQuery)
_ModelOrInputs = Annotated[
    list[Path], Argument(metavar="MODEL|INPUT...", help="A model file, or history to fit on.")
]
_Users = Annotated[list[str] | None, Option(help="Only this person. May be repeated.")]


@with_groups
def predict(
    inputs: _ModelOrInputs,
    options: _PredictOptions,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    user: _Users = None,
    model: Annotated[str | None, Option(metavar="NAME", help=MODEL_HELP)] = None,
    out: MaybeOutput = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Say where people go next, when, and how surely."""
    check_outputs(inputs + context.files, out)
    next_places, reaching = (
        given(options, query, reading.timezone) for query in (NextQuery, ChanceQuery)
    )
    is_chance = bool(reaching.keys() - {"now"})
    if is_chance and (next_places.keys() - {"now"} or not {"place", "within"} <= reaching.keys()):
        raise InputError("--place and --within go together, and with --now alone.")
    query = NextQuery(**next_places)
    modes = ["given"] * bool(query.at) + ["hidden"] * (not query.at or query.steps > 1)
    with cluster(scheduler):
        cut = query.now or query.at
        predictor = _predictor(inputs, reading, placing, context, model, [*modes, "en-route"], cut)
        if is_chance:
            table = predictor.chance(user=user or None, **reaching)
        else:
            table = predictor.predict(user or None, **next_places)
    words = partial(wording.chances, place=reaching["place"]) if is_chance else wording.predictions
    _output(predictor, table, words, cut, out, as_json)


@with_groups
def whereabouts(
    inputs: _ModelOrInputs,
    options: _WhereaboutsOptions,
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    user: _Users = None,
    out: MaybeOutput = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
) -> None:
    """Say where people will be through the next day, or up to a week.

    With --place and several people, also give the chance that anybody is there.
    """
    check_outputs(inputs + context.files, out)
    keywords = given(options, WhereaboutsQuery, reading.timezone)
    query, modes = WhereaboutsQuery(**keywords), ["hidden", "en-route", "ahead"]
    with cluster(scheduler):
        predictor = _predictor(inputs, reading, placing, context, None, modes, query.now)
        table = predictor.whereabouts(user or None, **keywords)
    words = partial(wording.day_plans, place=query.place)
    _output(predictor, table, words, query.now, out, as_json)


def _predictor(
    inputs: list[Path],
    reading: ReadOptions,
    placing: PlaceOptions,
    context: ContextOptions,
    model: str | None,
    modes: list[str],
    cut: datetime | None,
) -> "wn.Predictor":
    """Load a model and add the other inputs, or fit one. No input after the `cut` is read."""
    from wherenext.prediction.storage import is_model

    def history(paths: list[Path]) -> "wn.History":
        return reading.read(paths).until(cut) if cut else reading.read(paths)

    keywords = context.keywords(reading.timezone)
    if not is_model(inputs[0]):
        settings = placing.settings()
        return wn.fit(history(inputs), model or DEFAULT, places=settings, modes=modes, **keywords)
    if model or placing != PlaceOptions():
        raise InputError("A model file fixes the model and its places. Fit a new one.")
    predictor = wn.load(inputs[0])
    predictor.inform(**keywords)
    if inputs[1:] or reading.is_for_files:
        predictor.update(history(inputs[1:]))
    return predictor


def _output(
    predictor: "wn.Predictor",
    table: "pl.DataFrame",
    words: Callable[..., list[str]],
    now: datetime | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from wherenext.calendars import latest_zones

    if table.is_empty():
        note("There is nothing to list: no visit by that time, or no other place to move to.")
    if out is not None:
        write_table(table, out)
    if as_json:
        print_json(table.to_dicts())
    elif out is None:
        history = predictor.history.until(now) if now else predictor.history
        lines = words(table.to_dicts(), latest_zones(history.visits))
        typer.echo("\n".join(map(printable, lines)).strip("\n"))
