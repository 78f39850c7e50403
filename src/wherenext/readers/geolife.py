"""Microsoft's Geolife: PERSON/Trajectory/TRACK.plt, with six lines of header and UTC times."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from wherenext.localtime import DAY_S
from wherenext.readers import delimited, inputs, shards
from wherenext.readers.context import Origin, Reading
from wherenext.readers.tidy import tidy
from wherenext.tables import FIXES, INSTANT, Shard

_HEADER_LINES = 6
_BATCH_BYTES = 8 << 20
_DAYS_BEFORE_1970 = 25_569
_COLUMNS = {
    "lat": pl.Float64,
    "lon": pl.Float64,
    "zero": pl.String,
    "altitude": pl.String,
    "days": pl.Float64,
    "date": pl.String,
    "time": pl.String,
}
_LAYOUT = delimited.Layout(list(_COLUMNS), ",", _HEADER_LINES, quote=None)


class Folder:
    """Trajectory files on disk, which stay there until a shard loads."""

    def __init__(self) -> None:
        self.paths: dict[str, list[str]] = {}

    def add(self, path: str, owner: str) -> None:
        self.paths.setdefault(_person(path.rsplit(os.sep, 3), owner), []).append(path)

    def sizes(self) -> Mapping[str, int]:
        """Count everybody as a full shard: the true numbers would take a pass over the files."""
        return dict.fromkeys(self.paths, shards.SHARD_ROWS)

    def split(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        return {shard_of[user]: partial(_load, user, paths) for user, paths in self.paths.items()}


def read(file: inputs.File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one file from its written dates and times, checking every value."""
    origin = replace(origin, user=_person(file.parts, origin.user), zone="UTC", reading=Reading())
    found = {name: name for name in ("lat", "lon", "date", "time", "track")}
    for block in delimited.blocks(file, _LAYOUT, origin, ["lat", "lon", "date", "time"]):
        if block["time"].has_nulls():
            line = block.filter(pl.col("time").is_null()).item(0, 0)
            raise origin.error(line, "the line is cut short. Remove it, or copy the file again.")
        yield tidy(block.with_columns(track=pl.lit(Path(file.parts[-1]).stem)), found, origin)


def _person(parts: Sequence[str], owner: str) -> str:
    return parts[-3] if len(parts) > 2 and parts[-2].lower() == "trajectory" else owner


def _load(user: str, paths: Sequence[str]) -> pl.DataFrame:
    pieces: list[pl.DataFrame] = []
    for bodies in _batches(paths):
        if (fixes := _parse_together(user, bodies)) is not None:
            pieces.append(fixes)
            continue
        for path in bodies:
            with inputs.naming(path):
                pieces += read(next(inputs.walk(Path(path))), Origin(path, Reading(), user))
    if not pieces:
        return shards.compact(FIXES.to_frame())
    return shards.join(pieces)


def _batches(paths: Sequence[str]) -> Iterator[dict[str, bytes]]:
    """Yield the lines of points in each file, a few megabytes of files at a time."""
    bodies: dict[str, bytes] = {}
    size_bytes = 0
    for path in paths:
        with inputs.naming(path), Path(path).open("rb") as stream:
            header = [stream.readline() for _ in range(_HEADER_LINES)]
            body = stream.read()
        if not header[-1]:
            problem = "the header is cut short. Remove the file, or copy it again."
            raise Origin(path, Reading()).error(header.index(b"") + 1, problem)
        if body:
            bodies[path] = body if body.endswith(b"\n") else body + b"\n"
        size_bytes += len(body)
        if size_bytes > _BATCH_BYTES:
            yield bodies
            bodies, size_bytes = {}, 0
    if bodies:
        yield bodies


def _parse_together(user: str, bodies: Mapping[str, bytes]) -> pl.DataFrame | None:
    """Parse many files in one call, by their column of days. Return None if anything is amiss."""
    import numpy as np

    text = b"".join(bodies.values())
    try:
        scan = pl.scan_csv(text, has_header=False, schema=_COLUMNS, quote_char=None)
        seconds = ((pl.col("days") - _DAYS_BEFORE_1970) * DAY_S).round().cast(pl.Int64)
        fixes = scan.select(
            (seconds * 1_000_000).cast(INSTANT).alias("time"), "lat", "lon"
        ).collect()
    except pl.exceptions.PolarsError:
        return None
    lines = [
        np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")) for body in bodies.values()
    ]
    if fixes.height != sum(lines) or any(column.has_nulls() for column in fixes):
        return None
    last_times = fixes["time"].gather(np.cumsum(lines) - 1).dt.strftime("%Y-%m-%d,%H:%M:%S")
    for body, written in zip(bodies.values(), last_times, strict=True):
        if written.encode() not in body[-32:]:
            return None
    tracks = pl.Series([Path(path).stem for path in bodies], dtype=pl.Categorical)
    return fixes.with_columns(
        user=pl.lit(user, pl.Categorical),
        track=tracks.gather(np.repeat(np.arange(len(lines), dtype=np.uint32), lines)),
    )
