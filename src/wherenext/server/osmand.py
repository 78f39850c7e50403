"""Reads the OsmAnd protocol, as Traccar's server does: parameters, or Traccar Client 9's JSON."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import polars as pl
from pydantic import AliasChoices, AliasPath, BaseModel, Field, FiniteFloat, ValidationError

from wherenext.tables import FIXES

UNREADABLE = "messages that cannot be read"


def _either(parameter: str, key: str) -> Any:
    return Field(validation_alias=AliasChoices(parameter, AliasPath("coords", key)))


class Position(BaseModel):
    """One report. Speed, battery and whatever else it holds are of no use here."""

    lat: Annotated[FiniteFloat, _either("lat", "latitude")]
    lon: Annotated[FiniteFloat, _either("lon", "longitude")]
    accuracy: Annotated[FiniteFloat | None, _either("accuracy", "accuracy")] = None
    #: Seconds or milliseconds since 1970, or ISO 8601, which is UTC if it has no zone.
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))
    valid: bool = True


def device_in(message: Mapping[str, Any]) -> str | None:
    found = message.get("id") or message.get("deviceid") or message.get("device_id")
    return str(found) if found else None


def fixes_in(message: Mapping[str, Any], user: str, dropped: Counter[str]) -> pl.DataFrame:
    rows = []
    for report in _reports(message):
        try:
            at = Position.model_validate(report)
            time = at.timestamp.replace(tzinfo=at.timestamp.tzinfo or UTC).astimezone(UTC)
        except (ValidationError, OverflowError):
            dropped[UNREADABLE] += 1
            continue
        if at.valid:
            accuracy = at.accuracy if at.accuracy and at.accuracy > 0 else None
            rows.append({"time": time, "lat": at.lat, "lon": at.lon, "accuracy": accuracy})
        else:
            dropped["fixes that their device calls invalid"] += 1
    sender = {"user": user, "device": device_in(message)}
    return pl.DataFrame([row | sender for row in rows], FIXES)


def _reports(message: Mapping[str, Any]) -> list[Any]:
    location = message.get("location")
    if isinstance(location, dict | list):
        return location if isinstance(location, list) else [location]
    if isinstance(location, str):
        lat, _, lon = location.partition(",")
        return [{**message, "lat": lat, "lon": lon}]
    return [message]
