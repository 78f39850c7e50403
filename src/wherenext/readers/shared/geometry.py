"""Points in WKT, WKB or GeoArrow's structs, and the reference systems that count as WGS 84."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.readers.shared import values
from wherenext.readers.shared.context import Origin

#: Degrees within about 2 m of WGS 84: its own codes, and then ETRS89, NAD83, GDA94, GDA2020,
#: NZGD2000, SIRGAS 2000, JGD2000, JGD2011 and CGCS2000.
_LIKE_WGS_84 = re.compile(
    r"OGC:CRS84h?|EPSG:(4326|4979|4258|4269|4283|7844|4167|4674|4612|6668|4490)|WGS 84( \(CRS84\))?"
)
#: The end of EPSG:3857, urn:ogc:def:crs:EPSG::3857, .../EPSG/0/3857, or WKT's ID["EPSG",3857]].
_CODE = re.compile(r'(?i)(EPSG|ESRI|OGC)\W+(?:[\d.]+[:/])?(\w+)"?\]*\s*$')
_WKT_POINT = r"^POINT ?\((?<lon>[-\d.]+) (?<lat>[-\d.]+)\)$"
_WKB_POINT, _WKB_BYTES = b"\x01\x01\x00\x00\x00", 21
_SRID = r"(?i)^SRID=(\d+);"


def check_crs(crs: Any, origin: Origin) -> None:
    """Refuse a reference system, as PROJJSON, WKT or a code, unless it is as good as WGS 84."""
    if not crs:
        return
    if isinstance(crs, dict):
        code = crs.get("id")
        name = f"{code['authority']}:{code['code']}" if code else str(crs.get("name"))
    else:
        code = _CODE.search(crs)
        name = f"{code[1].upper()}:{code[2]}" if code else "".join(crs.split('"')[1:2]) or crs
    if not _LIKE_WGS_84.fullmatch(name):
        raise InputError(
            f"{origin.label} has coordinates in {name}, not in WGS 84 degrees. Convert them to "
            "EPSG:4326, or give wherenext.read a GeoPandas frame, which it converts."
        )


def points(shapes: pl.Series, rows: pl.Series, origin: Origin) -> tuple[pl.Series, pl.Series]:
    """Return the latitude and longitude of points. Heights are ignored."""
    if isinstance(shapes.dtype, pl.BaseExtension):
        check_crs(json.loads(shapes.dtype.ext_metadata() or "{}").get("crs"), origin)
        shapes = shapes.ext.storage()
    if isinstance(shapes.dtype, pl.Struct) and {"x", "y"} <= set(shapes.struct.fields):
        return shapes.struct["y"].alias("lat"), shapes.struct["x"].alias("lon")
    if shapes.dtype != pl.Binary:
        shapes = values.present(shapes, origin)
    if plain := _plain_points(shapes):
        return plain

    import shapely

    parsed = _parse(shapes, origin)
    is_point = shapely.get_type_id(parsed) == shapely.GeometryType.POINT
    is_empty = shapely.is_empty(parsed)
    if (is_other := shapes.is_not_null() & pl.Series(~is_point & ~is_empty)).any():
        row = is_other.arg_true()[0]
        kind = "is not WKT or WKB" if parsed[row] is None else f"is a {parsed[row].geom_type}"
        problem = f"{shapes.name} {kind}, not a point. Give points, or lat and lon columns."
        raise origin.error(rows[row], problem)
    for srid in np.unique(shapely.get_srid(parsed)):
        check_crs(f"EPSG:{srid}" if srid > 0 else None, origin)
    lon, lat = shapely.bounds(parsed)[:, :2].T
    return pl.Series("lat", lat, nan_to_null=True), pl.Series("lon", lon, nan_to_null=True)


def _plain_points(shapes: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """Read a column of nothing but x and y, without Shapely's cost of an object for each row."""
    if shapes.dtype == pl.Binary:
        if not (shapes.bin.starts_with(_WKB_POINT) & (shapes.bin.size() == _WKB_BYTES)).all():
            return None
        pairs = shapes.bin.slice(len(_WKB_POINT)).bin.reinterpret(dtype=pl.Array(pl.Float64, 2))
        return pairs.arr.get(1).alias("lat"), pairs.arr.get(0).alias("lon")
    found = shapes.str.extract_groups(_WKT_POINT).struct.unnest()
    return (found["lat"], found["lon"]) if found["lat"].count() == shapes.count() else None


def _parse(shapes: pl.Series, origin: Origin) -> Any:
    """Return Shapely's geometries, with None for what is unreadable. PostGIS writes WKB in hex."""
    import shapely

    if shapes.dtype == pl.Binary or shapes.str.starts_with("0").all():
        return shapely.from_wkb(shapes.to_numpy(), on_invalid="ignore")
    for srid in shapes.str.extract(_SRID).drop_nulls().unique():
        check_crs(f"EPSG:{srid}", origin)
    return shapely.from_wkt(shapes.str.replace(_SRID, "").to_numpy(), on_invalid="ignore")
