"""Accuracy on held-out later visits, from a sample that stays small however large the model is."""

import dataclasses
import zlib
from dataclasses import dataclass

import polars as pl

from wherenext.api import evaluate
from wherenext.evaluation.result import Evaluation
from wherenext.evaluation.splits import DEFAULT_SHARE, PER_USER, boundary
from wherenext.prediction.predictor import Predictor
from wherenext.tables import VISITS, History, conform

RIVALS = ("adaboost-markov", "mdc-mcm")
MAX_PEOPLE, MAX_VISITS, MAX_VISITS_EACH = 300, 20_000, 5_000
#: No score is shown from fewer held-out visits.
MIN_TARGETS = 20


@dataclass(frozen=True)
class Accuracy:
    """An evaluation of the sample, and how the model's first choices fared for one person in it."""

    evaluation: Evaluation
    model: str
    own_targets: int
    own_hits: int

    @property
    def own(self) -> float | None:
        """The person's accuracy, if they have enough held-out visits."""
        return self.own_hits / self.own_targets if self.own_targets >= MIN_TARGETS else None


def assess(predictor: Predictor, visits: pl.DataFrame, user: str) -> Accuracy | None:
    """Refit the model and its rivals on earlier visits and score the later. None if too few."""
    chosen = sample(visits, user)
    split = _split(chosen, user)
    if split is None:
        return None
    model, context = dataclasses.replace(predictor.model), predictor.context  # without its weights
    friends = context.friends.filter(pl.all_horizontal(pl.all().is_in(chosen["user"].implode())))
    evaluation = evaluate(
        History(chosen),
        [model, *(rival for rival in RIVALS if rival != model.name)],
        split=split,
        places=predictor.settings,
        friends=friends if friends.height else None,
        weather=context.weather if context.weather.height else None,
        country=context.country,
        min_people=context.min_people,
    )
    own = evaluation.predictions.filter(model=model.name, user=user, rank=1)
    return Accuracy(evaluation, model.name, own.height, int((own["place"] == own["actual"]).sum()))


def sample(visits: pl.DataFrame, user: str) -> pl.DataFrame:
    """Return the latest visits of this person and of others, drawn by a hash of their ids."""
    people = visits.group_by("user").agg(size=pl.len().clip(upper_bound=MAX_VISITS_EACH))
    lots = pl.Series([zlib.crc32(other.encode()) for other in people["user"]])
    drawn = people.sort(pl.col("user") != user, lots, "user").head(MAX_PEOPLE)
    drawn = drawn.filter(pl.col("size").cum_sum() <= MAX_VISITS)
    theirs = visits.filter(pl.col("user").is_in(drawn["user"].implode()))
    latest = pl.int_range(pl.len(), 0, -1).over("user") <= MAX_VISITS_EACH
    return conform(theirs.filter(latest).drop("role"), VISITS)


def _split(visits: pl.DataFrame, user: str) -> str | None:
    """Split everybody at one instant, unless only a split by person can score this person."""
    usable = []
    for split in (str(DEFAULT_SHARE), f"{PER_USER}{DEFAULT_SHARE}"):
        instant = boundary(split)[0]
        later = visits.filter(pl.col("start") >= instant)
        earlier = visits.filter(pl.coalesce("end", "start") < instant)
        if min(later.height, earlier.height) >= MIN_TARGETS:
            if later.filter(user=user).height >= MIN_TARGETS:
                return split
            usable.append(split)
    return next(iter(usable), None)
