"""Polars, pandas and GeoPandas frames."""

from typing import Any, Protocol

import polars as pl

from wherenext.errors import InputError


class Frame(Protocol):
    """A Polars, pandas or GeoPandas frame."""

    @property
    def columns(self) -> Any: ...


def to_polars(frame: Any) -> pl.DataFrame:
    """Return a frame as a Polars one. The caller's frame is not changed."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise InputError(
            f"Cannot read a {type(frame).__name__}. Give a path, or a Polars or pandas frame."
        )
    columns = {str(name): _series(values) for name, values in frame.items()}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is not None or values.dtype.kind == "M":
            columns.setdefault(str(name or "timestamp"), _series(values.to_series()))
    if getattr(frame, "active_geometry_name", None):
        import shapely

        shapes = frame.geometry.to_crs(4326) if frame.crs else frame.geometry
        centres = shapely.centroid(shapes.where(~shapes.is_empty).to_numpy())
        columns["lat"] = pl.Series(shapely.get_y(centres))
        columns["lon"] = pl.Series(shapely.get_x(centres))
    return pl.DataFrame(columns)


def _series(values: Any) -> pl.Series:
    """Convert a pandas column without PyArrow, which pandas users need not have."""
    if zone := getattr(values.dtype, "tz", None):
        instants = _series(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if values.dtype.kind == "M":
        return pl.Series(values.to_numpy("datetime64[us]"))
    if values.dtype.kind in "iuf" and (plain := values.to_numpy()).dtype.kind in "iuf":
        return pl.Series(plain, nan_to_null=True)
    if values.dtype.name == "geometry":
        return pl.repeat(None, len(values), eager=True)
    cells = zip(values.tolist(), values.isna().tolist(), strict=True)
    return pl.Series([None if missing else str(cell) for cell, missing in cells], dtype=pl.String)
