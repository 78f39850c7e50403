"""Parquet. Visits are read at once; fixes stay on disk until a shard loads."""

import json
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from wherenext import execution, files
from wherenext.errors import InputError
from wherenext.readers.shared import columns, geometry, json_stream, kinds, shards, values
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import DROPPED, tidy
from wherenext.tables import Shard

#: If shards would together read a file more often than this, it is regrouped by shard first.
MAX_PASSES = 4
_SAMPLE_ROWS = 100_000


class _Span(NamedTuple):
    """The stretch of a file that holds a person's rows, and how many of its rows are theirs."""

    first: int
    last: int
    rows: int


@dataclass(frozen=True)
class _Table:
    """A file, with the columns that its folders' names add (user=007/)."""

    source: str | bytes
    constants: Mapping[str, str]
    found: Mapping[str, str]
    origin: Origin

    def scan(self) -> pl.LazyFrame:
        constants = {name: pl.lit(value) for name, value in self.constants.items()}
        return _scan(self.source).with_columns(**constants)

    def load(
        self, first: int = 0, rows: int | None = None, users: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """Return a stretch of rows, or those in it that belong to some people."""
        wanted = pl.selectors.by_name(*self.found.values())
        with readable(self.origin.label):
            raw = self.scan().slice(first, rows).select(wanted).collect()
        raw = raw.with_row_index(ROW, first + 1)
        if users is not None and "user" in self.found:
            raw = raw.filter(values.text(raw[self.found["user"]], self.origin).is_in(users))
        return tidy(raw, self.found, self.origin)

    def afresh(self) -> "_Table":
        """Return the same table, taking notes of its own."""
        reading = replace(self.origin.reading, notes=Counter())
        return replace(self, origin=replace(self.origin, reading=reading))


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame | shards.Store]:
    """Read one file, which may be one partition of many."""
    origin.unit = "row"
    source = _source(file)
    with readable(file.label):
        schema = _scan(source).collect_schema()
    pairs = (unquote(part).split("=", 1) for part in file.parts[:-1] if "=" in part)
    constants = {name: value for name, value in pairs if name not in schema}
    table = _Table(source, constants, {}, origin)

    def sample(name: str) -> pl.Series:
        with readable(file.label):
            return (
                table.scan().head(_SAMPLE_ROWS).select(pl.selectors.by_name(name)).collect()[name]
            )

    primary, systems = _geo_metadata(source, origin)
    found = kinds.locate([*schema, *constants], origin, sample, geometry=primary)
    if "lat" not in found:
        geometry.check_crs(systems.get(found.get("geometry", "")), origin)
    table = replace(table, found=found)
    if "start" in found or not file.path:
        yield table.load()
        return
    if not getattr(schema.get(found["time"]), "time_zone", None):
        _check_times(table)
    yield _OnDisk(table)


def whole(file: File, origin: Origin) -> pl.DataFrame:
    """Return all of a file as it is."""
    source = _source(file)
    with readable(file.label):
        table = _scan(source).collect()
    primary, systems = _geo_metadata(source, origin)
    if primary not in table.columns or columns.match(table.columns, {"lat": "lat latitude"}, {}):
        return table
    geometry.check_crs(systems.get(primary), origin)
    return table.with_columns(geometry=table[primary])


def _geo_metadata(source: str | bytes, origin: Origin) -> tuple[str, dict[str, Any]]:
    """Return GeoParquet's primary column, and the reference system of each column of geometry."""
    with readable(origin.label):
        stated = pl.read_parquet_metadata(source).get("geo")
    if stated is None:
        return "", {}
    with json_stream.well_shaped(origin.label):
        geo = json.loads(stated)
        systems = {name: column.get("crs") for name, column in geo["columns"].items()}
        return geo["primary_column"], systems


@contextmanager
def readable(label: str) -> Iterator[None]:
    """Name the file in whatever Polars finds wrong with it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{label} is not sound Parquet ({reason}). Write it again.") from error


def _source(file: File) -> str | bytes:
    if file.path:
        return file.path
    with file.open() as stream:
        return stream.read()


def _scan(source: str | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def _check_times(table: _Table) -> None:
    """Read the first rows now, so that doubtful times are refused or noted before long work."""
    trial = table.afresh()
    trial.load(0, _SAMPLE_ROWS)
    table.origin.date_order = trial.origin.date_order
    for what, count in trial.origin.reading.notes.items():
        if not what.startswith(DROPPED):
            table.origin.reading.note(f"{what}, at the start of Parquet files", count)


class _OnDisk:
    """Knows where in a file each person's rows are, from one pass over the user column."""

    def __init__(self, table: _Table) -> None:
        self._table = table
        with readable(table.origin.label):
            self._height: int = _scan(table.source).select(pl.len()).collect().item()
            self._spans = self._census() if self._height else {}

    def _census(self) -> dict[str, _Span]:
        table, column = self._table, self._table.found.get("user")
        everything = _Span(0, self._height - 1, self._height)
        if column is None or column in table.constants:
            return {table.constants.get(column or "", table.origin.user): everything}
        row = pl.col(ROW)
        users = table.scan().select(pl.selectors.by_name(column)).with_row_index(ROW)
        spans = users.group_by(pl.nth(1)).agg(first=row.min(), last=row.max(), rows=pl.len())
        census = spans.sort("first").collect(engine="streaming")
        names = values.text(census[column], table.origin)
        if not names.count():
            others = {ours: theirs for ours, theirs in table.found.items() if ours != "user"}
            self._table = replace(table, found=others)
            return {table.origin.user: everything}
        nameless = census["rows"].filter(names.is_null()).sum()
        table.origin.reading.note(f"{DROPPED} user", int(nameless))
        found = zip(names, census.drop(column).iter_rows(), strict=True)
        return {name: _Span(*span) for name, span in found if name is not None}

    def sizes(self) -> Mapping[str, int]:
        return {user: span.rows for user, span in self._spans.items()}

    def split(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        loaders: dict[int, Shard] = {}
        scanned = 0
        for number, users in shards.group(self._spans, shard_of).items():
            first = min(self._spans[user].first for user in users)
            stop = max(self._spans[user].last for user in users) + 1
            loaders[number] = partial(_load, self._table, first, stop, users)
            scanned += stop - first
        return self._regroup(shard_of) if scanned > MAX_PASSES * self._height else loaders

    def _regroup(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        """Copy interleaved people into files by shard, in one pass."""
        scratch = _Scratch()
        paths: dict[int, list[Path]] = {}
        step, arguments = shards.SHARD_ROWS // 2, (self._table, shard_of, scratch.folder)
        stretches = [range(first, first + step) for first in range(0, self._height, step)]
        for dealt in execution.run(_deal, stretches, *arguments, label="Regrouping"):
            for number, path in dealt.items():
                paths.setdefault(number, []).append(path)
        return {number: partial(scratch.load, pieces) for number, pieces in paths.items()}


def _deal(rows: range, table: _Table, shard_of: Mapping[str, int], folder: Path) -> dict[int, Path]:
    """Write a stretch of rows as one file for each shard."""
    if not folder.is_dir():
        raise InputError(
            f"{table.origin.label} is not grouped by person, and a worker cannot see {folder} to "
            "regroup it. Point TMPDIR at shared storage, or partition the file by person."
        )
    batch = _load(table, rows.start, rows.stop, list(shard_of))
    paths = {}
    for number, piece in shards.partition(batch, shard_of).items():
        paths[number] = folder / f"{number}-{rows.start}.arrow"
        piece.write_ipc(paths[number], compression="lz4")
    return paths


def _load(table: _Table, first: int, stop: int, users: list[str]) -> pl.DataFrame:
    table, step = table.afresh(), shards.SHARD_ROWS
    starts = range(first, stop, step)
    fixes = shards.join(table.load(start, min(step, stop - start), users) for start in starts)
    table.origin.reading.report(only=DROPPED)
    return fixes


class _Scratch:
    """A folder that only its owner can read, removed with the last shard that needs it.

    A pickled copy, as on a worker, reads the folder but never removes it.
    """

    def __init__(self) -> None:
        held = ExitStack()
        self.folder = held.enter_context(files.scratch())
        weakref.finalize(self, held.close)

    def load(self, paths: list[Path]) -> pl.DataFrame:
        return shards.join(pl.read_ipc(path.read_bytes()) for path in paths)
