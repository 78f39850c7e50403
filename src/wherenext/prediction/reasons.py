"""Why a place is predicted, in plain words, for any model.

A reason is a group of signals. Its worth is how far the place's probability falls when every
candidate is given the same values for those signals.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints
from wherenext.models.base import Model
from wherenext.signals import chain
from wherenext.signals.needs import FAMILIES, Batch

_MOST_REASONS = 3
_WORTH_SAYING = 0.03  # of the place's probability

Signals = Mapping[str, float]


class _Reason(NamedTuple):
    signals: tuple[str, ...]
    phrase: Callable[[Signals], str | None]  # None where the facts do not bear it out


def _times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(round(count), f"{count:,.0f} times")


def _frequency(signal: Signals) -> str | None:
    return f"visited {_times(signal['visits'])} before" if signal["visits"] else None


def _recency(signal: Signals) -> str | None:
    if signal["is_current"]:
        return "it is the last place visited"
    days = signal.get("days_since", np.nan)
    if np.isnan(days):
        return None
    return "last visited " + {0: "the same day", 1: "the day before"}.get(
        int(days), f"{days:.0f} days before"
    )


def _sequence(signal: Signals) -> str | None:
    if followed := signal.get("share_1", 0) * signal.get("support_1", 0):
        return f"came next from here {_times(followed)} out of {signal['support_1']:.0f}"
    return None


def _rhythm(signal: Signals) -> str | None:
    share = signal.get("hours_share", signal.get("interval_share", 0))
    return f"takes {share:.0%} of visits at this time of day" if share >= 0.01 else None


def _if_any(name: str, phrase: str) -> Callable[[Signals], str | None]:
    return lambda signal: phrase.format(signal[name]) if signal.get(name, 0) > 0 else None


_LATELY = ("share_3_visits", "share_1_day", "visits_since", "places_since", "log_hours_since")
_REASONS = (
    _Reason(("visits", *(name for name in FAMILIES["habit"] if name not in _LATELY)), _frequency),
    _Reason(("is_current", *_LATELY), _recency),
    _Reason(
        (*chain.columns(chain.MAX_ORDER), "walk_1", "walk_2", "walk_3", *FAMILIES["precedent"]),
        _sequence,
    ),
    _Reason(("interval_share", *FAMILIES["rhythm"]), _rhythm),
    _Reason(FAMILIES["distance"], _if_any("km", "{:.1f} km from the last place")),
    _Reason(FAMILIES["crowd"], _if_any("crowd_visits", "everybody's visits here: {:,.0f}")),
    _Reason(FAMILIES["friends"], _if_any("friend_visits", "friends' visits here: {:,.0f}")),
    _Reason(FAMILIES["category"], _if_any("kind_share", "{:.0%} of visits are to such places")),
    _Reason(FAMILIES["weather"], _if_any("visits", "visited in weather like this")),
)


def explain(batch: Batch, model: Model, chosen: Ints) -> list[list[str]]:
    """Return the main reasons for each listed row of the batch, query by query."""
    rows = chosen[chosen != NONE]
    before = _probabilities(batch, model)[rows]
    reasons = [reason for reason in _REASONS if batch.columns.keys() & reason.signals]
    worth = np.array(
        [before - _probabilities(_levelled(batch, reason), model)[rows] for reason in reasons]
    )
    explained = []
    for row, probability, worths in zip(rows, before, worth.T, strict=True):
        signals = dict(zip(batch.columns, batch.values[row].tolist(), strict=True))
        main = [at for at in np.argsort(-worths) if worths[at] > _WORTH_SAYING * probability]
        phrases = [phrase for at in main if (phrase := reasons[at].phrase(signals))]
        explained.append(phrases[:_MOST_REASONS] or [_frequency(signals) or "others go there"])
    return explained


def _probabilities(batch: Batch, model: Model) -> Floats:
    scores = model.score(batch)
    return scores if model.calibrated else scores / np.maximum(batch.total(scores), 1e-300)


def _levelled(batch: Batch, reason: _Reason) -> Batch:
    values = batch.values.copy()
    for name in batch.columns.keys() & reason.signals:
        signal = batch[name]
        known = ~np.isnan(signal)
        mean = batch.total(np.where(known, signal, 0)) / np.maximum(batch.total(1.0 * known), 1)
        values[known, batch.columns[name]] = mean[known]
    return replace(batch, values=values)
