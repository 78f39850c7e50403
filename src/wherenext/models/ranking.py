"""From any model's scores to ranked probabilities."""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.compiled import inner, kernel
from wherenext.models.base import Model
from wherenext.signals.memory import Column
from wherenext.signals.needs import Batch


class Ranking(NamedTuple):
    """The best candidates of each query, padded with NONE."""

    candidate: Ints  # rows of the batch
    place: Ints
    probability: Floats
    somewhere_new: Floats  # the chance of a place that the person has never visited

    def first(self, top: int) -> "Ranking":
        """Return only the best few of each query."""
        listed = self.candidate[:, :top], self.place[:, :top], self.probability[:, :top]
        return Ranking(*listed, self.somewhere_new)

    @staticmethod
    def joined(parts: "list[Ranking]") -> "Ranking":
        return Ranking(*map(np.concatenate, zip(*parts, strict=True)))


def rank(batch: Batch, model: Model, top: int, moves_only: bool = False) -> Ranking:
    """Rank a batch by a model's scores. Ties go to the more visited place, then to the later."""
    return rank_scores(batch, model.score(batch), top, moves_only, model.calibrated)


def best(batch: Batch, scores: Floats) -> Ints:
    """Return the row of each query's first choice."""
    return rank_scores(batch, scores, 1).candidate[:, 0]


def rank_scores(
    batch: Batch, scores: Floats, top: int, moves_only: bool = False, calibrated: bool = False
) -> Ranking:
    if len(scores) != len(batch.place):
        raise ValueError("A model must give each candidate one score.")
    scores = np.array(scores, np.float64)
    return Ranking(
        *_rank(batch.starts, batch.place, batch.values, scores, top, moves_only, calibrated)
    )


@inner
def _normalise(values: Singles, scores: Floats, moves_only: bool, calibrated: bool) -> None:
    """Turn one query's scores into probabilities, and a dropped candidate's into -1."""
    scored = kept = visits = 0.0
    for row in range(len(scores)):
        scored += scores[row]
        if moves_only and values[row, Column.is_current]:
            scores[row] = -1
        else:
            kept += scores[row]
            visits += values[row, Column.visits]
    if calibrated:
        kept += max(1 - scored, 0.0)
    for row in range(len(scores)):
        if scores[row] >= 0 and kept > 0:
            scores[row] /= kept
        elif scores[row] >= 0 and visits > 0:
            scores[row] = values[row, Column.visits] / visits


@inner
def _beats(values: Singles, scores: Floats, row: int, other: int) -> bool:
    if scores[row] != scores[other]:
        return bool(scores[row] > scores[other])
    return bool(values[row, Column.visits] > values[other, Column.visits])


@kernel
def _rank(
    starts: Ints,
    place: Ints,
    values: Singles,
    scores: Floats,
    top: int,
    moves_only: bool,
    calibrated: bool,
) -> tuple[Ints, Ints, Floats, Floats]:
    for score in scores:
        if not 0 <= score < np.inf:
            raise ValueError("A model's scores must be finite and not negative.")
    shape = (len(starts) - 1, top)
    out = Ranking(np.full(shape, NONE), np.full(shape, NONE), np.zeros(shape), np.zeros(shape[0]))
    for query in range(len(starts) - 1):
        low, high = starts[query], starts[query + 1]
        _normalise(values[low:high], scores[low:high], moves_only, calibrated)
        chosen, listed, familiar = out.candidate[query], 0, 0.0
        for row in range(low, high):
            if scores[row] < 0:
                continue
            if values[row, Column.visits]:
                familiar += scores[row]
            position = listed
            while position > 0 and _beats(values, scores, row, chosen[position - 1]):
                if position < top:
                    chosen[position] = chosen[position - 1]
                position -= 1
            if position < top:
                chosen[position] = row
                listed = min(listed + 1, top)
        for position in range(listed):
            out.place[query, position] = place[chosen[position]]
            out.probability[query, position] = scores[chosen[position]]
        out.somewhere_new[query] = max(1 - familiar, 0.0)
    return out.candidate, out.place, out.probability, out.somewhere_new


def probabilities(batch: Batch, model: Model) -> Floats:
    """Return every candidate's probability, unranked."""
    scores = model.score(batch)
    return scores if model.calibrated else scores / np.maximum(batch.total(scores), 1e-300)
