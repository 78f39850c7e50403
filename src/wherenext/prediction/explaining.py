"""Chooses the reasons for a prediction, for any model.

A reason stands for a group of signals. Its worth is how far the place's probability falls when
every candidate is given the same values for those signals.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wherenext.arrays import NONE, Ints
from wherenext.models.base import Model
from wherenext.models.ranking import probabilities
from wherenext.prediction.facts import Facts
from wherenext.prediction.reasons import Reason
from wherenext.signals import chain
from wherenext.signals.needs import FAMILIES, Batch
from wherenext.signals.world import World

_MOST_REASONS = 3
_WORTH_SAYING = 0.03  # of the place's probability

_LATELY = ("share_3_visits", "share_1_day", "visits_since", "places_since", "log_hours_since")
_WALKS = ("walk_1", "walk_2", "walk_3")
#: Each kind of fact, and the signals that it speaks for.
_GROUPS: dict[Callable[[Facts, int], Reason | None], Sequence[str]] = {
    Facts.frequency: ("visits", *(name for name in FAMILIES["habit"] if name not in _LATELY)),
    Facts.recency: ("is_current", *_LATELY),
    Facts.sequence: (*chain.columns(chain.MAX_ORDER), *_WALKS, *FAMILIES["precedent"]),
    Facts.hours: ("interval_share", *FAMILIES["rhythm"]),
    Facts.trip: FAMILIES["trip"],
    Facts.distance: FAMILIES["distance"],
    Facts.crowd: FAMILIES["crowd"],
    Facts.friends: FAMILIES["friends"],
    Facts.category: FAMILIES["category"],
    Facts.weather: FAMILIES["weather"],
}
_OTHERS = Reason("others", {}, "everybody")


def explain(batch: Batch, world: World, model: Model, chosen: Ints) -> list[list[Reason]]:
    """Return the main reasons for each listed row of the batch, query by query."""
    rows = chosen[chosen != NONE]
    before = probabilities(batch, model)[rows]
    groups = [fact for fact, signals in _GROUPS.items() if batch.columns.keys() & signals]
    after = [probabilities(_levelled(batch, _GROUPS[fact]), model)[rows] for fact in groups]
    facts = [Facts(batch, world, query) for query in range(batch.queries.size)]
    explained = []
    for row, probability, worths in zip(rows, before, (before - np.array(after)).T, strict=True):
        known = facts[batch.query[row]]
        main = [
            groups[at] for at in np.argsort(-worths) if worths[at] > _WORTH_SAYING * probability
        ]
        if "weekday_share" in batch.columns:  # a weekly habit shows in too many groups to be missed
            main.insert(0, Facts.weekday)
        reasons = [reason for fact in main if (reason := fact(known, row))]
        explained.append(reasons[:_MOST_REASONS] or [known.frequency(row) or _OTHERS])
    return explained


def _levelled(batch: Batch, signals: Sequence[str]) -> Batch:
    values = batch.values.copy()
    for name in batch.columns.keys() & signals:
        signal = batch[name]
        known = ~np.isnan(signal)
        mean = batch.total(np.where(known, signal, 0)) / np.maximum(batch.total(1.0 * known), 1)
        values[known, batch.columns[name]] = mean[known]
    return replace(batch, values=values)
