"""From any input to the visits that flow reads, with what a model knows besides."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import polars as pl

from wherenext import privacy
from wherenext.errors import InputError
from wherenext.finding import find_diary
from wherenext.flow.settings import FlowSettings
from wherenext.flow.zones import Zones
from wherenext.prediction.indexing import declared_homes
from wherenext.prediction.informing import informed
from wherenext.prediction.predictor import Predictor
from wherenext.prediction.sources import predictor_in
from wherenext.signals.needs import as_names
from wherenext.signals.world import Context
from wherenext.tables import VISITS

#: The last few visits are strays if a silence before them would usually have held so many each.
_MOST_STRAYS, _MISSING_PER_STRAY, _LEAST_SILENCE = 100, 1000, timedelta(weeks=1)
_STRAYS_NOTE = (
    "The data is taken to end on %s. Visits after the next %d silent days: %d. "
    "`at=` chooses another time."
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Traffic:
    """Visits that all have a place, marked if each `is_counted`, and the settings for them."""

    visits: pl.DataFrame
    settings: FlowSettings
    weather: pl.DataFrame
    zones: Zones | None
    predictor: Predictor | None

    def span(self, at: datetime | None) -> tuple[datetime, datetime]:
        """Return the first start and the last. A stray's is last only if `at` comes after it."""
        start = self.visits["start"]
        earliest = cast(datetime, start.min())
        last = sorted(start.top_k(_MOST_STRAYS + 1), reverse=True)
        for strays in range(len(last) - 1, 0, -1):
            end, resumed = last[strays], last[strays - 1]
            silence = resumed - end
            missing = (len(start) - strays) * (silence / max(end - earliest, _LEAST_SILENCE))
            is_end = silence > _LEAST_SILENCE and missing > _MISSING_PER_STRAY * strays
            if is_end and at is None:
                _log.info(_STRAYS_NOTE, end.date(), silence.days, strays)
            if is_end and (at is None or at <= resumed):
                return earliest, end
        return earliest, last[0]


def gather(source: Any, options: dict[str, Any]) -> Traffic:
    """Read a source. Options that are missing or None follow its model, if it is one."""
    settings = FlowSettings(**{name: value for name, value in options.items() if value is not None})
    zones = None if settings.zones is None else Zones(settings.zones)
    predictor = model_in(source)
    known = Context() if predictor is None else predictor.context
    context = informed(known, None, settings.weather, settings.country, options.get("min_people"))
    if predictor is not None:
        visits, homes = predictor.history.visits, predictor.homes
    elif _is_placed(source):
        visits, homes = source, []
    else:
        diary = find_diary(source, settings.places)
        visits, homes = diary.visits, declared_homes(diary)
    if visits.is_empty():
        raise InputError("There are no visits to count. Give some history first.")
    if settings.kind != "place" and visits["lat"].null_count() == visits.height:
        raise InputError(
            "These visits have no coordinates. Leave out `cell_m=` and `zones=` to count by place."
        )
    homes = [*homes, *as_names(settings.homes)]
    is_counted = privacy.countable(visits, homes, by_place=settings.kind == "place")
    if predictor is not None and (shown := predictor.shown_visits).height < visits.height:
        whose = pl.struct("user", "place")
        is_counted &= whose.is_in(shown.select(whose.unique()).to_series().implode())
    visits = visits.with_columns(is_counted=is_counted)
    settings = replace(settings, min_people=context.min_people, country=context.country)
    return Traffic(visits, settings, context.weather, zones, predictor)


def model_in(source: Any) -> Predictor | None:
    """Return the model that a source is. Among other inputs it would lose its homes and edits."""
    if isinstance(source, str) or not isinstance(source, Sequence):
        return predictor_in(source)
    models = [model for model in map(predictor_in, source) if model is not None]
    if models and len(source) > 1:
        raise InputError("Give flow a model alone. Update the model with the other input first.")
    return next(iter(models), None)


def _is_placed(source: Any) -> bool:
    """Tell a table that wherenext made, which needs no reading."""
    if not isinstance(source, pl.DataFrame) or source.schema != VISITS:
        return False
    return not any(source[name].null_count() for name in ("user", "place", "start"))


def whole_hour(instant: datetime) -> datetime:
    return instant.replace(minute=0, second=0, microsecond=0)


def in_utc(instant: datetime | None) -> datetime | None:
    if instant is None:
        return None
    if not isinstance(instant, datetime):
        raise InputError(f"`at=` takes a datetime, not {instant!r}.")
    if instant.tzinfo is None:
        raise InputError(f"{instant} has no time zone. Give it one, as in tzinfo=datetime.UTC.")
    return instant.astimezone(UTC)
