"""Adds to what a model knows beside its visits: friendships, weather, settings and names."""

from dataclasses import replace
from typing import Any

import polars as pl

from wherenext import localtime, privacy, readers
from wherenext.signals.social import mutual
from wherenext.signals.world import Context


def informed(
    context: Context, friends: Any, weather: Any, country: str | None, min_people: int | None = None
) -> Context:
    """Return a context with more friendships and weather, from files or frames, or new settings."""
    if min_people is not None:
        context = replace(context, min_people=privacy.check_min_people(min_people))
    if country:
        localtime.days_off(country.upper(), 2000, 2000)  # refuses an unknown country
        context = replace(context, country=country.upper())
    if friends is not None:
        edges = pl.concat([context.friends, readers.read_friends(friends)])
        context = replace(context, friends=mutual(edges))
    if weather is not None:
        rows = pl.concat([context.weather, readers.read_weather(weather)])
        context = replace(context, weather=rows.unique("start", keep="last").sort("start"))
    return context


def with_names(known: pl.DataFrame, names: Any) -> pl.DataFrame:
    """Return names with more, from a file or frame. A new one replaces that of its spot."""
    if names is None:
        return known
    both = pl.concat([known, readers.read_names(names)])
    return both.unique(["lat", "lon"], keep="last", maintain_order=True)
