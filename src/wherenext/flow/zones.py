"""The user's own zones: polygons in GeoJSON."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wherenext.errors import InputError

_CURE = "Give a FeatureCollection of polygons in WGS 84 degrees."
#: Shapely makes an object of each point, so only so many are held at once.
_POINTS_AT_ONCE = 200_000


class Zones:
    """Polygons in the order given. `table` has each one's id and name, and a point within it."""

    def __init__(self, source: Any) -> None:
        import shapely

        label = str(source) if isinstance(source, str | os.PathLike) else "`zones=`"
        try:
            features = _features(source)
            shapes = [_shape(feature, number) for number, feature in enumerate(features, start=1)]
            facts = [
                {"id": one.get("id"), **_lower_case(one.get("properties"))} for one in features
            ]
        except InputError as error:
            raise InputError(f"In {label}, {error} {_CURE}") from error
        except OSError as error:
            raise InputError(f"Cannot read {label}: {error.strerror}. {_CURE}") from error
        except (
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
            shapely.errors.ShapelyError,
        ) as error:
            raise InputError(f"{label} is not GeoJSON. {_CURE}") from error
        if not shapes:
            raise InputError(f"{label} has no zone. {_CURE}")
        self._shapes = shapes
        lon, lat = shapely.get_coordinates(shapely.point_on_surface(shapes)).T
        names = pl.Series(_texts(facts, "name"), dtype=pl.String)
        self.table = pl.DataFrame({"zone": _ids(facts), "name": names, "lat": lat, "lon": lon})

    def holding(self, lat: pl.Series, lon: pl.Series) -> pl.Series:
        """Return the first zone that holds or touches each point, or null."""
        import shapely

        points = pl.DataFrame({"lon": lon, "lat": lat})
        distinct, outside = points.drop_nulls().unique(), self.table.height
        first = np.full(distinct.height, outside)
        for low in range(0, distinct.height, _POINTS_AT_ONCE):
            some = shapely.STRtree(shapely.points(distinct.slice(low, _POINTS_AT_ONCE).to_numpy()))
            zone, point = some.query(self._shapes, "intersects")
            np.minimum.at(first, low + point, zone)
        inside = distinct.with_columns(zone=first).filter(first < outside)
        return points.join(inside, ["lon", "lat"], "left", maintain_order="left")["zone"]


def _features(source: Any) -> list[Mapping[str, Any]]:
    if isinstance(source, str | os.PathLike):
        source = json.loads(Path(source).read_bytes())
    elif getattr(source, "crs", None) is not None:
        source = source.to_crs("EPSG:4326")
    whole = getattr(source, "__geo_interface__", source)
    if whole["type"] == "FeatureCollection":
        return list(whole["features"])
    return [whole if whole["type"] == "Feature" else {"geometry": whole}]


def _shape(feature: Mapping[str, Any], number: int) -> Any:
    import shapely

    geometry = feature["geometry"] or {"type": "empty"}
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise InputError(f"feature {number} is no polygon.")
    shape = shapely.geometry.shape(geometry)
    if not (np.abs(shape.bounds) <= [180, 90, 180, 90]).all():
        raise InputError(f"feature {number} has no longitudes and latitudes, in that order.")
    return shapely.make_valid(shape)


def _lower_case(properties: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key.lower(): value for key, value in (properties or {}).items()}


def _texts(facts: list[dict[str, Any]], key: str) -> list[str | None]:
    return [None if one.get(key) is None else str(one[key]) for one in facts]


def _ids(facts: list[dict[str, Any]]) -> list[str | None]:
    """Return the first of `zone`, `id` and `name` that tells all apart, or else count from 1."""
    for key in ("zone", "id", "name"):
        if len(set(ids := _texts(facts, key)) - {None}) == len(facts):
            return ids
    return [str(number + 1) for number in range(len(facts))]
