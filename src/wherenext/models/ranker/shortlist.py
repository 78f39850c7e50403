"""Takes each query from all its candidates to a few rows to correct, and back to probabilities.

The corrector sees the first stage's best candidates, and one row for the rest: the other candidates
and none of them. That row's probability is shared out as the first stage would share it.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, Singles
from wherenext.compiled import inner, kernel
from wherenext.models.ranker.first_stage import Terms, outcome_of, term_value
from wherenext.models.ranker.softmax import to_log_probabilities
from wherenext.models.ranker.trees import MISSING

REST = -1


class Extra(IntEnum):
    """A shortlist's first columns. The batch's signals follow."""

    log_probability = 0
    rank = 1  # REST for the rest
    behind_best = 2
    best = 3
    rest = 4


_EXTRAS = len(Extra)


class Shortlist(NamedTuple):
    starts: Ints
    candidate: Ints  # a row of the batch, or REST
    features: Singles
    share_of_rest: Floats  # for each row of the batch


@kernel
def linear_features(starts: Ints, values: Singles, terms: Terms) -> Singles:
    """Return the terms of each query's candidates and then of none, for queries that have any."""
    features = np.zeros((starts[-1] + len(starts), len(terms.column)), np.float32)
    filled = 0
    for query in range(len(starts) - 1):
        low, high = starts[query], starts[query + 1]
        for row in range(low, high + (high > low)):
            outcome = outcome_of(values, row, high)
            for term in range(len(terms.column)):
                features[filled, term] = term_value(terms, term, values, row, outcome)
            filled += 1
    return features[:filled]


@inner
def _choose(logits: Floats, chosen: Ints) -> None:
    """Fill `chosen` with the positions of the highest logits, highest first."""
    for position in range(len(logits)):
        rank = min(position, len(chosen))
        while rank > 0 and logits[position] > logits[chosen[rank - 1]]:
            if rank < len(chosen):
                chosen[rank] = chosen[rank - 1]
            rank -= 1
        if rank < len(chosen):
            chosen[rank] = position


@inner
def _describe(out: Singles, signals: Singles, shared_columns: Ints, is_rest: bool) -> None:
    """Copy a candidate's signals. The rest gets only those that all candidates share."""
    for column in range(len(signals)):
        is_missing = is_rest or math.isnan(signals[column])
        out[_EXTRAS + column] = MISSING if is_missing else signals[column]
    if is_rest:
        for column in shared_columns:
            out[_EXTRAS + column] = MISSING if math.isnan(signals[column]) else signals[column]


@kernel
def shortlist(
    starts: Ints, values: Singles, terms: Terms, weights: Floats, shared_columns: Ints, size: int
) -> tuple[Ints, Ints, Singles, Floats]:
    """Return the fields of a Shortlist of at most `size` candidates a query, and the rest."""
    queries = len(starts) - 1
    firsts, candidate = np.zeros(queries + 1, np.int64), np.zeros(queries * (size + 1), np.int64)
    features = np.zeros((len(candidate), _EXTRAS + values.shape[1]), np.float32)
    share, scratch = np.zeros(len(values), np.float64), np.zeros(len(values) + 1, np.float64)
    for query in range(queries):
        low, count, first = starts[query], starts[query + 1] - starts[query], firsts[query]
        firsts[query + 1] = first + min(count, size) + (count > 0)
        if count == 0:
            continue
        logits, chosen = scratch[: count + 1], candidate[first : firsts[query + 1] - 1]
        for position in range(count + 1):
            row = low + position
            outcome, logits[position] = outcome_of(values, row, low + count), 0
            for term in range(len(weights)):
                logits[position] += weights[term] * term_value(terms, term, values, row, outcome)
        to_log_probabilities(logits)
        _choose(logits[:count], chosen)

        for position in range(count):
            share[low + position] = math.exp(logits[position])
        for position in chosen:
            share[low + position] = 0
        rest, best = math.exp(logits[count]) + 1e-12, logits[chosen[0]]
        for row in range(low, low + count):
            rest += share[row]
        for row in range(low, low + count):
            share[row] /= rest

        for rank in range(len(chosen) + 1):
            out, is_rest = features[first + rank], rank == len(chosen)
            row = low if is_rest else low + chosen[rank]
            _describe(out, values[row], shared_columns, is_rest)
            out[Extra.log_probability] = math.log(rest) if is_rest else logits[row - low]
            out[Extra.rank] = REST if is_rest else rank
            out[Extra.behind_best] = out[Extra.log_probability] - best
            out[Extra.best], out[Extra.rest] = best, rest
            candidate[first + rank] = REST if is_rest else row
    return firsts, candidate[: firsts[-1]], features[: firsts[-1]], share


@kernel
def spread(starts: Ints, listed: Shortlist, logits: Floats) -> Floats:
    """Return each candidate's probability, from the corrected logits of a shortlist."""
    probability = np.zeros(len(listed.share_of_rest), np.float64)
    for query in range(len(starts) - 1):
        low, high = listed.starts[query], listed.starts[query + 1]
        if high == low:
            continue
        to_log_probabilities(logits[low:high])
        for row in range(starts[query], starts[query + 1]):
            probability[row] = listed.share_of_rest[row] * math.exp(logits[high - 1])
        for row in range(low, high - 1):
            probability[listed.candidate[row]] = math.exp(logits[row])
    return probability
