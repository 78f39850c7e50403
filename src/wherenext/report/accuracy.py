"""Accuracy on held-out later visits, from a sample that stays small however large the model is."""

import dataclasses
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtr

from wherenext.api import evaluate
from wherenext.arrays import Flags
from wherenext.evaluation.harness import BASELINES
from wherenext.evaluation.metrics import calibration
from wherenext.evaluation.splits import DEFAULT_SHARE, PER_USER, boundary
from wherenext.prediction.predictor import Predictor
from wherenext.tables import VISITS, History, conform

RIVALS = ("adaboost-markov", "mdc-mcm")
MAX_PEOPLE, MAX_VISITS, MAX_VISITS_EACH = 300, 20_000, 5_000
#: No score is shown from fewer held-out visits.
MIN_TARGETS = 20
_BY_CHANCE = 0.05


class Verdict(NamedTuple):
    """How the model's first choices compare with the best simple guess, for one person."""

    targets: int
    hits: int
    guess: str
    guess_hits: int
    is_clear: bool  # by a sign test on the visits that only one of the two got right


@dataclass(frozen=True)
class Accuracy:
    """An evaluation of the sample, and how the first choices fared for one person in it.

    Attributes:
        evaluation: What `Evaluation.to_dict` gives.
        own: Each model's accuracy for the person, the best first.
        verdict: None if they have too few held-out visits.
        is_pooled: Whether enough people were scored for their joint scores to be shown.
        calibration: The model's bins: everybody's if pooled, else the person's own.
    """

    evaluation: dict[str, Any]
    own: dict[str, float]
    verdict: Verdict | None
    is_pooled: bool
    calibration: list[dict[str, Any]]


def assess(predictor: Predictor, user: str) -> Accuracy | None:
    """Refit the model and its rivals on earlier visits and score the later. None if too few."""
    chosen = sample(predictor.diary.visits, user)
    split = _split(chosen, user)
    if split is None:
        return None
    model, context = dataclasses.replace(predictor.model), predictor.context  # without its weights
    vars(model)["says_when"] = False  # only places are scored, so spare this copy a fit of times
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
    firsts = evaluation.predictions.filter(user=user, rank=1)
    hits = {
        str(name): rows["place"].eq_missing(rows["actual"]).to_numpy()
        for (name,), rows in firsts.group_by("model", maintain_order=True)
    }
    own = {name: float(hits[name].mean()) for name in sorted(hits, key=lambda n: -hits[n].sum())}
    is_pooled = evaluation.data["target_people"] >= max(context.min_people, 2)
    if is_pooled:
        bins = evaluation.calibration.filter(model=model.name)
    else:
        confidence = firsts.filter(model=model.name)["probability"].to_numpy()
        bins = calibration(confidence, hits.get(model.name, np.zeros(0, np.bool_)))
    verdict = _verdict(hits, model.name)
    return Accuracy(evaluation.to_dict(), own, verdict, is_pooled, bins.to_dicts())


def _verdict(hits: dict[str, Flags], model: str) -> Verdict | None:
    if len(right := hits.get(model, np.zeros(0, np.bool_))) < MIN_TARGETS:
        return None
    guess = max((name for name in BASELINES if name != model), key=lambda name: hits[name].sum())
    wins, losses = int((right & ~hits[guess]).sum()), int((hits[guess] & ~right).sum())
    is_clear = 2 * bdtr(min(wins, losses), wins + losses, 0.5) < _BY_CHANCE
    return Verdict(len(right), int(right.sum()), guess, int(hits[guess].sum()), bool(is_clear))


def sample(visits: pl.DataFrame, user: str) -> pl.DataFrame:
    """Return the latest visits of this person and of others, drawn by a hash of their ids."""
    people = visits.group_by("user").agg(size=pl.len().clip(upper_bound=MAX_VISITS_EACH))
    lots = pl.Series([zlib.crc32(other.encode()) for other in people["user"]])
    drawn = people.sort(pl.col("user") != user, lots, "user").head(MAX_PEOPLE)
    drawn = drawn.filter(pl.col("size").cum_sum() <= MAX_VISITS)
    theirs = visits.filter(pl.col("user").is_in(drawn["user"].implode()))
    latest = pl.int_range(pl.len(), 0, -1).over("user") <= MAX_VISITS_EACH
    return conform(theirs.filter(latest).drop("role", "visit"), VISITS)  # ids may repeat


def _split(visits: pl.DataFrame, user: str) -> str | None:
    """Split everybody at one instant, unless only a split by person can score this person."""
    usable = []
    for per_user in (False, True):
        split, instant = f"{PER_USER * per_user}{DEFAULT_SHARE}", boundary(DEFAULT_SHARE, per_user)
        later = visits.filter(pl.col("start") >= instant)
        earlier = visits.filter(pl.coalesce("end", "start") < instant)
        if min(later.height, earlier.height) >= MIN_TARGETS:
            if later.filter(user=user).height >= MIN_TARGETS:
                return split
            usable.append(split)
    return next(iter(usable), None)
