"""The calls that take history from any source to visits, a predictor or an evaluation."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import polars as pl

from wherenext import execution, readers
from wherenext.errors import InputError
from wherenext.evaluation.candidates import MAX_QUERIES, candidate_table
from wherenext.evaluation.harness import BASELINES, Harness, check_role
from wherenext.evaluation.result import Evaluation
from wherenext.evaluation.scoring import USUAL, as_metrics
from wherenext.evaluation.splits import SplitLike, is_training
from wherenext.evaluation.ways import Way
from wherenext.files import PathLike
from wherenext.finding import find_diary, split_diary
from wherenext.gazetteer import every_place
from wherenext.models.base import MODES, Model, check_modes
from wherenext.models.creating import create
from wherenext.models.registry import DEFAULT
from wherenext.places import PlaceSettings
from wherenext.prediction import sources
from wherenext.prediction.informing import informed, with_names
from wherenext.prediction.learning import learn
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.predictor import Predictor
from wherenext.prediction.provenance import Provenance
from wherenext.query import whole_number
from wherenext.readers import Source
from wherenext.signals.window import Window
from wherenext.signals.world import Context, World
from wherenext.tables import NAMES, with_visit_ids

#: A file or a frame.
Table = PathLike | Any

_log = logging.getLogger(__name__)


def find_visits(
    source: Source | Predictor,
    *,
    places: PlaceSettings | None = None,
    split: SplitLike | None = None,
    names: Table | None = None,
    client: Any = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the visits and the places. With a `split`, the very table that `evaluate` uses."""
    held = sources.predictor_in(source)
    named = _names(names, held)
    with execution.running_on(client):
        diary = find_diary(held or source, places, split)
    return with_visit_ids(diary.visits), every_place(diary, named)


def fit(
    source: Source | Predictor,
    model: str | Model = DEFAULT,
    *,
    places: PlaceSettings | None = None,
    friends: Table | None = None,
    weather: Table | None = None,
    names: Table | None = None,
    country: str | None = None,
    min_people: int | None = None,
    modes: str | Sequence[str] = MODES,
    client: Any = None,
) -> Predictor:
    """Find places and fit a model. With a `role` column, only `train` rows are learned from.

    Args:
        source: Anything that `read` takes, or what it returned. A predictor or a model file
            brings its places, edits and context.
        model: A model's name, or a model with its settings.
        places: How fixes become visits.
        friends: An edge list of friendships.
        weather: An hourly or daily table of the weather.
        names: Rows of name, lat and lon, to call places by.
        country: Whose public holidays apply. By default, it follows from the coordinates.
        min_people: The visitors that a place needs before others are offered it. By default, 5.
        modes: The ways of asking to fit for, of "hidden", "live", "given", "en-route" and
            "ahead". Fewer is quicker.
        client: A Dask client to run on.
    """
    chosen, ways = create(model), check_modes(modes)
    held = sources.predictor_in(source)
    places, named = sources.place_settings(places, held), _names(names, held)
    context = informed(_context(held), friends, weather, country, min_people)
    with execution.running_on(client):
        diary = held.diary if held else find_diary(source, places, for_updates=True)
        training = is_training(diary.visits).to_numpy()
        if not training.any():
            raise InputError("No visit has the role `train`. Mark some, or drop the role column.")
        fitted, world = learn(chosen, ways, diary, context, training)
    _note_context(world)
    _note_holidays(world)
    ledger = Ledger(diary, world.context, chosen.needs, named, world)
    return Predictor(fitted, ledger, places, Provenance())


def evaluate(
    source: Source | Predictor,
    models: str | Model | Sequence[str | Model] | None = None,
    *,
    split: SplitLike | None = None,
    on: str = "test",
    metrics: str | Sequence[str] = (),
    window: Window | str = None,
    time_given: bool = False,
    live: bool = False,
    en_route: float | None = None,
    ahead: str | timedelta | Sequence[str | timedelta] = (),
    score: Table | None = None,
    places: PlaceSettings | None = None,
    friends: Table | None = None,
    weather: Table | None = None,
    country: str | None = None,
    min_people: int | None = None,
    client: Any = None,
) -> Evaluation:
    """Fit models on the earlier visits and score them on the later, beside simple baselines.

    Args:
        source: As for `fit`. A predictor or a model file also brings its model, place settings
            and context, as the defaults.
        models: Names or models. By default the ranker or, with `score`, only the baselines.
        split: A share such as 0.8 (the default), an instant, "per-user:0.8" or "last:1"; two such
            cuts, as in "0.8,0.9", with validation rows between them; or a `Split`.
        on: The rows to score: "test", or "valid", which leaves the test rows out altogether.
        metrics: More scores, such as "acc3,ndcg10,precision5,recall5".
        window: How much of their person's history queries read: 100 visits, or "7d".
        time_given: Tell the models when each target starts.
        live: Ask partway through each visit, not at its end.
        en_route: Score only the trips that were logged, asking at this share of each one's time.
        ahead: Also score the first ranker's whereabouts at these horizons, such as "1h,3h".
        score: An outside model's predictions, to score on the same targets.

    The other arguments are those of `fit`.
    """
    way = Way.chosen(time_given, live, window, en_route, ahead)
    scored = as_metrics(metrics or ()) or USUAL
    check_role(on)
    held = sources.predictor_in(source)
    places = sources.place_settings(places, held)
    if models is None:
        models = [held.model if held else DEFAULT] if score is None else []
    chosen = [create(model) for model in ([models] if isinstance(models, str | Model) else models)]
    chosen += [create(name) for name in BASELINES if name not in {model.name for model in chosen}]
    if way.horizons and not any(model.says_when for model in chosen):
        raise InputError("`ahead=` needs a model that says when, such as the ranker.")
    outside = None if score is None else readers.read_predictions(score)
    context = informed(_context(held), friends, weather, country, min_people)
    with execution.running_on(client):
        diary, how = split_diary(held or source, places, split)
        harness = Harness(diary, context, chosen, way, on, scored)
        _note_context(harness.world)
        settings = {
            "split": how,
            "on": on,
            "query": way.description,
            "metrics": [metric.name for metric in scored],
            "models": [repr(model) for model in chosen],
            "places": _describe(places) if diary.anchors.height else "as given",
            "friendships": context.friends.height // 2,
            "weather_rows": context.weather.height,
            "min_people": context.min_people,
            "countries": harness.world.countries,
        }
        return harness.run(outside, settings)


def candidates(
    source: Source | Predictor,
    model: str | Model = DEFAULT,
    *,
    split: SplitLike | None = None,
    window: Window | str = None,
    time_given: bool = False,
    live: bool = False,
    max_queries: int = MAX_QUERIES,
    places: PlaceSettings | None = None,
    friends: Table | None = None,
    weather: Table | None = None,
    country: str | None = None,
    min_people: int | None = None,
    client: Any = None,
) -> pl.DataFrame:
    """Return the candidates and signals that a model would see, as a table for any learner.

    The columns are visit, user, role, place, is_target and then the signals. Every `valid` and
    `test` visit is asked for, and at most `max_queries` of the `train` visits. The other arguments
    are those of `evaluate`, which scores the held-out rows once they have a column `score`.
    """
    way, needs = Way.chosen(time_given, live, window), create(model).needs
    most, held = whole_number("max_queries", max_queries), sources.predictor_in(source)
    context = informed(_context(held), friends, weather, country, min_people)
    with execution.running_on(client):
        diary, _ = split_diary(held or source, sources.place_settings(places, held), split)
        return candidate_table(diary, context, needs, way, most)


def load(path: PathLike, model: type[Model] | None = None) -> Predictor:
    """Read a model file. For a model that is not built in, give its class."""
    return Predictor.load(path, model)


def _names(names: Table | None, held: Predictor | None) -> pl.DataFrame:
    return with_names(held.names if held else NAMES.to_frame(), names)


def _context(held: Predictor | None) -> Context:
    """Return what a model was told, without what it has learned."""
    if held is None:
        return Context()
    told = held.context
    return Context(told.friends, told.weather, told.country, min_people=told.min_people)


def _note_context(world: World) -> None:
    """Say what was given but cannot be of use."""
    context, start = world.context, world.timeline.start
    if context.friends.height and world.needs.reads_others and not len(world.around.graph.friend):
        _log.info("No friendship is between two people with visits. Check that the ids match.")
    if context.weather.height:
        calendar = world.around.calendar
        covered = (start >= calendar.weather_start[0]) & (start < calendar.weather_end[-1])
        _log.info("The weather table spans %.0f%% of the visits.", 100 * covered.mean())


def _note_holidays(world: World) -> None:
    """Say whose holidays were inferred. An evaluation has that among its settings instead."""
    if world.countries and not world.context.country:
        shown = ", ".join(world.countries[:8]) + (", ..." if len(world.countries) > 8 else "")
        _log.info("Holidays follow the coordinates: %s. Set `country=` to override.", shown)


def _describe(places: PlaceSettings) -> str:
    minutes = places.min_stay.total_seconds() / 60
    return f"{places.method}, radius {places.radius_m:g} m, stays of {minutes:g} min or more"
