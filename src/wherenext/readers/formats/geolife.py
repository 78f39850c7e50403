"""Microsoft's Geolife: PERSON/Trajectory/TRACK.plt, with six lines of header and UTC times."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from wherenext.readers.formats import delimited
from wherenext.readers.shared import inputs, shards
from wherenext.readers.shared.context import Origin, Reading
from wherenext.readers.shared.tidy import tidy
from wherenext.tables import INSTANT, Shard

_HEADER_LINES = 6
_HEADER = re.compile(rb"(?:.*\n){%d}" % _HEADER_LINES)
_LABELS = b"Start Time\tEnd Time\tTransportation Mode"
_COLUMNS = ("lat", "lon", "zero", "altitude", "days", "date", "time")
_LAYOUT = delimited.Layout(_COLUMNS, ",", _HEADER_LINES, quote=None)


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


def is_labels(file: inputs.File) -> bool:
    """Tell whether a file is a person's list of how they travelled, which holds no position."""
    with inputs.naming(file.label):
        return file.parts[-1] == "labels.txt" and _LABELS in file.head[:100]


def read(file: inputs.File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one file as any table is read, which names the line of whatever is wrong."""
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
    """Parse all of a person's files straight into the columns that the frame will own."""
    from wherenext.readers.formats import plt_lines

    with inputs.naming(f"the files of {user}"):
        sizes_bytes = list(map(os.path.getsize, paths))
    # The pages that are never written to take no memory.
    room = sum(sizes_bytes) // plt_lines.MIN_LINE_BYTES + len(paths)
    points = plt_lines.Points(np.empty(room, np.int64), np.empty(room), np.empty(room))
    text = np.empty(max(sizes_bytes) + 1 + plt_lines.WORD_BYTES, np.uint8)
    irregular: list[pl.DataFrame] = []
    counts, done = [], 0
    for path, size_bytes in zip(paths, sizes_bytes, strict=True):
        count = plt_lines.parse(text, *_fill(text.data, path, size_bytes), points, done)
        if count < 0:
            with inputs.naming(path):
                irregular += read(next(inputs.walk(Path(path))), Origin(path, Reading(), user))
        counts.append(max(count, 0))
        done += counts[-1]

    stems = (path.rpartition(os.sep)[2].rpartition(".")[0] for path in paths)
    files = pl.DataFrame({"track": list(stems)}, {"track": pl.Categorical})
    fixes = files[np.repeat(np.arange(len(paths), dtype=np.uint32), counts)].with_columns(
        user=pl.lit(user, pl.Categorical),
        time=pl.Series(points.time_us[:done]).cast(INSTANT),
        lat=points.lat[:done],
        lon=points.lon[:done],
    )
    return shards.join([fixes, *irregular])


def _fill(text: memoryview, path: str, size_bytes: int) -> tuple[int, int]:
    """Read a file into a buffer, and return where its lines start and stop, below the header.

    The last of them gets a newline too.
    """
    with inputs.naming(path), io.FileIO(path) as stream:
        stop = stream.readinto(text[:size_bytes])
    if stop and text[stop - 1] != ord("\n"):
        text[stop], stop = ord("\n"), stop + 1
    if not (header := _HEADER.match(text, 0, stop)):
        problem = "the header is cut short. Remove the file, or copy it again."
        raise Origin(path, Reading()).error(bytes(text[:stop]).count(b"\n") + 1, problem)
    return header.end(), stop
