"""Checks that a model works as a predictor: saved, updated, asked and made to forget."""

import itertools
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wherenext import api
from wherenext.checks.trial import FRIENDS, Trial, require, require_same, sample
from wherenext.prediction import storage

_EVERY_PLACE = 200
_ANSWER = ("place", "probability")


def served_equals_scored(trial: Trial) -> None:
    """A predictor that is brought up to a target answers as the evaluation did."""
    scored, predictor = trial.usual_lists("checkins", False).filter(user="1"), trial.loaded()
    target = scored["start"].max()
    predictor.update(sample("checkins").late.filter(pl.col("start") < target))
    require_same(
        predictor.predict("1", top=20).select(_ANSWER),
        scored.filter(start=target).select(_ANSWER),
        "A served answer differs from the one that was scored. Scores must not depend on chance, "
        "on the other queries of a batch, or on the target.",
        exact=False,
    )


def saving_changes_nothing(trial: Trial) -> None:
    """A loaded model answers exactly as the one that was saved."""
    original, loaded = trial.fitted("checkins"), trial.loaded()
    timed: dict[str, Any] = {"at": sample("checkins").split + timedelta(days=1), "moves_only": True}
    for options in ({"top": 20}, timed):
        require_same(
            original.predict(**options),
            loaded.predict(**options),
            "The model answers differently once loaded. Keep all that it learns in `weights`.",
        )


def updates_add_up(trial: Trial) -> None:
    """Rows that come in pieces, or twice, give the answers of one update."""
    fault = "Updating in pieces gives other answers than one update. Keep no state in `score`."
    for kind in ("checkins", "fixes"):
        late, whole, pieces = sample(kind).late, trial.loaded(kind), trial.loaded(kind)
        whole.update(late)
        cuts = np.sort(np.random.default_rng(4).choice(late.height, 3)).tolist()
        for low, high in itertools.pairwise([0, *cuts, late.height - 3, late.height]):
            pieces.update(late[low:high])
            pieces.answer("1")
            pieces.update(late[low:high])
        singly = pl.DataFrame(
            {name: place[name] for name in _ANSWER}
            for user in whole.users
            for place in pieces.answer(user)["places"]
        )
        together = whole.predict()
        require_same(pieces.predict(), together, fault, exact=False)
        require_same(pieces.visits, whole.visits, fault, exact=False)
        require_same(singly, together.select(_ANSWER), fault, exact=False)


def probabilities_add_up(trial: Trial) -> None:
    """Each list is ranked, names a place once, and sums to 1 with "none of these"."""
    predictor = trial.fitted("checkins")
    last = predictor.visits.group_by("user").agg(pl.last("place"))
    for moves_only in (False, True):
        table = predictor.predict(top=_EVERY_PLACE, moves_only=moves_only)
        for _, rows in table.group_by("user"):
            chances = rows["probability"]
            require(chances.is_sorted(descending=True), "A list is not ranked by probability.")
            require(rows["place"].is_unique().all(), "A list names a place twice.")
            total = chances.sum() + rows["none_of_these"][0]
            require(abs(total - 1) < 1e-6, f"A list's probabilities add up to {total:g}, not 1.")
        is_left_out = table.join(last, on=["user", "place"]).is_empty()
        require(is_left_out == moves_only, "The current place must be listed, except for moves.")


def steps_and_reasons_are_given(trial: Trial) -> None:
    """The model can be asked several visits ahead, and its places have reasons."""
    table = trial.fitted("checkins").predict("1", top=3, steps=3, explain=True)
    totals = table.group_by("step").agg(pl.sum("probability"))["probability"]
    require(table["step"].to_list() == [1, 1, 1, 2, 2, 2, 3, 3, 3], "A step lacks its places.")
    require((totals <= 1 + 1e-9).all(), "A step's probabilities add up to over 1.")
    require(all(table.filter(step=1)["reasons"]), "A place has no reason.")


def forgetting_leaves_nothing(trial: Trial) -> None:
    """A forgotten person's ids are in no file or answer, and an emptied model starts again."""
    early = sample("checkins").early
    secret = early.filter(user="1").with_columns(
        user=pl.lit("secret-person"), place="secret-" + pl.col("place")
    )
    friends = pl.concat([FRIENDS, pl.DataFrame({"user": "secret-person", "friend": "2"})])
    predictor = api.fit(pl.concat([early[:600], secret]), trial.model, friends=friends)
    predictor.forget("secret-person")
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(path := Path(folder, "model"))
        stored = storage.read(path)
    held = [
        table.rows() for table in (*stored.tables.values(), predictor.predict(top=_EVERY_PLACE))
    ]
    held += [array.tolist() for array in stored.arrays.values() if array.dtype.kind in "SU"]
    require("secret" not in str(held), "A forgotten person's ids remain. Drop them in `forget`.")

    predictor = api.fit(early.filter(user="1"), trial.model)
    predictor.forget("1")
    require(predictor.predict().is_empty(), "The model still answers with everybody forgotten.")
    predictor.update(early.filter(user="2"))
    answered = predictor.predict(top=1)["user"].to_list()
    require(answered == ["2"], "The model cannot start again with everybody forgotten.")
